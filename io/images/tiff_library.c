#include "io/images/tiff_library.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "io/files/raw.h"

static _Thread_local struct {
    bool is_decoding, passed_end;
    int64_t rows, columns; /* that are needed of the chunk */
    int error;
    ts_text complaint; /* the first */
} heard;

static void note_error(const char *module, const char *format, va_list arguments) {
    (void)module;
    if (!*heard.complaint.text)
        vsnprintf(heard.complaint.text, sizeof heard.complaint.text, format, arguments);
}

/* Some slide scanners do not pad the JPEG tiles at the image's edges. */
static bool is_unpadded_tile(const char *warning) {
    static const char SIZE[] = ", got ";
    const char *size = strstr(warning, "Improper JPEG") ? strstr(warning, SIZE) : NULL;
    char *rest;
    return size && strtoll(size + strlen(SIZE), &rest, 10) >= heard.columns && *rest == 'x' &&
           strtoll(rest + 1, NULL, 10) >= heard.rows;
}

static void note_warning(const char *module, const char *format, va_list arguments) {
    static const char *const harmless[] = {"Old-style LZW", "progressive mode",
                                           "JPEG strip size exceeds", "not terminated with EOI"};
    (void)module;
    if (!heard.is_decoding || *heard.complaint.text)
        return;
    ts_text warning;
    vsnprintf(warning.text, sizeof warning.text, format, arguments);
    bool counts = !is_unpadded_tile(warning.text);
    for (int h = 0; h < TS_LENGTH(harmless); h++)
        counts &= !strstr(warning.text, harmless[h]);
    if (counts)
        heard.complaint = warning;
}

static TIFFErrorHandler callers_error, callers_warning;

void ts_tiff_enter(void) {
    callers_error = TIFFSetErrorHandler(note_error);
    callers_warning = TIFFSetWarningHandler(note_warning);
}

void ts_tiff_leave(void) {
    TIFFSetErrorHandler(callers_error);
    TIFFSetWarningHandler(callers_warning);
}

ts_text ts_tiff_version(void) {
    const char *banner = TIFFGetVersion(), *number = banner + strcspn(banner, "0123456789");
    ts_text version;
    snprintf(version.text, sizeof version.text, "%.*s", (int)strcspn(number, "\n"), number);
    return version;
}

void ts_tiff_listen(void) {
    memset(&heard, 0, sizeof heard);
}

void ts_tiff_listen_for_pixels(int64_t rows, int64_t columns) {
    ts_tiff_listen();
    heard.is_decoding = true;
    heard.rows = rows;
    heard.columns = columns;
}

/* libtiff skips a tag whose values lie past the end of the file, which would turn a palette image
 * grey. It also reports errors for tags that it then ignores, so those count only if the call
 * failed. */
ts_status ts_tiff_outcome(const ts_tiff_file *file, bool succeeded) {
    const char *complaint = heard.complaint.text;
    size_t named = strlen(file->name);
    if (heard.error)
        return ts_fail(TS_FAILED, "cannot read %s: %s", file->name, strerror(heard.error));
    if (heard.passed_end)
        return ts_image_truncated(file->name, "it refers to data past its end");
    if (succeeded && !(heard.is_decoding && *complaint))
        return TS_OK;
    if (strncmp(complaint, file->name, named) == 0 && complaint[named] == ':')
        complaint += named + 1 + (complaint[named + 1] == ' ');
    return ts_image_damaged(file->name, *complaint ? complaint : "libtiff cannot decode it");
}

/* Handles share one descriptor, so each has a position of its own. */
typedef struct {
    ts_tiff_file file;
    uint64_t position;
} cursor;

static tmsize_t read_bytes(thandle_t handle, void *to, tmsize_t count) {
    cursor *self = handle;
    uint64_t end = self->file.bytes;
    int64_t held = self->position < end ? ts_min(count, (int64_t)(end - self->position)) : 0;
    int error = ts_raw_move(fileno(self->file.stream), to, held, (int64_t)self->position, false);
    heard.passed_end |= held < count || error == ENODATA;
    if (error && error != ENODATA)
        heard.error = error;
    self->position += held;
    return error ? -1 : held;
}

static tmsize_t write_nothing(thandle_t handle, void *from, tmsize_t count) {
    (void)handle, (void)from, (void)count;
    return -1;
}

static toff_t file_size(thandle_t handle) {
    return ((cursor *)handle)->file.bytes;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    cursor *self = handle;
    uint64_t origin = whence == SEEK_CUR   ? self->position
                      : whence == SEEK_END ? file_size(self)
                                           : 0;
    return self->position = origin + offset;
}

static int close_cursor(thandle_t handle) {
    free(handle);
    return 0;
}

static int lend_map(thandle_t handle, void **start, toff_t *size) {
    *start = ((cursor *)handle)->file.map;
    *size = file_size(handle);
    return *start != NULL;
}

static void keep_map(thandle_t handle, void *start, toff_t size) {
    (void)handle, (void)start, (void)size;
}

ts_status ts_tiff_open(const ts_tiff_file *file, uint64_t directory, TIFF **tiff) {
    cursor *own = ts_calloc(1, sizeof *own);
    own->file = *file;
    ts_tiff_listen();
    /* c: strips are given as they are stored. D: their offsets are read when first needed. h: the
     * first directory is not read. */
    *tiff = TIFFClientOpen(file->name, directory ? "rcDh" : "rcD", own, read_bytes, write_nothing,
                           seek, close_cursor, file_size, lend_map, keep_map);
    if (!*tiff)
        free(own);
    ts_status status =
        ts_tiff_outcome(file, *tiff && (!directory || TIFFSetSubDirectory(*tiff, directory)));
    if (status && *tiff) {
        TIFFClose(*tiff);
        *tiff = NULL;
    }
    return status;
}

ts_status ts_tiff_seek(const ts_tiff_file *file, TIFF *tiff, uint64_t directory) {
    ts_tiff_listen();
    return ts_tiff_outcome(file, directory == TIFFCurrentDirOffset(tiff) ||
                                     TIFFSetSubDirectory(tiff, directory));
}

ts_status ts_tiff_open_page(const ts_tiff_file *file, const ts_tiff_page *page, TIFF **tiff) {
    if (*tiff) /* a new handle costs no more than moving one */
        TIFFClose(*tiff);
    ts_status status = ts_tiff_open(file, page->directory, tiff);
    if (!status && page->is_ycbcr)
        TIFFSetField(*tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    /* Buffers are sized from the description, so libtiff must agree with it. */
    if (!status && (page->is_tiled ? TIFFTileRowSize64 : TIFFScanlineSize64)(*tiff) !=
                       (uint64_t)page->row_bytes)
        status = ts_image_damaged(file->name, "its tags disagree on the size of a row");
    if (status && *tiff) {
        TIFFClose(*tiff);
        *tiff = NULL;
    }
    return status;
}

void ts_tiff_release(ts_tiff_file *file, ts_tiff_stack *stack) {
    if (file->map)
        munmap(file->map, file->bytes);
    if (file->stream)
        fclose(file->stream);
    for (int64_t p = 0; p < stack->count; p++) {
        free(stack->pages[p].offsets);
        free(stack->pages[p].palette);
    }
    free(stack->pages);
}
