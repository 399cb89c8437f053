/* The plan of the halo pattern, on a grid of any number of axes. Pure.
 *
 * A route is the set of messages that gives each rank the box that it wants, from the boxes that
 * the ranks have. That covers corners, halos deeper than a neighbour's block, empty ranks, and
 * gathering onto fewer ranks alike. */
#pragma once

#include "core/view.h"
#include "runtime/channel.h"

/* A grid cut into blocks, one for each rank, numbered in row-major order. */
typedef struct {
    ts_shape shape;
    int parts[TS_MAX_AXES];
} ts_blocks;

/* The cut whose largest block has the fewest cells, counting `margins[axis]` more along each axis
 * that is cut. An axis with an infinite margin stays whole. Of equal cuts it takes the one along
 * the earliest axes. With NULL, halos count as ten deep on both sides. */
ts_blocks ts_blocks_make(const ts_shape *shape, int ranks, const double *margins);

int ts_blocks_coordinate(const ts_blocks *blocks, int rank, int axis);
ts_range ts_blocks_range(const ts_blocks *blocks, int axis, int coordinate);

/* A box with its halo, within the grid. An empty box has none. */
ts_box ts_halo_around(const ts_box *box, const ts_shape *shape, int depth);

/* The cells of a box whose halos lie within it. */
ts_box ts_halo_inner(const ts_box *box, const ts_shape *shape, int depth);

enum { TS_MOST_STRIPS = 2 * TS_MAX_AXES };

/* Cuts the part of `box` outside `inner` into nonempty strips, and returns their number. */
int ts_halo_boundary_strips(const ts_box *box, const ts_box *inner, ts_box strips[TS_MOST_STRIPS]);

/* A patch is a rank's dense buffer of a 2-D grid, with its ghost cells. Its first column and its
 * number of columns are multiples of TS_PATCH_ALIGNMENT, so that kernels can move aligned vectors.
 * Its last columns may so lie past the grid's. Wide rows start on cache lines too, which costs them
 * little. */
enum { TS_PATCH_ALIGNMENT = 4, TS_PATCH_WIDE_ALIGNMENT = 32, TS_PATCH_WIDE = 1024 };

/* The box that a patch must store to hold `box`. */
ts_box ts_halo_storage(const ts_box *box);

typedef struct {
    int peer;
    ts_box box;
    void *buffer; /* for the pattern to set */
    int64_t ticket;
} ts_halo_message;

/* One rank's messages, by ts_direction. */
typedef struct {
    int count[2];
    ts_halo_message *messages[2];
} ts_route;

/* From a box for each rank. Those in `has` do not overlap. With a `period`, the grid repeats
 * along its axes, and a wanted box may reach outside it; a rank may then send to itself. */
ts_route ts_route_make(const ts_box *has, const ts_box *wants, int ranks, int rank,
                       const ts_shape *period);

/* Finds periodic image number `index` of the grid among those that a box overlaps, as the offset of
 * its first cell. Returns whether there is one. Without a `period`, only the grid itself counts. */
bool ts_halo_copy(const ts_box *box, const ts_shape *period, int64_t index,
                  int64_t offset[TS_MAX_AXES]);

/* Moves a box by the offset times `sign`. */
ts_box ts_halo_shift(const ts_box *box, const int64_t *offset, int sign);

/* The elements in all of a route's messages. */
int64_t ts_route_elements(const ts_route *route);

void ts_route_free(ts_route *route);
