/* Karlin and Altschul's statistics of local scores, for the scorings whose parameters NCBI has
 * published with BLAST. */
#pragma once

#include "core/text.h"

typedef struct {
    double lambda, k; /* both 0 if they are not known */
} ts_statistics;

static inline bool ts_statistics_are_known(ts_statistics statistics) {
    return statistics.lambda > 0;
}

/* `scores` is a built-in matrix, or for bases a match and a mismatch such as "2/-3". The costs are
 * those of --gap-open and --gap-extend. */
ts_statistics ts_statistics_of(const char *scores, double open, double extend);

/* For a message: options that would give known parameters. */
ts_text ts_statistics_advice(const char *scores, bool is_protein);

double ts_bit_score(ts_statistics statistics, double score);

/* The number of alignments with that score that chance gives in so many matrix cells. */
double ts_expect_value(ts_statistics statistics, double score, double cells);
