#include "align/aligner/wavefront_plan.h"

#include <math.h>

#include "patterns/partition.h"

/* The fan-outs to try. A level saves about `fan` lines each way, and the traceback then sweeps at
 * most 2 / fan of its cells again. For 0, see spacing_for; the last 0 also uses the smallest
 * leaves. */
static const int FANS[] = {32, 16, 8, 4, 2, 0, 0};

enum {
    BUDGET_OF_COLUMN = 256,         /* bytes, for narrow chunks */
    FAST_GRAIN = 4 * TS_TILE_GRAIN, /* a GPU's tallest strips */
    RAMPS_IN_CHUNK = 64,
    WIDE_CHUNK = 1 << 16 /* columns enough for all the threads of a node */
};
static const double LEAST_LONE_CHUNK_CELLS = 0x1p33;

static int64_t grain_for(int64_t size) {
    return size >= 8 * FAST_GRAIN ? FAST_GRAIN : TS_TILE_GRAIN;
}

static int64_t take(ts_wavefront_plan *plan, int64_t bytes) {
    int64_t offset = plan->bytes;
    plan->bytes += ts_round_up(bytes, TS_ALIGNMENT_UNIT);
    return offset;
}

int64_t ts_wavefront_rows_at_once(const ts_alignment_kernels *kernels) {
    int64_t rows = (int64_t)1 << 32, longest = kernels->ramp_columns(rows);
    for (int64_t step = rows / 2; step >= 1; step /= 2)
        if (kernels->ramp_columns(rows - step) == longest)
            rows -= step;
    return rows;
}

/* The best chunk width. A pipeline of c chunks takes the time (c + team - 1) (columns / c + ramp).
 * Each round of a tall stripe starts as the previous one ends, so the rounds share one ramp,
 * provided that a chunk is at least as wide as the ramp. */
static double pipelined_columns(const ts_alignment_kernels *kernels, const ts_wavefront_task *task,
                                int64_t stripe, double ramp) {
    double width = sqrt((double)task->columns * ramp / (task->team - 1));
    double rounds = (double)stripe / (double)ts_wavefront_rows_at_once(kernels);
    return fmin(width, fmax(width / sqrt(rounds), fmax(ramp, WIDE_CHUNK)));
}

/* A rank alone has chunks only to show its progress. */
static int64_t chunk_columns(const ts_alignment_kernels *kernels, const ts_wavefront_task *task,
                             int64_t stripe) {
    double ramp = (double)ts_max(kernels->ramp_columns(stripe), 1);
    double width = task->team > 1
                       ? pipelined_columns(kernels, task, stripe, ramp)
                       : fmax(RAMPS_IN_CHUNK * ramp, LEAST_LONE_CHUNK_CELLS / (double)stripe);
    return ts_ceil_div(task->columns, ts_max(task->columns / ts_max((int64_t)width, 1), 1));
}

static bool is_leaf(const ts_alignment_kernels *kernels, const ts_wavefront_task *task,
                    int64_t rows, int64_t columns, int64_t leaf_bytes) {
    return ts_max(rows, columns) <= TS_TILE_GRAIN ||
           kernels->tile_bytes(rows, columns, task->is_wide, true) <= leaf_bytes;
}

/* The saved lines take `fan` times as many cells as the edges of the whole matrix, which is the
 * same for a rank in a team as for a single rank. A fan of 0 halves the longer side. */
static int64_t spacing_for(const ts_alignment_kernels *kernels, const ts_wavefront_task *task,
                           int64_t rows, int64_t columns, int64_t edges, int fan,
                           int64_t leaf_bytes) {
    int64_t side = ts_max(rows, columns), spacing = side / 2 + 1;
    if (fan) {
        int64_t leaf = TS_TILE_GRAIN;
        while (
            is_leaf(kernels, task, ts_min(rows, 2 * leaf), ts_min(columns, 2 * leaf), leaf_bytes))
            leaf *= 2;
        spacing = ts_min(ts_max(2 * rows * columns / edges / fan, leaf), spacing);
    }
    return ts_min(ts_round_up(spacing, grain_for(spacing)),
                  (side - 1) / TS_TILE_GRAIN * TS_TILE_GRAIN);
}

static ts_wavefront_plan lay_out(const ts_alignment_kernels *kernels, const ts_wavefront_task *task,
                                 int fan, int64_t leaf_bytes, int64_t widest_chunk) {
    ts_wavefront_plan plan = {.granule = grain_for(task->rows / task->team)};
    int64_t stripe = ts_partition((ts_range){0, task->rows}, plan.granule, task->team, 0).count;
    int64_t rows = stripe, columns = task->columns, edges = task->rows + task->columns;
    int64_t cell = ts_edge_bytes(1, task->is_wide);
    int64_t work = 0;
    while (task->traces && !is_leaf(kernels, task, rows, columns, leaf_bytes)) {
        ts_line_level *level = &plan.level[plan.levels++];
        level->spacing = spacing_for(kernels, task, rows, columns, edges, fan, leaf_bytes);
        level->row_lines = take(&plan, (rows - 1) / level->spacing * columns * cell);
        level->column_lines = take(&plan, columns / level->spacing * rows * cell);
        rows = ts_min(rows, level->spacing);
        columns = ts_min(columns, level->spacing);
        edges = rows + columns;
    }
    if (task->traces) {
        work = kernels->tile_bytes(rows, columns, task->is_wide, true);
        take(&plan, ts_traceback_bytes(rows, columns));
        plan.text_end = plan.bytes;
    }

    /* A chunk starts at a column line, or else at what the chunk before left in `sides`. */
    plan.chunk = ts_round_up(ts_min(chunk_columns(kernels, task, stripe), widest_chunk),
                             plan.levels ? plan.level[0].spacing : TS_TILE_GRAIN);
    int64_t chunk = ts_min(plan.chunk, task->columns);
    plan.work = take(&plan, ts_max(work, kernels->tile_bytes(stripe, chunk, task->is_wide, false)));
    for (int side = 0; side < 2 && !plan.levels && plan.chunk < task->columns; side++)
        plan.sides[side] = take(&plan, stripe * cell);
    plan.top = take(&plan, task->team > 1 ? task->columns * cell : 0);
    plan.bottom = take(&plan, task->team > 1 ? 2 * chunk * cell : 0);
    plan.query = take(&plan, stripe);
    plan.target = take(&plan, task->columns);
    plan.scalars = take(&plan, sizeof(ts_traceback));
    return plan;
}

ts_wavefront_plan ts_wavefront_plan_make(const ts_alignment_kernels *kernels,
                                         const ts_wavefront_task *task, int64_t budget) {
    int64_t leaf_bytes = ts_min(kernels->useful_trace_bytes, budget / 4);
    ts_wavefront_plan least = {.bytes = INT64_MAX};
    /* Each fan with wide chunks, and then with narrow ones. Each choice is slower than the one
     * before, and most often smaller. */
    for (int choice = 0; least.bytes > budget && choice < 2 * TS_LENGTH(FANS); choice++) {
        int fan = FANS[choice / 2];
        ts_wavefront_plan plan =
            lay_out(kernels, task, fan, choice / 2 + 1 < TS_LENGTH(FANS) ? leaf_bytes : 0,
                    choice % 2 ? ts_max(budget / BUDGET_OF_COLUMN, 1) : task->columns);
        least = plan.bytes < least.bytes ? plan : least;
    }
    return least;
}
