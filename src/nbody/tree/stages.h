/* The tree code's work on one body, node or piece, for the host and the GPU. All items of a stage
 * run at once. Only the places of exported nodes depend on their order. */
#pragma once

#include "nbody/tree/nodes.h"

/* ---- Sorting, and moving bodies between ranks */

TS_SHARED ts_key ts_tree_key_at(const ts_tree *tree, int64_t slot) {
    const ts_body *body = &tree->bodies[slot];
    int64_t index = (int64_t)body->tree.index;
    ts_key by_index = {{(uint64_t)index, 0, 0}};
    return tree->is_by_index ? by_index
                             : ts_key_of(body, ts_softening_class(&tree->units.softenings, index));
}

TS_SHARED void ts_stage_key(const ts_tree *tree, int64_t slot) {
    ts_sort_item item = {ts_tree_key_at(tree, slot).words[0], (uint64_t)slot};
    tree->items[slot] = item;
}

/* For each body, and one more. */
TS_SHARED void ts_stage_weigh(const ts_tree *tree, int64_t i) {
    if (i < tree->count)
        tree->slots[i] = (uint32_t)tree->items[i].slot;
    tree->work_before[i] = i < tree->count ? (int64_t)tree->bodies[tree->slots[i]].tree.work : 0;
}

TS_SHARED void ts_stage_locate(const ts_tree *tree, int64_t probe) {
    int64_t low = 0, high = tree->count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (ts_key_precedes(ts_tree_key_at(tree, tree->slots[middle]), tree->probes[probe]))
            low = middle + 1;
        else
            high = middle;
    }
    ts_position position = {low, tree->work_before[low]};
    tree->positions[probe] = position;
}

enum { TS_BODY_NUMBERS = sizeof(ts_body) / sizeof(double), TS_POINT_NUMBERS = 4 };

TS_SHARED void ts_stage_send(const ts_tree *tree, int64_t i) {
    const double *from = (const double *)&tree->bodies[tree->slots[i]] + tree->column;
    for (int c = 0; c < TS_POINT_NUMBERS; c++)
        ((double *)&tree->points[i])[c] = tree->column + c < TS_BODY_NUMBERS ? from[c] : 0;
}

TS_SHARED void ts_stage_receive(const ts_tree *tree, int64_t slot) {
    double *to = (double *)&tree->bodies[slot] + tree->column;
    for (int c = 0; c < TS_POINT_NUMBERS && tree->column + c < TS_BODY_NUMBERS; c++)
        to[c] = ((const double *)&tree->arrived[slot])[c];
}

/* ---- Building */

TS_SHARED void ts_stage_gather(const ts_tree *tree, int64_t i) {
    ts_sort_item item = tree->items[i], before = tree->items[i > 0 ? i - 1 : 0];
    const ts_body *body = &tree->bodies[item.slot];
    double scale = tree->units.per_length;
    ts_point point = {
        {body->position[0] * scale, body->position[1] * scale, body->position[2] * scale},
        body->mass * tree->units.per_mass};
    tree->points[i] = point;
    tree->slots[i] = (uint32_t)item.slot;
    tree->scales[i] = tree->goal == TS_WALK_POTENTIALS ? INFINITY : (float)body->tree.pull;
    if (item.word != before.word)
        tree->levels[i] = (uint8_t)(1 + ts_leading_zeros(item.word ^ before.word));
    else if (i > 0)
        tree->levels[i] = (uint8_t)ts_key_level(ts_tree_key_at(tree, (int64_t)item.slot),
                                                ts_tree_key_at(tree, (int64_t)before.slot));
    if (i == 0)
        tree->findings->ends[0] = ts_tree_key_at(tree, (int64_t)item.slot);
    if (i + 1 == tree->count)
        tree->findings->ends[1] = ts_tree_key_at(tree, (int64_t)item.slot);
}

TS_SHARED int ts_tree_level(const ts_tree *tree, int64_t boundary) {
    return boundary == 0             ? tree->end_levels[0]
           : boundary == tree->count ? tree->end_levels[1]
                                     : tree->levels[boundary];
}

/* A body starts a piece if the node that splits before it is too large for one. A node that reaches
 * into another rank is larger than a group. */
TS_SHARED void ts_stage_mark(const ts_tree *tree, int64_t i) {
    int level = ts_tree_level(tree, i), most = tree->most[TS_CUTS - 1], marks = 0;
    int32_t start = (int32_t)i - 1, end = (int32_t)i + 1;
    bool starts_all = i == 0 || level <= TS_KEY_CUBE_BITS;
    while (!starts_all && end - start <= most && start > 0 && tree->levels[start] > level)
        start--;
    while (!starts_all && end - start <= most && end < tree->count && tree->levels[end] > level)
        end++;
    starts_all |= (start == 0 && tree->end_levels[0] > level) ||
                  (end == tree->count && tree->end_levels[1] > level);
    for (int cut = 0; cut < TS_CUTS; cut++)
        marks += starts_all || end - start > tree->most[cut];
    tree->marks[i] = (uint8_t)marks;
}

/* The level of the boundary before a leaf, or for the top of the tree before a branch. */
TS_SHARED int ts_tree_split_level(const ts_tree *tree, bool is_top, int32_t split) {
    if (is_top)
        return split < tree->branch_count ? tree->branches[split].level : 0;
    return ts_tree_level(tree, split < tree->pieces[TS_LEAVES] ? tree->starts[TS_LEAVES][split]
                                                               : tree->count);
}

/* Puts a leaf or a branch in its place. Of two children, the one that comes second goes on with
 * their parent. */
TS_SHARED void ts_tree_climb(const ts_tree *tree, bool is_top, int32_t number, ts_node node) {
    int32_t start = number, end = number + 1, base = is_top ? tree->top : 0;
    while (true) {
        bool is_left =
            ts_tree_split_level(tree, is_top, end) > ts_tree_split_level(tree, is_top, start);
        int32_t split = is_left ? end : start, link = base + 2 * split;
        tree->nodes[link + !is_left] = node;
        int32_t other = ts_atomic_exchange(&tree->meetings[split], 1 + (is_left ? start : end));
        if (other == 0)
            return;
        tree->meetings[split] = -1;
        start = is_left ? start : other - 1;
        end = is_left ? other - 1 : end;
        node = ts_node_of_children(&tree->nodes[link], &tree->nodes[link + 1]);
        node.link = link;
    }
}

TS_SHARED int ts_tree_class_at(const ts_tree *tree, int64_t i) {
    const ts_softenings *all = &tree->units.softenings;
    return all->runs == 1
               ? 0
               : ts_softening_class(all, (int64_t)tree->bodies[tree->slots[i]].tree.index);
}

TS_SHARED void ts_stage_leaf(const ts_tree *tree, int64_t leaf) {
    ts_range bodies = ts_tree_piece(tree, TS_LEAVES, leaf);
    ts_node node = ts_node_of_points(tree->points + bodies.start, (int)bodies.count);
    node.first = tree->first + (uint32_t)bodies.start;
    node.count = (uint32_t)bodies.count;
    node.link = ~(int32_t)bodies.start;
    node.softening = ts_tree_class_at(tree, bodies.start);
    ts_tree_climb(tree, false, (int32_t)leaf, node);
}

/* A child whose sibling has not come is a branch. */
TS_SHARED void ts_stage_branch(const ts_tree *tree, int64_t split) {
    int32_t far_end = tree->meetings[split] - 1;
    if (far_end < 0)
        return;
    ts_branch branch = {(int32_t)(2 * split + (far_end > split)),
                        ts_tree_split_level(tree, false, (int32_t)ts_min(split, far_end))};
    tree->findings->branches[ts_atomic_add(&tree->findings->branch_count, 1)] = branch;
}

TS_SHARED void ts_stage_top(const ts_tree *tree, int64_t branch) {
    if (branch == 0) /* the root's sibling */
        tree->nodes[tree->top] = ts_node_of_points(tree->points, 0);
    ts_tree_climb(tree, true, (int32_t)branch, tree->nodes[tree->branches[branch].slot]);
}

/* ---- Groups */

TS_SHARED double ts_tree_tolerance(const ts_tree *tree, ts_range bodies) {
    float least = INFINITY;
    for (int64_t i = bodies.start; i < ts_range_end(bodies); i++)
        least = tree->scales[i] < least ? tree->scales[i] : least;
    return tree->node_share * (double)least;
}

TS_SHARED void ts_targets_include(ts_targets *targets, const double *low, const double *high) {
    for (int axis = 0; axis < 3; axis++) {
        targets->low[axis] = low[axis] < targets->low[axis] ? low[axis] : targets->low[axis];
        targets->high[axis] = ts_larger(high[axis], targets->high[axis]);
    }
}

TS_SHARED ts_targets ts_no_targets(void) {
    ts_targets none = {
        {INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}, INFINITY, -1, 0};
    return none;
}

TS_SHARED void ts_targets_cover(ts_targets *targets, const ts_targets *other) {
    if (other->tolerance < 0)
        return;
    ts_targets_include(targets, other->low, other->high);
    targets->margin = ts_larger(targets->margin, other->margin);
    targets->softening = fmin(targets->softening, other->softening);
    targets->tolerance =
        targets->tolerance < 0 ? other->tolerance : fmin(targets->tolerance, other->tolerance);
}

TS_SHARED void ts_stage_group(const ts_tree *tree, int64_t number) {
    ts_range bodies = ts_tree_piece(tree, TS_GROUPS, number);
    ts_targets group = ts_no_targets();
    for (int64_t i = bodies.start; i < ts_range_end(bodies); i++) {
        ts_point point = tree->points[i];
        ts_targets_include(&group, point.at, point.at);
    }
    group.softening = tree->units.softenings.squares[ts_tree_class_at(tree, bodies.start)];
    group.tolerance = ts_tree_tolerance(tree, bodies);
    /* Beyond the margin, rounding changes a source's pull by less than a tenth of the accuracy. */
    for (int axis = 0; ts_real_is_single(tree->dtype) && axis < 3; axis++)
        group.margin =
            ts_larger(group.margin, 2e-6 / tree->accuracy * (group.high[axis] - group.low[axis]));
    tree->groups[number] = group;
}

/* A body is short if its scale is below this share of what its group had assumed. */
#define TS_SHORT_PULL 0.7

/* After a walk. A group with a short body gets a new tolerance, and the others none. */
TS_SHARED void ts_stage_review(const ts_tree *tree, int64_t number) {
    ts_targets *group = &tree->groups[number];
    if (group->tolerance < 0)
        return;
    ts_range bodies = ts_tree_piece(tree, TS_GROUPS, number);
    int short_bodies = 0;
    for (int64_t i = bodies.start; i < ts_range_end(bodies); i++)
        short_bodies +=
            tree->node_share * (double)tree->scales[i] < TS_SHORT_PULL * group->tolerance;
    group->tolerance = short_bodies ? ts_tree_tolerance(tree, bodies) : -1;
    if (short_bodies)
        ts_atomic_tally(&tree->findings->counts.short_bodies, short_bodies);
}

/* Gives a new tolerance to all groups, or for an audit to some. */
TS_SHARED void ts_stage_retry(const ts_tree *tree, int64_t number) {
    ts_range bodies = ts_tree_piece(tree, TS_GROUPS, number);
    bool walks = tree->goal != TS_WALK_AUDIT ||
                 ts_digest_bits(tree->first + bodies.start, 0) % (uint64_t)tree->audit_share == 0;
    tree->groups[number].tolerance = walks ? ts_tree_tolerance(tree, bodies) : -1;
}

/* ---- Exporting what other ranks' groups may open */

TS_SHARED void ts_stage_zone(const ts_tree *tree, int64_t number) {
    ts_range bodies = ts_tree_piece(tree, TS_ZONES, number);
    const int32_t *starts = tree->starts[TS_GROUPS];
    int32_t group = 0;
    for (int32_t step = 1 << 30; step > 0; step /= 2)
        group += step < tree->pieces[TS_GROUPS] - group && starts[group + step] <= bodies.start
                     ? step
                     : 0;
    ts_targets zone = ts_no_targets();
    for (; group < tree->pieces[TS_GROUPS] && starts[group] < ts_range_end(bodies); group++)
        ts_targets_cover(&zone, &tree->groups[group]);
    tree->zones[number] = zone;
}

TS_SHARED bool ts_peer_opens(const ts_tree *tree, const ts_peer *peer, const ts_node *node) {
    const ts_targets *zones = tree->their_zones + peer->first_zone;
    for (int32_t z = 0; node->centre.mass > 0 && z < peer->zone_count;) {
        bool is_near = ts_node_is_near(node, ts_node_allowance(tree, node, &zones[z]));
        bool is_cover = z % (TS_BUNDLE + 1) == 0;
        if (is_near && !is_cover)
            return true;
        z += is_cover && !is_near ? TS_BUNDLE + 1 : 1;
    }
    return false;
}

/* If the peer may open a node, its children or its points go there too. */
TS_SHARED void ts_stage_examine(const ts_tree *tree, int64_t number) {
    ts_export *entry = &tree->exports[number];
    ts_peer *peer = &tree->peers[entry->peer];
    ts_node node = tree->nodes[entry->slot];
    if (!ts_peer_opens(tree, peer, &node))
        return;
    if (node.link < 0) {
        entry->link = ~ts_atomic_add(&peer->points, (int32_t)node.count);
        return;
    }
    entry->link = ts_atomic_add(&peer->nodes, 2);
    ts_export *children = &tree->exports[ts_atomic_add(&tree->findings->export_count, 2)];
    for (int c = 0; c < 2; c++) {
        ts_export child = {node.link + c, entry->peer, entry->link + c, 0};
        children[c] = child;
    }
}

TS_SHARED void ts_stage_pack(const ts_tree *tree, int64_t number) {
    ts_export entry = tree->exports[number];
    const ts_peer *peer = &tree->peers[entry.peer];
    ts_node node = tree->nodes[entry.slot];
    for (int32_t i = 0; entry.link < 0 && i < (int32_t)node.count; i++)
        tree->packed_points[peer->first_point + ~entry.link + i] = tree->points[~node.link + i];
    node.link = entry.link < 0 ? ~(peer->point_base + ~entry.link) : peer->node_base + entry.link;
    tree->packed_nodes[peer->first_node + entry.place] = node;
}

/* ---- For --check */

TS_SHARED void ts_sample_add(const ts_sampling *job, int64_t item) {
    const ts_body *sample = &job->samples[item % job->sample_count];
    const ts_softenings *softenings = &job->units.softenings;
    double own = ts_softening_square(softenings, (int64_t)sample->tree.index);
    int64_t first = item / job->sample_count * TS_SAMPLE_RUN;
    ts_range run = ts_range_between(first, ts_min(first + TS_SAMPLE_RUN, job->body_count));
    ts_sample_sum sum = job->sums[item];
    for (const ts_body *other = job->bodies + run.start; other < job->bodies + ts_range_end(run);
         other++) {
        if (other->tree.index == sample->tree.index)
            continue;
        double apart[3];
        double square = ts_larger(own, ts_softening_square(softenings, (int64_t)other->tree.index));
        for (int axis = 0; axis < 3; axis++) {
            apart[axis] = (other->position[axis] - sample->position[axis]) * job->units.per_length;
            square += apart[axis] * apart[axis];
        }
        double inverse = 1 / sqrt(square), depth = other->mass * job->units.per_mass * inverse;
        sum.potential -= depth;
        for (int axis = 0; axis < 3; axis++) {
            double term = depth * inverse * inverse * apart[axis];
            sum.acceleration[axis] += term;
            sum.sizes += fabs(term);
        }
    }
    job->sums[item] = sum;
}
