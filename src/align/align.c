#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "align/request.h"
#include "align/resumption.h"
#include "patterns/partition.h"
#include "patterns/redistribution.h"
#include "runtime/comm.h"
#include "runtime/halt.h"
#include "runtime/log.h"

/* At most three buffers are in use at once, within the half of the host's budget that the aligner
 * leaves. Those for scores are larger, as a mirrored column is written a band's height at once. */
enum { BUFFER_SHARE = 10, LARGEST_SCORE_BUFFER = 16 << 20, LARGEST_TEXT_BUFFER = 1 << 20 };

typedef struct {
    ts_run *run;
    const ts_align_options *given;
    ts_align_request request;
    ts_local_array scores; /* all of them, where the result is in memory */

    ts_alignment_problem problem, of_hits;
    ts_aligner *aligner;
    ts_align_resumption resumption; /* zeroed without a checkpoint */

    ts_score_array array; /* zeroed unless the result has one */
    ts_results results;
    ts_alignment_sink sink;
} alignment_run;

static void free_run(void *kept) {
    alignment_run *self = kept;
    ts_align_resumption_close(&self->resumption);
    ts_align_request_free(&self->request, self->run);
    free(self);
}

static int64_t buffer_bytes(const ts_run *run, int64_t largest) {
    return ts_min(run->engine.device->budget.host / BUFFER_SHARE, largest);
}

/* A rank's scores lie all over the array. So each writes them into its own copy of the whole, which
 * starts as zeros, and the copies' bits are then added up. */
static ts_status open_scores(alignment_run *self) {
    ts_device *device = self->run->engine.device;
    const ts_shape *shape = &self->run->record.shape;
    ts_box whole = ts_box_whole(shape);
    int64_t bytes = ts_box_elements(&whole) * ts_dtype_size(TS_F64);
    ts_status status = TS_OK;
    ts_view view =
        ts_view_dense(ts_device_alloc(device, TS_MEMORY_HOST, bytes, &status), TS_F64, &whole);
    if (!status)
        memset(view.data, 0, bytes);
    ts_local_array_init(&self->scores, device, shape, TS_HOST, &view);
    return ts_comm_agree(status);
}

static ts_status store_scores(alignment_run *self) {
    ts_engine *engine = &self->run->engine;
    ts_box own = self->scores.view.box;
    ts_comm_add(self->scores.view.data, ts_box_elements(&own));
    own.range[0] = ts_partition(own.range[0], 1, ts_comm_size(), ts_comm_rank());
    ts_status status = ts_claim_result(engine, &own);
    const void *rows = ts_view_part(&self->scores.view, &own).data;
    return status ? status
                  : ts_comm_agree(engine->drain.writer->write(engine->drain.writer, &own, rows));
}

static ts_status begin(alignment_run *self) {
    ts_run *run = self->run;
    ts_align_request *request = &self->request;
    ts_alignments *all = &request->all;
    if (ts_format_holds_cigars(run->target.format)) {
        run->target.content = all;
        run->target.content_bytes =
            ts_alignments_least_bytes(run->target.format, &all->order, request->traces);
    }
    ts_shape shape = ts_order_shape(&all->order), matrix = ts_order_matrix(&request->scored);
    bool has_spool = request->traces && run->target.content;
    int64_t traced_hits = all->order.hits && request->traces ? ts_order_count(&all->order) : 0;
    ts_status status =
        ts_run_open_journal(run, &matrix, "pair", ts_order_count(&request->scored) + traced_hits);
    /* Spools and hits are kept in files of their own, from which the output is written anew. */
    run->target.is_resumed &= !has_spool && !all->order.hits;
    if (!status)
        status = ts_run_begin(run, &shape, TS_F64);
    if (!status && run->engine.result)
        return open_scores(self);
    if (status || !run->target.content)
        return status;
    all->buffer_bytes = buffer_bytes(run, LARGEST_TEXT_BUFFER);
    ts_spool_settings spool = {run->target.name, all->order, all->buffer_bytes, run->journal.kept};
    return ts_comm_agree(has_spool ? ts_alignment_spool_open(&spool, &all->spool) : TS_OK);
}

static ts_status open_aligner(alignment_run *self) {
    ts_run *run = self->run;
    ts_align_request *request = &self->request;
    const ts_alignments *all = &request->all;
    bool has_hits = all->order.hits, traces = request->traces;
    self->of_hits =
        (ts_alignment_problem){.queries = &all->queries->sequences,
                               .targets = &all->targets->sequences,
                               .order = all->order,
                               .scoring = &request->scoring,
                               .traces = traces,
                               .both_strands = all->strands > 1,
                               .recheck_cells = run->options.check && !traces ? TS_PLAIN_CELLS : 0};
    self->problem = self->of_hits;
    self->problem.order = request->scored;
    self->problem.skips_self = request->hits.skips_self;
    self->problem.traces &= !has_hits;
    self->problem.traced_hits = has_hits && traces ? ts_order_count(&all->order) : 0;
    ts_status status = TS_OK;
    if (run->checkpoint.path)
        status = ts_align_resumption_open(&self->resumption, run, &self->problem, all->spool,
                                          has_hits ? &request->hits : NULL, self->given->top);
    return status ? status : ts_aligner_open(&run->engine, &self->problem, &self->aligner);
}

/* Makes the sink for the pairs of the result, and passes it those that a checkpoint has. */
static void open_results(alignment_run *self) {
    ts_run *run = self->run;
    ts_align_request *request = &self->request;
    ts_results *results = &self->results;
    const ts_pair_order *order = &request->all.order;
    *results =
        (ts_results){order, self->given, .spool = request->all.spool, .display = request->display};
    if (run->result && !ts_alignments_are_text(run->target.format)) {
        ts_pair_order places = {order->pairing, order->queries,
                                .targets = order->targets + order->spare};
        self->array = ts_score_array_open(
            &places, run->output ? run->engine.drain.writer : &self->scores.writer,
            buffer_bytes(run, LARGEST_SCORE_BUFFER));
        results->array = &self->array;
    }
    if (order->hits) {
        ts_results_list_hits(results, results->array);
        results->array = NULL;
    }
    if (run->options.check)
        results->check = ts_alignment_check_open(run, &request->all, &request->scheme,
                                                 ts_aligner_needs_recheck(self->aligner));
    self->sink = ts_results_sink(results);
    if (self->resumption.journal)
        ts_halt(ts_align_resumption_replay(&self->resumption, self->aligner, results, &self->sink));
}

static void close_results(alignment_run *self) {
    ts_run *run = self->run;
    if (self->array.writer)
        ts_score_array_close(&self->array);
    if (self->results.check)
        ts_alignment_check_close(self->results.check, self->aligner);
    ts_progress_end();
    if (ts_halt_agree())
        return;
    ts_results_summarise(&self->results, &run->record);
    if (self->request.display)
        ts_display_print(self->request.display, ts_run_preview(run));
}

/* Scores all pairs, and turns the aligner to the best of them. */
static void find_hits(alignment_run *self) {
    ts_hits *hits = &self->request.hits;
    ts_align_resumption *resumption = self->resumption.journal ? &self->resumption : NULL;
    ts_alignment_sink sink = ts_hits_sink(hits);
    if (self->run->engine.trials.started > 1) {
        ts_hits_clear(hits);
        ts_aligner_turn_to(self->aligner, &self->problem);
    }
    if (resumption)
        ts_align_resumption_watch(resumption, &sink);
    ts_aligner_run(self->aligner, &sink);
    if (resumption)
        ts_align_resumption_await(resumption);
    if (ts_halt_agree())
        return;
    ts_hits_merge(hits);
    if (resumption)
        ts_align_resumption_turn_to(resumption, &self->of_hits);
    ts_aligner_turn_to(self->aligner, &self->of_hits);
}

static void run_trials(alignment_run *self) {
    ts_trials *trials = &self->run->engine.trials;
    bool has_hits = self->request.hits.table;
    if (!has_hits)
        open_results(self);
    while (ts_trials_next(trials)) {
        bool is_last = ts_trials_is_last(trials);
        if (has_hits)
            find_hits(self);
        if (has_hits && ts_halt_agree())
            continue;
        if (has_hits && is_last)
            open_results(self);
        if (!has_hits || self->request.traces)
            ts_aligner_run(self->aligner, is_last ? &self->sink : NULL);
        else if (is_last)
            ts_results_put_hit_scores(&self->results);
        if (self->resumption.journal)
            ts_align_resumption_finish(&self->resumption);
    }
    json_object_set_new(self->run->record.counts, "computed_cells",
                        json_real(ts_aligner_computed_cells(self->aligner)));
    close_results(self);
}

static ts_status run_align(ts_run *run, const void *arguments) {
    alignment_run *self = run->kept = ts_calloc(1, sizeof *self);
    run->free_kept = free_run;
    self->run = run;
    self->given = &((const ts_align_arguments *)arguments)->options;
    ts_status status = ts_align_request_take(&self->request, run, arguments);
    if (status || (status = begin(self)))
        return status;
    status = open_aligner(self);
    if (!status)
        run_trials(self);
    ts_aligner_close(self->aligner);
    return status || !run->engine.result ? status : store_scores(self);
}

ts_align_options ts_align_defaults(void) {
    return (ts_align_options){.common = ts_defaults(),
                              .top = TS_UNSET,
                              .match = NAN,
                              .mismatch = NAN,
                              .gap_open = NAN,
                              .gap_extend = NAN};
}

ts_status ts_align(ts_context *context, const ts_sequence_list *queries,
                   const ts_sequence_list *targets, const ts_align_options *options,
                   ts_array *result) {
    ts_align_arguments arguments = {queries, targets, options ? *options : ts_align_defaults()};
    return ts_run_operation(context, &(ts_operation){"align", run_align, &arguments,
                                                     &arguments.options.common, .result = result,
                                                     .takes_checkpoint = true});
}
