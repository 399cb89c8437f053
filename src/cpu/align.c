/* Global alignment, a cell at a time. */
#include <string.h>

#include "kernels/alignment.h"

/* As in cpu/cpu.h, which brings in another ts_border from kernels/image.h. */
void ts_cpu_submit(ts_queue *queue, void (*task)(const void *), const void *arguments, size_t size);

static int64_t load(const void *edge, int64_t index, bool is_wide) {
    return is_wide ? ((const int64_t *)edge)[index] : ((const int32_t *)edge)[index];
}

static void store(void *edge, int64_t cell, bool is_wide, int64_t best, int64_t gap) {
    if (is_wide)
        memcpy((int64_t *)edge + 2 * cell, (int64_t[]){best, gap}, 16);
    else
        memcpy((int32_t *)edge + 2 * cell, (int32_t[]){(int32_t)best, (int32_t)gap}, 8);
}

static int64_t tile_bytes(int64_t rows, int64_t columns, bool is_wide, bool traces) {
    (void)is_wide;
    return ts_round_up((16 + (traces ? rows : 0)) * columns, TS_ALIGNMENT_UNIT);
}

/* Returns the score, if the tile ends the matrix. */
static double compute(const ts_alignment_tile *tile, const ts_tile_edges *edges, uint8_t *moves) {
    const ts_scoring *scoring = tile->scoring;
    int64_t rows = tile->rows.count, columns = tile->columns.count, (*line)[2] = tile->work;
    int64_t last_row = tile->query_length - tile->rows.start - 1, spacing = edges->spacing;
    int64_t last_column = tile->target_length - tile->columns.start - 1;
    bool wide = tile->is_wide;
    for (int64_t j = 0; j < columns; j++) {
        line[j][0] = tile->top ? load(tile->top, 2 * j, wide)
                               : ts_border_best(scoring, tile->columns.start + j + 1);
        line[j][1] = tile->top ? load(tile->top, 2 * j + 1, wide)
                               : line[j][0] + ts_turn(scoring, j == last_column);
    }
    int64_t corner = tile->corner ? load(tile->corner, 0, wide)
                                  : ts_border_best(scoring, tile->rows.start + tile->columns.start);
    for (int64_t i = 0; i < rows; i++) {
        int64_t diagonal = corner, turn = ts_turn(scoring, i == last_row);
        corner = tile->left ? load(tile->left, 2 * i, wide)
                            : ts_border_best(scoring, tile->rows.start + i + 1);
        int64_t across = tile->left ? load(tile->left, 2 * i + 1, wide) : corner + turn;
        for (int64_t j = 0; j < columns; j++) {
            int64_t sum = diagonal + ts_lifted_score(scoring, tile->query[i], tile->target[j]);
            int64_t down = line[j][1], best = ts_max(sum, ts_max(down, across));
            int64_t opened = best + ts_turn(scoring, j == last_column);
            if (moves)
                moves[i * columns + j] = (sum < best) * TS_MOVE_NOT_DIAGONAL +
                                         (down < best) * TS_MOVE_NOT_DOWN +
                                         (opened < down + (sum < best)) * TS_MOVE_KEEPS_DOWN +
                                         (best + turn < across) * TS_MOVE_KEEPS_ACROSS;
            diagonal = line[j][0];
            line[j][0] = best;
            line[j][1] = down = ts_max(opened, down);
            across = ts_max(best + turn, across);
            if (edges->bottom && i == rows - 1)
                store(edges->bottom, j, wide, best, down);
            if (edges->right && j == columns - 1)
                store(edges->right, i, wide, best, across);
            if (spacing && edges->row_lines && (i + 1) % spacing == 0 && i < rows - 1)
                store(edges->row_lines, i / spacing * edges->row_pitch + j, wide, best, down);
            if (spacing && edges->column_lines && (j + 1) % spacing == 0)
                store(edges->column_lines, j / spacing * rows + i, wide, best, across);
        }
    }
    return ts_final_score(scoring, line[columns - 1][0], tile->query_length + tile->target_length);
}

static double trace_tile(const ts_alignment_tile *tile, ts_trail *trail, char *text_end) {
    uint8_t *moves = (uint8_t *)tile->work + 16 * tile->columns.count;
    double score = compute(tile, &(ts_tile_edges){0}, moves);
    while (trail->row > tile->rows.start && trail->column > tile->columns.start) {
        int64_t i = trail->row - tile->rows.start - 1, j = trail->column - tile->columns.start - 1;
        int step = ts_move_next(moves[i * tile->columns.count + j], trail->operation);
        if (step == 'M')
            step = tile->query[i] == tile->target[j] ? '=' : 'X';
        ts_trail_add(trail, text_end, step, 1);
    }
    return score;
}

static ts_alignment_tile whole(const ts_scoring *scoring, const uint8_t *query, int64_t rows,
                               const uint8_t *target, int64_t columns, void *work) {
    return (ts_alignment_tile){scoring,      false, rows,   columns,     {0, rows},
                               {0, columns}, query, target, .work = work};
}

static int64_t ramp_columns(int64_t rows) {
    (void)rows;
    return 0;
}

static int64_t grid_bytes(int64_t longest_row, int64_t longest_column) {
    return tile_bytes(longest_row, longest_column, false, false);
}

static void run_grid(const void *arguments) {
    const ts_alignment_grid *grid = arguments;
    for (int32_t i = 0; i < grid->row_count; i++)
        for (int32_t j = 0; j < grid->column_count; j++) {
            ts_grid_entry row = grid->rows[i], column = grid->columns[j];
            ts_alignment_tile tile =
                whole(grid->scoring, grid->residues + row.start, row.length,
                      grid->residues + column.start, column.length, grid->work);
            grid->scores[row.place + column.place] = compute(&tile, &(ts_tile_edges){0}, NULL);
        }
}

static void queue_grid(ts_queue *queue, const ts_alignment_grid *grid) {
    ts_cpu_submit(queue, run_grid, grid, sizeof *grid);
}

static ts_pair_needs pair_needs(int64_t rows, int64_t columns, bool traces) {
    return (ts_pair_needs){tile_bytes(rows, columns, false, traces), 1};
}

static void run_batch(const void *arguments) {
    const ts_alignment_batch *batch = arguments;
#pragma omp parallel for schedule(dynamic)
    for (int32_t p = 0; p < batch->count; p++) {
        ts_alignment_pair pair = batch->pairs[p];
        ts_alignment_tile tile =
            whole(batch->scoring, batch->residues + pair.query, pair.rows,
                  batch->residues + pair.target, pair.columns, (char *)batch->work + pair.work);
        ts_trail trail = {.row = pair.rows, .column = pair.columns};
        if (batch->text) {
            batch->results[p].score = trace_tile(&tile, &trail, batch->text + pair.text_end);
            ts_trail_finish(&trail, batch->text + pair.text_end);
        } else {
            batch->results[p].score = compute(&tile, &(ts_tile_edges){0}, NULL);
        }
        batch->results[p].written = trail.written;
    }
}

static void queue_batch(ts_queue *queue, const ts_alignment_batch *batch) {
    ts_cpu_submit(queue, run_batch, batch, sizeof *batch);
}

typedef struct {
    ts_alignment_tile tile;
    ts_tile_edges edges;
    ts_trail from, *to;
    char *text_end;
} tile_task;

static void run_sweep(const void *arguments) {
    const tile_task *task = arguments;
    double score = compute(&task->tile, &task->edges, NULL);
    if (task->edges.score)
        *task->edges.score = score;
}

static void queue_sweep(ts_queue *queue, const ts_alignment_tile *tile,
                        const ts_tile_edges *edges) {
    ts_cpu_submit(queue, run_sweep, &(tile_task){*tile, .edges = *edges}, sizeof(tile_task));
}

static void run_trace(const void *arguments) {
    const tile_task *task = arguments;
    *task->to = task->from;
    trace_tile(&task->tile, task->to, task->text_end);
}

static void queue_trace(ts_queue *queue, const ts_alignment_tile *tile, ts_trail from, ts_trail *to,
                        char *text_end) {
    ts_cpu_submit(queue, run_trace, &(tile_task){*tile, .from = from, to, text_end},
                  sizeof(tile_task));
}

const ts_alignment_kernels ts_cpu_alignment = {.most_batched_cells = 1 << 22,
                                               .useful_batch_bytes = 64 << 20,
                                               .useful_trace_bytes = 1 << 20,
                                               .ramp_columns = ramp_columns,
                                               .grid_bytes = grid_bytes,
                                               .score_grid = queue_grid,
                                               .pair_needs = pair_needs,
                                               .align_batch = queue_batch,
                                               .tile_bytes = tile_bytes,
                                               .sweep = queue_sweep,
                                               .trace = queue_trace};
