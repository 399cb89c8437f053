#include "core/missing.h"

#include <math.h>

enum { PARALLEL_ELEMENTS = 1 << 16 };

int64_t ts_count_skipped(ts_skip skip, const void *array, ts_dtype dtype, int64_t count) {
    int64_t skipped = 0;
    if (ts_dtype_is_complex(dtype)) {
#pragma omp parallel for reduction(+ : skipped) if (count > PARALLEL_ELEMENTS)
        for (int64_t i = 0; i < count; i++)
            skipped += ts_skips_element(skip, array, dtype, i);
        return skipped;
    }
#pragma omp parallel for simd reduction(+ : skipped) if (parallel : count > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < count; i++)
        skipped += ts_real_is_single(dtype) ? ts_skips_float(skip, ((const float *)array)[i])
                                            : ts_skips_double(skip, ((const double *)array)[i]);
    return skipped;
}

void ts_unmark_missing(void *array, ts_dtype dtype, int64_t count) {
    float *floats = array;
    double *doubles = array;
    count *= ts_dtype_parts(dtype);
#pragma omp parallel for simd if (parallel : count > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < count; i++) {
        if (ts_real_is_single(dtype))
            floats[i] = ts_is_missing_float(floats[i]) ? NAN : floats[i];
        else
            doubles[i] = ts_is_missing_double(doubles[i]) ? NAN : doubles[i];
    }
}
