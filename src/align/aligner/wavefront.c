/* Aligns one pair in tiles, on one rank or pipelined over all ranks. See wavefront_plan.h. */
#include <math.h>
#include <stdlib.h>

#include "align/aligner/stripe.h"
#include "patterns/partition.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

ts_wavefront_task ts_wavefront_task_of(const ts_aligner *self, int64_t rows, int64_t columns,
                                       int team, bool traces) {
    return (ts_wavefront_task){rows, columns, team,
                               ts_score_span(self->limits, rows, columns) > TS_SPAN_32, traces};
}

ts_status ts_wavefront_require_exact(const ts_aligner *self, ts_pair_index pair) {
    const ts_scoring *scoring = self->problem.scoring;
    int64_t rows = ts_pair_rows(&self->problem, pair);
    int64_t columns = ts_pair_columns(&self->problem, pair);
    double largest = fmax((double)ts_score_span(self->limits, rows, columns),
                          (double)scoring->extend * (double)(rows + columns));
    if (largest * scoring->tenths < 0x1p53)
        return TS_OK;
    return ts_fail(TS_BAD_INPUT,
                   "%s could score more than f64 holds exactly; give smaller scores and gap costs",
                   ts_pair_text(&self->problem, pair).text);
}

void ts_wavefront_open_links(ts_aligner *self, ts_status *status) {
    if (self->shares.joint_count == 0 && !ts_aligner_needs_recheck(self) && !self->may_join_hits)
        return;
    const ts_sequences *targets = self->problem.targets;
    int64_t longest = 0;
    for (int64_t target = 0; target < targets->count; target++)
        longest = ts_max(longest, ts_sequence_length(targets, target));
    int64_t bytes = ts_edge_bytes(longest, true);
    int rank = ts_comm_rank();
    self->links = ts_links_make();
    if (rank > 0)
        ts_links_expect(&self->links, TS_CHANNEL_RECEIVE, rank - 1, bytes);
    if (rank + 1 < ts_comm_size())
        ts_links_expect(&self->links, TS_CHANNEL_SEND, rank + 1, bytes);
    ts_links_open(&self->links, self->engine, status);
}

static void sweep_chunk(const ts_stripe *self, int64_t index, ts_range columns, void *bottom) {
    const ts_alignment_tile *stripe = &self->stripe;
    const ts_wavefront_plan *plan = &self->plan;
    bool ends = ts_range_end(columns) == stripe->columns.count;
    ts_tile_edges edges = {.right = ends ? NULL : ts_stripe_at(self, plan->sides[index % 2], 0)};
    const char *left = ts_stripe_at(self, plan->sides[(index + 1) % 2], 0);
    if (plan->levels) {
        edges = ts_stripe_lines(self, stripe, 0, columns.start);
        left = (char *)edges.column_lines -
               (index ? ts_edge_bytes(stripe->rows.count, stripe->is_wide) : 0);
    }
    edges.bottom = bottom;
    edges.halt = ts_halt_flag();
    if (stripe->scoring->is_local || (ends && self->place == self->last))
        edges.result = (ts_pair_result *)ts_stripe_at(self, plan->scalars, 0);
    ts_alignment_tile tile = ts_stripe_part(self, stripe, (ts_range){0, stripe->rows.count},
                                            columns, stripe->top, index ? left : NULL);
    self->aligner->kernels->sweep(self->aligner->engine->device->compute, &tile, &edges);
}

/* Waits for a chunk's last row, and looks in it for the start of the speculative traceback.
 * Adjacent cells have similar scores, so a sample of them is enough. */
static void seek_peak(ts_stripe *self, ts_range columns, const char *row) {
    const ts_aligner *aligner = self->aligner;
    const ts_device *device = aligner->engine->device;
    int64_t cell = ts_edge_bytes(1, self->task.is_wide);
    int64_t stride =
        ts_max(TS_TILE_GRAIN / 4, ts_ceil_div(columns.count, aligner->staging_bytes / cell));
    int64_t count = ts_ceil_div(columns.count, stride);
    device->backend->copy(device->compute,
                          &(ts_copy){aligner->staging, row, cell, count, cell, stride * cell});
    ts_engine_await(aligner->engine, device->compute, TS_PHASE_COMPUTE);
    for (int64_t k = 0; k < count; k++)
        ts_speculation_consider(&self->speculation, &self->stripe, columns.start + k * stride + 1,
                                aligner->staging + k * cell);
}

static void take_result(ts_stripe *self) {
    ts_pair_result own;
    ts_aligner_download(self->aligner, &own, ts_stripe_at(self, self->plan.scalars, 0), sizeof own);
    if (!self->stripe.scoring->is_local || ts_peak_outranks(own, self->result))
        self->result = own;
}

/* Collective in a team. */
static ts_pair_result share_result(ts_stripe *self) {
    if (!self->stripe.scoring->is_local) {
        if (self->place == self->last)
            take_result(self);
        ts_stripe_broadcast(self, self->last, &self->result.score, sizeof self->result.score);
        return self->result;
    }
    ts_pair_result best = {0};
    for (int place = 0; place <= self->last; place++) {
        ts_pair_result peak = self->result;
        ts_stripe_broadcast(self, place, &peak, sizeof peak);
        best = ts_peak_outranks(peak, best) ? peak : best;
    }
    return best;
}

/* A chunk's last row travels while the next is swept, so there is room for two. */
static void sweep_stripe(ts_stripe *self, double job_cells) {
    ts_aligner *aligner = self->aligner;
    const ts_wavefront_plan *plan = &self->plan;
    ts_range whole = self->stripe.columns;
    ts_channel *from = NULL, *to = NULL;
    if (self->place > 0)
        from = aligner->links.channels[TS_CHANNEL_RECEIVE][self->place - 1];
    if (self->place < self->last)
        to = aligner->links.channels[TS_CHANNEL_SEND][self->place + 1];
    int64_t chunks = ts_ceil_div(whole.count, plan->chunk), sent[2] = {0, 0};
    int64_t *received = ts_calloc(chunks, sizeof *received);
    for (int64_t index = 0; from && index < chunks; index++) {
        ts_range columns = ts_range_piece(whole, plan->chunk, index);
        received[index] = ts_channel_post(from, ts_stripe_at(self, plan->top, columns.start),
                                          ts_edge_bytes(columns.count, self->task.is_wide));
    }
    for (int64_t index = 0; index < chunks; index++) {
        ts_range columns = ts_range_piece(whole, plan->chunk, index);
        char *bottom = to ? ts_stripe_at(self, plan->bottom, index % 2 * plan->chunk) : NULL;
        if (from)
            ts_channel_wait(from, received[index]);
        if (to)
            ts_channel_wait(to, sent[index % 2]);
        if (!ts_halted())
            sweep_chunk(self, index, columns, bottom);
        if (ts_stripe_speculates(self))
            seek_peak(self, columns, bottom);
        else
            ts_engine_await(aligner->engine, aligner->engine->device->compute, TS_PHASE_COMPUTE);
        if (to)
            sent[index % 2] =
                ts_channel_post(to, bottom, ts_edge_bytes(columns.count, self->task.is_wide));
        if (self->stripe.scoring->is_local)
            take_result(self);
        double cells = (double)self->stripe.rows.count * (double)columns.count;
        aligner->cells_computed += cells;
        ts_aligner_advance(aligner,
                           job_cells * cells / (double)(self->task.rows * self->task.columns));
    }
    ts_transport_finish(aligner->engine->transport);
    free(received);
}

void ts_wavefront_align(ts_aligner *aligner, ts_job *job, const ts_stage *stage) {
    int team = ts_aligner_team(aligner);
    ts_stripe self = {.aligner = aligner,
                      .task = ts_wavefront_task_of(aligner, job->query.length, job->target.length,
                                                   team, stage->traces),
                      .place = team > 1 ? ts_comm_rank() : 0};
    self.plan = ts_wavefront_plan_make(aligner->kernels, &self.task, aligner->work_budget);
    if (!ts_aligner_reserve(aligner, self.plan.bytes))
        return;
    ts_range whole = {0, self.task.rows};
    ts_range rows = ts_partition(whole, self.plan.granule, self.task.team, self.place);
    self.last = ts_partition_owner(whole, self.plan.granule, self.task.team, whole.count - 1);
    char *query = ts_stripe_at(&self, self.plan.query, 0),
         *target = ts_stripe_at(&self, self.plan.target, 0);
    self.stripe =
        (ts_alignment_tile){.scoring = stage->scoring,
                            .is_wide = self.task.is_wide,
                            .query_length = self.task.rows,
                            .target_length = self.task.columns,
                            .rows = rows,
                            .columns = {0, self.task.columns},
                            .query = (uint8_t *)query,
                            .target = (uint8_t *)target,
                            .top = self.place ? ts_stripe_at(&self, self.plan.top, 0) : NULL,
                            .work = ts_stripe_at(&self, self.plan.work, 0)};
    if (rows.count) {
        ts_aligner_upload_span(aligner, query, ts_span_part(job->query, rows));
        ts_aligner_upload_span(aligner, target, job->target);
        sweep_stripe(&self, job->cells);
    }
    job->result = share_result(&self);
    job->is_done = true;
    if (!ts_aligner_stops(aligner) && stage->traces)
        ts_stripe_write_cigar(&self, job);
}
