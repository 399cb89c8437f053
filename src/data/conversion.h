/* Copies a box between two views, of any strides and element types. */
#pragma once

#include "core/missing.h"
#include "core/narrow.h"
#include "core/view.h"
#include "runtime/backend.h"

/* The views have one box, which is not empty, and have been through ts_views_simplify. */
typedef struct {
    ts_view to, from;
    int *lost; /* flags of core/narrow.h in device memory, to add to; may be NULL */
} ts_conversion;

/* Adds TS_LOST_HEADROOM to *lost if a view of f32 or f64 has a finite magnitude above `most`. The
 * view is not empty, and has been through ts_views_simplify. */
typedef struct {
    ts_view view;
    double most;
    int *lost;
} ts_headroom;

typedef struct ts_conversion_kernels {
    void (*convert)(ts_queue *queue, const ts_conversion *conversion);
    void (*test_headroom)(ts_queue *queue, const ts_headroom *headroom);
} ts_conversion_kernels;

/* For `count` elements that lie `step` apart. */
TS_SHARED bool ts_lacks_headroom(const ts_headroom *headroom, int64_t offset, int64_t step,
                                 int count) {
    int lacks = 0;
    if (ts_real_is_single(headroom->view.dtype)) {
        const float *values = (const float *)headroom->view.data + offset;
        float most = (float)headroom->most;
        for (int i = 0; i < count; i++)
            lacks |= (fabsf(values[i * step]) > most) & (fabsf(values[i * step]) < INFINITY);
    } else {
        const double *values = (const double *)headroom->view.data + offset;
        double most = headroom->most;
        for (int i = 0; i < count; i++)
            lacks |= (fabs(values[i * step]) > most) & (fabs(values[i * step]) < (double)INFINITY);
    }
    return lacks;
}

/* Returns the flags of what it lost. Offsets are in elements. A complex number stays complex. */
TS_SHARED int ts_convert_element(const ts_view *to, int64_t to_offset, const ts_view *from,
                                 int64_t from_offset) {
    const int64_t exact = (int64_t)1 << 53;
    ts_dtype dtype = to->dtype;
    if (ts_dtype_is_complex(from->dtype)) {
        ts_complex value = ts_element_complex(from->data, from->dtype, from_offset);
        ts_element_set_complex(to->data, dtype, to_offset, value.real, value.imag);
        return ts_overflows(value.real, dtype) || ts_overflows(value.imag, dtype) ? TS_LOST_RANGE
                                                                                  : 0;
    }
    if (!ts_dtype_is_float(from->dtype)) {
        int64_t value = ts_element_integer(from->data, from->dtype, from_offset), kept = value;
        if (!ts_dtype_is_float(dtype))
            kept = ts_min(ts_max(value, ts_integer_least(dtype)), ts_integer_most(dtype));
        ts_element_set_integer(to->data, dtype, to_offset, kept);
        bool rounds = ts_dtype_is_float(dtype) && (value > exact || value < -exact);
        return kept != value ? TS_LOST_RANGE : rounds ? TS_LOST_DIGITS : 0;
    }
    if (dtype == TS_F32 && from->dtype == TS_F32) { /* by way of f64, a NaN could change */
        ((float *)to->data)[to_offset] = ((const float *)from->data)[from_offset];
        return 0;
    }
    double value = ts_element_real(from->data, from->dtype, from_offset);
    ts_element_set_real(to->data, dtype, to_offset, value);
    bool is_held = ts_dtype_is_float(dtype) ? !ts_overflows(value, dtype)
                                            : ts_integer_holds(dtype, rint(value));
    return is_held ? 0 : TS_LOST_RANGE;
}
