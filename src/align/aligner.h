/* Aligns pairs of sequences on all ranks. Each rank takes an equal share of the matrix cells, and
 * aligns its pairs in batches. A pair that is large enough to unbalance the ranks is aligned by all
 * of them together, as a wavefront. docs/design/align.md has the outline. */
#pragma once

#include "align/scoring.h"
#include "core/region.h"
#include "io/sequences/pair_order.h"
#include "patterns/engine.h"

/* The same on every rank. All that it points to outlives the aligner. */
typedef struct {
    const ts_sequences *queries, *targets;
    ts_pair_order order; /* it has at least one pair */
    const ts_scoring *scoring;
    bool traces;       /* CIGARs are wanted */
    bool both_strands; /* a pair's result is that of the query's better strand */

    /* The two sets are one, and a sequence is not to meet itself. Such a pair may come with any
     * score. */
    bool skips_self;

    /* No pair is to be aligned by all ranks together. */
    bool keeps_pairs_whole;

    /* How many of the pairs will come back as hits, to be aligned with CIGARs. */
    int64_t traced_hits;

    /* Without `traces`: ts_aligner_recheck aligns the largest pair again if it has more cells than
     * this. 0 for never. */
    int64_t recheck_cells;

    /* For a checkpoint; else NULL. The pairs to leave out, as ts_order_matrix has them. With it,
     * batches are kept to a few seconds. */
    const ts_region *finished;
} ts_alignment_problem;

typedef enum { TS_PAUSE_ALONE, TS_PAUSE_BEFORE_JOINT, TS_PAUSE_AFTER_JOINT } ts_aligner_pause;

/* Receives a rank's results, on its main thread. Their pointers are valid only during the call.
 * Each pair comes once, on one rank, by one of the two functions. */
typedef struct {
    void *context;

    /* The CIGAR is NULL for a score alone. With CIGARs, a rank's pairs come mostly in their order,
     * and are all before those of the next rank. */
    void (*put_pair)(void *context, const ts_alignment *pair);

    /* May replace put_pair when only scores are wanted: receives a dense
     * box of scores. Boxes come in any order. When one set is aligned with itself, the scores with
     * target <= query are undefined. */
    void (*put_scores)(void *context, ts_range queries, ts_range targets, const double *scores);

    /* May be NULL. Called often, with no message in flight; it may halt the run. Before and after
     * each pair that all ranks align together it is collective, and `pause` says so. */
    void (*pause)(void *context, ts_aligner_pause pause);
} ts_alignment_sink;

typedef struct ts_aligner ts_aligner;

/* Collective; returns the agreed status. Plans the work and takes its memory: up to the device's
 * budget and half of the host's. Refuses a pair that does not fit. Sets the record's method,
 * work, unit, `plan` and `streamed`, and its result's `pairs` and `cells`. */
ts_status ts_aligner_open(ts_engine *engine, const ts_alignment_problem *problem,
                          ts_aligner **opened);

/* Replaces the problem by one of the same sequences and scoring: the one that the aligner was
 * opened for, or that of its hits. */
void ts_aligner_turn_to(ts_aligner *self, const ts_alignment_problem *problem);

/* Collective. Aligns all pairs once, which is one trial. A NULL sink drops the results. */
void ts_aligner_run(ts_aligner *self, const ts_alignment_sink *sink);

/* Collective. The matrix cells that all ranks computed in the last run. */
double ts_aligner_computed_cells(const ts_aligner *self);

/* Whether a pair, finished or not, is in this rank's range. No range ends between two finished
 * pairs. */
bool ts_aligner_owns(const ts_aligner *self, int64_t query, int64_t column);

/* Whether no CIGARs are wanted and the largest pair has more than `recheck_cells`. */
bool ts_aligner_needs_recheck(const ts_aligner *self);

/* Collective. If ts_aligner_needs_recheck, aligns the largest pair again with traceback, and passes
 * it to put_pair on every rank. */
void ts_aligner_recheck(ts_aligner *self, const ts_alignment_sink *sink);

/* Takes NULL. */
void ts_aligner_close(ts_aligner *self);
