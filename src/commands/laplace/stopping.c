#include "commands/laplace/stopping.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/text.h"

enum { ITERATION, RESIDUAL };
const ts_history_column ts_laplace_columns[] = {
    {"iteration", TS_I64, 1}, {"residual", TS_F64, 1}, {0}};

static const double JACOBI_ATOL = 1e-6, MULTIGRID_ACCURACY = 1e-6;

/* The floor lies at about one rounding error. A cycle that fails to halve a residual this near to
 * it has met it. */
static const double NEAR_FLOOR = 32 * DBL_EPSILON;

static double residual_before(const ts_laplace_progress *progress, int64_t tests) {
    return ts_history_row(progress->history, progress->history->rows - 1 - tests)[RESIDUAL];
}

static double first_residual(const ts_laplace_progress *progress) {
    return ts_history_row(progress->history, 0)[RESIDUAL];
}

double ts_laplace_residual(const ts_laplace_progress *progress) {
    return residual_before(progress, 0);
}

int64_t ts_laplace_tested(const ts_laplace_progress *progress) {
    return (int64_t)ts_history_row(progress->history, progress->history->rows - 1)[ITERATION];
}

/* By the discrete maximum principle, no cell's error exceeds the residual times this. */
static double amplification(const ts_stopping *rule) {
    double intervals = (double)ts_min(rule->shape.size[0], rule->shape.size[1]) - 1;
    return intervals * intervals / 2;
}

int64_t ts_stopping_limit(const ts_stopping *rule) {
    enum { MOST_CYCLES = 1000 };
    if (rule->max_iter >= 0)
        return rule->max_iter;
    if (rule->is_multigrid)
        return MOST_CYCLES;
    /* 4 N^2 / pi^2 sweeps divide the slowest error by e at least; this allows 200 times that. */
    int64_t sweeps = (int64_t)fmin(160 * amplification(rule), 0x1p52);
    return ts_round_up(sweeps, rule->test_every) + 1;
}

/* The residual at which the run ends; negative for none. */
static double target(const ts_stopping *rule, const ts_laplace_progress *progress) {
    if (isnan(rule->tol) && isnan(rule->atol))
        return rule->is_multigrid ? MULTIGRID_ACCURACY * progress->scale / amplification(rule)
                                  : JACOBI_ATOL;
    return fmax(rule->tol > 0 ? rule->tol * first_residual(progress) : -1, rule->atol);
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
    return !rule->is_multigrid && rule->max_iter < 0 && tests > 2 &&
           progress->iterations == ts_laplace_tested(progress) + 1 &&
           (tests - 1) % ts_ceil_div(SWEEPS_BETWEEN_LOOKS, rule->test_every) == 0 &&
           ts_laplace_residual(progress) >= residual_before(progress, 2);
}

ts_verdict ts_stopping_judge(const ts_stopping *rule, const ts_laplace_progress *progress) {
    if (progress->history->rows == 0)
        return TS_GOES_ON;
    if (ts_laplace_residual(progress) <= target(rule, progress))
        return TS_AT_TOLERANCE;
    if (rule->is_multigrid ? is_at_floor(progress) : progress->repeats)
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

/* What rounding adds to the error bound: a residual hides changes of up to 2 eps max|u|. */
static double rounding_of(const ts_stopping *rule, const ts_laplace_progress *progress,
                          ts_dtype result) {
    double hidden = 2 * (rule->is_single ? FLT_EPSILON : DBL_EPSILON) * amplification(rule);
    return (hidden + (result == TS_F32 ? FLT_EPSILON / 2 : 0)) * progress->scale;
}

static const char *advise(const ts_stopping *rule, ts_verdict verdict) {
    if (verdict == TS_AT_LIMIT && rule->max_iter >= 0)
        return rule->is_multigrid ? "; raise --max-iter"
                                  : "; raise --max-iter, or use --method multigrid";
    return rule->is_single ? "; f32 allows no better, so give --dtype f64 or use --method multigrid"
                           : "; rounding allows no better, so give a larger tolerance";
}

void ts_stopping_report(const ts_stopping *rule, const ts_laplace_progress *progress,
                        ts_record *record) {
    static const char *const names[] = {
        [TS_AT_TOLERANCE] = "tolerance", [TS_AT_FLOOR] = "floor", [TS_AT_LIMIT] = "max-iter"};
    ts_verdict verdict = ts_stopping_judge(rule, progress);
    double residual = ts_laplace_residual(progress), bound = residual * amplification(rule);
    double rounding = rounding_of(rule, progress, record->dtype);
    record->missed = verdict != TS_AT_TOLERANCE && (rule->tol > 0 || rule->atol > 0);
    bool converged = !record->missed && (verdict == TS_AT_TOLERANCE || residual == 0 ||
                                         (verdict == TS_AT_FLOOR && rule->is_multigrid));
    bool is_stalled = rule->is_single && rounding > bound;
    record->is_doubtful = !converged || is_stalled;
    json_object_update_new(record->result,
                           json_pack("{s:I, s:o, s:b, s:o, s:o, s:s}", "iterations",
                                     (json_int_t)progress->iterations, "residual",
                                     ts_json_real(residual), "converged", converged, "error_bound",
                                     ts_json_real(bound), "rounding_bound", ts_json_real(rounding),
                                     "stopped_by", names[verdict]));

    ts_text when = {""};
    if (ts_laplace_tested(progress) + 1 < progress->iterations)
        snprintf(when.text, sizeof when.text, " when last tested, on sweep %" PRId64,
                 ts_laplace_tested(progress));
    record->outcome =
        ts_sprintf("%s%s after %" PRId64 " %s%s: residual %.3g%s, error at most %.3g%s",
                   converged        ? "converged"
                   : record->missed ? "the tolerance was missed"
                                    : "not converged",
                   verdict == TS_AT_FLOOR ? " at the rounding floor" : "", progress->iterations,
                   rule->is_multigrid ? "cycle" : "sweep", ts_text_plural(progress->iterations),
                   residual, when.text, bound + rounding,
                   record->is_doubtful ? advise(rule, is_stalled ? TS_AT_FLOOR : verdict) : "");
}
