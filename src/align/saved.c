#include "align/saved.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/comm.h"
#include "runtime/halt.h"

uint64_t ts_saved_scores_digest(const ts_journal *journal, const ts_pair_order *order,
                                ts_range queries, ts_range columns, const double *scores,
                                int64_t *pairs) {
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
        ts_cpu_backend.survey->digest(NULL, &journal->shape, &part, &digest);
        *pairs += ts_box_elements(&box);
    }
    return digest;
}

/* An extent is a list of its fields. */
enum { EXTENT_FIELDS = sizeof(ts_spool_extent) / sizeof(int64_t) };

json_t *ts_saved_spools_keep(ts_alignment_spool *spool, int64_t run) {
    int64_t count;
    const ts_spool_extent *own = ts_alignment_spool_keep(spool, run, &count);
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

ts_status ts_saved_spools_replay(const ts_replay *self, const ts_aligner *aligner) {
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
        self->sink->put_pair(results, &pair);
    results->spool = spool;
    return ts_halt_agree();
}

typedef struct {
    const ts_replay *replay;
    uint64_t digest;
} reading;

static void see_scores(void *context, const ts_box *box, const void *elements) {
    reading *read = context;
    const ts_replay *self = read->replay;
    const ts_alignment_sink *sink = self->sink;
    ts_range queries = box->range[0];
    const double *scores = elements;
    read->digest += ts_saved_scores_digest(self->journal, self->results->order, queries,
                                           box->range[1], scores, &(int64_t){0});
    if (self->results->order->pairing != TS_PAIRING_ZIP)
        sink->put_scores(sink->context, queries, box->range[1], scores);
    else
        for (int64_t query = queries.start; query < ts_range_end(queries); query++)
            sink->put_pair(sink->context,
                           &(ts_alignment){query, query, *scores++, .column = query});
}

/* The copy of a set's scores with itself that lies below the diagonal. */
static void see_mirror(void *context, const ts_box *box, const void *elements) {
    reading *read = context;
    const ts_pair_order *order = read->replay->results->order;
    const double *score = elements;
    for (int64_t target = box->range[0].start; target < ts_range_end(box->range[0]); target++)
        for (int64_t query = box->range[1].start; query < ts_range_end(box->range[1]);
             query++, score++)
            read->digest +=
                query < target ? ts_digest_term(ts_order_place(order, query, target), *score) : 0;
}

static ts_status read_and_verify(const ts_replay *self, const ts_region *region,
                                 void (*see)(void *, const ts_box *, const void *)) {
    const ts_journal *journal = self->journal;
    reading read = {self, 0};
    ts_status status = ts_journal_read(journal, region, (ts_observer){see, &read});
    return status ? status
                  : ts_journal_verify(journal, TS_JOURNAL_RESULT, read.digest, journal->kept);
}

ts_status ts_saved_scores_replay(const ts_replay *self) {
    const ts_region *finished = &self->journal->finished;
    ts_score_array *array = self->results->array;
    self->results->array = NULL; /* which has them already */
    ts_status status = read_and_verify(self, finished, see_scores);
    self->results->array = array;
    if (status || self->results->order->pairing != TS_PAIRING_WITHIN)
        return status;
    int64_t count;
    ts_box *boxes = ts_region_boxes(finished, &count);
    ts_region mirror = ts_region_make(self->results->order->targets);
    for (int64_t b = 0; b < count; b++)
        ts_region_add(&mirror, boxes[b].range[1], boxes[b].range[0]);
    status = read_and_verify(self, &mirror, see_mirror);
    ts_region_free(&mirror);
    free(boxes);
    return status;
}
