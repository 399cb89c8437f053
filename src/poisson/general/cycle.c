/* The multigrid cycle. It is linear and symmetric, as conjugate gradients need it to be. */
#include "poisson/general/levels.h"

/* ---- On grids. */

/* Two Jacobi sweeps with these weights are the Chebyshev polynomial for the eigenvalues from 1/3 to
 * 2, which are the ones that a coarser level cannot see. Unlike red-black sweeps, they need no
 * colours, which an odd period does not have. */
static const double SWEEP_WEIGHTS[] = {0.56948, 1.73185};

static void transfer(const ts_general *self, int level, bool restricts) {
    const ts_device *device = self->engine->device;
    const ts_general_level *fine = &self->levels[level], *coarse = fine + 1;
    int64_t plane = fine->lattice.rows * fine->lattice.pitch;
    ts_transfer job = {restricts,
                       fine->lattice,
                       coarse->lattice,
                       restricts ? fine->spare : fine->solution,
                       restricts ? coarse->change : coarse->solution,
                       .fine_origin = fine->origin,
                       coarse->origin,
                       {fine->origin + fine->band.own.start / plane, fine->band.own.count / plane}};
    for (int axis = 0; axis < TS_GRID_AXES; axis++)
        job.halved[axis] =
            self->plan.levels[level + 1].halvings[axis] - self->plan.levels[level].halvings[axis];
    if (job.fine_planes.count > 0)
        device->backend->elliptic->transfer(device->compute, &job);
}

/* A V-cycle. The first sweep starts from 0, and so only scales the change. */
static void cycle_grids(ts_general *self, ts_multigrid_measure *measure) {
    for (int level = 0; level < self->coarsest; level++) {
        const ts_general_level *own = &self->levels[level];
        ts_general_stencil(self, level,
                           (ts_stencil_job){TS_STENCIL_SWEEP, .from = own->change,
                                            .to = own->solution, .scale = SWEEP_WEIGHTS[0],
                                            .weight = SWEEP_WEIGHTS[1]});
        ts_general_stencil(self, level,
                           (ts_stencil_job){TS_STENCIL_DEFECT, .from = own->solution,
                                            .to = own->spare, .scale = 1});
        transfer(self, level, true);
        ts_bands_gather(self, own[1].band.shares, own[1].change, sizeof(float));
    }
    ts_general_level *point = &self->levels[self->coarsest];
    ts_general_swap(&point->change, &point->solution);
    for (int level = self->coarsest - 1; level >= 0; level--) {
        const ts_general_level *own = &self->levels[level];
        transfer(self, level, false);
        ts_general_stencil(self, level,
                           (ts_stencil_job){TS_STENCIL_SWEEP, .from = own->solution,
                                            .to = own->spare, .scale = 1,
                                            .weight = SWEEP_WEIGHTS[1]});
        ts_general_stencil(self, level,
                           (ts_stencil_job){level ? TS_STENCIL_SWEEP : TS_STENCIL_LAST_SWEEP,
                                            .from = own->spare, .to = own->solution, .scale = 1,
                                            .weight = SWEEP_WEIGHTS[0], .measure = measure});
    }
}

/* ---- On graphs. */

/* Here the aggregates set the rate, and a second sweep on each side would not pay. */
static const double SWEEP_WEIGHT = 0.88;

/* Leaves in the level's solution what the change asks for, and spoils the change of coarser ones.
 */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the levels. */
static void cycle_graphs(ts_general *self, int level, ts_multigrid_measure *measure) {
    ts_general_level *own = &self->levels[level], *coarse = own + 1;
    if (level == self->coarsest) {
        ts_general_nodes(self, level,
                         (ts_node_job){TS_NODES_solve, .to = own->solution, .change = own->change,
                                       .from = self->inverse, .count = own->nodes},
                         own->band.own);
        return;
    }
    if (level == 0)
        ts_general_stencil(self, 0,
                           (ts_stencil_job){TS_STENCIL_DEFECT, .from = own->change,
                                            .to = own->spare, .scale = SWEEP_WEIGHT});
    else
        ts_general_step_nodes(self, level,
                              (ts_node_job){TS_NODES_defect, .to = own->spare, .from = own->change,
                                            .scale = SWEEP_WEIGHT});
    ts_general_nodes(self, level,
                     (ts_node_job){TS_NODES_coarsen, .to = coarse->change, .from = own->spare},
                     coarse->band.made);
    ts_bands_gather(self, coarse->band.shares, coarse->change, sizeof(double));

    cycle_graphs(self, level + 1, NULL);
    ts_node_job correction = {TS_NODES_correct, .to = own->spare, .change = own->change, .scale = 1,
                              .weight = SWEEP_WEIGHT};
    if (coarse->is_visited_twice) {
        correction.second = coarse->solution;
        correction.second_scale = coarse->visit_weights[0];
        correction.scale = coarse->visit_weights[1];
        ts_general_step_nodes(self, level + 1,
                              (ts_node_job){TS_NODES_deduct, .from = coarse->solution,
                                            .scale = coarse->visit_weights[0]});
        ts_general_swap(&coarse->solution, &coarse->earlier);
        cycle_graphs(self, level + 1, NULL);
    }
    correction.from = coarse->solution;
    ts_general_nodes(self, level, correction, own->band.own);

    if (level == 0)
        ts_general_stencil(self, 0,
                           (ts_stencil_job){TS_STENCIL_LAST_SWEEP, .from = own->spare,
                                            .to = own->solution, .scale = 1, .weight = SWEEP_WEIGHT,
                                            .measure = measure});
    else
        ts_general_step_nodes(self, level,
                              (ts_node_job){TS_NODES_sweep, .to = own->solution, .from = own->spare,
                                            .scale = 1, .weight = SWEEP_WEIGHT});
}

void ts_general_precondition(ts_general *self, ts_multigrid_measure *measure) {
    if (self->plan.has_graphs)
        cycle_graphs(self, 0, measure);
    else
        cycle_grids(self, measure);
}
