/* A read goes in rounds. Each fetches and decodes some chunks, and then copies their parts of the
 * box. A chunk that the box cuts is kept in the cache.
 *
 * A box may have fewer chunks than there are threads. The others then decode the chunks of the next
 * boxes, which are expected to follow at the same distance as this one followed the last. */
#include "io/hdf5/h5_chunks.h"

#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "core/view.h"
#include "io/arrays/chunk_cache.h"
#include "io/hdf5/h5_filters.h"

enum {
    MOST_JOBS = 1024,       /* in a round */
    THREAD_BYTES = 2 << 20, /* of chunks for each thread in a round, to outweigh its barriers */
    PIECE_BYTES = 1 << 17,  /* that one thread copies at a time */

    /* The cache may take this room, and so may the buffers of a round. */
    LEAST_ROOM = 256 << 20,
    THREAD_ROOM = 32 << 20,
    ROOMS_IN_MEMORY = 8,
    MOST_OPERANDS = 8, /* the cache can hold a chunk for each of so many, however large */
};

struct ts_h5_chunks {
    ts_h5_chunked about;
    ts_h5_pipeline pipeline;
    ts_shape grid; /* of chunks, which are numbered in row-major order */
    bool has_plain_edges;
    int64_t last_start, stride; /* the first chunk of the last box, and the step to that box */
};

typedef struct {
    ts_h5_stored_chunk stored;
    ts_buffer decoded; /* for a chunk that is not kept */
} workspace;

/* One chunk in a round. */
typedef struct {
    int64_t index;
    ts_box part;           /* that the read wants; empty for a chunk that is read ahead */
    workspace *workspace;  /* NULL if the cache had the chunk */
    ts_cached_chunk *kept; /* or NULL */
    char *bytes;           /* decoded; NULL if the library has to read it */
    bool is_shuffled;
    const char *damage;
} job;

typedef struct {
    ts_h5_chunks *chunks;
    ts_view to; /* its strides count elements, whatever their size */
    int threads, most_decoded;
    int count, decoded; /* jobs of this round */
} reading;

/* These are for all datasets, so that they do not grow with the number of open files, and go when
 * the last is closed. */
static ts_chunk_cache cache;
static job *jobs;
static workspace *workspaces;
static int open_datasets;

ts_h5_chunks *ts_h5_chunks_open(const ts_h5_chunked *dataset, hid_t creation) {
    ts_h5_pipeline pipeline = {.element_size = dataset->element_size,
                               .chunk_bytes =
                                   ts_shape_elements(&dataset->chunk) * dataset->element_size};
    unsigned options = 0;
    if (!ts_h5_pipeline_read(&pipeline, creation) || H5Pget_chunk_opts(creation, &options) < 0)
        return NULL;
    ts_h5_chunks *self = ts_calloc(1, sizeof *self);
    *self = (ts_h5_chunks){*dataset, pipeline, dataset->shape,
                           .has_plain_edges = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS,
                           .last_start = INT64_MAX};
    for (int axis = 0; axis < self->grid.axes; axis++)
        self->grid.size[axis] = ts_ceil_div(dataset->shape.size[axis], dataset->chunk.size[axis]);
    if (open_datasets++ == 0) {
        jobs = ts_calloc(MOST_JOBS, sizeof *jobs);
        workspaces = ts_calloc(MOST_JOBS, sizeof *workspaces);
    }
    return self;
}

void ts_h5_chunks_close(ts_h5_chunks *chunks) {
    if (!chunks)
        return;
    ts_chunk_cache_remove_all(&cache, chunks);
    free(chunks);
    if (--open_datasets > 0)
        return;
    for (workspace *one = workspaces; one < workspaces + MOST_JOBS; one++) {
        free(one->stored.buffer.data);
        free(one->stored.spare.data);
        free(one->decoded.data);
    }
    free(workspaces);
    free(jobs);
}

/* It may reach past the end of the array. */
static ts_box box_of_chunk(const ts_h5_chunks *self, int64_t index) {
    ts_box box = ts_box_whole(&self->about.chunk);
    for (int axis = box.axes - 1; axis >= 0; axis--) {
        box.range[axis].start = index % self->grid.size[axis] * box.range[axis].count;
        index /= self->grid.size[axis];
    }
    return box;
}

static int64_t elements_within_array(const ts_h5_chunks *self, int64_t index) {
    ts_box whole = ts_box_whole(&self->about.shape), chunk = box_of_chunk(self, index);
    chunk = ts_box_intersect(&chunk, &whole);
    return ts_box_elements(&chunk);
}

/* The chunks that a box touches, as a box of the grid. */
static ts_box chunks_of(const ts_h5_chunks *self, const ts_box *box) {
    ts_box touched = *box;
    for (int axis = 0; axis < box->axes; axis++) {
        int64_t size = self->about.chunk.size[axis];
        touched.range[axis] = ts_range_between(box->range[axis].start / size,
                                               ts_ceil_div(ts_range_end(box->range[axis]), size));
    }
    return touched;
}

/* Says whether the chunk is there, and is stored as its dataset's filters say. */
static bool fetch(const ts_h5_chunks *self, int64_t index, ts_h5_stored_chunk *to) {
    if (self->has_plain_edges &&
        elements_within_array(self, index) < ts_shape_elements(&self->about.chunk))
        return false;
    ts_box box = box_of_chunk(self, index);
    hsize_t origin[TS_MAX_AXES], bytes = 0;
    for (int axis = 0; axis < box.axes; axis++)
        origin[axis] = box.range[axis].start;
    int64_t usual = ts_h5_pipeline_capacity(&self->pipeline);
    if (H5Dget_chunk_storage_size(self->about.dataset, origin, &bytes) < 0 || bytes == 0 ||
        bytes > 2 * (hsize_t)usual + TS_PAGE_BYTES)
        return false;
    to->bytes = (int64_t)bytes;
    ts_buffer_reserve(&to->buffer, ts_max(to->bytes, usual));
#if H5_VERSION_GE(2, 0, 0)
    return H5Dread_chunk2(self->about.dataset, H5P_DEFAULT, origin, &to->skipped, to->buffer.data,
                          &(size_t){bytes}) >= 0;
#else
    return H5Dread_chunk(self->about.dataset, H5P_DEFAULT, origin, &to->skipped, to->buffer.data) >=
           0;
#endif
}

/* A chunk that is read ahead gets no job if the cache has it, or has no room for it. */
static void add_job(reading *self, int64_t index, const ts_box *wanted) {
    ts_box chunk = box_of_chunk(self->chunks, index);
    job new = {index, ts_box_intersect(&chunk, wanted),
               .kept = ts_chunk_cache_find(&cache, self->chunks, index)};
    int64_t needed = ts_box_elements(&new.part), held = elements_within_array(self->chunks, index);
    int64_t capacity = ts_h5_pipeline_capacity(&self->chunks->pipeline);
    if (new.kept) {
        new.bytes = new.kept->data;
        new.is_shuffled = new.kept->is_shuffled;
        if (needed > 0)
            jobs[self->count++] = new;
        return;
    }
    if (needed < held)
        new.kept = ts_chunk_cache_add(&cache, self->chunks, index, capacity, held);
    if (!new.kept && needed == 0)
        return;
    new.workspace = &workspaces[self->decoded++];
    if (!new.kept)
        ts_buffer_reserve(&new.workspace->decoded, capacity);
    else if (!new.kept->data)
        new.kept->data = ts_realloc(NULL, capacity, 1);
    new.bytes = new.kept ? new.kept->data : new.workspace->decoded.data;
    jobs[self->count++] = new;
}

/* Only for threads that would be idle, so a wrong guess costs little time. */
static void add_jobs_ahead(reading *self, const ts_runs *touched) {
    const ts_h5_chunks *chunks = self->chunks;
    int64_t count = ts_box_elements(&touched->inner), all = ts_shape_elements(&chunks->grid);
    int64_t most = ts_min(ts_round_up(self->decoded, self->threads), self->most_decoded);
    const ts_box nothing = {.axes = chunks->grid.axes};
    for (int64_t n = 0; chunks->stride && n < 2 * (int64_t)self->threads; n++) {
        int64_t index = ts_runs_element(touched, n % count) + (n / count + 1) * chunks->stride;
        if (index >= all || self->decoded >= most || self->count == MOST_JOBS)
            return;
        add_job(self, index, &nothing);
    }
}

/* Copies one of the job's `pieces`. */
static void copy_piece(const reading *self, const job *from, int64_t piece, int64_t pieces) {
    const ts_h5_chunked *about = &self->chunks->about;
    int64_t size = about->element_size, plane = ts_shape_elements(&about->chunk);
    int64_t elements = ts_box_elements(&from->part);
    ts_range wanted = ts_range_piece(
        (ts_range){0, elements}, ts_max(ts_ceil_div(elements, pieces), PIECE_BYTES / size), piece);
    if (wanted.count == 0 || !from->bytes || from->damage)
        return;
    ts_box box = box_of_chunk(self->chunks, from->index);
    ts_view source = ts_view_dense(NULL, TS_U8, &box), target = self->to;
    int64_t source_start = 0, target_start = 0;
    for (int axis = 0; axis < box.axes; axis++) {
        int64_t start = from->part.range[axis].start;
        source_start += (start - source.box.range[axis].start) * source.strides[axis];
        target_start += (start - target.box.range[axis].start) * target.strides[axis];
    }
    source.box = target.box = from->part;
    ts_views_simplify(&source, &target);
    int last = source.box.axes - 1;
    int64_t row = source.box.range[last].count;
    int64_t source_step = source.strides[last], target_step = target.strides[last];
    for (int64_t at = wanted.start, count; at < ts_range_end(wanted); at += count) {
        count = ts_min(row - at % row, ts_range_end(wanted) - at);
        int64_t run = source_step == 1 && target_step == 1 ? count : 1;
        int64_t in = source_start + ts_view_offset(&source, at);
        char *to = (char *)target.data + (target_start + ts_view_offset(&target, at)) * size;
        for (int64_t done = 0; done < count; done += run) {
            if (from->is_shuffled)
                ts_h5_unshuffle(to, from->bytes + in, plane, run, size);
            else
                memcpy(to, from->bytes + in * size, run * size);
            in += source_step;
            to += target_step * size;
        }
    }
}

static void decode_and_copy(const reading *self) {
    const ts_h5_pipeline *pipeline = &self->chunks->pipeline;
    int64_t pieces = ts_min(ts_ceil_div(pipeline->chunk_bytes, PIECE_BYTES), self->threads);
    int64_t work = self->decoded * pipeline->chunk_bytes;
    for (int j = 0; j < self->count; j++)
        work += ts_box_elements(&jobs[j].part) * pipeline->element_size;
#pragma omp parallel if (work > PIECE_BYTES)
    {
#pragma omp master
        for (job *one = jobs; one < jobs + self->count; one++) {
            if (one->workspace && !fetch(self->chunks, one->index, &one->workspace->stored))
                one->bytes = NULL;
            if (one->workspace && one->bytes) {
#pragma omp task firstprivate(one)
                one->damage =
                    ts_h5_decode(pipeline, &one->workspace->stored, one->bytes, &one->is_shuffled);
            }
        }
#pragma omp barrier
#pragma omp for collapse(2) schedule(dynamic) nowait
        for (int j = 0; j < self->count; j++)
            for (int64_t piece = 0; piece < pieces; piece++)
                copy_piece(self, &jobs[j], piece, pieces);
    }
}

static ts_status refuse(const ts_h5_chunks *self, const job *damaged) {
    ts_box box = box_of_chunk(self, damaged->index);
    ts_text origin;
    size_t used = 0;
    for (int axis = 0; axis < box.axes; axis++)
        used += snprintf(origin.text + used, sizeof origin.text - used, "%s%" PRId64,
                         axis ? ", " : "", box.range[axis].start);
    return ts_fail(TS_BAD_INPUT, "cannot read %s: its chunk at [%s] %s; the file is damaged",
                   self->about.name, origin.text, damaged->damage);
}

/* A failure counts only for a chunk that this read wants. */
static ts_status finish_round(reading *self) {
    const ts_h5_chunked *about = &self->chunks->about;
    ts_status status = TS_OK;
    for (const job *one = jobs; one < jobs + self->count; one++) {
        int64_t elements = ts_box_elements(&one->part);
        if (!status && elements > 0 && one->damage)
            status = refuse(self->chunks, one);
        if (!status && elements > 0 && !one->bytes)
            status = about->read_part(about->context, &one->part, self->to.data, &self->to.box);
        if (one->kept && (one->damage || !one->bytes)) {
            ts_chunk_cache_remove(&cache, one->kept);
        } else if (one->kept) {
            one->kept->is_shuffled = one->is_shuffled;
            ts_chunk_cache_consume(&cache, one->kept, elements);
        }
    }
    self->count = self->decoded = 0;
    return status;
}

static reading begin_reading(ts_h5_chunks *chunks, void *to, const ts_box *held) {
    reading self = {chunks, ts_view_dense(to, TS_U8, held), .threads = omp_get_max_threads()};
    int64_t bytes = ts_h5_pipeline_capacity(&chunks->pipeline);
    int64_t room = ts_max(LEAST_ROOM, (int64_t)THREAD_ROOM * self.threads);
    if (chunks->about.memory > 0)
        room = ts_min(room, chunks->about.memory / ROOMS_IN_MEMORY);
    int64_t wanted = self.threads * ts_max(THREAD_BYTES / bytes, 2);
    self.most_decoded = (int)ts_max(ts_min(ts_min(wanted, MOST_JOBS), room / (2 * bytes)), 1);
    int64_t least = (ts_min(open_datasets, MOST_OPERANDS) + 1) * (bytes + TS_PAGE_BYTES);
    ts_chunk_cache_begin(&cache, ts_max(room, least));
    return self;
}

ts_status ts_h5_chunks_read(ts_h5_chunks *chunks, const ts_box *box, void *to, const ts_box *held,
                            int64_t *decoded) {
    if (ts_box_elements(box) == 0)
        return TS_OK;
    reading self = begin_reading(chunks, to, held);
    ts_box in_grid = chunks_of(chunks, box), grid = ts_box_whole(&chunks->grid);
    ts_runs touched = ts_box_runs(&in_grid, &grid);
    int64_t count = ts_box_elements(&in_grid), start = ts_runs_offset(&touched, 0);
    if (start > chunks->last_start)
        chunks->stride = start - chunks->last_start;
    chunks->last_start = start;
    ts_status status = TS_OK;
    for (int64_t next = 0; !status && next < count;) {
        while (next < count && self.count < MOST_JOBS && self.decoded < self.most_decoded)
            add_job(&self, ts_runs_element(&touched, next++), box);
        *decoded += self.decoded;
        if (next == count)
            add_jobs_ahead(&self, &touched);
        decode_and_copy(&self);
        status = finish_round(&self);
    }
    return status;
}
