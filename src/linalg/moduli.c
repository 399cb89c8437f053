#include "linalg/moduli.h"

static const int FOR_REALS[TS_MOST_MODULI] = {256, 255, 253, 251, 247, 241, 239, 233,
                                              229, 227, 223, 217, 211, 199, 197, 193,
                                              191, 181, 179, 173, 167, 163, 157, 151};

/* All their prime factors are 1 modulo 4, so that -1 has a square root. */
static const int FOR_COMPLEX[] = {241, 233, 229, 221, 205, 197, 193, 181, 173, 157, 149,
                                  137, 113, 109, 101, 97,  89,  73,  61,  53,  37,  29};

static const int *list_for(ts_dtype dtype) {
    return ts_dtype_is_complex(dtype) ? FOR_COMPLEX : FOR_REALS;
}

int ts_moduli_most(ts_dtype dtype) {
    return ts_dtype_is_complex(dtype) ? TS_LENGTH(FOR_COMPLEX) : TS_LENGTH(FOR_REALS);
}

double ts_moduli_bits(int count, ts_dtype dtype) {
    double product = 1;
    for (int index = 0; index < count; index++)
        product *= list_for(dtype)[index];
    return log2(product);
}

/* The limbs of `factor` times all moduli but one. */
static void multiply_out(const ts_moduli *moduli, int skipped, int factor,
                         double limbs[TS_MOST_LIMBS]) {
    int64_t digits[TS_MOST_LIMBS] = {factor};
    for (int index = 0; index < moduli->count; index++) {
        int64_t carry = 0;
        for (int limb = 0; index != skipped && limb < TS_MOST_LIMBS; limb++) {
            carry += digits[limb] * moduli->modulus[index];
            digits[limb] = carry & (((int64_t)1 << TS_LIMB_BITS) - 1);
            carry >>= TS_LIMB_BITS;
        }
    }
    for (int limb = 0; limb < TS_MOST_LIMBS; limb++)
        limbs[limb] = (double)digits[limb] * ts_power_of_two(limb * TS_LIMB_BITS);
}

static int inverse_of(int value, int modulus) {
    int inverse = 1;
    while (value * inverse % modulus != 1)
        inverse++;
    return inverse;
}

static int root_of_minus_one(int modulus) {
    int root = 1;
    while ((root * root + 1) % modulus != 0)
        root++;
    return root;
}

ts_moduli ts_moduli_make(int count, ts_dtype dtype) {
    ts_moduli moduli = {.count = count,
                        .parts = ts_dtype_parts(dtype),
                        .limbs = (int)ts_moduli_bits(count, dtype) / TS_LIMB_BITS + 1};
    memcpy(moduli.modulus, list_for(dtype), count * sizeof(int));
    double product = 1;
    for (int index = 0; index < count; index++) {
        int modulus = moduli.modulus[index], others = moduli.parts;
        for (int other = 0; other < count; other++)
            others = other == index ? others : others * moduli.modulus[other] % modulus;
        multiply_out(&moduli, index, inverse_of(others, modulus), moduli.weight[0][index]);
        if (moduli.parts == 2) {
            moduli.root[index] = root_of_minus_one(modulus);
            multiply_out(&moduli, index, inverse_of(others * moduli.root[index], modulus),
                         moduli.weight[1][index]);
        }
        product *= modulus;
    }
    multiply_out(&moduli, -1, 1, moduli.product);
    moduli.inverse = 1 / product;
    return moduli;
}
