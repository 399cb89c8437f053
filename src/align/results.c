#include "align/results.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/vectorised.h"
#include "patterns/partition.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

static void put_pair(void *context, const ts_alignment *pair) {
    ts_results *self = context;
    if (ts_halted())
        return;
    ts_range target = {pair->column, 1};
    if (self->options->alignment && pair->cigar)
        self->options->alignment(pair, self->options->data);
    self->least = pair->score < self->least ? pair->score : self->least;
    self->most = pair->score > self->most ? pair->score : self->most;
    if (self->array)
        ts_score_array_put(self->array, pair->query, pair->column, pair->score);
    if (self->spool)
        ts_alignment_spool_add(self->spool, pair);
    if (self->display && pair->cigar)
        ts_display_cigar(self->display, pair);
    if (self->display)
        ts_display_scores(self->display, pair->query, target, &pair->score);
    if (self->check) {
        ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
        if (pair->cigar)
            ts_alignment_check_cigar(self->check, pair);
        ts_alignment_check_scores(self->check, pair->query, target, &pair->score);
        ts_clock_enter(before);
    }
}

TS_VECTORISED static void widen_range(ts_results *self, const double *scores, int64_t count) {
    double least = self->least, most = self->most;
#pragma omp simd reduction(min : least) reduction(max : most)
    for (int64_t at = 0; at < count; at++) {
        least = scores[at] < least ? scores[at] : least;
        most = scores[at] > most ? scores[at] : most;
    }
    self->least = least;
    self->most = most;
}

static void put_scores(void *context, ts_range queries, ts_range targets, const double *scores) {
    ts_results *self = context;
    if (self->array)
        ts_score_array_put_box(self->array, queries, targets, scores);
    for (int64_t row = 0; row < queries.count; row++) {
        int64_t query = queries.start + row;
        int64_t first = ts_max(targets.start, ts_order_targets(self->order, query).start);
        ts_range met = ts_range_between(first, ts_range_end(targets));
        if (met.count == 0)
            continue;
        const double *own = scores + row * targets.count + (first - targets.start);
        widen_range(self, own, met.count);
        if (self->display)
            ts_display_scores(self->display, query, met, own);
        if (self->check) {
            ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
            ts_alignment_check_scores(self->check, query, met, own);
            ts_clock_enter(before);
        }
    }
}

ts_alignment_sink ts_results_sink(ts_results *results) {
    results->least = INFINITY;
    results->most = -INFINITY;
    return (ts_alignment_sink){results, put_pair, put_scores, NULL};
}

/* This rank's share of the queries. */
static ts_range own_queries(const ts_pair_order *order) {
    return ts_partition((ts_range){0, order->queries}, 1, ts_comm_size(), ts_comm_rank());
}

void ts_results_put_hit_scores(ts_results *results) {
    const ts_pair_order *order = results->order;
    ts_range own = own_queries(order);
    for (int64_t k = own.start * order->targets; k < ts_range_end(own) * order->targets; k++)
        put_pair(results, &(ts_alignment){k / order->targets, order->hits[k].target,
                                          order->hits[k].score, .column = k % order->targets});
}

void ts_results_list_hits(const ts_results *results, ts_score_array *array) {
    const ts_pair_order *order = results->order;
    int64_t width = order->targets + order->spare;
    ts_range own = own_queries(order);
    for (int64_t query = own.start; array && query < ts_range_end(own); query++)
        for (int64_t column = 0; column < width; column++)
            ts_score_array_put(array, query, column, ts_order_hit(order, query, column).score);
    width = results->options->top;
    int64_t *targets = ts_calloc(width, sizeof *targets);
    for (int64_t query = 0; results->options->hits && query < order->queries; query++) {
        for (int64_t column = 0; column < width; column++)
            targets[column] = ts_order_hit(order, query, column).target;
        results->options->hits(targets, results->options->data);
    }
    free(targets);
}

void ts_results_summarise(const ts_results *results, ts_record *record) {
    double extremes[] = {-results->least, results->most};
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, extremes, TS_LENGTH(extremes));
    double least = -extremes[0], most = extremes[1];
    int64_t pairs = ts_order_count(results->order);
    json_object_set_new(record->result, "min_score", ts_json_real(least));
    json_object_set_new(record->result, "max_score", ts_json_real(most));
    if (pairs == 1)
        json_object_set_new(record->result, "score", ts_json_real(most));
    if (results->order->hits)
        json_object_set_new(record->result, "hits", json_integer(pairs));
    record->outcome = pairs == 1 ? ts_sprintf("score %s", ts_text_real(most).text)
                                 : ts_sprintf("%" PRId64 " %s, with scores from %s to %s", pairs,
                                              results->order->hits ? "hits" : "pairs",
                                              ts_text_real(least).text, ts_text_real(most).text);
}
