/* A stack is written as ImageJ expects it: each plane is one uncompressed strip, right after the
 * one before. So the elements are in row-major order, and need no writer of their own. The
 * directories follow them, so that the description has no bearing on where they lie. */
#include <inttypes.h>
#include <string.h>

#include "core/text.h"
#include "io/files/file.h"
#include "io/images/tiff_description.h"
#include "io/images/tiff_directory.h"
#include "io/images/tiff_library.h"
#include "runtime/comm.h"

typedef struct {
    const ts_output_file *file;
    ts_image image;
    int64_t planes, plane_bytes;
    ts_tiff_tags of_all, of_first;
} stack_layout;

static ts_image plane_of(const ts_output_file *file, const ts_tiff_axes *axes) {
    int64_t samples = ts_tiff_axis_length(axes, 's');
    return (ts_image){file->shape.size[axes->rows], file->shape.size[axes->rows + 1], samples,
                      file->dtype, .has_alpha = file->has_alpha && samples > 1};
}

static ts_status admit(const ts_output_file *file) {
    ts_tiff_axes axes = ts_tiff_axes_for(file);
    ts_image image = plane_of(file, &axes);
    bool fits = ts_shape_elements(&file->shape) > 0 && image.channels <= UINT16_MAX &&
                ts_max(image.rows, image.columns) <= INT32_MAX &&
                ts_tiff_axes_planes(&axes) <= TS_TIFF_MOST_PAGES;
    return ts_comm_follow(
        fits ? TS_OK
             : ts_fail(TS_BAD_INPUT,
                       "%s: a TIFF stack is not empty, and has at most %d planes of %d pixels a "
                       "side and %d channels; the result is %s, so write it as .zarr or .h5",
                       file->name, TS_TIFF_MOST_PAGES, INT32_MAX, UINT16_MAX,
                       ts_text_shape(&file->shape).text));
}

static ts_tiff_directory directory_of(const stack_layout *stack, int word, int64_t plane,
                                      int64_t position) {
    ts_tiff_directory self = ts_tiff_directory_of(&stack->image, stack->file->nan_is_missing, word);
    self.position = position;
    ts_tiff_directory_add(&self,
                          (ts_tiff_field){TIFFTAG_STRIPOFFSETS, word, 1,
                                          .first = TS_PAGE_BYTES + plane * stack->plane_bytes});
    ts_tiff_directory_add(&self,
                          (ts_tiff_field){TIFFTAG_ROWSPERSTRIP, 4, 1, .first = stack->image.rows});
    ts_tiff_directory_add(
        &self, (ts_tiff_field){TIFFTAG_STRIPBYTECOUNTS, word, 1, .first = stack->plane_bytes});
    ts_tiff_directory_add_tags(&self, &stack->of_all);
    if (plane == 0)
        ts_tiff_directory_add_tags(&self, &stack->of_first);
    return self;
}

static ts_status put_directories(const stack_layout *stack) {
    const ts_output_file *file = stack->file;
    int64_t position = ts_round_up(TS_PAGE_BYTES + stack->planes * stack->plane_bytes, 2);
    ts_tiff_directory first = directory_of(stack, 4, 0, position),
                      other = directory_of(stack, 4, 1, 0);
    int64_t end =
        ts_tiff_directory_end(&first) + (stack->planes - 1) * ts_tiff_directory_end(&other);
    if (end > UINT32_MAX)
        first = directory_of(stack, 8, 0, position);
    FILE *to = fopen(file->path, "r+e");
    if (!to)
        return ts_file_unwritable(file->name);
    bool is_sized = ts_tiff_put_header(to, &first, position);
    for (int64_t plane = 0; is_sized && plane < stack->planes; plane++) {
        ts_tiff_directory self = directory_of(stack, first.word, plane, position);
        ts_tiff_put_directory(to, &self, plane == stack->planes - 1);
        position = ts_tiff_directory_end(&self);
    }
    return ts_file_finish(to, file->name, is_sized ? TS_OK : ts_file_unwritable(file->name));
}

static ts_status lay_out(const ts_output_file *file, int64_t *offset) {
    ts_tiff_axes axes = ts_tiff_axes_for(file);
    stack_layout stack = {file, plane_of(file, &axes), .planes = ts_tiff_axes_planes(&axes)};
    stack.plane_bytes = ts_shape_elements(&file->shape) / stack.planes * ts_dtype_size(file->dtype);
    ts_stack_notes_write(file, &axes, &stack.of_all, &stack.of_first);
    if (file->description)
        ts_gdal_items_write(file, axes.samples, &stack.of_first);
    ts_status status = put_directories(&stack);
    ts_tiff_tags_free(&stack.of_all);
    ts_tiff_tags_free(&stack.of_first);
    *offset = TS_PAGE_BYTES;
    return status;
}

const ts_format *ts_tiff_stack_variant(const ts_output_file *file) {
    static const ts_format of_stacks = {.admit = admit, .lay_out = lay_out};
    bool is_stack = ts_tiff_axes_for(file).rows > 0;
    ts_comm_broadcast(&is_stack, sizeof is_stack);
    return is_stack ? &of_stacks : NULL;
}
