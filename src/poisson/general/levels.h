/* What the files of the general solver share. It runs conjugate gradients, with one multigrid cycle
 * as the preconditioner. docs/design/poisson.md gives the method. Functions are collective unless
 * they say otherwise, and a status is the agreed one. */
#pragma once

#include "patterns/links.h"
#include "poisson/general/plan.h"
#include "poisson/solver.h"

/* Where one rank's part of a level lies in its vectors, in elements. */
typedef struct {
    ts_range own;
    ts_range edges[2], ghosts[2]; /* what it sends to each neighbour, and what it gets */
    ts_range made;                /* what it restricts to: `own`, but on the first whole level */
    ts_range *shares;             /* there, each rank's `made`; else NULL */
} ts_band;

typedef struct {
    ts_band band;
    ts_lattice lattice; /* of the finest level, and of all if there are no graphs */
    int64_t origin;     /* its first stored plane */
    ts_graph graph;
    int64_t nodes; /* of the graph, on all ranks */

    /* A cycle takes `change` to `solution`. On the finest level `earlier` is the direction of the
     * last step, and on a graph the solution of a first visit. */
    void *change, *solution, *spare, *earlier;

    bool is_visited_twice;
    double visit_weights[2];
} ts_general_level;

typedef struct ts_general {
    ts_poisson *laplace;
    ts_engine *engine;
    ts_general_plan plan;
    int64_t taken; /* bytes of the budget */
    int work_size; /* of an element of a vector */

    ts_laplace_patches patches;
    ts_general_level levels[TS_GENERAL_MOST_LEVELS];
    int level_count;
    int coarsest;    /* of a cycle; graphs go on below it, until each connected part is one node */
    double *inverse; /* of that level, if it is a graph */
    void *scan_scratch;
    int64_t scan_bytes;

    int neighbours[2];
    ts_links links;
    ts_event *computed;

    double *sums[2], *staged_sums;
    double *state;  /* for a checkpoint: each row of the iterate, and then of the direction */
    double product; /* of the residual and the preconditioned one, in the square of their unit */
    double shift;   /* the most that was taken out of the load at a point, to balance it */
    bool floats;    /* no value is fixed */
} ts_general;

static inline void ts_general_swap(void **a, void **b) {
    void *first = *a;
    *a = *b;
    *b = first;
}

/* ---- levels.c */

/* Not collective. Gives `buffer` unless it is NULL, and else zeros from the budget. *status works
 * as in ts_device_alloc. */
void *ts_general_take(ts_general *self, void *buffer, int64_t bytes, ts_status *status);

/* ---- bands.c: what moves between the ranks. */

void ts_bands_open(ts_general *self, ts_status *status);

typedef struct {
    void *data; /* may be NULL */
    int size;   /* of an element */
} ts_band_vector;

/* Fills the ghosts of two vectors, and runs a kernel on the own elements. Those that need no ghosts
 * go first, meanwhile. `kernel` may be NULL. */
void ts_bands_step(ts_general *self, const ts_band *band, const ts_band_vector vectors[2],
                   void (*kernel)(const ts_general *self, void *job, ts_range elements), void *job);

/* The same for one vector and no kernel. */
void ts_bands_exchange(ts_general *self, const ts_band *band, void *data, int size);

/* Completes an array of which each rank has set its share. Does nothing without `shares`. */
void ts_bands_gather(ts_general *self, const ts_range *shares, void *data, int size);

/* Returns each rank's `made` in memory that the caller frees. */
ts_range *ts_bands_shares(ts_range made);

/* ---- kernels' jobs, in steps.c */

/* Exchanges what it reads, and fills in its lattice, its planes, its change and its sums. */
void ts_general_stencil(ts_general *self, int level, ts_stencil_job job);

/* The total of the last stencil's sums, in the order of the planes. */
double ts_general_sum(ts_general *self);

/* Not collective. Queues a stage between a level and the next. */
void ts_general_nodes(const ts_general *self, int level, ts_node_job job, ts_range items);

/* Likewise on the level's own nodes, with its change and an exchange of `from`. */
void ts_general_step_nodes(ts_general *self, int level, ts_node_job job);

/* ---- hierarchy.c and inverse.c: the graphs. */

ts_status ts_general_build_graphs(ts_general *self);

/* Not collective. Of the coarsest level. */
void ts_general_invert(ts_general *self);

/* ---- parts.c: the connected parts of the grid. */

/* Once the levels stand: finds the parts that need no solving, and balances those that float. */
ts_status ts_general_prepare_parts(ts_general *self);

/* Gives each floating part a mean of 0. No value is larger than that. */
void ts_general_centre(ts_general *self, double largest);

/* ---- cycle.c */

/* On the finest level. Its last sweep measures the solution, and leaves the sums of its product
 * with the residual. */
void ts_general_precondition(ts_general *self, ts_multigrid_measure *measure);

/* ---- gradients.c and check.c: as in ts_laplace_solver. */

ts_view ts_general_state(ts_poisson *laplace, bool packs, ts_shape *shape);
ts_status ts_general_begin(ts_poisson *laplace);
void ts_general_iterate(ts_poisson *laplace);

enum { TS_CHECK_PLANES = 11 };
ts_status ts_general_check(ts_poisson *laplace, uint64_t *digest);
