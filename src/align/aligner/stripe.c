#include "align/aligner/stripe.h"

char *ts_stripe_at(const ts_stripe *self, int64_t offset, int64_t cells) {
    return self->aligner->work + offset + ts_edge_bytes(cells, self->task.is_wide);
}

ts_tile_edges ts_stripe_lines(const ts_stripe *self, const ts_alignment_tile *tile, int level,
                              int64_t column) {
    const ts_line_level *lines = &self->plan.level[level];
    return (ts_tile_edges){
        .spacing = lines->spacing,
        .row_pitch = tile->columns.count,
        .row_lines = ts_stripe_at(self, lines->row_lines, column),
        .column_lines =
            ts_stripe_at(self, lines->column_lines, column / lines->spacing * tile->rows.count)};
}

ts_alignment_tile ts_stripe_part(const ts_stripe *self, const ts_alignment_tile *tile,
                                 ts_range rows, ts_range columns, const char *row,
                                 const char *column) {
    int64_t cell = ts_edge_bytes(1, self->task.is_wide);
    ts_alignment_tile part = *tile;
    part.rows = (ts_range){tile->rows.start + rows.start, rows.count};
    part.columns = (ts_range){tile->columns.start + columns.start, columns.count};
    part.query += rows.start;
    part.target += columns.start;
    part.top = row ? row + columns.start * cell : NULL;
    part.left = column ? column + rows.start * cell : NULL;
    part.corner = !row || !column ? NULL
                  : columns.start ? row + (columns.start - 1) * cell
                  : rows.start    ? column + (rows.start - 1) * cell
                                  : tile->corner;
    return part;
}

bool ts_stripe_speculates(const ts_stripe *self) {
    return self->plan.levels > 0 && self->place < self->last;
}

void ts_stripe_broadcast(const ts_stripe *self, int place, void *data, int64_t bytes) {
    if (self->task.team > 1)
        ts_aligner_broadcast(self->aligner, place, data, bytes);
}
