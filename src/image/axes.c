#include "image/axes.h"

#include <stdio.h>
#include <string.h>

#include "core/description.h"
#include "core/text.h"

ts_image_axes ts_image_axes_of(const char *letters) {
    ts_image_axes axes = {.frame = -1, .channel = -1, .filtered = {-1, -1, -1}};
    snprintf(axes.letters, sizeof axes.letters, "%s", letters);
    for (int axis = (int)strlen(letters) - 1, next = TS_X; axis >= 0; axis--) {
        if (letters[axis] == 't')
            axes.frame = axis;
        else if (letters[axis] == 'c')
            axes.channel = axis;
        else
            axes.filtered[next--] = axis;
    }
    return axes;
}

static bool suit(const char *letters, const ts_shape *shape) {
    int filtered = 0;
    for (const char *letter = letters; *letter; letter++) {
        if (!strchr("tzyxc", *letter) || strchr(letter + 1, *letter))
            return false;
        filtered += strchr("zyx", *letter) != NULL;
    }
    return strlen(letters) == (size_t)shape->axes && filtered >= 2;
}

/* OME-Zarr often gives a flat image an axis z of length 1. */
static void leave_out_single_plane(const ts_shape *shape, ts_image_axes *axes) {
    int z = (int)(strchr(axes->letters, 'z') - axes->letters);
    for (int along = TS_X; shape->size[z] == 1 && along >= 0; along--)
        if (axes->filtered[along] <= z)
            axes->filtered[along] = along > 0 ? axes->filtered[along - 1] : -1;
}

ts_status ts_image_axes_choose(const char *name, const ts_shape *shape, const char *given,
                               const char *stated, ts_image_axes *axes) {
    ts_text sizes = ts_text_shape(shape);
    if (shape->axes < 2 || shape->axes > TS_MOST_IMAGE_AXES || ts_shape_elements(shape) == 0)
        return ts_fail(TS_BAD_INPUT,
                       "%s is %s, but an image has from 2 to %d axes, and is not empty", name,
                       sizes.text, TS_MOST_IMAGE_AXES);
    if (given && !suit(given, shape))
        return ts_fail(
            TS_BAD_INPUT,
            "--axes %s: %s is %s; give each of its axes a letter of its own, with at least "
            "two of z, y and x: yx, yxc, zyx, tzcyx and so on",
            given, name, sizes.text);
    bool has_channels = !*stated && shape->axes == 3 && shape->size[2] <= TS_MOST_USUAL_CHANNELS;
    const char *letters = given                 ? given
                          : suit(stated, shape) ? stated
                          : shape->axes == 2    ? "yx"
                          : has_channels        ? "yxc"
                                                : NULL;
    if (!letters)
        return ts_fail(TS_BAD_INPUT, "%s is %s, and does not say which axes to filter; give %s",
                       name, sizes.text,
                       shape->axes == 3   ? "--axes zyx for a volume, --axes tyx for a series of "
                                            "images, or --axes yxc if its last axis holds channels"
                       : shape->axes == 4 ? "them in order, as in --axes zyxc or --axes tzyx"
                                          : "them in order, as in --axes tzcyx");
    *axes = ts_image_axes_of(letters);
    if (!given && ts_image_filtered_count(axes) == 3)
        leave_out_single_plane(shape, axes);
    return TS_OK;
}

int ts_image_filtered_count(const ts_image_axes *axes) {
    return axes->filtered[TS_Z] < 0 ? 2 : 3;
}

static ts_range range_along(const ts_box *box, int axis) {
    return axis < 0 ? (ts_range){0, 1} : box->range[axis];
}

ts_image_box ts_image_box_of(const ts_image_axes *axes, const ts_box *box) {
    ts_image_box made = {.frames = range_along(box, axes->frame).count,
                         .channels = range_along(box, axes->channel).count};
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        made.range[axis] = range_along(box, axes->filtered[axis]);
    return made;
}

static int64_t stride_along(const ts_view *view, int axis) {
    return axis < 0 ? 0 : view->strides[axis];
}

ts_cells ts_image_cells_of(const ts_image_axes *axes, const ts_view *view) {
    ts_cells cells = {view->data, view->dtype, .frame_stride = stride_along(view, axes->frame),
                      .channel_stride = stride_along(view, axes->channel)};
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        cells.strides[axis] = stride_along(view, axes->filtered[axis]);
        cells.origin -= range_along(&view->box, axes->filtered[axis]).start * cells.strides[axis];
    }
    return cells;
}

void ts_image_sizes(const ts_image_axes *axes, const ts_shape *shape,
                    int64_t size[TS_FILTERED_AXES]) {
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        size[axis] = axes->filtered[axis] < 0 ? 1 : shape->size[axes->filtered[axis]];
}
