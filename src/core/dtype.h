/* Element types.
 *
 * A switch over ts_dtype lists every case and has no `default`, so that -Wswitch points at each
 * place that a new type must handle. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tessera.h"

/* Marks a function that the host and the GPU both compile. */
#ifdef __CUDACC__
#define TS_SHARED static inline __host__ __device__
#else
#define TS_SHARED static inline __attribute__((always_inline))
#endif

/* Before a short loop in such a function. */
#ifdef __CUDA_ARCH__
#define TS_UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__)
#define TS_UNROLLED
#else
#define TS_UNROLLED _Pragma("GCC unroll 8")
#endif

#define TS_DTYPE_COUNT (TS_C128 + 1)

/* The names in the order of the enumeration, as ts_parse_choice takes them. */
#define TS_DTYPE_CHOICES "u8|u16|i32|i64|f32|f64|c64|c128"

const char *ts_dtype_name(ts_dtype dtype);

TS_SHARED int64_t ts_dtype_size(ts_dtype dtype) {
    switch (dtype) {
    case TS_U8: return 1;
    case TS_U16: return 2;
    case TS_I32:
    case TS_F32: return 4;
    case TS_C128: return 16;
    case TS_I64:
    case TS_F64:
    case TS_C64: break;
    }
    return 8;
}

/* A type of that size whose elements are copied bit for bit, whatever they hold. */
TS_SHARED ts_dtype ts_dtype_carrier(int size) {
    return size == 1   ? TS_U8
           : size == 2 ? TS_U16
           : size == 4 ? TS_I32
           : size == 8 ? TS_I64
                       : TS_C128;
}

/* Whether the type is real or complex, and not one of integers. */
TS_SHARED bool ts_dtype_is_float(ts_dtype dtype) {
    switch (dtype) {
    case TS_F32:
    case TS_F64:
    case TS_C64:
    case TS_C128: return true;
    case TS_U8:
    case TS_U16:
    case TS_I32:
    case TS_I64: break;
    }
    return false;
}

/* The type of a complex number's two parts; any other type is its own. */
TS_SHARED ts_dtype ts_dtype_part(ts_dtype dtype) {
    switch (dtype) {
    case TS_C64: return TS_F32;
    case TS_C128: return TS_F64;
    case TS_U8:
    case TS_U16:
    case TS_I32:
    case TS_I64:
    case TS_F32:
    case TS_F64: break;
    }
    return dtype;
}

TS_SHARED bool ts_dtype_is_complex(ts_dtype dtype) {
    return ts_dtype_part(dtype) != dtype;
}

/* How many numbers make an element. */
TS_SHARED int ts_dtype_parts(ts_dtype dtype) {
    return 1 + ts_dtype_is_complex(dtype);
}

/* Chooses between the f32 and the f64 form of code for reals, or for the parts of complex numbers.
 * Use it in place of `dtype == TS_F32`, which would silently send a new type down the f64 path. */
TS_SHARED bool ts_real_is_single(ts_dtype dtype) {
    switch (dtype) {
    case TS_F32:
    case TS_C64: return true;
    case TS_F64:
    case TS_C128:
    case TS_U8:
    case TS_U16:
    case TS_I32:
    case TS_I64: break;
    }
    return false;
}

/* Element `index` of a host array, or its real part. Exact, but for an i64 beyond 2^53. */
TS_SHARED double ts_element_real(const void *array, ts_dtype dtype, int64_t index) {
    switch (dtype) {
    case TS_U8: return ((const uint8_t *)array)[index];
    case TS_U16: return ((const uint16_t *)array)[index];
    case TS_I32: return ((const int32_t *)array)[index];
    case TS_I64: return (double)((const int64_t *)array)[index];
    case TS_F32: return ((const float *)array)[index];
    case TS_C64: return ((const float *)array)[2 * index];
    case TS_C128: return ((const double *)array)[2 * index];
    case TS_F64: break;
    }
    return ((const double *)array)[index];
}

/* Likewise of an integer type, and always exact. */
TS_SHARED int64_t ts_element_integer(const void *array, ts_dtype dtype, int64_t index) {
    return dtype == TS_I64 ? ((const int64_t *)array)[index]
                           : (int64_t)ts_element_real(array, dtype, index);
}

/* Likewise with its imaginary part, which is 0 unless the type is complex. */
TS_SHARED ts_complex ts_element_complex(const void *array, ts_dtype dtype, int64_t index) {
    ts_complex value = {ts_element_real(array, dtype, index), 0};
    if (ts_dtype_is_complex(dtype))
        value.imag = ts_element_real(array, ts_dtype_part(dtype), 2 * index + 1);
    return value;
}
