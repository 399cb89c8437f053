/* What the history of conjugate gradients says of their error. Pure. `scale` is the largest |u|. */
#pragma once

#include "core/history.h"

/* The history has a row for each test of the residual. Only conjugate gradients have the last three
 * columns: the largest value of the preconditioned residual, the length of the step that led to the
 * iterate, and the share of that step's direction in the next. */
enum { TS_LOG_ITERATION, TS_LOG_RESIDUAL, TS_LOG_CORRECTION, TS_LOG_ALPHA, TS_LOG_BETA };

/* Of how many times the error may exceed the correction. */
double ts_estimate_gain(const ts_history *history, double scale);

/* Of the largest error at any point. It is no bound. */
double ts_estimate_error(const ts_history *history, double scale);

/* Whether rounding errors keep the iteration from getting any further. */
bool ts_estimate_is_at_floor(const ts_history *history, double scale);
