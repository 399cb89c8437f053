/* The order of the bodies along a space-filling curve, for the host and the GPU.
 *
 * The curve is Morton's, through cells that are anchored at the origin. A key has, from its first
 * bit on: the body's softening class (3 bits), the signs of its coordinates (3), the exponent of
 * the largest (11), the interleaved bits of all three from that exponent down (111), and its index
 * in the input (32). So a key depends on its own body alone, no two are equal, and an outlier costs
 * the other bodies no resolution. */
#pragma once

#include "nbody/body.h"

enum { TS_KEY_WORDS = 3, TS_KEY_BITS = 160 };

/* Keys that share fewer bits than this may lie on either side of a smaller cube about the origin.
 * Those that share this many lie in one solid cube. */
enum { TS_KEY_CUBE_BITS = 20 };

typedef struct {
    uint64_t words[TS_KEY_WORDS];
} ts_key;

/* The first run of bodies that has the same softening length. */
TS_SHARED int ts_softening_class(const ts_softenings *softenings, int64_t body) {
    double square = ts_softening_square(softenings, body);
    int first = 0;
    while (softenings->squares[first] != square)
        first++;
    return first;
}

/* Puts two zeros between any two of the lowest 21 bits. */
TS_SHARED uint64_t ts_spread_bits(uint64_t bits) {
    bits &= 0x1fffff;
    bits = (bits | bits << 32) & 0x1f00000000ffff;
    bits = (bits | bits << 16) & 0x1f0000ff0000ff;
    bits = (bits | bits << 8) & 0x100f00f00f00f00f;
    bits = (bits | bits << 4) & 0x10c30c30c30c30c3;
    return (bits | bits << 2) & 0x1249249249249249;
}

TS_SHARED ts_key ts_key_of(const ts_body *body, int softening_class) {
    const uint64_t one = (uint64_t)1 << 52;
    uint64_t top = 0, signs = 0, upper = 0, lower = 0;
    for (int axis = 0; axis < 3; axis++)
        top = (uint64_t)ts_max((int64_t)top, ts_magnitude_of(body->position[axis]) >> 52);
    for (int axis = 0; axis < 3; axis++) {
        uint64_t size = (uint64_t)ts_magnitude_of(body->position[axis]), below = top - (size >> 52);
        uint64_t bits = size < one || below > 37 ? 0 : (size % one + one) >> (16 + below);
        signs = signs << 1 | (body->position[axis] < 0);
        upper = upper << 1 | ts_spread_bits(bits >> 21); /* 48 bits in all */
        lower = lower << 1 | ts_spread_bits(bits);       /* 63 */
    }
    int64_t index = (int64_t)body->tree.index;
    uint64_t head = (uint64_t)softening_class << 14 | signs << 11 | top;
    ts_key key = {{head << 47 | upper >> 1, upper << 63 | lower, (uint64_t)index << 32}};
    return key;
}

TS_SHARED bool ts_key_precedes(ts_key a, ts_key b) {
    for (int w = 0; w < TS_KEY_WORDS; w++)
        if (a.words[w] != b.words[w])
            return a.words[w] < b.words[w];
    return false;
}

TS_SHARED int ts_leading_zeros(uint64_t bits) {
#ifdef __CUDA_ARCH__
    return __clzll((long long)bits);
#else
    return __builtin_clzll(bits);
#endif
}

/* The level of the boundary between two bodies: 1 + the bits that their keys share. The tree splits
 * a range of bodies at its lowest level. The two ends of the curve have level 0. */
TS_SHARED int ts_key_level(ts_key a, ts_key b) {
    for (int w = 0; w < TS_KEY_WORDS; w++)
        if (a.words[w] != b.words[w])
            return 1 + 64 * w + ts_leading_zeros(a.words[w] ^ b.words[w]);
    return 1 + TS_KEY_BITS;
}

/* What is sorted: the first word of a key, which nearly always decides, and where its body lies. */
typedef struct {
    uint64_t word, slot;
} ts_sort_item;

/* For two bodies whose first words are equal, and so are their classes. */
TS_SHARED bool ts_tie_precedes(const ts_body *a, const ts_body *b) {
    return a != b && ts_key_precedes(ts_key_of(a, 0), ts_key_of(b, 0));
}
