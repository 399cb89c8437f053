/* Tracebacks through the moves that the strips stored. */
#pragma once

#include "cuda/align/align_strip.cuh"

/* A cell outside the band has any move. */
template <int HELD> static __device__ unsigned ts_move_at(const ts_matrix &matrix, int i, int j) {
    const ts_alignment_tile &tile = matrix.tile;
    int lane = i / HELD % TS_CUDA_WARP, strip = i / (HELD * TS_CUDA_WARP);
    ts_range columns = ts_band_columns(
        tile.band, {strip * HELD * TS_CUDA_WARP, HELD * TS_CUDA_WARP}, tile.columns.count);
    if (!ts_range_has(columns, j))
        return 0;
    int64_t step = strip * ts_strip_steps(tile.columns.count, tile.band.count, HELD) + j -
                   columns.start + lane;
    unsigned word = ((const ts_move_word<HELD> *)matrix.moves)[step * TS_CUDA_WARP + lane];
    return word >> 4 * (HELD - 1 - i % HELD) & 15;
}

/* One thread's, from the matrix's last cell to its edge. It waits for memory at every cell, but
 * takes few instructions, which suits many short pairs. */
template <int HELD>
static __device__ void ts_thread_trace_back(const ts_matrix &matrix, ts_traceback *traceback,
                                            char *end) {
    const ts_alignment_tile &tile = matrix.tile;
    for (int i = (int)tile.rows.count - 1, j = (int)tile.columns.count - 1; i >= 0 && j >= 0;) {
        int diagonal = tile.query[i] == tile.target[j] ? '=' : 'X';
        int step = ts_move_next(ts_move_at<HELD>(matrix, i, j), traceback->operation);
        ts_traceback_add(traceback, end, step == 'M' ? diagonal : step, 1);
        i -= step != 'D';
        j -= step != 'I';
    }
}

/* Adds diagonal steps, given a bit for each that joins equal residues. */
static __device__ void ts_add_diagonal(ts_traceback *traceback, char *end, unsigned equal,
                                       int count) {
    while (count > 0) {
        unsigned others = equal & 1 ? ~equal : equal;
        int run = others ? min(__ffs(others) - 1, count) : count;
        ts_traceback_add(traceback, end, equal & 1 ? '=' : 'X', run);
        equal = __funnelshift_rc(equal, 0, run);
        count -= run;
    }
}

/* A warp's. Its lanes look 32 cells ahead in the current direction, so it waits for memory once per
 * change of direction. The traceback is that of lane 0. */
template <int HELD>
static __device__ void ts_warp_trace_back(const ts_matrix &matrix, ts_traceback *traceback,
                                          char *end) {
    const ts_alignment_tile &tile = matrix.tile;
    int lane = threadIdx.x % TS_CUDA_WARP;
    int i = (int)tile.rows.count - 1, j = (int)tile.columns.count - 1;
    int heading = ts_move_next(ts_move_at<HELD>(matrix, i, j), traceback->operation);
    while (i >= 0 && j >= 0) {
        int up = heading != 'D', left = heading != 'I';
        int row = i - up * lane, column = j - left * lane, next = 0;
        bool is_equal = row >= 0 && column >= 0 && tile.query[row] == tile.target[column];
        if (row >= up && column >= left)
            next = ts_move_next(ts_move_at<HELD>(matrix, row - up, column - left), heading);
        unsigned turns = __ballot_sync(TS_CUDA_ALL_LANES, next != heading);
        unsigned equal = __ballot_sync(TS_CUDA_ALL_LANES, is_equal);
        int count = turns ? __ffs(turns) : TS_CUDA_WARP;
        if (lane == 0 && heading == 'M')
            ts_add_diagonal(traceback, end, equal, count);
        else if (lane == 0)
            ts_traceback_add(traceback, end, heading, count);
        i -= up * count;
        j -= left * count;
        heading = __shfl_sync(TS_CUDA_ALL_LANES, next, count - 1);
    }
}
