#include "core/missing.h"

#include <math.h>

#include "core/box.h"
#include "core/vectorised.h"

enum { BATCH = 1 << 13, PARALLEL_ELEMENTS = 1 << 16 };

TS_SHARED int count_reals(ts_skip skip, const void *array, bool is_single, int count) {
    int skipped = 0;
    if (is_single)
        for (int i = 0; i < count; i++)
            skipped += ts_skips_float(skip, ((const float *)array)[i]);
    else
        for (int i = 0; i < count; i++)
            skipped += ts_skips_double(skip, ((const double *)array)[i]);
    return skipped;
}

TS_VECTORISED static int count_batch(ts_skip skip, const void *array, ts_dtype dtype, int count) {
    if (ts_dtype_is_complex(dtype)) {
        int skipped = 0;
        for (int i = 0; i < count; i++)
            skipped += ts_skips_element(skip, array, dtype, i);
        return skipped;
    }
    bool is_single = ts_real_is_single(dtype);
    return skip == TS_SKIP_NAN       ? count_reals(TS_SKIP_NAN, array, is_single, count)
           : skip == TS_SKIP_MISSING ? count_reals(TS_SKIP_MISSING, array, is_single, count)
                                     : 0;
}

int64_t ts_count_skipped(ts_skip skip, const void *array, ts_dtype dtype, int64_t count) {
    int64_t skipped = 0;
#pragma omp parallel for reduction(+ : skipped) if (count > PARALLEL_ELEMENTS)
    for (int64_t first = 0; first < count; first += BATCH)
        skipped += count_batch(skip, (const char *)array + first * ts_dtype_size(dtype), dtype,
                               (int)ts_min(BATCH, count - first));
    return skipped;
}

TS_VECTORISED static void unmark_batch(void *array, bool is_single, ts_range batch) {
    float *floats = array;
    double *doubles = array;
    if (is_single)
        for (int64_t i = batch.start; i < ts_range_end(batch); i++)
            floats[i] = ts_is_missing_float(floats[i]) ? NAN : floats[i];
    else
        for (int64_t i = batch.start; i < ts_range_end(batch); i++)
            doubles[i] = ts_is_missing_double(doubles[i]) ? NAN : doubles[i];
}

void ts_unmark_missing(void *array, ts_dtype dtype, int64_t count) {
    count *= ts_dtype_parts(dtype);
#pragma omp parallel for if (count > PARALLEL_ELEMENTS)
    for (int64_t first = 0; first < count; first += BATCH)
        unmark_batch(array, ts_real_is_single(dtype),
                     (ts_range){first, ts_min(BATCH, count - first)});
}
