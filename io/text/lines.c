#include "io/text/lines.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "core/box.h"
#include "core/text.h"
#include "io/files/file.h"
#include "io/files/path.h"
#include "io/files/signature.h"
#include "runtime/log.h"

enum {
    FIRST_CAPACITY = 1 << 12,
    BUFFER_BYTES = 1 << 16,
    LONGEST_LINE = 64 << 20,
    PROGRESS_BYTES = 1 << 20
};

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

bool ts_lines_has_extension(const char *path, const char *extensions) {
    size_t length = strlen(path) - (ts_path_has_extension(path, "gz") ? strlen(".gz") : 0);
    char *plain = ts_sprintf("%.*s", (int)length, path);
    bool has = ts_path_has_extension(plain, extensions);
    free(plain);
    return has;
}

/* zlib passes a file that is not in gzip on as it is. */
ts_status ts_lines_open(ts_lines *lines, const char *path) {
    *lines = (ts_lines){.name = path,
                        .text = ts_calloc(FIRST_CAPACITY, 1),
                        .descriptor = open(path, O_RDONLY | O_CLOEXEC),
                        .capacity = FIRST_CAPACITY};
    if (lines->descriptor < 0)
        return ts_file_unreadable(path);
    lines->file_bytes = lseek(lines->descriptor, 0, SEEK_END);
    lseek(lines->descriptor, 0, SEEK_SET);
    lines->file = gzdopen(lines->descriptor, "r");
    if (!lines->file)
        ts_abort(TS_FAILED, "out of memory");
    gzbuffer(lines->file, BUFFER_BYTES);
    lines->most_bytes = lines->file_bytes * (gzdirect(lines->file) ? 1 : TS_BEST_DEFLATE_RATIO);
    ts_lines_rewind(lines);
    return TS_OK;
}

void ts_lines_close(ts_lines *lines) {
    if (lines->file)
        gzclose(lines->file);
    free(lines->text);
}

/* A file that has failed stays so, and the next line tells why. */
void ts_lines_rewind(ts_lines *lines) {
    char start[sizeof BYTE_ORDER_MARK] = "";
    gzrewind(lines->file);
    if (gzread(lines->file, start, sizeof start - 1) < 0 || strcmp(start, BYTE_ORDER_MARK) != 0)
        gzrewind(lines->file);
    lines->number = 0;
}

/* Once the file gives no more bytes: whether that is because it has ended as it should. */
static ts_status require_proper_end(const ts_lines *lines) {
    int error;
    gzerror(lines->file, &error);
    if (error == Z_OK && !gzdirect(lines->file)) {
        /* zlib overlooks a cut that falls at the end of its buffer, unless it is asked again. */
        gzclearerr(lines->file);
        bool has_more = gzgetc(lines->file) != EOF;
        gzerror(lines->file, &error);
        error = has_more ? Z_BUF_ERROR : error;
    }
    if (error == Z_OK)
        return ts_file_require_size(lines->descriptor, lines->file_bytes, lines->name);
    if (error == Z_ERRNO)
        return ts_file_unreadable(lines->name);
    return ts_fail(TS_BAD_INPUT, "%s: its gzip data is %s; copy or compress it again", lines->name,
                   error == Z_BUF_ERROR ? "cut short" : "damaged");
}

static ts_status refuse_zero_byte(const ts_lines *lines) {
    static const char CAUSE[] =
        "it has zero bytes, as UTF-16 and binary files do; save it as UTF-8 text";
    if (gzdirect(lines->file))
        return ts_signature_refuse(lines->name, "plain text", CAUSE);
    return ts_fail(TS_BAD_INPUT, "%s: not plain text in gzip; %s", lines->name, CAUSE);
}

void ts_lines_locate_failure(const ts_lines *lines, int64_t number) {
    ts_set_error("%s, line %" PRId64 ": %s", lines->name, number, ts_last_error());
}

static ts_status grow(ts_lines *lines) {
    if (lines->capacity > LONGEST_LINE)
        return ts_lines_fail(lines, "it is longer than %s; save an array this wide as .npy or .h5",
                             ts_text_bytes(LONGEST_LINE).text);
    lines->capacity = ts_min(2 * lines->capacity, LONGEST_LINE + 1);
    lines->text = ts_realloc(lines->text, lines->capacity, 1);
    return TS_OK;
}

static void report_progress(ts_lines *lines, int64_t bytes) {
    lines->unreported_bytes += bytes;
    if (lines->unreported_bytes >= PROGRESS_BYTES) {
        lines->unreported_bytes = 0;
        ts_progress(lines->name, (double)ts_min(gzoffset(lines->file), lines->file_bytes) /
                                     (double)lines->file_bytes);
    }
}

/* `byte` is the line's first, and goes to the text's index `length`. */
static ts_status read_line(ts_lines *lines, int byte, int64_t length) {
    for (; byte != EOF && byte != '\n' && byte != '\r'; byte = gzgetc(lines->file)) {
        if (byte == '\0')
            return refuse_zero_byte(lines);
        ts_status status = length + 1 < lines->capacity ? TS_OK : grow(lines);
        if (status)
            return status;
        lines->text[length++] = (char)byte;
    }
    if (byte == '\r' && (byte = gzgetc(lines->file)) != '\n' && byte != EOF)
        gzungetc(byte, lines->file);
    lines->text[length] = '\0';
    report_progress(lines, length + 1);
    return byte == EOF ? require_proper_end(lines) : TS_OK;
}

bool ts_lines_next(ts_lines *lines) {
    for (int byte; (byte = gzgetc(lines->file)) != EOF;) {
        lines->number++;
        lines->status = read_line(lines, byte, 0);
        if (lines->status || lines->text[strspn(lines->text, lines->keeps_tabs ? " " : " \t")])
            return !lines->status;
    }
    lines->status = require_proper_end(lines);
    return false;
}

bool ts_lines_join_next(ts_lines *lines) {
    int byte = gzgetc(lines->file);
    if (byte == EOF) {
        lines->status = require_proper_end(lines);
        return false;
    }
    gzungetc(byte, lines->file);
    lines->number++;
    lines->status = read_line(lines, ' ', (int64_t)strlen(lines->text));
    return !lines->status;
}
