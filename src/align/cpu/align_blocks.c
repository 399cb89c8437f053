/* The kernels for one block of a matrix, and the choice among them. */
#include "align/cpu/align.h"
#include "align/cpu/align_lanes.h"
#include "core/vectorised.h"

enum { ROW_VECTORS = TS_BLOCK_COLUMNS / 16, SMALLEST_SIDE = 128 };

#define Value int16_t
#define Word uint16_t
#define LOWEST INT16_MIN
#define LANES 16
#define LANE_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define NAMED(name) name##_16
#include "align/cpu/align_loops.h"

/* AVX-512 has twice the lanes. They serve scores alone, as the moves are laid out for 16, and only
 * blocks that are wide enough to make up for the longer scan. */
#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC push_options
#pragma GCC target("avx512bw,avx512vl,prefer-vector-width=512")
#define Value int16_t
#define Word uint16_t
#define LOWEST INT16_MIN
#define LANES 32
#define LANE_NUMBERS                                                                               \
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,  \
        26, 27, 28, 29, 30, 31
#define NAMED(name) name##_16_avx512
#include "align/cpu/align_loops.h"
#pragma GCC pop_options

static void compute_16_fastest(const ts_matrix_block *block, int64_t corner, ts_edge_cell *top,
                               ts_edge_cell *left) {
    bool takes_avx512 =
        !block->moves && block->columns.count > SMALLEST_SIDE && __builtin_cpu_supports("avx512bw");
    (takes_avx512 ? compute_16_avx512 : compute_16)(block, corner, top, left);
}
#else
#define compute_16_fastest compute_16
#endif

#define Value int32_t
#define Word uint32_t
#define LOWEST INT32_MIN
#define LANES 8
#define LANE_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7
#define NAMED(name) name##_32
#include "align/cpu/align_loops.h" /* NOLINT(readability-duplicate-include) */

#define Value int64_t
#define Word uint64_t
#define LOWEST INT64_MIN
#define LANES 1
#define LANE_NUMBERS 0
#define NAMED(name) name##_64
#include "align/cpu/align_loops.h" /* NOLINT(readability-duplicate-include) */

const ts_block_kernel ts_cpu_plain_blocks = {TS_BLOCK_ROWS, ROW_VECTORS, compute_64, trace_back_64};

/* The longest side of a block whose values stay within `most` of its corner's, or 0.
 *
 * Lower bound: the matrix's floor holds relative to any corner, and the columns that pad a vector
 * are one gap opening lower. Upper bound: a path into the block crosses the corner's row or column
 * at or before the corner, where its value is at most one gap opening above the corner's. From
 * there it gains at most once per row, or per column. This does not hold along a free last row or
 * column, so those are never in such blocks.
 *
 * The edge of a band adds one gap opening to either bound. Local alignment also takes the lift of
 * the columns off a value. */
static int64_t longest_side(const ts_scoring *scoring, int64_t most) {
    ts_score_limits limits = ts_scoring_limits(scoring);
    int64_t gap_open = ts_lifted_open(scoring, false), spare = most + limits.floor + 2 * gap_open;
    int64_t side = (most - 1 + 2 * gap_open) / ts_max(limits.gain + 2 * limits.drift, 1);
    if (scoring->is_local && limits.drift)
        side = ts_min(side, spare / limits.drift);
    return spare < 0 || side < SMALLEST_SIDE ? 0
                                             : ts_floor_power_of_two(ts_min(side, TS_BLOCK_ROWS));
}

ts_block_kernel ts_cpu_choose_blocks(const ts_scoring *scoring) {
    int64_t side = longest_side(scoring, INT16_MAX);
    if (side)
        return (ts_block_kernel){side, ts_min(side, 16 * ROW_VECTORS), compute_16_fastest,
                                 trace_back_16};
    side = longest_side(scoring, INT32_MAX);
    if (side)
        return (ts_block_kernel){side, ts_min(side, 8 * ROW_VECTORS), compute_32, trace_back_32};
    return ts_cpu_plain_blocks;
}
