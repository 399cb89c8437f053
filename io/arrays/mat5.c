/* A file is a header of 128 bytes, which ends in its version and a mark of its byte order, and then
 * the variables. Each starts with two 32-bit numbers: whether it is compressed, and its length. */
#include "io/arrays/mat5.h"

#include <string.h>
#include <zlib.h>

#include "io/files/file.h"

enum { HEADER_BYTES = 128, TAG_BYTES = 8, PLAIN = 14, COMPRESSED = 15, PIECE_BYTES = 1 << 15 };

/* Says whether it is that of this format. */
static bool read_header(FILE *file, bool *is_swapped) {
    uint16_t words[HEADER_BYTES / 2];
    if (fread(words, sizeof words, 1, file) != 1)
        return false;
    uint16_t version = words[TS_LENGTH(words) - 2], mark = words[TS_LENGTH(words) - 1];
    *is_swapped = mark == ('I' << 8 | 'M');
    return *is_swapped ? version == 0x0001 : mark == ('M' << 8 | 'I') && version == 0x0100;
}

bool ts_mat5_recognise(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = read_header(file, &(bool){false});
    fclose(file);
    return found;
}

/* -1 if it is damaged. */
static int64_t inflated_bytes(FILE *file, int64_t bytes) {
    Bytef stored[PIECE_BYTES], decoded[PIECE_BYTES];
    z_stream stream = {0};
    int code = inflateInit(&stream);
    while (code == Z_OK) {
        if (stream.avail_in == 0) {
            stream.next_in = stored;
            stream.avail_in = fread(stored, 1, ts_min(bytes, PIECE_BYTES), file);
            bytes -= stream.avail_in;
        }
        stream.next_out = decoded;
        stream.avail_out = PIECE_BYTES;
        code = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return code == Z_STREAM_END ? (int64_t)stream.total_out : -1;
}

/* NULL, or what is wrong. */
static const char *walk(FILE *file, int64_t size, int64_t tested, ts_mat5_survey *found) {
    bool is_swapped;
    if (!read_header(file, &is_swapped))
        return "damaged";
    *found = (ts_mat5_survey){0};
    for (int64_t at = HEADER_BYTES; at < size; found->variables++) {
        uint32_t tag[2];
        if (fseeko(file, at, SEEK_SET) != 0 || fread(tag, sizeof tag, 1, file) != 1)
            return "truncated";
        uint32_t kind = is_swapped ? __builtin_bswap32(tag[0]) : tag[0];
        int64_t bytes = is_swapped ? __builtin_bswap32(tag[1]) : tag[1];
        at += TAG_BYTES + bytes;
        if (kind != PLAIN && kind != COMPRESSED)
            return "damaged";
        if (at > size)
            return "truncated";
        if (found->variables == tested)
            found->tested_bytes = kind == COMPRESSED ? inflated_bytes(file, bytes) : bytes;
        if (found->tested_bytes < 0)
            return "damaged";
    }
    return NULL;
}

ts_status ts_mat5_verify(const char *path, int64_t tested, ts_mat5_survey *found) {
    FILE *file;
    int64_t size;
    ts_status status = ts_file_open(path, &file, &size);
    if (status)
        return status;
    const char *fault = walk(file, size, tested, found);
    fclose(file);
    return fault ? ts_fail(TS_BAD_INPUT, "%s is %s; copy or save it again", path, fault) : TS_OK;
}
