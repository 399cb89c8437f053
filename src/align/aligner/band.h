/* Bands of diagonals that are sure to hold the best alignments. Pure.
 *
 * Only a step along a diagonal raises a lifted score (align/scoring.h), and by no more than the
 * scoring's `gain`. So an alignment with some score has at least so many diagonal steps, which
 * leaves it few gaps with which to stray. The score of any alignment thus proves a band: one that
 * holds every alignment that is as good. A trial in a narrow band finds such a score cheaply.
 *
 * Since the band has all the best alignments, and not only one, the traceback meets the same ties
 * as in the whole matrix. */
#pragma once

#include "align/kernels.h"

typedef struct {
    const ts_scoring *scoring;
    int64_t gain; /* of ts_scoring_limits */
    int64_t rows, columns;
} ts_band_matrix;

/* A cell of the matrix, and a lifted score. */
typedef struct {
    int64_t row, column, value;
} ts_scored_cell;

/* The last cell of a global alignment with that score. */
ts_scored_cell ts_band_last_cell(const ts_band_matrix *matrix, double score);

/* The band of the alignments that score at least `least`, which may be minus infinity. It is empty,
 * which stands for the whole matrix, if that is as small. */
ts_range ts_band_proven(const ts_band_matrix *matrix, double least);

/* The diagonals from the first cell's to the last one's, and `margin` more on either side. */
ts_range ts_band_trial(const ts_band_matrix *matrix, int64_t margin);

bool ts_band_holds(ts_range band, ts_range other);

/* About how many cells a band has, if it had `overhead` more diagonals. */
double ts_band_cells(const ts_band_matrix *matrix, ts_range band, int64_t overhead);

/* Widens *band, which is empty at first, to hold the paths that go from one cell to the other and
 * gain at least the difference of their values. Says whether there can be any. For paths with no
 * free gap. */
bool ts_band_admit_paths(ts_range *band, int64_t gain, ts_scored_cell from, ts_scored_cell to);

/* A trial has at least that margin, and each next one so many times more. All of a pair's trials
 * may cost this share of the band that they hope to narrow. */
enum { TS_LEAST_MARGIN = 64, TS_TRIAL_GROWTH = 4, TS_TRIAL_SHARE = 12 };
