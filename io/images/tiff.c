#include "io/images/tiff.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "io/files/signature.h"
#include "io/images/colours.h"
#include "io/images/orientation.h"
#include "io/images/tiff_description.h"
#include "io/images/tiff_library.h"
#include "runtime/comm.h"

/* A compressed strip can be entered only at its start, so an image with larger ones is decoded once
 * from top to bottom, as a sequential format is. */
enum { LARGEST_CACHED_STRIP = 16 << 20 };

/* The cache takes this much at most, and this share of --memory. */
enum { LARGEST_CACHE = 128 << 20, CACHES_IN_MEMORY = 8 };

typedef struct {
    ts_tiff_file *file;
    const ts_tiff_page *page;
    TIFF **planes; /* a handle for each */
    uint8_t *row;
} row_decoder;

/* The spool has the image's elements in a type of their size, and the reader is told the true one.
 * libtiff would copy a whole compressed strip into memory, unless the file is mapped. */
static ts_status start_rows(void *state, ts_image *image) {
    static const ts_dtype of_size[] = {[1] = TS_U8, [2] = TS_U16, [4] = TS_I32, [8] = TS_I64};
    row_decoder *self = state;
    ts_tiff_file *file = self->file;
    *image = self->page->image;
    image->orientation = ORIENTATION_TOPLEFT; /* it is turned later, as any page is */
    image->dtype = of_size[self->page->encoding.size];
    void *map = mmap(NULL, file->bytes, PROT_READ, MAP_SHARED, fileno(file->stream), 0);
    if (map == MAP_FAILED)
        return ts_fail(TS_FAILED, "cannot map %s: %s", file->name, strerror(errno));
    file->map = map;
    self->row = ts_calloc(self->page->row_bytes, 1);
    ts_status status = TS_OK;
    for (int64_t plane = 0; !status && plane < self->page->planes; plane++)
        status = ts_tiff_open_page(file, self->page, &self->planes[plane]);
    return status;
}

static ts_status decode_rows(void *state, int pass, ts_range rows, void *band) {
    (void)pass;
    const row_decoder *self = state;
    const ts_tiff_page *page = self->page;
    ts_box box = {3, {rows, {0, page->image.columns}, {0, page->image.channels}}};
    /* Reading a part of the map that is gone would end the process. */
    if (ts_file_require_size(fileno(self->file->stream), self->file->bytes, self->file->name))
        return TS_BAD_INPUT;
    ts_tiff_listen_for_pixels(page->chunk_rows, page->chunk_columns);
    for (int64_t y = rows.start; y < ts_range_end(rows); y++) {
        for (int64_t plane = 0; plane < page->planes; plane++) {
            ts_status status = ts_tiff_outcome(
                self->file, TIFFReadScanline(self->planes[plane], self->row, y, plane) == 1);
            if (status)
                return status;
            ts_tiff_unpack(page, &(ts_tiff_samples){self->row, 0, plane, {y, 1}, box.range[1]},
                           &box, band);
        }
    }
    madvise(self->file->map, self->file->bytes, MADV_DONTNEED); /* what was read leaves memory */
    return TS_OK;
}

/* Collective. */
static ts_status spool_rows(const ts_input_file *input, ts_tiff_file *file,
                            const ts_tiff_page *page, ts_reader **reader) {
    row_decoder self = {file, page, .planes = ts_calloc(page->planes, sizeof(TIFF *))};
    ts_status status =
        ts_image_decode(&(ts_image_decoder){start_rows, decode_rows}, &self, input, reader);
    if (!status)
        (*reader)->encoding = page->encoding;
    for (int64_t plane = 0; plane < page->planes && self.planes[plane]; plane++)
        TIFFClose(self.planes[plane]);
    free(self.planes);
    free(self.row);
    return status;
}

static bool has_huge_strips(const ts_tiff_stack *stack) {
    const ts_tiff_page *page = stack->pages;
    return stack->count == 1 && page->is_compressed && !page->is_tiled &&
           page->chunk_rows * page->row_bytes * page->planes > LARGEST_CACHED_STRIP;
}

/* Collective; returns the agreed status. Takes over the file and the stack, which were examined
 * with that status. */
static ts_status open_pixels(const ts_input_file *input, ts_status status, ts_tiff_file *file,
                             ts_tiff_stack *stack, ts_reader **reader) {
    ts_status agreed = ts_comm_agree(status);
    status = agreed ? agreed : status;
    if (!status && !ts_comm_any(has_huge_strips(stack))) {
        int64_t share = input->memory > 0 ? input->memory / CACHES_IN_MEMORY : LARGEST_CACHE;
        *reader = ts_tiff_reader(file, stack, ts_min(share, LARGEST_CACHE));
        return TS_OK;
    }
    if (!status)
        status = spool_rows(input, file, stack->pages, reader);
    ts_tiff_release(file, stack);
    return status;
}

static ts_status open_directory(ts_tiff_file *file, uint64_t directory, TIFF **tiff) {
    ts_status status = ts_signature_open(file->name, TS_TIFF_FILE, &file->stream, &file->bytes);
    return status ? status : ts_tiff_open(file, directory, tiff);
}

static ts_status require_plain_colours(const char *name, const ts_tiff_page *page) {
    bool is_usual = page->bits >= 8 && page->bits == 8 * ts_dtype_size(page->image.dtype) &&
                    page->encoding.kind != TS_SIGNED && page->image.dtype != TS_I64;
    if ((page->has_inks || page->is_premultiplied) && !is_usual)
        return ts_fail(TS_BAD_INPUT,
                       "%s: CMYK, and colours multiplied by alpha, are read only with samples of "
                       "u8, u16, f32 or f64; save it so, " TS_OR_AS_STORED,
                       name);
    return TS_OK;
}

/* The readers that apply these expect the samples on the last axis. */
static ts_status require_samples_last(const char *name, const ts_tiff_stack *stack,
                                      const ts_packing *packing) {
    const ts_tiff_page *page = stack->pages;
    bool needs_them = page->has_inks || page->is_premultiplied || packing->scale_count > 1;
    if (!needs_them || stack->axes.samples == stack->axes.shape.axes - 1)
        return TS_OK;
    return ts_fail(TS_BAD_INPUT,
                   "%s: CMYK, colours multiplied by alpha and the scales of bands are applied to "
                   "a stack only if its samples are interleaved; save it so, " TS_OR_AS_STORED,
                   name);
}

static void describe(ts_tiff_source source, const ts_tiff_page *page) {
    ts_description *description = source.input->description;
    source.image = page->image;
    if (source.input->options.as_stored)
        source.image.orientation = ORIENTATION_TOPLEFT;
    bool may_be_map = ts_tiff_axis(&source.axes, 'y') == source.axes.rows &&
                      ts_tiff_axis(&source.axes, 'x') == source.axes.rows + 1;
    bool is_map = may_be_map && ts_geotiff_read(&source);
    if (is_map && source.axes.samples >= 0)
        description->axes[source.axes.samples].name = ts_sprintf("band");
    ts_tiff_axes_name(&source.axes, description);
    if (!is_map)
        ts_pixel_size_read(&source);
    if (!page->has_inks) /* which do not stay the channels that they are */
        ts_gdal_items_read(&source);
}

static ts_status examine(const ts_input_file *input, ts_tiff_file *file, ts_tiff_stack *stack,
                         ts_tiff_choice *choice, ts_packing *packing) {
    TIFF *tiff;
    ts_status status = open_directory(file, 0, &tiff);
    if (status)
        return status;
    bool as_stored = input->options.as_stored;
    char *notes = ts_tiff_text(tiff, TIFFTAG_IMAGEDESCRIPTION);
    uint64_t first = TIFFCurrentDirOffset(tiff);
    status = ts_tiff_choose(file, input->selector, tiff, notes, choice);
    if (!status)
        status = ts_tiff_describe_stack(file, tiff, choice, as_stored, stack);
    const ts_tiff_page *page = stack->pages;
    if (!status && !as_stored)
        status = require_plain_colours(file->name, page);
    if (!status && !as_stored)
        status = ts_tiff_read_packing(input, tiff, notes, page, packing);
    if (!status && !as_stored)
        status = require_samples_last(file->name, stack, packing);
    if (!status && input->description)
        describe((ts_tiff_source){input, tiff, stack->axes, .notes = notes,
                                  .is_first = page->directory == first},
                 page);
    free(notes);
    TIFFClose(tiff);
    return status;
}

/* The masks have the axes of the array as far as its columns. */
static ts_status examine_masks(const ts_input_file *input, const ts_tiff_choice *choice,
                               const ts_tiff_axes *axes, ts_tiff_file *file, ts_tiff_stack *masks) {
    ts_tiff_choice own = {choice->stacking, choice->count, .directories = choice->masks};
    own.stacking.trailing_ones = 0;
    bool fits = ts_tiff_axes_planes(axes) == choice->count && (choice->masks || choice->count == 1);
    for (int64_t p = 0; choice->masks && p < choice->count; p++)
        fits &= choice->masks[p] != 0;
    TIFF *tiff;
    ts_status status = fits ? open_directory(file, 0, &tiff) : TS_OK;
    if (fits && !status) {
        uint64_t first = TIFFCurrentDirOffset(tiff);
        own.directories = choice->masks ? choice->masks : &first;
        status = ts_tiff_describe_stack(file, tiff, &own, true, masks);
        TIFFClose(tiff);
    }
    ts_shape wanted = axes->shape;
    wanted.axes = axes->rows + 2;
    if (!status && (!fits || !ts_shape_equal(&masks->axes.shape, &wanted) ||
                    masks->pages->image.dtype != TS_U8))
        return ts_fail(TS_BAD_INPUT,
                       "%s: its mask is not one band of bytes of the image's size%s; remove "
                       "it, " TS_OR_AS_STORED,
                       input->path, axes->rows > 0 ? ", after each interleaved plane" : "");
    return status;
}

/* Collective. GDAL keeps a mask as a page of the file, or else in a file NAME.msk beside it. */
static ts_status open_mask(const ts_input_file *input, const ts_tiff_choice *choice,
                           const ts_tiff_axes *axes, int orientation, ts_reader **mask) {
    char *beside = ts_sprintf("%s.msk", input->path);
    ts_status status = TS_OK;
    if (ts_comm_any(choice->masks || *ts_file_identity(beside).text)) {
        ts_tiff_file file = {.name = choice->masks ? input->path : beside};
        ts_tiff_stack masks = {0};
        status = examine_masks(input, choice, axes, &file, &masks);
        if (!status)
            status = ts_input_spare(input, file.name);
        file.name = input->path; /* which outlives the reader */
        status = open_pixels(input, status, &file, &masks, mask);
    }
    if (*mask)
        *mask = ts_upright_reader(*mask, axes->rows, orientation);
    free(beside);
    return status;
}

static ts_status open_tiff(const ts_input_file *input, ts_reader **reader) {
    ts_tiff_file file = {.name = input->path};
    ts_tiff_stack stack = {0};
    ts_tiff_choice choice = {0};
    ts_packing packing = ts_packing_none();
    ts_reader *opened = NULL;
    ts_status status = examine(input, &file, &stack, &choice, &packing);
    ts_tiff_page page = status ? (ts_tiff_page){0} : *stack.pages;
    status = open_pixels(input, status, &file, &stack, &opened);
    if (!status && !input->options.as_stored) {
        opened = ts_plain_colours_reader(opened, page.has_inks, page.is_premultiplied);
        opened = ts_upright_reader(opened, stack.axes.rows, page.image.orientation);
        status = open_mask(input, &choice, &stack.axes, page.image.orientation, &packing.mask);
    }
    free(choice.directories);
    free(choice.masks);
    return ts_unpack(input, status, opened, &packing, reader);
}

const ts_format ts_tiff_format = {.extensions = "tif|tiff|btf|tf8|svs",
                                  .open = open_tiff,
                                  .variant = ts_tiff_stack_variant,
                                  .admit = ts_tiff_admit,
                                  .lay_out = ts_tiff_lay_out,
                                  .arranged_bytes = ts_tiff_arranged_bytes,
                                  .arrange = ts_tiff_arrange};
