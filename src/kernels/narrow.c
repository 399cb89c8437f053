#include "kernels/narrow.h"

#include <string.h>

#include "core/box.h"
#include "kernels/vectorised.h"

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
