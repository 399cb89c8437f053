/* The modular product: A's rows and B's columns, its "lines", are scaled by powers of two and
 * rounded to integers, whose product is exact. kernels/guard.h chooses the powers. */
#pragma once

#include "kernels/moduli.h"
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

/* What the guard needs of a line. Maxima and sums of integers, so no order changes them. */
typedef struct {
    ts_magnitude largest;
    int64_t fineness;     /* the most of its entries' */
    int64_t sum, squares; /* of ts_line_grade, and of the square of 1 more for entries not 0 */
} ts_line_figures;

enum { TS_FINENESS_OF_ONE = 1075 };

/* 0 for 0. Else the higher, the lower the last set bit: 1 more for each halving. */
TS_SHARED int ts_fineness(double value) {
    uint64_t bits = (uint64_t)ts_magnitude_of(value), lead = (uint64_t)1 << 52;
    int exponent = (int)(bits >> 52);
#ifdef __CUDA_ARCH__
    int zeros = __ffsll((long long)(bits | lead)) - 1;
#else
    int zeros = __builtin_ctzll(bits | lead);
#endif
    return bits ? TS_FINENESS_OF_ONE + 1075 - (exponent ? exponent : 1) - zeros : 0;
}

/* The power of two that brings a line's largest entry into [2^(bits - 1), 2^bits). */
TS_SHARED int ts_grade_exponent(ts_magnitude largest, int bits) {
    return largest ? bits - 1 - ilogb(ts_real_from_bits((uint64_t)largest)) : 0;
}

TS_SHARED uint32_t ts_line_grade(ts_power power, double value) {
    return (uint32_t)ts_power_times(power, fabs(value));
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

    /* Merges a part's lines into their figures, which start as zeros: `largest` and `fineness` if
     * `bits` is 0. Once those are whole, the others, for grades of so many bits; lines that hold
     * NaN or infinity are then left out. */
    void (*measure)(ts_queue *queue, const ts_lines *lines, int bits, ts_line_figures *figures);

    /* The workspace with which it takes that depth and so many moduli in one go. */
    int64_t (*work_bytes)(int64_t m, int64_t n, int64_t depth, int moduli);
} ts_modular_kernels;

TS_SHARED bool ts_magnitude_is_finite(ts_magnitude magnitude) {
    return magnitude >> 52 != 0x7ff;
}
