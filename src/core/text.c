#include "core/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ts_text ts_text_bytes(int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    int unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    ts_text out;
    snprintf(out.text, sizeof out.text, value < 100 ? "%.3g %s" : "%.0f %s", value, units[unit]);
    return out;
}

ts_text ts_text_shape(const ts_shape *shape) {
    ts_text out = {"scalar"};
    size_t used = 0;
    for (int axis = 0; axis < shape->axes; axis++)
        used += snprintf(out.text + used, sizeof out.text - used, "%s%" PRIu64, axis ? "x" : "",
                         (uint64_t)shape->size[axis]);
    return out;
}

ts_text ts_text_element(const void *array, ts_dtype dtype, int64_t index) {
    ts_text out;
    if (ts_dtype_is_complex(dtype)) {
        ts_text imag = ts_text_element(array, ts_dtype_part(dtype), 2 * index + 1);
        snprintf(out.text, sizeof out.text, "%.32s%s%.32sj",
                 ts_text_element(array, ts_dtype_part(dtype), 2 * index).text,
                 *imag.text == '-' ? "" : "+", imag.text);
        return out;
    }
    if (dtype == TS_I64) {
        snprintf(out.text, sizeof out.text, "%" PRId64, ((const int64_t *)array)[index]);
        return out;
    }
    double value = ts_element_real(array, dtype, index);
    if (isnan(value))
        return (ts_text){"nan"};
    bool single = dtype == TS_F32;
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        double parsed = strtod(out.text, NULL);
        /* Readers take an f32 either directly or by way of f64, and both must give it back. */
        if (single ? (float)parsed == value && strtof(out.text, NULL) == value : parsed == value)
            break;
    }
    return out;
}

ts_text ts_text_real(double value) {
    return ts_text_element(&value, TS_F64, 0);
}

ts_text ts_text_complex(ts_complex value) {
    return ts_text_element(&value, value.imag == 0 ? TS_F64 : TS_C128, 0);
}

const char *ts_text_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

int ts_text_distance(const char *a, const char *b) {
    int length = (int)strlen(b);
    int *row = ts_calloc(length + 1, sizeof *row);
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int substituted = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = (int)ts_min(substituted, 1 + ts_min(row[j], row[j - 1]));
        }
    }
    int distance = row[length];
    free(row);
    return distance;
}

bool ts_text_starts(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}
