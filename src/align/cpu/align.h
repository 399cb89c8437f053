/* What the files of the alignment kernels share. A tile is cut into blocks, which are small enough
 * that their scores, relative to the block's corner, fit in narrow SIMD lanes however long the pair
 * is. */
#pragma once

#include "align/kernels.h"

enum { TS_BLOCK_ROWS = 2048, TS_BLOCK_COLUMNS = 1024 }; /* at most */

/* A block's moves take half a byte a cell, with both sides rounded up to this. */
enum { TS_BLOCK_GRAIN = 16 };

typedef struct {
    int64_t best, gap;
} ts_edge_cell;

typedef struct {
    const ts_scoring *scoring;
    ts_range rows, columns;        /* of the whole matrix */
    const uint8_t *query, *target; /* from the block's first row and column on */
    int32_t open_down, open_across;
    void *moves;          /* NULL for values alone */
    ts_pair_result *peak; /* if local: the best so far, with its score in the scoring's units */
} ts_matrix_block;

typedef struct {
    int64_t side, columns; /* the most rows or columns that its lanes allow, and its buffers */

    /* Turns the edge above the block into its last row, and the one to its left into its last
     * column. */
    void (*compute)(const ts_matrix_block *block, int64_t corner, ts_edge_cell *row,
                    ts_edge_cell *column);

    /* Continues the traceback through a computed block, until it leaves the block. */
    void (*trace_back)(const ts_matrix_block *block, ts_traceback *traceback, char *text_end);
} ts_block_kernel;

/* The scalar kernel. It handles any scores, and is the only one for a last row or column whose gaps
 * are free. */
extern const ts_block_kernel ts_cpu_plain_blocks;

/* The one with the narrowest lanes that are safe. */
ts_block_kernel ts_cpu_choose_blocks(const ts_scoring *scoring);

int64_t ts_cpu_tile_bytes(int64_t rows, int64_t columns, bool is_wide, bool traces);

/* Both use all threads unless called by one of a team. The result is as in ts_tile_edges. */
ts_pair_result ts_cpu_sweep_tile(const ts_block_kernel *kernel, const ts_alignment_tile *tile,
                                 const ts_tile_edges *edges);
ts_pair_result ts_cpu_trace_tile(const ts_block_kernel *kernel, const ts_alignment_tile *tile,
                                 ts_traceback *traceback, char *text_end);

/* The workspace of a pair in a batch. A short one needs none, as it stays on the stack and in
 * cache. */
int64_t ts_cpu_pair_bytes(int64_t rows, int64_t columns, int64_t diagonals, bool traces);

void ts_cpu_align_pair(const ts_block_kernel *kernel, const ts_alignment_batch *batch,
                       int32_t index);

void ts_cpu_score_grid(const ts_alignment_grid *grid);
