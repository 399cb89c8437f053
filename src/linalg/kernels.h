/* Dense matrix products, accumulated panel by panel. Matrices are row-major. The modular product's
 * kernels are in linalg/modular.h. */
#pragma once

#include "core/complex.h"
#include "core/view.h"
#include "linalg/triangle.h"
#include "runtime/device.h"

/* BLAS counts in 32 bits, so no side or row pitch of a call may pass this. */
#define TS_PRODUCT_MAX_SIDE ((int64_t)1 << 30)

/* Arrays of two are indexed by side: A with C's rows, or B with C's columns. */
enum { TS_SIDE_A, TS_SIDE_B, TS_SIDES };

/* One tile of the result while it accumulates. m and n are positive. */
typedef struct {
    ts_dtype dtype; /* of floats */
    int64_t m, n;
    void *c;           /* m x n, dense; valid after `finish` */
    int64_t depth;     /* set by the kernel: how much of k it has accumulated */
    const void *state; /* the device's `blas`, or what another kernel needs, in host memory */

    bool conjugates[TS_SIDES]; /* only for a factor whose columns are contiguous, as in BLAS */
    ts_triangle triangle;      /* the other elements of c may be left with any value */
} ts_accumulator;

enum { TS_BLAS_PLAIN, TS_BLAS_TRANSPOSED, TS_BLAS_CONJUGATED };

/* A part of a factor as BLAS takes it. */
typedef struct {
    int form;
    const void *data;
    int pitch;
} ts_blas_matrix;

/* From that row of A on, or that column of B. */
static inline ts_blas_matrix ts_blas_matrix_of(const ts_accumulator *sum, const ts_view *factor,
                                               int side, int64_t first) {
    ts_blas_matrix matrix;
    bool has_rows = factor->strides[1] == 1 && factor->strides[0] >= factor->box.range[1].count;
    matrix.form = TS_BLAS_PLAIN;
    if (sum->conjugates[side] || !has_rows)
        matrix.form = sum->conjugates[side] ? TS_BLAS_CONJUGATED : TS_BLAS_TRANSPOSED;
    matrix.data =
        (const char *)factor->data + first * factor->strides[side] * ts_dtype_size(sum->dtype);
    matrix.pitch = (int)factor->strides[matrix.form != TS_BLAS_PLAIN];
    return matrix;
}

/* One pass over k for a tile. */
typedef struct {
    /* Adds a (m x depth) times b (depth x n), for a positive depth. Each has contiguous rows or
     * columns, and its box says where it lies along k. The first call on an accumulator, whose
     * `depth` starts at 0, ignores what c holds, even NaN. */
    void (*accumulate)(ts_queue *queue, ts_accumulator *sum, const ts_view *a, const ts_view *b);

    /* Adds the partial sums that another rank has made of its part of k. NULL where the terms must
     * be added in their order. */
    void (*merge)(ts_queue *queue, const ts_accumulator *sum, const void *other);

    /* Leaves the sum in c: zeros if nothing was added. */
    void (*finish)(ts_queue *queue, ts_accumulator *sum);
} ts_pass_kernels;

/* A copy between two views of one box of a matrix. They may be the
 * same view, or with a triangle each other's transposes. */
typedef struct {
    ts_view to, from;
    bool conjugates;

    /* With a period: only the elements that this triangle lacks are copied, and a conjugating copy
     * makes the diagonal real. It is indexed as the views' box is. */
    ts_triangle mirrored;
} ts_matrix_copy;

TS_SHARED bool ts_matrix_copy_takes(const ts_matrix_copy *copy, int64_t row, int64_t column) {
    return copy->mirrored.period == 0 || !ts_triangle_has(copy->mirrored, row, column) ||
           (row == column && copy->conjugates);
}

/* Conjugating leaves an imaginary part of 0 positive, as a sum of products does. */
#define TS_MATRIX_COPY_IMAG(copy, row, column, imag)                                               \
    (!(copy)->conjugates ? (imag) : (copy)->mirrored.period && (row) == (column) ? 0 : 0 - (imag))

typedef struct ts_product_kernels {
    /* The depth from which a panel's product runs near full speed. */
    int64_t panel_depth;

    /* Loads BLAS. Call it before `blas`, which then takes the device's compute queue. */
    ts_status (*load)(ts_device *device);
    ts_pass_kernels blas; /* its partial sums are c */

    void (*copy)(ts_queue *queue, const ts_matrix_copy *copy);
} ts_product_kernels;
