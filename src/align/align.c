#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "align/operands.h"
#include "align/resumption.h"
#include "core/parse.h"
#include "patterns/partition.h"
#include "patterns/redistribution.h"
#include "runtime/comm.h"
#include "runtime/halt.h"
#include "runtime/log.h"

/* At most three buffers are in use at once, within the half of the host's budget that the aligner
 * leaves. Those for scores are larger, as a mirrored column is written a band's height at once. */
enum { BUFFER_SHARE = 10, LARGEST_SCORE_BUFFER = 16 << 20, LARGEST_TEXT_BUFFER = 1 << 20 };

typedef struct {
    const ts_sequence_list *queries, *targets;
    ts_align_options options;
} align_arguments;

typedef struct {
    ts_run *run;
    const ts_align_options *given;
    ts_local_array scores; /* all of them, where the result is in memory */
    ts_scheme scheme;
    ts_scoring scoring;
    ts_alignments all;
    bool traces;
    ts_display *display;
} alignment_run;

static void free_run(void *kept) {
    alignment_run *self = kept;
    ts_alignment_spool_close(self->all.spool);
    ts_display_close(self->display);
    for (int s = 0; s < self->run->source_count; s++)
        ts_sequences_close(&self->run->sources[s]);
    free(self);
}

static bool is_text(const ts_format *format) {
    return format == &ts_sam_format || format == &ts_paf_format;
}

static bool holds_cigars(const ts_format *format) {
    return is_text(format) || format == &ts_alignments_h5_format;
}

/* An existing output is refused here, before the sequences are read. */
static ts_status choose_output(alignment_run *self, const ts_align_options *given) {
    ts_output_target *target = &self->run->target;
    self->traces = !given->score_only;
    if (!target->name) {
        self->traces &= given->alignment || !self->run->result;
        return TS_OK;
    }
    ts_status status = ts_alignments_format(target->name, &target->format);
    if (status)
        return status;
    if (given->score_only && is_text(target->format))
        return ts_fail(TS_BAD_INPUT,
                       "%s would hold alignments, which --score-only does not compute; leave out "
                       "--score-only, or write .h5, .npy or .csv",
                       target->name);
    self->traces &= given->alignment || holds_cigars(target->format);
    return ts_comm_follow(ts_comm_rank() == 0
                              ? ts_output_examine(target->format, target->name, target->replace)
                              : TS_OK);
}

static ts_status choose_pairs(alignment_run *self, const ts_align_options *given) {
    const ts_source *first = self->run->sources, *last = first + self->run->source_count - 1;
    ts_pair_order order = {first == last ? TS_PAIRING_WITHIN : (ts_pairing)given->pairs,
                           first->sequences->sequences.count, last->sequences->sequences.count};
    if (order.pairing == TS_PAIRING_WITHIN && order.queries < 2)
        return ts_fail(TS_BAD_INPUT,
                       "%s holds one sequence, so there is no pair within it; give the targets as "
                       "a second operand",
                       first->text);
    if (order.pairing == TS_PAIRING_ZIP && order.queries != order.targets)
        return ts_fail(TS_BAD_INPUT,
                       "--pairs zip needs as many targets as queries, but %s holds %" PRId64
                       " and %s holds %" PRId64
                       "; leave it out to align each query with each target",
                       first->text, order.queries, last->text, order.targets);
    self->all = (ts_alignments){first->sequences, last->sequences, .order = order};
    ts_shape shape = ts_order_shape(&order);
    return ts_shape_validate(&shape, "the result");
}

/* Reads the operands whole, which takes time, so the options are tested first. Only the queries may
 * keep their qualities. */
static ts_status open_operands(ts_run *run, const align_arguments *arguments) {
    ts_sequence_needs needs = {ts_comm_least(ts_place_host_share()),
                               run->target.format == &ts_sam_format};
    ts_status status = ts_sequences_open(&run->sources[run->source_count++], arguments->queries,
                                         "QUERIES", run->target.name, &needs);
    needs.keeps_qualities = false;
    if (!status && arguments->targets)
        status = ts_sequences_open(&run->sources[run->source_count++], arguments->targets,
                                   "TARGETS", run->target.name, &needs);
    return status;
}

static ts_status take_request(alignment_run *self, const align_arguments *arguments) {
    ts_run *run = self->run;
    const ts_align_options *given = self->given = &arguments->options;
    if (!arguments->queries)
        return ts_fail(TS_BAD_INPUT, "QUERIES is NULL");
    if (ts_count_validate("--pairs", given->pairs, 0, TS_PAIRS_ZIP))
        return TS_BAD_INPUT;
    if (ts_run_dtype(run, TS_F64) != TS_F64)
        return ts_fail(TS_BAD_INPUT,
                       "--dtype %s: align computes exactly and gives f64; leave it out",
                       ts_dtype_name(run->options.dtype));
    if (given->pairs == TS_PAIRS_ZIP && !arguments->targets)
        return ts_fail(TS_BAD_INPUT, "--pairs zip needs two operands: queries and targets");
    ts_status status = ts_scheme_choose(run, given, &self->scheme);
    if (!status)
        status = choose_output(self, given);
    if (!status)
        status = open_operands(run, arguments);
    if (!status)
        status = choose_pairs(self, given);
    if (status)
        return status;
    if (!run->result)
        self->display = ts_display_open(&self->all, self->traces);
    return ts_scheme_fit(&self->scheme, run);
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
    ts_alignments *all = &self->all;
    self->scoring = ts_scheme_reduce(&self->scheme, all->queries->letters | all->targets->letters);
    all->has_free_ends = self->scoring.free_ends;
    all->is_protein = self->scheme.is_protein;
    all->has_fractions = self->scoring.tenths % 10 != 0;
    if (holds_cigars(run->target.format)) {
        run->target.content = all;
        run->target.content_bytes =
            ts_alignments_least_bytes(run->target.format, &all->order, self->traces);
    }
    ts_shape shape = ts_order_shape(&all->order);
    ts_shape matrix = ts_order_matrix(&all->order);
    bool has_spool = self->traces && run->target.content;
    ts_status status = ts_run_open_journal(run, &matrix, "pair", ts_order_count(&all->order));
    run->target.is_resumed &= !has_spool; /* then the output is written anew from the spools */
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

/* `resumption` is NULL without a checkpoint. */
static void run_trials(alignment_run *self, ts_aligner *aligner, ts_align_resumption *resumption) {
    ts_run *run = self->run;
    ts_score_array array;
    ts_results results = {&self->all.order, self->given, .spool = self->all.spool,
                          .display = self->display};
    if (run->result && !is_text(run->target.format)) {
        array = ts_score_array_open(results.order,
                                    run->output ? run->engine.drain.writer : &self->scores.writer,
                                    buffer_bytes(run, LARGEST_SCORE_BUFFER));
        results.array = &array;
    }
    if (run->options.check)
        results.check = ts_alignment_check_open(run, &self->all, &self->scheme,
                                                ts_aligner_needs_recheck(aligner));
    ts_alignment_sink sink = ts_results_sink(&results);
    if (resumption)
        ts_halt(ts_align_resumption_replay(resumption, aligner, &results, &sink));
    ts_trials *trials = &run->engine.trials;
    while (ts_trials_next(trials)) {
        ts_aligner_run(aligner, ts_trials_is_last(trials) ? &sink : NULL);
        if (resumption)
            ts_align_resumption_finish(resumption);
    }
    if (results.array)
        ts_score_array_close(results.array);
    if (results.check)
        ts_alignment_check_close(results.check, aligner);
    ts_results_summarise(&results, &run->record);
    ts_progress_end();
    if (self->display)
        ts_display_print(self->display, ts_run_preview(run));
}

static ts_status run_align(ts_run *run, const void *arguments) {
    alignment_run *self = run->kept = ts_calloc(1, sizeof *self);
    run->free_kept = free_run;
    self->run = run;
    ts_status status = take_request(self, arguments);
    if (status || (status = begin(self)))
        return status;
    ts_alignment_problem problem = {.queries = &self->all.queries->sequences,
                                    .targets = &self->all.targets->sequences,
                                    .order = self->all.order,
                                    .scoring = &self->scoring,
                                    .traces = self->traces,
                                    .recheck_cells =
                                        run->options.check && !self->traces ? TS_PLAIN_CELLS : 0};
    ts_aligner *aligner = NULL;
    ts_align_resumption *resumption = run->checkpoint.path ? &(ts_align_resumption){0} : NULL;
    if (resumption)
        status = ts_align_resumption_open(resumption, run, &problem, self->all.spool);
    if (!status)
        status = ts_aligner_open(&run->engine, &problem, &aligner);
    if (!status)
        run_trials(self, aligner, resumption);
    ts_aligner_close(aligner);
    return status || !run->engine.result ? status : store_scores(self);
}

ts_align_options ts_align_defaults(void) {
    return (ts_align_options){
        .common = ts_defaults(), .match = NAN, .mismatch = NAN, .gap_open = NAN, .gap_extend = NAN};
}

ts_status ts_align(ts_context *context, const ts_sequence_list *queries,
                   const ts_sequence_list *targets, const ts_align_options *options,
                   ts_array *result) {
    align_arguments arguments = {queries, targets, options ? *options : ts_align_defaults()};
    return ts_run_operation(context, &(ts_operation){"align", run_align, &arguments,
                                                     &arguments.options.common, .result = result,
                                                     .takes_checkpoint = true});
}
