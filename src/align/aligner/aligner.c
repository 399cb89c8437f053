#include "align/aligner/state.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/comm.h"
#include "runtime/halt.h"

static void drop_pair(void *context, const ts_alignment *pair) {
    (void)context, (void)pair;
}

static void drop_scores(void *context, ts_range queries, ts_range targets, const double *scores) {
    (void)context, (void)queries, (void)targets, (void)scores;
}

const ts_alignment_sink ts_sink_nowhere = {.put_pair = drop_pair, .put_scores = drop_scores};

static ts_scoring transpose(const ts_scoring *scoring) {
    ts_scoring transposed = *scoring;
    for (int query = 0; query < TS_RESIDUES; query++)
        for (int target = 0; target < TS_RESIDUES; target++)
            transposed.score[target][query] = scoring->score[query][target];
    return transposed;
}

/* The record's method is the one that aligns the largest pair. */
static const char *method_of(const ts_aligner *self) {
    ts_pair_index largest = self->shares.largest;
    int64_t rows = ts_pair_rows(&self->problem, largest);
    int64_t columns = ts_pair_columns(&self->problem, largest);
    bool is_batched = ts_max(rows, columns) <= self->longest_in_grid ||
                      (self->shares.joint_count == 0 &&
                       (rows * columns == 0 ||
                        ts_batches_admit(self, rows, columns, 0, self->problem.traces).tasks > 0));
    return is_batched ? "batches" : "wavefront";
}

static json_t *describe(const ts_aligner *self) {
    ts_pair_index largest = self->shares.largest;
    ts_shape sides = {
        2, {ts_pair_rows(&self->problem, largest), ts_pair_columns(&self->problem, largest)}};
    int64_t at_once = ts_wavefront_rows_at_once(self->kernels);
    json_t *ramps = json_array();
    for (int64_t rows = TS_TILE_GRAIN; rows < 2 * at_once; rows *= 2)
        json_array_append_new(ramps, json_integer(self->kernels->ramp_columns(rows)));
    return json_pack("{s:o, s:b, s:[I, I, I], s:I, s:o}", "largest", ts_json_shape(&sides),
                     "traces", self->problem.traces, "span", (json_int_t)self->limits.gain,
                     (json_int_t)self->limits.drift, (json_int_t)-self->limits.floor,
                     "rows_at_once", (json_int_t)at_once, "ramps", ramps);
}

static double cells_between_pauses(const ts_device *device) {
    return device->backend->is_host ? 0x1p32 * device->threads : 0x1p43;
}

void ts_aligner_turn_to(ts_aligner *self, const ts_alignment_problem *problem) {
    ts_shares_free(&self->shares);
    self->problem = *problem;
    self->problem.keeps_pairs_whole |= problem->order.hits && !self->may_join_hits;
    self->shares = ts_shares_make(&self->problem, ts_comm_size(), ts_comm_rank());
}

ts_status ts_aligner_open(ts_engine *engine, const ts_alignment_problem *problem,
                          ts_aligner **opened) {
    ts_aligner *self = *opened = ts_calloc(1, sizeof *self);
    self->engine = engine;
    self->kernels = engine->device->backend->alignment;
    self->global = *problem->scoring;
    self->global.is_local = false;
    self->transposed = transpose(problem->scoring);
    self->limits = ts_scoring_limits(problem->scoring);
    ts_aligner_turn_to(self, problem);
    self->most_cells = problem->finished ? cells_between_pauses(engine->device) : INFINITY;
    ts_status status = ts_aligner_allocate(self);
    ts_wavefront_open_links(self, &status);
    status = ts_comm_agree(status);
    ts_record *record = engine->trials.record;
    record->method = method_of(self);
    record->unit = "GCUPS";
    record->work = self->shares.cells_left * ts_strand_count(problem);
    double cells = self->shares.cells * ts_strand_count(problem);
    json_object_set_new(
        record->result, "pairs",
        json_integer(self->shares.pairs - (problem->skips_self ? problem->order.queries : 0)));
    json_object_set_new(record->result, "cells",
                        cells < 0x1p53 ? json_integer((json_int_t)cells) : json_real(cells));
    record->plan = describe(self);
    return status;
}

void ts_aligner_pause_at(const ts_aligner *self, ts_aligner_pause pause) {
    if (self->sink->pause)
        self->sink->pause(self->sink->context, pause);
}

void ts_aligner_advance(ts_aligner *self, double cells) {
    self->cells_done += cells;
    ts_sequences_let_go(self->problem.queries);
    ts_sequences_let_go(self->problem.targets);
    ts_trials_progress(&self->engine->trials,
                       fmin(self->cells_done / fmax(self->shares.own_cells, 1), 1));
    if (!self->role.ranks)
        ts_aligner_pause_at(self, TS_PAUSE_ALONE);
}

void ts_aligner_broadcast(const ts_aligner *self, int rank, void *data, int64_t bytes) {
    const int64_t most = 1 << 30;
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    for (int64_t done = 0; done < bytes; done += most)
        ts_comm_broadcast_from(rank, (char *)data + done, (int)ts_min(bytes - done, most));
    ts_transport_count(self->engine->transport, rank == ts_comm_rank() ? 0 : bytes);
    ts_clock_enter(before);
}

int ts_aligner_team(const ts_aligner *self) {
    return self->role.is_together ? ts_comm_size() : 1;
}

bool ts_aligner_stops(const ts_aligner *self) {
    return self->role.is_together ? ts_halt_agree() != TS_OK
                                  : ts_halted() || self->role.has_given_up;
}

/* On the CPU, the threads are busy with the batch before. */
bool ts_aligner_spreads(const ts_aligner *self, int64_t count) {
    return !self->engine->device->backend->is_host && count >= 4096;
}

static void align_in_order(ts_aligner *self) {
    const ts_shares *shares = &self->shares;
    ts_range own = ts_shares_queries(shares, &self->problem);
    for (int64_t query = own.start, count; query < ts_range_end(own) && !ts_halted();
         query += count) {
        ts_range targets = ts_shares_targets(shares, &self->problem, query);
        /* Queries of one target each go together, as far as none of them is skipped. */
        int64_t end =
            ts_min(ts_range_end(ts_region_at(&shares->skipped, query)->rows), shares->end.query);
        count = self->problem.order.pairing == TS_PAIRING_ZIP && targets.count
                    ? ts_max(end - query, 1)
                    : 1;
        TS_EACH_TARGET_RUN (run, shares, &self->problem, query, targets)
            ts_rounds_add(self, (ts_pair_index){query, run.start}, run.count * count);
    }
    ts_rounds_finish(self);
}

void ts_aligner_run(ts_aligner *self, const ts_alignment_sink *sink) {
    ts_phase before = ts_clock_enter(TS_PHASE_COMPUTE);
    self->sink = sink ? sink : &ts_sink_nowhere;
    self->cells_done = 0;
    self->cells_computed = self->problem.order.hits ? self->cells_computed : 0;
    ts_joint_align_all(self);
    (self->longest_in_grid && !self->problem.order.hits ? ts_grids_score : align_in_order)(self);
    ts_clock_enter(before);
}

double ts_aligner_computed_cells(const ts_aligner *self) {
    double cells = self->cells_computed;
    ts_group_combine(ts_comm_world(), TS_COMBINE_SUM, &cells, 1);
    return cells;
}

bool ts_aligner_owns(const ts_aligner *self, int64_t query, int64_t column) {
    return ts_shares_owns(&self->shares, (ts_pair_index){query, column});
}

bool ts_aligner_needs_recheck(const ts_aligner *self) {
    const ts_alignment_problem *problem = &self->problem;
    return !problem->traces && problem->recheck_cells > 0 &&
           ts_pair_cells(problem, self->shares.largest) > problem->recheck_cells;
}

void ts_aligner_recheck(ts_aligner *self, const ts_alignment_sink *sink) {
    if (!ts_aligner_needs_recheck(self))
        return;
    self->problem.traces = true;
    ts_joint_align(self, self->shares.largest, sink);
    self->problem.traces = false;
}

void ts_aligner_close(ts_aligner *self) {
    if (!self)
        return;
    ts_links_free(&self->links);
    ts_shares_free(&self->shares);
    free(self);
}
