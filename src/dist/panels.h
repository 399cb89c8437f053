/* The panels pattern: runs a plan of dist/panels_plan.h. The next panel travels, and the next
 * chunk is read, while the device multiplies. */
#pragma once

#include "dist/engine.h"
#include "dist/panels_plan.h"

typedef struct {
    ts_source *source;
    bool k_first; /* k is the stored array's first axis: B as it is, or A transposed */
} ts_panels_factor;

/* The stored box for some of a factor's rows of C (or columns) and some of k. */
ts_box ts_panels_factor_box(const ts_panels_factor *factor, ts_range outer, ts_range depth);

/* A band is one row of tiles. Both calls are collective; between them `observer` sees the rank's
 * part of the band. `rows` is the same along a grid row, and may be empty. */
typedef struct {
    ts_observer observer;
    void (*begin_band)(void *context, ts_range rows);
    void (*end_band)(void *context);
} ts_panels_check;

typedef struct {
    ts_panels_factor factors[TS_SIDES];
    ts_dtype dtype;
    ts_panels_plan plan;
    const ts_panels_check *check; /* may be NULL */
} ts_panels;

/* Collective; returns the agreed status. Runs the trials and drains the result. */
ts_status ts_panels_run(ts_engine *engine, const ts_panels *product);
