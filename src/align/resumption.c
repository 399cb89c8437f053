#include "align/resumption.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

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

/* The digest of the pairs in a dense box of scores, and their number. */
static uint64_t digest_scores(const ts_align_resumption *self, ts_range queries, ts_range columns,
                              const double *scores, int64_t *pairs) {
    const ts_pair_order *order = &self->problem->order;
    ts_box box = ts_box_matrix(queries, columns);
    ts_view whole = ts_view_dense(scores, TS_F64, &box);
    uint64_t digest = 0;
    /* Rows that the diagonal cuts go one by one. */
    for (ts_range rest = queries, rows; rest.count > 0; rest = ts_range_after(rest, rows)) {
        int64_t uncut =
            order->pairing == TS_PAIRING_WITHIN ? columns.start - rest.start : rest.count;
        rows = (ts_range){rest.start, ts_max(ts_min(uncut, rest.count), 1)};
        box = ts_box_matrix(rows, ts_range_between(uncut > 0 ? columns.start : rest.start + 1,
                                                   ts_range_end(columns)));
        ts_view part = ts_view_part(&whole, &box);
        ts_cpu_backend.survey->digest(NULL, &self->journal->shape, &part, &digest);
        *pairs += ts_box_elements(&box);
    }
    return digest;
}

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
        self->journal->fresh_digests[TS_JOURNAL_RESULT] +=
            digest_scores(self, queries, targets, scores, &pairs);
    ts_journal_add(self->journal, queries,
                   ts_order_columns(&self->problem->order, queries.start, targets), pairs);
}

/* An extent is a list of its fields. */
enum { EXTENT_FIELDS = sizeof(ts_spool_extent) / sizeof(int64_t) };

static json_t *keep_spools(const ts_align_resumption *self) {
    int64_t count;
    const ts_spool_extent *own = ts_alignment_spool_keep(self->results->spool, self->run, &count);
    int64_t(*all)[EXTENT_FIELDS] = ts_comm_collect(own, sizeof *own, &count);
    json_t *extents = json_array();
    for (int64_t e = 0; e < count; e++) {
        json_t *fields = json_array();
        for (int f = 0; f < EXTENT_FIELDS; f++)
            json_array_append_new(fields, json_integer(all[e][f]));
        json_array_append_new(extents, fields);
    }
    free(all);
    return extents;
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
        json_object_set_new(notes, "extents", keep_spools(self));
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

/* ---- Resuming */

static ts_status replay_spools(const ts_align_resumption *self, const ts_aligner *aligner) {
    ts_results *results = self->results;
    ts_alignment_spool *spool = results->spool;
    const json_t *extents = json_object_get(self->journal->notes, "extents");
    ts_status status = TS_OK;
    for (size_t e = 0; !status && e < json_array_size(extents); e++) {
        int64_t fields[EXTENT_FIELDS];
        for (int f = 0; f < EXTENT_FIELDS; f++)
            fields[f] = json_integer_value(json_array_get(json_array_get(extents, e), f));
        ts_spool_extent extent;
        memcpy(&extent, fields, sizeof extent);
        if (ts_aligner_owns(aligner, extent.query, extent.target))
            status = ts_alignment_spool_adopt(spool, &extent);
    }
    if (ts_comm_agree(status))
        return ts_checkpoint_refuse(self->journal->checkpoint);
    results->spool = NULL; /* which has them already */
    ts_alignment_spool_rewind(spool);
    for (ts_alignment pair; ts_alignment_spool_next(spool, &pair);)
        self->into_results.put_pair(results, &pair);
    results->spool = spool;
    return ts_halt_agree();
}

typedef struct {
    const ts_align_resumption *resumption;
    uint64_t digest;
} reading;

static void see_scores(void *context, const ts_box *box, const void *elements) {
    reading *read = context;
    const ts_align_resumption *self = read->resumption;
    const ts_alignment_sink *sink = &self->into_results;
    ts_range queries = box->range[0];
    const double *scores = elements;
    read->digest += digest_scores(self, queries, box->range[1], scores, &(int64_t){0});
    if (self->problem->order.pairing != TS_PAIRING_ZIP)
        sink->put_scores(sink->context, queries, box->range[1], scores);
    else
        for (int64_t query = queries.start; query < ts_range_end(queries); query++)
            sink->put_pair(sink->context,
                           &(ts_alignment){query, query, *scores++, .column = query});
}

/* The copy of a set's scores with itself that lies below the diagonal. */
static void see_mirror(void *context, const ts_box *box, const void *elements) {
    reading *read = context;
    const ts_pair_order *order = &read->resumption->problem->order;
    const double *score = elements;
    for (int64_t target = box->range[0].start; target < ts_range_end(box->range[0]); target++)
        for (int64_t query = box->range[1].start; query < ts_range_end(box->range[1]);
             query++, score++)
            read->digest +=
                query < target ? ts_digest_term(ts_order_place(order, query, target), *score) : 0;
}

static ts_status read_and_verify(const ts_align_resumption *self, const ts_region *region,
                                 void (*see)(void *, const ts_box *, const void *)) {
    const ts_journal *journal = self->journal;
    reading read = {self, 0};
    ts_status status = ts_journal_read(journal, region, (ts_observer){see, &read});
    return status ? status
                  : ts_journal_verify(journal, TS_JOURNAL_RESULT, read.digest, journal->kept);
}

static ts_status replay_scores(const ts_align_resumption *self) {
    const ts_region *finished = &self->journal->finished;
    ts_score_array *array = self->results->array;
    self->results->array = NULL; /* which has them already */
    ts_status status = read_and_verify(self, finished, see_scores);
    self->results->array = array;
    if (status || self->problem->order.pairing != TS_PAIRING_WITHIN)
        return status;
    int64_t count;
    ts_box *boxes = ts_region_boxes(finished, &count);
    ts_region mirror = ts_region_make(self->problem->order.targets);
    for (int64_t b = 0; b < count; b++)
        ts_region_add(&mirror, boxes[b].range[1], boxes[b].range[0]);
    status = read_and_verify(self, &mirror, see_mirror);
    ts_region_free(&mirror);
    free(boxes);
    return status;
}

ts_status ts_align_resumption_replay(ts_align_resumption *self, const ts_aligner *aligner,
                                     ts_results *results, ts_alignment_sink *sink) {
    self->results = results;
    ts_align_resumption_watch(self, sink);
    if (!self->journal->checkpoint->is_resumed || (self->hits && !self->has_spool))
        return TS_OK;
    ts_status status = self->has_spool ? replay_spools(self, aligner) : replay_scores(self);
    if (!status && !self->hits)
        ts_journal_announce(self->journal);
    return status;
}
