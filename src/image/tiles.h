/* The halo pattern for images and volumes: runs a plan of image/tiles_plan.h. */
#pragma once

#include "image/resumption.h"
#include "image/tiles_plan.h"
#include "patterns/flow.h"

/* A box to compute. The input holds the box's window, and has room for its ghost cells. */
typedef struct {
    const ts_tiles_problem *problem;
    ts_box box;
    ts_view input, output;
    void *scratch;  /* room for as many pixels as ts_tiles_layout gives the box */
    int64_t *count; /* on the device, for the kernel to add to */
} ts_tile_work;

typedef struct {
    ts_tiles_problem
        problem;       /* all but the grains, the ranks, and the input's and output's bytes */
    ts_source *source; /* NULL if the kernel fills its input itself */
    ts_dtype source_dtype, result_dtype;
    double largest_pixel; /* that the kernel can take; 0 for any */

    /* The result has so many channels. If the drain takes it without that axis, `drops_channels`.
     */
    int64_t channels;
    bool drops_channels;
    bool keeps_output; /* the kernel takes its output away itself */

    /* NULL for the plan's own blocks. Else this rank's box, whose halo it reads itself. */
    const ts_box *own;

    /* Queues the work on the device's compute queue. */
    void (*kernel)(void *context, const ts_device *device, const ts_tile_work *work);
    void *context;
    ts_observer check;                /* sees the result once; may be empty */
    const ts_image_filter *checked;   /* what --check computes from the source; else NULL */
    ts_filter_resumption *resumption; /* NULL without a checkpoint */
} ts_tiles;

/* All but ts_tiler_flow are collective, and a status is the agreed one. */

/* Runs the trials and drains the result. *count becomes the total of all ranks for one trial. */
ts_status ts_tiles_run(ts_engine *engine, const ts_tiles *tiles, int64_t *count);

/* ---- Its parts, for a filter that takes several passes over the image. */

typedef struct ts_tiler ts_tiler;

/* Whether the blocks fit in memory, and are better kept there. */
bool ts_tiles_should_reside(ts_engine *engine, const ts_tiles *tiles);

/* Gives a tiler to close, even if it fails. *status works as in ts_device_alloc. */
ts_tiler *ts_tiler_open(ts_engine *engine, const ts_tiles *tiles, bool resident, ts_status *status);
ts_flow ts_tiler_flow(ts_tiler *tiler);
void ts_tiler_close(ts_tiler *tiler);

/* The total of all ranks for the last trial. */
int64_t ts_tiles_read_count(ts_engine *engine);
