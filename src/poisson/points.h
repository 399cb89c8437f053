/* The kernels that prepare a grid and take stock of it. Each is a stage, which does the same at
 * every point of a box; poisson/point_stages.h has their code. None runs in every iteration. */
#pragma once

#include "poisson/grid.h"
#include "runtime/backend.h"

#define TS_POINT_STAGES(X)                                                                         \
    X(set_walls)                                                                                   \
    X(take_coefficient)                                                                            \
    X(take_mask)                                                                                   \
    X(take_guess)                                                                                  \
    X(list_terms)                                                                                  \
    X(add_terms)                                                                                   \
    X(add_fluxes)                                                                                  \
    X(add_dissipation)                                                                             \
    X(settle)                                                                                      \
    X(balance)                                                                                     \
    X(centre)                                                                                      \
    X(blank)

#define TS_POINT_STAGE(name) TS_POINTS_##name,
typedef enum { TS_POINT_STAGES(TS_POINT_STAGE) } ts_point_stage;

/* What a point adds to a total. Insulators add nothing. */
typedef enum {
    TS_TERM_SOURCE,    /* in its cell, unless the mask has it */
    TS_TERM_LOAD,      /* the source and the walls' inflow */
    TS_TERM_LOAD_SIZE, /* the magnitude of that */
    TS_TERM_VOLUME,
    TS_TERM_VALUE,
    TS_TERM_ONE,

    /* For a maximum: the highest fixed value that an unknown point has a link to, and the lowest,
     * negated. Without one they are -infinity, but the second is +infinity where there is a load.
     */
    TS_TERM_HIGHEST,
    TS_TERM_LOWEST
} ts_point_term;

/* A sum that does not depend on the order of its terms, in fixed point. Each term is below 1, and
 * is cut into limbs of 24 bits, which leaves room for 2^39 terms. A flux takes all the limbs, since
 * it may be tiny beside the largest one that k and u would allow. */
enum { TS_ACCOUNT_BITS = 24, TS_ACCOUNT_LIMBS = 8, TS_ACCOUNT_SHORT_LIMBS = 3 };

typedef struct {
    int64_t total[TS_ACCOUNT_LIMBS],
        size[TS_ACCOUNT_LIMBS]; /* of the terms, and of their magnitudes */

    /* Of the fixed values that belong to it, as ts_account_key gives them: the highest, and the
     * highest of their negatives. Both start at INT64_MIN. */
    int64_t highest, lowest;
} ts_account;

/* A number that sorts as the values do. */
TS_SHARED int64_t ts_account_key(double value) {
    return value < 0 ? -ts_magnitude_of(value) : ts_magnitude_of(value);
}

/* The accounts of the walls come first, then one for any other total, and then those of the labels.
 */
enum { TS_ACCOUNT_TOTAL = TS_GRID_WALLS, TS_ACCOUNT_LABELS };

/* The values of a mask are its labels. A hash table of their bits numbers them on each rank. */
enum { TS_MOST_LABELS = 4096, TS_LABEL_SLOTS = 2 * TS_MOST_LABELS };

typedef struct {
    int64_t from_first_bad; /* as in ts_survey */
    int64_t count;
    ts_magnitude largest;
} ts_point_findings;

/* A total over each connected part of the grid. */
typedef struct {
    const double *each; /* a patch with the total of each point's part, or NULL if there is one */
    double all;
} ts_part_total;

typedef struct {
    ts_point_stage stage;
    ts_grid grid;
    ts_range box[TS_GRID_AXES];
    ts_point_term term;
    double factor;
    double *patch;
    ts_part_total totals[3];
    uint64_t *label_table;
    ts_account *accounts;
    ts_point_findings *findings;
} ts_point_job;

typedef struct ts_points_kernels {
    void (*run)(ts_queue *queue, const ts_point_job *job);
} ts_points_kernels;
