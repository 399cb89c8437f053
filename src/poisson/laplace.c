#include <inttypes.h>
#include <stdlib.h>

#include "core/narrow.h"
#include "core/parse.h"
#include "core/text.h"
#include "data/describing.h"
#include "poisson/kernels.h"
#include "poisson/solver.h"
#include "runtime/comm.h"
#include "runtime/log.h"

enum { TEST_EVERY = 100, LEAST_CPU_BLOCK = 1 << 12, LEAST_GPU_BLOCK = 1 << 18 };
const char *const ts_laplace_side_options[] = {"--top", "--bottom", "--left", "--right"};

static ts_status choose_shape(const ts_poisson *self, const ts_laplace_options *given,
                              ts_shape *shape) {
    if (self->grid && given->shape.axes)
        return ts_fail(TS_BAD_INPUT, "give GRID or --shape, not both");
    if (!self->grid && !given->shape.axes)
        return ts_fail(TS_BAD_INPUT,
                       "laplace needs GRID or --shape RxC, as in --shape 1000x777 --left 1");
    *shape = self->grid ? self->grid->shape : given->shape;
    if (shape->axes != 2 || ts_min(shape->size[0], shape->size[1]) < 3)
        return ts_fail(TS_BAD_INPUT,
                       "%s is %s, but a grid has two axes and is at least 3x3: its first and last "
                       "rows and columns are the boundary",
                       self->grid ? self->grid->text : "--shape", ts_text_shape(shape).text);
    if (self->source && !ts_shape_equal(&self->source->shape, shape))
        return ts_fail(TS_BAD_INPUT,
                       "--source %s is %s, but must have the grid's shape, %s, boundary included",
                       self->source->text, ts_text_shape(&self->source->shape).text,
                       ts_text_shape(shape).text);
    return TS_OK;
}

static ts_status take_physics(ts_poisson *self, const ts_laplace_options *given, ts_dtype dtype) {
    const double sides[] = {given->top, given->bottom, given->left, given->right};
    for (int side = 0; side < TS_LAPLACE_SIDES; side++) {
        double value = sides[side];
        if (ts_optional_real_validate(ts_laplace_side_options[side], value, TS_REALS_FINITE))
            return TS_BAD_INPUT;
        if (self->grid && !isnan(value))
            return ts_fail(TS_BAD_INPUT,
                           "%s goes with --shape; the boundary values of %s are its first and last "
                           "rows and columns",
                           ts_laplace_side_options[side], self->grid->text);
        if (isinf(ts_narrow(value, dtype)))
            return ts_fail(TS_BAD_INPUT, "%s: f32 cannot hold %g; give --dtype f64",
                           ts_laplace_side_options[side], value);
        self->sides[side] = isnan(value) ? 0 : value;
    }
    self->spacing = given->spacing;
    double area = self->spacing * self->spacing;
    if (self->stopping.is_single ? !isnormal((float)area) : !isnormal(area))
        return ts_fail(TS_BAD_INPUT, "--spacing: %s cannot hold the square of %g; use other units",
                       self->stopping.is_single ? "f32" : "f64", self->spacing);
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

static ts_laplace_plan make_plan(const ts_poisson *self, ts_dtype dtype) {
    const ts_device *device = self->run->engine.device;
    const ts_stopping *rule = &self->stopping;
    /* A pass ends at each tested sweep, but ts_laplace_repeats takes two in one. */
    int fused = (int)ts_min(TS_JACOBI_DEPTH, ts_max(rule->test_every, 2));
    /* A gathered level, with those below it, takes up to 200 bytes for each cell of that block, and
     * may have a tenth of the memory. */
    int64_t least_block = ts_min(device->backend->is_host ? LEAST_CPU_BLOCK : LEAST_GPU_BLOCK,
                                 device->budget.device / 2000);
    return ts_laplace_plan_make(
        &(ts_laplace_problem){.shape = rule->shape,
                              .dtype = dtype,
                              .ranks = ts_comm_size(),
                              .depth = rule->is_multigrid ? TS_MULTIGRID_DEPTH : fused,
                              .has_source = self->source,
                              .has_coarser_levels = rule->is_multigrid,
                              .least_block = least_block});
}

static ts_status prepare(ts_poisson *self, const ts_laplace_options *given) {
    ts_run *run = self->run;
    ts_stopping *rule = &self->stopping;
    *rule = (ts_stopping){.is_multigrid = given->method == TS_LAPLACE_MULTIGRID,
                          .tol = given->tol,
                          .atol = given->atol,
                          .max_iter = given->max_iter,
                          .test_every = given->test_every > 0 ? given->test_every : TEST_EVERY};
    if (rule->is_multigrid && given->test_every > 0)
        ts_log_warning("--test-every is for --method jacobi; multigrid tests every cycle");
    ts_dtype dtype = TS_F64;
    ts_status status =
        given->source ? ts_run_add_source(run, "F", given->source, &self->source) : TS_OK;
    if (!status)
        status = choose_shape(self, given, &rule->shape);
    if (!status)
        status = ts_run_float_dtype(run, false, &dtype);
    ts_dtype working = rule->is_multigrid ? TS_F64 : dtype;
    rule->is_single = ts_real_is_single(working);
    if (!status)
        status = take_physics(self, given, dtype);
    if (!status)
        status = open_checkpoint(self);
    if (!status)
        status = ts_run_place(run, &rule->shape);
    if (status)
        return status;
    self->plan = make_plan(self, working);
    run->record.plan = json_pack(
        "{s:i, s:s, s:I}", "halo", self->plan.problem.depth, "dtype", ts_dtype_name(working),
        rule->is_multigrid ? "least_block" : "test_every",
        (json_int_t)(rule->is_multigrid ? self->plan.problem.least_block : rule->test_every));
    if (run->source_count > 0) /* the grid, or else the source, which is another quantity */
        run->description = ts_description_copy(run->sources->array->description);
    if (!self->grid)
        ts_description_set_quantity(run->description, NULL);
    status = ts_laplace_require_fit(self);
    return status ? status : ts_run_begin(run, &rule->shape, dtype);
}

static ts_status validate(const ts_laplace_options *given) {
    const int64_t most = (int64_t)1 << 53;
    bool is_wrong = ts_shape_validate(&given->shape, "--shape") ||
                    ts_real_validate("--spacing", given->spacing, TS_REALS_POSITIVE) ||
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
    ts_poisson *self = ts_calloc(1, sizeof *self);
    self->run = run;
    self->grid = run->source_count ? run->sources : NULL;
    self->progress.history = &run->record.history;
    run->record.history.columns = ts_laplace_columns;
    run->record.method = given->method == TS_LAPLACE_MULTIGRID ? "multigrid" : "jacobi";
    run->record.unit = "Gcell/s";
    ts_status status = prepare(self, given);
    if (!status)
        status = ts_laplace_solve(self);
    free(self);
    return status;
}

ts_laplace_options ts_laplace_defaults(void) {
    return (ts_laplace_options){.common = ts_defaults(),
                                .left = NAN,
                                .right = NAN,
                                .top = NAN,
                                .bottom = NAN,
                                .spacing = 1,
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
