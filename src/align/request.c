#include "align/request.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "align/operands.h"
#include "core/parse.h"
#include "runtime/comm.h"
#include "runtime/log.h"

bool ts_format_holds_cigars(const ts_format *format) {
    return ts_alignments_are_text(format) || format == &ts_alignments_h5_format;
}

/* An existing output is refused here, before the sequences are read. */
static ts_status choose_output(ts_align_request *self, ts_run *run, const ts_align_options *given) {
    ts_output_target *target = &run->target;
    self->traces = !given->score_only;
    if (!target->name) {
        self->traces &= given->alignment || !run->result;
        return TS_OK;
    }
    ts_status status = ts_alignments_format(target->name, &target->format);
    if (status)
        return status;
    if (given->score_only && ts_alignments_are_text(target->format))
        return ts_fail(TS_BAD_INPUT,
                       "%s would hold alignments, which --score-only does not compute; leave out "
                       "--score-only, or write .h5, .npy or .csv",
                       target->name);
    self->traces &= given->alignment || ts_format_holds_cigars(target->format);
    return ts_comm_follow(ts_comm_rank() == 0
                              ? ts_output_examine(target->format, target->name, target->replace)
                              : TS_OK);
}

/* With one operand, every sequence is a query against all the others. */
static ts_status choose_hits(ts_align_request *self, const ts_run *run, int64_t top, int64_t room) {
    bool is_one_set = self->scored.pairing == TS_PAIRING_WITHIN;
    ts_hits *hits = &self->hits;
    self->scored.pairing = TS_PAIRING_ALL;
    *hits = (ts_hits){self->scored.queries, ts_min(top, self->scored.targets - is_one_set),
                      .skips_self = is_one_set};
    if (ts_hits_bytes(hits) > room / 2)
        return ts_fail(TS_BAD_INPUT,
                       "--top %" PRId64 ": every rank keeps the hits of all %" PRId64
                       " queries, which need %s, and it has %s for them; lower --top, or split the "
                       "queries",
                       top, hits->queries, ts_text_bytes(ts_hits_bytes(hits)).text,
                       ts_text_bytes(room / 2).text);
    hits->table = ts_calloc(ts_hits_bytes(hits), 1);
    ts_hits_clear(hits);
    self->all.order = (ts_pair_order){TS_PAIRING_ALL, hits->queries, hits->count, hits->table,
                                      run->result ? top - hits->count : 0};
    return TS_OK;
}

static ts_status choose_pairs(ts_align_request *self, const ts_run *run,
                              const ts_align_options *given, int64_t room) {
    const ts_source *first = run->sources, *last = first + run->source_count - 1;
    ts_pair_order order = {first == last ? TS_PAIRING_WITHIN : (ts_pairing)given->pairs,
                           first->sequences->sequences.count,
                           .targets = last->sequences->sequences.count};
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
    self->scored = order;
    ts_shape shape = ts_order_shape(&order);
    ts_status status =
        ts_shape_validate(&shape, given->top == TS_UNSET ? "the result" : "the search");
    return status || given->top == TS_UNSET ? status : choose_hits(self, run, given->top, room);
}

/* Reading takes time, so the options are tested first. Only the queries may keep their qualities.
 * *room is a rank's memory, and gets what is left of it. */
static ts_status open_operands(ts_run *run, const ts_align_arguments *arguments, int64_t *room) {
    ts_sequence_needs needs = {*room, .keeps_qualities = run->target.format == &ts_sam_format};
    ts_status status = ts_sequences_open(&run->sources[run->source_count++], arguments->queries,
                                         "QUERIES", run->target.name, &needs);
    needs.keeps_qualities = false;
    if (!status && arguments->targets)
        status = ts_sequences_open(&run->sources[run->source_count++], arguments->targets,
                                   "TARGETS", run->target.name, &needs);
    *room = needs.room;
    return status;
}

static ts_status validate(const ts_run *run, const ts_align_arguments *arguments) {
    const ts_align_options *given = &arguments->options;
    if (!arguments->queries)
        return ts_fail(TS_BAD_INPUT, "QUERIES is NULL");
    if (ts_count_validate("--pairs", given->pairs, 0, TS_PAIRS_ZIP) ||
        ts_count_validate("--strands", given->strands, 0, TS_STRANDS_BOTH) ||
        ts_optional_count_validate("--top", given->top, 1, TS_MOST_HITS))
        return TS_BAD_INPUT;
    if (ts_run_dtype(run, TS_F64) != TS_F64)
        return ts_fail(TS_BAD_INPUT,
                       "--dtype %s: align computes exactly and gives f64; leave it out",
                       ts_dtype_name(run->options.dtype));
    if (given->pairs == TS_PAIRS_ZIP && !arguments->targets)
        return ts_fail(TS_BAD_INPUT, "--pairs zip needs two operands: queries and targets");
    if (given->pairs == TS_PAIRS_ZIP && given->top != TS_UNSET)
        return ts_fail(TS_BAD_INPUT,
                       "--pairs zip gives each query one target, so --top has none to "
                       "choose from; leave out one of them");
    return TS_OK;
}

/* Assemblies mark their gaps with such runs. */
static bool has_run_of_n(const ts_sequence_set *set) {
    uint8_t run[10];
    memset(run, ts_residue_code('N'), sizeof run);
    bool has_run = set->letters >> *run & 1 &&
                   memmem(set->sequences.residues, ts_sequence_set_residues(set), run, sizeof run);
    ts_sequence_set_let_go(set);
    return has_run;
}

static void describe_scores(ts_align_request *self, const ts_run *run) {
    ts_alignments *all = &self->all;
    ts_residue_set letters = all->queries->letters | all->targets->letters;
    if (self->scheme.both_strands)
        letters |= ts_residues_complemented(all->queries->letters);
    self->scoring = ts_scheme_reduce(&self->scheme, letters);
    all->has_free_ends = self->scoring.free_ends;
    all->is_local = self->scoring.is_local;
    all->strands = self->scheme.both_strands ? 2 : 1;
    all->is_protein = self->scheme.is_protein;
    all->has_fractions = self->scoring.tenths % 10 != 0;
    /* BLAST's parameters are for scores in which N matches nothing. */
    if (ts_comm_any(ts_comm_rank() == 0 && all->is_local && !all->is_protein &&
                    !self->scheme.matrix_name && has_run_of_n(all->queries) &&
                    has_run_of_n(all->targets))) {
        ts_log_warning(
            "the queries and the targets have runs of N, which match each other like any "
            "bases, so no E-values or bit scores are given; --matrix ednafull scores them as "
            "unknown");
        return;
    }
    all->statistics = ts_scheme_statistics(&self->scheme);
    if (run->target.format == &ts_m8_format && !ts_statistics_are_known(all->statistics))
        ts_log_warning("%s will have nan for E-values and bit scores, as this scoring has no "
                       "published parameters; it would have them with %s%s",
                       run->target.name, all->is_local ? "" : "--local ",
                       ts_scheme_advice(&self->scheme).text);
}

ts_status ts_align_request_take(ts_align_request *request, ts_run *run,
                                const ts_align_arguments *arguments) {
    const ts_align_options *given = &arguments->options;
    int64_t room = ts_comm_least(ts_place_host_share());
    ts_status status = validate(run, arguments);
    if (!status)
        status = ts_scheme_choose(run, given, &request->scheme);
    if (!status)
        status = choose_output(request, run, given);
    if (!status)
        status = open_operands(run, arguments, &room);
    if (!status)
        status = choose_pairs(request, run, given, room);
    if (status)
        return status;
    if (!run->result)
        request->display = ts_display_open(&request->all, request->traces);
    status = ts_scheme_fit(&request->scheme, run);
    if (!status)
        describe_scores(request, run);
    return status;
}

void ts_align_request_free(ts_align_request *request, ts_run *run) {
    ts_alignment_spool_close(request->all.spool);
    ts_display_close(request->display);
    free(request->hits.table);
    for (int s = 0; s < run->source_count; s++)
        ts_sequences_close(&run->sources[s]);
}
