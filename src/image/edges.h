/* A filter with canny in it. That takes two passes over the image, because an edge may run through
 * all of it. The first gives each pixel its class; then edges are followed; and the second pass
 * runs the later kernels on them. */
#pragma once

#include "image/chain.h"
#include "patterns/run.h"

/* Collective; returns the agreed status. Like ts_tiles_run, with `given`'s source, check and
 * resumption. */
ts_status ts_edges_run(ts_run *run, const ts_image_filter *filter, const ts_tiles *given,
                       int64_t *count);
