/* A warp's sweep of one strip of an alignment's matrix, in 32 or 64 bits.
 *
 * Each lane holds HELD rows in registers, and runs one column behind the lane above it. The strips
 * of a matrix run at once, each some columns behind the one above. They are taken in order from a
 * counter, so the one that a warp waits for is always running.
 *
 * In a band, a strip has only the columns that the band crosses, and takes the cells around them
 * for the lowest that any can be. A local sweep holds plain scores, as its zero is then free, and
 * lifts only the edges that it shares with other tiles. */
#pragma once

#include <type_traits>

#include "cuda/align/align_cells.cuh"
#include "cuda/align/align_links.cuh"

enum { TS_STRIP_THREADS = 128 };

enum ts_sweep_kind { TS_SWEEP_SCORES, TS_SWEEP_MOVES, TS_SWEEP_LOCAL };

/* A tile, or a whole pair, as the kernels see it. */
struct ts_matrix {
    ts_alignment_tile tile;
    ts_tile_edges edges;
    uint4 *links; /* one for each column, and then one for the peak so far */
    void *moves;  /* [strip][step][lane]: four bits for each of a lane's rows, the first highest */
};

template <int HELD> using ts_move_word = std::conditional_t<HELD == 4, uint16_t, uint32_t>;

static __host__ __device__ int64_t ts_strip_count(int64_t rows, int held) {
    return ts_ceil_div(rows, held * TS_CUDA_WARP);
}

/* The steps that a strip has room for in the moves. */
static __host__ __device__ int64_t ts_strip_steps(int64_t columns, int64_t diagonals, int held) {
    return ts_band_width(diagonals, held * TS_CUDA_WARP, columns) + TS_CUDA_WARP - 1;
}

/* For a warp: its next task. */
static __device__ int ts_strip_take(int *counter) {
    int task = threadIdx.x % TS_CUDA_WARP ? 0 : atomicAdd(counter, 1);
    return __shfl_sync(TS_CUDA_ALL_LANES, task, 0);
}

template <typename Value, int HELD, ts_sweep_kind KIND> struct ts_strip_sweeper {
    typedef ts_edge_cell<Value> cell;
    static const bool TRACES = KIND == TS_SWEEP_MOVES, LOCAL = KIND == TS_SWEEP_LOCAL;

    /* A sliding window of columns. Entries 32 and up hold the 32 columns that enter in this round
     * of steps, and the others those of the previous round. A lane reads the cell above its rows
     * from here, and replaces it with the cell of its own last row. */
    struct window {
        cell cells[2 * TS_CUDA_WARP];
        int2 letters[2 * TS_CUDA_WARP];  /* its code, and the column's gap_open */
        int selectors[2 * TS_CUDA_WARP]; /* for a base, a 1 in its byte; else 0 */
    };

    const ts_scoring *scoring;
    const ts_matrix &matrix;
    bool has_byte_scores;
    int strip, lane, first;    /* `first` is the lane's first row in the tile */
    int start, end, end_above; /* of the strip's columns, and of those in the row above it */
    Value best[HELD], across[HELD], diagonal;
    int row_bytes[HELD], bases[HELD], gap_open[HELD];
    cell *line; /* the next column line to keep */
    unsigned line_column;
    Value peak; /* the lane's */
    int peak_row, peak_column;

    /* Converts a cell of an edge, at that row and column of the tile, to the values that the sweep
     * holds if `sign` is -1, and back if it is 1. */
    __device__ cell lift(cell values, int row, int column, int sign) const {
        if (!LOCAL)
            return values;
        int64_t index = matrix.tile.rows.start + row + matrix.tile.columns.start + column + 2;
        Value step = sign * scoring->extend, all = (Value)(step * index);
        return {values.best + all, values.gap + all + step};
    }

    __device__ cell lowest() const {
        Value best = LOCAL ? 0 : 2 * ts_lifted_open(scoring, false);
        return {best, LOCAL ? -scoring->open : best + ts_lifted_open(scoring, false)};
    }

    __device__ cell border(int64_t index, int opening) const {
        Value best = (Value)ts_border_best(scoring, index);
        return LOCAL ? lowest() : cell{best, best + opening};
    }

    __device__ void load_left_edge() {
        const ts_alignment_tile &tile = matrix.tile;
        const cell *left = (const cell *)tile.left;
        bool is_cut_off = !left && tile.columns.start + start > 0;
        int last = (int)tile.rows.count - 1;
#pragma unroll
        for (int r = 0; r < HELD; r++) {
            int row = min(first + r, last); /* rows past the tile are computed, and not used */
            int letter = first + r > last ? TS_RESIDUES : tile.query[row];
            row_bytes[r] = letter * TS_STRIP_TABLE_PITCH * (int)sizeof(int);
            bases[r] = *(const int *)ts_strip_bases[letter];
            gap_open[r] = ts_lifted_open(scoring, tile.rows.start + row + 1 == tile.query_length);
            cell before = is_cut_off || first + r > last ? lowest()
                          : left                         ? lift(left[row], row, -1, -1)
                                 : border(tile.rows.start + row + 1, gap_open[r]);
            best[r] = before.best;
            across[r] = before.gap;
            /* Keeps these in registers; the compiler would otherwise recompute them at each
             * step. */
            asm("" : "+r"(row_bytes[r]), "+r"(bases[r]), "+r"(gap_open[r]));
        }
        const cell *before = first == 0 ? (const cell *)tile.corner
                             : left     ? left + min(first - 1, last)
                                        : NULL;
        diagonal = is_cut_off || first > last ? lowest().best
                   : before                   ? lift({before->best, 0}, first - 1, -1, -1).best
                            : border(tile.rows.start + tile.columns.start + first, 0).best;
    }

    __device__ void admit(window &near, int column) {
        const ts_alignment_tile &tile = matrix.tile;
        near.cells[lane] = near.cells[TS_CUDA_WARP + lane];
        near.letters[lane] = near.letters[TS_CUDA_WARP + lane];
        near.selectors[lane] = near.selectors[TS_CUDA_WARP + lane];
        if (column >= end)
            return;
        int64_t index = tile.columns.start + column + 1;
        int2 letter = {tile.target[column], ts_lifted_open(scoring, index == tile.target_length)};
        near.cells[TS_CUDA_WARP + lane] =
            strip == 0 && !tile.top ? border(index, letter.y)
            : column >= end_above   ? lowest()
            : strip > 0             ? ts_link_read<Value>(matrix.links, column, strip)
                                    : lift(((const cell *)tile.top)[column], -1, column, -1);
        near.letters[TS_CUDA_WARP + lane] = letter;
        near.selectors[TS_CUDA_WARP + lane] = letter.x < 4 ? 1 << 8 * letter.x : 0;
    }

    /* Returns the gap that leaves the lane's last row. */
    __device__ Value step_locally(const Value match[HELD], Value down, int column) {
        Value highest = peak;
#pragma unroll
        for (int r = 0; r < HELD; r++) {
            best[r] = ts_best_or_zero(match[r], across[r], down);
            down = ts_sum_or(down, -scoring->extend, best[r] - scoring->open);
            across[r] = ts_sum_or(across[r], -scoring->extend, best[r] - scoring->open);
            if (r % 2 || r == HELD - 1)
                highest = ts_best_of(highest, best[r], best[r - r % 2]);
        }
        if (__builtin_expect(highest > peak, 0)) {
            peak = highest;
            peak_column = column;
#pragma unroll
            for (int r = HELD - 1; r >= 0; r--)
                peak_row = best[r] == highest ? r : peak_row;
        }
        return down;
    }

    /* One column of the lane's rows; returns their moves. `add` adds a row's score to a value. */
    template <typename Add>
    __device__ unsigned step(cell *passing, int column, int column_gap_open, Add add) {
        cell above = *passing;
        Value down = above.gap, match[HELD];
#pragma unroll
        for (int r = 0; r < HELD; r++)
            match[r] = add(r ? best[r - 1] : diagonal, r);
        diagonal = above.best;
        unsigned moves = 0;
        if (LOCAL)
            down = step_locally(match, down, column);
#pragma unroll
        for (int r = 0; r < HELD && !LOCAL; r++) {
            best[r] = ts_best_of(match[r], across[r], down);
            if (TRACES) {
                Value short_of_diagonal = match[r] - best[r], over_down = best[r] - down;
                moves = ts_push_sign(moves, short_of_diagonal);
                moves = ts_push_sign(moves, -over_down);
                moves = ts_push_sign(moves, over_down + column_gap_open +
                                                (short_of_diagonal >> (8 * sizeof(Value) - 1)));
                moves = ts_push_sign(moves, best[r] - across[r] + gap_open[r]);
            }
            down = ts_sum_or(best[r], column_gap_open, down);
            across[r] = ts_sum_or(best[r], gap_open[r], across[r]);
        }
        *passing = {best[HELD - 1], down};
        return moves;
    }

    __device__ void keep_column(cell *to, int column) const {
        int rows = (int)matrix.tile.rows.count - first;
#pragma unroll
        for (int r = 0; r < HELD; r++)
            if (r < rows)
                to[first + r] = lift({best[r], across[r]}, first + r, column, 1);
    }

    __device__ void keep_score() const {
        const ts_alignment_tile &tile = matrix.tile;
        int last = (int)tile.rows.count - 1 - first;
        Value value = best[0];
#pragma unroll
        for (int r = 1; r < HELD; r++)
            value = r == last ? best[r] : value;
        if (last >= 0 && last < HELD)
            matrix.edges.result->score =
                ts_final_score(scoring, value, tile.query_length + tile.target_length);
    }

    /* The strips hand the peak down, as they do their last rows. A row past the tile has no more
     * than a cell before it, so it is never the peak. */
    __device__ void keep_peak(bool is_last) const {
        const ts_alignment_tile &tile = matrix.tile;
        ts_edge_cell<int64_t> own = {peak, (tile.columns.start + peak_column + 1) << 32 |
                                               (tile.rows.start + first + peak_row + 1)};
        auto take = [&](ts_edge_cell<int64_t> other) {
            if (other.best != own.best ? other.best > own.best : other.gap < own.gap)
                own = other;
        };
        for (int apart = 1; apart < TS_CUDA_WARP; apart *= 2)
            take({__shfl_xor_sync(TS_CUDA_ALL_LANES, own.best, apart),
                  __shfl_xor_sync(TS_CUDA_ALL_LANES, own.gap, apart)});
        if (lane > 0)
            return;
        uint4 *link = matrix.links + tile.columns.count * (sizeof(Value) / 4);
        if (strip > 0)
            take(ts_link_read<int64_t>(link, 0, strip));
        if (is_last)
            *matrix.edges.result = {ts_final_score(scoring, own.best, 0), (int32_t)own.gap,
                                    (int32_t)(own.gap >> 32), 0};
        else
            ts_link_write(link, 0, own, strip + 1);
    }

    /* The fast path, for a round of steps inside the tile that has only A, C, G and T, and neither
     * a saved line nor the last column. One instruction then picks a score from a register and adds
     * it. */
    __device__ void run_over_bases(window &near, ts_move_word<HELD> *moves, int column) {
        cell *passing = near.cells + TS_CUDA_WARP - lane;
        const int *selectors = near.selectors + TS_CUDA_WARP - lane;
        int selector = selectors[0], column_gap_open = ts_lifted_open(scoring, false);
#pragma unroll 8
        for (int s = 0; s < TS_CUDA_WARP; s++) {
            int coming = selectors[min(s + 1, TS_CUDA_WARP - 1)];
            unsigned word =
                step(passing + s, column + s, column_gap_open, [&](Value value, int r) -> Value {
                    return sizeof(Value) == 4 ? __dp4a(bases[r], selector, (int)value)
                                              : value + __dp4a(bases[r], selector, 0);
                });
            if (TRACES)
                moves[s * TS_CUDA_WARP] = word;
            selector = coming;
            __syncwarp();
        }
    }

    /* The general path for a round, from the lane's `column` on. */
    __device__ void run(window &near, ts_move_word<HELD> *moves, int column, int steps) {
        cell *passing = near.cells + TS_CUDA_WARP - lane;
        const int2 *letters = near.letters + TS_CUDA_WARP - lane;
        int2 letter = letters[0];
#pragma unroll 1
        for (int s = 0; s < steps; s++, column++) {
            const char *scores = (const char *)(ts_strip_table + letter.x);
            int2 coming = letters[min(s + 1, TS_CUDA_WARP - 1)];
            if (column >= start && column < end) {
                unsigned word = step(passing + s, column, letter.y, [&](Value value, int r) {
                    return value + *(const int *)(scores + row_bytes[r]);
                });
                if (TRACES)
                    moves[s * TS_CUDA_WARP] = word;
                if (matrix.edges.spacing && column == line_column) {
                    keep_column(line, column);
                    line += matrix.tile.rows.count;
                    line_column += (unsigned)matrix.edges.spacing;
                }
            }
            letter = coming;
            __syncwarp();
        }
    }

    /* Where the strip's last row is kept, if anywhere. */
    __device__ cell *kept_row(bool is_last) const {
        const ts_tile_edges &edges = matrix.edges;
        int rows = (strip + 1) * HELD * TS_CUDA_WARP, spacing = (int)edges.spacing;
        if (is_last)
            return (cell *)edges.bottom;
        return spacing && edges.row_lines && rows % spacing == 0
                   ? (cell *)edges.row_lines + (rows / spacing - 1) * edges.row_pitch
                   : NULL;
    }

    __device__ void sweep() {
        __shared__ window windows[TS_STRIP_THREADS / TS_CUDA_WARP];
        window &near = windows[threadIdx.x / TS_CUDA_WARP];
        const ts_alignment_tile &tile = matrix.tile;
        ts_range rows = {strip * HELD * TS_CUDA_WARP, HELD * TS_CUDA_WARP};
        rows.count = ts_min(rows.count, tile.rows.count - rows.start);
        ts_range columns = ts_band_columns(tile.band, rows, tile.columns.count);
        lane = threadIdx.x % TS_CUDA_WARP;
        first = (int)rows.start + lane * HELD;
        start = (int)columns.start;
        end = (int)ts_range_end(columns);
        end_above =
            (int)ts_range_end(ts_band_columns(tile.band, {rows.start - 1, 1}, tile.columns.count));
        load_left_edge();
        line = (cell *)matrix.edges.column_lines;
        line_column = line ? (unsigned)matrix.edges.spacing - 1 : UINT32_MAX;
        bool is_last = ts_range_end(rows) == tile.rows.count;
        cell *kept = kept_row(is_last);
        int last_row = (int)ts_range_end(rows) - 1;
        int64_t first_kept = tile.band.count ? last_row + tile.band.start : 0;
        ts_move_word<HELD> *moves =
            (ts_move_word<HELD> *)matrix.moves + lane +
            strip * ts_strip_steps(tile.columns.count, tile.band.count, HELD) * TS_CUDA_WARP;
        for (int done = start, steps = end + TS_CUDA_WARP - 1; done < steps; done += TS_CUDA_WARP) {
            admit(near, done + lane);
            __syncwarp();
            int column = done - lane;
            bool is_plain = has_byte_scores && column >= start && column + TS_CUDA_WARP < end &&
                            column + TS_CUDA_WARP <= line_column && near.selectors[lane] &&
                            near.selectors[TS_CUDA_WARP + lane];
            if (__all_sync(TS_CUDA_ALL_LANES, is_plain))
                run_over_bases(near, moves, column);
            else
                run(near, moves, column, min(steps - done, TS_CUDA_WARP));
            moves += TS_CUDA_WARP * TS_CUDA_WARP;
            int leaving = done + lane - (TS_CUDA_WARP - 1);
            if (leaving >= start && leaving < end) {
                if (!is_last)
                    ts_link_write(matrix.links, leaving, near.cells[1 + lane], strip + 1);
                if (kept && leaving >= first_kept)
                    kept[leaving - first_kept] = lift(near.cells[1 + lane], last_row, leaving, 1);
            }
            __syncwarp();
        }
        if (matrix.edges.right)
            keep_column((cell *)matrix.edges.right, end - 1);
        if (matrix.edges.result)
            LOCAL ? keep_peak(is_last) : keep_score();
    }
};

template <typename Value, int HELD, ts_sweep_kind KIND>
static __device__ __forceinline__ void ts_strip_sweep(const ts_scoring *scoring,
                                                      const ts_matrix &matrix, bool has_byte_scores,
                                                      int strip) {
    ts_strip_sweeper<Value, HELD, KIND>{scoring, matrix, has_byte_scores, strip}.sweep();
}
