/* The moments of nodes, and when a walk opens one. For the host and the GPU. */
#pragma once

#include "nbody/tree/kernels.h"

TS_SHARED double ts_larger(double a, double b) {
    return a > b ? a : b;
}

/* The axes of a node's moment number `m`. */
TS_SHARED int ts_moment_row(int m) {
    return m < 3 ? m : m / 5;
}

TS_SHARED int ts_moment_column(int m) {
    return m < 3 ? m : m == 3 ? 1 : 2;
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

/* Whether a node with mass is too near to be taken whole. What its series leaves out pulls with up
 * to about error / (r^3 g^2), where r is the distance of its centre, and g that of its nearest
 * body. Both are softened, as the series is that of the softened potential. The error of the
 * potential is r times that.
 *
 * Every operation here is monotonic, so a larger box, or a lower tolerance or softening, opens no
 * fewer nodes. A single body is opened, as a point costs less than a node. */
TS_SHARED bool ts_node_is_near(const ts_tree *tree, const ts_node *node,
                               const ts_targets *targets) {
    double far = ts_larger(targets->softening, tree->units.softenings.squares[node->softening]);
    double near = far; /* the squares of r and g */
    for (int axis = 0; axis < 3; axis++) {
        double above = targets->low[axis] - node->centre.at[axis];
        double below = node->centre.at[axis] - targets->high[axis];
        double to_centre = ts_larger(ts_larger(above, below), 0);
        double to_edge =
            ts_larger(ts_larger(above - node->extents[1][axis], below - node->extents[0][axis]), 0);
        far += to_centre * to_centre;
        near += to_edge * to_edge;
    }
    double by_share = TS_LARGEST_SHARE * node->centre.mass;
    double by_tolerance =
        targets->tolerance * targets->tolerance * far * (tree->finds_potentials ? 1 : far);
    return node->count == 1 || node->error == (double)INFINITY ||
           node->error * node->error > fmin(by_tolerance, by_share * by_share) * far * near * near;
}

typedef enum { TS_NODE_SKIPPED, TS_NODE_TAKEN, TS_NODE_OPENED } ts_verdict;

/* The group has `count` bodies from `first` on, along the curve. Their pull on each other is summed
 * separately. */
TS_SHARED ts_verdict ts_node_judge(const ts_tree *tree, const ts_node *node,
                                   const ts_targets *group, uint32_t first, uint32_t count) {
    if (node->centre.mass == 0 || (node->first == first && node->count == count))
        return TS_NODE_SKIPPED;
    bool holds_group = first - node->first < node->count;
    return holds_group || ts_node_is_near(tree, node, group) ? TS_NODE_OPENED : TS_NODE_TAKEN;
}

/* The sorted bodies of a piece. */
TS_SHARED ts_range ts_tree_piece(const ts_tree *tree, int cut, int64_t piece) {
    return ts_range_between(tree->starts[cut][piece], piece + 1 < tree->pieces[cut]
                                                          ? tree->starts[cut][piece + 1]
                                                          : tree->count);
}

/* In pairs of bodies; a node costs about two. */
TS_SHARED int64_t ts_walk_work(int64_t nodes, int64_t pairs) {
    return 2 * nodes + pairs;
}

/* `sums` are the acceleration and minus the potential of the sorted body number `i`. */
TS_SHARED void ts_tree_deliver(const ts_tree *tree, int64_t i, const double *sums, int64_t work) {
    ts_body *body = &tree->bodies[tree->slots[i]];
    double pull = ts_vector_length(sums);
    tree->scales[i] = (float)(tree->finds_potentials ? sums[3] : pull);
    if (body->fault != 0)
        return;
    if (tree->finds_potentials) {
        body->potential = -sums[3] * tree->units.potential;
        return;
    }
    for (int axis = 0; axis < 3; axis++)
        body->acceleration[axis] = sums[axis] * tree->units.acceleration;
    body->tree.pull = pull;
    body->tree.work = (double)work;
}
