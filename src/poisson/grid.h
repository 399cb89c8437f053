/* The equations at one point of a grid, for the host and the GPU.
 *
 * Here every grid has three axes: one of R x C points is R x 1 x C. A point stands for the cell
 * around it, which is half as wide across a wall unless that is periodic. Its equation is
 *
 *     the sum over its links of weight * (u at the other end - u) + inflow + load = 0,
 *
 * for each unit of its cell's volume, and in units in which the last axis has a spacing of 1 and
 * the largest k is between 1 and 2. */
#pragma once

#include <math.h>

#include "core/bits.h"
#include "core/box.h"

enum { TS_GRID_AXES = 3, TS_GRID_WALLS = 2 * TS_GRID_AXES, TS_GRID_LINKS = 2 * TS_GRID_AXES };

typedef struct {
    int64_t size;
    double coupling;  /* 1 / spacing^2 */
    ts_wall walls[2]; /* a flux wall's value is what it adds to the equations of its points */
} ts_grid_axis;

/* One rank's patches. They all hold the same box: its own points, and ghost points around them. */
typedef struct {
    ts_grid_axis axes[TS_GRID_AXES];
    ts_range stored[TS_GRID_AXES];
    ts_dtype dtype; /* of the first two */
    void *values;
    void *load;           /* the scaled source; NULL for none */
    double *conductivity; /* k, negated where the mask fixes a point; NULL if k is 1 everywhere */
    uint16_t *labels;     /* with a mask: where a fixed point's value is in the table of labels */
} ts_grid;

typedef struct {
    int64_t at[TS_GRID_AXES];
    int64_t index; /* in a patch */
} ts_grid_point;

TS_SHARED bool ts_wall_is_fixed(const ts_wall *wall) {
    return wall->kind == TS_WALL_OF_GRID || wall->kind == TS_WALL_FIXED;
}

TS_SHARED bool ts_axis_is_periodic(const ts_grid_axis *axis) {
    return axis->walls[0].kind == TS_WALL_PERIODIC;
}

/* The side of the wall that an index lies on, or -1. A periodic axis has no such points. */
TS_SHARED int ts_axis_side(const ts_grid_axis *axis, int64_t at) {
    return ts_axis_is_periodic(axis) ? -1 : at == 0 ? 0 : at == axis->size - 1 ? 1 : -1;
}

/* The weight of the link before (side 0) or after a point, where k is 1. */
TS_SHARED double ts_axis_link(const ts_grid_axis *axis, int64_t at, int side) {
    int wall = ts_axis_side(axis, at);
    return wall < 0 ? axis->coupling : wall == side ? 0 : 2 * axis->coupling;
}

TS_SHARED double ts_axis_inflow(const ts_grid_axis *axis, int64_t at) {
    int side = ts_axis_side(axis, at);
    return side >= 0 && axis->walls[side].kind == TS_WALL_FLUX ? axis->walls[side].value : 0;
}

/* Of two values that are not negative. It is exact where they are equal, and cannot underflow. */
TS_SHARED double ts_harmonic_mean(double a, double b) {
    double low = a < b ? a : b, high = a < b ? b : a;
#ifdef __CUDA_ARCH__
    if (low == high || low == 0) /* as most links of a segmented image are */
        return low;
#endif
    return low * (2 * high / (high > 0 ? a + b : 1));
}

TS_SHARED int64_t ts_grid_stride(const ts_grid *grid, int axis) {
    return axis == 2 ? 1 : grid->stored[2].count * (axis == 1 ? 1 : grid->stored[1].count);
}

TS_SHARED ts_grid_point ts_grid_point_at(const ts_grid *grid, int64_t plane, int64_t row,
                                         int64_t column) {
    ts_grid_point point = {{plane, row, column}, 0};
    for (int axis = 0; axis < TS_GRID_AXES; axis++)
        point.index += (point.at[axis] - grid->stored[axis].start) * ts_grid_stride(grid, axis);
    return point;
}

/* The index of the other end of a link whose weight is not 0. Across a periodic wall that is a
 * ghost point if there is one, and else the point at the opposite wall. */
TS_SHARED int64_t ts_grid_neighbour(const ts_grid *grid, const ts_grid_point *point, int axis,
                                    int side) {
    int64_t step = 2 * side - 1, to = point->at[axis] + step, size = grid->axes[axis].size;
    bool has_ghost = axis == 0 && ts_range_has(grid->stored[0], to);
    if ((to < 0 || to == size) && !has_ghost)
        step *= 1 - size;
    return point->index + step * ts_grid_stride(grid, axis);
}

TS_SHARED double ts_grid_conductivity(const ts_grid *grid, int64_t index) {
    return grid->conductivity ? fabs(grid->conductivity[index]) : 1;
}

TS_SHARED bool ts_grid_is_masked(const ts_grid *grid, int64_t index) {
    return grid->conductivity && grid->conductivity[index] < 0;
}

/* The weight of a link, and in *other the index of its far end. */
TS_SHARED double ts_grid_link(const ts_grid *grid, const ts_grid_point *point, int axis, int side,
                              int64_t *other) {
    double weight = ts_axis_link(&grid->axes[axis], point->at[axis], side);
    *other = weight > 0 ? ts_grid_neighbour(grid, point, axis, side) : point->index;
    return weight * ts_harmonic_mean(ts_grid_conductivity(grid, point->index),
                                     ts_grid_conductivity(grid, *other));
}

/* Walls are numbered 2 * axis + side. Gives the fixed wall of that axis which has the index, or
 * -1. */
TS_SHARED int ts_grid_fixed_wall(const ts_grid *grid, int axis, int64_t at) {
    int side = ts_axis_side(&grid->axes[axis], at);
    return side >= 0 && ts_wall_is_fixed(&grid->axes[axis].walls[side]) ? 2 * axis + side : -1;
}

/* The fixed wall that owns a point, or -1. The later axis owns an edge. */
TS_SHARED int ts_grid_owner(const ts_grid *grid, const ts_grid_point *point) {
    int owner = -1;
    for (int axis = 0; axis < TS_GRID_AXES; axis++)
        owner = (int)ts_max(owner, ts_grid_fixed_wall(grid, axis, point->at[axis]));
    return owner;
}

TS_SHARED bool ts_grid_is_fixed(const ts_grid *grid, const ts_grid_point *point) {
    return ts_grid_is_masked(grid, point->index) || ts_grid_owner(grid, point) >= 0;
}

/* Whether the far end of a link of a point that is not fixed is. */
TS_SHARED bool ts_grid_ends_fixed(const ts_grid *grid, const ts_grid_point *point, int axis,
                                  int side, int64_t other) {
    return ts_grid_is_masked(grid, other) ||
           ts_grid_fixed_wall(grid, axis, point->at[axis] + 2 * side - 1) >= 0;
}

/* Whether neither a point nor any of its neighbours is at the end of an axis. */
TS_SHARED bool ts_grid_is_inside(const ts_grid *grid, const ts_grid_point *point) {
    bool is_inside = true;
    for (int axis = 0; axis < TS_GRID_AXES; axis++) {
        int64_t at = point->at[axis], size = grid->axes[axis].size;
        is_inside &= (size == 1) | ((at >= 2) & (at < size - 2));
    }
    return is_inside;
}

TS_SHARED double ts_grid_volume(const ts_grid *grid, const ts_grid_point *point) {
    double volume = 1;
    for (int axis = 0; axis < TS_GRID_AXES; axis++)
        volume *= ts_axis_side(&grid->axes[axis], point->at[axis]) < 0 ? 1 : 0.5;
    return volume;
}

TS_SHARED double ts_grid_value(const ts_grid *grid, int64_t index) {
    return ts_real_is_single(grid->dtype) ? ((const float *)grid->values)[index]
                                          : ((const double *)grid->values)[index];
}

TS_SHARED double ts_grid_load(const ts_grid *grid, int64_t index) {
    return !grid->load                      ? 0
           : ts_real_is_single(grid->dtype) ? ((const float *)grid->load)[index]
                                            : ((const double *)grid->load)[index];
}
