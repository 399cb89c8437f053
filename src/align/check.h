/* --check for align. Rescoring each CIGAR must give its pair's score, which shows that the score is
 * attainable. For a sample of pairs, the reference code (align/plain.h) must find the same score,
 * which shows that it is optimal. With --top, those pairs are the hits, and a sample of all pairs
 * must have none that is better than a hit. */
#pragma once

#include "align/aligner.h"
#include "align/scheme.h"
#include "io/sequences/alignments.h"

/* The matrix cells that the reference code computes on one rank in about a second. */
#define TS_PLAIN_CELLS ((int64_t)400000000)

typedef struct ts_alignment_check ts_alignment_check;

/* Call it after ts_run_begin. `run`, `all` and `scheme` must outlive the check. */
ts_alignment_check *ts_alignment_check_open(ts_run *run, const ts_alignments *all,
                                            const ts_scheme *scheme, bool wants_recheck);

/* A pair with its CIGAR. */
void ts_alignment_check_cigar(ts_alignment_check *check, const ts_alignment *pair);

/* A query's scores in some of its columns. Each pair must come this way once. */
void ts_alignment_check_scores(ts_alignment_check *check, int64_t query, ts_range targets,
                               const double *scores);

/* Collective. Tests the sample, and aligns the largest pair again with traceback if
 * ts_aligner_needs_recheck. Frees the check. */
void ts_alignment_check_close(ts_alignment_check *check, ts_aligner *aligner);
