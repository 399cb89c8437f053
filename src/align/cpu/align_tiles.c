/* A tile as strips of blocks. Threads take the strips in turn, each a block behind the one above.
 */
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>

#include "align/cpu/align_edges.h"
#include "runtime/halt.h"

enum { MOST_THREADS = 256, SHORTEST_STRIP = 256, PARALLEL_CELLS = 1 << 21, STACK_BYTES = 64 << 10 };

/* How one side of a tile is cut. */
typedef struct {
    ts_range whole; /* of a strip's columns, those in the band */
    int64_t step, spacing;
    bool ends_free; /* then the last row or column is a piece of its own */
} cuts;

typedef struct {
    const ts_block_kernel *kernel;
    const ts_alignment_tile *tile;
    const ts_tile_edges *edges;
    cuts rows, columns;
    int threads;
    char *moves; /* NULL in a sweep */
} tile_plan;

static bool is_free_end(const cuts *side, int64_t index) {
    return side->ends_free && index == ts_range_end(side->whole) - 1;
}

static ts_range piece_from(const cuts *side, int64_t start) {
    int64_t end = ts_min(start + side->step, ts_range_end(side->whole));
    if (side->spacing)
        end = ts_min(end, ts_round_up(start + 1, side->spacing));
    return (ts_range){start, end - start - (end - start > 1 && is_free_end(side, end - 1))};
}

/* Only without `spacing`. */
static ts_range piece_around(const cuts *side, int64_t index) {
    int64_t offset = is_free_end(side, index) ? 0 : (index - side->whole.start) % side->step;
    return piece_from(side, index - offset);
}

static cuts columns_of_strip(const tile_plan *plan, ts_range rows) {
    cuts columns = plan->columns;
    columns.whole = ts_band_columns(plan->tile->band, rows, plan->tile->columns.count);
    columns.ends_free &= ts_range_end(columns.whole) == plan->tile->columns.count;
    if (is_free_end(&plan->rows, rows.start))
        columns.step = ts_cpu_plain_blocks.columns;
    return columns;
}

/* The rows or columns that moves have room for: a free end takes a grain of its own. */
static int64_t padded(int64_t count) {
    return ts_round_up(count - 1, TS_BLOCK_GRAIN) + TS_BLOCK_GRAIN;
}

static int64_t line_bytes(int64_t columns, bool is_wide) {
    return ts_round_up(ts_edge_bytes(columns, is_wide), TS_ALIGNMENT_UNIT);
}

/* A tall strip has many cells outside the band, and a low one spends its time on setting up blocks,
 * which takes as long as some rows do. */
static int64_t tallest_strip(int64_t diagonals) {
    enum { SETUP_ROWS = 32 };
    if (diagonals == 0)
        return TS_BLOCK_ROWS;
    int64_t best = (int64_t)sqrt((double)diagonals * SETUP_ROWS) + 1;
    return ts_min(ts_round_up(best, TS_TILE_GRAIN), TS_BLOCK_ROWS);
}

static int64_t moves_pitch(int64_t diagonals, int64_t columns) {
    return padded(ts_band_width(diagonals, tallest_strip(diagonals), columns));
}

static int64_t work_bytes(int64_t rows, int64_t columns, int64_t diagonals, bool is_wide,
                          bool traces) {
    return line_bytes(columns, is_wide) +
           (traces ? padded(rows) * moves_pitch(diagonals, columns) / 2 : 0);
}

int64_t ts_cpu_tile_bytes(int64_t rows, int64_t columns, bool is_wide, bool traces) {
    return work_bytes(rows, columns, 0, is_wide, traces);
}

static tile_plan plan_tile(const ts_block_kernel *kernel, const ts_alignment_tile *tile,
                           const ts_tile_edges *edges, bool traces) {
    int64_t rows = tile->rows.count, columns = tile->columns.count, threads = 1;
    int64_t diagonals = tile->band.count, height = ts_min(kernel->side, tallest_strip(diagonals));
    int64_t side_by_side = diagonals ? ts_min(diagonals, columns) / (height + kernel->columns)
                                     : columns / kernel->columns;
    if (rows * columns >= PARALLEL_CELLS && !omp_in_parallel())
        threads = ts_min(ts_min(omp_get_max_threads(), MOST_THREADS),
                         ts_min(rows / SHORTEST_STRIP, side_by_side));
    threads = ts_max(threads, 1);
    int64_t strips = ts_round_up(ts_ceil_div(rows, height), threads);
    bool free_ends = tile->scoring->free_ends;
    return (tile_plan){kernel,
                       tile,
                       edges,
                       {{0, rows},
                        ts_round_up(ts_ceil_div(rows, strips), TS_TILE_GRAIN),
                        edges->row_lines ? edges->spacing : 0,
                        free_ends && ts_range_end(tile->rows) == tile->query_length},
                       {{0, columns},
                        kernel->columns,
                        edges->column_lines ? edges->spacing : 0,
                        free_ends && ts_range_end(tile->columns) == tile->target_length},
                       (int)threads,
                       traces ? (char *)tile->work + line_bytes(columns, tile->is_wide) : NULL};
}

/* Describes the block with those rows and columns of the tile, and returns its kernel. `side` is
 * from columns_of_strip. */
static const ts_block_kernel *find_block(const tile_plan *plan, ts_range rows, const cuts *side,
                                         ts_range columns, ts_matrix_block *block) {
    const ts_alignment_tile *tile = plan->tile;
    bool is_free_row = is_free_end(&plan->rows, rows.start);
    bool is_free_column = is_free_end(side, columns.start);
    int64_t cells_before = ts_round_up(rows.start, TS_BLOCK_GRAIN) *
                               moves_pitch(tile->band.count, tile->columns.count) +
                           ts_round_up(rows.count, TS_BLOCK_GRAIN) *
                               ts_round_up(columns.start - side->whole.start, TS_BLOCK_GRAIN);
    *block = (ts_matrix_block){tile->scoring,
                               {tile->rows.start + rows.start, rows.count},
                               {tile->columns.start + columns.start, columns.count},
                               tile->query + rows.start,
                               tile->target + columns.start,
                               ts_lifted_open(tile->scoring, is_free_column),
                               ts_lifted_open(tile->scoring, is_free_row),
                               .moves = plan->moves ? plan->moves + cells_before / 2 : NULL};
    return is_free_row || is_free_column ? &ts_cpu_plain_blocks : plan->kernel;
}

/* A thread's progress is (the strip's end row) * (the tile's columns) + (the columns done). */
typedef struct {
    _Atomic int64_t *above, *own; /* `above` is of the thread that has the previous strip */
    ts_pair_result peak;
} worker;

static void await_above(const tile_plan *plan, const worker *self, ts_range rows, int64_t right) {
    while (rows.start > 0 && atomic_load_explicit(self->above, memory_order_acquire) <
                                 rows.start * plan->tile->columns.count + right)
        sched_yield();
}

/* Returns the best score of the strip's last cell. */
static int64_t compute_strip(const tile_plan *plan, ts_range rows, worker *self) {
    const ts_alignment_tile *tile = plan->tile;
    const ts_tile_edges *edges = plan->edges;
    cuts side = columns_of_strip(plan, rows);
    ts_edge_cell row[TS_BLOCK_COLUMNS], column[TS_BLOCK_ROWS];
    int64_t bottom = ts_range_end(rows), end = ts_range_end(side.whole);
    int64_t row_spacing = plan->rows.spacing, last_best = 0, last_known = 0;
    bool is_wide = tile->is_wide, is_last = bottom == tile->rows.count;
    await_above(plan, self, rows, side.whole.start);
    int64_t corner = ts_cpu_read_before(tile, rows, side.whole.start, column);
    for (int64_t right = side.whole.start; right < end;) {
        ts_range columns = piece_from(&side, right);
        right = ts_range_end(columns);
        await_above(plan, self, rows, right);
        ts_cpu_read_above(tile, rows, columns, &last_known, row);
        int64_t next_corner = row[columns.count - 1].best;
        ts_matrix_block block;
        const ts_block_kernel *kernel = find_block(plan, rows, &side, columns, &block);
        block.peak = &self->peak;
        kernel->compute(&block, corner, row, column);
        corner = next_corner;
        last_best = row[columns.count - 1].best;
        if (!is_last)
            ts_cpu_write_edge(tile->work, is_wide, columns.start, columns.count, row);
        int64_t done = right == end ? tile->columns.count : right;
        atomic_store_explicit(self->own, bottom * tile->columns.count + done, memory_order_release);

        if (is_last)
            ts_cpu_keep_row(tile, edges->bottom, 0, bottom - 1, columns, row);
        else if (row_spacing && bottom % row_spacing == 0)
            ts_cpu_keep_row(tile, edges->row_lines, (bottom / row_spacing - 1) * edges->row_pitch,
                            bottom - 1, columns, row);
        if (side.spacing && right % side.spacing == 0)
            ts_cpu_write_edge(edges->column_lines, is_wide,
                              (right / side.spacing - 1) * tile->rows.count + rows.start,
                              rows.count, column);
    }
    ts_cpu_write_edge(edges->right, is_wide, rows.start, rows.count, column);
    return last_best;
}

/* Gives the thread's peak, or unless the alignment is local, sets *last if it ends the tile. */
static ts_pair_result compute_share(const tile_plan *plan, int thread, int threads,
                                    _Atomic int64_t *progress, int64_t *last) {
    const ts_alignment_tile *tile = plan->tile;
    worker self = {&progress[(thread + threads - 1) % threads], .own = &progress[thread]};
    for (int64_t strip = 0, start = 0; start < tile->rows.count; strip++) {
        ts_range rows = piece_from(&plan->rows, start);
        start = ts_range_end(rows);
        if (strip % threads != thread)
            continue;
        if (plan->edges->halt && ts_halt_flag_is_set(plan->edges->halt)) {
            progress[thread] = INT64_MAX; /* so that the next thread does not wait */
            break;
        }
        int64_t best = compute_strip(plan, rows, &self);
        if (start == tile->rows.count)
            *last = best;
    }
    return self.peak;
}

static ts_pair_result compute_tile(const tile_plan *plan) {
    const ts_alignment_tile *tile = plan->tile;
    ts_pair_result result = {0};
    int64_t last = 0;
    if (plan->threads == 1) {
        _Atomic int64_t progress = 0;
        result = compute_share(plan, 0, 1, &progress, &last);
    } else {
        _Atomic int64_t progress[MOST_THREADS] = {0};
        ts_pair_result peaks[MOST_THREADS] = {0};
#pragma omp parallel num_threads(plan->threads)
        peaks[omp_get_thread_num()] =
            compute_share(plan, omp_get_thread_num(), omp_get_num_threads(), progress, &last);
        for (int thread = 0; thread < plan->threads; thread++)
            result = ts_peak_outranks(peaks[thread], result) ? peaks[thread] : result;
    }
    result.score =
        tile->scoring->is_local
            ? ts_final_score(tile->scoring, (int64_t)result.score, 0)
            : ts_final_score(tile->scoring, last, tile->query_length + tile->target_length);
    return result;
}

ts_pair_result ts_cpu_sweep_tile(const ts_block_kernel *kernel, const ts_alignment_tile *tile,
                                 const ts_tile_edges *edges) {
    tile_plan plan = plan_tile(kernel, tile, edges, false);
    return compute_tile(&plan);
}

ts_pair_result ts_cpu_trace_tile(const ts_block_kernel *kernel, const ts_alignment_tile *tile,
                                 ts_traceback *traceback, char *text_end) {
    const ts_tile_edges none = {0};
    tile_plan plan = plan_tile(kernel, tile, &none, true);
    ts_pair_result result = compute_tile(&plan);
    while (traceback->row > tile->rows.start && traceback->column > tile->columns.start) {
        ts_range rows = piece_around(&plan.rows, traceback->row - tile->rows.start - 1);
        cuts side = columns_of_strip(&plan, rows);
        int64_t column = traceback->column - tile->columns.start - 1;
        if (!ts_range_has(side.whole, column))
            break;
        ts_range columns = piece_around(&side, column);
        ts_matrix_block block;
        find_block(&plan, rows, &side, columns, &block)->trace_back(&block, traceback, text_end);
    }
    return result;
}

int64_t ts_cpu_pair_bytes(int64_t rows, int64_t columns, int64_t diagonals, bool traces) {
    int64_t bytes = work_bytes(rows, columns, diagonals, false, traces);
    return bytes > STACK_BYTES ? bytes : 0;
}

void ts_cpu_align_pair(const ts_block_kernel *kernel, const ts_alignment_batch *batch,
                       int32_t index) {
    _Alignas(TS_ALIGNMENT_UNIT) char stack[STACK_BYTES];
    ts_alignment_tile tile = ts_batch_tile(batch, index);
    if (!ts_cpu_pair_bytes(tile.rows.count, tile.columns.count, tile.band.count, batch->text))
        tile.work = stack;
    char *text_end = batch->text ? batch->text + batch->pairs[index].text_end : NULL;
    if (batch->tiles) {
        ts_cpu_trace_tile(kernel, &tile, &batch->tiles[index].traceback, text_end);
    } else if (text_end) {
        ts_traceback traceback = {.row = tile.rows.count, .column = tile.columns.count};
        batch->results[index] = ts_cpu_trace_tile(kernel, &tile, &traceback, text_end);
        ts_traceback_finish(&traceback, text_end);
        batch->results[index].written = traceback.written;
    } else {
        batch->results[index] = ts_cpu_sweep_tile(kernel, &tile, &(ts_tile_edges){0});
    }
}
