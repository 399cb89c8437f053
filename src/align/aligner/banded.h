/* A long pair in a band of diagonals (band.h), on one rank.
 *
 * The sweep goes down the band in a few stages, and narrows it after each to the paths that can
 * still reach the score. For the traceback it saves a row, or "line", after every `spacing` rows.
 * The rows between two lines are a "slab". */
#pragma once

#include "align/aligner/state.h"

typedef struct {
    ts_aligner *aligner;
    ts_band_matrix matrix;
    bool traces;
    int64_t spacing, stage_rows;
    int64_t pitch;   /* cells from one line to the next */
    ts_range *bands; /* of each stage */
    int32_t *cells;  /* on the host, for one line */

    /* In the workspace. `work` is its last part, for a stage or for some slabs. */
    char *query, *target, *result, *lines, *work;
    int64_t work_bytes;
} ts_banded;

/* The tile of those rows, which start at a line or at the border, in a band that lies within that
 * line's. It ends at `last_column` at the latest. */
ts_alignment_tile ts_banded_tile(const ts_banded *self, ts_range rows, ts_range band,
                                 int64_t last_column);

/* Downloads the line that is the matrix's row `row`. Returns the columns of the cells that it has,
 * which include column 0 if the band does. */
ts_range ts_banded_read_line(const ts_banded *self, int64_t row);

/* One of those cells, with its best score, or else with the gap that it passes down. */
ts_scored_cell ts_banded_cell(const ts_banded *self, int64_t row, int64_t column, bool is_gap);

/* The workspace for tracing a slab in a band of that size. */
int64_t ts_banded_slab_bytes(const ts_banded *self, int64_t diagonals);

/* After a sweep that is exact. Gives the job its CIGAR, unless a slab does not fit in memory. */
bool ts_banded_trace(const ts_banded *self, ts_job *job);
