/* Several Jacobi sweeps in one pass over memory, with the bits of plain sweeps. */
#pragma once

#include "core/bits.h"
#include "kernels/backend.h"
#include "kernels/patch.h"

/* The most sweeps in a pass. It divides the default interval between tests. */
enum { TS_JACOBI_DEPTH = 10 };

typedef struct {
    ts_dtype dtype; /* f32 or f64 */
    ts_shape shape; /* of the grid, whose outer ring is fixed */
    ts_box box;     /* the cells to write */
    int sweeps;     /* `from` and `source` must be right that far around the box */
    ts_patch from, to;
    ts_patch source;        /* h^2 f; without cells where there is none */
    ts_magnitude *residual; /* if not NULL, rises to the largest change of the last sweep */
} ts_jacobi_pass;

typedef struct ts_jacobi_kernels {
    void (*pass)(ts_queue *queue, const ts_jacobi_pass *pass);
} ts_jacobi_kernels;
