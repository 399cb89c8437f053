#include "poisson/general/plan.h"

#include "patterns/partition.h"

/* A preconditioner in f32 loses its grip where the condition number nears 1 / FLT_EPSILON^2. */
static bool is_too_stiff_for_f32(const ts_grid_axis *axes) {
    double stiffest = 0, softest = INFINITY;
    for (const ts_grid_axis *axis = axes; axis < axes + TS_GRID_AXES; axis++) {
        stiffest = fmax(stiffest, axis->coupling);
        if (axis->size > 1)
            softest = fmin(softest, axis->coupling / (double)axis->size / (double)axis->size);
    }
    return stiffest > 1e12 * softest;
}

int64_t ts_general_cells(const ts_general_plan *plan, int level) {
    const int64_t *size = plan->levels[level].size;
    return size[0] * size[1] * size[2];
}

/* Smoothing works only along the axes of the strongest coupling, so a grid is halved only along
 * those. A graph's aggregates see to that themselves. */
static void add_level(ts_general_plan *plan) {
    int level = plan->level_count++;
    plan->levels[level] = plan->levels[level - 1];
    int64_t *size = plan->levels[level].size;
    int *halvings = plan->levels[level].halvings;
    double couplings[TS_GRID_AXES], strongest = 0;
    for (int axis = 0; axis < TS_GRID_AXES; axis++) {
        couplings[axis] = ldexp(plan->problem.axes[axis].coupling, -2 * halvings[axis]);
        strongest = size[axis] > 1 ? fmax(strongest, couplings[axis]) : strongest;
    }
    for (int axis = 0; axis < TS_GRID_AXES; axis++) {
        if (size[axis] > 1 && (plan->has_graphs || couplings[axis] >= 0.45 * strongest)) {
            size[axis] = ts_ceil_div(size[axis], 2);
            halvings[axis]++;
        }
    }
}

static int first_whole_level(const ts_general_plan *plan, int64_t granule) {
    int level = 1;
    while (level < plan->level_count && (int64_t)1 << plan->levels[level].halvings[0] < granule &&
           plan->levels[level].size[0] >= 3 &&
           ts_general_cells(plan, level) > ts_max(plan->problem.least_cells, TS_DENSE_CELLS))
        level++;
    return level;
}

/* A larger granule balances the bands worse, but leaves less that every rank must do. */
static void divide(ts_general_plan *plan) {
    const double COST_OF_WHOLE = 4; /* of a cell, beside one of the finest level */
    ts_range planes = {0, plan->levels[0].size[0]};
    int64_t plane = ts_general_cells(plan, 0) / planes.count;
    double least = INFINITY;
    for (int64_t granule = 2; granule < planes.count; granule *= 2) {
        int whole = first_whole_level(plan, granule);
        double cost =
            (double)(ts_partition(planes, granule, plan->problem.ranks, 0).count * plane) +
            (whole < plan->level_count ? COST_OF_WHOLE * (double)ts_general_cells(plan, whole) : 0);
        if (cost < least) {
            least = cost;
            plan->granule = granule;
            plan->first_whole = whole;
        }
    }
}

ts_general_plan ts_general_plan_make(const ts_general_problem *problem) {
    ts_general_plan plan = {*problem, .granule = 1, .level_count = 1};
    plan.has_graphs =
        problem->has_materials || (problem->has_levels && is_too_stiff_for_f32(problem->axes));
    for (int axis = 0; axis < TS_GRID_AXES; axis++)
        plan.levels[0].size[axis] = problem->axes[axis].size;
    while (problem->has_levels && ts_general_cells(&plan, plan.level_count - 1) > 1)
        add_level(&plan);
    if (problem->ranks > 1)
        divide(&plan);
    return plan;
}

ts_range ts_general_band(const ts_general_plan *plan, int level, int rank) {
    ts_range band = ts_partition((ts_range){0, plan->levels[0].size[0]}, plan->granule,
                                 plan->problem.ranks, rank);
    int64_t unit = (int64_t)1 << plan->levels[level].halvings[0];
    return ts_range_between(ts_ceil_div(band.start, unit), ts_ceil_div(ts_range_end(band), unit));
}

int ts_general_neighbour(const ts_general_plan *plan, int rank, int side) {
    ts_range planes = {0, plan->levels[0].size[0]}, band = ts_general_band(plan, 0, rank);
    int64_t plane = side ? ts_range_end(band) : band.start - 1;
    if (plan->problem.ranks == 1 || band.count == 0 ||
        (!ts_range_has(planes, plane) && !ts_axis_is_periodic(plan->problem.axes)))
        return -1;
    return ts_partition_owner(planes, plan->granule, plan->problem.ranks,
                              (plane + planes.count) % planes.count);
}

/* The stretch of an axis that a point's cell covers, in spacings of the finest level. The cells of
 * fixed points do not count. */
typedef struct {
    double centre, width;
} extent;

static double inset_of(const ts_wall *wall) {
    return ts_wall_is_fixed(wall) ? 0.5 : wall->kind == TS_WALL_FLUX ? 0 : -0.5;
}

static extent extent_of(const ts_grid_axis *axis, int halvings, int64_t index) {
    double start =
        fmax((double)(index * ((int64_t)1 << halvings)) - 0.5, inset_of(&axis->walls[0]));
    double end = fmin((double)((index + 1) * ((int64_t)1 << halvings)) - 0.5,
                      (double)axis->size - 1 - inset_of(&axis->walls[1]));
    return (extent){halvings ? (start + end) / 2 : (double)index, fmax(end - start, 0)};
}

/* A coarse level is the same equation on larger cells, with links between their centres. */
static void fill_entry(const ts_grid_axis *axis, int halvings, int64_t index, double *entry) {
    int64_t size = ts_ceil_div(axis->size, (int64_t)1 << halvings);
    extent own = extent_of(axis, halvings, index);
    if (index < 0 || index >= size || own.width == 0)
        return;
    entry[TS_TABLE_WIDTH] = own.width;
    entry[TS_TABLE_INFLOW] = halvings ? 0 : ts_axis_inflow(axis, index);
    for (int side = 0; side < 2 && !(size == 1 && ts_axis_is_periodic(axis)); side++) {
        int64_t next = index + 2 * side - 1;
        bool is_outside = next < 0 || next == size;
        extent other = extent_of(axis, halvings, (next + size) % size);
        other.centre += is_outside ? (double)((2 * side - 1) * axis->size) : 0;
        bool is_link = is_outside ? ts_axis_is_periodic(axis) : other.width > 0 || !halvings;
        double end = is_link ? other.centre : (double)(side * (axis->size - 1));
        if (is_link || ts_wall_is_fixed(&axis->walls[side]))
            entry[is_link ? TS_TABLE_BEFORE + side : TS_TABLE_ANCHOR] +=
                axis->coupling / (fabs(end - own.centre) * own.width);
    }
}

void ts_general_table(const ts_grid_axis *axis, int halvings, ts_range indices, double *table) {
    for (int64_t i = 0; i < indices.count; i++) {
        double entry[TS_TABLE_COLUMNS] = {0};
        fill_entry(axis, halvings, indices.start + i, entry);
        for (int column = 0; column < TS_TABLE_COLUMNS; column++)
            table[column * indices.count + i] = entry[column];
    }
}

/* For each point of the finest level. */
static int finest_bytes(const ts_general_plan *plan) {
    const ts_general_problem *problem = &plan->problem;
    int bytes = 16 + 8 * problem->has_load + 2 * problem->has_labels;
    if (problem->has_levels)
        bytes += (plan->has_graphs ? 48 : 16) + 16 * problem->has_checkpoint;
    return bytes;
}

int64_t ts_general_bytes(const ts_general_plan *plan, int graph_bytes) {
    enum { TABLE_BYTES = 12 * TS_TABLE_COLUMNS, SLACK = 256 };
    double bytes = 0;
    for (int level = 0; level < (plan->has_graphs ? 1 : plan->level_count); level++) {
        const int64_t *size = plan->levels[level].size;
        int64_t pitch = ts_round_up(size[2], TS_PACKET), plane = size[1] * pitch;
        int64_t planes =
            level < plan->first_whole ? ts_general_band(plan, level, 0).count + 2 : size[0];
        bytes += (double)(planes * plane) * (level ? 12 : finest_bytes(plan)) +
                 (double)(TABLE_BYTES * (planes + size[1] + pitch) + SLACK);
        if (level == 0) /* the sums of groups, in two buffers, and of planes on the host */
            bytes += (double)(8 * planes * (2 * ts_ceil_div(plane, TS_POINTS_IN_GROUP) + 1) +
                              8 * size[0]) +
                     8. * plan->problem.check_planes * (double)plane;
        if (level == 0 && plan->has_graphs)
            bytes += graph_bytes * (double)(planes * plane);
    }
    if (plan->has_graphs && plan->first_whole > 0) /* a node costs as much as 8 points */
        bytes += 8. * graph_bytes * (double)ts_general_cells(plan, plan->first_whole);
    return (int64_t)fmin(bytes, 0x1p62);
}

int ts_general_ranks_needed(const ts_general_problem *problem, int graph_bytes, int64_t memory) {
    ts_general_problem trial = *problem;
    int64_t most = ts_min(ts_ceil_div(problem->axes[0].size, 2), 1 << 24);
    for (trial.ranks = 1; trial.ranks <= most; trial.ranks += 1 + trial.ranks / 1024) {
        ts_general_plan plan = ts_general_plan_make(&trial);
        if (ts_general_bytes(&plan, graph_bytes) <= memory)
            return trial.ranks;
    }
    return 0;
}
