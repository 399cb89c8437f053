/* The operation: chooses the method, factors A, solves for B, and judges the result. */
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/parse.h"
#include "core/text.h"
#include "data/describing.h"
#include "linalg/solve/solver.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

const char *const ts_solve_method_names[] = {"auto", "lu", "cholesky", "qr"};

typedef struct {
    ts_determinant determinant;
    double condition;
    ts_residuals residuals;
    ts_solve_method abandoned; /* the last that `auto` gave up; TS_SOLVE_AUTO for none */
    int64_t resumed_from;
} findings;

static double epsilon_of(const ts_solver *self) {
    return ts_real_is_single(self->plan.problem.dtype) ? FLT_EPSILON : DBL_EPSILON;
}

double ts_solver_allowed(const ts_solver *self) {
    return 8 * epsilon_of(self) *
           (double)(self->plan.problem.columns + (int64_t)sqrt((double)self->plan.problem.rows));
}

static bool is_square(const ts_solver *self) {
    return self->plan.problem.rows == self->plan.problem.columns;
}

/* Cholesky and QR leave several rounding errors in a column that depends on the others. So does
 * the product that made a Gram matrix, which may then be indefinite and go to LU. The error of
 * least squares also has a part that grows with the misfit and the square of the condition
 * number; its factor turns the 1-norms into the 2-norms of a usual matrix. */
static bool has_no_digit(const ts_solver *self, const findings *found) {
    const ts_solve_problem *problem = &self->plan.problem;
    double gain = self->method == TS_SOLVE_CHOLESKY || self->is_hermitian ? 8 : 1;
    if (!is_square(self))
        gain = 8 + found->condition * fmin(found->residuals.scaled, 1) *
                       sqrt((double)problem->rows) / (double)problem->columns;
    return !(found->condition * gain * epsilon_of(self) < 1);
}

static double worst_residual(const findings *found) {
    return fmax(found->residuals.given, found->residuals.scaled);
}

static bool is_unstable(const ts_solver *self, const findings *found) {
    return !(worst_residual(found) <= (is_square(self) ? ts_solver_allowed(self) : DBL_MAX));
}

/* Loads A and factors it. With TS_SOLVE_AUTO as the method, it chooses one. */
static ts_status factor(ts_solver *self, findings *found) {
    ts_run *run = self->run;
    bool is_first = found->abandoned == TS_SOLVE_AUTO;
    ts_status status = ts_solver_load(self);
    if (status)
        return status;
    if (self->method == TS_SOLVE_AUTO)
        self->method =
            self->is_hermitian && self->has_positive_diagonal ? TS_SOLVE_CHOLESKY : TS_SOLVE_LU;
    ts_solver_equilibrate(self);
    status = self->method == TS_SOLVE_QR ? ts_solver_open_reflectors(self) : TS_OK;
    if (!status && is_first)
        status = ts_solver_resume(self);
    if (status)
        return status;
    if (is_first)
        ts_trials_restart(&self->engine->trials);
    ts_phase before = ts_clock_enter(TS_PHASE_COMPUTE);
    status = ts_solver_factor(self, is_first ? run->checkpoint.step : 0);
    ts_transport_await_queue(self->engine->transport, self->engine->device->compute);
    ts_clock_enter(TS_PHASE_CHECK);
    if (!status) {
        found->determinant = ts_solver_determinant(self);
        found->condition = found->determinant.first_zero < 0 ? ts_solver_condition(self) : INFINITY;
    }
    ts_clock_enter(before);
    return status;
}

/* Leaves those columns of X in rank 0's buffer 0. */
static void solve_sides(ts_solver *self, ts_range sides, findings *found) {
    const ts_solve_problem *problem = &self->plan.problem;
    ts_dense x = ts_solver_columns(self, 0, sides.count);
    ts_phase before = ts_clock_enter(TS_PHASE_READ);
    if (ts_comm_rank() == 0) {
        ts_dense read =
            ts_solver_read(self, self->b, (ts_range){0, problem->rows}, sides, self->buffers[1]);
        ts_view transpose = ts_dense_view(&read, 0, 0);
        ts_solver_copy(self, ts_dense_view(&x, 0, 0), ts_view_transpose(&transpose));
        self->kernels->change(&self->work,
                              &(ts_dense_change){TS_SCALE, x, .row_scales = self->scales[0]});
    }
    ts_clock_enter(TS_PHASE_COMPUTE);
    ts_solver_substitute(self, sides.count, TS_AS_IS);
    ts_transport_await_queue(self->engine->transport, self->engine->device->compute);
    ts_comm_barrier();
    ts_clock_enter(TS_PHASE_CHECK);
    ts_solver_finish_sides(self, sides, &found->residuals);
    ts_clock_enter(before);
}

static void write_sides(ts_solver *self, ts_range sides) {
    if (ts_comm_rank() > 0 || !ts_trials_is_last(&self->engine->trials))
        return;
    ts_dense x = ts_solver_columns(self, 0, sides.count);
    x.rows = self->plan.problem.columns;
    ts_view from = ts_dense_view(&x, 0, sides.start);
    ts_solver_copy(self, ts_view_dense(self->buffers[1], x.dtype, &from.box), from);
    ts_engine_await(self->engine, self->engine->device->compute, TS_PHASE_WRITE);
    ts_box box = ts_solver_box(&self->b->shape, (ts_range){0, x.rows}, sides);
    ts_drain_put(&self->engine->drain, &box, self->buffers[1]);
    ts_drain_flush(&self->engine->drain);
}

/* Cholesky shows only by failing that a matrix is not positive definite. And on rare matrices, the
 * entries of LU grow until they swamp the result, which QR's cannot. */
static ts_solve_method next_to_try(const ts_solver *self, const findings *found) {
    if (self->asked != TS_SOLVE_AUTO || self->method == TS_SOLVE_QR)
        return TS_SOLVE_AUTO;
    if (self->method == TS_SOLVE_CHOLESKY)
        return found->determinant.first_zero >= 0 ? TS_SOLVE_LU : TS_SOLVE_AUTO;
    return is_unstable(self, found) && found->determinant.logarithm != -INFINITY ? TS_SOLVE_QR
                                                                                 : TS_SOLVE_AUTO;
}

static ts_status run_trial(ts_solver *self, findings *found) {
    ts_range sides = {0, self->plan.problem.sides};
    int64_t chunk = self->plan.chunk;
    ts_solve_method next = self->asked != TS_SOLVE_AUTO ? self->asked
                           : is_square(self)            ? ts_solver_saved_method(self)
                                                        : TS_SOLVE_QR;
    found->abandoned = TS_SOLVE_AUTO;
    do {
        self->method = next;
        found->residuals = (ts_residuals){0};
        ts_status status = factor(self, found);
        if (status)
            return status;
        solve_sides(self, ts_range_piece(sides, chunk, 0), found);
        next = next_to_try(self, found);
        found->abandoned = next != TS_SOLVE_AUTO ? self->method : found->abandoned;
    } while (next != TS_SOLVE_AUTO);
    ts_status status = TS_OK;
    for (int64_t index = 0; index * chunk < sides.count && !(status = ts_halt_agree()); index++) {
        if (index > 0)
            solve_sides(self, ts_range_piece(sides, chunk, index), found);
        write_sides(self, ts_range_piece(sides, chunk, index));
    }
    return status;
}

/* Why the result is not to be trusted, in memory that the caller frees; or NULL. */
static char *objection_to(const ts_solver *self, const findings *found) {
    const char *name = self->a->text;
    const char *remedy = ts_real_is_single(self->matrix.dtype)
                             ? "give --dtype f64, or regularise it"
                             : "regularise it";
    const char *what = is_square(self) ? "is singular" : "has columns that depend on one another";
    if (self->method == TS_SOLVE_CHOLESKY && found->determinant.first_zero >= 0)
        return ts_sprintf("%s is not positive definite; use --method lu", name);
    if (found->determinant.logarithm == -INFINITY)
        return ts_sprintf("%s %s: column %" PRId64 " (from 0) has no pivot", name, what,
                          found->determinant.first_zero);
    if (self->method == TS_SOLVE_CHOLESKY && !self->is_hermitian && is_unstable(self, found))
        return ts_sprintf("%s is not %s, so Cholesky has solved another system; use --method lu",
                          name,
                          ts_dtype_is_complex(self->matrix.dtype) ? "Hermitian" : "symmetric");
    if (self->method == TS_SOLVE_LU && is_unstable(self, found))
        return ts_sprintf("the residual is %.2g, as LU is unstable for %s; use --method qr",
                          worst_residual(found), name);
    if (has_no_digit(self, found))
        return ts_sprintf("%s %s, or is too ill-conditioned for any correct digit: its condition "
                          "number is about %.1e; %s",
                          name, what, found->condition, remedy);
    if (is_unstable(self, found))
        return ts_sprintf(
            "the residual is %.2g, as the solution is outside the range of %s; use other units",
            worst_residual(found), ts_dtype_name(self->matrix.dtype));
    return NULL;
}

static void report(const ts_solver *self, const findings *found) {
    static const char *const spoken[] = {NULL, "LU", "Cholesky", "QR"};
    ts_record *record = &self->run->record;
    const ts_solve_problem *problem = &self->plan.problem;
    double m = (double)problem->rows, n = (double)problem->columns, sides = (double)problem->sides;
    double work = self->method == TS_SOLVE_QR
                      ? 2 * n * n * (m - n / 3) + (4 * m - n) * n * sides
                      : n * n * (n / (self->method == TS_SOLVE_LU ? 1.5 : 3) + 2 * sides);
    record->unit = "GFLOP/s";
    record->work = (ts_dtype_is_complex(problem->dtype) ? 4 : 1) * work;
    record->method = ts_solve_method_names[self->method];
    record->plan = json_pack("{s:I, s:b}", "block", (json_int_t)problem->block, "modular",
                             self->work.residues && self->method != TS_SOLVE_QR);
    json_object_update_new(record->result,
                           json_pack("{s:o, s:o, s:o}", "residual",
                                     ts_json_real(found->residuals.given), "condition",
                                     ts_json_real(found->condition), "log_determinant",
                                     ts_json_real(found->determinant.logarithm)));
    json_object_set_new(record->result, "equilibrated_residual",
                        ts_json_real(found->residuals.scaled));
    ts_complex sign = found->determinant.sign;
    if (self->method != TS_SOLVE_QR)
        json_object_set_new(
            record->result, "determinant_sign",
            ts_dtype_is_complex(problem->dtype)
                ? json_pack("[o, o]", ts_json_real(sign.real), ts_json_real(sign.imag))
                : ts_json_real(sign.real));
    if (found->resumed_from > 0)
        json_object_set_new(record->result, "resumed_from", json_integer(found->resumed_from));
    record->outcome = objection_to(self, found);
    record->missed = record->outcome != NULL;
    if (!record->missed)
        record->outcome =
            ts_sprintf("%s by %s%s: residual %.2g, condition number about %.2g",
                       is_square(self) ? "solved" : "least squares", spoken[self->method],
                       found->abandoned == TS_SOLVE_CHOLESKY ? ", as A is not positive definite"
                       : found->abandoned == TS_SOLVE_LU     ? ", as LU was unstable"
                                                             : "",
                       found->residuals.given, found->condition);
}

/* Rank 0 solves for all the rows of B, and writes all of X. */
static ts_status name_boxes(ts_solver *self) {
    ts_box a = ts_box_whole(&self->a->shape), b = ts_box_whole(&self->b->shape),
           x = ts_box_whole(&self->run->record.shape);
    a.range[0] = ts_solve_band(&self->plan, ts_comm_rank());
    if (ts_comm_rank() > 0) {
        b.range[0] = a.range[0];
        x.range[0].count = 0;
    }
    ts_status status = ts_fetch_operand(self->engine, self->a, &a);
    if (!status)
        status = ts_fetch_operand(self->engine, self->b, &b);
    return status ? status : ts_claim_result(self->engine, &x);
}

static ts_status run_trials(ts_solver *self) {
    ts_run *run = self->run;
    findings found = {.resumed_from = run->checkpoint.step};
    int64_t count = run->options.check ? self->plan.problem.columns : 1;
    ts_solve_written written = {self, ts_calloc(count, sizeof(ts_c128)),
                                ts_calloc(count, sizeof(double))};
    if (run->options.check)
        self->engine->drain.observer = (ts_observer){ts_solver_see_written, &written};
    ts_status status = ts_solver_survey_sides(self);
    while (!status && ts_trials_next(&self->engine->trials))
        status = run_trial(self, &found);
    self->engine->drain.observer = (ts_observer){0};
    if (!status)
        report(self, &found);
    if (!status && run->options.check && !run->record.missed) {
        ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
        status = ts_solver_check(self, &written);
        ts_clock_enter(before);
    }
    free(written.combination);
    free(written.sizes);
    return status;
}

static ts_status fit_shapes(const ts_solver *self, ts_solve_problem *problem) {
    const ts_shape *a = &self->a->shape, *b = &self->b->shape;
    if (a->axes != 2 || ts_shape_elements(a) == 0 || a->size[0] > INT32_MAX - 64)
        return ts_fail(TS_BAD_INPUT,
                       "%s is %s, but A has two axes, is not empty, and has fewer than 2^31 rows",
                       self->a->text, ts_text_shape(a).text);
    if (a->size[0] < a->size[1])
        return ts_fail(TS_BAD_INPUT,
                       "%s is %s, so there are more unknowns than equations, and many solutions; "
                       "A needs at least as many rows as columns",
                       self->a->text, ts_text_shape(a).text);
    if (b->axes < 1 || b->axes > 2 || b->size[0] != a->size[0] || ts_shape_elements(b) == 0)
        return ts_fail(
            TS_BAD_INPUT,
            "the shapes do not fit: %s is %s and %s is %s, but B is a vector or a matrix "
            "with as many rows as A, and is not empty; a row becomes a vector with [0] after its "
            "name",
            self->a->text, ts_text_shape(a).text, self->b->text, ts_text_shape(b).text);
    if (a->size[0] > a->size[1] && self->asked != TS_SOLVE_AUTO && self->asked != TS_SOLVE_QR)
        return ts_fail(
            TS_BAD_INPUT,
            "%s is %s, but --method %s needs a square matrix; qr finds the least squares",
            self->a->text, ts_text_shape(a).text, ts_solve_method_names[self->asked]);
    problem->rows = a->size[0];
    problem->columns = a->size[1];
    problem->sides = b->axes == 2 ? b->size[1] : 1;
    problem->has_reflectors = problem->rows > problem->columns || self->asked == TS_SOLVE_QR;
    return TS_OK;
}

static ts_status run_solve(ts_run *run, const void *arguments) {
    const ts_solve_options *given = arguments;
    if (ts_count_validate("--method", given->method, 0, TS_SOLVE_QR) ||
        ts_optional_count_validate("--block", given->block, 1, TS_WIDEST_BLOCK))
        return TS_BAD_INPUT;
    ts_solver self = {run, &run->engine, .a = &run->sources[0], &run->sources[1], given->method};
    ts_solve_problem problem = {.block = given->block, .ranks = ts_comm_size()};
    ts_status status = fit_shapes(&self, &problem);
    if (!status)
        status = ts_run_float_dtype(run, false, &problem.dtype);
    if (!status)
        status = ts_run_open_checkpoint(run);
    if (!status)
        status = ts_run_place(run, &self.a->shape);
    if (!status)
        status = ts_solver_plan(&self, problem);
    if (status)
        return status;
    ts_shape shape = self.b->shape;
    shape.size[0] = problem.columns;
    run->description = ts_description_of_product(
        self.a->array->description, 1, shape.axes == 2 ? self.b->array->description : NULL, 1);
    status = ts_run_begin(run, &shape, problem.dtype);
    if (!status)
        status = ts_solver_open(&self);
    if (!status)
        status = name_boxes(&self);
    if (!status)
        status = run_trials(&self);
    ts_links_free(&self.links);
    return status;
}

ts_solve_options ts_solve_defaults(void) {
    return (ts_solve_options){.common = ts_defaults(), .block = TS_UNSET};
}

ts_status ts_solve(ts_context *context, const ts_array *a, const ts_array *b,
                   const ts_solve_options *options, ts_array *result) {
    ts_solve_options given = options ? *options : ts_solve_defaults();
    return ts_run_operation(context,
                            &(ts_operation){"solve", run_solve, &given, &given.common, result,
                                            .operands = {{"A", a}, {"B", b}},
                                            .takes_checkpoint = true, .takes_complex = true});
}
