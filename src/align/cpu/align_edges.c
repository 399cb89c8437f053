#include "align/cpu/align_edges.h"

static int64_t value_at(const void *edge, bool is_wide, int64_t index) {
    return is_wide ? ((const int64_t *)edge)[index] : ((const int32_t *)edge)[index];
}

/* Without an edge, from the matrix's border, on which the tile has `side` of `length`. */
static void read_edge(const ts_alignment_tile *tile, const void *edge, ts_range side,
                      int64_t length, ts_range piece, ts_edge_cell *restrict cells) {
    for (int64_t k = 0, at = piece.start; k < piece.count; k++, at++)
        if (edge) {
            cells[k] = (ts_edge_cell){value_at(edge, tile->is_wide, 2 * at),
                                      value_at(edge, tile->is_wide, 2 * at + 1)};
        } else {
            int64_t index = side.start + at + 1, best = ts_border_best(tile->scoring, index);
            cells[k] = (ts_edge_cell){best, best + ts_lifted_open(tile->scoring, index == length)};
        }
}

void ts_cpu_write_edge(void *edge, bool is_wide, int64_t first, int64_t count,
                       const ts_edge_cell *restrict cells) {
    for (int64_t k = 0; edge && k < count; k++)
        if (is_wide) {
            ((ts_edge_cell *)edge)[first + k] = cells[k];
        } else {
            ((int32_t *)edge)[2 * (first + k)] = (int32_t)cells[k].best;
            ((int32_t *)edge)[2 * (first + k) + 1] = (int32_t)cells[k].gap;
        }
}

static int64_t first_corner(const ts_alignment_tile *tile, int64_t row) {
    if (row > 0 && tile->left)
        return value_at(tile->left, tile->is_wide, 2 * (row - 1));
    return row == 0 && tile->corner
               ? value_at(tile->corner, tile->is_wide, 0)
               : ts_border_best(tile->scoring, tile->rows.start + row + tile->columns.start);
}

void ts_cpu_read_above(const ts_alignment_tile *tile, ts_range rows, ts_range columns,
                       int64_t *last, ts_edge_cell *cells) {
    const void *edge = rows.start ? tile->work : tile->top;
    ts_range known = columns;
    if (edge)
        known = ts_range_between(
            columns.start, ts_range_end(ts_band_columns(tile->band, (ts_range){rows.start - 1, 1},
                                                        ts_range_end(columns))));
    read_edge(tile, edge, tile->columns, tile->target_length, known, cells);
    *last = known.count ? cells[known.count - 1].best : *last;
    int64_t gap_open = ts_lifted_open(tile->scoring, false);
    int64_t first_index = tile->rows.start + rows.start + tile->columns.start + columns.start + 1;
    for (int64_t k = known.count; k < columns.count; k++) {
        int64_t best = *last + gap_open;
        if (tile->scoring->is_local)
            best = ts_max(best, ts_border_best(tile->scoring, first_index + k));
        cells[k] = (ts_edge_cell){best, best + gap_open};
    }
}

int64_t ts_cpu_read_before(const ts_alignment_tile *tile, ts_range rows, int64_t first,
                           ts_edge_cell *cells) {
    if (tile->left || tile->columns.start + first == 0) {
        read_edge(tile, tile->left, tile->rows, tile->query_length, rows, cells);
        return first_corner(tile, rows.start);
    }
    const int32_t *corner = first ? (const int32_t *)tile->work + 2 * (first - 1) : tile->corner;
    for (int64_t k = 0; k < rows.count; k++)
        cells[k] = (ts_edge_cell){corner[1], corner[1] + ts_lifted_open(tile->scoring, false)};
    return corner[0];
}

void ts_cpu_keep_row(const ts_alignment_tile *tile, void *lines, int64_t first, int64_t row,
                     ts_range columns, const ts_edge_cell *cells) {
    ts_range kept = ts_range_overlap(
        columns, ts_band_columns(tile->band, (ts_range){row, 1}, tile->columns.count));
    int64_t shift = tile->band.count ? row + tile->band.start : 0;
    if (kept.count)
        ts_cpu_write_edge(lines, tile->is_wide, first + kept.start - shift, kept.count,
                          cells + (kept.start - columns.start));
}
