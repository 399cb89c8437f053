/* Which rank has which cells of each level of a grid, and in how much memory. Pure.
 *
 * A coarse point belongs to the block of the fine point under it. Where blocks get small, those of
 * a square of neighbours are gathered onto its first rank, and at last onto rank 0. */
#pragma once

#include "patterns/halo_plan.h"

enum { TS_LAPLACE_MOST_LEVELS = 32 };

typedef struct {
    ts_shape shape;
    ts_dtype dtype; /* of the iterate */
    int ranks, depth;
    bool has_source, has_coarser_levels;
    int64_t least_block; /* in cells; smaller ones cost more in messages than in work */
} ts_laplace_problem;

typedef struct {
    ts_laplace_problem problem;
    ts_blocks blocks; /* of level 0 */
    int level_count;
    struct {
        ts_shape shape;
        double gap[2]; /* see poisson/kernels.h */
        int stride;    /* only every stride-th row and column of ranks has a block */
    } levels[TS_LAPLACE_MOST_LEVELS];
} ts_laplace_plan;

ts_laplace_plan ts_laplace_plan_make(const ts_laplace_problem *problem);

/* A rank's boxes on a level. Any may be empty. */
typedef enum {
    TS_LAPLACE_OWN,
    TS_LAPLACE_AROUND,       /* the own box with its ghost cells */
    TS_LAPLACE_RESTRICTED,   /* under its block of the finer level; on level 0, the own */
    TS_LAPLACE_INTERPOLATED, /* what that block and its halo are corrected from */
    TS_LAPLACE_STORED        /* the box that its patches store */
} ts_laplace_part;

ts_box ts_laplace_box(const ts_laplace_plan *plan, int level, int rank, ts_laplace_part part);

/* A level's routes between those boxes: OWN to AROUND (the halo exchange), RESTRICTED to AROUND,
 * and OWN to INTERPOLATED. Level 0 has no messages in the last two. */
enum { TS_LAPLACE_SIDEWAYS, TS_LAPLACE_DOWN, TS_LAPLACE_UP, TS_LAPLACE_ROUTES };
ts_route ts_laplace_route(const ts_laplace_plan *plan, int level, int rank, int which);

/* An upper bound on the bytes of any rank's patches and messages. The time to compute it does not
 * grow with the number of ranks. */
int64_t ts_laplace_bytes(const ts_laplace_plan *plan);

/* The fewest ranks (within a thousandth) that hold the problem in `memory` bytes each, or 0 if
 * `most` do not. */
int ts_laplace_ranks_needed(const ts_laplace_problem *problem, int64_t memory, int most);
