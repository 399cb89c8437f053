/* Predicts whether the modular product would beat BLAS, for a given GPU and plan. */
#pragma once

#include "linalg/modular.h"
#include "linalg/panels_plan.h"

/* The number of moduli that normally distributed operands need. */
int ts_forecast_usual_moduli(ts_dtype dtype, int64_t k);

/* The most moduli with which the modular product still beats BLAS, which may be more than there
 * are. Returns 0 if that is too few for ordinary operands, or if running the guard only to fall
 * back to BLAS would waste too much time. */
int ts_forecast_moduli(const ts_product_rates *rates, const ts_panels_plan *plan, ts_dtype dtype);
