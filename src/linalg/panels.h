/* The panels pattern: runs a plan of linalg/panels_plan.h. The next panel travels, and the next
 * chunk is read, while the device multiplies. */
#pragma once

#include "linalg/product.h"

/* Collective; returns the agreed status. Runs the trials and drains the result. */
ts_status ts_panels_run(ts_engine *engine, const ts_panels *product);

/* For a method's `prepare` and `approach_tile`. For each chunk of a tile of one factor, calls
 * `visit` with this rank's part unless it is empty. Kernels in the compute queue may read it. It
 * may not be conjugated yet. */
typedef void ts_part_visitor(void *context, const ts_view *part);
void ts_panels_visit(ts_summa *self, int side, int64_t tile, ts_part_visitor *visit, void *context);
