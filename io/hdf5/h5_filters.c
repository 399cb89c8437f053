#include "io/hdf5/h5_filters.h"

#include <blosc.h>
#include <errno.h>
#include <libdeflate.h>
#include <limits.h>
#include <lzf.h>
#include <string.h>
#include <zstd.h>

#include "core/vectorised.h"

/* Their numbers in the HDF Group's registry. */
enum { LZF = 32000, BLOSC = 32001, ZSTD = 32015 };

enum { CHECKSUM_BYTES = 4 };

/* A byte of LZF stands for at most so many. */
enum { BEST_LZF_RATIO = 88 };

static bool is_compressor(H5Z_filter_t filter) {
    return filter == H5Z_FILTER_DEFLATE || filter == LZF || filter == BLOSC || filter == ZSTD;
}

static int64_t inflate_chunk(const char *from, size_t bytes, char *to, size_t capacity) {
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        ts_abort(TS_FAILED, "out of memory");
    size_t written;
    bool is_sound = libdeflate_zlib_decompress(decompressor, from, bytes, to, capacity, &written) ==
                    LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return is_sound ? (int64_t)written : 0;
}

/* Returns the size of the result, or 0 on failure. */
static int64_t decompress(H5Z_filter_t filter, const char *from, size_t bytes, char *to,
                          size_t capacity) {
    size_t size;
    if (bytes == 0 || bytes > UINT_MAX)
        return 0;
    switch (filter) {
    case LZF: return lzf_decompress(from, bytes, to, ts_min((int64_t)capacity, UINT_MAX));
    case BLOSC:
        if (blosc_cbuffer_validate(from, bytes, &size) != 0)
            return 0;
        return ts_max(blosc_decompress_ctx(from, to, capacity, 1), 0);
    case ZSTD:
        size = ZSTD_decompress(to, capacity, from, bytes);
        return ZSTD_isError(size) ? 0 : (int64_t)size;
    default: return inflate_chunk(from, bytes, to, capacity);
    }
}

/* Replaces the library's buffer, as its filters do. */
static size_t filter_for_library(H5Z_filter_t filter, size_t expected, size_t bytes,
                                 size_t *capacity, void **buffer) {
    char *to = expected > 0 && expected <= UINT_MAX ? H5allocate_memory(expected, true) : NULL;
    size_t written = to ? decompress(filter, *buffer, bytes, to, expected) : 0;
    H5free_memory(written ? *buffer : to);
    if (written) {
        *buffer = to;
        *capacity = expected;
    }
    return written;
}

/* The third parameter is the size of a chunk. Old files lack it, and an earlier filter may have
 * added to it. */
static size_t lzf_for_library(unsigned flags, size_t count, const unsigned parameters[],
                              size_t bytes, size_t *capacity, void **buffer) {
    (void)flags;
    size_t expected = (count > 2 && parameters[2] ? parameters[2] : bytes) + CHECKSUM_BYTES;
    for (;; expected *= 2) {
        errno = 0;
        size_t written = filter_for_library(LZF, expected, bytes, capacity, buffer);
        if (written || errno != E2BIG || expected > BEST_LZF_RATIO * bytes)
            return written;
    }
}

static size_t blosc_for_library(unsigned flags, size_t count, const unsigned parameters[],
                                size_t bytes, size_t *capacity, void **buffer) {
    (void)flags, (void)count, (void)parameters;
    size_t expected;
    if (blosc_cbuffer_validate(*buffer, bytes, &expected) != 0)
        return 0;
    return filter_for_library(BLOSC, expected, bytes, capacity, buffer);
}

static size_t zstd_for_library(unsigned flags, size_t count, const unsigned parameters[],
                               size_t bytes, size_t *capacity, void **buffer) {
    (void)flags, (void)count, (void)parameters;
    return filter_for_library(ZSTD, ZSTD_getFrameContentSize(*buffer, bytes), bytes, capacity,
                              buffer);
}

/* One that the process has already, such as h5py's own, stays: it can also encode. */
void ts_h5_register_filters(void) {
    static const H5Z_class2_t decoders[] = {
        {H5Z_CLASS_T_VERS, LZF, 0, 1, "lzf", NULL, NULL, lzf_for_library},
        {H5Z_CLASS_T_VERS, BLOSC, 0, 1, "blosc", NULL, NULL, blosc_for_library},
        {H5Z_CLASS_T_VERS, ZSTD, 0, 1, "zstd", NULL, NULL, zstd_for_library}};
    for (int d = 0; d < TS_LENGTH(decoders); d++)
        if (H5Zfilter_avail(decoders[d].id) <= 0)
            H5Zregister(&decoders[d]);
}

/* After a second compressor, the size between the two would not be known. */
bool ts_h5_pipeline_read(ts_h5_pipeline *pipeline, hid_t creation) {
    pipeline->count = H5Pget_nfilters(creation);
    if (pipeline->count < 1 || pipeline->count > TS_MOST_FILTERS)
        return false;
    int compressors = 0;
    for (int index = 0; index < pipeline->count; index++) {
        unsigned width = 0;
        H5Z_filter_t filter = pipeline->filters[index] =
            H5Pget_filter2(creation, index, NULL, &(size_t){1}, &width, 0, NULL, NULL);
        if (is_compressor(filter))
            compressors++;
        else if (filter == H5Z_FILTER_SHUFFLE ? width != pipeline->element_size || compressors > 0
                                              : filter != H5Z_FILTER_FLETCHER32)
            return false;
    }
    return compressors <= 1;
}

void ts_buffer_reserve(ts_buffer *buffer, int64_t bytes) {
    if (bytes <= buffer->capacity)
        return;
    free(buffer->data);
    *buffer = (ts_buffer){ts_realloc(NULL, bytes, 1), bytes};
}

int64_t ts_h5_pipeline_capacity(const ts_h5_pipeline *pipeline) {
    return pipeline->chunk_bytes + (int64_t)pipeline->count * CHECKSUM_BYTES;
}

TS_SHARED void gather(char *restrict to, const char *restrict from, int64_t plane, int64_t count,
                      int64_t size) {
    for (int64_t i = 0; i < count; i++)
#pragma GCC unroll 8
        for (int64_t b = 0; b < size; b++)
            to[i * size + b] = from[b * plane + i];
}

/* With a constant size, the compiler interleaves whole vectors. */
TS_VECTORISED static void gather_any(char *to, const char *from, int64_t plane, int64_t count,
                                     int64_t size) {
    switch (size) {
    case 2: gather(to, from, plane, count, 2); break;
    case 4: gather(to, from, plane, count, 4); break;
    case 8: gather(to, from, plane, count, 8); break;
    default: gather(to, from, plane, count, size); break;
    }
}

void ts_h5_unshuffle(char *to, const char *from, int64_t plane, int64_t count, int64_t size) {
    gather_any(to, from, plane, count, size);
}

/* The bytes after the last whole element were not shuffled. */
static void unshuffle_all(char *to, const char *from, int64_t bytes, int64_t size) {
    int64_t count = bytes / size;
    ts_h5_unshuffle(to, from, count, count, size);
    memcpy(to + count * size, from + count * size, bytes - count * size);
}

/* Fletcher's two sums are of big-endian words, modulo 65535, and follow the data in little-endian
 * order. HDF5 before 1.6.3 exchanged the bytes of each. */
TS_VECTORISED static bool has_right_checksum(const uint8_t *data, int64_t bytes) {
    enum { MODULUS = 65535, BATCH = 256 }; /* a batch's weighted sum stays within 32 bits */
    uint64_t first = 0, second = 0;
    for (int64_t start = 0; start < bytes / 2; start += BATCH) {
        const uint8_t *words = data + 2 * start;
        int count = (int)ts_min(BATCH, bytes / 2 - start);
        uint32_t sum = 0, weighted = 0;
        for (int64_t i = 0; i < count; i++) {
            uint32_t word = words[2 * i] << 8 | words[2 * i + 1];
            sum += word;
            weighted += word * (count - (int)i);
        }
        second = (second + first * count + weighted) % MODULUS;
        first = (first + sum) % MODULUS;
    }
    if (bytes % 2) {
        first = (first + ((uint64_t)data[bytes - 1] << 8)) % MODULUS;
        second = (second + first) % MODULUS;
    }
    const uint8_t *kept = data + bytes;
    for (int low = 0; low < 2; low++)
        if ((kept[low] + 256U * kept[1 - low]) % MODULUS == first &&
            (kept[2 + low] + 256U * kept[3 - low]) % MODULUS == second)
            return true;
    return false;
}

/* The first filter from `index` on that was applied to the chunk, or the count of filters. */
static int next_applied(const ts_h5_pipeline *pipeline, uint32_t skipped, int index) {
    while (index < pipeline->count && skipped >> index & 1)
        index++;
    return index;
}

const char *ts_h5_decode(const ts_h5_pipeline *pipeline, ts_h5_stored_chunk *chunk, char *to,
                         bool *is_shuffled) {
    int64_t bytes = chunk->bytes, capacity = ts_h5_pipeline_capacity(pipeline);
    int first = next_applied(pipeline, chunk->skipped, 0);
    *is_shuffled = first < pipeline->count && pipeline->filters[first] == H5Z_FILTER_SHUFFLE;
    const char *from = chunk->buffer.data;
    for (int index = pipeline->count - 1; index >= first + *is_shuffled; index--) {
        H5Z_filter_t filter = pipeline->filters[index];
        if (chunk->skipped >> index & 1)
            continue;
        if (filter == H5Z_FILTER_FLETCHER32) {
            bytes -= CHECKSUM_BYTES;
            if (bytes < 0 || !has_right_checksum((const uint8_t *)from, bytes))
                return "fails its checksum";
            continue;
        }
        if (from == to)
            ts_buffer_reserve(&chunk->spare, capacity);
        char *next = from == to ? chunk->spare.data : to;
        if (filter != H5Z_FILTER_SHUFFLE)
            bytes = decompress(filter, from, bytes, next, capacity);
        else if (bytes <= capacity)
            unshuffle_all(next, from, bytes, pipeline->element_size);
        if (bytes == 0 || bytes > capacity)
            return "cannot be decompressed";
        from = next;
    }
    if (bytes != pipeline->chunk_bytes)
        return "has the wrong size";
    if (from != to)
        memcpy(to, from, bytes);
    return NULL;
}
