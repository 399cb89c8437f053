/* Freivalds' test of R = alpha A B + beta C: compares R x with alpha A (B x) + beta C x for a
 * random x, in f64.
 *
 * It runs on the host and reads the operands anew, so it shares no kernel, buffer or message with
 * the product. docs/design/linalg.md derives the bound. */
#pragma once

#include "linalg/panels.h"

typedef struct ts_freivalds ts_freivalds;

/* Limits the problem's tiles, so that the test's sums fit the budget. */
void ts_freivalds_reserve(const ts_budget *budget, ts_dtype dtype, ts_panels_problem *problem);

/* Collective; returns the agreed status. Sets product->check, through which this rank's
 * comparisons will be added to `verdict`. A resumed run shows it the result band by band. Free
 * *check whatever the status. */
ts_status ts_freivalds_attach(ts_engine *engine, ts_panels *product, bool is_resumed,
                              ts_check *verdict, ts_freivalds **check);

/* Collective. Takes NULL. */
void ts_freivalds_free(ts_freivalds *check);
