/* The residue number system of the modular product (Ozaki, Uchino and Imamura, 2025): the
 * conversions from reals to integers and back, which give the same bits on both back ends. */
#pragma once

#include <math.h>

#include "core/bits.h"
#include "core/box.h"

enum {
    TS_MOST_MODULI = 24,
    /* A limb times a residue, summed over all moduli, is still exact in f64. */
    TS_LIMB_BITS = 40,
    TS_MOST_LIMBS = 5
};

/* The moduli are the first `count` of a list of pairwise coprime numbers, and P is their product. A
 * large number is stored as limbs, lowest first, whose plain sum is its value.
 *
 * For complex numbers, -1 has a square root j modulo each modulus. x + iy then has the two residues
 * x + jy and x - jy, and a complex product is just the two products of those. So each modulus has
 * `parts` planes of residues, in that order. The sum of its two is twice the real part, and their
 * difference 2j times the imaginary part. */
typedef struct {
    int count, parts, limbs;
    int modulus[TS_MOST_MODULI], root[TS_MOST_MODULI];

    /* For each part: 0 modulo the other moduli, and modulo its own 1, or 1/2 and 1/2j. */
    double weight[2][TS_MOST_MODULI][TS_MOST_LIMBS];
    double product[TS_MOST_LIMBS], inverse; /* P, and 1 / P */
} ts_moduli;

/* The length of the list for a type. */
int ts_moduli_most(ts_dtype dtype);

ts_moduli ts_moduli_make(int count, ts_dtype dtype);

/* log2 P for so many moduli. */
double ts_moduli_bits(int count, ts_dtype dtype);

/* 2^exponent as two factors, since it may be outside the range of f64. Only the second
 * multiplication can round, for the values used here: entries that are scaled to below 2^96, and
 * integers below 2^200. */
typedef struct {
    double first, second;
} ts_power;

TS_SHARED ts_power ts_power_make(int exponent) {
    exponent = exponent < -2000 ? -2000 : exponent > 1600 ? 1600 : exponent;
    ts_power power = {ts_power_of_two(exponent / 2), ts_power_of_two(exponent - exponent / 2)};
    return power;
}

TS_SHARED double ts_power_times(ts_power power, double value) {
    return value * power.first * power.second;
}

/* Chinese remainder reconstruction. Given the limbs of the sum of residue * weight, returns the
 * integer of least magnitude with those residues, rounded to f64. That magnitude must not be within
 * a millionth of P / 2. */
TS_SHARED double ts_moduli_rebuild(const ts_moduli *moduli, const double *sums, int limbs) {
    double rough = 0, high = 0, low = 0;
    for (int limb = 0; limb < limbs; limb++)
        rough += sums[limb];
    double wraps = rint(rough * moduli->inverse);
    for (int limb = limbs - 1; limb >= 0; limb--) {
        /* Each term is exact, and Knuth's two-sum keeps what adding it loses. */
        double term = fma(-wraps, moduli->product[limb], sums[limb]);
        double sum = high + term, taken = sum - high;
        low += (high - (sum - taken)) + (term - taken);
        high = sum;
    }
    return high + low;
}
