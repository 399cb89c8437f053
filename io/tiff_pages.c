/* Which page of a file is the image: slide scans add smaller copies, labels and masks to theirs. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "core/parse.h"
#include "io/tiff_library.h"

typedef struct {
    uint64_t directory;
    uint32_t rows, columns;
    bool is_tiled;
    bool is_auxiliary; /* the file calls it a reduced copy or a mask */
} outline;

typedef struct {
    outline *pages;
    int64_t count, capacity;
} page_list;

static void add_page(page_list *list, TIFF *tiff) {
    outline page = {TIFFCurrentDirOffset(tiff), .is_tiled = TIFFIsTiled(tiff)};
    uint32_t kind = 0;
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &page.rows);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &page.columns);
    TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
    page.is_auxiliary = kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        list->pages = ts_realloc(list->pages, list->capacity, sizeof page);
    }
    list->pages[list->count++] = page;
}

/* From the first page, as far as page `last`. */
static ts_status list_pages(const ts_tiff_file *file, TIFF *tiff, int64_t last, page_list *list) {
    ts_status status = TS_OK;
    while (!status) {
        add_page(list, tiff);
        if (list->count > last || TIFFLastDirectory(tiff))
            break;
        status = ts_tiff_outcome(file, TIFFReadDirectory(tiff));
    }
    return status;
}

/* A file that opens with a preview may keep the image among that page's children. */
static ts_status list_children(const ts_tiff_file *file, TIFF *tiff, page_list *list) {
    uint16_t count = 0;
    const uint64_t *listed = NULL;
    ts_status status = ts_tiff_outcome(file, TIFFSetSubDirectory(tiff, list->pages[0].directory));
    if (status || !TIFFGetField(tiff, TIFFTAG_SUBIFD, &count, &listed) || count == 0)
        return status;
    uint64_t *children = memcpy(ts_calloc(count, sizeof *listed), listed, count * sizeof *listed);
    for (int c = 0; !status && c < count; c++) {
        status = ts_tiff_outcome(file, TIFFSetSubDirectory(tiff, children[c]));
        if (!status)
            add_page(list, tiff);
    }
    free(children);
    return status;
}

static uint64_t area(const outline *page) {
    return (uint64_t)page->rows * page->columns;
}

/* The first of the largest, among pages that are not auxiliary if there are any. */
static const outline *main_page(const page_list *list) {
    const outline *best = list->pages;
    for (const outline *page = best; page < list->pages + list->count; page++)
        if (page->is_auxiliary == best->is_auxiliary ? area(page) > area(best) : best->is_auxiliary)
            best = page;
    return best;
}

/* Whether one factor shrinks both sides, each to within its rounding. */
static bool is_scaled_copy(const outline *page, const outline *of) {
    double down = (double)page->rows / of->rows, across = (double)page->columns / of->columns;
    return down < 0.75 && fabs(down - across) <= 1.0 / of->rows + 1.0 / of->columns + 0.01 * down;
}

/* Aperio and others do not mark their levels. A pyramid is known by a tiled page with scaled
 * copies; any other page in it is a smaller one in strips, such as a label. */
static ts_status require_one_image(const ts_tiff_file *file, const page_list *list,
                                   const outline *best) {
    int64_t rivals = 0, copies = 0, strangers = 0;
    for (const outline *page = list->pages; page < list->pages + list->count; page++) {
        if (page == best)
            continue;
        bool is_copy = is_scaled_copy(page, best);
        bool is_rival = page->is_auxiliary == best->is_auxiliary;
        copies += is_copy;
        rivals += is_rival;
        strangers += is_rival && !is_copy && (page->is_tiled || area(page) >= area(best));
    }
    if (rivals > 0 && (!best->is_tiled || copies == 0 || strangers > 0))
        return ts_fail(TS_BAD_INPUT,
                       "%s is a stack of %" PRId64
                       " pages; name one as %s:N, with N from 0 to %" PRId64,
                       file->name, list->count, file->name, list->count - 1);
    if (list->count > 1)
        ts_log_note("%s: reading the full-size image, %" PRIu32 "x%" PRIu32 ", of its %" PRId64
                    " pages",
                    file->name, best->rows, best->columns, list->count);
    return TS_OK;
}

/* Past 4 GiB, ImageJ writes one page and lets the other images follow it unlisted. */
static ts_status require_listed_images(const ts_tiff_file *file, TIFF *tiff) {
    static const char KEY[] = "\nimages=";
    const char *description = "";
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
    const char *images = strncmp(description, "ImageJ=", 7) == 0 ? strstr(description, KEY) : NULL;
    uint16_t samples = 1;
    TIFFGetField(tiff, TIFFTAG_SAMPLESPERPIXEL, &samples);
    if (images && TIFFLastDirectory(tiff) && strtoll(images + strlen(KEY), NULL, 10) > samples)
        return ts_fail(TS_BAD_INPUT,
                       "%s is an ImageJ stack that lists only its first page; read that as %s:0, "
                       "or save the stack as BigTIFF",
                       file->name, file->name);
    return TS_OK;
}

static ts_status find_image(const ts_tiff_file *file, TIFF *tiff, page_list *list) {
    ts_status status = require_listed_images(file, tiff);
    if (!status)
        status = list_pages(file, tiff, INT64_MAX, list);
    if (!status && main_page(list)->is_auxiliary)
        status = list_children(file, tiff, list);
    if (status)
        return status;
    const outline *best = main_page(list);
    status = require_one_image(file, list, best);
    if (status || best->directory == TIFFCurrentDirOffset(tiff))
        return status;
    return ts_tiff_outcome(file, TIFFSetSubDirectory(tiff, best->directory));
}

static ts_status find_named(const ts_tiff_file *file, const char *selector, TIFF *tiff,
                            page_list *list) {
    int64_t wanted;
    if (ts_parse_integer(file->name, selector, 0, INT64_MAX, &wanted))
        return ts_fail(TS_BAD_INPUT, "%s: '%s' is not a page; name one by its number, as %s:0",
                       file->name, selector, file->name);
    ts_status status = list_pages(file, tiff, wanted, list);
    if (!status && list->count <= wanted)
        return ts_fail(TS_BAD_INPUT, "%s has no page %s; its last is %s:%" PRId64, file->name,
                       selector, file->name, list->count - 1);
    return status;
}

ts_status ts_tiff_choose_page(const ts_tiff_file *file, const char *selector, TIFF *tiff) {
    page_list list = {0};
    ts_tiff_listen();
    ts_status status =
        selector ? find_named(file, selector, tiff, &list) : find_image(file, tiff, &list);
    free(list.pages);
    return status;
}
