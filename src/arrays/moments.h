/* The nodes of a variance, for the host and the GPU.
 *
 * A node sums its terms' distances from a centre, and their squares. Any centre gives the variance,
 * and one near the mean gives it without cancellation, however large the mean is. So a join only
 * estimates the new mean, and needs no division. A node of a few terms seldom needs even that. */
#pragma once

#include <math.h>

#include "core/missing.h"

typedef struct __attribute__((aligned(16))) {
    double count, centre, sum, squares;
} ts_moments;

/* The sums start at -0, which a compiler can leave out of the first additions. */
TS_SHARED ts_moments ts_moments_term(bool is_skipped, double value) {
    ts_moments node = {ts_count_unless(is_skipped), is_skipped ? 0.0 : value, -0.0, -0.0};
    return node;
}

/* From 1 / count to an eighth more. It is finite for 0. */
TS_SHARED double ts_rough_reciprocal(double count) {
    return ts_real_from_bits(0x7FE0000000000000U - ts_real_to_bits(count));
}

/* The first term is the centre of up to 3, and the mean of about 4 that of up to 16. */
TS_SHARED bool ts_moments_keep_centre(ts_moments a, ts_moments b) {
    double count = a.count + b.count;
    return (count < 4) | ((a.count >= 4) & (count <= 16));
}

/* A node of no terms leaves the other's values as they are, on either side. */
TS_SHARED ts_moments ts_moments_join(ts_moments a, ts_moments b) {
    double count = a.count + b.count, weight = b.count * ts_rough_reciprocal(count);
    weight = ts_moments_keep_centre(a, b) ? 0 : weight < 1 ? weight : 1;
    double centre = a.count > 0 ? a.centre + (b.centre - a.centre) * weight : b.centre;
    double move_a = a.centre - centre, move_b = b.centre - centre;
    double sum_a = a.sum + a.count * move_a, sum_b = b.sum + b.count * move_b;
    ts_moments node = {count, centre, sum_a + sum_b,
                       (a.squares + move_a * (a.sum + sum_a)) +
                           (b.squares + move_b * (b.sum + sum_b))};
    return node;
}

/* Gives the same variance as ts_moments_join, sooner, where ts_moments_keep_centre holds. */
TS_SHARED ts_moments ts_moments_append(ts_moments a, ts_moments b) {
    double centre = a.count > 0 ? a.centre : b.centre, move = b.centre - centre;
    double sum_b = b.sum + b.count * move;
    ts_moments node = {a.count + b.count, centre, a.sum + sum_b,
                       a.squares + (b.squares + move * (b.sum + sum_b))};
    return node;
}

/* NaN if there are too few terms, or if one is not finite. */
TS_SHARED double ts_moments_variance(ts_moments root, double ddof) {
    double squares = root.squares - root.sum * (root.sum / root.count);
    if (!(root.count > ddof) || !(fabs(root.centre) < (double)INFINITY))
        return (double)NAN;
    return (squares <= 0 ? 0 : squares) / (root.count - ddof);
}
