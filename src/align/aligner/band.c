#include "align/aligner/band.h"

#include <math.h>

/* The kernels need a diagonal to spare on either side, and the cell before a tile another. */
enum { SPARE = 2 };

static ts_range band_between(int64_t first, int64_t last) {
    return ts_range_widen(ts_range_between(first, last + 1), SPARE);
}

ts_scored_cell ts_band_last_cell(const ts_band_matrix *matrix, double score) {
    int64_t lift = matrix->scoring->extend * (matrix->rows + matrix->columns);
    return (ts_scored_cell){matrix->rows, matrix->columns,
                            ts_score_in_units(matrix->scoring, score) + lift};
}

ts_range ts_band_proven(const ts_band_matrix *matrix, double least) {
    const ts_scoring *scoring = matrix->scoring;
    int64_t rows = matrix->rows, columns = matrix->columns;
    /* Where gaps may be free, lifted scores rise along them too, and plain ones do not. */
    int64_t lift = ts_starts_freely(scoring) ? 0 : scoring->extend;
    int64_t gain = matrix->gain - 2 * (scoring->extend - lift);
    if (isinf(least) || gain <= 0)
        return (ts_range){0, 0};
    int64_t needed = ts_max(ts_score_in_units(scoring, least) + lift * (rows + columns), 0);
    int64_t steps = ts_min(ts_ceil_div(needed, gain), ts_min(rows, columns));
    ts_range band = band_between(steps - rows, columns - steps);
    return band.count < ts_max(rows, columns) ? band : (ts_range){0, 0};
}

ts_range ts_band_trial(const ts_band_matrix *matrix, int64_t margin) {
    int64_t last = matrix->columns - matrix->rows;
    return band_between(ts_min(last, 0) - margin, ts_max(last, 0) + margin);
}

bool ts_band_holds(ts_range band, ts_range other) {
    return band.count == 0 ||
           (other.count > 0 && ts_range_overlap(band, other).count == other.count);
}

double ts_band_cells(const ts_band_matrix *matrix, ts_range band, int64_t overhead) {
    int64_t longer = ts_max(matrix->rows, matrix->columns);
    return (double)ts_min(matrix->rows, matrix->columns) *
           (double)((band.count ? ts_min(band.count, longer) : longer) + overhead);
}

bool ts_band_admit_paths(ts_range *band, int64_t gain, ts_scored_cell from, ts_scored_cell to) {
    int64_t room = ts_min(to.row - from.row, to.column - from.column);
    if (room < 0 || from.value + gain * room < to.value)
        return false;
    int64_t steps = to.value > from.value ? ts_ceil_div(to.value - from.value, gain) : 0;
    ts_range own = band_between(from.column - to.row + steps, to.column - from.row - steps);
    *band = band->count == 0 ? own
                             : ts_range_between(ts_min(band->start, own.start),
                                                ts_max(ts_range_end(*band), ts_range_end(own)));
    return true;
}
