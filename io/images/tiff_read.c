/* Reads boxes on all the rank's threads. Compressed chunks go through libtiff and a cache; of the
 * others, just the bytes that a box needs are read. */
#include <omp.h>
#include <stdlib.h>

#include "io/files/raw.h"
#include "io/images/tiff_library.h"

/* What a thread reads of an uncompressed chunk at once, so that it is copied from its cache. */
enum { PIECE_BYTES = 1 << 18 };

/* The least is enough for the halo of a band when strips have one row. */
enum { LEAST_SLOTS = 256, MOST_SLOTS = 1 << 16 };

typedef struct {
    omp_lock_t lock;
    int64_t chunk; /* or -1 */
    uint8_t *bytes;
} slot;

typedef struct {
    TIFF *tiff;
    const ts_tiff_page *page; /* that the handle is ready for, or NULL */
    uint8_t *piece;
    int64_t piece_bytes;
} workspace;

typedef struct {
    ts_reader reader;
    ts_tiff_file file;
    ts_tiff_stack stack;
    int64_t most_chunks, chunk_bytes; /* of any compressed page, for one plane of its samples */
    int threads;
    workspace *workspaces;
    int64_t slot_count;
    slot *slots; /* chunks take them in turn, page by page and row by row */
} tiff_reader;

/* What a box has at one index of each axis before the rows. */
typedef struct {
    const ts_tiff_page *page;
    int64_t image; /* its number in the stack */
    ts_box box;    /* of rows, columns and channels */
    void *to;
} layer;

/* A chunk, by its place in the grid. */
typedef struct {
    int64_t down, across, plane;
} place;

static int64_t chunk_number(const ts_tiff_page *page, place at) {
    return (at.plane * page->chunks_down + at.down) * page->chunks_across + at.across;
}

static ts_range chunk_rows(const ts_tiff_page *page, place at) {
    return ts_range_piece((ts_range){0, page->image.rows}, page->chunk_rows, at.down);
}

static ts_range chunk_columns(const ts_tiff_page *page, place at) {
    return ts_range_piece((ts_range){0, page->image.columns}, page->chunk_columns, at.across);
}

static ts_status decode_chunk(const tiff_reader *self, workspace *own, const ts_tiff_page *page,
                              place at, uint8_t *to) {
    ts_status status = own->page == page ? TS_OK : ts_tiff_open_page(&self->file, page, &own->tiff);
    own->page = status ? NULL : page;
    if (status)
        return status;
    int64_t bytes =
        page->row_bytes * (page->is_tiled ? page->chunk_rows : chunk_rows(page, at).count);
    ts_tiff_listen_for_pixels(chunk_rows(page, at).count, chunk_columns(page, at).count);
    tmsize_t decoded = (page->is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
        own->tiff, chunk_number(page, at), to, bytes);
    return ts_tiff_outcome(&self->file, decoded == bytes);
}

static ts_status read_compressed(const tiff_reader *self, workspace *own, const layer *part,
                                 place at) {
    const ts_tiff_page *page = part->page;
    int64_t chunk = part->image * self->most_chunks + at.down * page->chunks_across + at.across;
    int64_t turn = chunk * page->planes + at.plane;
    slot *cached = &self->slots[turn % self->slot_count];
    ts_status status = TS_OK;
    omp_set_lock(&cached->lock);
    if (!cached->bytes)
        cached->bytes = ts_calloc(self->chunk_bytes, 1);
    if (cached->chunk != turn)
        status = decode_chunk(self, own, page, at, cached->bytes);
    cached->chunk = status ? -1 : turn;
    if (!status)
        ts_tiff_unpack(page,
                       &(ts_tiff_samples){cached->bytes, page->row_bytes, at.plane,
                                          chunk_rows(page, at), chunk_columns(page, at)},
                       &part->box, part->to);
    omp_unset_lock(&cached->lock);
    return status;
}

static void to_host_order(const ts_tiff_page *page, uint8_t *bytes, int64_t count) {
    if (page->reverses_bits)
        TIFFReverseBits(bytes, count);
    if (page->swaps_bytes && page->bits == 16)
        TIFFSwabArrayOfShort((uint16_t *)bytes, count / 2);
    else if (page->swaps_bytes && page->bits == 32)
        TIFFSwabArrayOfLong((uint32_t *)bytes, count / 4);
    else if (page->swaps_bytes)
        TIFFSwabArrayOfLong8((uint64_t *)bytes, count / 8);
}

static int64_t piece_rows(const ts_tiff_page *page) {
    return page->is_compressed ? page->chunk_rows : ts_max(PIECE_BYTES / page->row_bytes, 1);
}

static ts_status read_uncompressed(const tiff_reader *self, workspace *own, const layer *into,
                                   place at, int64_t piece) {
    const ts_tiff_page *page = into->page;
    const ts_box *box = &into->box;
    ts_box chunk = {3, {chunk_rows(page, at), chunk_columns(page, at), box->range[2]}};
    ts_box part = ts_box_intersect(&chunk, box);
    ts_range rows = ts_range_piece(part.range[0], piece_rows(page), piece);
    if (rows.count == 0)
        return TS_OK;
    /* Every eighth pixel starts on a byte, however samples are packed. */
    int64_t left = chunk.range[1].start, skipped = (part.range[1].start - left) / 8 * 8;
    ts_range columns = ts_range_between(left + skipped, ts_range_end(part.range[1]));
    int64_t pixel_bits = page->samples * page->bits;
    int64_t stride = ts_ceil_div(columns.count * pixel_bits, 8), bytes = rows.count * stride;
    if (bytes > own->piece_bytes) {
        own->piece = ts_realloc(own->piece, bytes, 1);
        own->piece_bytes = bytes;
    }
    int64_t unlisted = self->stack.count == 1 ? self->stack.skipped + into->image : 0;
    ts_raw_array stored = {self->file.name, fileno(self->file.stream),
                           page->offsets[chunk_number(page, at)] +
                               unlisted * ts_tiff_page_bytes(page),
                           1, (ts_shape){2, {page->chunk_rows, page->row_bytes}}};
    ts_box wanted = ts_box_matrix((ts_range){rows.start - chunk.range[0].start, rows.count},
                                  (ts_range){skipped * pixel_bits / 8, stride});
    ts_status status = ts_raw_read(&stored, &wanted, own->piece);
    if (status)
        return status;
    to_host_order(page, own->piece, bytes);
    ts_tiff_unpack(page, &(ts_tiff_samples){own->piece, stride, at.plane, rows, columns}, box,
                   into->to);
    return TS_OK;
}

static layer layer_of(const tiff_reader *self, const ts_box *box, void *to, int64_t index) {
    const ts_tiff_axes *axes = &self->stack.axes;
    int64_t bytes = ts_box_elements_from(box, axes->rows) * self->reader.encoding.size;
    layer part = {.box = {3, {box->range[axes->rows], box->range[axes->rows + 1], {0, 1}}},
                  .to = (char *)to + index * bytes};
    if (axes->samples > axes->rows)
        part.box.range[2] = box->range[axes->samples];
    int64_t stride = 1;
    for (int axis = axes->rows - 1; axis >= 0; axis--) {
        int64_t at = box->range[axis].start + index % box->range[axis].count;
        index /= box->range[axis].count;
        if (axis == axes->samples) {
            part.box.range[2].start = at;
        } else {
            part.image += at * stride;
            stride *= axes->shape.size[axis];
        }
    }
    part.page = &self->stack.pages[self->stack.count > 1 ? part.image : 0];
    return part;
}

static ts_range chunks_touched(ts_range range, int64_t size) {
    return ts_range_between(range.start / size, ts_ceil_div(ts_range_end(range), size));
}

/* A task is a piece of a chunk that the layer touches. */
typedef struct {
    ts_range down, across;
    int64_t pieces, count;
} task_grid;

static task_grid tasks_of(const layer *part) {
    const ts_tiff_page *page = part->page;
    const ts_range *range = part->box.range;
    task_grid tasks = {
        chunks_touched(range[0], page->chunk_rows), chunks_touched(range[1], page->chunk_columns),
        .pieces = ts_ceil_div(ts_min(page->chunk_rows, range[0].count), piece_rows(page))};
    tasks.count = tasks.down.count * tasks.across.count * tasks.pieces;
    return tasks;
}

/* One thread takes all planes of samples, since they fill the same cache lines. */
static ts_status run_task(const tiff_reader *self, const layer *part, int64_t task) {
    task_grid tasks = tasks_of(part);
    if (task >= tasks.count) /* other pages have more chunks */
        return TS_OK;
    int64_t chunk = task / tasks.pieces;
    place at = {tasks.down.start + chunk / tasks.across.count,
                tasks.across.start + chunk % tasks.across.count, 0};
    workspace *own = &self->workspaces[omp_get_thread_num()];
    ts_range planes = part->page->planes > 1 ? part->box.range[2] : (ts_range){0, 1};
    ts_status status = TS_OK;
    for (at.plane = planes.start; !status && at.plane < ts_range_end(planes); at.plane++)
        status = part->page->is_compressed
                     ? read_compressed(self, own, part, at)
                     : read_uncompressed(self, own, part, at, task % tasks.pieces);
    return status;
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    const tiff_reader *self = (tiff_reader *)reader;
    if (ts_box_elements(box) == 0)
        return TS_OK;
    int64_t layers = ts_box_elements(box) / ts_box_elements_from(box, self->stack.axes.rows);
    int64_t each = 1;
    for (int64_t index = 0; index < layers; index++) {
        layer part = layer_of(self, box, to, index);
        each = ts_max(each, tasks_of(&part).count);
    }
    ts_status status = TS_OK;
    char *failure = NULL; /* a message is its thread's own */
#pragma omp parallel for schedule(guided) num_threads(self->threads) if (layers * each > 1)
    for (int64_t task = 0; task < layers * each; task++) {
        layer part = layer_of(self, box, to, task / each);
        ts_status outcome = run_task(self, &part, task % each);
        if (outcome) {
#pragma omp critical
            if (!failure) {
                status = outcome;
                failure = ts_sprintf("%s", ts_last_error());
            }
        }
    }
    if (failure)
        ts_set_error("%s", failure);
    free(failure);
    return status;
}

static void close_reader(ts_reader *reader) {
    tiff_reader *self = (tiff_reader *)reader;
    for (int t = 0; t < self->threads; t++) {
        if (self->workspaces[t].tiff)
            TIFFClose(self->workspaces[t].tiff);
        free(self->workspaces[t].piece);
    }
    for (int64_t s = 0; s < self->slot_count; s++) {
        omp_destroy_lock(&self->slots[s].lock);
        free(self->slots[s].bytes);
    }
    free(self->workspaces);
    free(self->slots);
    ts_tiff_release(&self->file, &self->stack);
    free(self);
}

static bool are_coprime(int64_t a, int64_t b) {
    return b == 0 ? a == 1 : are_coprime(b, a % b);
}

/* A band of an image ends in two rows of chunks that the next band starts with. A box of a stack
 * shares chunks with the next in each of its pages, so the same chunks of different pages must get
 * different slots. */
static int64_t count_slots(const tiff_reader *self, int64_t cache_bytes) {
    const ts_tiff_page *page = self->stack.pages;
    if (self->most_chunks == 0)
        return 1;
    int64_t wanted = self->stack.count > 1
                         ? ts_min(self->stack.count * self->most_chunks, MOST_SLOTS)
                         : ts_max(3 * page->chunks_across, LEAST_SLOTS);
    int64_t count = ts_max(ts_min(wanted, cache_bytes / (self->chunk_bytes * page->planes)), 1);
    while (self->stack.count > 1 && count < self->stack.count * self->most_chunks &&
           !are_coprime(count, self->most_chunks))
        count--;
    return count * page->planes;
}

/* Adds a page's chunks to the reader's block, and to the size of its cache. */
static void measure_chunks(tiff_reader *self, const ts_tiff_page *page) {
    int64_t *block = self->reader.block.size + self->stack.axes.rows;
    if (page->is_compressed || page->is_tiled) {
        block[0] = ts_max(block[0], page->chunk_rows);
        block[1] = ts_max(block[1], page->chunk_columns);
    }
    if (page->is_compressed) {
        self->most_chunks = ts_max(self->most_chunks, page->chunks_down * page->chunks_across);
        self->chunk_bytes = ts_max(self->chunk_bytes, page->chunk_rows * page->row_bytes);
    }
}

ts_reader *ts_tiff_reader(const ts_tiff_file *file, const ts_tiff_stack *stack,
                          int64_t cache_bytes) {
    const ts_tiff_axes *axes = &stack->axes;
    tiff_reader *self = ts_calloc(1, sizeof *self);
    *self = (tiff_reader){.reader = {.shape = axes->shape,
                                     .block = ts_shape_ones(axes->shape.axes),
                                     .encoding = stack->pages->encoding,
                                     .read = read_box,
                                     .close = close_reader},
                          .file = *file,
                          .stack = *stack,
                          .threads = omp_get_max_threads()};
    ts_tiff_axes_spell(axes, self->reader.axes);
    if (axes->samples > axes->rows)
        self->reader.block.size[axes->samples] = axes->shape.size[axes->samples];
    self->reader.has_alpha =
        stack->pages->image.has_alpha && axes->samples == ts_reader_channel_axis(&self->reader);
    for (int64_t p = 0; p < stack->count; p++)
        measure_chunks(self, &stack->pages[p]);
    self->slot_count = count_slots(self, cache_bytes);
    self->workspaces = ts_calloc(self->threads, sizeof *self->workspaces);
    self->slots = ts_calloc(self->slot_count, sizeof *self->slots);
    for (int64_t s = 0; s < self->slot_count; s++) {
        omp_init_lock(&self->slots[s].lock);
        self->slots[s].chunk = -1;
    }
    return &self->reader;
}
