/* Recomputes pixels of each slab of the result on the host, in f64, from the image as its operand
 * gives it: a slab's corners, which lie on the seams of tiles and ranks, and some others. */
#pragma once

#include "image/image_filter.h"
#include "patterns/run.h"

typedef struct {
    ts_run *run;
    const ts_image_filter *filter;
    double credit; /* the work left to spend, in products; large kernels get fewer samples */
    uint64_t samples;
} ts_filter_check;

/* At most what the check holds on the host at once, if it reads in slabs of so many bytes. */
int64_t ts_filter_check_bytes(const ts_image_filter *filter, int64_t slab);

/* The box of the image, or of its periodic copies, that it may read for a box of the result. */
ts_box ts_filter_check_window(const ts_image_filter *filter, const ts_box *box);

/* For a ts_observer whose context is one of those. */
void ts_filter_check_slab(void *context, const ts_box *slab, const void *result);
