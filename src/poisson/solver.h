/* What the files of laplace share. Functions are collective, and a status is the agreed one.
 *
 * One driver runs either of two solvers. The plain one is for a 2-D grid with equal spacings, fixed
 * walls and no materials, and is the faster. The general one takes every other problem. */
#pragma once

#include "patterns/run.h"
#include "poisson/kernels.h"
#include "poisson/points.h"
#include "poisson/stopping.h"

typedef struct ts_poisson ts_poisson;

/* A rank's patches of a grid, with the axes that the user sees. A step goes from one of `cells` and
 * `spare` to the other, and between iterations the iterate is in `cells`. */
typedef struct {
    ts_box own;
    ts_view cells, spare, source;
} ts_laplace_patches;

static inline void ts_laplace_swap(ts_laplace_patches *patches) {
    ts_view stepped = patches->spare;
    patches->spare = patches->cells;
    patches->cells = stepped;
}

typedef struct {
    /* Plans the work, or refuses a problem that does not fit. Sets the record's plan. */
    ts_status (*plan)(ts_poisson *self);

    /* Allocates the patches. `close` is not collective, and follows every `plan`. */
    ts_status (*open)(ts_poisson *self);
    void (*close)(ts_poisson *self);

    /* Fills the ghost points of a patch. */
    void (*exchange)(ts_poisson *self, const ts_view *patch);

    /* Learns what it needs of the loaded operands. May be NULL. */
    void (*examine)(ts_poisson *self);

    /* These two are for conjugate gradients. The state is what a checkpoint holds: this rank's box
     * of a matrix of that shape. With `packs`, it first queues the copies into that box. `begin`
     * sets up the iteration, from that state if iterations have been done. */
    ts_view (*state)(ts_poisson *self, bool packs, ts_shape *shape);
    ts_status (*begin)(ts_poisson *self);

    /* Queues Jacobi sweeps from the iterate to the spare patch. If it `measures`, the engine's
     * scalars then have the ts_multigrid_measure of the last. */
    void (*sweep)(ts_poisson *self, int sweeps, bool measures);

    /* Whether Jacobi can get no further. */
    bool (*has_stalled)(ts_poisson *self);

    /* One iteration of multigrid, with its row of the history. */
    void (*cycle)(ts_poisson *self);

    /* Makes the last iterate the solution. May be NULL. */
    void (*conclude)(ts_poisson *self);

    /* Checks the packed solution, and gives the digest that this rank's box of the result must
     * have. */
    ts_status (*check)(ts_poisson *self, uint64_t *digest);
} ts_laplace_solver;

extern const ts_laplace_solver ts_plain_solver, ts_general_solver;

/* In the user's units. */
typedef struct {
    double inflow;
    double lowest, highest; /* of its fixed values; the wrong way round if it has none */
} ts_laplace_flux;

typedef struct {
    int label_count;
    double *labels;     /* the values of the mask, in order */
    uint64_t *slots;    /* this rank's hash table of them */
    ts_account *staged; /* a copy of `accounts` */
    ts_account *accounts;

    int64_t iteration;      /* that the rest is of; -1 if it is of none */
    ts_laplace_flux *found; /* by account, with the labels in their order */
    double source;
    double doubt; /* what rounding could hide of them, as a share of their size */
} ts_laplace_fluxes;

struct ts_poisson {
    ts_run *run;
    ts_source *grid, *source, *coefficient, *mask; /* each may be NULL */
    ts_shape shape;
    ts_wall walls[TS_GRID_WALLS]; /* as given, on the three axes of poisson/grid.h */
    double spacing[TS_GRID_AXES];
    double area;      /* the square of the last spacing */
    double unit_of_k; /* a power of two */
    ts_dtype dtype;   /* of the iterate */
    ts_stopping stopping;

    const ts_laplace_solver *solver;
    struct ts_plain *plain;
    struct ts_general *general;
    int most_sweeps; /* in one call of the solver's `sweep` */
    ts_laplace_patches *finest;
    double *conductivity; /* these two as in ts_grid */
    uint16_t *labels;

    ts_survey first_grid, first_source, first_coefficient, first_mask; /* as given */
    int64_t insulators, cut_off;                                       /* points */
    bool percolates; /* a path leads between two different fixed values */
    ts_laplace_fluxes fluxes;
    ts_laplace_progress progress;
};

/* ---- problem.c: the equations. Only the first is collective. */

/* Takes the shape, the walls and the spacings from the options, once the operands are known. */
ts_status ts_laplace_take_problem(ts_poisson *self, const ts_laplace_options *given,
                                  ts_dtype dtype);

/* "left" and so on; NULL on the axis that a 2-D grid lacks. */
const char *ts_laplace_wall_name(const ts_poisson *self, int wall);

void ts_laplace_axes(const ts_poisson *self, ts_grid_axis axes[TS_GRID_AXES]);
bool ts_laplace_has_wall(const ts_poisson *self, ts_wall_kind kind);
bool ts_laplace_has_fixed_wall(const ts_poisson *self);
bool ts_laplace_has_inflow(const ts_poisson *self);

/* For a checkpoint. */
json_t *ts_laplace_identity(const ts_poisson *self);

/* Refuses the problem for needing that many bytes on each rank. `ranks` would hold it, unless it
 * is 0. */
ts_status ts_laplace_refuse_size(const ts_poisson *self, int64_t needed, int ranks);

/* What a solver's buffers may take on each rank. */
int64_t ts_laplace_memory(const ts_poisson *self);

/* ---- patches.c: the finest level in device memory. */

/* Not collective. */
ts_grid ts_laplace_grid(const ts_poisson *self);

/* Runs a stage on the ranks' own points, or only on those at the ends of the axes. It fills in the
 * job's grid, box and findings. */
ts_point_findings ts_laplace_visit(ts_poisson *self, ts_point_job job);
ts_point_findings ts_laplace_visit_walls(ts_poisson *self, ts_point_job job);

/* Not collective. Between iterations, the spare patch can hold the own box densely.
 * ts_laplace_dense describes that buffer, ts_laplace_pack queues a copy of the iterate into it, and
 * ts_laplace_unpack a copy from it into a patch. */
ts_view ts_laplace_dense(const ts_poisson *self);
ts_view ts_laplace_pack(const ts_poisson *self);
void ts_laplace_unpack(const ts_poisson *self, void *patch);

/* Not collective. The own points of a buffer, as a part of the matrix that has the grid's rows one
 * below another. */
ts_view ts_laplace_matrix(const ts_poisson *self, const ts_view *cells, ts_shape *shape);

/* Of that matrix. */
ts_survey ts_laplace_survey(const ts_poisson *self, const ts_view *cells);

/* Not collective. "row 3, column 4 (from 0)", for a `from_first_bad`. */
ts_text ts_laplace_position(const ts_poisson *self, int64_t from_first_bad, ts_box *point);

/* ---- loading.c */

/* Loads all the operands into the patches, and refuses values that make no problem. */
ts_status ts_laplace_load(ts_poisson *self);

/* ---- fluxes.c */

/* Not collective. *status works as in ts_device_alloc. */
int64_t ts_laplace_flux_bytes(bool has_mask);
void ts_laplace_open_fluxes(ts_poisson *self, ts_status *status);
void ts_laplace_close_fluxes(ts_poisson *self);

/* Takes the mask from a patch, and numbers its labels. */
ts_status ts_laplace_take_mask(ts_poisson *self, double *patch);

/* A term's total over the grid and, in *size, that of its magnitude. No term exceeds `bound`. */
double ts_laplace_total(ts_poisson *self, ts_point_term term, double bound, double *size);

/* An upper bound on a point's load and inflow. Not collective. */
double ts_laplace_largest_load(const ts_poisson *self);

/* Not collective. In the user's units, an inflow that is 1 in those of poisson/grid.h. */
double ts_laplace_unit_of_flux(const ts_poisson *self);

/* Finds the fluxes of an iterate that has no value larger than that, and their imbalance. */
void ts_laplace_find_fluxes(ts_poisson *self, double largest);

/* For conjugate gradients, after that: raises the imbalance to what rounding could hide, or finds
 * the fluxes in a way that it spares. */
void ts_laplace_judge_fluxes(ts_poisson *self);

/* The range of all the fixed values, as of those fluxes. Not collective. */
ts_laplace_flux ts_laplace_fixed_range(const ts_poisson *self);

/* ---- report.c */

/* Not collective. Adds the fluxes to the record and its outcome, with what follows from them. */
void ts_laplace_report_fluxes(const ts_poisson *self);

/* ---- jacobi.c */

/* Advances the progress by at least one sweep. */
void ts_laplace_sweep(ts_poisson *self);

/* ---- solve.c */

/* Runs the trials of a planned problem, and drains the result. */
ts_status ts_laplace_solve(ts_poisson *self);

/* Reads so many ts_multigrid_measure from the engine's scalars, as the maxima over the ranks. */
void ts_laplace_read_measures(ts_poisson *self, ts_multigrid_measure *measures, int count);

/* Adds a row to the history, from the measure in the engine's scalars. Not for conjugate
 * gradients. */
void ts_laplace_record(ts_poisson *self, int64_t iteration);
