#include "io/format.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "core/parse.h"
#include "io/h5.h"

static const ts_format *const formats[] = {&ts_h5_format};

void ts_format_start(void) {
    ts_h5_start();
}

ts_status ts_input_spare(const ts_input_file *input, const char *path) {
    struct stat read, written;
    if (input->output && stat(path, &read) == 0 && stat(input->output, &written) == 0 &&
        read.st_dev == written.st_dev && read.st_ino == written.st_ino)
        return ts_fail(TS_BAD_INPUT,
                       "%s is an input, which is never replaced; give -o another name",
                       input->output);
    return TS_OK;
}

static const ts_format *by_extension(const char *path) {
    const char *dot = strrchr(path, '.');
    char extension[16];
    snprintf(extension, sizeof extension, "%s", dot ? dot + 1 : "");
    for (char *letter = extension; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    int position;
    for (int f = 0; f < TS_LENGTH(formats); f++)
        if (ts_parse_choice(path, extension, formats[f]->extensions, &position) == TS_OK)
            return formats[f];
    return NULL;
}

const ts_format *ts_format_for_input(const char *path) {
    const ts_format *format = by_extension(path);
    return format ? format : &ts_h5_format;
}

ts_status ts_format_for_output(const char *path, const ts_format **format) {
    *format = by_extension(path);
    if (*format)
        return TS_OK;
    ts_set_failure("%s: the extension gives the output's format; use one of ", path);
    for (int f = 0; f < TS_LENGTH(formats); f++)
        ts_set_failure("%s%s%s", ts_failure(), f ? "|" : "", formats[f]->extensions);
    return TS_BAD_INPUT;
}

void ts_format_versions(void (*report)(void *, const char *, const char *), void *context) {
    report(context, "hdf5", ts_h5_version());
}
