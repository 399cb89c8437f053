/* What the axes of an image's array are. Pure. */
#pragma once

#include "image/kernels.h"

enum { TS_MOST_IMAGE_AXES = 5 };

/* Each is one of the array's axes, or -1. The filtered ones keep the array's order, whatever their
 * letters are. An axis that is none of them has the length 1. */
typedef struct {
    char letters[TS_MOST_IMAGE_AXES + 1];
    int frame, channel, filtered[TS_FILTERED_AXES];
} ts_image_axes;

/* Takes letters that are valid. */
ts_image_axes ts_image_axes_of(const char *letters);

/* From --axes, which may be NULL; else from what the file states, which may be ""; else from the
 * shape. */
ts_status ts_image_axes_choose(const char *name, const ts_shape *shape, const char *given,
                               const char *stated, ts_image_axes *axes);

/* 2 or 3. */
int ts_image_filtered_count(const ts_image_axes *axes);

/* A box and a buffer of the array, as kernels take them. */
ts_image_box ts_image_box_of(const ts_image_axes *axes, const ts_box *box);
ts_cells ts_image_cells_of(const ts_image_axes *axes, const ts_view *view);

/* The array's lengths along z, y and x. */
void ts_image_sizes(const ts_image_axes *axes, const ts_shape *shape,
                    int64_t size[TS_FILTERED_AXES]);
