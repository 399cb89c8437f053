/* A part of an array, as NumPy's basic indexing selects it. */
#pragma once

#include "core/box.h"

/* In `from`: an axis of length 1 that None has added. */
enum { TS_NEW_AXIS = -1 };

typedef struct {
    ts_shape shape;        /* of the part */
    int from[TS_MAX_AXES]; /* for each axis of the part, the array's axis or TS_NEW_AXIS */

    /* For each axis of the array: index i of the part is start + i * step. */
    int array_axes;
    int64_t start[TS_MAX_AXES], step[TS_MAX_AXES];
} ts_slice;

/* `text` reads "[10:20, ::2, -1]". A message starts with `subject`. */
ts_status ts_slice_parse(const char *subject, const char *text, const ts_shape *shape,
                         ts_slice *slice);

/* The part's axis for one of the array's, or -1 if an index has taken that away. */
int ts_slice_axis(const ts_slice *slice, int array_axis);
