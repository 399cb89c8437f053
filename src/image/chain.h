/* A filter as the steps that the device takes over a tile. chain_steps.c lists them, and chain.c
 * runs them. */
#pragma once

#include "image/fourier.h"
#include "image/image_filter.h"
#include "image/tiles.h"

/* Steps go back and forth between a few parts of the scratch, which count from 0. */
enum { TS_CHAIN_INPUT = -1, TS_CHAIN_OUTPUT = -2, TS_CHAIN_PARTS = 4 };

typedef struct {
    int buffer;
    ts_dtype dtype;
    int64_t channel; /* the first that is meant */
} ts_chain_place;

typedef struct {
    enum { TS_STEP_PASS, TS_STEP_BLEND, TS_STEP_MEDIAN, TS_STEP_FOURIER, TS_STEP_GRADIENT } kind;
    ts_chain_place from[2], to;
    int64_t channels; /* 0 for all of a tile's */

    /* It computes what the kernels from `next` on need, and `later` more along each axis for the
     * later steps of its own kernel. */
    int next;
    int64_t later[TS_FILTERED_AXES];

    ts_window window; /* of the ghost cells that it needs */
    bool is_final;    /* it takes the magnitude, and counts the values that saturate */
    union {
        ts_stencil stencil; /* with z in the place of y, if the window runs along z alone */
        ts_blend_op blend;
        ts_fourier fourier;
        ts_gradient gradient;
    };
} ts_chain_step;

typedef struct {
    const ts_image_filter *filter;
    int count;
    ts_chain_step *steps;
    int64_t part_size[TS_CHAIN_PARTS]; /* bytes for each value */

    /* If the filter joins channels, the scratch has a volume for each. Else it is laid out as the
     * image is. */
    bool is_planar;
} ts_chain;

/* Chooses the working type and each kernel's method, and puts the weights on the device, out of its
 * budget. Sets `tiles`, but for its source, budget, check and resumption. Close it even if it
 * fails.
 */
ts_status ts_chain_open(ts_chain *chain, const ts_image_filter *filter, ts_device *device,
                        ts_tiles *tiles);
void ts_chain_close(ts_chain *chain);

/* The kernel of a ts_tiles whose context is the chain. */
void ts_chain_run(void *context, const ts_device *device, const ts_tile_work *work);

static inline bool ts_window_is_along_z(const ts_window *window) {
    return window->size[TS_Z] > 1 && ts_window_cells(window) == window->size[TS_Z];
}
