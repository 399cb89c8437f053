/* The pull of far nodes on a whole group, as one Taylor series about its middle. For the host and
 * the GPU. */
#pragma once

#include "nbody/tree/kernels.h"

/* The terms are minus the potential; the acceleration; its derivatives by xx, yy, zz, xy, xz and yz
 * of the source's position; and its second derivatives by xxx, yyy, zzz, xxy, xxz, yyx, yyz, zzx,
 * zzy and xyz. Derivatives are in units of the group's radius, so that f32 has the range for them.
 */
enum { TS_TERM_PULL = 1, TS_TERM_SLOPE = 4, TS_TERM_CURVE = 10, TS_TERMS = 20 };

/* The axes of a symmetric tensor's element number `m`. */
TS_SHARED int ts_moment_row(int m) {
    return m < 3 ? m : m / 5;
}

TS_SHARED int ts_moment_column(int m) {
    return m < 3 ? m : m == 3 ? 1 : 2;
}

/* The host's bits must not depend on whether its processor can fuse. */
#ifdef __CUDA_ARCH__
#define TS_MAD(a, b, c) fma((Real)(a), (Real)(b), (Real)(c))
#else
#define TS_MAD(a, b, c) ((a) * (b) + (c))
#endif

#define LOOPS "nbody/tree/series_terms.h"
#include "core/each_real.h"
#undef LOOPS

/* Adds its value to the acceleration and minus the potential in `sums`. `at` is in radii from the
 * middle. */
TS_SHARED void ts_series_add_value(const double *terms, double radius, const double *at,
                                   double *sums) {
    const double *slope = terms + TS_TERM_SLOPE, *curve = terms + TS_TERM_CURVE;
    double depth = 0;
    TS_UNROLLED
    for (int i = 0; i < 3; i++) {
        int j = i == 0 ? 1 : 0, k = i == 2 ? 1 : 2; /* the other axes, in order */
        double x = at[i], y = at[j], z = at[k];
        double first = slope[i] * x + slope[2 + i + j] * y + slope[2 + i + k] * z;
        double second = (curve[i] * x * x + curve[3 + 2 * j + (i > j ? i - 1 : i)] * y * y +
                         curve[3 + 2 * k + (i > k ? i - 1 : i)] * z * z) /
                            2 +
                        (curve[3 + 2 * i] * y + curve[4 + 2 * i] * z) * x + curve[9] * y * z;
        sums[i] += terms[TS_TERM_PULL + i] - first + second;
        depth += x * (terms[TS_TERM_PULL + i] - first / 2 + second / 3);
    }
    sums[3] += terms[0] + radius * depth;
}
