/* Complex elements as kernels take them, for the host and the GPU. Each product and each sum is
 * rounded, and nothing is done to recover an infinity from NaN. */
#pragma once

#include "core/bits.h"

typedef struct __attribute__((aligned(8))) {
    float real, imag;
} ts_c64;

typedef struct __attribute__((aligned(16))) {
    double real, imag;
} ts_c128;

TS_SHARED ts_c128 ts_c128_of(double real, double imag) {
    ts_c128 made = {real, imag};
    return made;
}

TS_SHARED ts_c128 ts_c128_sum(ts_c128 a, ts_c128 b) {
    return ts_c128_of(a.real + b.real, a.imag + b.imag);
}

/* GCC fuses a complex product that it recognises, even with contraction off. A sign that is flipped
 * in the bits hides the subtraction from it. */
TS_SHARED double ts_hidden_negative(double value) {
#ifdef __CUDA_ARCH__
    return -value;
#else
    return ts_real_from_bits(ts_real_to_bits(value) ^ (uint64_t)1 << 63);
#endif
}

/* It has the same bits for either order of the factors. */
TS_SHARED ts_c128 ts_c128_product(ts_c128 a, ts_c128 b) {
    return ts_c128_of(a.real * b.real + ts_hidden_negative(a.imag) * b.imag,
                      a.real * b.imag + a.imag * b.real);
}

/* Of either type. */
#define TS_AS_C128(z) ts_c128_of((z).real, (z).imag)
