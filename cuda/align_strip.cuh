/* A warp's sweep of one strip of an alignment's matrix, in 32 or 64 bits.
 *
 * Each lane holds HELD rows in registers, and runs one column behind the lane above it. The strips
 * of a matrix run at once, each some columns behind the one above, and hand their last rows down
 * through one row of links in device memory. A link carries its writer's number beside each word,
 * so a reader needs no flag and no fence. Strips are taken in order from a counter, so the one
 * that a warp waits for is always running. */
#pragma once

#include <type_traits>

#include "cuda/common.cuh"

enum {
    TS_STRIP_THREADS = 128,
    /* The scores of A, C, G, T and N then lie in 25 different banks. */
    TS_STRIP_TABLE_PITCH = 37
};

template <typename Value> struct __align__(2 * sizeof(Value)) ts_edge_cell {
    Value best, gap;
};

/* A tile, or a whole pair, as the kernels see it. */
struct ts_matrix {
    ts_alignment_tile tile;
    ts_tile_edges edges;
    uint4 *links;
    void *moves; /* [strip][step][lane]: four bits for each of a lane's rows, the first highest */
};

template <int HELD> using ts_move_word = std::conditional_t<HELD == 4, uint16_t, uint32_t>;

static __host__ __device__ int64_t ts_strip_count(int64_t rows, int held) {
    return ts_ceil_div(rows, held * TS_CUDA_WARP);
}

static __host__ __device__ int64_t ts_strip_steps(int64_t columns) {
    return columns + TS_CUDA_WARP - 1;
}

static __shared__ int ts_strip_table[TS_RESIDUES * TS_STRIP_TABLE_PITCH];

/* For the whole block, before its first strip. */
static __device__ void ts_strip_tabulate(const ts_scoring *scoring) {
    for (int at = threadIdx.x; at < TS_RESIDUES * TS_RESIDUES; at += blockDim.x)
        ts_strip_table[at / TS_RESIDUES * TS_STRIP_TABLE_PITCH + at % TS_RESIDUES] =
            ts_lifted_score(scoring, at / TS_RESIDUES, at % TS_RESIDUES);
    __syncthreads();
}

/* For a warp: its next task. */
static __device__ int ts_strip_take(int *counter) {
    int task = threadIdx.x % TS_CUDA_WARP ? 0 : atomicAdd(counter, 1);
    return __shfl_sync(TS_CUDA_ALL_LANES, task, 0);
}

template <typename Value>
static __device__ void ts_link_write(uint4 *links, int column, ts_edge_cell<Value> cell, int tag) {
    const int PARTS = sizeof(Value) / 4;
    for (int part = 0; part < PARTS; part++)
        asm volatile("st.volatile.global.v4.u32 [%0], {%1, %2, %3, %2};" ::"l"(
                         links + (int64_t)column * PARTS + part),
                     "r"((unsigned)(cell.best >> 32 * part)), "r"(tag),
                     "r"((unsigned)(cell.gap >> 32 * part))
                     : "memory");
}

template <typename Value>
static __device__ ts_edge_cell<Value> ts_link_read(const uint4 *links, int column, int tag) {
    const int PARTS = sizeof(Value) / 4;
    uint64_t best = 0, gap = 0;
    for (int part = 0; part < PARTS; part++) {
        uint4 link;
        while (true) {
            asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                         : "=r"(link.x), "=r"(link.y), "=r"(link.z), "=r"(link.w)
                         : "l"(links + (int64_t)column * PARTS + part)
                         : "memory");
            if (link.y == tag && link.w == tag)
                break;
            __nanosleep(40);
        }
        best |= (uint64_t)link.x << 32 * part;
        gap |= (uint64_t)link.z << 32 * part;
    }
    return {(Value)best, (Value)gap};
}

/* The two DPX instructions, and their like in 64 bits. */
static __device__ int ts_best_of(int a, int b, int c) {
    return __vimax3_s32(a, b, c);
}

static __device__ int ts_sum_or(int a, int b, int c) {
    return __viaddmax_s32(a, b, c);
}

static inline __device__ int64_t ts_best_of(int64_t a, int64_t b, int64_t c) {
    return ts_max(ts_max(a, b), c);
}

static inline __device__ int64_t ts_sum_or(int64_t a, int b, int64_t c) {
    return ts_max(a + b, c);
}

/* Shifts in a 1 if the difference is negative. */
template <typename Value> static __device__ unsigned ts_push_sign(unsigned bits, Value difference) {
    return __funnelshift_l((unsigned)(difference >> (8 * sizeof(Value) - 32)), bits, 1);
}

template <typename Value, int HELD, bool TRACES> struct ts_strip {
    typedef ts_edge_cell<Value> cell;

    /* Places 32 and up hold the 32 columns that enter in this round of steps, and the others those
     * of the round before. A lane replaces the cell above it with its own last. */
    struct window {
        cell cells[2 * TS_CUDA_WARP];
        int2 letters[2 * TS_CUDA_WARP]; /* bytes into a row of the table; the column's turn */
    };

    const ts_scoring *scoring;
    const ts_matrix &matrix;
    int strip, lane, first; /* `first` is the lane's first row in the tile */
    Value best[HELD], across[HELD], diagonal;
    int row_bytes[HELD], turn[HELD];

    /* A factor that the compiler cannot see through keeps an addition out of the maxima's pipe. */
    int one = min(scoring->letters, 1);

    __device__ void load_left_edge() {
        const ts_alignment_tile &tile = matrix.tile;
        const cell *left = (const cell *)tile.left;
        int last = (int)tile.rows.count - 1;
#pragma unroll
        for (int r = 0; r < HELD; r++) {
            int row = min(first + r, last); /* rows past the tile are computed, and not used */
            row_bytes[r] = tile.query[row] * TS_STRIP_TABLE_PITCH * (int)sizeof(int);
            turn[r] = ts_turn(scoring, tile.rows.start + row + 1 == tile.query_length);
            best[r] =
                left ? left[row].best : (Value)ts_border_best(scoring, tile.rows.start + row + 1);
            across[r] = left ? left[row].gap : best[r] + turn[r];
            /* Held, where the compiler would work them out again in each step. */
            asm("" : "+r"(row_bytes[r]), "+r"(turn[r]));
        }
        const cell *before = first == 0 ? (const cell *)tile.corner
                             : left     ? left + min(first - 1, last)
                                        : NULL;
        diagonal =
            before ? before->best
                   : (Value)ts_border_best(scoring, tile.rows.start + tile.columns.start + first);
    }

    __device__ void admit(window &near, int column) {
        const ts_alignment_tile &tile = matrix.tile;
        near.cells[lane] = near.cells[TS_CUDA_WARP + lane];
        near.letters[lane] = near.letters[TS_CUDA_WARP + lane];
        if (column >= tile.columns.count)
            return;
        int64_t index = tile.columns.start + column + 1;
        int2 letter = {tile.target[column] * (int)sizeof(int),
                       ts_turn(scoring, index == tile.target_length)};
        Value border = (Value)ts_border_best(scoring, index);
        near.cells[TS_CUDA_WARP + lane] = strip > 0
                                              ? ts_link_read<Value>(matrix.links, column, strip)
                                          : tile.top ? ((const cell *)tile.top)[column]
                                                     : cell{border, border + letter.y};
        near.letters[TS_CUDA_WARP + lane] = letter;
    }

    /* One column of the lane's rows. Returns their moves. */
    __device__ unsigned step(cell *passing, int2 letter) {
        const char *scores = (const char *)ts_strip_table + letter.x;
        cell above = *passing;
        Value down = above.gap, match[HELD];
#pragma unroll
        for (int r = 0; r < HELD; r++)
            match[r] = (r ? best[r - 1] : diagonal) + one * *(const int *)(scores + row_bytes[r]);
        diagonal = above.best;
        unsigned moves = 0;
#pragma unroll
        for (int r = 0; r < HELD; r++) {
            best[r] = ts_best_of(match[r], across[r], down);
            if (TRACES) {
                Value short_of_diagonal = match[r] - best[r], over_down = best[r] - down;
                moves = ts_push_sign(moves, short_of_diagonal);
                moves = ts_push_sign(moves, -over_down);
                moves = ts_push_sign(moves, over_down + letter.y +
                                                (short_of_diagonal >> (8 * sizeof(Value) - 1)));
                moves = ts_push_sign(moves, best[r] - across[r] + turn[r]);
            }
            down = ts_sum_or(best[r], letter.y, down);
            across[r] = ts_sum_or(best[r], turn[r], across[r]);
        }
        *passing = {best[HELD - 1], down};
        return moves;
    }

    /* After a column that is a line, or the last. */
    __device__ void keep_column(int column) {
        const ts_alignment_tile &tile = matrix.tile;
        const ts_tile_edges &edges = matrix.edges;
        bool is_last = column + 1 == tile.columns.count;
        int spacing = (int)edges.spacing;
        cell *line = spacing && edges.column_lines && (column + 1) % spacing == 0
                         ? (cell *)edges.column_lines + column / spacing * tile.rows.count
                         : NULL;
        Value end = best[0];
#pragma unroll
        for (int r = 0; r < HELD; r++) {
            if (first + r >= tile.rows.count)
                break;
            end = best[r];
            if (line)
                line[first + r] = {best[r], across[r]};
            if (is_last && edges.right)
                ((cell *)edges.right)[first + r] = {best[r], across[r]};
        }
        if (is_last && edges.score && first < tile.rows.count && first + HELD >= tile.rows.count)
            *edges.score = ts_final_score(scoring, end, tile.query_length + tile.target_length);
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
        lane = threadIdx.x % TS_CUDA_WARP;
        first = (strip * TS_CUDA_WARP + lane) * HELD;
        load_left_edge();
        int columns = (int)matrix.tile.columns.count, steps = (int)ts_strip_steps(columns);
        int spacing = matrix.edges.spacing ? (int)matrix.edges.spacing : columns;
        int stop = min(spacing, columns) - 1;
        bool is_last = strip + 1 == ts_strip_count(matrix.tile.rows.count, HELD);
        cell *kept = kept_row(is_last);
        ts_move_word<HELD> *moves =
            (ts_move_word<HELD> *)matrix.moves + (int64_t)strip * steps * TS_CUDA_WARP + lane;
        for (int done = 0; done < steps; done += TS_CUDA_WARP) {
            admit(near, done + lane);
            __syncwarp();
            cell *passing = near.cells + TS_CUDA_WARP - lane;
            const int2 *letters = near.letters + TS_CUDA_WARP - lane;
            int column = done - lane;
            if (__all_sync(TS_CUDA_ALL_LANES, column >= 0 && column + TS_CUDA_WARP <= stop)) {
                int2 letter = letters[0];
#pragma unroll 4
                for (int s = 0; s < TS_CUDA_WARP; s++) {
                    int2 coming = letters[min(s + 1, TS_CUDA_WARP - 1)];
                    unsigned word = step(passing + s, letter);
                    if (TRACES)
                        moves[s * TS_CUDA_WARP] = word;
                    letter = coming;
                    __syncwarp();
                }
            } else {
#pragma unroll 1
                for (int s = 0; s < min(steps - done, TS_CUDA_WARP); s++, column++) {
                    if ((unsigned)column < (unsigned)columns) {
                        unsigned word = step(passing + s, letters[s]);
                        if (TRACES)
                            moves[s * TS_CUDA_WARP] = word;
                        if (column == stop) {
                            keep_column(column);
                            stop += min(spacing, columns - 1 - stop);
                        }
                    }
                    __syncwarp();
                }
            }
            moves += TS_CUDA_WARP * TS_CUDA_WARP;
            int leaving = done + lane - (TS_CUDA_WARP - 1);
            if ((unsigned)leaving < (unsigned)columns) {
                if (!is_last)
                    ts_link_write(matrix.links, leaving, near.cells[1 + lane], strip + 1);
                if (kept)
                    kept[leaving] = near.cells[1 + lane];
            }
            __syncwarp();
        }
    }
};

template <typename Value, int HELD, bool TRACES>
static __device__ __forceinline__ void ts_strip_sweep(const ts_scoring *scoring,
                                                      const ts_matrix &matrix, int strip) {
    ts_strip<Value, HELD, TRACES>{scoring, matrix, strip}.sweep();
}
