/* The HDF5 filters that Tessera undoes itself: deflate, shuffle, fletcher32, lzf, zstd and blosc.
 */
#pragma once

#include "io/hdf5/h5_library.h"

enum { TS_MOST_FILTERS = 8 };

/* The filters of a dataset, in the order in which they were applied. */
typedef struct {
    int count;
    H5Z_filter_t filters[TS_MOST_FILTERS];
    int64_t element_size, chunk_bytes;
} ts_h5_pipeline;

/* Main thread. Gives the library decoders for those that it lacks, for the reads that it does. */
void ts_h5_register_filters(void);

/* Main thread. Completes a pipeline whose sizes are set, from a dataset's creation properties, and
 * says whether ts_h5_decode can undo it. */
bool ts_h5_pipeline_read(ts_h5_pipeline *pipeline, hid_t creation);

/* What a buffer needs for a chunk at any stage but the stored one. */
int64_t ts_h5_pipeline_capacity(const ts_h5_pipeline *pipeline);

typedef struct {
    char *data;
    int64_t capacity;
} ts_buffer;

/* Does not keep the contents if it has to grow. Any thread. */
void ts_buffer_reserve(ts_buffer *buffer, int64_t bytes);

/* A chunk as its file has it. */
typedef struct {
    ts_buffer buffer;
    ts_buffer spare; /* for the decoder, which makes it as large as it needs */
    int64_t bytes;
    uint32_t skipped; /* a bit for each filter that was not applied to it */
} ts_h5_stored_chunk;

/* Any thread. Decodes into `to`, which has that capacity, and returns NULL or what is wrong with
 * the chunk. If the last step is to unshuffle, it leaves that to ts_h5_unshuffle, which can then
 * move the elements straight to their places. */
const char *ts_h5_decode(const ts_h5_pipeline *pipeline, ts_h5_stored_chunk *chunk, char *to,
                         bool *is_shuffled);

/* Gathers `count` elements of `size` bytes, whose byte b lies at from[b * plane + i]. */
void ts_h5_unshuffle(char *to, const char *from, int64_t plane, int64_t count, int64_t size);
