/* The stopping rules of a solve, and its report on convergence. Pure. */
#pragma once

#include "poisson/estimate.h"
#include "poisson/grid.h"
#include "runtime/record.h"

/* Jacobi, the plain solver's multigrid, and conjugate gradients around the general one's. */
typedef enum { TS_BY_SWEEPS, TS_BY_CYCLES, TS_BY_GRADIENTS } ts_iteration;

typedef struct {
    ts_iteration method;
    bool is_single; /* it iterates in f32 */

    /* No point's error exceeds the residual times this. Infinite where that is all that is known.
     */
    double amplification;
    double tol, atol;   /* NaN where not given */
    int64_t max_iter;   /* negative where not given */
    int64_t test_every; /* for Jacobi */
} ts_stopping;

typedef struct {
    int64_t iterations;
    double scale; /* the largest |u|; errors are relative to it */

    /* An upper bound on the current scale. Jacobi measures the scale only when it could decide
     * whether to stop. */
    double largest_scale;
    bool repeats; /* Jacobi has reached a fixed point, or a cycle of rounding errors */
    ts_history *history;

    /* For conjugate gradients. */
    double spread; /* of the fixed values, if the solution lies between them; else infinite */
    double residual_norm; /* the root of its product with the preconditioned residual */
    double imbalance;     /* the net inflow over the total, when the fluxes were last found */
} ts_laplace_progress;

const ts_history_column *ts_stopping_columns(const ts_stopping *rule);

/* For a constant k, by the discrete maximum principle. */
double ts_stopping_amplification(const ts_grid_axis axes[TS_GRID_AXES]);

/* The residual and the iteration of the latest convergence test. */
double ts_laplace_residual(const ts_laplace_progress *progress);
int64_t ts_laplace_tested(const ts_laplace_progress *progress);

typedef enum { TS_GOES_ON, TS_AT_TOLERANCE, TS_AT_FLOOR, TS_AT_LIMIT } ts_verdict;

/* The iteration limit: --max-iter, or else a number so large that only rounding can have kept the
 * solve from its tolerance. */
int64_t ts_stopping_limit(const ts_stopping *rule);

/* Whether it is time to see if Jacobi repeats itself, since its residual has ceased to fall. */
bool ts_stopping_suspects_cycle(const ts_stopping *rule, const ts_laplace_progress *progress);

/* Whether the default rule could be met at the latest test, with that largest scale. */
bool ts_stopping_needs_scale(const ts_stopping *rule, const ts_laplace_progress *progress);

/* Whether only the balance of the fluxes could keep the default rule from being met. */
bool ts_stopping_needs_fluxes(const ts_stopping *rule, const ts_laplace_progress *progress);

/* Call it once the scale is measured. */
void ts_stopping_bound_scale(const ts_stopping *rule, ts_laplace_progress *progress);

ts_verdict ts_stopping_judge(const ts_stopping *rule, const ts_laplace_progress *progress);

/* An estimate of the share of the run that is done. */
double ts_stopping_fraction(const ts_stopping *rule, const ts_laplace_progress *progress);

/* Sets the record's result and outcome. */
void ts_stopping_report(const ts_stopping *rule, const ts_laplace_progress *progress,
                        ts_record *record);
