/* A filter as the user asks for it, or the part of one before or after Canny's hysteresis. */
#pragma once

#include "image/axes.h"
#include "image/weights.h"

typedef struct {
    ts_shape shape;
    ts_image_axes axes;
    ts_dtype image_dtype, dtype; /* in which the image is loaded, and the result's */
    ts_border border;
    bool makes_gray, takes_magnitude, is_direct;
    bool has_alpha, keeps_alpha; /* the last channel is not filtered */
    bool reads_classes;          /* of Canny's edges, in place of an image */
    int kernel_count;
    ts_kernel *kernels;
} ts_image_filter;

static inline int64_t ts_filter_image_channels(const ts_image_filter *filter) {
    return filter->axes.channel < 0 ? 1 : filter->shape.size[filter->axes.channel];
}

/* Those that the kernels see. */
static inline int64_t ts_filter_colours(const ts_image_filter *filter) {
    return filter->makes_gray ? 1 : ts_filter_image_channels(filter) - filter->has_alpha;
}

static inline int64_t ts_filter_result_channels(const ts_image_filter *filter) {
    return ts_filter_colours(filter) + filter->keeps_alpha;
}

/* Whether the channels are not all treated alike. */
static inline bool ts_filter_joins_channels(const ts_image_filter *filter) {
    return filter->makes_gray || filter->has_alpha;
}

/* Whether the result lacks the image's axis of channels. */
static inline bool ts_filter_drops_channels(const ts_image_filter *filter) {
    return ts_filter_joins_channels(filter) && ts_filter_result_channels(filter) == 1;
}

/* The number of the kernel that is canny, or -1. */
static inline int ts_filter_canny(const ts_image_filter *filter) {
    int k = filter->kernel_count - 1;
    while (k >= 0 && filter->kernels[k].kind != TS_KERNEL_CANNY)
        k--;
    return k;
}
