/* Where the parts of a dense problem lie, and in how much memory. Pure.
 *
 * The matrix is cut into blocks of columns, which go to the ranks in turn. So every rank has work
 * until the last blocks, a panel's pivots are found on one rank, and no call of a kernel depends on
 * the number of ranks. The operands are read in slabs of rows, of which each rank has a band. */
#pragma once

#include "core/box.h"

typedef struct {
    ts_dtype dtype;
    int64_t rows, columns, sides; /* of A, and the columns of B */
    int64_t block;
    int ranks;
    bool has_reflectors; /* room for QR */
    int64_t work_bytes;  /* of the kernels, and of moving slabs */
} ts_solve_problem;

typedef struct {
    ts_solve_problem problem;
    int64_t blocks, most_blocks; /* in all, and on a rank */
    int64_t pitch;               /* of the matrix */
    int64_t buffer;              /* elements in each of the two that hold a panel or a slab */
    int64_t slab, chunk;         /* rows that are read at once, and columns of B solved at once */
    int64_t summaries;           /* the most vectors in a survey */
} ts_solve_plan;

ts_solve_plan ts_solve_plan_make(const ts_solve_problem *problem);

/* For columns of that length. Each starts on 128 bytes, but no large power of two apart. */
int64_t ts_solve_pitch(int64_t rows);

/* The columns of a block; none past the last. */
ts_range ts_solve_block(const ts_solve_plan *plan, int64_t block);

ts_range ts_solve_band(const ts_solve_plan *plan, int rank);

/* The elements of a third buffer: for a slab of B, or a product with a panel's reflectors. */
int64_t ts_solve_small(const ts_solve_plan *plan);

int64_t ts_solve_bytes(const ts_solve_plan *plan);

/* The fewest ranks that hold the problem in `memory` bytes each, or 0 if no number does. */
int ts_solve_ranks_needed(const ts_solve_problem *problem, int64_t memory);
