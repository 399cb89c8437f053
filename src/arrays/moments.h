/* The nodes of a variance, for the host and the GPU.
 *
 * A node sums its terms' distances from a centre, and their squares. Any centre gives the variance,
 * and one near the mean gives it without cancellation, however large the mean is. So a join only
 * estimates the new mean, and needs no division. */
#pragma once

#include <math.h>

#include "core/bits.h"

typedef struct __attribute__((aligned(16))) {
    double count, centre, sum, squares;
} ts_moments;

/* The sums start at -0, which a compiler can leave out of the first additions. */
TS_SHARED ts_moments ts_moments_term(bool is_skipped, double value) {
    ts_moments node = {is_skipped ? 0.0 : 1.0, is_skipped ? 0.0 : value, -0.0, -0.0};
    return node;
}

/* From 1 / count to an eighth more. It is finite for 0. */
TS_SHARED double ts_rough_reciprocal(double count) {
    return ts_real_from_bits(0x7FE0000000000000U - ts_real_to_bits(count));
}

/* A node of no terms leaves the other's values as they are, on either side. */
TS_SHARED ts_moments ts_moments_join(ts_moments a, ts_moments b) {
    double count = a.count + b.count, weight = b.count * ts_rough_reciprocal(count);
    double centre = a.centre + (b.centre - a.centre) * (weight < 1 ? weight : 1);
    double move_a = a.centre - centre, move_b = b.centre - centre;
    double sum_a = a.sum + a.count * move_a, sum_b = b.sum + b.count * move_b;
    ts_moments node = {count, centre, sum_a + sum_b,
                       (a.squares + move_a * (a.sum + sum_a)) +
                           (b.squares + move_b * (b.sum + sum_b))};
    return node;
}

/* NaN if there are too few terms, or if one is not finite. */
TS_SHARED double ts_moments_variance(ts_moments root, double ddof) {
    double squares = root.squares - root.sum * (root.sum / root.count);
    if (!(root.count > ddof) || !(fabs(root.centre) < (double)INFINITY))
        return (double)NAN;
    return (squares <= 0 ? 0 : squares) / (root.count - ddof);
}
