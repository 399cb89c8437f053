#include "linalg/freivalds.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "core/tiling.h"
#include "linalg/projection.h"
#include "patterns/partition.h"
#include "patterns/redistribution.h"
#include "runtime/comm.h"

/* Rounding error alone exceeds this many deviations with a probability below 2 exp(-8^2 / 2) =
 * 3e-14. */
static const double DEVIATIONS = 8;

/* The operand after the two factors. */
enum { ADDEND = TS_SIDES };

struct ts_freivalds {
    ts_panels_check hooks;
    ts_engine *engine;
    ts_source sources[ADDEND + 1]; /* separate, as the test reads other boxes than the product */
    const ts_panels *product;
    ts_check *verdict;
    ts_group *grid_row;
    bool sees_all_rows; /* of the result at once, and on any rank */
    int64_t depth;      /* how many rows of B `of_b` holds */
    void *slab;
    ts_projection of_result, of_b, of_ab, of_addend;
};

/* A share of the budget goes to each projection, and a slab fits one more. */
static int64_t share(const ts_budget *budget, const ts_panels_problem *problem) {
    return budget->check / (4 + problem->has_addend);
}

/* A streamed Gram matrix is seen all at once, so its rows have less room each. */
static ts_column_groups groups_of(const ts_budget *budget, ts_dtype dtype,
                                  const ts_panels_problem *problem) {
    int64_t n = problem->extent[TS_SIDE_B];
    return ts_projection_groups(n, dtype, share(budget, problem) / (problem->is_gram ? n : 1));
}

void ts_freivalds_reserve(const ts_budget *budget, ts_dtype dtype, ts_panels_problem *problem) {
    int64_t row_bytes = groups_of(budget, dtype, problem).row_bytes;
    problem->most_tile_rows = share(budget, problem) / row_bytes;
    int64_t excess = ts_max(problem->extent[TS_SIDE_B] - problem->most_tile_rows, 0) * row_bytes;
    problem->memory -= problem->is_gram * ts_min(excess, problem->memory / 4);
}

/* Reads a box of an operand slab by slab: B into `of_b`, A into `of_ab`, or the addend. */
static void take_in(ts_freivalds *self, int operand, ts_box box) {
    const ts_panels_factor *factor = operand == ADDEND ? NULL : &self->product->factors[operand];
    ts_source *source = &self->sources[operand];
    ts_loader *loader = &self->engine->loader;
    ts_dtype dtype = self->product->dtype;
    ts_tiling slabs =
        ts_tiling_make(&box, &source->block, ts_loader_slab_elements(loader, source, dtype));
    for (int64_t index = 0; index < slabs.count; index++) {
        ts_box slab = ts_tiling_tile(&slabs, index);
        ts_loader_read(loader, source, &slab, dtype, self->slab);
        ts_view matrix = ts_view_dense(self->slab, dtype, &slab);
        if (factor && factor->k_first == (operand == TS_SIDE_A))
            matrix = ts_view_transpose(&matrix);
        if (operand == TS_SIDE_A)
            ts_projection_apply(&self->of_ab, &matrix, factor->is_conjugated, &self->of_b);
        else
            ts_projection_add(factor ? &self->of_b : &self->of_addend, &matrix,
                              factor && factor->is_conjugated);
    }
}

static ts_box box_of(const ts_freivalds *self, int side, ts_range outer, ts_range depth) {
    return ts_panels_factor_box(&self->product->factors[side], outer, depth);
}

/* This rank's part of a range that its grid row (side A) or grid column (side B) divides. */
static ts_range own_part(const ts_freivalds *self, int side, ts_range whole) {
    const ts_panels_plan *plan = &self->product->plan;
    return ts_partition(whole, 1, ts_panels_ring_size(plan, side),
                        ts_panels_ring_position(plan, ts_comm_rank(), side));
}

static void project_b(ts_freivalds *self, ts_range depth) {
    const ts_panels_plan *plan = &self->product->plan;
    if (self->of_b.rows.start == depth.start && self->of_b.rows.count == depth.count)
        return; /* k fits whole, and an earlier band has left it here */
    ts_range columns = {0, plan->problem.extent[TS_SIDE_B]};
    ts_projection_clear(&self->of_b, depth);
    take_in(self, TS_SIDE_B,
            box_of(self, TS_SIDE_B, own_part(self, TS_SIDE_A, columns),
                   own_part(self, TS_SIDE_B, depth)));
    if (plan->layers == 1)
        ts_projection_combine(&self->of_b, ts_comm_world(), TS_COMBINE_NORM);
}

/* An infinite part that the factor does not scale stays out of the other. */
static ts_c128 times(ts_complex factor, ts_c128 value) {
    return factor.imag == 0 ? ts_c128_of(factor.real * value.real, factor.real * value.imag)
                            : ts_c128_product(TS_AS_C128(factor), value);
}

static void compare(ts_freivalds *self, int64_t row, int64_t group) {
    const ts_panels *product = self->product;
    bool single = ts_real_is_single(product->dtype);
    double u = single ? FLT_EPSILON / 2 : DBL_EPSILON / 2, parts = ts_dtype_parts(product->dtype);
    double k = (double)product->plan.problem.k * parts * parts, width = (double)self->of_ab.width;
    double alpha = hypot(product->alpha.real, product->alpha.imag);

    ts_projected found = ts_projection_at(&self->of_result, row, group);
    ts_projected ab = ts_projection_at(&self->of_ab, row, group), c = {0};
    if (product->addend)
        c = ts_projection_at(&self->of_addend, row, group);
    ts_c128 expected = ts_c128_sum(times(product->alpha, ab.sum), times(product->beta, c.sum));
    double scale = alpha * ab.norm, added = hypot(product->beta.real, product->beta.imag) * c.norm;
    if (!isfinite(expected.real) || !isfinite(expected.imag) || !isfinite(scale) ||
        !isfinite(added)) {
        self->verdict->unverified++;
        return;
    }
    bool is_plain = !product->addend && product->alpha.real == 1 && product->alpha.imag == 0;
    double random = DEVIATIONS * (u * sqrt(k + 1) + DBL_EPSILON / 2 * (k + 2 * width)) * scale;
    double combining = is_plain ? 0 : DEVIATIONS * (4 * u + DBL_EPSILON * width) * (scale + added);
    double drift =
        fmin(DEVIATIONS * u * k / 2, 0.25) * ((isfinite(found.norm) ? found.norm : 0) + added);
    double underflow = (k + 2) * width * fmax(alpha, 1) * (single ? FLT_TRUE_MIN : DBL_TRUE_MIN);
    ts_check_add(self->verdict,
                 hypot(found.sum.real - expected.real, found.sum.imag - expected.imag),
                 random + combining + drift + underflow);
}

static void check_band(ts_freivalds *self, ts_range rows) {
    const ts_panels_plan *plan = &self->product->plan;
    ts_range k = ts_panels_depth(plan, ts_comm_rank());
    ts_projection_clear(&self->of_ab, rows);
    for (int64_t index = 0; index < ts_ceil_div(k.count, self->depth); index++) {
        ts_range depth = ts_range_piece(k, self->depth, index);
        project_b(self, depth);
        take_in(self, TS_SIDE_A, box_of(self, TS_SIDE_A, rows, own_part(self, TS_SIDE_A, depth)));
    }
    ts_projection_combine(&self->of_ab, self->grid_row, TS_COMBINE_SUM);
    if (self->product->addend) {
        ts_projection_clear(&self->of_addend, rows);
        take_in(self, ADDEND, ts_box_matrix(rows, ts_panels_result(plan, ts_comm_rank()).range[1]));
        ts_projection_combine(&self->of_addend, self->grid_row, TS_COMBINE_NORM);
    }
    for (int64_t group = 0; ts_group_rank(self->grid_row) == 0 && group < self->of_ab.groups;
         group++)
        for (int64_t row = rows.start; row < ts_range_end(rows); row++)
            compare(self, row, group);
}

static void begin_band(void *context, ts_range rows) {
    ts_projection_clear(&((ts_freivalds *)context)->of_result, rows);
}

static void see_result(void *context, const ts_box *box, const void *elements) {
    ts_freivalds *self = context;
    ts_view result = ts_view_dense(elements, self->product->dtype, box);
    ts_projection_add(&self->of_result, &result, false);
}

static void end_band(void *context) {
    ts_freivalds *self = context;
    const ts_panels_plan *plan = &self->product->plan;
    ts_projection_combine(&self->of_result, self->sees_all_rows ? ts_comm_world() : self->grid_row,
                          TS_COMBINE_NORM);
    if (!self->sees_all_rows)
        check_band(self, self->of_result.rows);
    for (int64_t band = 0; self->sees_all_rows && band < plan->tiles[TS_SIDE_A]; band++)
        check_band(self, ts_panels_tile(plan, ts_comm_rank(), TS_SIDE_A, band));
}

static ts_status fetch(ts_freivalds *self, int operand, const ts_source *source, ts_box box) {
    ts_source_init(&self->sources[operand], source->array, source->text);
    return ts_fetch_operand(self->engine, &self->sources[operand], &box);
}

static ts_status fetch_factor(ts_freivalds *self, int side) {
    const ts_panels_plan *plan = &self->product->plan;
    ts_range outer = side == TS_SIDE_A
                         ? ts_panels_block(plan, ts_comm_rank(), side)
                         : own_part(self, TS_SIDE_A, (ts_range){0, plan->problem.extent[side]});
    ts_range depth = ts_panels_depth(plan, ts_comm_rank());
    return fetch(self, side, self->product->factors[side].source,
                 box_of(self, side, outer,
                        self->depth >= depth.count ? own_part(self, side, depth) : depth));
}

ts_status ts_freivalds_attach(ts_engine *engine, ts_panels *product, bool is_resumed,
                              ts_check *verdict, ts_freivalds **check) {
    const ts_panels_plan *plan = &product->plan;
    ts_device *device = engine->device;
    int64_t n = plan->problem.extent[TS_SIDE_B], band = plan->tile[TS_SIDE_A];
    ts_freivalds *self = *check = ts_calloc(1, sizeof *self);
    *self = (ts_freivalds){
        .hooks = {{see_result, self}, begin_band, end_band},
        .engine = engine,
        .product = product,
        .verdict = verdict,
        .grid_row = ts_group_split(ts_panels_coordinate(plan, ts_comm_rank(), TS_SIDE_A)),
        .sees_all_rows = product->writes_mirrors && !is_resumed,
        .depth = ts_max(ts_min(ts_panels_depth(plan, 0).count, plan->problem.most_tile_rows), 1)};
    product->check = &self->hooks;

    ts_status status = TS_OK;
    for (int side = 0; !status && side < TS_SIDES; side++)
        status = fetch_factor(self, side);
    if (!status && product->addend)
        status = fetch(self, ADDEND, product->addend, ts_panels_result(plan, ts_comm_rank()));
    self->slab = ts_device_alloc(device, TS_MEMORY_HOST, device->budget.slab, &status);
    ts_column_groups groups = groups_of(&device->budget, product->dtype, &plan->problem);
    self->of_b = ts_projection_make(device, self->depth, groups, product->dtype, &status);
    self->of_result =
        ts_projection_make(device, self->sees_all_rows ? n : band, groups, product->dtype, &status);
    self->of_ab = ts_projection_make(device, band, groups, product->dtype, &status);
    if (product->addend)
        self->of_addend = ts_projection_make(device, band, groups, product->dtype, &status);
    return ts_comm_agree(status);
}

void ts_freivalds_free(ts_freivalds *check) {
    if (check)
        ts_group_free(check->grid_row);
    free(check);
}
