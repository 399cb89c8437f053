/* The statistics that the modular product's guard needs of each vector (a row of A or a column of
 * B). They are maxima and sums of integers, so they do not depend on the order of the entries. */
#pragma once

#include "core/complex.h"
#include "linalg/moduli.h"

enum {
    TS_FINENESS_OF_ONE = 1075,
    TS_SHORTFALL_UNITS = 1 << 10, /* in an octave */
    TS_PRESENT_OCTAVES = 60       /* an entry further below the vector's largest counts as absent */
};

typedef struct {
    ts_magnitude largest; /* of the parts of its entries */

    /* TS_FINENESS_OF_ONE - log2(the lowest bit set in any entry); 0 if all entries are zero. */
    int64_t fineness;

    /* How many entries are not zero. `end` is past the last of those, and `lead` is
     * TS_MAX_ELEMENTS less the index of the first; both are 0 if there is none. */
    int64_t nonzeros, lead, end;

    /* Upper bounds on the sums of the magnitudes and of the squares, with the entries scaled to
     * below 2^bits. */
    int64_t sum, squares;

    /* How many entries are present, and an upper bound on the sum of their log2(2^bits / entry). */
    int64_t present, shortfall;
} ts_vector_stats;

TS_SHARED bool ts_vector_stats_are_finite(const ts_vector_stats *vector) {
    return vector->largest >> 52 != 0x7ff;
}

/* The power of two that brings a finite vector's magnitudes below 2^bits, and its largest part to
 * at least half of that, or a quarter if it is complex. */
TS_SHARED int ts_vector_exponent(const ts_vector_stats *vector, int bits, bool is_complex) {
    return vector->largest
               ? bits - 1 - is_complex - ilogb(ts_real_from_bits((uint64_t)vector->largest))
               : 0;
}

/* Of an entry after it is scaled to below 2^96. */
TS_SHARED double ts_scaled_magnitude(ts_c128 entry, bool is_complex, ts_power power) {
    double real = ts_power_times(power, entry.real), imag = ts_power_times(power, entry.imag);
    return is_complex ? sqrt(real * real + imag * imag) : fabs(real);
}

/* The first pass: updates `largest` and `fineness` with one part of an entry. */
TS_SHARED void ts_vector_take_extremes(ts_vector_stats *vector, double value) {
    uint64_t bits = (uint64_t)ts_magnitude_of(value), lead = (uint64_t)1 << 52;
    int exponent = (int)(bits >> 52);
#ifdef __CUDA_ARCH__
    int zeros = __ffsll((long long)(bits | lead)) - 1;
#else
    int zeros = __builtin_ctzll(bits | lead);
#endif
    int fineness = bits ? TS_FINENESS_OF_ONE + 1075 - (exponent ? exponent : 1) - zeros : 0;
    vector->largest = ts_max(vector->largest, (ts_magnitude)bits);
    vector->fineness = fineness > (int)vector->fineness ? fineness : (int)vector->fineness;
}

/* The second pass: updates the sums. `power` has the exponent from ts_vector_exponent. It uses
 * log2(1 + f) >= f + f (1 - f) / 4. */
TS_SHARED void ts_vector_take_sums(ts_vector_stats *vector, ts_power power, int bits, ts_c128 entry,
                                   bool is_complex) {
    double scaled = ts_scaled_magnitude(entry, is_complex, power);
    uint32_t above = (uint32_t)scaled + (entry.real != 0 || entry.imag != 0);
    vector->sum += above;
    vector->squares += (int64_t)((uint64_t)above * above);
    int logarithm = (int)(ts_real_to_bits(scaled) >> 42), fraction = logarithm & 1023;
    int shortfall =
        (1023 + bits) * TS_SHORTFALL_UNITS - logarithm - (fraction * (1024 - fraction) >> 12);
    bool is_present = shortfall < TS_PRESENT_OCTAVES * TS_SHORTFALL_UNITS;
    vector->present += is_present;
    vector->shortfall += is_present ? (uint32_t)shortfall : 0;
}
