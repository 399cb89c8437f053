/* The sum that redoes the elements which the modular product cannot prove, for the host and the
 * GPU. It works in f64, and takes an element's terms in the order of k.
 *
 * Each part of an element is a pair high + low. Terms are added to `low`, and after each aligned
 * block of TS_ORDERED_BLOCK indices of k, the pair is renormalised without error. So the error is
 * that of a sum of 8 terms, however long k is. Zero terms change nothing, and may be skipped.
 * Exchanging or conjugating both factors changes no bit but the sign of the imaginary part. */
#pragma once

#include <math.h>

#include "core/complex.h"

enum { TS_ORDERED_BLOCK = 8 };

/* The most that an element is off, in units of f64's roundoff times (|A| |B|)_ij. */
#define TS_ORDERED_BOUND(is_complex) ((is_complex) ? 15.2 : 9.1)

/* Each side's entries are multiplied by 2^shift, which keeps underflow in the products from adding
 * up. Where entries are too large for that, the sum is wide instead. */
typedef struct {
    int shift[2];
    bool is_wide;
} ts_ordered_scaling;

/* An element's state is so many f64: high and low of each part, and then a wide sum's exponent. */
TS_SHARED int ts_ordered_state_size(int parts, bool is_wide) {
    return 2 * parts + is_wide;
}

/* Adds a term to the low halves. */
TS_SHARED ts_c128 ts_ordered_add(ts_c128 low, ts_c128 a, ts_c128 b, bool is_complex) {
    return is_complex ? ts_c128_sum(low, ts_c128_product(a, b))
                      : ts_c128_of(fma(a.real, b.real, low.real), 0);
}

/* Knuth's two-sum. */
TS_SHARED void ts_ordered_renormalise(double *high, double *low) {
    double sum = *high + *low, taken = sum - *high;
    *low = (*high - (sum - taken)) + (*low - taken);
    *high = sum;
}

/* A wide sum is kept over 2^exponent, where the exponent is that of its largest term so far. The
 * state holds the exponent plus this, so that it can start as 0. */
enum { TS_WIDE_BIAS = 4096 };

/* Takes a power of two out of an entry, and returns its exponent. */
TS_SHARED int ts_ordered_split(ts_c128 *entry) {
    int exponent = ilogb(fmax(fabs(entry->real), fabs(entry->imag)));
    *entry = ts_c128_of(scalbn(entry->real, -exponent), scalbn(entry->imag, -exponent));
    return exponent;
}

/* Adds a term to a wide sum, and renormalises it. */
TS_SHARED void ts_ordered_add_wide(double *state, int parts, ts_c128 a, ts_c128 b) {
    if ((a.real == 0 && a.imag == 0) || (b.real == 0 && b.imag == 0))
        return;
    int last = 2 * parts, before = (int)state[last];
    int own = TS_WIDE_BIAS + ts_ordered_split(&a) + ts_ordered_split(&b);
    int exponent = own > before ? own : before;
    ts_c128 term = ts_c128_product(a, b);
    for (int at = 0; at < last; at += 2) {
        state[at] = scalbn(state[at], before - exponent);
        state[at + 1] = scalbn(state[at + 1], before - exponent) +
                        scalbn(at ? term.imag : term.real, own - exponent);
        ts_ordered_renormalise(&state[at], &state[at + 1]);
    }
    state[last] = exponent;
}

/* Stores a finished sum as element `index` of an array. A zero is never negative. */
TS_SHARED void ts_ordered_store(void *array, ts_dtype dtype, int64_t index, const double *state,
                                ts_ordered_scaling scaling) {
    int64_t parts = ts_dtype_parts(dtype);
    int exponent = scaling.is_wide ? (int)state[2 * parts] - TS_WIDE_BIAS
                                   : -scaling.shift[0] - scaling.shift[1];
    for (int64_t part = 0; part < parts; part++) {
        double value = scalbn(state[2 * part] + state[2 * part + 1], exponent);
        if (ts_real_is_single(dtype))
            ((float *)array)[index * parts + part] = (float)value + 0.0F;
        else
            ((double *)array)[index * parts + part] = value + 0.0;
    }
}
