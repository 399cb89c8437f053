/* Which pages of a file are the image or the stack, and not its smaller copies, labels and masks.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "io/images/imagej.h"
#include "io/images/ome_xml.h"
#include "io/images/shaped.h"
#include "io/images/tiff_library.h"
#include "runtime/log.h"

typedef struct {
    uint64_t directory;
    uint32_t rows, columns;
    uint16_t samples;
    bool is_tiled, is_planar, has_children;
    bool is_auxiliary; /* the file calls it a reduced copy or a mask */
    bool is_mask;
} outline;

typedef struct {
    outline *pages;
    int64_t count, capacity;
} page_list;

static void add_page(page_list *list, TIFF *tiff) {
    outline page = {TIFFCurrentDirOffset(tiff), .samples = 1, .is_tiled = TIFFIsTiled(tiff)};
    uint32_t kind = 0;
    uint16_t layout = 0, children = 0;
    const uint64_t *offsets;
    TIFFGetField(tiff, TIFFTAG_SAMPLESPERPIXEL, &page.samples);
    TIFFGetField(tiff, TIFFTAG_PLANARCONFIG, &layout);
    page.is_planar = layout == PLANARCONFIG_SEPARATE && page.samples > 1;
    page.has_children = TIFFGetField(tiff, TIFFTAG_SUBIFD, &children, &offsets) && children > 0;
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &page.rows);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &page.columns);
    TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
    page.is_auxiliary = kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
    page.is_mask = kind & FILETYPE_MASK;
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

/* The first page's children, its SubIFDs, may be its copies, or the image that it previews. */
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
static bool is_stack(const page_list *list, const outline *best) {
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
    return rivals > 0 && (!best->is_tiled || copies == 0 || strangers > 0);
}

static bool is_mask_of(const outline *page, const outline *image) {
    return page->is_mask && page != image && page->rows == image->rows &&
           page->columns == image->columns;
}

/* A file whose pages are being chosen. */
typedef struct {
    const ts_tiff_file *file;
    const char *notes;
    int64_t metamorph_planes;
    const char *private_writer;
    page_list list;
    int64_t listed; /* the pages of the main list, which come first */
} contents;

static ts_tiff_plane plane_of(const outline *page) {
    return (ts_tiff_plane){page->rows, page->columns, ts_max(page->samples, 1), page->is_planar};
}

/* What ImageJ, tifffile or MetaMorph says of a file with so many pages like this one. */
static ts_status read_stacking(const contents *self, const outline *page, int64_t pages,
                               ts_tiff_stacking *stacking) {
    if (ts_imagej_wrote(self->notes))
        return ts_imagej_stacking(self->file->name, self->notes, plane_of(page), pages, stacking);
    if (self->metamorph_planes > 1 && pages == 1) {
        ts_tiff_stacking_add(stacking, 'q', self->metamorph_planes);
        return TS_OK;
    }
    return ts_shaped_stacking(self->file->name, self->notes, plane_of(page), stacking);
}

static void choose_one(const outline *page, const outline *masks, const outline *end,
                       ts_tiff_choice *choice) {
    choice->count = 1;
    choice->directories = ts_calloc(1, sizeof *choice->directories);
    *choice->directories = page->directory;
    while (masks < end && !is_mask_of(masks, page))
        masks++;
    if (masks < end) {
        choice->masks = ts_calloc(1, sizeof *choice->masks);
        *choice->masks = masks->directory;
    }
}

/* The pages of the stack in the order of its planes, as numbers in the main list. */
static ts_status order_planes(const contents *self, const outline *best, const bool *is_plane,
                              int64_t *order, ts_tiff_choice *choice) {
    const char *name = self->file->name;
    for (int64_t page = 0; page < self->listed; page++)
        if (is_plane[page])
            order[choice->count++] = page;
    ts_tiff_stacking *stacking = &choice->stacking;
    if (choice->count > 1 && self->private_writer)
        return ts_fail(TS_BAD_INPUT,
                       "%s is a %s stack, whose axes are not read; save it as OME-TIFF, or name "
                       "one page as %s:N",
                       name, self->private_writer, name);
    ts_status status =
        ts_ome_xml_is(self->notes)
            ? ts_ome_xml_stacking(name, self->notes, plane_of(best),
                                  (ts_ome_pages){self->listed, is_plane}, stacking, order)
            : read_stacking(self, best, choice->count, stacking);
    int64_t planes = ts_tiff_stacking_planes(stacking);
    choice->is_declared = planes > 1;
    if (!choice->is_declared) {
        *stacking = (ts_tiff_stacking){0};
        ts_tiff_stacking_add(stacking, 'q', choice->count);
    } else if (!status && planes != choice->count && self->listed > 1) {
        return ts_fail(TS_BAD_INPUT,
                       "%s describes %" PRId64 " planes but has pages for %" PRId64
                       ", so it %s; write it again, or name one page as %s:N",
                       name, planes, choice->count,
                       planes > choice->count ? "is unfinished" : "holds several arrays", name);
    }
    return status;
}

/* A plane's mask follows it, before the next plane. */
static void find_masks(const contents *self, const bool *is_plane, const int64_t *order,
                       ts_tiff_choice *choice) {
    const outline *pages = self->list.pages;
    for (int64_t p = 0; p < choice->count; p++) {
        for (int64_t page = order[p] + 1; page < self->listed && !is_plane[page]; page++) {
            if (!is_mask_of(&pages[page], &pages[order[p]]))
                continue;
            if (!choice->masks)
                choice->masks = ts_calloc(choice->count, sizeof *choice->masks);
            choice->masks[p] = pages[page].directory;
        }
    }
}

static ts_status choose_planes(const contents *self, const outline *best, ts_tiff_choice *choice) {
    const outline *pages = self->list.pages;
    bool has_rivals = is_stack(&self->list, best);
    bool *is_plane = ts_calloc(self->listed, sizeof *is_plane);
    int64_t *order = ts_calloc(self->listed, sizeof *order);
    for (const outline *page = pages; page < pages + self->listed; page++)
        is_plane[page - pages] =
            page == best || (has_rivals && page->is_auxiliary == best->is_auxiliary &&
                             page->is_mask == best->is_mask);
    ts_status status = order_planes(self, best, is_plane, order, choice);
    if (!status && choice->count == 1) {
        choose_one(best, pages, pages + self->list.count, choice);
    } else if (!status) {
        choice->directories = ts_calloc(choice->count, sizeof *choice->directories);
        for (int64_t p = 0; p < choice->count; p++)
            choice->directories[p] = pages[order[p]].directory;
        find_masks(self, is_plane, order, choice);
    }
    free(is_plane);
    free(order);
    return status;
}

static ts_status find_array(contents *self, TIFF *tiff, ts_tiff_choice *choice) {
    const ts_tiff_file *file = self->file;
    page_list *list = &self->list;
    ts_status status = list_pages(file, tiff, INT64_MAX, list);
    self->listed = list->count;
    if (!status)
        status = list_children(file, tiff, list);
    if (status)
        return status;
    outline *children = list->pages + self->listed;
    const outline *best = main_page(list);
    bool has_more = false;
    for (outline *child = children; child < list->pages + list->count; child++) {
        has_more |= child != best && !child->is_auxiliary && area(child) == area(best);
        child->is_auxiliary |= child != best;
    }
    for (const outline *page = list->pages + 1; best >= children && page < children; page++)
        has_more |= page->has_children;
    if (has_more || (best >= children && is_stack(list, best)))
        return ts_fail(TS_BAD_INPUT,
                       "%s keeps further full-size images as SubIFDs; read the first as %s:0, "
                       "or save each as a page",
                       file->name, file->name);
    if (best >= children)
        choose_one(best, list->pages, list->pages + list->count, choice);
    else
        status = choose_planes(self, best, choice);
    if (!status && choice->count == 1 && list->count - (choice->masks != NULL) > 1)
        ts_log_note("%s: reading the full-size image, %" PRIu32 "x%" PRIu32 ", of its %" PRId64
                    " pages",
                    file->name, best->rows, best->columns, list->count);
    return status;
}

static ts_status find_named(contents *self, const char *selector, TIFF *tiff,
                            ts_tiff_choice *choice) {
    const ts_tiff_file *file = self->file;
    page_list *list = &self->list;
    int64_t wanted;
    if (ts_parse_integer(file->name, selector, 0, INT64_MAX, &wanted))
        return ts_fail(TS_BAD_INPUT, "%s: '%s' is not a page; name one by its number, as %s:0",
                       file->name, selector, file->name);
    bool may_have_mask = choice->holds_measurements && wanted < INT64_MAX; /* as the next page */
    ts_status status = list_pages(file, tiff, wanted + may_have_mask, list);
    ts_tiff_stacking unlisted = {0};
    if (!status && list->count == 1 && wanted > 0)
        status = read_stacking(self, list->pages, 1, &unlisted);
    if (status)
        return status;
    int64_t count = ts_max(list->count, ts_tiff_stacking_planes(&unlisted));
    if (count <= wanted)
        return ts_fail(TS_BAD_INPUT, "%s has no page %s; its last is %s:%" PRId64, file->name,
                       selector, file->name, count - 1);
    choice->skipped = list->count == 1 ? wanted : 0;
    const outline *page = list->pages + (wanted - choice->skipped);
    choose_one(page, page, list->pages + list->count, choice);
    return TS_OK;
}

ts_status ts_tiff_choose(const ts_tiff_file *file, const char *selector, TIFF *tiff,
                         const char *notes, ts_tiff_choice *choice) {
    *choice = (ts_tiff_choice){.holds_measurements = ts_tiff_holds_measurements(tiff)};
    contents self = {file, notes, .metamorph_planes = ts_tiff_metamorph_planes(tiff),
                     ts_tiff_private_writer(tiff)};
    ts_tiff_listen();
    ts_status status =
        selector ? find_named(&self, selector, tiff, choice) : find_array(&self, tiff, choice);
    free(self.list.pages);
    return status;
}
