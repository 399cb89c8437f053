/* Takes a round of pairs through the stages that their results need:
 *
 * 1. Score both strands, and keep the better. For a local alignment, this also finds its end.
 * 2. Find where a local alignment starts: it ends there if both sequences are read backwards.
 * 3. Trace the parts between those ends, as a global alignment.
 *
 * The end is the first cell that has the best score. So in what lies before it, every alignment of
 * that score ends there, and stage 2 finds one of them. */
#include <math.h>

#include "align/aligner/state.h"
#include "runtime/halt.h"

/* Stage 2 looks at so many more residues of the target than the score needs, and then at more. */
enum { FIRST_WINDOW = 1024, WINDOW_GROWTH = 4 };

static ts_span whole(const ts_sequences *set, int64_t index, bool is_reverse) {
    return (ts_span){ts_sequence_residues(set, index), (int32_t)ts_sequence_length(set, index),
                     is_reverse, is_reverse};
}

static ts_job first_job(const ts_aligner *self, ts_pair_index pair, bool is_reverse) {
    const ts_alignment_problem *problem = &self->problem;
    const ts_pair_order *order = &problem->order;
    ts_job job = {
        .query = whole(problem->queries, pair.query, is_reverse),
        .target = whole(problem->targets, ts_order_target(order, pair.query, pair.target), false),
        .pair = pair,
        .least = -INFINITY,
        .needs_trials = !order->hits && !self->role.has_had_trials};
    job.target.length = (int32_t)ts_pair_columns(problem, pair);
    if (order->hits)
        job.least = ts_order_hit(order, pair.query, pair.target).score;
    job.cells = (double)job.query.length * job.target.length / ts_strand_count(problem);
    return job;
}

/* Leaves a job for each pair, whose score is now known. The forward strand wins a tie. */
static void keep_better_strands(ts_job *jobs, int64_t count, int strands) {
    for (int64_t k = 0; k < count; k++) {
        const ts_job *own = jobs + k * strands;
        jobs[k] = own[strands > 1 && own[1].result.score > own[0].result.score];
        jobs[k].least = jobs[k].result.score;
        jobs[k].needs_trials = false;
        jobs[k].cells = 0;
    }
}

/* The highest score of two residues, in the scoring's units. */
static int64_t best_step(const ts_aligner *self) {
    return ts_max(self->limits.gain - 2 * self->global.extend, 1);
}

int64_t ts_local_reach(const ts_aligner *self, int64_t others, double score) {
    int64_t spare = best_step(self) * others - ts_score_in_units(&self->global, score);
    return self->global.extend ? others + ts_max(spare, 0) / self->global.extend
                               : TS_LONGEST_SEQUENCE;
}

/* Gives a job the last residues before its alignment's end. */
static void take_before_end(const ts_aligner *self, ts_job *job, int64_t rows, int64_t columns) {
    ts_job first = first_job(self, job->pair, job->query.is_complemented);
    job->query = ts_span_part(first.query, (ts_range){job->query_end - rows, rows});
    job->target = ts_span_part(first.target, (ts_range){job->target_end - columns, columns});
    job->is_done = false;
}

/* The window has every row that its columns can be aligned with. So the first that holds the whole
 * score also holds the start that the whole matrix would give. */
static void open_window(const ts_aligner *self, ts_job *job, int64_t columns) {
    columns =
        ts_min(ts_min(columns, job->target_end), ts_local_reach(self, job->query_end, job->least));
    take_before_end(self, job, ts_min(job->query_end, ts_local_reach(self, columns, job->least)),
                    columns);
    job->query.is_reversed ^= true;
    job->target.is_reversed ^= true;
}

static void find_starts(ts_aligner *self, ts_job *jobs, int64_t count) {
    const ts_stage stage = {self->problem.scoring, .rivals = 1};
    for (ts_job *job = jobs; job < jobs + count; job++) {
        job->query_end = job->least > 0 ? job->result.row : 0;
        job->target_end = job->least > 0 ? job->result.column : 0;
        int64_t steps = ts_score_in_units(stage.scoring, job->least) / best_step(self);
        open_window(self, job, 2 * steps + FIRST_WINDOW);
    }
    for (bool is_missing = true; is_missing;) {
        ts_jobs_run(self, jobs, count, &stage);
        if (ts_aligner_stops(self))
            return;
        is_missing = false;
        for (ts_job *job = jobs; job < jobs + count; job++) {
            int64_t columns = job->target.length;
            if (job->result.score >= job->least)
                continue;
            open_window(self, job, WINDOW_GROWTH * columns);
            job->is_done =
                job->target.length == columns; /* only after a fault, which --check finds */
            is_missing |= !job->is_done;
        }
    }
    for (ts_job *job = jobs; job < jobs + count; job++)
        take_before_end(self, job, job->result.row, job->result.column);
}

static void run_round(ts_aligner *self) {
    const ts_alignment_problem *problem = &self->problem;
    ts_round *round = &self->round;
    ts_job *jobs = round->lists[0];
    int64_t count = round->count;
    int strands = ts_strand_count(problem);
    *round = (ts_round){
        {round->lists[1], jobs}, round->pairs, round->aligned, .capacity = round->capacity};
    ts_batches_release(self, jobs, round->capacity * strands);
#pragma omp parallel for if (ts_aligner_spreads(self, count))
    for (int64_t k = 0; k < count * strands; k++)
        jobs[k] = first_job(self, round->pairs[k / strands], k % strands);

    bool finds_ends = problem->traces && problem->scoring->is_local;
    if (finds_ends || strands > 1) {
        ts_jobs_run(self, jobs, count * strands, &(ts_stage){problem->scoring, .rivals = strands});
        if (ts_aligner_stops(self))
            return;
        keep_better_strands(jobs, count, strands);
        for (int64_t k = 0; problem->traces && k < count; k++)
            jobs[k].is_done = false;
    }
    if (finds_ends)
        find_starts(self, jobs, count);
    if (!ts_aligner_stops(self))
        ts_jobs_run(self, jobs, count,
                    &(ts_stage){problem->traces ? &self->global : problem->scoring,
                                .traces = problem->traces, .delivers = true, .rivals = 1});
}

void ts_rounds_add(ts_aligner *self, ts_pair_index first, int64_t count) {
    ts_round *round = &self->round;
    bool is_zip = self->problem.order.pairing == TS_PAIRING_ZIP,
         counts = isfinite(self->most_cells);
    for (int64_t k = 0; k < count; k++) {
        ts_pair_index pair = {first.query + (is_zip ? k : 0), first.target + k};
        round->pairs[round->count++] = pair;
        if (counts)
            round->cells += (double)ts_pair_cells(&self->problem, pair);
        if (round->count < round->capacity && round->cells <= self->most_cells)
            continue;
        run_round(self);
        if (ts_halted())
            return;
    }
}

void ts_rounds_finish(ts_aligner *self) {
    if (self->round.count > 0)
        run_round(self);
    ts_batches_finish(self);
}
