#include "poisson/estimate.h"

#include <float.h>
#include <math.h>

/* Corrections below this share of the scale may be rounding errors. */
static const double NOISE = 1e-12;

/* Whether the Lanczos matrix of the first `steps` has an eigenvalue below a number: by Sylvester's
 * law, whether a pivot of the shifted matrix is negative. */
static bool has_eigenvalue_below(const ts_history *history, int64_t steps, double shift) {
    double pivot = 1;
    for (int64_t step = 1; step <= steps; step++) {
        const double *before = ts_history_row(history, step - 1);
        double coupled = step > 1 ? before[TS_LOG_BETA] / before[TS_LOG_ALPHA] : 0;
        double squared = step > 1 ? coupled / before[TS_LOG_ALPHA] : 0;
        pivot = 1 / ts_history_row(history, step)[TS_LOG_ALPHA] + coupled - shift - squared / pivot;
        if (!(pivot > 0))
            return true;
    }
    return false;
}

/* The error is the correction over the eigenvalues of the preconditioned operator. The steps so far
 * show the least of those ever more closely, from above, so this takes a margin. */
double ts_estimate_gain(const ts_history *history, double scale) {
    const double MARGIN = 2;
    int64_t steps = 0;
    while (steps + 1 < history->rows && ts_history_row(history, steps + 1)[TS_LOG_ALPHA] > 0 &&
           ts_history_row(history, steps)[TS_LOG_CORRECTION] > NOISE * scale)
        steps++;
    double least = 0.25;
    while (least > DBL_EPSILON && has_eigenvalue_below(history, steps, least))
        least *= 0.75;
    return MARGIN / least;
}

double ts_estimate_error(const ts_history *history, double scale) {
    return ts_estimate_gain(history, scale) *
           ts_history_row(history, history->rows - 1)[TS_LOG_CORRECTION];
}

bool ts_estimate_is_at_floor(const ts_history *history, double scale) {
    enum { PATIENCE = 4, LONG_PATIENCE = 100 };
    int64_t best = 0;
    for (int64_t row = 1; row < history->rows; row++)
        if (ts_history_row(history, row)[TS_LOG_CORRECTION] <
            0.9 * ts_history_row(history, best)[TS_LOG_CORRECTION])
            best = row;
    double least = ts_history_row(history, best)[TS_LOG_CORRECTION];
    bool may_be_noise = least <= NOISE * fmax(scale, DBL_MIN);
    return least == 0 || history->rows - best > (may_be_noise ? PATIENCE : LONG_PATIENCE);
}
