#include "linalg/panels_plan.h"

#include <math.h>

#include "patterns/partition.h"

enum {
    /* BLAS is fastest on rows that start at multiples of this, so long sides are cut there. */
    ALIGNMENT = 32,
    LONG_SIDE = 32 * ALIGNMENT,
    /* Nothing overlaps the first panel's trip, so k is cut into several even if they are thin. */
    FEWEST_PANELS = 8,
    THINNEST_PANEL = 256,
    /* The ranks divide k if it is this much longer than m and n, and they then send this much less.
     */
    LAYERED_DEPTH = 8,
    LAYERED_SAVING = 4,
    /* Nothing overlaps the first chunk's read either, so a larger part would only delay the start.
     */
    LARGEST_STREAMED_PART = 256 << 20,
};

/* Receiving one element takes about as long as this many multiply-adds. */
static const double EXCHANGE_COST = 500;

static int64_t granule_for(int64_t extent, int parts) {
    return extent >= (int64_t)LONG_SIDE * parts ? ALIGNMENT : 1;
}

static ts_range block_range(int64_t extent, int parts, int index) {
    return ts_partition((ts_range){0, extent}, granule_for(extent, parts), parts, index);
}

/* Minimises the busiest rank's work and traffic for one index of k. A tie goes to more rows, whose
 * blocks are contiguous in files. */
static void choose_grid(ts_panels_plan *plan) {
    const ts_panels_problem *problem = &plan->problem;
    double least = INFINITY;
    for (int rows = problem->ranks; rows >= 1; rows--) {
        if (problem->ranks % rows != 0)
            continue;
        int columns = problem->ranks / rows;
        double m = (double)ts_ceil_div(problem->extent[TS_SIDE_A], rows);
        double n = (double)ts_ceil_div(problem->extent[TS_SIDE_B], columns);
        double cost = m * n + EXCHANGE_COST * (m * (columns - 1) / columns + n * (rows - 1) / rows);
        if (cost < least) {
            least = cost;
            plan->grid[TS_SIDE_A] = rows;
            plan->grid[TS_SIDE_B] = columns;
        }
    }
}

/* Layers send their sums up a tree, and residues are about twice the size of an element. */
static void choose_layers(ts_panels_plan *plan) {
    const ts_panels_problem *problem = &plan->problem;
    double m = (double)problem->extent[TS_SIDE_A], n = (double)problem->extent[TS_SIDE_B];
    double k = (double)problem->k, ranks = problem->ranks;
    double in_panels =
        k * (m * (plan->grid[TS_SIDE_B] - 1) + n * (plan->grid[TS_SIDE_A] - 1)) / ranks;
    double in_layers = 2 * m * n * __builtin_ctzll(ts_ceil_power_of_two(problem->ranks));
    if (k >= fmax(LAYERED_DEPTH * fmax(m, n), ranks) && m * n > 0 &&
        in_panels > LAYERED_SAVING * in_layers) {
        plan->grid[TS_SIDE_A] = plan->grid[TS_SIDE_B] = 1;
        plan->layers = problem->ranks;
    }
}

static int64_t largest_block(const ts_panels_plan *plan, int side) {
    return block_range(plan->problem.extent[side], plan->grid[side], 0).count;
}

static int longest_ring(const ts_panels_plan *plan) {
    return (int)ts_max(plan->grid[TS_SIDE_A], plan->grid[TS_SIDE_B]);
}

/* The stride that cuts `extent` into the fewest pieces of at most `limit`, evenly. */
static int64_t even_stride(int64_t extent, int64_t limit) {
    if (extent <= limit)
        return ts_max(extent, 1);
    int64_t granule = limit >= LONG_SIDE / 4 ? ALIGNMENT : 1;
    int64_t granules = ts_ceil_div(extent, granule);
    return ts_ceil_div(granules, ts_ceil_div(granules, limit / granule)) * granule;
}

/* Sets the plan's sizes, given limits on a tile's side and on the depth of one rank's part. */
static void cut(ts_panels_plan *plan, int64_t side_limit, int64_t depth_limit) {
    const ts_panels_problem *problem = &plan->problem;
    for (int side = 0; side < TS_SIDES; side++) {
        int64_t limit = side_limit, block = largest_block(plan, side);
        if ((side == TS_SIDE_A || problem->is_gram) && problem->most_tile_rows)
            limit = ts_min(limit, problem->most_tile_rows);
        plan->tile[side] = even_stride(block, limit);
        plan->tiles[side] = ts_max(ts_ceil_div(block, plan->tile[side]), 1);
    }
    int64_t depth = ts_panels_depth(plan, 0).count;
    plan->chunk = even_stride(depth, ts_min(depth_limit * longest_ring(plan), TS_PRODUCT_MAX_SIDE));
    plan->chunks = ts_max(ts_ceil_div(depth, plan->chunk), 1);
    plan->resident = !problem->must_stream && plan->tiles[TS_SIDE_A] == 1 &&
                     plan->tiles[TS_SIDE_B] == 1 && plan->chunks == 1;

    plan->panel = plan->chunk;
    if (longest_ring(plan) > 1) {
        int64_t wanted = ts_max(problem->k / FEWEST_PANELS, THINNEST_PANEL);
        int side = plan->grid[TS_SIDE_B] > plan->grid[TS_SIDE_A] ? TS_SIDE_A : TS_SIDE_B;
        int64_t part = ts_panels_part(plan, (ts_range){0, plan->chunk}, side, 0).count;
        plan->panel = even_stride(part, ts_min(wanted, problem->panel_depth));
    }
}

static bool fits(ts_panels_plan *plan, int64_t side_limit, int64_t depth_limit) {
    cut(plan, side_limit, depth_limit);
    return ts_panels_bytes(plan) <= plan->problem.memory;
}

/* Each factor is read once for every tile along the other side, so the tile of C gets most of the
 * memory, and the parts get the rest. */
static void cut_to_fit(ts_panels_plan *plan) {
    const ts_panels_problem *problem = &plan->problem;
    double elements = (double)problem->memory / (double)problem->element_size;
    int64_t depth = ts_min(ts_max((int64_t)(sqrt(elements) / 8), 1), problem->panel_depth);
    while (depth > 1 && !fits(plan, depth, depth))
        depth /= 2;

    int64_t side = 1;
    for (int64_t step = TS_PRODUCT_MAX_SIDE / 2; step >= 1; step /= 2)
        if (fits(plan, side + step, depth))
            side += step;

    cut(plan, side, depth);
    int64_t widest = ts_max(plan->tile[TS_SIDE_A], plan->tile[TS_SIDE_B]);
    int64_t deepest = LARGEST_STREAMED_PART / problem->element_size / widest;
    for (int64_t step = TS_PRODUCT_MAX_SIDE / 2; step >= 1; step /= 2)
        if (depth + step <= deepest && fits(plan, side, depth + step))
            depth += step;
    cut(plan, side, depth);
}

ts_panels_plan ts_panels_plan_make(const ts_panels_problem *problem) {
    ts_panels_plan plan = {.problem = *problem, .grid = {1, 1}, .layers = 1};
    choose_grid(&plan);
    choose_layers(&plan);
    if (!fits(&plan, TS_PRODUCT_MAX_SIDE, TS_PRODUCT_MAX_SIDE))
        cut_to_fit(&plan);
    return plan;
}

ts_panels_plan ts_panels_plan_narrow(const ts_panels_plan *plan, const int64_t extent[TS_SIDES]) {
    ts_panels_plan narrow = *plan;
    for (int side = 0; side < TS_SIDES; side++) {
        narrow.problem.extent[side] = extent[side];
        narrow.tiles[side] = ts_max(ts_ceil_div(largest_block(&narrow, side), plan->tile[side]), 1);
    }
    return narrow;
}

int ts_panels_coordinate(const ts_panels_plan *plan, int rank, int side) {
    rank = plan->layers > 1 ? 0 : rank;
    return side == TS_SIDE_A ? rank / plan->grid[TS_SIDE_B] : rank % plan->grid[TS_SIDE_B];
}

int ts_panels_ring_size(const ts_panels_plan *plan, int side) {
    return plan->grid[1 - side];
}

int ts_panels_ring_position(const ts_panels_plan *plan, int rank, int side) {
    return ts_panels_coordinate(plan, rank, 1 - side);
}

int ts_panels_ring_neighbour(const ts_panels_plan *plan, int rank, int side, int step) {
    int size = ts_panels_ring_size(plan, side), own = ts_panels_ring_position(plan, rank, side);
    int stride = side == TS_SIDE_A ? 1 : plan->grid[TS_SIDE_B];
    return rank + ((own + step + size) % size - own) * stride;
}

ts_range ts_panels_block(const ts_panels_plan *plan, int rank, int side) {
    return block_range(plan->problem.extent[side], plan->grid[side],
                       ts_panels_coordinate(plan, rank, side));
}

ts_range ts_panels_tile(const ts_panels_plan *plan, int rank, int side, int64_t index) {
    return ts_range_piece(ts_panels_block(plan, rank, side), plan->tile[side], index);
}

ts_box ts_panels_result(const ts_panels_plan *plan, int rank) {
    if (plan->layers > 1 && rank > 0)
        return (ts_box){.axes = 2};
    return ts_box_matrix(ts_panels_block(plan, rank, TS_SIDE_A),
                         ts_panels_block(plan, rank, TS_SIDE_B));
}

ts_range ts_panels_depth(const ts_panels_plan *plan, int rank) {
    return block_range(plan->problem.k, plan->layers, rank % plan->layers);
}

ts_range ts_panels_chunk(const ts_panels_plan *plan, int rank, int64_t index) {
    return ts_range_piece(ts_panels_depth(plan, rank), plan->chunk, index);
}

bool ts_panels_shares_parts(const ts_panels_plan *plan) {
    return plan->problem.is_one_operand && longest_ring(plan) == 1;
}

/* Each block has about a whole number of cells if the grid's sides divide each other. */
int ts_panels_period(const ts_panels_plan *plan) {
    return (int)ts_min(plan->tile[TS_SIDE_A], plan->tile[TS_SIDE_B]);
}

static int64_t part_granule(const ts_panels_plan *plan) {
    return granule_for(plan->chunk, longest_ring(plan));
}

ts_range ts_panels_part(const ts_panels_plan *plan, ts_range chunk, int side, int position) {
    return ts_partition(chunk, part_granule(plan), ts_panels_ring_size(plan, side), position);
}

ts_panel ts_panels_panel(const ts_panels_plan *plan, ts_range chunk, int64_t start) {
    ts_panel panel;
    int64_t end = start + plan->panel;
    for (int side = 0; side < TS_SIDES; side++) {
        panel.owner[side] =
            ts_partition_owner(chunk, part_granule(plan), ts_panels_ring_size(plan, side), start);
        end = ts_min(end, ts_range_end(ts_panels_part(plan, chunk, side, panel.owner[side])));
    }
    panel.depth = (ts_range){start, end - start};
    return panel;
}

ts_panels_buffers ts_panels_side_buffers(const ts_panels_plan *plan, int side) {
    ts_range largest = ts_panels_part(plan, (ts_range){0, plan->chunk}, side, 0);
    bool is_shared = side == TS_SIDE_B && ts_panels_shares_parts(plan);
    return (ts_panels_buffers){.parts = plan->resident ? !is_shared : 2,
                               .panels = ts_panels_ring_size(plan, side) > 1 ? 2 : 0,
                               .part_elements = plan->tile[side] * largest.count,
                               .panel_elements = plan->tile[side] * plan->panel};
}

int64_t ts_panels_piece_bytes(const ts_panels_plan *plan, int side) {
    enum { PANEL_PIECES = 32, LEAST_PIECE_BYTES = 256 << 10 };
    int64_t elements = ts_ceil_div(ts_panels_side_buffers(plan, side).panel_elements, PANEL_PIECES);
    return ts_max(elements * plan->problem.element_size, LEAST_PIECE_BYTES);
}

int64_t ts_panels_bytes(const ts_panels_plan *plan) {
    const ts_panels_problem *problem = &plan->problem;
    /* Beside C: the addend, another layer's sums, and a piece of a Gram matrix on its way out. */
    int tiles =
        1 + problem->has_addend + (plan->layers > 1) + (problem->is_gram && !plan->resident);
    int64_t elements = tiles * plan->tile[TS_SIDE_A] * plan->tile[TS_SIDE_B];
    for (int side = 0; side < TS_SIDES; side++) {
        ts_panels_buffers buffers = ts_panels_side_buffers(plan, side);
        elements += buffers.parts * buffers.part_elements + buffers.panels * buffers.panel_elements;
    }
    return elements * problem->element_size +
           (problem->workspace ? problem->workspace(problem->context, plan) : 0);
}
