/* Brings the sums of the layers of a plan (linalg/panels_plan.h) to rank 0. With one layer these
 * functions do nothing. Otherwise all ranks call them for each pass over a tile. */
#pragma once

#include "linalg/product.h"

typedef struct {
    ts_engine *engine;
    int count;
    void *received;          /* another layer's partial sums */
    ts_channel *channels[2]; /* by ts_direction */
} ts_layers;

/* *status works as in ts_device_alloc. */
ts_layers ts_layers_open(ts_engine *engine, const ts_panels *product, ts_status *status);

/* Whether the layers take the pass one after the other. No collective call may come between its
 * beginning and its end then. */
bool ts_layers_take_turns(const ts_layers *layers, const ts_pass *pass);

/* Before the pass's first panel: waits for this layer's turn, if they take turns. */
void ts_layers_begin(const ts_layers *layers, const ts_pass *pass);

/* After its last. Returns whether this rank has the whole sum, and so is to finish it. */
bool ts_layers_end(const ts_layers *layers, const ts_pass *pass, const ts_accumulator *sum);
