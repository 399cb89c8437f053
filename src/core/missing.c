#include "core/missing.h"

#include <math.h>

#include "core/box.h"
#include "core/vectorised.h"

enum { BATCH = 1 << 13, PARALLEL_ELEMENTS = 1 << 16 };

TS_VECTORISED static int count_batch(const void *array, bool is_single, ts_range batch) {
    int missing = 0;
    if (is_single)
        for (int64_t i = batch.start; i < ts_range_end(batch); i++)
            missing += ts_is_missing_float(((const float *)array)[i]);
    else
        for (int64_t i = batch.start; i < ts_range_end(batch); i++)
            missing += ts_is_missing_double(((const double *)array)[i]);
    return missing;
}

bool ts_has_missing(const void *array, ts_dtype dtype, int64_t count) {
    int64_t missing = 0;
    count *= ts_dtype_parts(dtype);
#pragma omp parallel for reduction(+ : missing) if (count > PARALLEL_ELEMENTS)
    for (int64_t first = 0; first < count; first += BATCH)
        missing += count_batch(array, ts_real_is_single(dtype),
                               (ts_range){first, ts_min(BATCH, count - first)});
    return missing > 0;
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
