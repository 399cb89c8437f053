/* Dense matrix products, accumulated panel by panel. Matrices are row-major. */
#pragma once

#include "kernels/backend.h"

/* BLAS counts in 32 bits, so no side or row pitch of a call may pass this. */
#define TS_PRODUCT_MAX_SIDE ((int64_t)1 << 30)

/* Arrays of two are indexed by side: A with C's rows, or B with C's columns. */
enum { TS_SIDE_A, TS_SIDE_B, TS_SIDES };

typedef struct {
    const void *data;
    int64_t pitch; /* elements from one stored row to the next */
    bool transposed;
} ts_factor;

/* One tile of the result while it accumulates. m and n are positive. */
typedef struct {
    ts_dtype dtype; /* f32 or f64 */
    int64_t m, n;
    void *c;           /* m x n, dense; valid after `finish` */
    int64_t depth;     /* the kernel's own: how much of k it has taken in */
    const void *state; /* what a kernel other than BLAS needs beside, in host memory */
} ts_accumulator;

typedef struct ts_product_kernels {
    /* The depth from which a panel's product runs near full speed. */
    int64_t panel_depth;

    /* Loads the library behind the product. Call it once, before the others. */
    ts_status (*load)(void);

    /* Adds a (m x depth) times b (depth x n), for a positive depth. The first call on an
     * accumulator, whose `depth` starts at 0, ignores what c holds, even NaN. */
    void (*accumulate)(ts_queue *queue, ts_accumulator *sum, ts_factor a, ts_factor b,
                       int64_t depth);

    /* Leaves the sum in c: zeros if nothing was added. */
    void (*finish)(ts_queue *queue, ts_accumulator *sum);
} ts_product_kernels;
