/* The solver's memory, and the parts of it that the kernels take. */
#include <inttypes.h>

#include "core/text.h"
#include "linalg/kernels.h"
#include "linalg/solve/solver.h"
#include "runtime/comm.h"

static ts_status require_fit(const ts_solver *self, const ts_solve_plan *plan) {
    const ts_solve_problem *problem = &plan->problem;
    int64_t needed = ts_solve_bytes(plan),
            memory = self->engine->device->budget.device - TS_SCALAR_RESERVE;
    if (needed <= memory)
        return TS_OK;
    ts_set_error("a matrix of %s needs %s on each of %d rank%s, which %s %s for it",
                 ts_text_shape(&self->a->shape).text, ts_text_bytes(needed).text, problem->ranks,
                 ts_text_plural(problem->ranks), problem->ranks > 1 ? "have" : "has",
                 ts_text_bytes(memory).text);
    int ranks = ts_solve_ranks_needed(problem, memory);
    const char *or_more = ts_current()->options.memory ? ", or give a larger --memory" : "";
    if (!ranks)
        return ts_fail(TS_BAD_INPUT,
                       "%s; no number of such ranks can hold it in blocks of %" PRId64
                       " columns, so "
                       "give a smaller --block%s",
                       ts_last_error(), problem->block, or_more);
    return ts_fail(TS_BAD_INPUT, "%s; run it on %d rank%s with as much memory each%s",
                   ts_last_error(), ranks, ts_text_plural(ranks), or_more);
}

ts_status ts_solver_plan(ts_solver *self, ts_solve_problem problem) {
    ts_device *device = self->work.device = self->engine->device;
    self->kernels = device->backend->dense;
    ts_status status = ts_comm_agree(self->kernels->load(device));
    if (status)
        return status;
    if (problem.block < 1)
        problem.block = self->kernels->block(problem.rows, problem.columns);
    problem.block = ts_min(problem.block, problem.columns);
    self->kernels->reserve(&self->work, problem.dtype, problem.rows, problem.block);
    if (ts_comm_any(self->work.residue_bytes == 0) || problem.has_reflectors ||
        problem.block == problem.columns)
        self->work.residue_bytes = 0;
    problem.work_bytes = -ts_comm_least(-self->work.scratch_bytes) + self->work.residue_bytes +
                         TS_MOVER_SLABS * device->budget.slab;
    self->plan = ts_solve_plan_make(&problem);
    return require_fit(self, &self->plan);
}

static int64_t element_size(const ts_solver *self) {
    return ts_dtype_size(self->plan.problem.dtype);
}

static int64_t squares_elements(const ts_solver *self, int64_t blocks) {
    return blocks * 2 * self->plan.problem.block * self->plan.problem.block;
}

ts_status ts_solver_open_reflectors(ts_solver *self) {
    if (self->squares)
        return TS_OK;
    ts_solve_problem problem = self->plan.problem;
    problem.has_reflectors = true;
    ts_solve_plan plan = ts_solve_plan_make(&problem);
    ts_status status = require_fit(self, &plan);
    ts_device *device = self->engine->device;
    int64_t bytes = squares_elements(self, plan.most_blocks + 2) * element_size(self);
    self->squares = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes, &status);
    if (!status)
        device->backend->clear(device->compute, self->squares, bytes);
    return ts_comm_agree(status);
}

ts_status ts_solver_open(ts_solver *self) {
    const ts_solve_plan *plan = &self->plan;
    const ts_solve_problem *problem = &plan->problem;
    ts_device *device = self->engine->device;
    ts_status status = TS_OK;
#define TAKE(kind, bytes) ts_device_alloc(device, TS_MEMORY_##kind, ts_max(bytes, 1), &status)
    int64_t size = element_size(self), columns = plan->most_blocks * problem->block;
    self->matrix = (ts_dense){TAKE(DEVICE, plan->pitch * columns * size), problem->dtype,
                              problem->rows, columns, plan->pitch};
    for (int index = 0; index < 2; index++) {
        int64_t bytes = (index ? problem->columns : problem->rows) * (int64_t)sizeof(double);
        self->buffers[index] = TAKE(DEVICE, plan->buffer * size);
        self->scales[index] = TAKE(DEVICE, bytes);
        self->host_scales[index] = TAKE(STAGING, bytes);
        self->ready[index] = ts_device_event(device);
    }
    self->stepped = ts_device_event(device);
    self->small = TAKE(DEVICE, ts_solve_small(plan) * size);
    self->pivots = TAKE(DEVICE, problem->columns * (int64_t)sizeof *self->pivots);
    self->summaries = TAKE(DEVICE, plan->summaries * (int64_t)sizeof *self->summaries);
    self->found = TAKE(STAGING, plan->summaries * (int64_t)sizeof *self->found);
    self->vector = TAKE(STAGING, problem->rows * (int64_t)sizeof(ts_c128));
    self->work.scratch = TAKE(DEVICE, self->work.scratch_bytes);
    self->work.residues = self->work.residue_bytes ? TAKE(DEVICE, self->work.residue_bytes) : NULL;
    if (!status) { /* a checkpoint holds the rows that pad a column too */
        device->backend->clear(device->compute, self->matrix.data, plan->pitch * columns * size);
        device->backend->clear(device->compute, self->work.scratch, self->work.scratch_bytes);
    }
    ts_ring_open(self, &status);
    status = ts_comm_agree(status);
    return status ? status : ts_mover_open(&self->mover, self->engine, true);
}

int ts_solver_owner(const ts_solver *self, int64_t block) {
    return (int)(block % self->plan.problem.ranks);
}

ts_dense ts_solver_block(const ts_solver *self, int64_t block) {
    const ts_solve_problem *problem = &self->plan.problem;
    return ts_dense_columns(&self->matrix, (ts_range){block / problem->ranks * problem->block,
                                                      ts_solve_block(&self->plan, block).count});
}

ts_dense ts_solver_squares(const ts_solver *self, int64_t block) {
    const ts_solve_problem *problem = &self->plan.problem;
    int64_t place = ts_solver_owner(self, block) == ts_comm_rank()
                        ? block / problem->ranks
                        : self->plan.most_blocks + block % 2;
    return (ts_dense){(char *)self->squares + squares_elements(self, place) * element_size(self),
                      problem->dtype, 2 * problem->block, ts_solve_block(&self->plan, block).count,
                      2 * problem->block};
}

ts_panel ts_solver_panel(const ts_solver *self, int64_t block) {
    ts_dense whole = ts_solver_block(self, block);
    ts_panel panel = {.columns = ts_solve_block(&self->plan, block)};
    panel.lower = ts_dense_rows(&whole, ts_range_between(panel.columns.start, whole.rows));
    if (self->method == TS_SOLVE_QR) {
        ts_dense squares = ts_solver_squares(self, block);
        panel.coupling =
            ts_dense_rows(&squares, (ts_range){self->plan.problem.block, squares.columns});
    }
    return panel;
}

ts_dense ts_solver_upper(const ts_solver *self, int64_t block) {
    ts_dense whole = self->method == TS_SOLVE_QR ? ts_solver_squares(self, block)
                                                 : ts_solver_panel(self, block).lower;
    return ts_dense_rows(&whole, (ts_range){0, whole.columns});
}

ts_dense ts_solver_columns(const ts_solver *self, int buffer, int64_t count) {
    return (ts_dense){self->buffers[buffer], self->matrix.dtype, self->matrix.rows, count,
                      self->matrix.pitch};
}

ts_view ts_dense_view(const ts_dense *dense, int64_t row, int64_t column) {
    return (ts_view){
        dense->data,
        dense->dtype,
        ts_box_matrix((ts_range){row, dense->rows}, (ts_range){column, dense->columns}),
        {1, dense->pitch}};
}

void ts_solver_copy(const ts_solver *self, ts_view to, ts_view from) {
    const ts_device *device = self->engine->device;
    if (ts_box_elements(&to.box) > 0)
        device->backend->product->copy(device->compute, &(ts_matrix_copy){.to = to, from});
}

void ts_solver_transfer(const ts_solver *self, void *to, const void *from, int64_t bytes) {
    const ts_device *device = self->engine->device;
    ts_device_copy(device, device->compute, to, from, bytes);
    ts_transport_await_queue(self->engine->transport, device->compute);
}

const ts_vector_summary *ts_solver_survey(const ts_solver *self, ts_dense_survey job) {
    int64_t count = job.takes_rows ? job.matrix.rows : job.matrix.columns;
    job.summaries = self->summaries;
    if (count > 0)
        self->kernels->survey(&self->work, &job);
    ts_solver_transfer(self, self->found, self->summaries, count * (int64_t)sizeof *self->found);
    return self->found;
}

ts_box ts_solver_box(const ts_shape *shape, ts_range rows, ts_range columns) {
    ts_box box = ts_box_matrix(rows, columns);
    box.axes = shape->axes;
    return box;
}

ts_dense ts_solver_read(const ts_solver *self, ts_source *source, ts_range rows, ts_range columns,
                        void *to) {
    ts_engine *engine = self->engine;
    ts_box box = ts_solver_box(&source->shape, rows, columns);
    ts_transport_await_queue(engine->transport, engine->device->compute);
    if (rows.count > 0)
        ts_loader_fill(&engine->loader, source, &box, self->matrix.dtype, to);
    ts_transport_await_queue(engine->transport, engine->device->upload);
    return (ts_dense){to, self->matrix.dtype, columns.count, rows.count, columns.count};
}
