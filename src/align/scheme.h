/* The scoring scheme, chosen from the user's options and sequences. */
#pragma once

#include "align/scoring.h"
#include "io/sequences/score_matrix.h"
#include "io/sequences/statistics.h"
#include "patterns/run.h"

/* Scores and costs are in tenths. */
typedef struct {
    const char *matrix_name; /* NULL for --match and --mismatch */
    ts_score_matrix matrix;
    int32_t open, extend;
    bool free_ends, is_local, both_strands;
    bool is_protein; /* by the matrix, or else by the sequences; known once it is fitted */
    int unknown;     /* the code that stands for residues which the matrix lacks, or -1 */
} ts_scheme;

/* Collective; returns the agreed status. */
ts_status ts_scheme_choose(const ts_run *run, const ts_align_options *given, ts_scheme *scheme);

/* Collective; returns the agreed status. Turns U into T in the run's sequences if they are bases,
 * and gives the matrix a score for each residue that occurs, or refuses the first that it lacks. */
ts_status ts_scheme_fit(ts_scheme *scheme, ts_run *run);

/* For a scheme that is fitted. Only local scores have statistics. */
ts_statistics ts_scheme_statistics(const ts_scheme *scheme);

/* For a message: the options that would give it statistics. */
ts_text ts_scheme_advice(const ts_scheme *scheme);

/* Converts the scheme for the kernels. The unit is the greatest common divisor of all scores and
 * costs that apply to those residues. */
ts_scoring ts_scheme_reduce(const ts_scheme *scheme, ts_residue_set letters);
