/* Scores as a textbook computes them, for --check. This shares no arithmetic with the kernels. */
#pragma once

#include "align/scheme.h"

typedef struct {
    const uint8_t *query, *target;
    int64_t rows, columns; /* their lengths */
} ts_plain_pair;

/* The best score of any alignment, by Gotoh's recurrence (J. Mol. Biol. 162, 1982). */
double ts_plain_best(const ts_scheme *scheme, ts_plain_pair pair);

/* The score of the alignment that a CIGAR describes. NaN unless the CIGAR covers its parts of both
 * sequences, has = and X where they belong, and has no empty run and no two adjacent runs of one
 * operation. */
double ts_plain_rescore(const ts_scheme *scheme, ts_plain_pair pair, const ts_alignment *aligned);
