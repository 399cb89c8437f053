/* From the chosen pages to one array, or to why they do not make one. */
#include <inttypes.h>
#include <string.h>

#include "core/parse.h"
#include "io/images/tiff_library.h"

static bool have_one_palette(const ts_tiff_page *a, const ts_tiff_page *b) {
    return a->palette && b->palette
               ? memcmp(a->palette, b->palette, sizeof *a->palette << a->bits) == 0
               : a->palette == b->palette;
}

/* In what two pages differ, or NULL. They may be cut into chunks and compressed differently. */
static const char *difference(const ts_tiff_page *a, const ts_tiff_page *b) {
    if (a->image.rows != b->image.rows || a->image.columns != b->image.columns)
        return "size";
    if (a->bits != b->bits || a->encoding.kind != b->encoding.kind)
        return "type";
    if (a->image.channels != b->image.channels || a->planes != b->planes ||
        a->has_inks != b->has_inks || a->is_premultiplied != b->is_premultiplied ||
        a->inverted_channels != b->inverted_channels || !have_one_palette(a, b))
        return "colours";
    return a->image.orientation != b->image.orientation ? "orientation" : NULL;
}

/* A compressed strip is decoded whole, and only a single image can be spooled instead. */
static ts_status require_small_strips(const char *name, const ts_tiff_page *page) {
    if (!page->is_compressed ||
        page->chunk_rows * page->row_bytes * page->planes <= TS_IMAGE_LARGEST_PIECE)
        return TS_OK;
    return ts_fail(TS_BAD_INPUT,
                   "%s: the compressed strips of a stack may take %s each; save it with smaller "
                   "ones, or name one page as %s:N",
                   name, ts_text_bytes(TS_IMAGE_LARGEST_PIECE).text, name);
}

static ts_status describe_pages(const ts_tiff_file *file, TIFF *tiff, const ts_tiff_choice *choice,
                                bool as_stored, ts_tiff_stack *stack) {
    uint64_t first_meaning = 0;
    ts_status status = TS_OK;
    for (int64_t p = 0; !status && p < stack->count; p++) {
        ts_tiff_page *page = &stack->pages[p];
        status = ts_tiff_seek(file, tiff, choice->directories[p]);
        if (status)
            break;
        page->is_picture =
            p > 0 ? stack->pages->is_picture
                  : !as_stored && !choice->holds_measurements && !ts_tiff_holds_measurements(tiff);
        status = ts_tiff_describe(file, tiff, page);
        if (status || stack->count == 1)
            break;
        uint64_t meaning = as_stored ? 0 : ts_tiff_meaning_digest(tiff);
        first_meaning = p == 0 ? meaning : first_meaning;
        const char *differs = difference(stack->pages, page);
        if (!differs && meaning != first_meaning && (meaning || !choice->is_declared))
            differs = "no-data value, scale or place on Earth";
        status = differs ? ts_fail(TS_BAD_INPUT,
                                   "%s is no stack, as its planes 0 and %" PRId64
                                   " differ in their %s; name one page as %s:N",
                                   file->name, p, differs, file->name)
                         : require_small_strips(file->name, page);
    }
    return status ? status : ts_tiff_seek(file, tiff, *choice->directories);
}

/* Each unlisted plane is stored as the page's own, right after the one before. */
static ts_status require_unlisted(const ts_tiff_file *file, const ts_tiff_page *page,
                                  int64_t planes) {
    bool is_one_run = !page->is_compressed && !page->is_tiled && page->chunks_down == 1;
    for (int64_t p = 1; is_one_run && p < page->planes; p++)
        is_one_run = page->offsets[p] - page->offsets[p - 1] == page->row_bytes * page->image.rows;
    int64_t start = is_one_run ? *page->offsets : 0;
    int64_t end = (int64_t)page->directory > start ? (int64_t)page->directory : file->bytes;
    int64_t held = is_one_run ? (end - start) / ts_tiff_page_bytes(page) : 1;
    if (held >= planes)
        return TS_OK;
    return ts_fail(TS_BAD_INPUT,
                   "%s is truncated, or was cut from a stack: it holds %" PRId64
                   " of the planes that it describes; copy it again, or name one as %s:N",
                   file->name, held, file->name);
}

ts_status ts_tiff_describe_stack(const ts_tiff_file *file, TIFF *tiff, const ts_tiff_choice *choice,
                                 bool as_stored, ts_tiff_stack *stack) {
    *stack = (ts_tiff_stack){.pages = ts_calloc(choice->count, sizeof *stack->pages),
                             .count = choice->count,
                             .skipped = choice->skipped};
    const ts_tiff_page *first = stack->pages;
    int64_t planes = ts_tiff_stacking_planes(&choice->stacking) + choice->skipped;
    ts_status status = describe_pages(file, tiff, choice, as_stored, stack);
    if (!status && planes > stack->count)
        status = require_unlisted(file, first, planes);
    if (status)
        return status;
    const ts_image *image = &first->image;
    stack->axes =
        ts_tiff_axes_of(&choice->stacking, (ts_tiff_plane){image->rows, image->columns,
                                                           image->channels, first->planes > 1});
    return ts_shape_validate(&stack->axes.shape, file->name);
}
