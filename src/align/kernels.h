/* Alignment at three granularities: a grid of short sequences, a batch of pairs, and a tile of one
 * pair's matrix. align/scoring.h has the recurrence, and align/traceback.h the traceback, which is
 * never local.
 *
 * No sequence or tile is empty. `scoring` is in host memory and outlives the work; all other
 * pointers are to device memory. Workspaces are aligned to TS_ALIGNMENT_UNIT, and may hold anything
 * beforehand. */
#pragma once

#include "align/scoring.h"
#include "align/traceback.h"
#include "runtime/backend.h"

enum { TS_ALIGNMENT_UNIT = 128 };

/* The most that ts_score_span may be for values of 16 and of 32 bits. */
enum { TS_SPAN_16 = (1 << 16) - 1, TS_SPAN_32 = (1 << 30) - 1 };

/* A local grid takes scores and costs up to TS_LOCAL_STEP_16 in size. It may give NaN for a pair
 * that scores more than TS_LOCAL_SCORE_16, in the scoring's units. */
enum { TS_LOCAL_STEP_16 = 1 << 11, TS_LOCAL_SCORE_16 = INT16_MAX - TS_LOCAL_STEP_16 };

/* A band is a range of diagonals, each numbered column - row within its pair or tile. An empty
 * range stands for all of them. With a band, a kernel need follow only the paths that stay off its
 * first diagonal and within its last, so a value may be less than the true one, but never more.
 *
 * A band has the diagonals 0 and 1, and that of the last cell. This gives the columns that it has
 * in some rows. */
TS_SHARED ts_range ts_band_columns(ts_range band, ts_range rows, int64_t columns) {
    return band.count == 0
               ? ts_range_between(0, columns)
               : ts_range_between(ts_max(rows.start + band.start, 0),
                                  ts_min(ts_range_end(rows) + ts_range_end(band) - 1, columns));
}

/* The most that it has in any `rows` consecutive rows, if it has `diagonals` diagonals. */
TS_SHARED int64_t ts_band_width(int64_t diagonals, int64_t rows, int64_t columns) {
    return diagonals ? ts_min(diagonals + rows - 1, columns) : columns;
}

typedef struct {
    int32_t start, length; /* in `residues` */
    int32_t place;         /* a pair's score goes to scores[row.place + column.place] */
} ts_grid_entry;

/* A grid scores every query (row) against every target (column), in 16 bits. Unless it is local,
 * ts_score_span of the longest row and the longest column must be within TS_SPAN_16. Both lists are
 * sorted by falling length. It is fastest with many columns. */
typedef struct {
    const ts_scoring *scoring;
    const uint8_t *residues;
    const ts_grid_entry *rows, *columns;
    int32_t row_count, column_count;
    int32_t longest_row, longest_column;
    double *scores;
    void *work;
    int64_t work_bytes; /* at least `grid_bytes`; more lets more run at once */
} ts_alignment_grid;

typedef struct {
    double score;
    int32_t row, column; /* if local, and the score is not 0: the cell of the peak */
    int64_t written;     /* bytes of the CIGAR, which ends at the pair's `text_end` */
} ts_pair_result;

/* Of equal peaks, that in the first column is taken, and then that in the first row. */
TS_SHARED bool ts_peak_outranks(ts_pair_result a, ts_pair_result b) {
    return a.score != b.score     ? a.score > b.score
           : a.column != b.column ? a.column < b.column
                                  : a.row < b.row;
}

/* Tiles are cut at multiples of this. */
enum { TS_TILE_GRAIN = 128 };

/* An edge is a row or column of cells, each with two lifted values (align/scoring.h): its best
 * score, and the gap score that it passes on (`down` in a row, `across` in a column). They are
 * int64_t in a wide tile, else int32_t. */
TS_SHARED int64_t ts_edge_bytes(int64_t cells, bool is_wide) {
    return cells * (is_wide ? 16 : 8);
}

/* The cells (i + 1, j + 1) of a pair's matrix, for i in `rows` and j in `columns`. */
typedef struct {
    const ts_scoring *scoring;
    bool is_wide; /* the whole matrix's span is past TS_SPAN_32 */
    int64_t query_length, target_length;
    ts_range rows, columns;
    const uint8_t *query, *target; /* from the tile's first row and column on */

    /* The edges above the tile and to its left, and the cell where they meet, of which only the
     * best score is read. Each is NULL exactly where it lies on the matrix's border. */
    const void *top, *left, *corner;

    void *work; /* of `tile_bytes` */

    /* A tile with a band is not wide, and has no `left`. Unless it starts at the border, the band's
     * first diagonal is 0, and `corner` is a whole cell of the row above. Of `top`, only the cells
     * in the band are read. */
    ts_range band;
} ts_alignment_tile;

/* The outputs of a sweep, which computes a tile's scores without traceback. Each pointer may be
 * NULL, and overlaps no input. */
typedef struct {
    void *bottom; /* the last row; only if the rows are a multiple of TS_TILE_GRAIN */
    void *right;  /* the last column */

    /* Only for the tile that ends the matrix, or if local, for the peak of any tile. If a cell of
     * an earlier tile is as high, that may be any cell which is no higher. */
    ts_pair_result *result;

    /* Lines are the rows and columns of scores that are saved for the traceback, one after every
     * `spacing` rows and columns of the tile. `spacing` is 0 for none, or else a multiple of
     * TS_TILE_GRAIN. There are (rows - 1) / spacing row lines, `row_pitch` cells apart, and columns
     * / spacing column lines, one after the other.
     *
     * With a band no column is saved, and a row has a place for each diagonal, not each column. */
    int64_t spacing, row_pitch;
    void *row_lines, *column_lines;

    /* May be NULL. Once this flag of runtime/halt.h is set, a sweep need not write them. */
    const int *halt;
} ts_tile_edges;

/* The resources that the kernel needs for one pair of a batch. */
typedef struct {
    int64_t bytes; /* of workspace, in whole units */
    int64_t tasks; /* its own count of the pieces of work */
} ts_pair_needs;

typedef struct {
    int32_t query, target; /* where they start in `residues` */
    int32_t rows, columns;
    int32_t first_task; /* the sum of the tasks of the pairs before */
    int32_t text_end;   /* in `text`, with ts_traceback_bytes of room before it */
    int64_t work;       /* the sum of the bytes of the pairs before */
    ts_range band;
} ts_alignment_pair;

/* A tile that stands in a batch for a pair of its size and band. Its own `scoring` and `work` are
 * not read. The traceback starts at its last cell with nothing written, and is continued until it
 * reaches the row above the tile or the column to its left. If the best path leaves the band, it
 * may end anywhere. */
typedef struct {
    ts_alignment_tile tile;
    ts_traceback traceback;
} ts_traced_tile;

/* Whole pairs, or tiles of one, each with a span within TS_SPAN_32. */
typedef struct {
    const ts_scoring *scoring;
    const uint8_t *residues;
    const ts_alignment_pair *pairs;
    int32_t count, tasks;
    ts_pair_result *results;
    char *text; /* NULL for scores alone */
    void *work;
    int64_t work_bytes;    /* the sum of the pairs' bytes, and one unit more */
    ts_traced_tile *tiles; /* NULL, or one for each pair, in place of `residues` and `results` */
} ts_alignment_batch;

TS_SHARED ts_alignment_tile ts_batch_tile(const ts_alignment_batch *batch, int32_t index) {
    const ts_alignment_pair *pair = &batch->pairs[index];
    ts_alignment_tile tile;
    __builtin_memset(&tile, 0, sizeof tile);
    if (batch->tiles) {
        tile = batch->tiles[index].tile;
    } else {
        tile.rows.count = tile.query_length = pair->rows;
        tile.columns.count = tile.target_length = pair->columns;
        tile.query = batch->residues + pair->query;
        tile.target = batch->residues + pair->target;
        tile.band = pair->band;
    }
    tile.scoring = batch->scoring;
    tile.work = (char *)batch->work + pair->work;
    return tile;
}

typedef struct ts_alignment_kernels {
    /* A pair of more cells is better off in tiles than in a batch. */
    int64_t most_batched_cells;

    /* Unless it has no more rows, columns or diagonals than this, and needs no traceback. */
    int64_t widest_thin_pair;

    /* A tile's band takes as long as one with so many more diagonals would at full speed. */
    int64_t band_overhead;

    /* A grid of fewer pairs leaves part of the device idle, which matters if the sequences are
     * long. */
    int64_t few_grid_pairs;

    /* More workspace than this makes a batch or a traced tile no faster. */
    int64_t useful_batch_bytes, useful_trace_bytes;

    /* The cost of filling and draining the wavefront in a sweep of that many rows, as a number of
     * columns. */
    int64_t (*ramp_columns)(int64_t rows);

    int64_t (*grid_bytes)(int64_t longest_row, int64_t longest_column);
    void (*score_grid)(ts_queue *queue, const ts_alignment_grid *grid);

    /* `diagonals` is the size of the pair's band. */
    ts_pair_needs (*pair_needs)(int64_t rows, int64_t columns, int64_t diagonals, bool traces);
    void (*align_batch)(ts_queue *queue, const ts_alignment_batch *batch);

    /* The workspace for `trace` if `traces`, else for `sweep`. It never shrinks as rows or columns
     * grow. */
    int64_t (*tile_bytes)(int64_t rows, int64_t columns, bool is_wide, bool traces);
    void (*sweep)(ts_queue *queue, const ts_alignment_tile *tile, const ts_tile_edges *edges);

    /* For a tile without a band. Computes it, and continues the traceback `from` the tile's last
     * cell until it reaches the row above the tile or the column to its left. `from.written` must
     * be 0. Stores the new state in *to, and the CIGAR text just before `text_end`. */
    void (*trace)(ts_queue *queue, const ts_alignment_tile *tile, ts_traceback from,
                  ts_traceback *to, char *text_end);
} ts_alignment_kernels;
