/* The plan of the halo pattern for images and volumes, which may be larger than all memory. Pure.
 *
 * A rank owns a block. If the plan is resident, it loads that, and its halo comes from the other
 * ranks. Else the block is processed in tiles, each read with its halo. Tiles follow each other
 * along the first filtered axis, in one strip after another. */
#pragma once

#include "image/axes.h"
#include "patterns/halo_plan.h"

/* What one kernel needs to compute a box: the box is widened to multiples of `unit`, and then by
 * `reach`. */
typedef struct {
    int64_t reach[TS_FILTERED_AXES], unit[TS_FILTERED_AXES];
} ts_margin;

typedef struct {
    ts_shape image;
    ts_image_axes axes;
    bool joins_channels; /* a pixel's channels are needed together, as they are if they come last */
    int kernel_count;
    ts_margin margins[TS_MAX_KERNELS];
    bool wraps;
    int64_t input_pixel, output_pixel, scratch_pixel; /* bytes, with all the axes that stay whole */
    ts_shape read_grain, write_grain;
    int ranks;
    ts_budget budget;
} ts_tiles_problem;

/* Whether no block or tile is cut along an axis. */
bool ts_tiles_keep_whole(const ts_tiles_problem *problem, int axis);

/* The number of values along those axes together. */
int64_t ts_tiles_pixel_values(const ts_tiles_problem *problem, const ts_shape *shape);

/* Of all kernels from that one on, along z, y or x. */
int64_t ts_tiles_reach(const ts_tiles_problem *problem, int kernel, int axis);

ts_blocks ts_tiles_cut(const ts_tiles_problem *problem);
ts_box ts_tiles_block(const ts_tiles_problem *problem, const ts_blocks *blocks, int rank);

/* The pixels that the kernels from that one on need for a box: in the image, or if it wraps in its
 * copies too. */
ts_box ts_tiles_window(const ts_tiles_problem *problem, const ts_box *box, int kernel);

/* The least box within the image that has the values of a window. */
ts_box ts_tiles_unwrap(const ts_tiles_problem *problem, const ts_box *window);

/* The pixels of a block that need none of its halo. */
ts_box ts_tiles_inner(const ts_tiles_problem *problem, const ts_box *block);

/* The layout of a buffer for such a window and its ghost cells. */
ts_box ts_tiles_layout(const ts_tiles_problem *problem, const ts_box *box, int kernel);

typedef struct {
    ts_tiles_problem problem;
    bool resident;
    ts_box block;
    ts_shape tile; /* the largest; the smallest possible if none fits */

    /* A tile's read is extended to a multiple of this along the strip, and what the next tile needs
     * is passed on to it, so that a compressed block is decoded only once. */
    int64_t read_ahead;
} ts_tiles_plan;

ts_tiles_plan ts_tiles_plan_make(const ts_tiles_problem *problem, const ts_box *block,
                                 bool resident);

/* The array's axis along which tiles follow each other. */
int ts_tiles_strip_axis(const ts_tiles_problem *problem);

int64_t ts_tiles_count(const ts_tiles_plan *plan);
ts_box ts_tiles_tile(const ts_tiles_plan *plan, int64_t index);

/* In bytes: each of the TS_PIPELINE_DEPTH inputs and outputs (one if resident), and the scratch. */
typedef struct {
    int64_t input, output, scratch, total;
} ts_tiles_buffers;

ts_tiles_buffers ts_tiles_plan_buffers(const ts_tiles_plan *plan);
