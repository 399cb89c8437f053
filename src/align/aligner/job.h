/* A job is one matrix to compute. A pair takes one for each strand, and more to find where a local
 * alignment starts and to trace it; see rounds.c. */
#pragma once

#include "align/aligner/band.h"
#include "align/aligner/shares.h"

/* A stretch of a sequence. `residues` is its first in memory, whichever way it is read. */
typedef struct {
    const uint8_t *residues;
    int32_t length;
    bool is_reversed, is_complemented;
} ts_span;

/* `part` counts in the direction in which the span is read. */
static inline ts_span ts_span_part(ts_span span, ts_range part) {
    span.residues += span.is_reversed ? span.length - ts_range_end(part) : part.start;
    span.length = (int32_t)part.count;
    return span;
}

/* Writes the residues as they are read. */
void ts_span_copy(uint8_t *to, ts_span span);

typedef struct {
    ts_span query, target;
    ts_pair_index pair;
    double cells; /* that it adds to the progress */

    /* A lower score than this is of no use, and may come out lower still. It starts as minus
     * infinity, unless the best score is known, which leaves nothing for trials to find. */
    double least;
    bool needs_trials;

    bool is_done;
    ts_pair_result result;
    union {
        char *cigar;  /* of a long pair, until it is delivered */
        char gap[12]; /* that of a pair with an empty sequence */
    };

    /* For batches: the band to compute, and whether it is for the batch at hand. */
    ts_range band;
    ts_pair_needs needs;
    bool is_batched, packs_query, packs_target;
    int32_t place; /* in its batch */

    int32_t query_end, target_end; /* of a local alignment, once they are known */
} ts_job;

/* Ends a traceback whose text is at the end of `text`, and gives that buffer to the job. */
void ts_job_take_cigar(ts_job *job, ts_traceback *traceback, char *text, int64_t room);

/* What to compute of some jobs. */
typedef struct {
    const ts_scoring *scoring;
    bool traces;
    bool is_trial; /* its results only raise `least` */
    bool delivers; /* the results go to the sink, in order */
    int rivals;    /* of so many consecutive jobs, only the best matters */
} ts_stage;
