/* The finished pairs as a checkpoint keeps them: alignments in the ranks' spools, or scores in the
 * unfinished output. See resumption.h. */
#pragma once

#include "align/results.h"

/* The digest of the pairs in a dense box of scores. Adds their number to *pairs. */
uint64_t ts_saved_scores_digest(const ts_journal *journal, const ts_pair_order *order,
                                ts_range queries, ts_range columns, const double *scores,
                                int64_t *pairs);

/* Collective. Makes the ranks' spools durable, and returns their extents for the journal's notes.
 */
json_t *ts_saved_spools_keep(ts_alignment_spool *spool, int64_t run);

/* What is saved, and where it goes. `sink` is that of `results`. */
typedef struct {
    const ts_journal *journal;
    ts_results *results;
    const ts_alignment_sink *sink;
} ts_replay;

/* Collective; both return the agreed status. They verify the saved work, and pass it to the
 * results. */
ts_status ts_saved_spools_replay(const ts_replay *self, const ts_aligner *aligner);
ts_status ts_saved_scores_replay(const ts_replay *self);
