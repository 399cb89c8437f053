/* What the files of solve share. docs/design/solve.md gives the method. Functions are collective
 * unless they say otherwise, and a status is the agreed one. */
#pragma once

#include "linalg/solve/kernels.h"
#include "linalg/solve/plan.h"
#include "patterns/links.h"
#include "patterns/redistribution.h"
#include "patterns/run.h"

/* A factored block of columns, from its diagonal down, as the other columns need it. */
typedef struct {
    ts_range columns;
    ts_dense lower;
    ts_dense coupling; /* for QR: the inverse of the T in Q = I - V T V' */
} ts_panel;

typedef struct {
    ts_run *run;
    ts_engine *engine;
    const ts_dense_kernels *kernels;
    ts_source *a, *b;
    ts_solve_method asked, method; /* the second is never TS_SOLVE_AUTO once A is loaded */
    ts_solve_plan plan;
    ts_dense_work work;

    /* In device memory. */
    ts_dense matrix; /* this rank's blocks, side by side */
    void *squares; /* for QR: of each of those blocks, R's part of the diagonal and the coupling */
    void *buffers[2];  /* for two panels, or for some columns of X and a slab of A */
    void *small;       /* for a slab of B, or a product with reflectors */
    int32_t *pivots;   /* of all blocks so far */
    double *scales[2]; /* of the rows, and of the columns; powers of two */
    ts_vector_summary *summaries;

    /* On the host. */
    double *host_scales[2];
    ts_vector_summary *found; /* by the last survey */
    void *vector;             /* one column */
    double norm, scaled_norm; /* of A by rows, and of the scaled A by columns */
    uint64_t digest;
    bool is_hermitian, has_positive_diagonal;

    ts_mover mover;
    ts_links links;
    ts_event *ready[2]; /* for each buffer: it may be sent, or received into */
    ts_event *stepped;
} ts_solver;

/* ---- solve.c */

extern const char *const ts_solve_method_names[];

/* The largest backward error of a sound solution. Not collective. */
double ts_solver_allowed(const ts_solver *self);

/* ---- blocks.c. Only the first three are collective. */

/* Plans the problem, or refuses one that does not fit. */
ts_status ts_solver_plan(ts_solver *self, ts_solve_problem problem);
ts_status ts_solver_open(ts_solver *self);

/* Takes the memory that only QR needs, unless it has that. */
ts_status ts_solver_open_reflectors(ts_solver *self);

int ts_solver_owner(const ts_solver *self, int64_t block);

/* All the rows of one of this rank's blocks. */
ts_dense ts_solver_block(const ts_solver *self, int64_t block);

/* For QR: R's part of a block's diagonal, and below that its coupling. For a block of another rank,
 * it is where those are received. */
ts_dense ts_solver_squares(const ts_solver *self, int64_t block);

/* For such a block that is factored: its panel, and the triangle on its diagonal that U or R has.
 */
ts_panel ts_solver_panel(const ts_solver *self, int64_t block);
ts_dense ts_solver_upper(const ts_solver *self, int64_t block);

/* So many columns of A's height in a buffer. */
ts_dense ts_solver_columns(const ts_solver *self, int buffer, int64_t count);

/* As a view of a matrix that has it from that row and column on. */
ts_view ts_dense_view(const ts_dense *dense, int64_t row, int64_t column);

/* Queues a copy between two views of one box, which may transpose. */
void ts_solver_copy(const ts_solver *self, ts_view to, ts_view from);

/* Each waits for the compute queue, and then for its own work. */
void ts_solver_transfer(const ts_solver *self, void *to, const void *from, int64_t bytes);
const ts_vector_summary *ts_solver_survey(const ts_solver *self, ts_dense_survey job);

/* Reads some rows and columns of A or B into a buffer. Returns their transpose, which is how a
 * row-major matrix looks to the kernels. */
ts_dense ts_solver_read(const ts_solver *self, ts_source *source, ts_range rows, ts_range columns,
                        void *to);

/* The box of A, B or the result for those, since B may be a vector. */
ts_box ts_solver_box(const ts_shape *shape, ts_range rows, ts_range columns);

/* ---- ring.c: messages round the ring of ranks. */

void ts_ring_open(ts_solver *self, ts_status *status);

/* Starts to send a buffer from `root` to all ranks, once what the event stands for is done. The
 * message ends with ts_ring_finish. */
void ts_ring_broadcast(ts_solver *self, int root, void *buffer, int64_t bytes, ts_event *ready);
void ts_ring_finish(ts_solver *self);

/* Moves a buffer between two ranks that are neighbours, or one and the same. */
void ts_ring_pass(ts_solver *self, int from, int to, void *buffer, int64_t bytes);

/* ---- loading.c */

/* Refuses a B that is not finite. */
ts_status ts_solver_survey_sides(ts_solver *self);

/* Reads A into the blocks, and refuses it if it is not finite. */
ts_status ts_solver_load(ts_solver *self);

/* Scales its rows and columns as the method allows. */
void ts_solver_equilibrate(ts_solver *self);

/* ---- factor.c and panel.c */

/* From a step on, whose block is factored already unless it is the first. */
ts_status ts_solver_factor(ts_solver *self, int64_t steps_done);

/* Not collective. Queues the factorisation of one of this rank's blocks. */
void ts_solver_factor_panel(const ts_solver *self, int64_t block);

/* Not collective. Queues the product of a panel's Q, or its adjoint, with some whole columns. */
void ts_solver_reflect(const ts_solver *self, const ts_panel *panel, const ts_dense *columns,
                       ts_form form);

/* ---- saving.c */

/* Once A is equilibrated: replaces the blocks with a checkpoint's, if there is one. */
ts_status ts_solver_resume(ts_solver *self);

/* The method of a checkpoint that is open, or TS_SOLVE_AUTO. Not collective. */
ts_solve_method ts_solver_saved_method(const ts_solver *self);

ts_status ts_solver_save(ts_solver *self, int64_t steps_done);

/* ---- substitution.c */

/* Multiplies the first columns of buffer 0 by the inverse of the scaled A, or for a tall one its
 * pseudo-inverse, or by the adjoint of that. They start and end on rank 0. */
void ts_solver_substitute(ts_solver *self, int64_t columns, ts_form form);

/* ---- findings.c: what is known of the factors and of a solution. */

typedef struct {
    int64_t first_zero; /* the first column whose pivot is 0 or not finite; -1 for none */
    double logarithm;   /* of the magnitude of the determinant */
    ts_complex sign;
} ts_determinant;

ts_determinant ts_solver_determinant(ts_solver *self);

/* An estimate of the scaled A's condition number in the 1-norm. It overwrites buffer 0. */
double ts_solver_condition(ts_solver *self);

/* Backward errors. One large row would hide the others from the first. */
typedef struct {
    double given, scaled; /* in the user's units, and in those of the equilibrated system */
} ts_residuals;

/* Turns the scaled system's solution for some columns of B, which rank 0 has in buffer 0, into X.
 * Raises `worst` to their backward errors. */
void ts_solver_finish_sides(ts_solver *self, ts_range sides, ts_residuals *worst);

/* From 1 to 2 in size, with either sign. */
static inline double ts_solver_random(int64_t index) {
    uint64_t bits = ts_digest_bits(index, 0);
    return (bits & 1 ? -1 : 1) * (1 + (double)(bits >> 11) * 0x1p-53);
}

/* ---- check.c */

/* For rank 0's drain: gathers a random combination of the columns that are written. */
typedef struct {
    const ts_solver *solver;
    ts_c128 *combination; /* of A's columns elements */
    double *sizes;        /* likewise, of magnitudes */
} ts_solve_written;

void ts_solver_see_written(void *context, const ts_box *box, const void *elements);
ts_status ts_solver_check(ts_solver *self, const ts_solve_written *written);
