/* Passes a rank's results from the aligner to the outputs, the display and the check. */
#pragma once

#include "align/check.h"
#include "align/display.h"
#include "align/scores.h"

/* Each pointer is NULL where the run has no such thing. */
typedef struct {
    const ts_pair_order *order;
    const ts_align_options *options; /* for their callback */
    ts_score_array *array;
    ts_alignment_spool *spool;
    ts_display *display;
    ts_alignment_check *check;
    double least, most; /* of the scores so far */
} ts_results;

/* The results must stay where they are while the sink is in use. */
ts_alignment_sink ts_results_sink(ts_results *results);

/* For hits that are not aligned. Passes this rank's share of their scores on, as the sink would. */
void ts_results_put_hit_scores(ts_results *results);

/* Gives the caller the hits' targets, and writes this rank's share of their scores to `array`,
 * which may be NULL. It must have a column for each of the row's places, with a hit or without. */
void ts_results_list_hits(const ts_results *results, ts_score_array *array);

/* Collective. Puts the range of the scores in the record's result and outcome. */
void ts_results_summarise(const ts_results *results, ts_record *record);
