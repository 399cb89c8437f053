#include "io/text/gzip.h"

#include <limits.h>
#include <stdlib.h>
#include <zlib.h>

#include "core/box.h"

enum { BUFFER_BYTES = 1 << 16, WITH_GZIP_HEADER = MAX_WBITS + 16 };

typedef struct {
    FILE *stored;
    const char **fault;
    z_stream stream;
    bool is_between_members;
    Bytef input[BUFFER_BYTES];
} decompressor;

static ssize_t read_some(void *cookie, char *to, size_t wanted) {
    decompressor *self = cookie;
    z_stream *stream = &self->stream;
    stream->next_out = (Bytef *)to;
    stream->avail_out = (uInt)ts_min((int64_t)wanted, INT_MAX);
    while (stream->next_out == (Bytef *)to && !*self->fault) {
        if (stream->avail_in == 0) {
            stream->next_in = self->input;
            stream->avail_in = fread(self->input, 1, BUFFER_BYTES, self->stored);
        }
        if (ferror(self->stored))
            return -1;
        if (self->is_between_members && stream->avail_in == 0)
            return 0;
        if (self->is_between_members && *stream->next_in == 0) { /* padding, as from a tape */
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        int code = inflate(stream, Z_NO_FLUSH);
        self->is_between_members = code == Z_STREAM_END;
        if (code == Z_STREAM_END)
            inflateReset(stream);
        else if (code != Z_OK)
            *self->fault = code == Z_BUF_ERROR ? "cut short" : "damaged";
    }
    return *self->fault ? -1 : (char *)stream->next_out - to;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): stdio gives the signature. */
static int seek_start(void *cookie, off64_t *offset, int whence) {
    decompressor *self = cookie;
    if (*offset != 0 || whence != SEEK_SET)
        return -1;
    self->stream.avail_in = 0;
    self->is_between_members = false;
    inflateReset(&self->stream);
    return fseeko(self->stored, 0, SEEK_SET);
}

static int close_stream(void *cookie) {
    inflateEnd(&((decompressor *)cookie)->stream);
    free(cookie);
    return 0;
}

FILE *ts_gzip_open(FILE *stored, const char **fault) {
    int first = getc(stored), second = getc(stored);
    ungetc(second, stored); /* and no seek, as it may be a pipe */
    ungetc(first, stored);
    if (first != 31 || second != 139)
        return NULL;
    decompressor *self = ts_calloc(1, sizeof *self);
    self->stored = stored;
    self->fault = fault;
    FILE *file =
        fopencookie(self, "r", (cookie_io_functions_t){read_some, NULL, seek_start, close_stream});
    if (!file || inflateInit2(&self->stream, WITH_GZIP_HEADER) != Z_OK)
        ts_abort(TS_FAILED, "out of memory");
    return file;
}
