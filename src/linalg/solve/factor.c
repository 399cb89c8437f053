/* The steps of a factorisation. In each, all ranks update their later blocks with one panel. The
 * rank with the next block does that one first, factors it, and sends it round while the updates
 * go on. */
#include "linalg/solve/solver.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

/* The copy of a block's panel that every rank gets. Its rank uses that too, so that the kernels see
 * the same pitches on any number of ranks. */
static ts_panel shared_panel(const ts_solver *self, int64_t block) {
    ts_panel panel = ts_solver_panel(self, block);
    panel.lower.data = self->buffers[block % 2];
    panel.lower.pitch = ts_solve_pitch(panel.lower.rows);
    return panel;
}

/* Queues what its rank must do before a panel can travel. */
static void prepare_panel(ts_solver *self, int64_t block, bool is_factored) {
    const ts_device *device = self->engine->device;
    int64_t size = ts_dtype_size(self->matrix.dtype);
    if (ts_solver_owner(self, block) == ts_comm_rank()) {
        ts_dense own = ts_solver_panel(self, block).lower, shared = shared_panel(self, block).lower;
        if (!is_factored)
            ts_solver_factor_panel(self, block);
        if (block + 1 < self->plan.blocks)
            device->backend->copy(device->compute,
                                  &(ts_copy){shared.data, own.data, own.rows * size, own.columns,
                                             shared.pitch * size, own.pitch * size});
    }
    device->backend->event_record(self->ready[block % 2], device->compute);
}

/* No block needs the last panel. */
static void share_panel(ts_solver *self, int64_t block) {
    ts_panel panel = shared_panel(self, block);
    int root = ts_solver_owner(self, block);
    int64_t size = ts_dtype_size(panel.lower.dtype);
    ts_event *ready = self->ready[block % 2];
    if (self->method == TS_SOLVE_LU)
        ts_ring_broadcast(self, root, self->pivots + panel.columns.start,
                          panel.columns.count * (int64_t)sizeof *self->pivots, ready);
    if (block + 1 < self->plan.blocks)
        ts_ring_broadcast(self, root, panel.lower.data,
                          panel.lower.pitch * panel.lower.columns * size, ready);
    if (self->method == TS_SOLVE_QR && block + 1 < self->plan.blocks) {
        ts_dense squares = ts_solver_squares(self, block);
        ts_ring_broadcast(self, root, squares.data, squares.pitch * squares.columns * size, ready);
    }
    ts_ring_finish(self);
}

/* One step's panel, below its square. */
typedef struct {
    ts_panel panel;
    ts_dense below;
    bool is_cut; /* into residues */
} step;

/* Of a triangle, BLAS is given strips, so that it does little above the diagonal. */
static void subtract(const ts_solver *self, const step *own, ts_dense_product job,
                     int64_t first_row) {
    enum { STRIP = 512 };
    if (own->is_cut) {
        self->kernels->multiply_cut(&self->work, &job, first_row);
        return;
    }
    int64_t width = job.form_b == TS_ADJOINT ? STRIP : job.c.columns;
    for (int64_t start = 0; start < job.c.columns; start += width) {
        ts_range rows = ts_range_between(start, job.c.rows),
                 columns = {start, ts_min(width, job.c.columns - start)};
        ts_dense_product strip = job;
        strip.c = ts_dense_part(&job.c, rows, columns);
        strip.a = ts_dense_rows(&job.a, rows);
        strip.b = job.form_b == TS_ADJOINT ? ts_dense_rows(&job.b, columns) : job.b;
        self->kernels->multiply(&self->work, &strip);
    }
}

static void update_block(const ts_solver *self, const step *own, int64_t block) {
    const ts_panel *panel = &own->panel;
    ts_dense whole = ts_solver_block(self, block);
    int64_t end = ts_range_end(panel->columns);
    if (self->method == TS_SOLVE_QR) {
        ts_solver_reflect(self, panel, &whole, TS_ADJOINT);
    } else if (self->method == TS_SOLVE_LU) {
        ts_dense top = ts_dense_rows(&whole, panel->columns);
        ts_dense square = ts_dense_rows(&panel->lower, (ts_range){0, panel->columns.count});
        self->kernels->divide(&self->work,
                              &(ts_dense_division){top, square, TS_UNIT_LOWER, .form = TS_AS_IS});
        subtract(self, own,
                 (ts_dense_product){ts_dense_rows(&whole, ts_range_between(end, whole.rows)),
                                    own->below, top, TS_AS_IS, .form_b = TS_AS_IS},
                 0);
    } else {
        ts_dense lower = ts_solver_panel(self, block).lower;
        int64_t first = own->below.rows - lower.rows;
        subtract(self, own,
                 (ts_dense_product){lower,
                                    ts_dense_rows(&own->below, (ts_range){first, lower.rows}),
                                    ts_dense_rows(&own->below, (ts_range){first, lower.columns}),
                                    TS_AS_IS, .form_b = TS_ADJOINT},
                 first);
    }
}

/* This rank's blocks from `first`, which is one of them or past the last, up to `end`. */
static void update_blocks(const ts_solver *self, const step *own, int64_t first, int64_t end) {
    int ranks = self->plan.problem.ranks;
    ts_dense all = ts_solver_block(self, first);
    for (int64_t block = first + ranks; block < end; block += ranks)
        all.columns += ts_solve_block(&self->plan, block).count;
    if (first < end && self->method == TS_SOLVE_LU)
        self->kernels->swap_rows(&self->work, &all, self->pivots, own->panel.columns, false);
    for (int64_t block = first; block < end && !ts_halted(); block += ranks)
        update_block(self, own, block);
}

/* Updates with the panel of `block`, and leaves the next one factored and shared. */
static void take_step(ts_solver *self, int64_t block) {
    enum { SHORTEST_CUT = 4096 }; /* below it, BLAS is as fast as the modular product */
    int ranks = self->plan.problem.ranks;
    step own = {.panel = shared_panel(self, block)};
    own.below = ts_dense_rows(&own.panel.lower,
                              ts_range_between(own.panel.columns.count, own.panel.lower.rows));
    own.is_cut =
        self->work.residues && self->method != TS_SOLVE_QR && own.below.rows >= SHORTEST_CUT;
    int64_t next = block + 1,
            first = next + (ts_comm_rank() + ranks - ts_solver_owner(self, next)) % ranks;
    if (own.is_cut && first < self->plan.blocks)
        self->kernels->cut_panel(&self->work, &own.below, self->method == TS_SOLVE_CHOLESKY);
    if (first == next) {
        update_blocks(self, &own, first, next + 1);
        first += ranks;
    }
    prepare_panel(self, next, false);
    update_blocks(self, &own, first, self->plan.blocks);
    share_panel(self, next);
}

ts_status ts_solver_factor(ts_solver *self, int64_t steps_done) {
    const ts_solve_plan *plan = &self->plan;
    const ts_device *device = self->engine->device;
    int64_t first = ts_max(steps_done - 1, 0);
    prepare_panel(self, first, steps_done > 0);
    share_panel(self, first);
    ts_status status = TS_OK;
    for (int64_t block = first; !status && block + 1 < plan->blocks; block++) {
        device->backend->event_record(self->stepped, device->compute);
        take_step(self, block);
        /* One step stays queued, and no more, so that a signal need not wait long. */
        ts_transport_await(self->engine->transport, self->stepped);
        ts_trials_progress(&self->engine->trials,
                           1 - pow(1 - (double)block / (double)plan->blocks, 3));
        status = ts_halt_agree();
        if (!status && ts_checkpoint_is_due(&self->run->checkpoint))
            status = ts_solver_save(self, block + 2);
    }
    return status;
}
