/* Storing a value in an element type, the same way on the host and on the GPU.
 * Integers round half to even and saturate, and NaN becomes 0. */
#pragma once

#include <math.h>

#include "core/dtype.h"

TS_SHARED int64_t ts_integer_least(ts_dtype dtype) {
    switch (dtype) {
    case TS_I32: return INT32_MIN;
    case TS_I64: return INT64_MIN;
    case TS_U8:
    case TS_U16:
    case TS_F32:
    case TS_F64:
    case TS_C64:
    case TS_C128: break;
    }
    return 0;
}

TS_SHARED int64_t ts_integer_most(ts_dtype dtype) {
    switch (dtype) {
    case TS_U8: return UINT8_MAX;
    case TS_U16: return UINT16_MAX;
    case TS_I32: return INT32_MAX;
    case TS_I64:
    case TS_F32:
    case TS_F64:
    case TS_C64:
    case TS_C128: break;
    }
    return INT64_MAX;
}

/* Whether a whole number (or NaN or infinity) lies in an integer type's range. */
TS_SHARED bool ts_integer_holds(ts_dtype dtype, double whole) {
    return whole >= (double)ts_integer_least(dtype) && whole < (double)ts_integer_most(dtype) + 1;
}

TS_SHARED int64_t ts_narrow_to_integer(double value, ts_dtype dtype) {
    double whole = rint(value);
    if (ts_integer_holds(dtype, whole))
        return (int64_t)whole;
    return whole > 0 ? ts_integer_most(dtype) : whole < 0 ? ts_integer_least(dtype) : 0;
}

/* The value as `dtype` would keep it. */
TS_SHARED double ts_narrow(double value, ts_dtype dtype) {
    switch (dtype) {
    case TS_F64:
    case TS_C128: return value;
    case TS_F32:
    case TS_C64: return (double)(float)value;
    case TS_U8:
    case TS_U16:
    case TS_I32:
    case TS_I64: break;
    }
    return (double)ts_narrow_to_integer(value, dtype);
}

/* Whether a float type would make a finite value infinite. */
TS_SHARED bool ts_overflows(double value, ts_dtype dtype) {
    return isinf(ts_narrow(value, dtype)) && !isinf(value);
}

/* For a complex type. */
TS_SHARED void ts_element_set_complex(void *array, ts_dtype dtype, int64_t index, double real,
                                      double imag) {
    if (ts_real_is_single(dtype)) {
        ((float *)array)[2 * index] = (float)real;
        ((float *)array)[2 * index + 1] = (float)imag;
    } else {
        ((double *)array)[2 * index] = real;
        ((double *)array)[2 * index + 1] = imag;
    }
}

/* The value must lie in the type's range. */
TS_SHARED void ts_element_set_integer(void *array, ts_dtype dtype, int64_t index, int64_t value) {
    switch (dtype) {
    case TS_U8: ((uint8_t *)array)[index] = (uint8_t)value; break;
    case TS_U16: ((uint16_t *)array)[index] = (uint16_t)value; break;
    case TS_I32: ((int32_t *)array)[index] = (int32_t)value; break;
    case TS_I64: ((int64_t *)array)[index] = value; break;
    case TS_F32: ((float *)array)[index] = (float)value; break;
    case TS_F64: ((double *)array)[index] = (double)value; break;
    case TS_C64: ts_element_set_complex(array, dtype, index, (float)value, 0); break;
    case TS_C128: ts_element_set_complex(array, dtype, index, (double)value, 0); break;
    }
}

TS_SHARED void ts_element_set_real(void *array, ts_dtype dtype, int64_t index, double value) {
    switch (dtype) {
    case TS_F64: ((double *)array)[index] = value; return;
    case TS_F32: ((float *)array)[index] = (float)value; return;
    case TS_C64:
    case TS_C128: ts_element_set_complex(array, dtype, index, value, 0); return;
    case TS_U8:
    case TS_U16:
    case TS_I32:
    case TS_I64: break;
    }
    ts_element_set_integer(array, dtype, index, ts_narrow_to_integer(value, dtype));
}

/* What a conversion lost, as flags. */
enum {
    TS_LOST_RANGE = 1,   /* a value lay outside the type's range */
    TS_LOST_DIGITS = 2,  /* an integer beyond 2^53 became a real */
    TS_LOST_MISSING = 4, /* a missing value became an integer */
    TS_LOST_HEADROOM = 8 /* a finite value is so large that the operation's sums could overflow */
};

/* Whole arrays on the host. Each says whether a value was outside the type's range. */
bool ts_narrow_reals(void *to, ts_dtype dtype, const double *values, int64_t count);
bool ts_narrow_integers(void *to, ts_dtype dtype, const int64_t *values, int64_t count);
