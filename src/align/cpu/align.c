/* The table of the alignment kernels. */
#include "align/cpu/align.h"
#include "align/kernels.h"
#include "runtime/cpu/cpu.h"

/* Threads start a block apart, and more rows employ more of them. */
static int64_t ramp_columns(int64_t rows) {
    return ts_min(rows, 4 * TS_BLOCK_COLUMNS);
}

static int64_t grid_bytes(int64_t longest_row, int64_t longest_column) {
    return ts_max(ts_cpu_pair_bytes(longest_row, longest_column, 0, false), TS_ALIGNMENT_UNIT);
}

static void run_grid(const void *grid) {
    ts_cpu_score_grid(grid);
}

static void queue_grid(ts_queue *queue, const ts_alignment_grid *grid) {
    ts_cpu_submit(queue, run_grid, grid, sizeof *grid);
}

static ts_pair_needs pair_needs(int64_t rows, int64_t columns, int64_t diagonals, bool traces) {
    int64_t bytes = ts_cpu_pair_bytes(rows, columns, diagonals, traces);
    return (ts_pair_needs){ts_max(bytes, TS_ALIGNMENT_UNIT), 1};
}

static void run_batch(const void *arguments) {
    const ts_alignment_batch *batch = arguments;
    ts_block_kernel blocks = ts_cpu_choose_blocks(batch->scoring);
#pragma omp parallel for schedule(dynamic, 1 + batch->count / 4096) if (batch->count > 1)
    for (int32_t p = 0; p < batch->count; p++)
        ts_cpu_align_pair(&blocks, batch, p);
}

static void queue_batch(ts_queue *queue, const ts_alignment_batch *batch) {
    ts_cpu_submit(queue, run_batch, batch, sizeof *batch);
}

typedef struct {
    ts_alignment_tile tile;
    ts_tile_edges edges;
    ts_traceback from, *to;
    char *text_end;
} tile_task;

static void run_sweep(const void *arguments) {
    const tile_task *task = arguments;
    ts_block_kernel blocks = ts_cpu_choose_blocks(task->tile.scoring);
    ts_pair_result result = ts_cpu_sweep_tile(&blocks, &task->tile, &task->edges);
    if (task->edges.result)
        *task->edges.result = result;
}

static void queue_sweep(ts_queue *queue, const ts_alignment_tile *tile,
                        const ts_tile_edges *edges) {
    ts_cpu_submit(queue, run_sweep, &(tile_task){*tile, .edges = *edges}, sizeof(tile_task));
}

static void run_trace(const void *arguments) {
    const tile_task *task = arguments;
    ts_block_kernel blocks = ts_cpu_choose_blocks(task->tile.scoring);
    *task->to = task->from;
    ts_cpu_trace_tile(&blocks, &task->tile, task->to, task->text_end);
}

static void queue_trace(ts_queue *queue, const ts_alignment_tile *tile, ts_traceback from,
                        ts_traceback *to, char *text_end) {
    ts_cpu_submit(queue, run_trace, &(tile_task){*tile, .from = from, to, text_end},
                  sizeof(tile_task));
}

const ts_alignment_kernels ts_cpu_alignment = {.most_batched_cells = 1 << 24,
                                               .widest_thin_pair = TS_BLOCK_COLUMNS,
                                               .band_overhead = 512,
                                               .useful_batch_bytes = 256 << 20,
                                               .useful_trace_bytes = 1 << 20,
                                               .ramp_columns = ramp_columns,
                                               .grid_bytes = grid_bytes,
                                               .score_grid = queue_grid,
                                               .pair_needs = pair_needs,
                                               .align_batch = queue_batch,
                                               .tile_bytes = ts_cpu_tile_bytes,
                                               .sweep = queue_sweep,
                                               .trace = queue_trace};
