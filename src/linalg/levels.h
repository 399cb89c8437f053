/* Magnitudes counted in levels: level L stands for 2^(L / TS_OCTAVE). These functions give the same
 * bits with every maths library. */
#pragma once

#include "core/bits.h"

enum { TS_OCTAVE = 32 };

/* A level's remainder modulo TS_OCTAVE. */
static inline int ts_level_phase(int level) {
    return level & (TS_OCTAVE - 1);
}

/* Its quotient, rounded down. */
static inline int ts_level_octave(int level) {
    return level >> 5;
}
_Static_assert(TS_OCTAVE == 1 << 5, "the shift above is a division");

double ts_level_value(int level);

/* The least level that is not below the value, which must be at least 1. For a power of two it is
 * one level more. */
int ts_level_above(double value);

/* An upper bound on 2^octaves, for octaves >= 0. It is infinite beyond 120. */
double ts_power_above(double octaves);
