#include "poisson/plain/plan.h"

#include <stdlib.h>

#include "poisson/kernels.h"

/* An upper bound on the length of a level's blocks along an axis, at that stride. */
static int64_t longest_block(const ts_laplace_plan *plan, int level, int stride, int axis) {
    int64_t finest =
        ts_blocks_range(&plan->blocks, axis, 0).count * ts_min(stride, plan->blocks.parts[axis]);
    return ts_min(level ? (finest >> level) + 3 : finest, plan->levels[level].shape.size[axis]);
}

static void add_level(ts_laplace_plan *plan) {
    int level = plan->level_count++, stride = plan->levels[level - 1].stride;
    plan->levels[level].shape.axes = 2;
    for (int axis = 0; axis < 2; axis++) {
        int64_t interior = plan->levels[level - 1].shape.size[axis] - 2;
        plan->levels[level].shape.size[axis] = interior / 2 + 2;
        plan->levels[level].gap[axis] =
            (plan->levels[level - 1].gap[axis] + (double)(interior % 2)) / 2;
    }
    while (stride < ts_max(plan->blocks.parts[0], plan->blocks.parts[1]) &&
           longest_block(plan, level, stride, 0) * longest_block(plan, level, stride, 1) <
               plan->problem.least_block)
        stride *= 2;
    plan->levels[level].stride = stride;
}

ts_laplace_plan ts_laplace_plan_make(const ts_laplace_problem *problem) {
    ts_laplace_plan plan = {*problem, ts_blocks_make(&problem->shape, problem->ranks, NULL), 1,
                            .levels = {{problem->shape, {1, 1}, 1}}};
    while (problem->has_coarser_levels &&
           !ts_multigrid_is_coarsest(&plan.levels[plan.level_count - 1].shape))
        add_level(&plan);
    return plan;
}

/* Where the blocks at a coordinate start. */
static int64_t cut(const ts_laplace_plan *plan, int level, int axis, int coordinate) {
    int64_t size = plan->levels[level].shape.size[axis];
    if (coordinate >= plan->blocks.parts[axis])
        return size;
    int64_t finest = ts_blocks_range(&plan->blocks, axis, coordinate).start;
    return ts_min(ts_ceil_div(finest, (int64_t)1 << level), size);
}

static ts_box block(const ts_laplace_plan *plan, int level, int stride, int rank) {
    ts_box box = {.axes = 2};
    for (int axis = 0; axis < 2; axis++) {
        int at = ts_blocks_coordinate(&plan->blocks, rank, axis);
        if (at % stride == 0)
            box.range[axis] =
                ts_range_between(cut(plan, level, axis, at), cut(plan, level, axis, at + stride));
    }
    return box;
}

static ts_box interpolated(const ts_laplace_plan *plan, int level, int rank) {
    ts_box box = {.axes = 2};
    ts_box fine = level ? ts_laplace_box(plan, level - 1, rank, TS_LAPLACE_AROUND) : box;
    for (int axis = 0; ts_box_elements(&fine) > 0 && axis < 2; axis++)
        box.range[axis] = ts_range_between(
            fine.range[axis].start / 2,
            ts_min(ts_range_end(fine.range[axis]) / 2 + 1, plan->levels[level].shape.size[axis]));
    return box;
}

ts_box ts_laplace_box(const ts_laplace_plan *plan, int level, int rank, ts_laplace_part part) {
    if (part == TS_LAPLACE_INTERPOLATED)
        return interpolated(plan, level, rank);
    int stride = plan->levels[part == TS_LAPLACE_RESTRICTED && level ? level - 1 : level].stride;
    ts_box box = block(plan, level, stride, rank);
    if (part == TS_LAPLACE_OWN || part == TS_LAPLACE_RESTRICTED)
        return box;
    box = ts_halo_around(&box, &plan->levels[level].shape, plan->problem.depth);
    if (part == TS_LAPLACE_AROUND)
        return box;
    ts_box written = ts_laplace_box(plan, level, rank, TS_LAPLACE_RESTRICTED);
    ts_box read = interpolated(plan, level, rank);
    box = ts_box_hull(&box, &written);
    box = ts_box_hull(&box, &read);
    return ts_halo_storage(&box);
}

ts_route ts_laplace_route(const ts_laplace_plan *plan, int level, int rank, int which) {
    static const ts_laplace_part ends[TS_LAPLACE_ROUTES][2] = {
        {TS_LAPLACE_OWN, TS_LAPLACE_AROUND},
        {TS_LAPLACE_RESTRICTED, TS_LAPLACE_AROUND},
        {TS_LAPLACE_OWN, TS_LAPLACE_INTERPOLATED}};
    int ranks = level == 0 && which != TS_LAPLACE_SIDEWAYS ? 0 : plan->problem.ranks;
    ts_box *has = ts_calloc(2 * ranks, sizeof *has), *wants = has + ranks;
    for (int peer = 0; peer < ranks; peer++) {
        has[peer] = ts_laplace_box(plan, level, peer, ends[which][0]);
        wants[peer] = ts_laplace_box(plan, level, peer, ends[which][1]);
    }
    ts_route route = ts_route_make(has, wants, ranks, rank, NULL);
    free(has);
    return route;
}

/* Along an axis, how many indices a block receives, and how many it sends if each is counted for
 * every block that wants it; its own are included. A halo may span several short blocks. */
static double spread(const ts_laplace_plan *plan, int level, int stride, int axis) {
    int64_t length = longest_block(plan, level, stride, axis), depth = plan->problem.depth;
    int64_t blocks = ts_ceil_div(plan->blocks.parts[axis], stride);
    int64_t shortest = (ts_blocks_range(&plan->blocks, axis, 0).count - 1) * stride >> level;
    int64_t wanted = ts_min(length + 2 * depth, plan->levels[level].shape.size[axis]);
    if (shortest >= depth)
        return (double)(length + ts_min(blocks - 1, 2) * depth);
    int64_t takers = ts_min(blocks, 1 + 2 * ts_ceil_div(depth, ts_max(shortest, 1)));
    return (double)ts_max(length * takers, wanted);
}

static double level_elements(const ts_laplace_plan *plan, int level) {
    int stride = plan->levels[level].stride, finer = plan->levels[level ? level - 1 : 0].stride;
    double own = 1, with_halo = 1, gathered = 1;
    ts_box stored = {.axes = 2};
    for (int axis = 0; axis < 2; axis++) {
        int64_t length = longest_block(plan, level, stride, axis);
        bool is_cut = plan->blocks.parts[axis] > stride;
        own *= (double)length;
        with_halo *= spread(plan, level, stride, axis);
        gathered *= spread(plan, level, finer, axis) *
                    (double)ts_ceil_div(ts_min(stride, plan->blocks.parts[axis]), finer);
        stored.range[axis] = (ts_range){is_cut ? TS_PATCH_WIDE_ALIGNMENT - 1 : 0,
                                        length + (is_cut ? 2 * plan->problem.depth : 0)};
    }
    stored = ts_halo_storage(&stored);
    int patches = level || plan->problem.has_source ? 3 : 2;
    /* Each route that has messages sends a halo and receives one. */
    double messages = 2 * (level ? TS_LAPLACE_ROUTES : 1) * (with_halo - own) +
                      (stride > finer ? 2 * gathered : 0);
    return patches * (double)stored.range[0].count * (double)stored.range[1].count + messages;
}

int64_t ts_laplace_bytes(const ts_laplace_plan *plan) {
    double elements = 0;
    for (int level = 0; level < plan->level_count; level++)
        elements += level_elements(plan, level);
    return (int64_t)elements * ts_dtype_size(plan->problem.dtype);
}

int ts_laplace_ranks_needed(const ts_laplace_problem *problem, int64_t memory, int most) {
    ts_laplace_problem trial = *problem;
    trial.ranks = 1;
    ts_laplace_plan plan = ts_laplace_plan_make(&trial);
    /* Padding aside, ranks together need more than one alone. Long searches take longer strides. */
    int64_t ranks = ts_max(ts_laplace_bytes(&plan) / 4 / memory, 1);
    for (; ranks <= most; ranks += 1 + ranks / 1024) {
        trial.ranks = (int)ranks;
        plan = ts_laplace_plan_make(&trial);
        if (ts_laplace_bytes(&plan) <= memory)
            return trial.ranks;
    }
    return 0;
}
