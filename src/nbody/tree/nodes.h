/* The moments of nodes, and when a walk opens one. For the host and the GPU. */
#pragma once

#include "core/atomics.h"
#include "nbody/tree/series.h"

TS_SHARED double ts_larger(double a, double b) {
    return a > b ? a : b;
}

TS_SHARED double ts_not_negative(double value) {
    return ts_real_from_bits(ts_real_to_bits(value) >> 63 ? 0 : ts_real_to_bits(value));
}

TS_SHARED double ts_node_spread(const ts_node *node) {
    return node->moments[0] + node->moments[1] + node->moments[2];
}

/* The mean of distance^3 is at most the root of the product of the means of distance^2 and of
 * distance^4, the `fourth`. The moments of a very large node would overflow in f32. */
TS_SHARED void ts_node_set_error(ts_node *node, double fourth) {
    double spread = ts_node_spread(node);
    node->error = spread < 0x1p120 && fourth < (double)INFINITY
                      ? node->centre.mass * sqrt(spread * fourth)
                      : (double)INFINITY;
}

TS_SHARED double ts_node_fourth(const ts_node *node) {
    double third = node->error / node->centre.mass, spread = ts_node_spread(node);
    return spread > 0 ? third * (third / spread) : third;
}

TS_SHARED void ts_node_extend(ts_node *node, int axis, double below, double above) {
    const double upwards = 1 + 0x1p-22; /* against the rounding */
    node->extents[0][axis] = (float)ts_larger(node->extents[0][axis], below * upwards);
    node->extents[1][axis] = (float)ts_larger(node->extents[1][axis], above * upwards);
}

/* Sets all but its place in the tree. The centre is found relative to the first point, so that
 * coincident bodies get an extent of 0. */
TS_SHARED ts_node ts_node_of_points(const ts_point *points, int count) {
    ts_node node = {{{0, 0, 0}, 0}, 0, 0, 0, 0, 0, {{0, 0, 0}, {0, 0, 0}}, {0, 0, 0, 0, 0, 0}};
    for (int i = 0; i < count; i++) {
        node.centre.mass += points[i].mass;
        for (int axis = 0; axis < 3; axis++)
            node.centre.at[axis] += points[i].mass * (points[i].at[axis] - points->at[axis]);
    }
    if (node.centre.mass == 0)
        return node;
    double fourth = 0;
    for (int axis = 0; axis < 3; axis++)
        node.centre.at[axis] = points->at[axis] + node.centre.at[axis] / node.centre.mass;
    for (int i = 0; i < count; i++) {
        double apart[3], square = 0, share = points[i].mass / node.centre.mass;
        for (int axis = 0; axis < 3; axis++) {
            apart[axis] = points[i].at[axis] - node.centre.at[axis];
            square += apart[axis] * apart[axis];
        }
        for (int m = 0; m < 6; m++)
            node.moments[m] += share * apart[ts_moment_row(m)] * apart[ts_moment_column(m)];
        fourth += share * square * square;
        for (int axis = 0; share > 0 && axis < 3; axis++)
            ts_node_extend(&node, axis, -apart[axis], apart[axis]);
    }
    ts_node_set_error(&node, fourth);
    return node;
}

/* Takes a child into its parent, whose centre is set. Returns its part of the parent's `fourth`,
 * without the term of odd order. */
TS_SHARED double ts_node_take_child(ts_node *node, const ts_node *child) {
    double apart[3], square = 0, along = 0, share = child->centre.mass / node->centre.mass;
    for (int axis = 0; axis < 3; axis++) {
        apart[axis] = child->centre.at[axis] - node->centre.at[axis];
        square += apart[axis] * apart[axis];
        ts_node_extend(node, axis, child->extents[0][axis] - apart[axis],
                       child->extents[1][axis] + apart[axis]);
    }
    for (int m = 0; m < 6; m++) {
        double product = apart[ts_moment_row(m)] * apart[ts_moment_column(m)];
        node->moments[m] += share * (child->moments[m] + product);
        along += (m < 3 ? 1 : 2) * child->moments[m] * product;
    }
    return share *
           (ts_node_fourth(child) + square * (2 * ts_node_spread(child) + square) + 4 * along);
}

/* Sets all but the link. */
TS_SHARED ts_node ts_node_of_children(const ts_node *left, const ts_node *right) {
    ts_node node = left->centre.mass > 0 ? *left : *right;
    node.first = left->first;
    node.count = left->count + right->count;
    if (left->centre.mass == 0 || right->centre.mass == 0)
        return node;
    node.centre.mass += right->centre.mass;
    for (int axis = 0; axis < 3; axis++)
        node.centre.at[axis] += (right->centre.at[axis] - left->centre.at[axis]) *
                                (right->centre.mass / node.centre.mass);
    for (int m = 0; m < 6; m++)
        node.moments[m] = node.extents[m / 3][m % 3] = 0;
    double fourth = ts_node_take_child(&node, left);
    ts_node_set_error(&node, fourth + ts_node_take_child(&node, right));
    if (left->softening != right->softening)
        node.error = INFINITY;
    return node;
}

/* A node's error may also be at most so many times its own pull, a bound that is seldom near. That
 * alone decides the first walk. */
#define TS_LARGEST_SHARE 4

/* The square of the largest `error` with which a node may be taken whole. What its series leaves
 * out pulls with up to about error / (r^3 g^2), where r is the distance of its centre, and g that
 * of its nearest body. Both are softened, as the series is that of the softened potential. The
 * error of the potential is r times that.
 *
 * Every operation here is monotonic, so a larger box or margin, or a lower tolerance or softening,
 * opens no fewer nodes. */
TS_SHARED double ts_node_allowance(const ts_tree *tree, const ts_node *node,
                                   const ts_targets *targets) {
    double far = ts_larger(targets->softening, tree->units.softenings.squares[node->softening]);
    double near = far; /* the squares of r and g */
    for (int axis = 0; axis < 3; axis++) {
        double above = targets->low[axis] - node->centre.at[axis];
        double below = node->centre.at[axis] - targets->high[axis];
        bool is_above = above > below;
        double to_centre = ts_not_negative(is_above ? above : below);
        double to_edge = ts_not_negative(
            to_centre - (double)(is_above ? node->extents[1][axis] : node->extents[0][axis]));
        far += to_centre * to_centre;
        near += to_edge * to_edge;
    }
    if (far < targets->margin * targets->margin) /* only points have remainders */
        return -1;
    double by_share = TS_LARGEST_SHARE * node->centre.mass;
    double by_tolerance = targets->tolerance * targets->tolerance * far *
                          (tree->goal == TS_WALK_POTENTIALS ? 1 : far);
    return (by_tolerance < by_share * by_share ? by_tolerance : by_share * by_share) * far * near *
           near;
}

/* For a node with mass. A single body is opened, as a point costs less than a node. */
TS_SHARED bool ts_node_is_near(const ts_node *node, double allowance) {
    return node->count == 1 || node->error == (double)INFINITY ||
           node->error * node->error > allowance;
}

/* A group as it walks. It has `count` bodies from `first` on, along the curve. */
typedef struct {
    ts_targets targets;
    double middle[3], radius; /* of its box */
    double series_error;      /* what its series adds to a node's `error`, for each unit of mass */
    uint32_t first, count;
} ts_walker;

/* Most nodes stay far below their `error`, as their halves cancel. The series' error is no such
 * overestimate, and so counts double. */
TS_SHARED ts_walker ts_walker_of(const ts_tree *tree, int64_t group, ts_range bodies) {
    ts_walker self = {tree->groups[group],   {0, 0, 0}, 0, 0, tree->first + (uint32_t)bodies.start,
                      (uint32_t)bodies.count};
    double half[3];
    for (int axis = 0; axis < 3; axis++) {
        half[axis] = self.targets.high[axis] / 2 - self.targets.low[axis] / 2;
        self.middle[axis] = self.targets.low[axis] + half[axis];
    }
    self.radius = ts_vector_length(half);
    self.series_error = 2 * self.radius * self.radius * self.radius;
    return self;
}

/* A node that is taken pulls on each body by itself, and a far one through the group's series. */
typedef enum { TS_NODE_SKIPPED, TS_NODE_FAR, TS_NODE_TAKEN, TS_NODE_OPENED } ts_verdict;

/* The pull of the group's bodies on each other is summed separately. */
TS_SHARED ts_verdict ts_node_judge(const ts_tree *tree, const ts_node *node,
                                   const ts_walker *group) {
    double allowance = ts_node_allowance(tree, node, &group->targets);
    double with_series = node->error + node->centre.mass * group->series_error;
    if (node->centre.mass == 0 || (node->first == group->first && node->count == group->count))
        return TS_NODE_SKIPPED;
    if (group->first - node->first < node->count || ts_node_is_near(node, allowance))
        return TS_NODE_OPENED;
    return with_series * with_series < allowance ? TS_NODE_FAR : TS_NODE_TAKEN;
}

/* The sorted bodies of a piece. */
TS_SHARED ts_range ts_tree_piece(const ts_tree *tree, int cut, int64_t piece) {
    return ts_range_between(tree->starts[cut][piece], piece + 1 < tree->pieces[cut]
                                                          ? tree->starts[cut][piece + 1]
                                                          : tree->count);
}

/* For each body of a group, in pairs of bodies. Finding a node takes as long as about 48 of those,
 * once for the group, and its pull on a body takes two. */
TS_SHARED int64_t ts_walk_work(const ts_walker *group, int64_t far, int64_t taken, int64_t points) {
    return 48 * (far + taken) / group->count + 2 * taken + points;
}

/* The upper end of a bin. */
TS_SHARED double ts_error_of_bin(int bin) {
    return ts_real_from_bits(ts_real_to_bits(1.0 / 16) + ((uint64_t)(bin + 1) << 49));
}

TS_SHARED void ts_tree_count_error(const ts_tree *tree, const ts_body *body, const double *finer) {
    double off[3];
    for (int axis = 0; axis < 3; axis++)
        off[axis] = body->acceleration[axis] / tree->units.acceleration - finer[axis];
    double error = ts_vector_length(off) / ts_vector_length(finer) / tree->accuracy;
    int64_t bin = error > 1.0 / 16
                      ? (int64_t)((ts_real_to_bits(error) - ts_real_to_bits(1.0 / 16)) >> 49)
                      : 0;
    ts_atomic_tally(&tree->findings->counts.errors[ts_min(bin, TS_ERROR_BINS - 1)], 1);
}

/* `sums` are the acceleration and minus the potential of the sorted body number `i`, without the
 * group's series. */
TS_SHARED void ts_tree_deliver(const ts_tree *tree, const ts_walker *group, const double *series,
                               int64_t i, double *sums, int64_t work) {
    double at[3], per_radius = group->radius > 0 ? 1 / group->radius : 0;
    for (int axis = 0; axis < 3; axis++)
        at[axis] = (tree->points[i].at[axis] - group->middle[axis]) * per_radius;
    ts_series_add_value(series, group->radius, at, sums);
    ts_body *body = &tree->bodies[tree->slots[i]];
    if (tree->goal == TS_WALK_AUDIT) {
        ts_tree_count_error(tree, body, sums);
        return;
    }
    double pull = ts_vector_length(sums);
    tree->scales[i] = (float)(tree->goal == TS_WALK_POTENTIALS ? sums[3] : pull);
    if (body->fault != 0)
        return;
    if (tree->goal == TS_WALK_POTENTIALS) {
        body->potential = -sums[3] * tree->units.potential;
        return;
    }
    for (int axis = 0; axis < 3; axis++)
        body->acceleration[axis] = sums[axis] * tree->units.acceleration;
    body->tree.pull = pull;
    body->tree.work = (double)work;
}
