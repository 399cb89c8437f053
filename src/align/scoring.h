/* How alignments are scored, and the form of Gotoh's recurrence that both back ends compute.
 *
 * Rows are the query and columns the target. Cell (i, j) stands for their first i and j residues,
 * and holds its best score plus extend * (i + j). In these "lifted" values, extending a gap costs
 * nothing. `down` and `across` are the best values that enter a cell through a gap, and gap_open is
 * ts_lifted_open. A cell then takes four operations:
 *
 *     best   = max(diagonal best + lifted score, down, across)
 *     down   = max(best + gap_open, down)      for the cell below: an I
 *     across = max(best + gap_open, across)    for the cell to the right: a D
 *
 * A border cell passes on its best + gap_open, so no value is ever minus infinity.
 *
 * In local alignment a path may start at any cell, so `best` is also at least the lifted zero. The
 * pair's score is then that of the best cell anywhere: its "peak". */
#pragma once

#include "io/sequences/sequences.h"

/* Scores and costs are integers, in units of `tenths` / 10. No magnitude exceeds 10^7. */
typedef struct {
    int32_t score[TS_RESIDUES][TS_RESIDUES]; /* [query][target]; 0 for residues not in use */
    int32_t open, extend;                    /* costs: 0 <= extend <= open */
    int32_t tenths;
    int32_t letters;          /* every code in use is below this */
    bool free_ends, is_local; /* at most one of them */
} ts_scoring;

TS_SHARED int32_t ts_lifted_score(const ts_scoring *scoring, int query, int target) {
    return scoring->score[query][target] + 2 * scoring->extend;
}

/* The lifted score of opening a gap. `is_last` is for a gap down the last column or along the last
 * row, which may be free. */
TS_SHARED int32_t ts_lifted_open(const ts_scoring *scoring, bool is_last) {
    return is_last && scoring->free_ends ? scoring->extend : scoring->extend - scoring->open;
}

/* Whether an alignment may start at any cell of the border. */
TS_SHARED bool ts_starts_freely(const ts_scoring *scoring) {
    return scoring->free_ends || scoring->is_local;
}

/* The lifted best score of cell (0, index), and of cell (index, 0). */
TS_SHARED int64_t ts_border_best(const ts_scoring *scoring, int64_t index) {
    return ts_starts_freely(scoring) ? scoring->extend * index
           : index                   ? ts_lifted_open(scoring, false)
                                     : 0;
}

/* The user's score, from the best of the last cell. `residues` counts both sequences. */
TS_SHARED double ts_final_score(const ts_scoring *scoring, int64_t best, int64_t residues) {
    return (double)((best - scoring->extend * residues) * scoring->tenths) / 10;
}

/* A user's score in the scoring's units. */
static inline int64_t ts_score_in_units(const ts_scoring *scoring, double score) {
    return (int64_t)__builtin_rint(score * 10) / scoring->tenths;
}

/* No lifted value in a matrix, nor any sum on the way to one, is below `floor` (which is not
 * positive) or above gain * min(rows, columns) + drift * (rows + columns). */
typedef struct {
    int64_t floor, gain, drift;
} ts_score_limits;

ts_score_limits ts_scoring_limits(const ts_scoring *scoring);

/* From the floor to the highest value. */
static inline int64_t ts_score_span(ts_score_limits limits, int64_t rows, int64_t columns) {
    return limits.gain * ts_min(rows, columns) + limits.drift * (rows + columns) - limits.floor;
}
