/* Carries a solve from its first guess or its checkpoint to its result. */
#include "core/narrow.h"
#include "core/text.h"
#include "patterns/redistribution.h"
#include "poisson/solver.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

/* No stencil reads the corners. With no boundary values and no source the solution is 0, and gives
 * no scale of its own. Conjugate gradients keep their own scale. */
static void set_scale(ts_poisson *self, ts_magnitude inner_largest) {
    if (self->stopping.method == TS_BY_GRADIENTS)
        return;
    ts_magnitude sides = self->first_grid.side_largest;
    bool is_trivial = sides == 0 && self->first_source.inner_largest == 0;
    self->progress.scale = ts_real_from_bits(is_trivial ? self->first_grid.inner_largest
                                                        : ts_max(sides, inner_largest));
}

static void merge_measures(void *into, const void *other) {
    ts_multigrid_measure *own = into;
    own->residual = ts_max(own->residual, ((const ts_multigrid_measure *)other)->residual);
    own->largest = ts_max(own->largest, ((const ts_multigrid_measure *)other)->largest);
}

void ts_laplace_read_measures(ts_poisson *self, ts_multigrid_measure *measures, int count) {
    ts_engine_read_scalars(&self->run->engine, measures, count * (int)sizeof *measures);
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    ts_group_merge(ts_comm_world(), measures, count, sizeof *measures, merge_measures);
    ts_clock_enter(before);
}

void ts_laplace_record(ts_poisson *self, int64_t iteration) {
    ts_multigrid_measure measure;
    ts_laplace_read_measures(self, &measure, 1);
    ts_history_append(self->progress.history,
                      (double[]){(double)iteration, ts_real_from_bits(measure.residual)});
    if (self->stopping.method == TS_BY_CYCLES)
        set_scale(self, iteration ? measure.largest : self->first_grid.inner_largest);
}

/* The state of a checkpoint is the iterate, in the spare patch, unless the solver has its own. */
static ts_view state_of(ts_poisson *self, bool packs, ts_shape *shape) {
    if (self->stopping.method == TS_BY_GRADIENTS)
        return self->solver->state(self, packs, shape);
    ts_view dense = packs ? ts_laplace_pack(self) : ts_laplace_dense(self);
    return ts_laplace_matrix(self, &dense, shape);
}

static ts_status start(ts_poisson *self) {
    ts_run *run = self->run;
    ts_status status = ts_laplace_load(self);
    if (!status)
        status = ts_run_judge_operands(run);
    if (status)
        return status;
    ts_shape shape;
    ts_view state = state_of(self, false, &shape);
    status = ts_checkpoint_resume(&run->checkpoint, &run->engine, ts_laplace_identity(self), &shape,
                                  &state);
    if (status)
        return status;
    self->progress.iterations = run->checkpoint.step;
    self->progress.largest_scale = INFINITY;
    if (self->solver->examine)
        self->solver->examine(self);
    self->fluxes.iteration = -1;
    set_scale(self, self->first_grid.inner_largest);
    if (run->checkpoint.step == 0) {
        ts_history_resize(self->progress.history, 0);
    } else if (self->stopping.method != TS_BY_GRADIENTS) {
        ts_laplace_unpack(self, self->finest->cells.data);
        set_scale(self, ts_laplace_survey(self, &self->finest->cells).inner_largest);
    }
    ts_engine_await(&run->engine, run->engine.device->compute, TS_PHASE_SETUP);
    return TS_OK;
}

static ts_status refuse_overflow(ts_dtype dtype) {
    return ts_fail(TS_BAD_INPUT, "the solution overflows %s; scale the grid and the source down%s",
                   ts_dtype_name(dtype), ts_real_is_single(dtype) ? ", or give --dtype f64" : "");
}

static ts_status save(ts_poisson *self) {
    ts_checkpoint *checkpoint = &self->run->checkpoint;
    if (!checkpoint->path)
        return TS_OK;
    ts_shape shape;
    ts_view state = state_of(self, true, &shape);
    return ts_checkpoint_save(checkpoint, &self->run->engine, self->progress.iterations,
                              json_object(), &state);
}

static void find_fluxes(ts_poisson *self, double largest) {
    ts_laplace_find_fluxes(self, largest);
    if (self->stopping.method == TS_BY_GRADIENTS)
        ts_laplace_judge_fluxes(self);
}

/* Measures what the stopping rule needs only now and then. */
static void review(ts_poisson *self) {
    const ts_stopping *rule = &self->stopping;
    ts_laplace_progress *progress = &self->progress;
    progress->repeats =
        ts_stopping_suspects_cycle(rule, progress) && self->solver->has_stalled(self);
    if (ts_stopping_needs_scale(rule, progress)) {
        set_scale(self, ts_laplace_survey(self, &self->finest->cells).inner_largest);
        ts_stopping_bound_scale(rule, progress);
    }
    if (ts_stopping_needs_fluxes(rule, progress))
        find_fluxes(self, progress->scale);
}

static ts_status iterate(ts_poisson *self) {
    const ts_stopping *rule = &self->stopping;
    ts_laplace_progress *progress = &self->progress;
    int64_t first = progress->iterations;
    ts_status status = TS_OK;
    if (rule->method == TS_BY_GRADIENTS) {
        status = self->solver->begin(self);
    } else if (first == 0 && (rule->method == TS_BY_CYCLES || ts_stopping_limit(rule) == 0)) {
        self->solver->sweep(self, 1, true);
        ts_laplace_record(self, 0);
    }
    while (!status && !(status = ts_halt_agree())) {
        if (progress->history->rows > 0 && !isfinite(ts_laplace_residual(progress)))
            return refuse_overflow(self->dtype);
        review(self);
        if (ts_stopping_judge(rule, progress) != TS_GOES_ON)
            break;
        if (progress->iterations > first && ts_checkpoint_is_due(&self->run->checkpoint))
            status = save(self);
        if (status)
            break;
        (rule->method == TS_BY_SWEEPS ? ts_laplace_sweep : self->solver->cycle)(self);
        ts_trials_progress(&self->run->engine.trials, ts_stopping_fraction(rule, progress));
    }
    return status;
}

typedef struct {
    const ts_poisson *laplace;
    uint64_t digest;
} written_cells;

static void see_written(void *context, const ts_box *box, const void *elements) {
    written_cells *written = context;
    ts_box whole = ts_box_whole(&written->laplace->shape);
    ts_runs runs = ts_box_runs(box, &whole);
    ts_dtype dtype = written->laplace->run->record.dtype;
    for (int64_t run = 0; run < runs.count; run++)
        for (int64_t i = 0, first = ts_runs_offset(&runs, run); i < runs.length; i++)
            written->digest += ts_survey_digest_term(
                first + i, ts_element_real(elements, dtype, run * runs.length + i));
}

/* With --check, what is written must be what was checked. */
static ts_status write_result(ts_poisson *self) {
    ts_run *run = self->run;
    const ts_device *device = run->engine.device;
    if (self->conductivity)
        ts_laplace_visit(self, (ts_point_job){.stage = TS_POINTS_blank});
    ts_view dense = ts_laplace_pack(self);
    written_cells written = {self, 0};
    uint64_t expected = 0;
    if (run->options.check) {
        ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
        ts_status status = self->solver->check(self, &expected);
        ts_clock_enter(before);
        if (status)
            return status;
        run->engine.drain.observer = (ts_observer){see_written, &written};
    }
    if (dense.dtype != run->record.dtype) {
        device->backend->multigrid->round(device->compute, dense.data, self->finest->cells.data,
                                          ts_box_elements(&dense.box));
        dense.data = self->finest->cells.data;
    }
    ts_engine_await(&run->engine, device->compute, TS_PHASE_WRITE);
    ts_drain_put(&run->engine.drain, &dense.box, dense.data);
    ts_drain_flush(&run->engine.drain);
    run->engine.drain.observer = (ts_observer){0};
    if (written.digest != expected)
        ts_check_add(&run->record.check, INFINITY, 0);
    return TS_OK;
}

/* The points that no wall fixes. */
static double interior_points(const ts_poisson *self) {
    ts_grid_axis axes[TS_GRID_AXES];
    ts_laplace_axes(self, axes);
    double points = 1;
    for (const ts_grid_axis *axis = axes; axis < axes + TS_GRID_AXES; axis++)
        points *= (double)(axis->size - ts_wall_is_fixed(axis->walls) -
                           ts_wall_is_fixed(axis->walls + 1));
    return points;
}

static ts_status finish(ts_poisson *self, int64_t resumed_from) {
    ts_run *run = self->run;
    ts_survey last = ts_laplace_survey(self, &self->finest->cells);
    double largest = ts_real_from_bits(last.largest);
    set_scale(self, last.inner_largest);
    ts_status status = self->progress.iterations > 0 && !last.from_first_bad ? save(self) : TS_OK;
    if (!isfinite(ts_narrow(largest, run->record.dtype)))
        return refuse_overflow(run->record.dtype);
    if (status)
        return status;
    if (self->fluxes.iteration != self->progress.iterations)
        find_fluxes(self, largest);
    if (self->solver->conclude)
        self->solver->conclude(self);
    status = write_result(self);
    if (status)
        return status;
    run->record.work = interior_points(self) * (double)(self->progress.iterations - resumed_from);
    ts_stopping_report(&self->stopping, &self->progress, &run->record);
    ts_laplace_report_fluxes(self);
    if (resumed_from > 0)
        json_object_set_new(run->record.result, "resumed_from", json_integer(resumed_from));
    return TS_OK;
}

static ts_status open_patches(ts_poisson *self) {
    ts_run *run = self->run;
    ts_status status = self->solver->open(self);
    ts_laplace_open_fluxes(self, &status);
    status = ts_comm_agree(status);
    for (int s = 0; !status && s < run->source_count; s++)
        status = ts_fetch_operand(&run->engine, &run->sources[s], &self->finest->own);
    return status ? status : ts_claim_result(&run->engine, &self->finest->own);
}

ts_status ts_laplace_solve(ts_poisson *self) {
    ts_trials *trials = &self->run->engine.trials;
    int64_t resumed_from = self->run->checkpoint.step;
    ts_status status = open_patches(self);
    while (!status && ts_trials_next(trials)) {
        status = start(self);
        ts_trials_restart(trials);
        ts_phase before = ts_clock_enter(TS_PHASE_COMPUTE);
        if (!status)
            status = iterate(self);
        ts_clock_enter(before);
    }
    if (!status)
        status = finish(self, resumed_from);
    ts_laplace_close_fluxes(self);
    return status;
}
