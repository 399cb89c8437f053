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

/* Both have no branch, so that loops over them are vectorised. */
TS_SHARED bool ts_skips_double(ts_skip skip, double value) {
    return ((skip == TS_SKIP_NAN) & (value != value)) |
           ((skip == TS_SKIP_MISSING) & ts_is_missing_double(value));
}

TS_SHARED bool ts_skips_float(ts_skip skip, float value) {
    return ((skip == TS_SKIP_NAN) & (value != value)) |
           ((skip == TS_SKIP_MISSING) & ts_is_missing_float(value));
}

/* A complex number is left out if either part would be. */
TS_SHARED bool ts_skips_element(ts_skip skip, const void *array, ts_dtype dtype, int64_t index) {
    ts_complex value = ts_element_complex(array, dtype, index);
    return ts_skips_double(skip, value.real) || ts_skips_double(skip, value.imag);
}

/* How many of a host array of floats are left out. On all the rank's threads, as is the next.
 */
int64_t ts_count_skipped(ts_skip skip, const void *array, ts_dtype dtype, int64_t count);

/* Turns the missing values of such an array into plain NaN. */
void ts_unmark_missing(void *array, ts_dtype dtype, int64_t count);
