#include "io/zarr/shards.h"

#include <blosc.h>
#include <errno.h>
#include <fcntl.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/tiling.h"
#include "io/files/file.h"
#include "io/files/raw.h"
#include "io/zarr/crc32c.h"
#include "io/zarr/metadata.h"
#include "io/zarr/strided.h"
#include "runtime/current.h"
#include "runtime/halt.h"
#include "runtime/log.h"

/* A batch of chunks is read at once, and so in long runs. Its bytes are held raw and compressed,
 * and each thread holds a chunk and blosc's buffers. */
enum { CHUNKS_PER_THREAD = 4, LEAST_BATCH = 16, MEMORY_PER_BYTE = 4 };

typedef struct {
    const ts_zarr_shards *job;
    int64_t chunk_bytes, packed_bytes; /* the second is the room for a compressed one */
    int64_t batch;                     /* chunks */
    int threads;
    ts_zarr_buffer raw, gathered, packed;
    int64_t *sizes;
    uint64_t *index;

    int descriptor; /* of the file being written */
    int64_t position;
} encoder;

static ts_status create_file(const ts_zarr_shards *job, int64_t file, int *descriptor) {
    ts_box box = ts_zarr_cell_box(&job->layout->shape, &job->layout->file, file);
    char *path = ts_sprintf("%s/%s", job->folder, ts_zarr_key(job->layout, &box).text);
    *descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    ts_status status = *descriptor < 0 ? ts_file_unwritable(job->name) : TS_OK;
    free(path);
    return status;
}

static ts_status append(encoder *self, void *contents, int64_t bytes) {
    errno = ts_raw_move(self->descriptor, contents, bytes, self->position, true);
    self->position += bytes;
    return errno ? ts_file_unwritable(self->job->name) : TS_OK;
}

static ts_status finish_file(const encoder *self, ts_status status) {
    if (!status && !ts_halted() && fsync(self->descriptor) != 0)
        status = ts_file_unwritable(self->job->name);
    return close(self->descriptor) != 0 && !status ? ts_file_unwritable(self->job->name) : status;
}

ts_status ts_zarr_write_file(const ts_zarr_shards *job, int64_t file, void *contents,
                             int64_t bytes) {
    encoder self = {.job = job};
    ts_status status = create_file(job, file, &self.descriptor);
    return status ? status : finish_file(&self, append(&self, contents, bytes));
}

static ts_box chunk_of(const encoder *self, const ts_box *batch, int64_t number) {
    ts_shape span = ts_box_shape(batch);
    ts_box chunk = ts_zarr_cell_box(&span, &self->job->layout->chunk, number);
    for (int axis = 0; axis < chunk.axes; axis++)
        chunk.range[axis].start += batch->range[axis].start;
    return chunk;
}

/* Returns the bytes that it gave, or 0 on failure. */
static int64_t compress(const encoder *self, const ts_box *batch, int64_t number) {
    const ts_zarr_layout *layout = self->job->layout;
    int size = layout->type.encoding.size;
    ts_box chunk = chunk_of(self, batch, number), part = ts_box_intersect(&chunk, batch);
    ts_strided raw = ts_strided_dense(self->raw.data, size, batch, NULL);
    ts_strided own = ts_strided_dense(
        self->gathered.data + omp_get_thread_num() * self->chunk_bytes, size, &chunk, NULL);
    if (!ts_box_contains(batch, &chunk))
        ts_strided_copy(&own, &(ts_strided){(char *)layout->fill, .box = chunk}, &chunk, size);
    ts_strided_copy(&own, &raw, &part, size);
    char *packed = self->packed.data + number * self->packed_bytes;
    int bytes =
        blosc_compress_ctx(TS_ZARR_LEVEL, BLOSC_SHUFFLE, size, self->chunk_bytes, own.data, packed,
                           self->chunk_bytes + BLOSC_MAX_OVERHEAD, TS_ZARR_COMPRESSOR, 0, 1);
    return bytes > 0 ? ts_zarr_append_checksum(packed, bytes) : 0;
}

static ts_status write_batch(encoder *self, const ts_box *batch) {
    const ts_zarr_shards *job = self->job;
    ts_status status = job->array->read(job->array, batch, self->raw.data);
    ts_shape span = ts_box_shape(batch);
    int64_t count = status ? 0 : ts_zarr_cell_count(&span, &job->layout->chunk);
#pragma omp parallel for num_threads(self->threads) schedule(dynamic) if (count > 1)
    for (int64_t c = 0; c < count; c++)
        self->sizes[c] = compress(self, batch, c);
    for (int64_t c = 0; !status && c < count; c++) {
        if (self->sizes[c] == 0)
            return ts_fail(TS_FAILED,
                           "cannot write %s: blosc, which has %s, cannot compress with %s",
                           job->name, blosc_list_compressors(), TS_ZARR_COMPRESSOR);
        ts_box chunk = chunk_of(self, batch, c);
        uint64_t *entry = &self->index[2 * ts_zarr_index_entry(job->layout, &chunk)];
        entry[0] = self->position;
        entry[1] = self->sizes[c];
        status = append(self, self->packed.data + c * self->packed_bytes, self->sizes[c]);
    }
    return status;
}

/* The chunks come in row-major order, whatever the size of a batch. */
static ts_status write_shard(encoder *self, int64_t file) {
    const ts_zarr_layout *layout = self->job->layout;
    ts_box whole = ts_box_whole(&layout->shape);
    ts_box box = ts_zarr_cell_box(&layout->shape, &layout->file, file);
    ts_shape chunks = ts_box_shape(&box), no_grain = ts_shape_ones(box.axes);
    for (int axis = 0; axis < box.axes; axis++)
        chunks.size[axis] /= layout->chunk.size[axis];
    ts_box grid = ts_box_whole(&chunks);
    ts_tiling batches = ts_tiling_make(&grid, &no_grain, self->batch);
    int64_t index_bytes = 2 * ts_shape_elements(&chunks) * (int64_t)sizeof *self->index;
    memset(self->index, 0xff, index_bytes); /* those past the array's edge stay absent */
    self->position = 0;
    ts_status status = create_file(self->job, file, &self->descriptor);
    if (status)
        return status;
    for (int64_t b = 0; !status && !ts_halted() && b < batches.count; b++) {
        ts_box batch = ts_tiling_tile(&batches, b);
        for (int axis = 0; axis < box.axes; axis++) {
            ts_range *range = &batch.range[axis];
            int64_t size = layout->chunk.size[axis];
            *range = (ts_range){box.range[axis].start + range->start * size, range->count * size};
        }
        batch = ts_box_intersect(&batch, &whole);
        status = ts_box_elements(&batch) > 0 ? write_batch(self, &batch) : TS_OK;
        ts_poll_interrupt();
    }
    if (!status && layout->is_sharded)
        status = append(self, self->index, ts_zarr_append_checksum(self->index, index_bytes));
    return finish_file(self, status);
}

static ts_status prepare(encoder *self) {
    const ts_zarr_layout *layout = self->job->layout;
    int64_t cap = ts_current()->options.memory, chunks = ts_zarr_chunks_per_file(layout);
    self->chunk_bytes = ts_zarr_chunk_bytes(layout);
    self->packed_bytes = self->chunk_bytes + BLOSC_MAX_OVERHEAD + TS_CRC32C_BYTES;
    self->batch =
        ts_min(chunks, ts_max((int64_t)CHUNKS_PER_THREAD * omp_get_max_threads(), LEAST_BATCH));
    if (cap > 0)
        self->batch = ts_min(self->batch, ts_max(cap / MEMORY_PER_BYTE / self->chunk_bytes, 1));
    self->threads = (int)ts_min(omp_get_max_threads(), self->batch);
    self->sizes = ts_calloc(self->batch, sizeof *self->sizes);
    self->index = ts_calloc(2 * chunks + 1, sizeof *self->index);
    bool lacks = ts_zarr_reserve(&self->raw, self->batch * self->chunk_bytes) ||
                 ts_zarr_reserve(&self->gathered, self->threads * self->chunk_bytes) ||
                 ts_zarr_reserve(&self->packed, self->batch * self->packed_bytes);
    return lacks ? TS_FAILED : TS_OK;
}

ts_status ts_zarr_write_shards(const ts_zarr_shards *job) {
    int64_t files = ts_zarr_cell_count(&job->layout->shape, &job->layout->file);
    encoder self = {.job = job};
    ts_status status = job->writer < files ? prepare(&self) : TS_OK;
    for (int64_t file = job->writer; !status && !ts_halted() && file < files;
         file += job->writers) {
        status = write_shard(&self, file);
        ts_progress(job->name, (double)(file + 1) / (double)files);
    }
    ts_progress_end();
    free(self.raw.data);
    free(self.gathered.data);
    free(self.packed.data);
    free(self.sizes);
    free(self.index);
    return status;
}
