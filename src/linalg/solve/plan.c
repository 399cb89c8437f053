#include "linalg/solve/plan.h"

#include "linalg/solve/kernels.h"
#include "patterns/partition.h"

int64_t ts_solve_pitch(int64_t rows) {
    return (ts_ceil_div(rows, 32) | 1) * 32;
}

ts_solve_plan ts_solve_plan_make(const ts_solve_problem *problem) {
    enum { WORTH_A_PASS = 1 << 13, TALLEST_SLAB = 1 << 16, WIDE = 1024 };
    ts_solve_plan plan = {*problem, ts_ceil_div(problem->columns, problem->block),
                          .pitch = ts_solve_pitch(problem->rows)};
    plan.most_blocks = ts_ceil_div(plan.blocks, problem->ranks);
    int64_t width = plan.blocks > 1 ? problem->block
                                    : ts_min(problem->block, WIDE); /* one block needs no panel */
    plan.chunk = ts_min(problem->sides, ts_max(width, WORTH_A_PASS / plan.pitch));
    plan.buffer = plan.pitch * ts_max(width, plan.chunk);
    plan.slab = ts_min(ts_min(plan.buffer / ts_max(problem->columns, plan.chunk), problem->rows),
                       TALLEST_SLAB);
    plan.summaries = ts_max(plan.slab, ts_max(problem->block, plan.chunk));
    return plan;
}

ts_range ts_solve_block(const ts_solve_plan *plan, int64_t block) {
    return ts_range_piece((ts_range){0, plan->problem.columns}, plan->problem.block, block);
}

ts_range ts_solve_band(const ts_solve_plan *plan, int rank) {
    return ts_partition((ts_range){0, plan->problem.rows}, plan->slab, plan->problem.ranks, rank);
}

int64_t ts_solve_small(const ts_solve_plan *plan) {
    return ts_max(plan->slab * plan->chunk, plan->problem.block * (plan->buffer / plan->pitch));
}

int64_t ts_solve_bytes(const ts_solve_plan *plan) {
    const ts_solve_problem *problem = &plan->problem;
    double block = (double)problem->block,
           squares = problem->has_reflectors ? 2 * block * block : 0;
    double elements = (double)plan->most_blocks * (block * (double)plan->pitch + squares) +
                      2 * squares + (double)(2 * plan->buffer + ts_solve_small(plan));
    /* Scales, pivots, the diagonal and a vector, most of them on the device and on the host. */
    double vectors = 48. * (double)problem->rows + 48. * (double)problem->columns +
                     2. * sizeof(ts_vector_summary) * (double)plan->summaries;
    return (int64_t)fmin(elements * (double)ts_dtype_size(problem->dtype) + vectors +
                             (double)problem->work_bytes,
                         0x1p62);
}

int ts_solve_ranks_needed(const ts_solve_problem *problem, int64_t memory) {
    ts_solve_problem trial = *problem;
    int64_t enough = ts_ceil_div(problem->columns, problem->block) + 1, too_few = 0, most = enough;
    while (enough - too_few > 1) {
        trial.ranks = (int)((enough + too_few) / 2);
        ts_solve_plan plan = ts_solve_plan_make(&trial);
        *(ts_solve_bytes(&plan) <= memory ? &enough : &too_few) = trial.ranks;
    }
    return enough < most ? (int)enough : 0;
}
