/* Converts the numbers that a file stores to the values that they represent: which numbers mark a
 * missing value, and how the others are scaled. NetCDF, HDF5 and TIFF metadata are all read into
 * this form. */
#pragma once

#include "io/format.h"

enum { TS_MOST_MARKS = 20 };

/* value = stored * factor + offset */
typedef struct {
    double factor, offset;
} ts_linear_scale;

/* A long double holds every 64-bit integer exactly. */
typedef struct {
    int mark_count;
    long double marks[TS_MOST_MARKS]; /* stored numbers that mean "missing"; NaN may be one */
    long double least, most;          /* stored numbers outside this range are missing too */

    /* NULL, or a reader of u8 that gives 0 where a value is missing. It has the array's shape, or
     * only its first axes. */
    ts_reader *mask;

    int64_t scale_count; /* 0, 1, or one for each index of the last axis */
    ts_linear_scale *scales;
    bool has_single_scale; /* the file gives its scale in f32 */
} ts_packing;

/* The identity packing: no missing values and no scale. */
ts_packing ts_packing_none(void);

/* Allocates `count` identity scales, if there are none yet. */
ts_linear_scale *ts_packing_scales(ts_packing *packing, int64_t count);

void ts_packing_free(ts_packing *packing);

/* Takes over both arguments, and returns the reader of the values: `stored` itself if the packing
 * changes nothing, else one of f32 or f64. */
ts_reader *ts_unpacking_reader(ts_reader *stored, ts_packing *packing);

/* Collective; returns the agreed status. Like ts_unpacking_reader, but integers keep their type
 * unless they are scaled or a value is missing. The ranks read the part that is wanted to find that
 * out, so the reader must have the axes that the user sees.
 *
 * It is the last step of a format's `open`, whose agreed `status` so far it is given. It takes over
 * `stored` and `packing` even after a failure, when `stored` may be NULL. */
ts_status ts_unpack(const ts_input_file *input, ts_status status, ts_reader *stored,
                    ts_packing *packing, ts_reader **reader);
