#include <inttypes.h>

#include "arrays/kernels.h"
#include "core/narrow.h"
#include "core/text.h"
#include "patterns/redistribution.h"
#include "poisson/solver.h"
#include "runtime/comm.h"

ts_status ts_laplace_require_fit(const ts_poisson *self) {
    enum { MOST_RANKS = 1 << 24 };
    const ts_laplace_problem *problem = &self->plan.problem;
    const ts_device *device = self->run->engine.device;
    int64_t needed = ts_laplace_bytes(&self->plan);
    int64_t memory = device->budget.device - TS_SCALAR_RESERVE;
    if (needed <= memory)
        return TS_OK;
    ts_set_error("a grid of %s needs %s on each of %d rank%s, which %s %s for it",
                 ts_text_shape(&problem->shape).text, ts_text_bytes(needed).text, problem->ranks,
                 ts_text_plural(problem->ranks), problem->ranks > 1 ? "have" : "has",
                 ts_text_bytes(memory).text);
    int ranks = ts_laplace_ranks_needed(problem, memory, MOST_RANKS);
    const char *or_more = ts_current()->options.memory ? ", or give a larger --memory" : "";
    if (!ranks)
        return ts_fail(TS_BAD_INPUT,
                       "%s; no number of such ranks can hold the grid, so make it smaller%s",
                       ts_last_error(), or_more);
    return ts_fail(TS_BAD_INPUT, "%s; run it on %d rank%s with as much memory each%s",
                   ts_last_error(), ranks, ts_text_plural(ranks), or_more);
}

static ts_view make_patch(ts_poisson *self, const ts_box *box, ts_status *status) {
    ts_device *device = self->run->engine.device;
    ts_dtype dtype = self->plan.problem.dtype;
    int64_t bytes = ts_box_elements(box) * ts_dtype_size(dtype);
    ts_view patch =
        ts_view_dense(ts_device_alloc(device, TS_MEMORY_DEVICE, bytes, status), dtype, box);
    if (patch.data)
        device->backend->clear(device->compute, patch.data, bytes);
    return patch;
}

ts_status ts_laplace_open(ts_poisson *self) {
    ts_status status = TS_OK;
    const ts_laplace_plan *plan = &self->plan;
    int rank = ts_comm_rank();
    for (int index = 0; index < plan->level_count; index++) {
        ts_laplace_level *level = &self->levels[index];
        ts_box stored = ts_laplace_box(plan, index, rank, TS_LAPLACE_STORED);
        level->own = ts_laplace_box(plan, index, rank, TS_LAPLACE_OWN);
        level->restricted = ts_laplace_box(plan, index, rank, TS_LAPLACE_RESTRICTED);
        level->stencil =
            ts_multigrid_level_make(&plan->levels[index].shape, plan->levels[index].gap);
        level->cells = make_patch(self, &stored, &status);
        level->spare = make_patch(self, &stored, &status);
        if (index > 0 || self->source)
            level->source = make_patch(self, &stored, &status);
        level->routes = &self->routes[index * TS_LAPLACE_ROUTES];
        for (int which = 0; which < TS_LAPLACE_ROUTES; which++)
            level->routes[which] = ts_laplace_route(plan, index, rank, which);
    }
    ts_engine *engine = &self->run->engine;
    ts_halo_open(&self->halo, engine, plan->problem.dtype, self->routes,
                 plan->level_count * TS_LAPLACE_ROUTES, &status);
    status = ts_comm_agree(status);
    for (int s = 0; !status && s < self->run->source_count; s++)
        status = ts_fetch_operand(engine, &self->run->sources[s], &self->levels->own);
    return status ? status : ts_claim_result(engine, &self->levels->own);
}

void ts_laplace_close(ts_poisson *self) {
    ts_halo_close(&self->halo);
    for (int r = 0; r < TS_LENGTH(self->routes); r++)
        ts_route_free(&self->routes[r]);
}

ts_view ts_laplace_dense(const ts_poisson *self) {
    const ts_laplace_level *finest = self->levels;
    return ts_view_dense(finest->spare.data, finest->spare.dtype, &finest->own);
}

ts_survey ts_laplace_survey(const ts_poisson *self, const ts_view *cells) {
    ts_view own = ts_view_part(cells, &self->levels->own);
    return ts_engine_survey(&self->run->engine, &self->plan.problem.shape, &own);
}

ts_view ts_laplace_pack(const ts_poisson *self) {
    const ts_device *device = self->run->engine.device;
    const ts_laplace_level *finest = self->levels;
    ts_device_gather(device, device->compute, finest->spare.data, &finest->own, finest->cells.data,
                     &finest->cells.box, self->plan.problem.dtype);
    return ts_laplace_dense(self);
}

/* From a spare patch that holds the box densely. */
static void spread(const ts_poisson *self, const ts_box *box, const ts_view *to) {
    const ts_device *device = self->run->engine.device;
    ts_device_scatter(device, device->compute, to->data, &to->box, self->levels->spare.data, box,
                      self->plan.problem.dtype);
}

void ts_laplace_unpack(const ts_poisson *self) {
    spread(self, &self->levels->own, &self->levels->cells);
}

/* Into the spare patch. */
static ts_status read_finite(ts_poisson *self, ts_source *source, ts_survey *survey) {
    ts_engine *engine = &self->run->engine;
    ts_view dense = ts_laplace_dense(self);
    ts_engine_await(engine, engine->device->compute, TS_PHASE_SETUP);
    ts_loader_fill(&engine->loader, source, &dense.box, dense.dtype, self->levels->spare.data);
    ts_engine_await(engine, engine->device->upload, TS_PHASE_READ);
    *survey = ts_laplace_survey(self, &dense);
    if (survey->from_first_bad == 0)
        return TS_OK;
    const ts_shape *shape = &self->plan.problem.shape;
    int64_t index = ts_shape_elements(shape) - survey->from_first_bad;
    int64_t row = index / shape->size[1], column = index % shape->size[1];
    ts_box cell = ts_box_matrix((ts_range){row, 1}, (ts_range){column, 1});
    double value = 0;
    if (ts_box_contains(&dense.box, &cell))
        ts_loader_read(&engine->loader, source, &cell, TS_F64, &value);
    ts_group_combine(ts_comm_world(), TS_COMBINE_SUM, &value, 1);
    return ts_fail(TS_BAD_INPUT, "%s has %s at row %" PRId64 ", column %" PRId64 " (from 0); %s",
                   source->text, ts_text_real(value).text, row, column,
                   isfinite(value) ? "f32 cannot hold it, so give --dtype f64"
                                   : "every value must be finite");
}

/* Left and right come last, and so own the corners. */
static void set_sides(const ts_poisson *self) {
    const ts_device *device = self->run->engine.device;
    const ts_laplace_problem *problem = &self->plan.problem;
    const ts_laplace_level *finest = self->levels;
    device->backend->clear(device->compute, finest->cells.data,
                           ts_box_elements(&finest->cells.box) * ts_dtype_size(problem->dtype));
    for (int side = 0; side < TS_LAPLACE_SIDES; side++) {
        ts_box line = ts_box_whole(&problem->shape);
        line.range[side / 2] = (ts_range){side % 2 ? problem->shape.size[side / 2] - 1 : 0, 1};
        line = ts_box_intersect(&line, &finest->own);
        ts_generator constant = {TS_GENERATE_CONSTANT, problem->shape, problem->dtype,
                                 .value = {self->sides[side], 0}};
        device->backend->generator->generate(
            device->compute,
            &(ts_generation){constant, line, problem->dtype, .to = finest->spare.data});
        spread(self, &line, &finest->cells);
    }
}

ts_status ts_laplace_load_grid(ts_poisson *self) {
    if (!self->grid) {
        set_sides(self);
        ts_view dense = ts_laplace_pack(self);
        self->first_grid = ts_laplace_survey(self, &dense);
        return TS_OK;
    }
    ts_status status = read_finite(self, self->grid, &self->first_grid);
    ts_laplace_unpack(self);
    return status;
}

ts_status ts_laplace_load_source(ts_poisson *self) {
    ts_status status = read_finite(self, self->source, &self->first_source);
    if (status)
        return status;
    const ts_device *device = self->run->engine.device;
    const ts_laplace_level *finest = self->levels;
    ts_dtype dtype = self->plan.problem.dtype;
    ts_linear scaling = {TS_LINEAR_SCALE,
                         dtype,
                         {ts_narrow(self->spacing * self->spacing, dtype), 0},
                         .count = ts_box_elements(&finest->own),
                         .x = finest->spare.data,
                         .to = finest->cells.data};
    device->backend->elementwise->linear(device->compute, &scaling);
    ts_device_scatter(device, device->compute, finest->source.data, &finest->source.box, scaling.to,
                      &finest->own, dtype);
    ts_halo_take(&self->halo,
                 &(ts_halo_step){{{&finest->routes[TS_LAPLACE_SIDEWAYS], finest->source}},
                                 .box = {.axes = 2},
                                 .inner = {.axes = 2}});
    return TS_OK;
}
