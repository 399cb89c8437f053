/* Values that their file marks as missing, for the host and the GPU.
 *
 * A reader gives them as a NaN with a payload of its own, so that `reduce` can skip them and still
 * report a NaN that a computation left in the file. Every other command gets a plain NaN. */
#pragma once

#include "core/bits.h"

/* Converting between f32 and f64 maps each of these NaNs to the other. */
#define TS_MISSING_F32_BITS 0x7FC007A2U
#define TS_MISSING_F64_BITS 0x7FF800F440000000U

TS_SHARED double ts_missing(void) {
    return ts_real_from_bits(TS_MISSING_F64_BITS);
}

TS_SHARED bool ts_is_missing_double(double value) {
    return ts_real_to_bits(value) == TS_MISSING_F64_BITS;
}

TS_SHARED bool ts_is_missing_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits == TS_MISSING_F32_BITS;
}

/* What a reduction leaves out. */
typedef enum { TS_SKIP_NOTHING, TS_SKIP_MISSING, TS_SKIP_NAN } ts_skip;

/* Both test for a NaN, and then for the bits that `skip` cares about: none, those of a missing
 * value, or all zeros, which no NaN has. In a loop that takes two instructions and no branch. */
TS_SHARED bool ts_skips_double(ts_skip skip, double value) {
    uint64_t wanted = skip == TS_SKIP_MISSING ? TS_MISSING_F64_BITS : 0;
    uint64_t cared = skip == TS_SKIP_NAN ? 0 : UINT64_MAX;
    return (value != value) & (((ts_real_to_bits(value) ^ wanted) & cared) == 0);
}

TS_SHARED bool ts_skips_float(ts_skip skip, float value) {
    uint32_t wanted = skip == TS_SKIP_MISSING ? TS_MISSING_F32_BITS : 0;
    uint32_t cared = skip == TS_SKIP_NAN ? 0 : UINT32_MAX, bits;
    memcpy(&bits, &value, sizeof bits);
    return (value != value) & (((bits ^ wanted) & cared) == 0);
}

/* 0 or 1, without the conversion from an integer that a compiler would choose. That is slow on a
 * GPU. */
TS_SHARED double ts_count_unless(bool is_skipped) {
    return ts_real_from_bits((uint64_t)(is_skipped ? 0 : 0x3FF00000U) << 32);
}

/* A complex number is left out if either part would be. */
TS_SHARED bool ts_skips_element(ts_skip skip, const void *array, ts_dtype dtype, int64_t index) {
    ts_complex value = ts_element_complex(array, dtype, index);
    return ts_skips_double(skip, value.real) || ts_skips_double(skip, value.imag);
}

/* Whether a host array of floats has a missing value. On all the rank's threads, as is the next. */
bool ts_has_missing(const void *array, ts_dtype dtype, int64_t count);

/* Turns the missing values of such an array into plain NaN. */
void ts_unmark_missing(void *array, ts_dtype dtype, int64_t count);
