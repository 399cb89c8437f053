/* What the files of the plain solver share. Its ranks each have a block of the grid, with deep
 * halos, so that a pass over memory does several sweeps. */
#pragma once

#include "patterns/halo.h"
#include "poisson/plain/plan.h"
#include "poisson/solver.h"

/* The source is h^2 f, or on a coarser level the restricted defect. */
typedef struct {
    ts_laplace_patches patches;
    ts_box restricted;
    ts_route *routes;
    ts_multigrid_level stencil;
} ts_laplace_level;

struct ts_plain {
    ts_laplace_plan plan;
    ts_laplace_level levels[TS_LAPLACE_MOST_LEVELS];
    ts_route routes[TS_LAPLACE_MOST_LEVELS * TS_LAPLACE_ROUTES];
    ts_halo halo;
};

/* As in ts_laplace_solver. */
void ts_plain_cycle(ts_poisson *self);
ts_status ts_plain_check(ts_poisson *laplace, uint64_t *digest);
