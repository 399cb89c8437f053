/* Some values of an image in f64 on the host, and what a kernel makes of them by plain loops. This
 * is the reference for --check, and shares no arithmetic with the kernels. */
#pragma once

#include "image/image_filter.h"

/* Some of the image's indices along an axis, rising. */
typedef struct {
    int64_t count, *indices;
} ts_index_set;

/* The values at all their combinations, with `channels` for each. It borrows the sets. */
typedef struct {
    ts_index_set sets[TS_FILTERED_AXES];
    int64_t channels;
    double *values;
} ts_excerpt;

ts_excerpt ts_excerpt_make(const ts_index_set *sets, int64_t channels);
int64_t ts_excerpt_values(const ts_excerpt *excerpt);

/* By positions in the sets. */
double *ts_excerpt_pixel(const ts_excerpt *excerpt, int64_t i, int64_t j, int64_t k);

/* How far from a pixel the values lie that ts_excerpt_filter needs. */
int64_t ts_excerpt_reach(const ts_kernel *kernel, int axis);

/* The indices whose values the kernel needs for those along an axis. The caller frees them. */
ts_index_set ts_excerpt_needs(const ts_image_filter *filter, const ts_kernel *kernel, int axis,
                              ts_index_set of);

/* The kernel's result at those indices. For canny, `doubt` is how far the smoothed image may be
 * off, and a pixel that this leaves undecided, or whose fate lies outside the excerpt, is NaN. */
ts_excerpt ts_excerpt_filter(const ts_image_filter *filter, const ts_kernel *kernel,
                             const ts_excerpt *from, const ts_index_set *sets, double doubt);
