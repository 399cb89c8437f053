/* The checkpoint of an alignment run, on a journal of the finished pairs. Alignments are kept in
 * the ranks' spools, and scores alone in the unfinished output. A run that resumes passes them
 * through its results again, so its output, its summary and its --check cover all pairs.
 *
 * Functions are collective, and a status is the agreed one. */
#pragma once

#include "align/results.h"

typedef struct {
    ts_journal *journal;
    const ts_alignment_problem *problem;
    bool has_spool;
    int64_t run; /* the number of earlier runs that saved */

    ts_results *results;
    ts_alignment_sink into_results;

    /* The consecutive pairs that have come since the journal was last told. */
    int64_t first_query, first_target, last_query, last_target, next_number, pairs;
} ts_align_resumption;

/* Refuses saved work of another problem. Else sets the problem's `finished`. */
ts_status ts_align_resumption_open(ts_align_resumption *self, ts_run *run,
                                   ts_alignment_problem *problem, bool has_spool);

/* Passes the saved work to the results, and puts a sink that saves in place of theirs. */
ts_status ts_align_resumption_replay(ts_align_resumption *self, const ts_aligner *aligner,
                                     ts_results *results, ts_alignment_sink *sink);

/* After this rank's pairs. Takes part in the saves of ranks that still work. A run that stops
 * halts. */
void ts_align_resumption_finish(ts_align_resumption *self);
