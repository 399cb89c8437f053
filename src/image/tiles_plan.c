#include "image/tiles_plan.h"

#include "patterns/partition.h"
#include "patterns/pipeline.h"

/* A larger grain, such as a file's only strip, is read in pieces anyway. */
enum { LARGEST_GRAIN = 1024, TILES_IN_SLAB = 4, HALOS_IN_TILE = 8, SHORT_SIDE = 64 };

/* So many tiles may share one read of a grain. Each copies the rest of it on to the next. */
enum { TILES_IN_GRAIN = 4 };

/* Twice the alignment puts rows of bytes on whole sectors of a GPU's memory. */
enum { ROW_UNIT = 2 * TS_IMAGE_ALIGNMENT };

/* Which of z, y and x an axis of the array is, or -1. */
static int filtered_as(const ts_tiles_problem *problem, int axis) {
    int found = TS_X;
    while (found >= 0 && problem->axes.filtered[found] != axis)
        found--;
    return found;
}

bool ts_tiles_keep_whole(const ts_tiles_problem *problem, int axis) {
    return axis > problem->axes.filtered[TS_X] ||
           (problem->joins_channels && axis == problem->axes.channel);
}

int64_t ts_tiles_pixel_values(const ts_tiles_problem *problem, const ts_shape *shape) {
    int64_t values = 1;
    for (int axis = 0; axis < shape->axes; axis++)
        values *= ts_tiles_keep_whole(problem, axis) ? shape->size[axis] : 1;
    return values;
}

int ts_tiles_strip_axis(const ts_tiles_problem *problem) {
    return problem->axes.filtered[TS_FILTERED_AXES - ts_image_filtered_count(&problem->axes)];
}

int64_t ts_tiles_reach(const ts_tiles_problem *problem, int kernel, int axis) {
    int64_t reach = 0;
    for (; axis >= 0 && kernel < problem->kernel_count; kernel++)
        reach += problem->margins[kernel].reach[axis];
    return reach;
}

/* ---- Windows */

static ts_box find_window(const ts_tiles_problem *problem, const ts_box *box, int first,
                          bool goes_outside) {
    ts_box window = *box;
    for (int axis = 0; ts_box_elements(box) > 0 && axis < box->axes; axis++) {
        int along = filtered_as(problem, axis);
        ts_range *range = &window.range[axis], domain = {0, problem->image.size[axis]};
        for (int kernel = problem->kernel_count - 1; along >= 0 && kernel >= first; kernel--) {
            const ts_margin *margin = &problem->margins[kernel];
            *range = ts_range_overlap(ts_range_align(*range, margin->unit[along]), domain);
            domain = ts_range_widen(domain, goes_outside ? margin->reach[along] : 0);
            *range = ts_range_overlap(ts_range_widen(*range, margin->reach[along]), domain);
        }
    }
    return window;
}

ts_box ts_tiles_window(const ts_tiles_problem *problem, const ts_box *box, int kernel) {
    return find_window(problem, box, kernel, problem->wraps);
}

ts_box ts_tiles_unwrap(const ts_tiles_problem *problem, const ts_box *window) {
    ts_box box = *window;
    for (int axis = 0; axis < box.axes; axis++)
        if (box.range[axis].start < 0 || ts_range_end(box.range[axis]) > problem->image.size[axis])
            box.range[axis] = (ts_range){0, problem->image.size[axis]};
    return box;
}

static int64_t row_length(int64_t columns) {
    return ts_round_up(columns + 2 * TS_IMAGE_ALIGNMENT, ROW_UNIT) + ROW_UNIT;
}

ts_box ts_tiles_layout(const ts_tiles_problem *problem, const ts_box *box, int kernel) {
    ts_box layout = find_window(problem, box, kernel, true);
    ts_range *columns = &layout.range[problem->axes.filtered[TS_X]];
    *columns =
        (ts_range){(columns->start - TS_IMAGE_ALIGNMENT) & -ROW_UNIT, row_length(columns->count)};
    return layout;
}

ts_box ts_tiles_inner(const ts_tiles_problem *problem, const ts_box *block) {
    ts_box inner = *block;
    for (int axis = 0; axis < block->axes; axis++) {
        int along = filtered_as(problem, axis);
        int64_t start = block->range[axis].start, end = ts_range_end(block->range[axis]);
        bool moves_start = problem->wraps || start > 0;
        bool moves_end = problem->wraps || end < problem->image.size[axis];
        for (int kernel = 0; along >= 0 && kernel < problem->kernel_count; kernel++) {
            int64_t reach = problem->margins[kernel].reach[along];
            int64_t unit = problem->margins[kernel].unit[along];
            start = moves_start ? ts_round_up(start + reach, unit) : start;
            end = moves_end ? ts_max(end - reach, 0) / unit * unit : end;
        }
        inner.range[axis] = ts_range_between(start, end);
    }
    return inner;
}

/* ---- Blocks */

/* A smaller tile would cost as much. */
static int64_t unit_of(const ts_tiles_problem *problem, int axis) {
    int along = filtered_as(problem, axis);
    int64_t unit = 1;
    for (int kernel = 0; along >= 0 && kernel < problem->kernel_count; kernel++)
        unit = ts_max(unit, problem->margins[kernel].unit[along]);
    return unit;
}

static int64_t grain_of(const ts_tiles_problem *problem, int axis) {
    int64_t read = problem->read_grain.size[axis], unit = unit_of(problem, axis);
    return unit > 1 ? unit
                    : ts_max(read <= LARGEST_GRAIN ? read : 1, problem->write_grain.size[axis]);
}

ts_blocks ts_tiles_cut(const ts_tiles_problem *problem) {
    const double usual_halos = 20;
    double margins[TS_MAX_AXES];
    for (int axis = 0; axis < problem->image.axes; axis++) {
        /* Ranks side by side would each decode the same strips. */
        bool is_read_whole = problem->read_grain.size[axis] >= problem->image.size[axis];
        margins[axis] = ts_tiles_keep_whole(problem, axis) ? (double)INFINITY
                        : is_read_whole                    ? (double)problem->image.size[axis]
                        : filtered_as(problem, axis) >= 0  ? usual_halos
                                                           : 0;
    }
    return ts_blocks_make(&problem->image, problem->ranks, margins);
}

ts_box ts_tiles_block(const ts_tiles_problem *problem, const ts_blocks *blocks, int rank) {
    enum { GRAINS_IN_BLOCK = 4 };
    ts_box block = ts_box_whole(&problem->image);
    for (int axis = 0; axis < block.axes; axis++) {
        int64_t grain = grain_of(problem, axis);
        bool balances = problem->image.size[axis] >= GRAINS_IN_BLOCK * grain * blocks->parts[axis];
        block.range[axis] =
            ts_partition(block.range[axis], balances ? grain : 1, blocks->parts[axis],
                         ts_blocks_coordinate(blocks, rank, axis));
    }
    return block;
}

/* ---- Tiles */

/* Tiles of whole grains lie on the grid of those, even if their block does not. */
static bool is_on_grid(const ts_tiles_plan *plan, int axis) {
    return plan->tile.size[axis] < plan->block.range[axis].count &&
           plan->tile.size[axis] % grain_of(&plan->problem, axis) == 0;
}

/* The longest that a tile's window is along an axis, wherever the tile lies. */
static int64_t window_length(const ts_tiles_plan *plan, int axis, int first) {
    const ts_tiles_problem *problem = &plan->problem;
    int along = filtered_as(problem, axis);
    int64_t length = plan->tile.size[axis], domain = problem->image.size[axis];
    for (int kernel = problem->kernel_count - 1; along >= 0 && kernel >= first; kernel--) {
        int64_t unit = problem->margins[kernel].unit[along];
        int64_t reach = problem->margins[kernel].reach[along];
        bool is_aligned = length == plan->tile.size[axis] && is_on_grid(plan, axis) &&
                          unit == unit_of(problem, axis);
        length =
            ts_min(is_aligned ? length : ts_round_up(length - 1, unit) + unit, domain) + 2 * reach;
        domain += 2 * reach;
    }
    return length;
}

static int64_t layout_pixels(const ts_tiles_plan *plan, int kernel, int64_t ahead) {
    const ts_tiles_problem *problem = &plan->problem;
    int64_t pixels = ts_shape_elements(&plan->tile) > 0;
    for (int axis = 0; pixels > 0 && axis < plan->tile.axes; axis++) {
        int64_t length = window_length(plan, axis, kernel);
        length += axis == ts_tiles_strip_axis(problem) ? ahead : 0;
        if (!ts_tiles_keep_whole(problem, axis))
            pixels = ts_min(pixels, TS_MAX_ELEMENTS / length) *
                     (axis == problem->axes.filtered[TS_X] ? row_length(length) : length);
    }
    return pixels;
}

ts_tiles_buffers ts_tiles_plan_buffers(const ts_tiles_plan *plan) {
    const ts_tiles_problem *problem = &plan->problem;
    ts_tiles_buffers bytes = {
        .input = layout_pixels(plan, 0, plan->read_ahead - 1) * problem->input_pixel,
        .output = layout_pixels(plan, problem->kernel_count, 0) * problem->output_pixel,
        .scratch = layout_pixels(plan, 0, 0) * problem->scratch_pixel};
    bytes.total =
        (plan->resident ? 1 : TS_PIPELINE_DEPTH) * (bytes.input + bytes.output) + bytes.scratch;
    return bytes;
}

static void set_length(ts_tiles_plan *plan, int axis, int64_t length) {
    int strip = ts_tiles_strip_axis(&plan->problem);
    int64_t grain = plan->problem.read_grain.size[strip];
    plan->tile.size[axis] = length;
    plan->read_ahead =
        grain <= ts_min(TILES_IN_GRAIN * plan->tile.size[strip], LARGEST_GRAIN) ? grain : 1;
}

/* Roughly how many times over a pixel is read or computed, as far as one axis is the cause. */
static double waste_along(const ts_tiles_plan *plan, int axis) {
    enum { ROW_OVERHEAD = 256 };
    const ts_tiles_problem *problem = &plan->problem;
    int64_t length = plan->tile.size[axis], grain = problem->read_grain.size[axis];
    int64_t reach = ts_tiles_reach(problem, 0, filtered_as(problem, axis));
    bool is_passed_on = axis == ts_tiles_strip_axis(problem);
    int64_t touched = is_passed_on
                          ? (plan->read_ahead > 1 ? length : ts_round_up(length, grain)) + reach
                          : ts_round_up(length, grain) + 2 * ts_round_up(reach, grain);
    touched = ts_min(touched, problem->image.size[axis] + reach);
    return (double)(touched + (axis == problem->axes.filtered[TS_X] ? ROW_OVERHEAD : 0)) /
           (double)length;
}

/* Halves the tile, to whole grains while it has several, along the axis where that wastes least for
 * the memory that it saves. Returns whether it could. */
static bool shrink(ts_tiles_plan *plan) {
    ts_tiles_plan best = *plan;
    double least = INFINITY, bytes = (double)ts_tiles_plan_buffers(plan).total;
    for (int axis = 0; axis < plan->tile.axes; axis++) {
        int64_t length = plan->tile.size[axis], grain = grain_of(&plan->problem, axis);
        if (length <= unit_of(&plan->problem, axis) || ts_tiles_keep_whole(&plan->problem, axis))
            continue;
        ts_tiles_plan tried = *plan;
        set_length(&tried, axis,
                   length > grain ? ts_max(length / 2 / grain, 1) * grain : ts_ceil_div(length, 2));
        double saved = log(bytes / (double)ts_tiles_plan_buffers(&tried).total);
        double price = log(waste_along(&tried, axis) / waste_along(plan, axis)) / fmax(saved, 1e-9);
        if (price < least) {
            least = price;
            best = tried;
        }
    }
    *plan = best;
    return least < INFINITY;
}

/* Along the strip. The first kernel's halo is only passed on, but those of the later ones are
 * computed by each tile. */
static int64_t thinnest_tile(const ts_tiles_problem *problem) {
    int strip = ts_tiles_strip_axis(problem), along = filtered_as(problem, strip);
    int64_t step = grain_of(problem, strip);
    if (unit_of(problem, strip) == 1)
        step = ts_max(ts_ceil_div(step, TILES_IN_GRAIN), problem->write_grain.size[strip]);
    int64_t halos =
        HALOS_IN_TILE / 2 * (ts_tiles_reach(problem, 0, along) + ts_tiles_reach(problem, 1, along));
    return ts_round_up(ts_max(halos, along == TS_Y ? SHORT_SIDE : 2 * TS_STENCIL_LINE), step);
}

/* A tile starts as a few MiB, so that reading, work and writing overlap, but thick enough for its
 * halo. */
static void choose_tile(ts_tiles_plan *plan) {
    const ts_tiles_problem *problem = &plan->problem;
    int strip = ts_tiles_strip_axis(problem);
    int64_t pixels = ts_shape_elements(&plan->tile) / ts_tiles_pixel_values(problem, &plan->tile);
    for (int axis = 0; axis <= strip; axis++) {
        if (ts_tiles_keep_whole(problem, axis))
            continue;
        pixels /= plan->tile.size[axis];
        int64_t grain = grain_of(problem, axis);
        int64_t in_slab = problem->budget.slab / TILES_IN_SLAB / (pixels * problem->input_pixel);
        int64_t length = axis < strip ? grain : thinnest_tile(problem);
        set_length(plan, axis,
                   ts_min(plan->tile.size[axis], ts_max(in_slab / grain * grain, length)));
    }
    while (ts_tiles_plan_buffers(plan).total > problem->budget.device && shrink(plan))
        ;
}

ts_tiles_plan ts_tiles_plan_make(const ts_tiles_problem *problem, const ts_box *block,
                                 bool resident) {
    ts_tiles_plan plan = {*problem, resident, *block, ts_box_shape(block), .read_ahead = 1};
    if (!resident && ts_box_elements(block) > 0)
        choose_tile(&plan);
    return plan;
}

/* What the tiles along an axis cover. */
static ts_range span_of(const ts_tiles_plan *plan, int axis) {
    ts_range block = plan->block.range[axis];
    int64_t grain = is_on_grid(plan, axis) ? grain_of(&plan->problem, axis) : 1;
    return ts_range_between(ts_range_align(block, grain).start, ts_range_end(block));
}

int64_t ts_tiles_count(const ts_tiles_plan *plan) {
    int64_t count = ts_box_elements(&plan->block) > 0;
    for (int axis = 0; count > 0 && axis < plan->tile.axes; axis++)
        count *= ts_ceil_div(span_of(plan, axis).count, plan->tile.size[axis]);
    return count;
}

ts_box ts_tiles_tile(const ts_tiles_plan *plan, int64_t index) {
    ts_box tile = plan->block;
    int strip = ts_tiles_strip_axis(&plan->problem);
    for (int turn = tile.axes; turn >= 0; turn--) {
        int axis = turn == tile.axes ? strip : turn;
        if (turn == strip)
            continue;
        ts_range span = span_of(plan, axis);
        int64_t count = ts_ceil_div(span.count, plan->tile.size[axis]);
        tile.range[axis] = ts_range_overlap(
            tile.range[axis], ts_range_piece(span, plan->tile.size[axis], index % count));
        index /= count;
    }
    return tile;
}
