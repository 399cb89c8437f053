/* How one pair is cut into tiles, and where they lie in a workspace. Pure.
 *
 * Each rank of a team has a stripe of rows, and sweeps it in chunks of columns; a chunk's last row
 * goes to the next rank. For the traceback, the sweep saves a grid of rows and columns, its
 * "lines". Only the tiles that the traceback enters are swept again, with a finer grid at each
 * level, down to a "leaf" tile that is small enough to store every cell's move. */
#pragma once

#include "align/kernels.h"

enum { TS_MOST_LEVELS = 32 };

typedef struct {
    int64_t rows, columns;
    int team;
    bool is_wide, traces;
} ts_wavefront_task;

typedef struct {
    int64_t spacing;
    int64_t row_lines, column_lines; /* offsets */
} ts_line_level;

/* The same for each rank of the team. Offsets are bytes into the workspace. */
typedef struct {
    int64_t granule, chunk; /* stripes are cut at multiples of `granule` rows; columns in a chunk */
    int levels;
    ts_line_level level[TS_MOST_LEVELS];
    int64_t query, target, top, bottom, sides[2], work, scalars, text_end;
    int64_t bytes;
} ts_wavefront_plan;

/* The most rows that the device sweeps at once. It takes a taller tile in rounds, so `ramp_columns`
 * grows no further. */
int64_t ts_wavefront_rows_at_once(const ts_alignment_kernels *kernels);

/* The fastest plan within `budget`. If there is none, the smallest, whose `bytes` are past it. */
ts_wavefront_plan ts_wavefront_plan_make(const ts_alignment_kernels *kernels,
                                         const ts_wavefront_task *task, int64_t budget);
