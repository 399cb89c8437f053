#include "poisson/stopping.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/text.h"

const ts_history_column *ts_stopping_columns(const ts_stopping *rule) {
    static const ts_history_column usual[] = {
        {"iteration", TS_I64, 1}, {"residual", TS_F64, 1}, {0}};
    static const ts_history_column of_gradients[] = {
        {"iteration", TS_I64, 1}, {"residual", TS_F64, 1}, {"correction", TS_F64, 1},
        {"alpha", TS_F64, 1},     {"beta", TS_F64, 1},     {0}};
    return rule->method == TS_BY_GRADIENTS ? of_gradients : usual;
}

/* Errors relative to the scale: the target of a solve without a tolerance, and the most that counts
 * as converged once rounding has stalled the iteration. */
static const double ACCURACY = 1e-6, ACCURACY_AT_REST = 1e-3;

/* The residual cannot fall below about one rounding error. A cycle that fails to halve a residual
 * below this value has reached that floor. */
static const double NEAR_FLOOR = 32 * DBL_EPSILON;

static double residual_before(const ts_laplace_progress *progress, int64_t tests) {
    return ts_history_row(progress->history, progress->history->rows - 1 - tests)[TS_LOG_RESIDUAL];
}

static double first_residual(const ts_laplace_progress *progress) {
    return ts_history_row(progress->history, 0)[TS_LOG_RESIDUAL];
}

double ts_laplace_residual(const ts_laplace_progress *progress) {
    return residual_before(progress, 0);
}

int64_t ts_laplace_tested(const ts_laplace_progress *progress) {
    return (int64_t)ts_history_row(progress->history,
                                   progress->history->rows - 1)[TS_LOG_ITERATION];
}

/* Along any axis with a fixed wall, a parabola bounds the error. */
double ts_stopping_amplification(const ts_grid_axis axes[TS_GRID_AXES]) {
    double diagonal = 2 * (axes[0].coupling + axes[1].coupling + axes[2].coupling),
           least = INFINITY;
    for (const ts_grid_axis *axis = axes; axis < axes + TS_GRID_AXES; axis++) {
        int fixed = ts_wall_is_fixed(&axis->walls[0]) + ts_wall_is_fixed(&axis->walls[1]);
        double intervals = (double)axis->size - 1;
        if (fixed)
            least = fmin(least,
                         diagonal * intervals * intervals / (fixed == 2 ? 8 : 2) / axis->coupling);
    }
    return least;
}

int64_t ts_stopping_limit(const ts_stopping *rule) {
    enum { MOST_CYCLES = 1000 };
    if (rule->max_iter >= 0)
        return rule->max_iter;
    if (rule->method != TS_BY_SWEEPS)
        return MOST_CYCLES;
    /* 4 N^2 / pi^2 sweeps divide the slowest error by e at least; this allows 200 times that. */
    int64_t sweeps = (int64_t)fmin(160 * rule->amplification, 0x1p52);
    return ts_round_up(sweeps, rule->test_every) + 1;
}

static bool has_no_tolerance(const ts_stopping *rule) {
    return isnan(rule->tol) && isnan(rule->atol);
}

/* The residual at which the run ends; negative for none. */
static double target(const ts_stopping *rule, const ts_laplace_progress *progress) {
    if (has_no_tolerance(rule) && isinf(rule->amplification)) /* only a guess, to show progress */
        return ACCURACY * ACCURACY * progress->scale;
    if (has_no_tolerance(rule))
        return ACCURACY * progress->scale / rule->amplification;
    return fmax(rule->tol > 0 ? rule->tol * first_residual(progress) : -1, rule->atol);
}

/* What rounding adds to the error bound: a residual hides changes of up to 2 eps max|u|. */
static double rounding_of(const ts_stopping *rule, const ts_laplace_progress *progress,
                          ts_dtype result) {
    double hidden = 2 * (rule->is_single ? FLT_EPSILON : DBL_EPSILON) * rule->amplification;
    return (hidden + (ts_real_is_single(result) ? FLT_EPSILON / 2 : 0)) * progress->scale;
}

/* Between two convergence tests, a solve pauses at sweeps that depend on the number of ranks, so no
 * rule may stop it there. */
static bool is_at_test(const ts_laplace_progress *progress) {
    return progress->history->rows > 0 && progress->iterations <= ts_laplace_tested(progress) + 1;
}

bool ts_stopping_needs_scale(const ts_stopping *rule, const ts_laplace_progress *progress) {
    return rule->method == TS_BY_SWEEPS && has_no_tolerance(rule) && is_at_test(progress) &&
           ts_laplace_residual(progress) * rule->amplification <=
               ACCURACY * progress->largest_scale;
}

/* This iterate and every later one lie within the error bound of the solution. */
void ts_stopping_bound_scale(const ts_stopping *rule, ts_laplace_progress *progress) {
    double error =
        ts_laplace_residual(progress) * rule->amplification + rounding_of(rule, progress, TS_F64);
    progress->largest_scale = progress->scale + 2 * error;
}

static bool is_at_floor(const ts_laplace_progress *progress) {
    double residual = ts_laplace_residual(progress);
    return residual == 0 ||
           (progress->history->rows > 1 && residual > residual_before(progress, 1) / 2 &&
            residual <= NEAR_FLOOR * fmax(progress->scale, DBL_MIN));
}

bool ts_stopping_suspects_cycle(const ts_stopping *rule, const ts_laplace_progress *progress) {
    enum { SWEEPS_BETWEEN_LOOKS = 1000 };
    int64_t tests = progress->history->rows;
    return rule->method == TS_BY_SWEEPS && rule->max_iter < 0 && tests > 2 &&
           progress->iterations == ts_laplace_tested(progress) + 1 &&
           (tests - 1) % ts_ceil_div(SWEEPS_BETWEEN_LOOKS, rule->test_every) == 0 &&
           ts_laplace_residual(progress) >= residual_before(progress, 2);
}

/* The bound must agree with the estimate, unless rounding keeps it from ever doing so. */
bool ts_stopping_needs_fluxes(const ts_stopping *rule, const ts_laplace_progress *progress) {
    if (rule->method != TS_BY_GRADIENTS || !has_no_tolerance(rule))
        return false;
    bool can_prove = NEAR_FLOOR * rule->amplification < ACCURACY;
    return ts_estimate_error(progress->history, progress->scale) <=
               ACCURACY * fmin(progress->scale, progress->spread) &&
           (!can_prove || ts_laplace_residual(progress) <= target(rule, progress));
}

static bool is_at_tolerance(const ts_stopping *rule, const ts_laplace_progress *progress) {
    if (rule->method == TS_BY_GRADIENTS && has_no_tolerance(rule))
        return ts_stopping_needs_fluxes(rule, progress) && progress->imbalance <= ACCURACY;
    return (is_at_test(progress) || !has_no_tolerance(rule)) &&
           ts_laplace_residual(progress) <= target(rule, progress);
}

ts_verdict ts_stopping_judge(const ts_stopping *rule, const ts_laplace_progress *progress) {
    if (progress->history->rows == 0)
        return TS_GOES_ON;
    if (is_at_tolerance(rule, progress))
        return TS_AT_TOLERANCE;
    if (rule->method == TS_BY_SWEEPS ? progress->repeats
        : rule->method == TS_BY_CYCLES
            ? is_at_floor(progress)
            : ts_estimate_is_at_floor(progress->history, progress->scale))
        return TS_AT_FLOOR;
    return progress->iterations >= ts_stopping_limit(rule) ? TS_AT_LIMIT : TS_GOES_ON;
}

double ts_stopping_fraction(const ts_stopping *rule, const ts_laplace_progress *progress) {
    double first = first_residual(progress);
    double by_residual =
        log(first / ts_laplace_residual(progress)) / log(first / target(rule, progress));
    return fmin(fmax((double)progress->iterations / (double)ts_stopping_limit(rule), by_residual),
                1);
}

static const char *advise(const ts_stopping *rule, ts_verdict verdict) {
    if (verdict == TS_AT_LIMIT && rule->method == TS_BY_SWEEPS && rule->max_iter >= 0)
        return "; raise --max-iter, or use --method multigrid";
    if (verdict == TS_AT_LIMIT && (rule->max_iter >= 0 || rule->method == TS_BY_GRADIENTS))
        return "; raise --max-iter";
    if (rule->method == TS_BY_GRADIENTS && has_no_tolerance(rule))
        return "; f64 cannot resolve the differences within the best conductors, so lower the "
               "contrast of k or of the spacings, or subtract a constant from the fixed values";
    return rule->is_single
               ? "; f32 cannot reach a smaller residual, so give --dtype f64 or use --method "
                 "multigrid"
               : "; rounding error prevents a smaller residual, so give a larger tolerance";
}

/* What is known of the error. It goes into the record, and into `text` for the summary. Returns
 * whether it is small enough for a run that rounding has stopped. */
static bool report_error(const ts_stopping *rule, const ts_laplace_progress *progress,
                         ts_record *record, ts_text *text) {
    double bound = ts_laplace_residual(progress) * rule->amplification;
    double rounding = rounding_of(rule, progress, record->dtype);
    bool is_proved = isfinite(rule->amplification);
    if (is_proved)
        json_object_update_new(record->result,
                               json_pack("{s:o, s:o}", "error_bound", ts_json_real(bound),
                                         "rounding_bound", ts_json_real(rounding)));
    if (rule->method != TS_BY_GRADIENTS) {
        snprintf(text->text, sizeof text->text, "error at most %.3g", bound + rounding);
        return bound + rounding <= ACCURACY_AT_REST * progress->scale;
    }
    double estimate = ts_estimate_error(progress->history, progress->scale) +
                      (ts_real_is_single(record->dtype) ? FLT_EPSILON / 2 : 0) * progress->scale;
    json_object_set_new(record->result, "error_estimate", ts_json_real(estimate));
    ts_text proof = {"not proved"};
    if (is_proved)
        snprintf(proof.text, sizeof proof.text, "proved at most %.3g", bound + rounding);
    snprintf(text->text, sizeof text->text,
             "error estimated at %.2g (%.64s), fluxes balanced to %.2g", estimate, proof.text,
             progress->imbalance);
    return estimate <= ACCURACY_AT_REST * progress->scale &&
           progress->imbalance <= ACCURACY_AT_REST;
}

void ts_stopping_report(const ts_stopping *rule, const ts_laplace_progress *progress,
                        ts_record *record) {
    static const char *const names[] = {
        [TS_AT_TOLERANCE] = "tolerance", [TS_AT_FLOOR] = "floor", [TS_AT_LIMIT] = "max-iter"};
    static const char *const steps[] = {
        [TS_BY_SWEEPS] = "sweep", [TS_BY_CYCLES] = "cycle", [TS_BY_GRADIENTS] = "iteration"};
    ts_verdict verdict = ts_stopping_judge(rule, progress);
    double residual = ts_laplace_residual(progress);
    /* In f32, a residual as small as one rounding error says no more than one of 0. */
    bool is_at_rest = verdict == TS_AT_FLOOR || residual == 0 ||
                      (rule->is_single && residual * rule->amplification <=
                                              rounding_of(rule, progress, record->dtype));
    ts_text error;
    bool is_accurate = report_error(rule, progress, record, &error);
    bool missed_tolerance = verdict != TS_AT_TOLERANCE && (rule->tol > 0 || rule->atol > 0);
    bool converged = !missed_tolerance && (is_at_rest ? is_accurate : verdict == TS_AT_TOLERANCE);
    bool took_given_limit = verdict == TS_AT_LIMIT && rule->max_iter >= 0;
    record->missed = missed_tolerance || (!converged && !took_given_limit);
    record->is_doubtful = !converged;
    json_object_update_new(record->result, json_pack("{s:I, s:o, s:b, s:s}", "iterations",
                                                     (json_int_t)progress->iterations, "residual",
                                                     ts_json_real(residual), "converged", converged,
                                                     "stopped_by", names[verdict]));

    ts_text when = {""};
    if (ts_laplace_tested(progress) + 1 < progress->iterations)
        snprintf(when.text, sizeof when.text, " when last tested, on sweep %" PRId64,
                 ts_laplace_tested(progress));
    record->outcome =
        ts_sprintf("%s%s after %" PRId64 " %s%s: residual %.3g%s, %s%s",
                   converged          ? "converged"
                   : missed_tolerance ? "the tolerance was missed"
                                      : "not converged",
                   verdict == TS_AT_FLOOR ? " at the rounding floor" : "", progress->iterations,
                   steps[rule->method], ts_text_plural(progress->iterations), residual, when.text,
                   error.text, converged ? "" : advise(rule, is_at_rest ? TS_AT_FLOOR : verdict));
}
