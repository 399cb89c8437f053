/* The kernels of the modular product. A "vector" is a row of A or a column of B. Each vector is
 * scaled by a power of two and rounded to integers, whose product is exact. linalg/guard.h chooses
 * the powers, and docs/design/modular.md has the method. */
#pragma once

#include "linalg/kernels.h"
#include "linalg/ordered_sum.h"
#include "linalg/vector_stats.h"

/* `count` vectors of a factor, with `depth` entries each from index `first` of k on. One of the two
 * strides, which are in elements, is 1. */
typedef struct {
    const void *data;
    ts_dtype dtype;
    int64_t count, first, depth;
    int64_t vector_stride, depth_stride;
} ts_vectors;

static inline ts_vectors ts_vectors_of(const ts_view *factor, int side) {
    const ts_range *range = factor->box.range;
    ts_vectors vectors = {factor->data,          factor->dtype,      range[side].count,
                          range[!side].start,    range[!side].count, factor->strides[side],
                          factor->strides[!side]};
    return vectors;
}

/* What the test of an element needs to know of a vector, after it is scaled. */
typedef struct __attribute__((aligned(16))) {
    float sum, largest; /* upper bounds on its magnitudes */
    float rounding;     /* the most that an entry changes when it is rounded */
    float unit;         /* of its coarse magnitudes; a power of two */
} ts_vector_bounds;

/* So many consecutive vectors of a tile share a span. */
enum { TS_SPAN_VECTORS = 64 };

/* The accumulator's `state` for these kernels. Pointers are to device memory. Each plane has the
 * tile's m rows, ts_residue_pitch(n) apart. */
typedef struct {
    ts_moduli moduli;
    int bits[TS_SIDES];                 /* a side's integers are below 2^bits, at most 2^95 */
    const int32_t *exponents[TS_SIDES]; /* for each vector of the tile */
    const ts_range *spans[TS_SIDES];    /* of k, outside which the vectors are zero; may be NULL */
    bool is_gram;                       /* a vector has the same scale on both sides */

    /* A plane of bytes for each product of residues. The later passes use this memory anew: the
     * count of terms for one plane of u32, and the ordered sums for their state. */
    uint8_t *residues;

    void *work;
    int64_t work_bytes; /* at least the kernels' work_bytes for depth 1 and one modulus */

    /* If not 0, `finish` subtracts the product from a c whose rows lie so far apart, and start on
     * whole packets of four. Only on a GPU. */
    int64_t subtracts_at_pitch;

    /* The rest is for a product whose elements are tested one by one. Otherwise `margins` is NULL.
     * That plane lies just before `residues`. It starts as the product of the coarse magnitudes,
     * and each `finish` updates it by the functions below. */
    uint32_t *margins;
    const ts_vector_bounds *bounds[TS_SIDES];
    double k, allowed; /* the most error from rounding the entries, over (|A| |B|)_ij */
    ts_ordered_scaling ordered;
    int64_t *doubts; /* the first two passes add the number of elements that they have not proved */
} ts_modular_tile;

TS_SHARED int64_t ts_residue_pitch(int64_t n) {
    return ts_round_up(n, 16);
}

/* The part of a panel in which the spans of a row and a column may both be nonzero. */
TS_SHARED ts_range ts_modular_overlap(const ts_modular_tile *tile, const ts_vectors *panel,
                                      int64_t row, int64_t column) {
    int64_t start = panel->first, end = start + panel->depth;
    for (int side = 0; side < TS_SIDES && tile->spans[side]; side++) {
        ts_range span = tile->spans[side][(side == TS_SIDE_A ? row : column) / TS_SPAN_VECTORS];
        start = ts_max(start, span.start);
        end = ts_min(end, ts_range_end(span));
    }
    return ts_range_between(start, end);
}

/* A part of an element of the tile, from the integer that was rebuilt for it. */
TS_SHARED double ts_modular_unscale(const ts_modular_tile *tile, int64_t row, int64_t column,
                                    double integer) {
    int exponent = tile->exponents[TS_SIDE_A][row] + tile->exponents[TS_SIDE_B][column];
    return ts_power_times(ts_power_make(-exponent), integer);
}

/* That part in its type. A complex zero is never negative, so that a Hermitian product has the same
 * bits whether an element is computed or mirrored. */
#define TS_MODULAR_PART(Real, value, parts) ((parts) == 2 ? (Real)(value) + 0 : (Real)(value))

TS_SHARED uint8_t ts_residue_add(int one, int other, int modulus) {
    return (uint8_t)(one + other < modulus ? one + other : one + other - modulus);
}

/* ---- Testing elements */

/* What an entry becomes in a product of bytes that are not residues. */
typedef enum {
    TS_COUNT_MAGNITUDES, /* its magnitude in its vector's unit, rounded down, and at most 127 */
    TS_COUNT_TERMS       /* 1 unless it is zero */
} ts_count_kind;

/* `power` scales the entry's vector. */
TS_SHARED int ts_count_entry(ts_count_kind kind, ts_c128 entry, bool is_complex, ts_power power,
                             double per_unit) {
    if (kind == TS_COUNT_TERMS)
        return entry.real != 0 || entry.imag != 0;
    double size = ts_scaled_magnitude(entry, is_complex, power) * per_unit;
    return size < 127 ? (int)size : 127;
}

/* Counts stop at the largest u32, which does not depend on their order. */
TS_SHARED uint32_t ts_count_add(uint32_t count, uint32_t more) {
    return count + more < count ? UINT32_MAX : count + more;
}

#define TS_PROVED UINT32_MAX

/* An element's margin: TS_PROVED if it is within the promise, or else the number of nonzero terms
 * up to which it would be. `size` is at most the magnitude of its integer. */
TS_SHARED uint32_t ts_margin_of(const ts_modular_tile *tile, ts_vector_bounds a, ts_vector_bounds b,
                                uint32_t magnitudes, double size) {
    double least = fmax(magnitudes * (double)a.unit * b.unit, size); /* of |A| |B| plus the error */
    double allowed = least * tile->allowed * (1 - 0x1p-12), both = (double)a.rounding * b.rounding;
    if ((double)a.rounding * b.sum + (double)b.rounding * a.sum + both * tile->k <= allowed)
        return TS_PROVED;
    double terms =
        allowed / ((double)a.rounding * b.largest + (double)b.rounding * a.largest + both);
    return terms < TS_PROVED - 1 ? (uint32_t)terms : TS_PROVED - 1;
}

/* ---- The table */

/* With workspace for this many products of residues at once, the kernels run near full speed. */
enum { TS_USUAL_GROUP = 4 };

/* A GPU's throughput, per second. */
typedef struct {
    double blas[2];  /* operations, in f32 and f64 */
    double integers; /* operations of the product of residues */
    double bytes;    /* read and written by the kernels around it */
} ts_product_rates;

/* A tile's passes, for a positive k. Each runs only if the one before has left doubts. */
typedef enum {
    TS_PASS_RESIDUES, /* the product itself; its partial sums are any margins, and the residues */
    TS_PASS_TERMS,    /* counts each element's nonzero terms, to prove more of them */
    TS_PASS_ORDERED,  /* redoes the rest as in linalg/ordered_sum.h; its state starts as zeros */
    TS_PASSES
} ts_modular_pass;

typedef struct ts_modular_kernels {
    int64_t panel_depth; /* as in ts_product_kernels */
    ts_pass_kernels passes[TS_PASSES];

    /* NULL for a device on which this product is not known to beat BLAS. */
    const ts_product_rates *(*rates)(const ts_device_identity *identity);

    /* Merges part of each vector into its statistics, which start as zeros. `bits` == 0 selects the
     * first pass. The second pass may start once the first has covered whole vectors, and skips
     * those that are not finite. */
    void (*measure)(ts_queue *queue, const ts_vectors *vectors, int bits, ts_vector_stats *stats);

    /* The workspace needed for that depth and that many products of residues at once. */
    int64_t (*work_bytes)(int64_t m, int64_t n, int64_t depth, int products);
} ts_modular_kernels;
