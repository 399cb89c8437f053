#include "io/zarr/reader.h"

#include <omp.h>
#include <stdlib.h>

#include "core/tiling.h"
#include "io/arrays/chunk_cache.h"
#include "io/zarr/chunks.h"
#include "io/zarr/strided.h"
#include "runtime/log.h"
#include "runtime/placement.h"

enum {
    LEAST_MEMORY = 16 << 20, /* for the threads and the cache */
    USUAL_CACHE = 128 << 20, /* unless one read cuts more */
    MOST_SLOTS = 1 << 14,
    LARGE_BYTES = 1 << 19 /* worth sharing among threads */
};

typedef struct {
    ts_zarr_cursor cursor;
    ts_zarr_buffer decoded;
} worker;

typedef struct {
    ts_reader reader;
    ts_zarr_array array;
    char *dataset;
    int64_t chunk_bytes, most_slots;
    ts_chunk_cache cache;
    int threads;
    worker *workers;
    int64_t next_chunk, streak; /* so many chunks before that one were decoded in order */
    double decoded, delivered;  /* in chunks */
    bool has_warned;
} zarr_reader;

typedef struct {
    int64_t file, chunk;   /* their numbers */
    ts_cached_chunk *slot; /* where the chunk is or will be kept, or NULL */
    bool is_decoded;       /* it is there */
} task;

/* One read. */
typedef struct {
    zarr_reader *self;
    ts_strided target;
    task *tasks;
    int64_t count;
} request;

static ts_box chunk_box(const zarr_reader *self, int64_t chunk) {
    return ts_zarr_cell_box(&self->reader.shape, &self->reader.block, chunk);
}

static int64_t elements_within(const ts_box *chunk, const ts_box *box) {
    ts_box shared = ts_box_intersect(chunk, box);
    return ts_box_elements(&shared);
}

static task task_of(zarr_reader *self, const ts_box *chunk) {
    const ts_zarr_layout *layout = &self->array.layout;
    int64_t number = ts_zarr_cell_of(&layout->shape, &layout->chunk, chunk);
    ts_cached_chunk *slot = ts_chunk_cache_find(&self->cache, self, number);
    return (task){ts_zarr_cell_of(&layout->shape, &layout->file, chunk), number, slot,
                  slot != NULL};
}

static int by_file(const void *a, const void *b) {
    const task *x = a, *y = b;
    if (x->file != y->file)
        return x->file > y->file ? 1 : -1;
    return (x->chunk > y->chunk) - (x->chunk < y->chunk);
}

/* The cache keeps the room that its widest read wanted. */
static void begin_caching(zarr_reader *self, int64_t chunks) {
    int64_t wanted = ts_max(USUAL_CACHE / self->chunk_bytes, 2 * (chunks + self->threads));
    int64_t room =
        ts_min(wanted, self->most_slots) * (self->chunk_bytes + TS_CACHED_CHUNK_OVERHEAD);
    ts_chunk_cache_begin(&self->cache, ts_max(room, self->cache.limit));
}

/* The chunks that the box touches, in rising order, with the slots that have them. */
static void list_tasks(request *read) {
    zarr_reader *self = read->self;
    const ts_box *box = &read->target.box;
    const ts_shape *size = &self->reader.block;
    ts_shape span = ts_box_shape(box);
    for (int axis = 0; axis < box->axes; axis++)
        span.size[axis] += box->range[axis].start % size->size[axis];
    read->count = ts_zarr_cell_count(&span, size);
    read->tasks = ts_calloc(read->count + self->threads, sizeof *read->tasks);
    begin_caching(self, read->count);
    for (int64_t t = 0; t < read->count; t++) {
        ts_box chunk = ts_zarr_cell_box(&span, size, t);
        for (int axis = 0; axis < box->axes; axis++)
            chunk.range[axis].start += box->range[axis].start / size->size[axis] * size->size[axis];
        read->tasks[t] = task_of(self, &chunk);
    }
}

/* Gives the task a slot if the box leaves some of its chunk for later. */
static void keep_if_cut(request *read, task *job) {
    zarr_reader *self = read->self;
    ts_box chunk = chunk_box(self, job->chunk), whole = ts_box_whole(&self->reader.shape);
    int64_t elements = elements_within(&chunk, &whole);
    if (!job->slot && elements_within(&chunk, &read->target.box) < elements)
        job->slot = ts_chunk_cache_add(&self->cache, self, job->chunk, self->chunk_bytes, elements);
}

/* A box may have fewer large chunks than there are threads. While the reads go through the array in
 * order, the threads that would be idle decode the chunks that come next. */
static void read_ahead(request *read, int64_t first, int64_t count) {
    zarr_reader *self = read->self;
    int64_t end = read->tasks[read->count - 1].chunk + 1;
    bool is_in_order = first == self->next_chunk && end - first == count;
    int64_t idle = ts_round_up(count, self->threads) - count;
    int64_t ahead =
        is_in_order && self->chunk_bytes >= LARGE_BYTES ? ts_min(idle, self->streak) : 0;
    ahead = ts_min(ahead, ts_zarr_cell_count(&self->reader.shape, &self->reader.block) - end);
    for (self->next_chunk = end; self->next_chunk < end + ahead; self->next_chunk++) {
        ts_box chunk = chunk_box(self, self->next_chunk);
        task *job = &read->tasks[read->count];
        *job = task_of(self, &chunk);
        keep_if_cut(read, job);
        if (!job->slot)
            break;
        read->count++;
    }
    self->streak = is_in_order ? self->streak + self->next_chunk - first : 0;
}

static void weigh_waste(zarr_reader *self, int64_t decoded, const ts_box *box) {
    const double tolerated_ratio = 4, noticeable_bytes = 1e9;
    double chunks = (double)ts_zarr_cell_count(&self->reader.shape, &self->reader.block);
    self->decoded += (double)decoded;
    self->delivered +=
        (double)ts_box_elements(box) / (double)ts_shape_elements(&self->reader.block);
    if (self->has_warned || self->decoded <= tolerated_ratio * self->delivered + chunks +
                                                 noticeable_bytes / (double)self->chunk_bytes)
        return;
    self->has_warned = true;
    ts_log_warning("%s: its chunks are decompressed many times, as this command reads across them; "
                   "give more --memory, or convert it first",
                   self->array.name);
}

static void assign_slots(request *read) {
    zarr_reader *self = read->self;
    int64_t first = 0, count = 0; /* of the chunks to decode */
    for (task *job = read->tasks; job < read->tasks + read->count; job++) {
        if (job->slot)
            continue;
        first = count++ ? first : job->chunk;
        keep_if_cut(read, job);
    }
    if (count > 0)
        read_ahead(read, first, count);
    weigh_waste(self, count, &read->target.box);
}

/* `decoded` holds the box `held` in the chunks' order of axes, or is NULL for the fill value. */
static void deliver(const request *read, const char *decoded, const ts_box *held,
                    const ts_box *part) {
    const ts_zarr_layout *layout = &read->self->array.layout;
    int size = layout->type.encoding.size;
    ts_strided from = decoded ? ts_strided_dense(decoded, size, held, &layout->order)
                              : (ts_strided){(char *)layout->fill, .box = *held};
    ts_strided_copy(&read->target, &from, part, size);
}

/* Whether a box, with its axes in the chunks' order, is one run of the target. */
static bool lies_in_target(const request *read, const ts_box *box) {
    const ts_zarr_layout *layout = &read->self->array.layout;
    ts_strided stored = ts_strided_dense(NULL, layout->type.encoding.size, box, &layout->order);
    for (int axis = 0; axis < box->axes; axis++)
        if (box->range[axis].count > 1 && stored.strides[axis] != read->target.strides[axis])
            return false;
    return ts_box_contains(&read->target.box, box);
}

static ts_status decode_to_target(const request *read, worker *own, const ts_box *chunk,
                                  const ts_box *part) {
    const ts_zarr_layout *layout = &read->self->array.layout;
    const ts_box *held = layout->codecs.count ? chunk : part;
    int64_t bytes = ts_box_elements(held) * layout->type.encoding.size;
    bool is_direct = lies_in_target(read, held);
    ts_status status = is_direct ? TS_OK : ts_zarr_reserve(&own->decoded, bytes);
    char *to = is_direct ? ts_strided_at(&read->target, held) : own->decoded.data;
    if (!status)
        status = layout->codecs.count ? ts_zarr_fetch(&own->cursor, &(ts_zarr_buffer){to, bytes})
                                      : ts_zarr_fetch_part(&own->cursor, chunk, part, to);
    if (!status && !is_direct)
        deliver(read, to, held, part);
    return status;
}

static ts_status decode_to_slot(worker *own, ts_cached_chunk *slot) {
    slot->is_absent = own->cursor.is_absent;
    if (slot->is_absent)
        return TS_OK;
    ts_zarr_buffer buffer = {slot->data, slot->bytes};
    ts_status status = ts_zarr_reserve(&buffer, slot->bytes);
    slot->data = buffer.data;
    return status ? status : ts_zarr_fetch(&own->cursor, &buffer);
}

static bool is_large(const request *read, const ts_box *part) {
    return ts_box_elements(part) * read->self->reader.encoding.size > LARGE_BYTES;
}

static const char *contents(const ts_cached_chunk *slot) {
    return slot->is_absent ? NULL : slot->data;
}

/* Leaves a large part of a kept chunk to finish_kept. */
static ts_status perform(const request *read, task *job, worker *own, bool *met_absent) {
    ts_box chunk = chunk_box(read->self, job->chunk);
    ts_box part = ts_box_intersect(&chunk, &read->target.box);
    ts_status status = TS_OK;
    if (!job->is_decoded) {
        status = ts_zarr_seek(&own->cursor, &chunk);
        *met_absent |= own->cursor.is_absent;
        if (!status && job->slot)
            status = decode_to_slot(own, job->slot);
        job->is_decoded = job->slot && !status;
    }
    if (ts_box_elements(&part) == 0) /* a chunk read ahead fails only once it is needed */
        return TS_OK;
    if (status)
        return status;
    if (!job->slot && !own->cursor.is_absent)
        return decode_to_target(read, own, &chunk, &part);
    if (!job->slot || !is_large(read, &part))
        deliver(read, job->slot ? contents(job->slot) : NULL, &chunk, &part);
    return TS_OK;
}

static ts_status perform_all(const request *read) {
    zarr_reader *self = read->self;
    ts_status status = TS_OK;
    int64_t first_failure = read->count;
    char cause[TS_MESSAGE_SIZE];
    bool met_absent = false;
#pragma omp parallel num_threads(self->threads) reduction(| : met_absent) if (read -> count > 1)
    {
        worker *own = &self->workers[omp_get_thread_num()];
        ts_status own_status = TS_OK;
#pragma omp for schedule(monotonic : dynamic) nowait
        for (int64_t t = 0; t < read->count; t++) {
            if (own_status || !(own_status = perform(read, &read->tasks[t], own, &met_absent)))
                continue;
#pragma omp critical
            if (t < first_failure) {
                first_failure = t;
                status = own_status;
                snprintf(cause, sizeof cause, "%s", ts_last_error());
            }
        }
        ts_zarr_cursor_rest(&own->cursor);
    }
    if (status)
        return ts_fail(status, "%s", cause);
    return met_absent ? ts_zarr_array_require_present(&self->array) : TS_OK;
}

/* Delivers the part of a kept chunk, if it is large. */
static void finish_kept(const request *read, const task *job) {
    ts_box chunk = chunk_box(read->self, job->chunk);
    ts_box part = ts_box_intersect(&chunk, &read->target.box);
    ts_chunk_cache_consume(&read->self->cache, job->slot, ts_box_elements(&part));
    if (!is_large(read, &part))
        return;
    ts_shape no_grain = ts_shape_ones(part.axes);
    ts_tiling pieces =
        ts_tiling_make(&part, &no_grain, LARGE_BYTES / 4 / read->self->reader.encoding.size);
#pragma omp parallel for
    for (int64_t p = 0; p < pieces.count; p++) {
        ts_box piece = ts_tiling_tile(&pieces, p);
        if (ts_box_elements(&piece) > 0)
            deliver(read, contents(job->slot), &chunk, &piece);
    }
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    zarr_reader *self = (zarr_reader *)reader;
    if (ts_box_elements(box) == 0)
        return TS_OK;
    request read = {self, .target = ts_strided_dense(to, reader->encoding.size, box, NULL)};
    list_tasks(&read);
    if (self->array.layout.codecs.count > 0)
        assign_slots(&read);
    qsort(read.tasks, read.count, sizeof *read.tasks, by_file);
    ts_status status = perform_all(&read);
    for (const task *job = read.tasks; job < read.tasks + read.count; job++)
        if (job->slot && !job->is_decoded)
            ts_chunk_cache_remove(&self->cache, job->slot);
        else if (job->slot && !status)
            finish_kept(&read, job);
    free(read.tasks);
    return status;
}

static void close_reader(ts_reader *reader) {
    zarr_reader *self = (zarr_reader *)reader;
    for (int w = 0; w < self->threads; w++) {
        ts_zarr_cursor_free(&self->workers[w].cursor);
        free(self->workers[w].decoded.data);
    }
    free(self->workers);
    ts_chunk_cache_remove_all(&self->cache, self);
    ts_zarr_array_close(&self->array);
    free(self->dataset);
    free(self);
}

/* A thread holds a chunk as stored and as decoded. The threads get at most half, and the cache the
 * rest. */
static void divide_memory(zarr_reader *self, int64_t cap) {
    self->chunk_bytes = ts_zarr_chunk_bytes(&self->array.layout);
    int64_t chunks =
        ts_max(cap > 0 ? cap / 2 : ts_place_host_share() / 4, LEAST_MEMORY) / self->chunk_bytes;
    int64_t threads = ts_min(ts_max(chunks / 4, 1), omp_get_max_threads());
    self->threads = (int)threads;
    self->most_slots = ts_min(ts_max(chunks - 2 * threads, 1), MOST_SLOTS);
    self->workers = ts_calloc(self->threads, sizeof *self->workers);
    for (int w = 0; w < self->threads; w++)
        self->workers[w].cursor.array = &self->array;
}

ts_status ts_zarr_reader_open(const ts_zarr_node *array, const char *dataset, int64_t memory,
                              ts_reader **reader) {
    zarr_reader *self = ts_calloc(1, sizeof *self);
    const ts_zarr_layout *layout = &self->array.layout;
    ts_status status = ts_zarr_array_open(array, &self->array);
    if (!status && layout->type.kind != TS_ZARR_NUMBER)
        status = ts_fail(TS_BAD_INPUT, "%s holds text; name an array of numbers", array->folder);
    if (status) {
        close_reader(&self->reader);
        return status;
    }
    self->dataset = dataset ? ts_sprintf("%s", dataset) : NULL;
    self->reader = (ts_reader){.shape = layout->shape,
                               .block = layout->chunk,
                               .encoding = layout->type.encoding,
                               .read = read_box,
                               .close = close_reader,
                               .dataset = self->dataset};
    divide_memory(self, memory);
    *reader = &self->reader;
    return TS_OK;
}
