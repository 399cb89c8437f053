#include "io/images/image.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "core/text.h"
#include "io/files/spool.h"
#include "io/images/gdal.h"
#include "io/images/orientation.h"
#include "runtime/clock.h"
#include "runtime/comm.h"
#include "runtime/log.h"

enum { BAND_BYTES = 1 << 18, MOST_CHANNELS = 65535 };

ts_shape ts_image_shape(const ts_image *image) {
    return image->channels == 1 ? (ts_shape){2, {image->rows, image->columns}}
                                : (ts_shape){3, {image->rows, image->columns, image->channels}};
}

ts_image ts_image_of(const ts_output_file *file) {
    int64_t channels = file->shape.axes == 3 ? file->shape.size[2] : 1;
    return (ts_image){file->shape.size[0], file->shape.size[1], channels, file->dtype,
                      .has_alpha = file->has_alpha && channels > 1};
}

ts_box ts_image_box(const ts_box *box) {
    return box->axes == 3 ? *box : ts_box_with_axis(box, 2, (ts_range){0, 1});
}

static int64_t row_bytes(const ts_image *image) {
    return image->columns * image->channels * ts_dtype_size(image->dtype);
}

static int64_t band_rows(const ts_image *image) {
    return ts_min(ts_max(BAND_BYTES / row_bytes(image), 1), image->rows);
}

ts_status ts_image_damaged(const char *path, const char *cause) {
    return ts_fail(TS_BAD_INPUT, "%s is damaged: %s; copy or write it again", path, cause);
}

ts_status ts_image_truncated(const char *path, const char *cause) {
    return ts_fail(TS_BAD_INPUT, "%s is truncated: %s; copy or write it again", path, cause);
}

ts_status ts_image_overclaimed(const char *path, const ts_image *image, int64_t file_bytes) {
    return ts_fail(TS_BAD_INPUT,
                   "%s is truncated or damaged: its header claims %" PRId64 "x%" PRId64
                   " pixels, which its %s cannot hold; copy or write it again",
                   path, image->rows, image->columns, ts_text_bytes(file_bytes).text);
}

ts_status ts_image_validate(const char *path, const ts_image *image) {
    ts_shape shape = ts_image_shape(image);
    ts_status status = ts_shape_validate(&shape, path);
    if (!status && row_bytes(image) > TS_IMAGE_LARGEST_PIECE)
        return ts_fail(
            TS_BAD_INPUT, "%s: a row takes %s, and the limit is %s; save it as a tiled TIFF", path,
            ts_text_bytes(row_bytes(image)).text, ts_text_bytes(TS_IMAGE_LARGEST_PIECE).text);
    return status;
}

void ts_image_describe(const ts_image *image, ts_reader *reader) {
    snprintf(reader->axes, sizeof reader->axes, "%s", image->channels == 1 ? "yx" : "yxc");
    reader->has_alpha = image->has_alpha;
}

void ts_image_name_axes(ts_description *description, int axes) {
    for (int axis = 0; description && axis < axes; axis++)
        if (!description->axes[axis].name)
            description->axes[axis].name = ts_sprintf("%c", "yxc"[axis]);
}

/* Rank 0. */
static ts_status survey(const ts_image_decoder *decoder, void *state, const ts_input_file *input,
                        ts_image *image) {
    ts_status status = ts_input_examine_output(input);
    if (!status)
        status = decoder->survey(state, image);
    return status ? status : ts_image_validate(input->path, image);
}

/* Rank 0. */
static ts_status fill_spool(const ts_image_decoder *decoder, void *state, const char *path,
                            const ts_image *image, ts_spool *spool) {
    int64_t height = band_rows(image), bands = ts_ceil_div(image->rows, height);
    int64_t steps = bands * (1 + image->extra_passes), width = image->columns * image->channels;
    void *band = ts_calloc(height, row_bytes(image));
    ts_status status = TS_OK;
    for (int64_t step = 0; !status && step < steps; step++) {
        int pass = (int)(step / bands);
        ts_range rows = ts_range_piece((ts_range){0, image->rows}, height, step % bands);
        ts_range elements = {rows.start * width, rows.count * width};
        if (pass > 0)
            status = ts_spool_move(spool, elements, band, false);
        if (!status)
            status = decoder->decode(state, pass, rows, band);
        if (!status)
            status = ts_spool_move(spool, elements, band, true);
        ts_progress(path, (double)(step + 1) / (double)steps);
    }
    ts_progress_end();
    free(band);
    return status;
}

static ts_status apply_metadata(const ts_input_file *input, const ts_image *image,
                                ts_reader **reader) {
    ts_packing packing = ts_packing_none();
    packing.marks[0] = image->no_data;
    packing.mark_count = image->has_no_data;
    ts_status status = ts_comm_agree(
        ts_gdal_read_sidecar(input, (ts_gdal_bands){image->channels, image->dtype}, &packing));
    ts_reader *stored = ts_upright_reader(*reader, 0, image->orientation);
    *reader = NULL;
    return ts_unpack(input, status, stored, &packing, reader);
}

ts_status ts_image_decode(const ts_image_decoder *decoder, void *state, const ts_input_file *input,
                          ts_reader **reader) {
    ts_phase before = ts_clock_enter(TS_PHASE_READ);
    bool is_first = ts_comm_rank() == 0;
    ts_image found = {0};
    ts_spool *spool = NULL;
    ts_status status = ts_comm_follow(is_first ? survey(decoder, state, input, &found) : TS_OK);
    if (!status) {
        ts_comm_broadcast(&found, sizeof found);
        ts_shape shape = ts_image_shape(&found);
        status = ts_spool_create(input, &shape, found.dtype, &spool);
    }
    if (!status)
        status = ts_spool_finish(
            spool, is_first ? fill_spool(decoder, state, input->path, &found, spool) : TS_OK,
            reader);
    if (!status) {
        ts_image_describe(&found, *reader);
        ts_image_name_axes(input->description, (*reader)->shape.axes);
    }
    if (!status && !input->options.as_stored)
        status = apply_metadata(input, &found, reader);
    ts_clock_enter(before);
    return status;
}

ts_status ts_image_admit(const ts_output_file *file, const ts_image_limits *limits) {
    ts_text shape = ts_text_shape(&file->shape);
    if (file->shape.axes < 2 || file->shape.axes > 3 || ts_shape_elements(&file->shape) == 0)
        return ts_fail(TS_BAD_INPUT,
                       "%s: an image is HxW or HxWxC and not empty, and the result is %s; write it "
                       "as .npy or .h5",
                       file->name, shape.text);
    ts_image image = ts_image_of(file);
    bool suits_tiff = image.channels <= MOST_CHANNELS;
    const char *others = limits->dtypes && suits_tiff ? ".tif, .npy or .h5" : ".npy or .h5";
    if (limits->channels
            ? image.channels > 9 || !strchr(limits->channels, '0' + (int)image.channels)
            : !suits_tiff)
        return ts_fail(TS_BAD_INPUT,
                       "%s: %s holds %s channels, and the result is %s; write it as %s", file->name,
                       limits->name, limits->channels ? limits->channels : "at most 65535",
                       shape.text, others);
    if (ts_max(image.rows, image.columns) > limits->longest_side)
        return ts_fail(TS_BAD_INPUT,
                       "%s: %s holds at most %" PRId64
                       " pixels a side, and the result is %s; write it as %s",
                       file->name, limits->name, limits->longest_side, shape.text, others);
    if (limits->dtypes && !strstr(limits->dtypes, ts_dtype_name(file->dtype)))
        return ts_fail(TS_BAD_INPUT,
                       "%s: %s holds %s, and the result is %s; give --dtype %s to round and "
                       "saturate it, or write it as %s",
                       file->name, limits->name, limits->dtypes, ts_dtype_name(file->dtype),
                       limits->dtypes, others);
    return TS_OK;
}

ts_status ts_image_encode(const ts_output_file *file, ts_reader *array, bool bottom_up,
                          ts_status (*put)(void *state, void *row), void *state) {
    ts_image image = ts_image_of(file);
    int64_t height = band_rows(&image), bands = ts_ceil_div(image.rows, height);
    char *band = ts_calloc(height, row_bytes(&image));
    ts_box box = ts_box_whole(&file->shape);
    ts_status status = TS_OK;
    for (int64_t b = 0; !status && b < bands; b++) {
        box.range[0] =
            ts_range_piece((ts_range){0, image.rows}, height, bottom_up ? bands - 1 - b : b);
        status = array->read(array, &box, band);
        for (int64_t r = 0, count = box.range[0].count; !status && r < count; r++)
            status = put(state, band + (bottom_up ? count - 1 - r : r) * row_bytes(&image));
        ts_progress(file->name, (double)(b + 1) / (double)bands);
    }
    ts_progress_end();
    free(band);
    return status;
}
