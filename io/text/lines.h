/* A text file, plain or in gzip, line by line. Lines end in LF, CRLF or CR. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "core/status.h"

typedef struct {
    const char *name;
    int64_t file_bytes;
    int64_t most_bytes; /* of text that a file of that size can hold */
    bool keeps_tabs;    /* a line of tabs is not empty: in a table it may be a row of empty cells */
    char *text;         /* the current line, without its end */
    int64_t number;     /* of that line, from 1 */
    ts_status status;   /* why ts_lines_next gave no line: TS_OK at the end of the file */

    FILE *stored;
    FILE *file; /* the text: the same stream, unless that is in gzip */
    const char *gzip_fault;
    int64_t capacity, unreported_bytes;
} ts_lines;

/* As ts_path_has_extension, but ".gz" may follow. */
bool ts_lines_has_extension(const char *path, const char *extensions);

/* Close it also after a failure. It must not move while it is open. */
ts_status ts_lines_open(ts_lines *lines, const char *path);
void ts_lines_close(ts_lines *lines);

/* Goes back to before the first line. */
void ts_lines_rewind(ts_lines *lines);

/* Moves to the next line that holds more than white space, and says whether there is one. */
bool ts_lines_next(ts_lines *lines);

/* Adds the next line to the current one, after a space, and says whether there is one. */
bool ts_lines_join_next(ts_lines *lines);

/* An expression with the value TS_BAD_INPUT: keeps a message that names the file and a line. */
#define ts_lines_fail_at(lines, number, ...)                                                       \
    (ts_set_error(__VA_ARGS__), ts_lines_locate_failure(lines, number), TS_BAD_INPUT)
#define ts_lines_fail(lines, ...) ts_lines_fail_at(lines, (lines)->number, __VA_ARGS__)
void ts_lines_locate_failure(const ts_lines *lines, int64_t number);
