/* Substitution matrices: those built in, and files in NCBI's layout. */
#pragma once

#include "io/format.h"
#include "io/sequences/sequence_set.h"

typedef struct {
    ts_residue_set letters;                   /* those that it scores */
    int32_t tenths[TS_RESIDUES][TS_RESIDUES]; /* [query][target] */
} ts_score_matrix;

/* Refuses a score or cost of more than one decimal or past 10^6 in size. */
ts_status ts_score_to_tenths(const char *subject, double value, int32_t *tenths);

/* Fills the matrix if `name` is that of one in score_tables.c, in either case. */
bool ts_score_matrix_built_in(const char *name, ts_score_matrix *matrix);

/* For a message: their names. */
ts_text ts_score_matrix_names(void);

/* Collective; returns the agreed status. */
ts_status ts_score_matrix_read(const ts_input_file *input, ts_score_matrix *matrix);
