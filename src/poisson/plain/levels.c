/* The plain solver: its levels in device memory, and its Jacobi sweeps. */
#include "poisson/plain/levels.h"

#include <stdlib.h>

#include "runtime/comm.h"

enum { LEAST_CPU_BLOCK = 1 << 12, LEAST_GPU_BLOCK = 1 << 18, MOST_RANKS = 1 << 24 };

static ts_status make_plan(ts_poisson *self) {
    const ts_device *device = self->run->engine.device;
    const ts_stopping *rule = &self->stopping;
    bool is_multigrid = rule->method != TS_BY_SWEEPS;
    /* A pass ends at each tested sweep, but has_stalled takes two in one. */
    self->most_sweeps = (int)ts_min(TS_JACOBI_DEPTH, ts_max(rule->test_every, 2));
    /* A gathered level, with those below it, takes up to 200 bytes for each cell of that block, and
     * may have a tenth of the memory. */
    int64_t least_block = ts_min(device->backend->is_host ? LEAST_CPU_BLOCK : LEAST_GPU_BLOCK,
                                 device->budget.device / 2000);
    ts_laplace_problem problem = {.shape = self->shape,
                                  .dtype = self->dtype,
                                  .ranks = ts_comm_size(),
                                  .depth = is_multigrid ? TS_MULTIGRID_DEPTH : self->most_sweeps,
                                  .has_source = self->source,
                                  .has_coarser_levels = is_multigrid,
                                  .least_block = least_block};
    self->plain = ts_calloc(1, sizeof *self->plain);
    self->plain->plan = ts_laplace_plan_make(&problem);
    self->run->record.plan =
        json_pack("{s:i, s:s, s:I}", "halo", problem.depth, "dtype", ts_dtype_name(self->dtype),
                  is_multigrid ? "least_block" : "test_every",
                  (json_int_t)(is_multigrid ? least_block : rule->test_every));
    int64_t needed = ts_laplace_bytes(&self->plain->plan), memory = ts_laplace_memory(self);
    return needed <= memory
               ? TS_OK
               : ts_laplace_refuse_size(self, needed,
                                        ts_laplace_ranks_needed(&problem, memory, MOST_RANKS));
}

static ts_view make_patch(ts_poisson *self, const ts_box *box, ts_status *status) {
    ts_device *device = self->run->engine.device;
    int64_t bytes = ts_box_elements(box) * ts_dtype_size(self->dtype);
    ts_view patch =
        ts_view_dense(ts_device_alloc(device, TS_MEMORY_DEVICE, bytes, status), self->dtype, box);
    if (patch.data)
        device->backend->clear(device->compute, patch.data, bytes);
    return patch;
}

static ts_status open_levels(ts_poisson *self) {
    ts_status status = TS_OK;
    struct ts_plain *plain = self->plain;
    const ts_laplace_plan *plan = &plain->plan;
    int rank = ts_comm_rank();
    for (int index = 0; index < plan->level_count; index++) {
        ts_laplace_level *level = &plain->levels[index];
        ts_box stored = ts_laplace_box(plan, index, rank, TS_LAPLACE_STORED);
        level->patches.own = ts_laplace_box(plan, index, rank, TS_LAPLACE_OWN);
        level->restricted = ts_laplace_box(plan, index, rank, TS_LAPLACE_RESTRICTED);
        level->stencil =
            ts_multigrid_level_make(&plan->levels[index].shape, plan->levels[index].gap);
        level->patches.cells = make_patch(self, &stored, &status);
        level->patches.spare = make_patch(self, &stored, &status);
        if (index > 0 || self->source)
            level->patches.source = make_patch(self, &stored, &status);
        level->routes = &plain->routes[index * TS_LAPLACE_ROUTES];
        for (int which = 0; which < TS_LAPLACE_ROUTES; which++)
            level->routes[which] = ts_laplace_route(plan, index, rank, which);
    }
    self->finest = &plain->levels->patches;
    ts_halo_open(&plain->halo, &self->run->engine, self->dtype, plain->routes,
                 plan->level_count * TS_LAPLACE_ROUTES, &status);
    return ts_comm_agree(status);
}

static void close_levels(ts_poisson *self) {
    ts_halo_close(&self->plain->halo);
    for (int r = 0; r < TS_LENGTH(self->plain->routes); r++)
        ts_route_free(&self->plain->routes[r]);
    free(self->plain);
}

static void exchange(ts_poisson *self, const ts_view *patch) {
    ts_halo_take(&self->plain->halo,
                 &(ts_halo_step){{{&self->plain->levels->routes[TS_LAPLACE_SIDEWAYS], *patch}},
                                 .box = {.axes = 2},
                                 .inner = {.axes = 2}});
}

static void sweep_box(void *context, const ts_device *device, const ts_box *box) {
    ts_jacobi_pass *pass = context;
    pass->box = *box;
    device->backend->jacobi->pass(device->compute, pass);
}

/* The residual lies where the first field of ts_multigrid_measure does. */
static void sweep(ts_poisson *self, int sweeps, bool measures) {
    const ts_laplace_patches *finest = self->finest;
    ts_jacobi_pass pass = {self->dtype,
                           self->shape,
                           .sweeps = sweeps,
                           .from = finest->cells,
                           .to = finest->spare,
                           .source = finest->source,
                           .residual =
                               measures ? ts_engine_clear_scalars(&self->run->engine) : NULL};
    ts_halo_take(
        &self->plain->halo,
        &(ts_halo_step){{{&self->plain->levels->routes[TS_LAPLACE_SIDEWAYS], finest->cells}},
                        finest->own,
                        ts_halo_inner(&finest->own, &self->shape, self->plain->plan.problem.depth),
                        sweep_box,
                        &pass});
}

/* Whether two more sweeps would bring the iterate back. */
static bool has_stalled(ts_poisson *self) {
    sweep(self, 2, false);
    ts_trials_count(&self->run->engine.trials, "floor_tests", 1);
    return ts_laplace_survey(self, &self->finest->spare).digest ==
           ts_laplace_survey(self, &self->finest->cells).digest;
}

const ts_laplace_solver ts_plain_solver = {.plan = make_plan,
                                           .open = open_levels,
                                           .close = close_levels,
                                           .exchange = exchange,
                                           .sweep = sweep,
                                           .has_stalled = has_stalled,
                                           .cycle = ts_plain_cycle,
                                           .check = ts_plain_check};
