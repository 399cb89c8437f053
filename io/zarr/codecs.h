/* The codecs that turn a chunk's bytes into those of its file. Any thread. */
#pragma once

#include "core/box.h"

/* In the order of ts_zarr_codec's kinds. */
#define TS_ZARR_CODEC_NAMES "blosc|zstd|gzip|zlib|crc32c|shuffle"

typedef struct {
    enum {
        TS_ZARR_BLOSC,
        TS_ZARR_ZSTD,
        TS_ZARR_GZIP,
        TS_ZARR_ZLIB,
        TS_ZARR_CRC32C,
        TS_ZARR_SHUFFLE
    } kind;
    int64_t width; /* of the elements that a shuffle takes apart */
} ts_zarr_codec;

/* In the order in which the writer applied them. */
typedef struct {
    int count;
    ts_zarr_codec list[8];
} ts_zarr_codecs;

typedef struct {
    char *data;
    int64_t bytes;
} ts_zarr_buffer;

/* Makes it hold at least `bytes`, and loses its contents. */
ts_status ts_zarr_reserve(ts_zarr_buffer *buffer, int64_t bytes);

/* What one thread keeps from chunk to chunk. It starts zeroed. */
typedef struct {
    ts_zarr_buffer stored, spare;
    void *zstd, *deflate;
} ts_zarr_decoder;

void ts_zarr_decoder_free(ts_zarr_decoder *decoder);

/* The most bytes that codecs make of so many. */
int64_t ts_zarr_encoded_bound(int64_t bytes);

/* Decodes the first `*bytes` of `decoder->stored`, and says in `*bytes` how many it gave. A
 * failure's message says what is wrong with "it". */
ts_status ts_zarr_decode(ts_zarr_decoder *decoder, const ts_zarr_codecs *codecs, int64_t *bytes,
                         ts_zarr_buffer to);

/* Puts the checksum after the bytes, and returns their new count. */
int64_t ts_zarr_append_checksum(void *data, int64_t bytes);
