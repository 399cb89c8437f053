#include "io/text/lines.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/box.h"
#include "core/text.h"
#include "io/files/file.h"
#include "io/files/path.h"
#include "io/files/signature.h"
#include "io/text/gzip.h"
#include "runtime/log.h"

enum { FIRST_CAPACITY = 1 << 12, LONGEST_LINE = 64 << 20, PROGRESS_BYTES = 1 << 20 };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

bool ts_lines_has_extension(const char *path, const char *extensions) {
    size_t length = strlen(path) - (ts_path_has_extension(path, "gz") ? strlen(".gz") : 0);
    char *plain = ts_sprintf("%.*s", (int)length, path);
    bool has = ts_path_has_extension(plain, extensions);
    free(plain);
    return has;
}

ts_status ts_lines_open(ts_lines *lines, const char *path) {
    *lines =
        (ts_lines){.name = path, .text = ts_calloc(FIRST_CAPACITY, 1), .capacity = FIRST_CAPACITY};
    ts_status status = ts_file_open(path, &lines->stored, &lines->file_bytes);
    if (status)
        return status;
    FILE *decompressed = ts_gzip_open(lines->stored, &lines->gzip_fault);
    lines->file = decompressed ? decompressed : lines->stored;
    lines->most_bytes = lines->file_bytes * (decompressed ? TS_BEST_DEFLATE_RATIO : 1);
    ts_lines_rewind(lines);
    return TS_OK;
}

void ts_lines_close(ts_lines *lines) {
    if (lines->file != lines->stored)
        fclose(lines->file);
    if (lines->stored)
        fclose(lines->stored);
    free(lines->text);
}

void ts_lines_rewind(ts_lines *lines) {
    char start[sizeof BYTE_ORDER_MARK] = "";
    rewind(lines->file);
    if (fread(start, sizeof start - 1, 1, lines->file) != 1 || strcmp(start, BYTE_ORDER_MARK) != 0)
        rewind(lines->file);
    lines->number = 0;
}

void ts_lines_locate_failure(const ts_lines *lines, int64_t number) {
    ts_set_error("%s, line %" PRId64 ": %s", lines->name, number, ts_last_error());
}

static ts_status unreadable(const ts_lines *lines) {
    if (!lines->gzip_fault)
        return ts_file_unreadable(lines->name);
    return ts_fail(TS_BAD_INPUT, "%s: its gzip data is %s; copy or compress it again", lines->name,
                   lines->gzip_fault);
}

static ts_status refuse_zero_byte(const ts_lines *lines) {
    static const char CAUSE[] =
        "it has zero bytes, as UTF-16 and binary files do; save it as UTF-8 text";
    if (lines->file == lines->stored)
        return ts_signature_refuse(lines->name, "plain text", CAUSE);
    return ts_fail(TS_BAD_INPUT, "%s: not plain text in gzip; %s", lines->name, CAUSE);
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
        ts_progress(lines->name, (double)ts_min(ftello(lines->stored), lines->file_bytes) /
                                     (double)lines->file_bytes);
    }
}

/* `byte` is the line's first, and goes to the text's index `length`. */
static ts_status read_line(ts_lines *lines, int byte, int64_t length) {
    for (; byte != EOF && byte != '\n' && byte != '\r'; byte = getc_unlocked(lines->file)) {
        if (byte == '\0')
            return refuse_zero_byte(lines);
        ts_status status = length + 1 < lines->capacity ? TS_OK : grow(lines);
        if (status)
            return status;
        lines->text[length++] = (char)byte;
    }
    if (byte == '\r' && (byte = getc_unlocked(lines->file)) != '\n')
        ungetc(byte, lines->file);
    lines->text[length] = '\0';
    report_progress(lines, length + 1);
    return ferror_unlocked(lines->file) ? unreadable(lines) : TS_OK;
}

bool ts_lines_next(ts_lines *lines) {
    for (int byte; (byte = getc_unlocked(lines->file)) != EOF;) {
        lines->number++;
        lines->status = read_line(lines, byte, 0);
        if (lines->status || lines->text[strspn(lines->text, lines->keeps_tabs ? " " : " \t")])
            return !lines->status;
    }
    lines->status = ferror(lines->file) ? unreadable(lines)
                                        : ts_file_require_size(fileno(lines->stored),
                                                               lines->file_bytes, lines->name);
    return false;
}

bool ts_lines_join_next(ts_lines *lines) {
    int byte = getc_unlocked(lines->file);
    if (byte == EOF) {
        lines->status = ferror(lines->file) ? unreadable(lines) : TS_OK;
        return false;
    }
    ungetc(byte, lines->file);
    lines->number++;
    lines->status = read_line(lines, ' ', (int64_t)strlen(lines->text));
    return !lines->status;
}
