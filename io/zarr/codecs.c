#include "io/zarr/codecs.h"

#include <blosc.h>
#include <endian.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "core/text.h"
#include "io/zarr/crc32c.h"

ts_status ts_zarr_reserve(ts_zarr_buffer *buffer, int64_t bytes) {
    if (buffer->data && bytes <= buffer->bytes)
        return TS_OK;
    free(buffer->data);
    buffer->data = malloc(ts_max(bytes, 1));
    buffer->bytes = buffer->data ? bytes : 0;
    return buffer->data ? TS_OK
                        : ts_fail(TS_FAILED, "out of host memory for %s of Zarr chunks",
                                  ts_text_bytes(bytes).text);
}

void ts_zarr_decoder_free(ts_zarr_decoder *decoder) {
    free(decoder->stored.data);
    free(decoder->spare.data);
    ZSTD_freeDCtx(decoder->zstd);
    libdeflate_free_decompressor(decoder->deflate);
}

int64_t ts_zarr_encoded_bound(int64_t bytes) {
    return bytes + bytes / 4 + (1 << 16);
}

static ts_status too_long(void) {
    return ts_fail(TS_BAD_INPUT, "it holds more than its shape takes");
}

/* Each of these sets `to->bytes`, which is the room at first, to what it gave. */

static ts_status undo_blosc(ts_zarr_buffer from, ts_zarr_buffer *to) {
    size_t bytes;
    if (blosc_cbuffer_validate(from.data, from.bytes, &bytes) != 0)
        return ts_fail(TS_BAD_INPUT, "it is cut short, or its blosc header is wrong");
    if (bytes > (size_t)to->bytes)
        return too_long();
    to->bytes = blosc_decompress_ctx(from.data, to->data, bytes, 1);
    if (to->bytes == (int64_t)bytes)
        return TS_OK;
    const char *library = blosc_cbuffer_complib(from.data);
    return ts_fail(TS_BAD_INPUT, "blosc, which has %s, cannot decode it as %s",
                   blosc_list_compressors(), library ? library : "any of them");
}

static ts_status undo_zstd(ts_zarr_decoder *decoder, ts_zarr_buffer from, ts_zarr_buffer *to) {
    decoder->zstd = decoder->zstd ? decoder->zstd : ZSTD_createDCtx();
    if (!decoder->zstd)
        return ts_fail(TS_FAILED, "out of host memory");
    size_t bytes = ZSTD_decompressDCtx(decoder->zstd, to->data, to->bytes, from.data, from.bytes);
    if (ZSTD_isError(bytes))
        return ts_fail(TS_BAD_INPUT, "zstd cannot decode it (%s)", ZSTD_getErrorName(bytes));
    to->bytes = (int64_t)bytes;
    return TS_OK;
}

/* The first byte tells gzip's header from zlib's. gzip may have several members. */
static ts_status undo_deflate(ts_zarr_decoder *decoder, ts_zarr_buffer from, ts_zarr_buffer *to) {
    enum { GZIP_START = 0x1f };
    decoder->deflate = decoder->deflate ? decoder->deflate : libdeflate_alloc_decompressor();
    if (!decoder->deflate)
        return ts_fail(TS_FAILED, "out of host memory");
    bool is_gzip = from.bytes > 0 && *from.data == GZIP_START;
    size_t taken = 0, given = 0;
    do {
        size_t in, out;
        enum libdeflate_result outcome =
            (is_gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
                decoder->deflate, from.data + taken, from.bytes - taken, to->data + given,
                to->bytes - given, &in, &out);
        if (outcome != LIBDEFLATE_SUCCESS)
            return ts_fail(TS_BAD_INPUT,
                           "it is cut short, or is not gzip or zlib data of its size");
        taken += in;
        given += out;
    } while (taken < (size_t)from.bytes);
    to->bytes = (int64_t)given;
    return TS_OK;
}

static ts_status undo_shuffle(int64_t width, ts_zarr_buffer from, ts_zarr_buffer *to) {
    int64_t count = from.bytes / width;
    if (from.bytes > to->bytes)
        return too_long();
    if (from.bytes % width)
        return ts_fail(TS_BAD_INPUT, "it does not hold whole elements of its shuffle");
    for (int64_t element = 0; element < count; element++)
        for (int64_t byte = 0; byte < width; byte++)
            to->data[element * width + byte] = from.data[byte * count + element];
    to->bytes = from.bytes;
    return TS_OK;
}

static ts_status remove_checksum(ts_zarr_buffer *from) {
    uint32_t stated;
    if (from->bytes < TS_CRC32C_BYTES)
        return ts_fail(TS_BAD_INPUT, "it is cut short");
    from->bytes -= TS_CRC32C_BYTES;
    memcpy(&stated, from->data + from->bytes, sizeof stated);
    if (le32toh(stated) != ts_crc32c(from->data, from->bytes))
        return ts_fail(TS_BAD_INPUT, "its crc32c checksum does not match");
    return TS_OK;
}

int64_t ts_zarr_append_checksum(void *data, int64_t bytes) {
    uint32_t sum = htole32(ts_crc32c(data, bytes));
    memcpy((char *)data + bytes, &sum, sizeof sum);
    return bytes + TS_CRC32C_BYTES;
}

/* Replaces `from` by what it decodes to, which lies in `to` unless it can stay where it is. */
static ts_status undo(ts_zarr_decoder *decoder, ts_zarr_codec codec, ts_zarr_buffer *from,
                      ts_zarr_buffer to) {
    ts_status status = TS_OK;
    switch (codec.kind) {
    case TS_ZARR_CRC32C: return remove_checksum(from);
    case TS_ZARR_BLOSC: status = undo_blosc(*from, &to); break;
    case TS_ZARR_ZSTD: status = undo_zstd(decoder, *from, &to); break;
    case TS_ZARR_GZIP:
    case TS_ZARR_ZLIB: status = undo_deflate(decoder, *from, &to); break;
    case TS_ZARR_SHUFFLE: status = undo_shuffle(codec.width, *from, &to); break;
    }
    *from = to;
    return status;
}

ts_status ts_zarr_decode(ts_zarr_decoder *decoder, const ts_zarr_codecs *codecs, int64_t *bytes,
                         ts_zarr_buffer to) {
    ts_zarr_buffer now = {decoder->stored.data, *bytes};
    ts_status status = TS_OK;
    for (int c = codecs->count - 1; !status && c >= 0; c--) {
        ts_zarr_buffer *next =
            now.data == decoder->stored.data ? &decoder->spare : &decoder->stored;
        if (c > 0 && codecs->list[c].kind != TS_ZARR_CRC32C)
            status = ts_zarr_reserve(next, ts_zarr_encoded_bound(to.bytes));
        if (!status)
            status = undo(decoder, codecs->list[c], &now, c > 0 ? *next : to);
    }
    if (status)
        return status;
    if (now.bytes > to.bytes)
        return too_long();
    if (now.data != to.data)
        memcpy(to.data, now.data, now.bytes);
    *bytes = now.bytes;
    return TS_OK;
}
