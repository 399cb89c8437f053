/* Moves cells between a tile's edges and a block's. `rows` and `columns` count within the tile. */
#pragma once

#include "align/cpu/align.h"

/* Takes a NULL edge. */
void ts_cpu_write_edge(void *edge, bool is_wide, int64_t first, int64_t count,
                       const ts_edge_cell *cells);

/* Reads the row above a block. Where the band had ended in that row, it goes on as a gap from
 * *last, the best score of the last cell that is known. */
void ts_cpu_read_above(const ts_alignment_tile *tile, ts_range rows, ts_range columns,
                       int64_t *last, ts_edge_cell *cells);

/* Reads the column before a strip, which starts at column `first`, and returns the best score of
 * its corner. Where the band cuts the strip off, that column is a gap down from the corner. */
int64_t ts_cpu_read_before(const ts_alignment_tile *tile, ts_range rows, int64_t first,
                           ts_edge_cell *cells);

/* Saves a block's last row, which is the tile's row `row`, in the line that starts at `first`. */
void ts_cpu_keep_row(const ts_alignment_tile *tile, void *lines, int64_t first, int64_t row,
                     ts_range columns, const ts_edge_cell *cells);
