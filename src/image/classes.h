/* A rank's store of the classes of Canny's pixels, a byte for each. It is on the device if it fits,
 * and else in a scratch file. A failure of that file is in mid-flight; see runtime/halt.h. */
#pragma once

#include "image/axes.h"
#include "io/files/spool.h"
#include "patterns/engine.h"

typedef struct {
    ts_engine *engine;
    ts_image_axes axes;
    ts_box box;     /* it is whole from the axis after y on */
    ts_view memory; /* without data if there is a file */
    ts_spool *file;
    uint8_t *staging;
    int64_t staging_bytes;

    /* The file is flooded in bands of rows, which overlap by one. Each has a flag, for every index
     * of the axes before y. */
    int64_t band_rows, bands;
    bool *has_changed;
} ts_classes;

/* Takes at most half of the device's budget, out of which it comes. `output` may be NULL. Close it
 * even if it fails. */
ts_status ts_classes_open(ts_classes *classes, ts_engine *engine, const ts_image_axes *axes,
                          const ts_box *box, const char *output);
void ts_classes_close(ts_classes *classes);

/* Copies a box from or into a dense device buffer, after the work in the compute queue. */
void ts_classes_move(ts_classes *classes, const ts_view *buffer, const ts_box *box, bool stores);

/* Likewise with host memory that holds the box, at once. */
void ts_classes_move_host(ts_classes *classes, uint8_t *buffer, const ts_box *box, bool stores);

/* Turns all weak pixels that are connected to an edge into edges. */
void ts_classes_flood(ts_classes *classes);
