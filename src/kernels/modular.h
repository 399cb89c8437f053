/* The modular product: A's rows and B's columns, its "lines", are scaled by powers of two and
 * rounded to integers, whose product is exact. kernels/guard.h chooses the powers. */
#pragma once

#include "kernels/line_figures.h"
#include "kernels/product.h"

/* Part of a factor. One of the strides, in elements, is 1. */
typedef struct {
    const void *data;
    ts_dtype dtype;
    int64_t count, depth;
    int64_t line_stride, depth_stride;
} ts_lines;

static inline ts_lines ts_lines_of(ts_factor factor, int side, ts_dtype dtype, int64_t count,
                                   int64_t depth) {
    bool is_along = factor.transposed == (side == TS_SIDE_B);
    ts_lines lines = {
        factor.data, dtype, count, depth, is_along ? factor.pitch : 1, is_along ? 1 : factor.pitch};
    return lines;
}

/* The accumulator's `state` for this product. */
typedef struct {
    ts_moduli moduli;
    int bits[TS_SIDES];                 /* a side's integers are below 2^bits, at most 2^95 */
    const int32_t *exponents[TS_SIDES]; /* for each line of the tile */
    uint8_t *residues;                  /* [modulus][m][ts_residue_pitch(n)] */
    void *work;
    int64_t work_bytes; /* at least the kernels' for a depth of 1 and one modulus */
} ts_modular_tile;

TS_SHARED int64_t ts_residue_pitch(int64_t n) {
    return ts_round_up(n, 16);
}

/* An element of the tile, from the limbs of its sum of residue * weight. */
TS_SHARED double ts_modular_element(const ts_modular_tile *tile, int64_t row, int64_t column,
                                    const double *sums, int limbs) {
    int exponent = tile->exponents[TS_SIDE_A][row] + tile->exponents[TS_SIDE_B][column];
    return ts_power_times(ts_power_make(-exponent), ts_moduli_rebuild(&tile->moduli, sums, limbs));
}

/* A workspace for so many moduli at once leaves a kernel near its full speed. */
enum { TS_USUAL_GROUP = 4 };

/* What a card does in a second. */
typedef struct {
    double blas[2];  /* operations, in f32 and f64 */
    double integers; /* operations of the product of residues */
    double bytes;    /* read and written by the kernels around it */
} ts_product_rates;

typedef struct ts_modular_kernels {
    ts_product_kernels product; /* with no `load`, and only for a positive k */

    /* NULL for a device on which this product is not known to beat BLAS. */
    const ts_product_rates *(*rates)(const ts_device_identity *identity);

    /* Merges a part's lines into their figures, which start as zeros: the first pass if `bits` is
     * 0, and once that is whole the second, which leaves out lines that are not finite. */
    void (*measure)(ts_queue *queue, const ts_lines *lines, int bits, ts_line_figures *figures);

    /* The workspace with which it takes that depth and so many moduli in one go. */
    int64_t (*work_bytes)(int64_t m, int64_t n, int64_t depth, int moduli);
} ts_modular_kernels;
