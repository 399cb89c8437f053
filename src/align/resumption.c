#include "align/resumption.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "align/saved.h"
#include "core/digest.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

/* ---- What must be the same in the next run */

/* The ranks take pieces in turn, so that none reads all of a large set. */
static uint64_t digest_part(const ts_sequences *set, const void *data, int64_t bytes) {
    enum { PIECE = 1 << 22 };
    uint64_t digest = 0;
    for (int64_t at = (int64_t)ts_comm_rank() * PIECE; at < bytes;
         at += (int64_t)ts_comm_size() * PIECE) {
        digest += ts_digest_bytes((const char *)data + at, ts_min(bytes - at, PIECE), at);
        ts_sequences_let_go(set);
    }
    return digest;
}

static json_t *digest_of(const ts_sequences *set) {
    return ts_checkpoint_digest(ts_comm_total_digest(
        digest_part(set, set->starts, (set->count + 1) * (int64_t)sizeof *set->starts) +
        3 * digest_part(set, set->residues, set->starts[set->count])));
}

static json_t *identity_of(const ts_align_resumption *self, int64_t top) {
    static const char *const pairings[] = {"all", "zip", "within one set"};
    const ts_alignment_problem *problem = self->problem;
    const ts_scoring *scoring = problem->scoring;
    bool is_one_set = problem->queries == problem->targets;
    json_t *queries = digest_of(problem->queries), *targets = digest_of(problem->targets);
    return json_pack(
        "{s:I, s:s, s:b, s:b, s:b, s:s, s:I, s:f, s:f, s:o, s:o, s:o}", "number of pairs",
        (json_int_t)ts_order_count(&problem->order), "--pairs",
        pairings[is_one_set ? TS_PAIRING_WITHIN : problem->order.pairing], "--score-only",
        !self->has_spool, "--free-end-gaps", scoring->free_ends, "--local", scoring->is_local,
        "--strands", problem->both_strands ? "both" : "forward", "--top",
        (json_int_t)ts_max(top, 0), "--gap-open", (double)scoring->open * scoring->tenths / 10,
        "--gap-extend", (double)scoring->extend * scoring->tenths / 10, "queries' digest", queries,
        "targets' digest", targets, "scores' digest",
        ts_checkpoint_digest(ts_digest_bytes(scoring->score, sizeof scoring->score, 0) +
                             scoring->tenths));
}

/* Whether the scores are kept in the unfinished output. */
static bool keeps_output(const ts_align_resumption *self) {
    return !self->has_spool && !self->hits;
}

/* Each save of the hits has a file of its own, so that the last stays whole. The caller frees it.
 */
static char *hits_path(const ts_align_resumption *self, int64_t save) {
    return ts_sprintf("%s-hits-%" PRId64, self->journal->kept, save);
}

static int64_t noted(const json_t *notes, const char *key) {
    return json_integer_value(json_object_get(notes, key));
}

static ts_status resume_hits(ts_align_resumption *self, ts_alignment_problem *problem) {
    const json_t *notes = self->journal->notes;
    char *path = hits_path(self, noted(notes, "hits"));
    ts_status status = ts_hits_load(self->hits, path, noted(notes, "hits' digest"));
    free(path);
    if (status)
        return ts_checkpoint_refuse(self->journal->checkpoint);
    self->has_kept_all = self->are_all_hits = noted(notes, "all are scored");
    if (self->are_all_hits) {
        ts_range queries = {0, problem->order.queries};
        self->all = ts_region_make(queries.count);
        ts_region_add(&self->all, queries, (ts_range){0, problem->order.targets});
        problem->finished = &self->all;
    }
    ts_journal_announce(self->journal);
    return TS_OK;
}

ts_status ts_align_resumption_open(ts_align_resumption *self, ts_run *run,
                                   ts_alignment_problem *problem, bool has_spool, ts_hits *hits,
                                   int64_t top) {
    ts_journal *journal = &run->journal;
    *self = (ts_align_resumption){journal, problem, .has_spool = has_spool, .hits = hits};
    ts_status status = ts_journal_resume(
        journal, &run->engine, keeps_output(self) ? run->output : NULL, identity_of(self, top));
    self->run = noted(journal->notes, "runs");
    problem->finished = &journal->finished;
    return !status && hits && journal->checkpoint->is_resumed ? resume_hits(self, problem) : status;
}

void ts_align_resumption_close(ts_align_resumption *self) {
    ts_region_free(&self->all);
}

/* ---- Saving */

static void list_pairs(ts_align_resumption *self) {
    const ts_pair_order *order = &self->problem->order;
    int64_t first = self->first_query, last = self->last_query, end = self->last_target + 1;
    if (self->pairs == 0)
        return;
    ts_range head = ts_range_between(self->first_target, first == last ? end : order->targets);
    ts_journal_add(self->journal, (ts_range){first, 1}, ts_order_columns(order, first, head),
                   self->pairs);
    ts_journal_add(self->journal, ts_range_between(first + 1, last),
                   ts_order_columns(order, first, (ts_range){0, order->targets}), 0);
    if (last > first)
        ts_journal_add(self->journal, (ts_range){last, 1},
                       ts_order_columns(order, last, (ts_range){0, end}), 0);
    self->pairs = 0;
}

static void put_pair(void *context, const ts_alignment *pair) {
    ts_align_resumption *self = context;
    if (ts_halted())
        return;
    self->into_results.put_pair(self->into_results.context, pair);
    int64_t number = ts_order_number(&self->problem->order, pair->query, pair->column);
    if (number != self->next_number)
        list_pairs(self);
    if (self->pairs++ == 0) {
        self->first_query = pair->query;
        self->first_target = pair->column;
    }
    self->last_query = pair->query;
    self->next_number = number + 1;
    self->last_target = pair->column;
    if (keeps_output(self))
        self->journal->fresh_digests[TS_JOURNAL_RESULT] += ts_digest_term(
            ts_order_place(&self->problem->order, pair->query, pair->column), pair->score);
}

static void put_scores(void *context, ts_range queries, ts_range targets, const double *scores) {
    ts_align_resumption *self = context;
    self->into_results.put_scores(self->into_results.context, queries, targets, scores);
    int64_t pairs = self->hits ? queries.count * targets.count : 0;
    if (!self->hits)
        self->journal->fresh_digests[TS_JOURNAL_RESULT] += ts_saved_scores_digest(
            self->journal, &self->problem->order, queries, targets, scores, &pairs);
    ts_journal_add(self->journal, queries,
                   ts_order_columns(&self->problem->order, queries.start, targets), pairs);
}

static ts_status keep_hits(ts_align_resumption *self) {
    json_t *notes = self->journal->notes;
    int64_t save = noted(notes, "hits") + 1;
    char *path = hits_path(self, save);
    uint64_t digest;
    if (!self->are_all_hits)
        ts_hits_merge(self->hits);
    ts_status status = ts_hits_save(self->hits, path, &digest);
    if (status && ts_comm_rank() == 0)
        unlink(path);
    free(path);
    if (status)
        return status;
    json_object_set_new(notes, "hits", json_integer(save));
    json_object_set_new(notes, "hits' digest", json_integer((json_int_t)digest));
    json_object_set_new(notes, "all are scored", json_integer(self->are_all_hits));
    self->has_kept_all = self->are_all_hits;
    return TS_OK;
}

/* The number of the hits that the checkpoint on disk needs; 0 for none. */
static int64_t hits_on_disk(const ts_align_resumption *self) {
    return noted(json_object_get(self->journal->checkpoint->notes, "operation"), "hits");
}

static void save(ts_align_resumption *self) {
    json_t *notes = self->journal->notes;
    json_object_set_new(notes, "runs", json_integer(self->run + 1));
    int64_t older = hits_on_disk(self);
    ts_status status = self->hits && !self->has_kept_all ? keep_hits(self) : TS_OK;
    if (status) {
        int64_t items = self->journal->items + ts_comm_total(self->journal->fresh_items);
        ts_halt(ts_checkpoint_end_save(self->journal->checkpoint, items, status));
        return;
    }
    if (keeps_output(self))
        ts_score_array_flush(self->results->array);
    else if (self->has_spool && self->results)
        json_object_set_new(notes, "extents",
                            ts_saved_spools_keep(self->results->spool, self->run));
    ts_halt(ts_journal_save(self->journal));
    if (older && older != hits_on_disk(self) && ts_comm_rank() == 0) {
        char *path = hits_path(self, older);
        unlink(path);
        free(path);
    }
}

/* A pair that all ranks align cannot pause. So a signal halts it, unless it is the run's first, and
 * the run then recovers to save the pairs before it. */
static void pause_run(void *context, ts_aligner_pause pause) {
    ts_align_resumption *self = context;
    ts_journal *journal = self->journal;
    list_pairs(self);
    switch (pause) {
    case TS_PAUSE_ALONE:
        if (!ts_halted() && ts_journal_is_due(journal, true))
            save(self);
        break;
    case TS_PAUSE_BEFORE_JOINT: ts_halt_arm(journal->has_advanced); break;
    case TS_PAUSE_AFTER_JOINT:
        ts_halt_lift();
        journal->has_advanced = true;
        bool is_finished =
            journal->items + ts_comm_total(journal->fresh_items) == journal->checkpoint->items;
        if (!is_finished && ts_checkpoint_is_due(journal->checkpoint))
            save(self);
        break;
    }
}

void ts_align_resumption_watch(ts_align_resumption *self, ts_alignment_sink *sink) {
    self->into_results = *sink;
    *sink = (ts_alignment_sink){self, put_pair, put_scores, pause_run};
}

void ts_align_resumption_await(ts_align_resumption *self) {
    list_pairs(self);
    while (!ts_halted() && ts_journal_is_due(self->journal, false))
        save(self);
}

void ts_align_resumption_turn_to(ts_align_resumption *self, ts_alignment_problem *hits) {
    if (!self->are_all_hits)
        ts_journal_start_again(self->journal, ts_order_count(&self->problem->order));
    self->are_all_hits = true;
    self->problem = hits;
    hits->finished = &self->journal->finished;
}

void ts_align_resumption_finish(ts_align_resumption *self) {
    ts_align_resumption_await(self);
    if (!ts_halted() && ts_journal_is_due_at_end(self->journal))
        save(self);
}

ts_status ts_align_resumption_replay(ts_align_resumption *self, const ts_aligner *aligner,
                                     ts_results *results, ts_alignment_sink *sink) {
    self->results = results;
    ts_align_resumption_watch(self, sink);
    if (!self->journal->checkpoint->is_resumed || (self->hits && !self->has_spool))
        return TS_OK;
    ts_replay replay = {self->journal, results, &self->into_results};
    ts_status status = self->has_spool ? ts_saved_spools_replay(&replay, aligner)
                                       : ts_saved_scores_replay(&replay);
    if (!status && !self->hits)
        ts_journal_announce(self->journal);
    return status;
}
