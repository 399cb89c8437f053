/* The accuracy guard of the modular product. It chooses the number of moduli, and a power of two
 * that scales each vector (a row of A or a column of B). Where it can, it proves from the vectors'
 * statistics that each element of the product is within 16 u (|A| |B|)_ij. Otherwise the kernels
 * must test each element. docs/design/modular.md has the proofs. Pure, and independent of the order
 * of the vectors.
 *
 * Magnitudes are counted in levels (linalg/levels.h). Each factor gets a limit,
 * and a vector is scaled by the largest power of two that keeps the level of its 2-norm within
 * it. */
#pragma once

#include "linalg/levels.h"
#include "linalg/modular.h"

/* Sums over a factor's nonzero vectors, from which the guard estimates what most elements need. */
typedef struct {
    int64_t vectors, nonzeros, present;
    int64_t spans; /* from each one's first nonzero entry to its last */

    /* In levels, once for each present entry, with M the mean of the vector's nonzero magnitudes.
     */
    int64_t norm_over_mean; /* the 2-norm over M */
    int64_t spread;         /* M over their geometric mean */
} ts_side_totals;

/* The worst case over a factor's nonzero vectors. It starts as zeros, and summaries merge by taking
 * maxima, and by adding their totals. G is the geometric mean of a vector's scaled magnitudes, in
 * which each absent entry (see linalg/vector_stats.h) counts as 2^bits. */
typedef struct {
    int64_t absent;               /* the number of absent entries */
    double shortfall;             /* log2(2^bits / G) */
    double mean_ratio;            /* the arithmetic mean of the magnitudes, over G */
    double norm_ratio[TS_OCTAVE]; /* the 2-norm over G, by level modulo TS_OCTAVE */
    int32_t exact_limit;          /* the least limit that scales all vectors to exact integers */
    bool has_nonfinite;
    ts_magnitude largest;
    ts_side_totals totals;
} ts_side_summary;

/* What is kept of one vector. All zeros describe a vector of zeros. */
typedef struct {
    int32_t level;            /* of its 2-norm */
    int32_t exact_limit;      /* as above */
    float sum, largest, unit; /* as in ts_vector_bounds, over 2^(level / TS_OCTAVE, rounded down) */
    ts_range span;
} ts_vector_profile;

/* The `bits` to pass to ts_vector_take_sums for vectors of k entries. */
int ts_guard_sum_bits(int64_t k);

/* Adds the statistics of complete vectors to a summary, and stores their profiles. */
void ts_guard_add(ts_side_summary *summary, const ts_vector_stats *stats, int64_t count, int64_t k,
                  ts_dtype dtype, ts_vector_profile *profiles);
void ts_guard_merge(void *into, const void *other);

typedef struct {
    int moduli;
    int limit[TS_SIDES];
    double bound;   /* on an element's error divided by (|A| |B|)_ij, underflow aside */
    bool has_spans; /* skipping the zeros before and after the vectors' spans would save work */

    /* Set if the statistics prove nothing, or only with many more moduli. */
    bool tests_elements;
    bool expects_doubts; /* the entries are so unequal that many elements may fail their test */
    double allowed;      /* as in ts_modular_tile */
    ts_ordered_scaling ordered;
} ts_guard_verdict;

/* Fails only for NaN or infinity. For a Gram matrix, the two limits are equal. */
ts_status ts_guard_judge(const ts_side_summary summaries[TS_SIDES], int64_t k, ts_dtype dtype,
                         bool is_gram, ts_guard_verdict *verdict);

ts_vector_bounds ts_guard_bounds(int limit, const ts_vector_profile *profile, ts_dtype dtype);

/* The exponent of the power of two that scales a vector whose norm has that level. */
static inline int32_t ts_guard_exponent(int limit, int32_t level) {
    return ts_level_octave(limit - level);
}
