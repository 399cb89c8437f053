#include "core/narrow.h"

#include <string.h>

#include "core/box.h"
#include "core/vectorised.h"

/* For a constant type of up to 32 bits, in a form that vectorises. */
TS_SHARED int narrow_small(void *to, ts_dtype dtype, const double *values, int64_t count) {
    double least = (double)ts_integer_least(dtype), most = (double)ts_integer_most(dtype);
    int clipped = 0;
    for (int64_t i = 0; i < count; i++) {
        double whole = rint(values[i]), kept = whole == whole ? whole : 0;
        kept = kept < least ? least : kept > most ? most : kept;
        ts_element_set_integer(to, dtype, i, (int32_t)kept);
        clipped |= kept != whole;
    }
    return clipped;
}

TS_VECTORISED bool ts_narrow_reals(void *to, ts_dtype dtype, const double *values, int64_t count) {
    int clipped = 0;
    if (dtype == TS_F64) {
        memcpy(to, values, count * sizeof *values);
    } else if (dtype == TS_F32) {
        for (int64_t i = 0; i < count; i++) {
            float narrowed = (float)values[i];
            ((float *)to)[i] = narrowed;
            clipped |= (fabsf(narrowed) == INFINITY) & (fabs(values[i]) != INFINITY);
        }
    } else if (ts_dtype_is_complex(dtype)) {
        for (int64_t i = 0; i < count; i++) {
            ts_element_set_complex(to, dtype, i, values[i], 0);
            clipped |= ts_overflows(values[i], dtype);
        }
    } else if (dtype == TS_U8) {
        clipped = narrow_small(to, TS_U8, values, count);
    } else if (dtype == TS_U16) {
        clipped = narrow_small(to, TS_U16, values, count);
    } else {
        for (int64_t i = 0; i < count; i++) {
            ts_element_set_real(to, dtype, i, values[i]);
            clipped |= !ts_integer_holds(dtype, rint(values[i]));
        }
    }
    return clipped;
}

TS_VECTORISED bool ts_narrow_integers(void *to, ts_dtype dtype, const int64_t *values,
                                      int64_t count) {
    ts_dtype range = ts_dtype_is_float(dtype) ? TS_I64 : dtype;
    int64_t least = ts_integer_least(range), most = ts_integer_most(range);
    bool clipped = false;
    for (int64_t i = 0; i < count; i++) {
        int64_t kept = ts_min(ts_max(values[i], least), most);
        ts_element_set_integer(to, dtype, i, kept);
        clipped |= kept != values[i];
    }
    return clipped;
}
