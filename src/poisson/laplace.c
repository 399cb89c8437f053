#include <inttypes.h>
#include <stdlib.h>

#include "core/parse.h"
#include "data/describing.h"
#include "poisson/solver.h"
#include "runtime/log.h"

enum { TEST_EVERY = 100 };

static ts_status add_sources(ts_poisson *self, const ts_laplace_options *given) {
    ts_run *run = self->run;
    self->grid = run->source_count ? run->sources : NULL;
    ts_status status = TS_OK;
    if (given->source)
        status = ts_run_add_source(run, "F", given->source, &self->source);
    if (!status && given->coefficient)
        status = ts_run_add_source(run, "K", given->coefficient, &self->coefficient);
    if (!status && given->fixed)
        status = ts_run_add_source(run, "MASK", given->fixed, &self->mask);
    return status;
}

/* `dtype` is the result's. */
static ts_status choose_solver(ts_poisson *self, const ts_laplace_options *given, ts_dtype dtype) {
    bool is_jacobi = given->method == TS_LAPLACE_JACOBI;
    bool is_simple = !self->coefficient && !self->mask &&
                     !ts_laplace_has_wall(self, TS_WALL_FLUX) &&
                     !ts_laplace_has_wall(self, TS_WALL_PERIODIC);
    if (is_jacobi && !is_simple)
        return ts_fail(TS_BAD_INPUT, "--method jacobi takes only fixed walls, and neither "
                                     "--coefficient nor --fixed; use --method multigrid");
    if (!is_jacobi && given->test_every > 0)
        ts_log_warning("--test-every is for --method jacobi; multigrid tests every cycle");
    bool is_plain = is_simple && self->shape.axes == 2 && self->spacing[0] == self->spacing[2];
    self->dtype = is_plain && is_jacobi ? dtype : TS_F64;
    bool is_single = ts_real_is_single(self->dtype);
    if (is_single ? !isnormal((float)self->area) : !isnormal(self->area))
        return ts_fail(TS_BAD_INPUT, "--spacing: %s cannot hold the square of %g; use other units",
                       ts_dtype_name(self->dtype), self->spacing[2]);
    ts_grid_axis axes[TS_GRID_AXES];
    ts_laplace_axes(self, axes);
    self->stopping = (ts_stopping){
        .method = is_jacobi  ? TS_BY_SWEEPS
                  : is_plain ? TS_BY_CYCLES
                             : TS_BY_GRADIENTS,
        .is_single = is_single,
        .amplification = self->coefficient ? INFINITY : ts_stopping_amplification(axes),
        .tol = given->tol,
        .atol = given->atol,
        .max_iter = given->max_iter,
        .test_every = given->test_every > 0 ? given->test_every : TEST_EVERY};
    self->run->record.history.columns = ts_stopping_columns(&self->stopping);
    self->solver = is_plain ? &ts_plain_solver : &ts_general_solver;
    return TS_OK;
}

static ts_status open_checkpoint(ts_poisson *self) {
    ts_run *run = self->run;
    ts_status status = ts_run_open_checkpoint(run);
    if (!status && self->stopping.max_iter >= 0 && run->checkpoint.step > self->stopping.max_iter)
        status = ts_fail(TS_BAD_INPUT,
                         "%s is at step %" PRId64 ", past --max-iter; raise that, or give "
                         "--checkpoint another name",
                         run->checkpoint.path, run->checkpoint.step);
    return status;
}

/* The result lies where the first operand does. Only the grid is of the same quantity. */
static void describe(const ts_poisson *self) {
    ts_run *run = self->run;
    if (run->source_count > 0)
        run->description = ts_description_copy(run->sources->array->description);
    if (!self->grid)
        ts_description_set_quantity(run->description, NULL);
}

static ts_status prepare_and_solve(ts_poisson *self, const ts_laplace_options *given) {
    ts_run *run = self->run;
    ts_dtype dtype = TS_F64;
    ts_status status = add_sources(self, given);
    if (!status)
        status = ts_run_float_dtype(run, false, &dtype);
    if (!status)
        status = ts_laplace_take_problem(self, given, dtype);
    if (!status)
        status = choose_solver(self, given, dtype);
    if (!status)
        status = open_checkpoint(self);
    if (!status)
        status = ts_run_place(run, &self->shape);
    if (status)
        return status;
    describe(self);
    status = self->solver->plan(self);
    if (!status)
        status = ts_run_begin(run, &self->shape, dtype);
    if (!status)
        status = ts_laplace_solve(self);
    self->solver->close(self);
    return status;
}

static ts_status validate(const ts_laplace_options *given) {
    const int64_t most = (int64_t)1 << 53;
    bool is_wrong = ts_shape_validate(&given->shape, "--shape") ||
                    ts_count_validate("--method", given->method, 0, TS_LAPLACE_JACOBI) ||
                    ts_optional_real_validate("--tol", given->tol, TS_REALS_NOT_NEGATIVE) ||
                    ts_optional_real_validate("--atol", given->atol, TS_REALS_NOT_NEGATIVE) ||
                    ts_optional_count_validate("--max-iter", given->max_iter, 0, most) ||
                    ts_optional_count_validate("--test-every", given->test_every, 1, most);
    return is_wrong ? TS_BAD_INPUT : TS_OK;
}

static ts_status run_laplace(ts_run *run, const void *arguments) {
    const ts_laplace_options *given = arguments;
    if (validate(given))
        return TS_BAD_INPUT;
    run->record.method = given->method == TS_LAPLACE_MULTIGRID ? "multigrid" : "jacobi";
    run->record.unit = "Gcell/s";
    ts_poisson self = {run, .progress.history = &run->record.history};
    return prepare_and_solve(&self, given);
}

ts_laplace_options ts_laplace_defaults(void) {
    return (ts_laplace_options){.common = ts_defaults(),
                                .spacing = {1},
                                .tol = NAN,
                                .atol = NAN,
                                .max_iter = TS_UNSET,
                                .test_every = TS_UNSET};
}

ts_status ts_laplace(ts_context *context, const ts_array *grid, const ts_laplace_options *options,
                     ts_array *result) {
    ts_laplace_options given = options ? *options : ts_laplace_defaults();
    return ts_run_operation(context, &(ts_operation){"laplace",
                                                     run_laplace,
                                                     &given,
                                                     &given.common,
                                                     result,
                                                     {{grid ? "GRID" : NULL, grid}},
                                                     .takes_checkpoint = true});
}
