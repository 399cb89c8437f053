/* The checkpoint of an alignment run, on a journal of the finished pairs. Alignments are kept in
 * the ranks' spools, and scores alone in the unfinished output. A run that resumes passes them
 * through its results again, so its output, its summary and its --check cover all pairs.
 *
 * With --top, the journal first lists the pairs that are scored, and each save writes the hits so
 * far to a file. Once all are scored, it starts again with the hits that are aligned.
 *
 * Functions are collective, and a status is the agreed one. */
#pragma once

#include "align/hits.h"
#include "align/results.h"

typedef struct {
    ts_journal *journal;
    const ts_alignment_problem *problem;
    bool has_spool;
    int64_t run; /* the number of earlier runs that saved */

    ts_hits *hits;     /* NULL without --top */
    bool are_all_hits; /* all pairs are scored */
    bool has_kept_all; /* and the file of hits has been written since */
    ts_region all;     /* of the pairs, for a run that resumes after that */

    ts_results *results;
    ts_alignment_sink into_results;

    /* The consecutive pairs that have come since the journal was last told. */
    int64_t first_query, first_target, last_query, last_target, next_number, pairs;
} ts_align_resumption;

/* Refuses saved work of another problem. Else sets the problem's `finished`, and fills rank 0's
 * hits with those that were saved. `top` is the option's value. */
ts_status ts_align_resumption_open(ts_align_resumption *self, ts_run *run,
                                   ts_alignment_problem *problem, bool has_spool, ts_hits *hits,
                                   int64_t top);

/* Not collective. Puts a sink that saves in place of another. */
void ts_align_resumption_watch(ts_align_resumption *self, ts_alignment_sink *sink);

/* After this rank's pairs. Takes part in the saves of ranks that still work. A run that stops
 * halts.
 */
void ts_align_resumption_await(ts_align_resumption *self);

/* Not collective. Once the hits are merged, goes on with their problem, and sets its `finished`. */
void ts_align_resumption_turn_to(ts_align_resumption *self, ts_alignment_problem *hits);

/* Passes the saved work to the results, and puts a sink that saves in place of theirs. */
ts_status ts_align_resumption_replay(ts_align_resumption *self, const ts_aligner *aligner,
                                     ts_results *results, ts_alignment_sink *sink);

/* After the last work, as ts_align_resumption_await. */
void ts_align_resumption_finish(ts_align_resumption *self);

/* Not collective. Takes a zeroed one. */
void ts_align_resumption_close(ts_align_resumption *self);
