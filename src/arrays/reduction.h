/* The stream + reduction pattern: runs a plan of arrays/reduction_plan.h. The next tile is read
 * while the device folds this one. */
#pragma once

#include "arrays/kernels.h"
#include "arrays/reduction_plan.h"
#include "patterns/engine.h"

typedef struct {
    ts_fold_op op;
    ts_dtype dtype, result_dtype;
    ts_source *source;  /* NULL for TS_FOLD_PI */
    ts_source *weights; /* of one axis; only for TS_FOLD_DOT */
    ts_shape shape;     /* the source's */
    int axis;
    int64_t ddof;
    int64_t most_outputs; /* see ts_reduction_problem */

    /* Both may be empty, and run once. `check_band` is called for each band before `observer` sees
     * its results, with this rank's part of the axis. If `shared`, all ranks call it together, and
     * rank 0 alone sees results. Both get the observer's context. */
    void (*check_band)(void *context, const ts_box *band, ts_range share, bool shared);
    ts_observer observer;
} ts_reduction;

/* Collective; returns the agreed status, a failure if an integer sum overflows. Runs the trials
 * and drains the result. */
ts_status ts_reduction_run(ts_engine *engine, const ts_reduction *reduction);
