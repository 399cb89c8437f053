/* Chooses the way in which each job is computed: in a batch, in a band, or as a wavefront. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "align/aligner/state.h"
#include "runtime/halt.h"

/* In a batch, a band costs as much as one with so many more diagonals would, and a cell with a
 * traceback so many times as much as one without. */
enum { BATCH_OVERHEAD = 768, TRACING_COST = 3 };

void ts_job_take_cigar(ts_job *job, ts_traceback *traceback, char *text, int64_t room) {
    ts_traceback_finish(traceback, text + room);
    job->result.written = traceback->written;
    memmove(text, text + room - traceback->written, traceback->written);
    job->cigar = ts_realloc(text, traceback->written, 1);
}

static ts_range part_of(const ts_sequences *set, int64_t index, ts_span span) {
    return (ts_range){span.residues - ts_sequence_residues(set, index), span.length};
}

ts_alignment ts_job_alignment(const ts_aligner *self, ts_job *job, const ts_stage *stage,
                              const char *cigar) {
    const ts_alignment_problem *problem = &self->problem;
    int64_t target = ts_order_target(&problem->order, job->pair.query, job->pair.target);
    ts_alignment aligned = {.query = job->pair.query,
                            .target = target,
                            .score = job->result.score,
                            .column = job->pair.target,
                            .query_part = part_of(problem->queries, job->pair.query, job->query),
                            .target_part = part_of(problem->targets, target, job->target),
                            .is_reverse = job->query.is_complemented};
    if (stage->traces && cigar) {
        aligned.cigar = cigar;
        aligned.cigar_bytes = job->result.written;
    } else if (stage->traces) { /* an empty sequence aligns as one gap, and two as nothing */
        ts_traceback traceback = {.row = job->query.length, .column = job->target.length};
        ts_traceback_finish(&traceback, job->gap + sizeof job->gap);
        aligned.cigar = job->gap + sizeof job->gap - traceback.written;
        aligned.cigar_bytes = traceback.written;
    }
    return aligned;
}

static bool is_empty(const ts_job *job) {
    return job->query.length == 0 || job->target.length == 0;
}

/* Puts the job in batches with that band, if it is for them. */
static void admit(const ts_aligner *self, ts_job *job, ts_range band, bool traces) {
    job->band = band;
    job->needs = ts_batches_admit(self, job->query.length, job->target.length, band.count, traces);
    job->is_batched = job->needs.tasks > 0 && !self->role.ranks;
}

static void share_least(ts_job *jobs, int64_t count, int rivals) {
    for (int64_t k = 0; rivals > 1 && k < count; k += 2)
        jobs[k].least = jobs[k + 1].least = fmax(jobs[k].least, jobs[k + 1].least);
}

/* Batches a job's trial with that margin, if it and those before it cost little beside the band
 * that is proven so far. Returns the cost of that band, or 0. A job that is too large for a batch
 * is left to the trials of banded.c, unless its trial is too thin for a tile. */
static double choose_trial(const ts_aligner *self, ts_job *job, const ts_stage *stage,
                           int64_t margin) {
    job->is_batched = false;
    if (job->is_done || !job->needs_trials || is_empty(job))
        return 0;
    ts_band_matrix matrix = ts_job_matrix(self, job, stage);
    ts_range proven = ts_band_proven(&matrix, job->least);
    double cost = 0,
           at_stake = ts_band_cells(&matrix, proven, 0) * (stage->traces ? TRACING_COST : 1);
    for (int64_t tried = TS_LEAST_MARGIN; tried <= margin; tried *= TS_TRIAL_GROWTH)
        cost += ts_band_cells(&matrix, ts_band_trial(&matrix, tried), BATCH_OVERHEAD);
    if (cost * TS_TRIAL_SHARE > at_stake)
        return 0;
    ts_range trial = ts_band_trial(&matrix, margin);
    admit(self, job, proven, false);
    if (job->is_batched || trial.count <= self->kernels->widest_thin_pair)
        admit(self, job, trial, false);
    return job->is_batched ? at_stake : 0;
}

/* However few its pairs, a batch of narrow bands takes as long as its longest does alone. In a
 * batch that is about twice as long as in a tile. */
static double least_cost(const ts_aligner *self, const ts_job *jobs, int64_t count) {
    int64_t rows = 0, residues = 0;
    for (const ts_job *job = jobs; job < jobs + count; job++) {
        rows = job->is_batched ? ts_max(rows, job->query.length) : rows;
        residues += job->is_batched ? (int64_t)job->query.length + job->target.length : 0;
    }
    return 2 * (double)(rows * self->kernels->band_overhead) *
           (double)ts_ceil_div(residues, self->batches[0].slot.in.bytes);
}

static void run_trials(ts_aligner *self, ts_job *jobs, int64_t count, const ts_stage *stage) {
    const ts_stage trial = {stage->scoring, .is_trial = true, .rivals = stage->rivals};
    double spent = 0;
    for (int64_t margin = TS_LEAST_MARGIN; !ts_halted(); margin *= TS_TRIAL_GROWTH) {
        double at_stake = 0;
#pragma omp parallel for reduction(+ : at_stake) if (ts_aligner_spreads(self, count))
        for (int64_t k = 0; k < count; k++)
            at_stake += choose_trial(self, &jobs[k], stage, margin);
        spent += least_cost(self, jobs, count);
        if (at_stake == 0 || spent * TS_TRIAL_SHARE > at_stake)
            return;
        ts_batches_run(self, jobs, count, &trial);
        ts_batches_finish(self);
        for (ts_job *job = jobs; job < jobs + count; job++)
            job->least = job->is_batched ? fmax(job->least, job->result.score) : job->least;
        share_least(jobs, count, stage->rivals);
        for (ts_job *job = jobs; job < jobs + count; job++) {
            ts_band_matrix matrix = ts_job_matrix(self, job, stage);
            if (!job->is_batched || stage->traces)
                continue;
            job->is_done = ts_band_holds(job->band, ts_band_proven(&matrix, job->least));
            self->cells_done += job->is_done ? job->cells : 0;
        }
    }
}

/* The trials of a job's later rival may spare it most of its work. */
static void run_long(ts_aligner *self, ts_job *job, ts_job *rival, const ts_stage *stage) {
    double cells_after = self->cells_done + job->cells / ts_aligner_team(self);
    ts_banded_try(self, job, stage);
    if (rival && !rival->is_batched) {
        rival->least = fmax(rival->least, job->least);
        ts_banded_try(self, rival, stage);
        job->least = rival->least;
    }
    ts_banded_align(self, job, stage);
    self->role.has_given_up = self->role.ranks && !self->role.is_together && !job->is_done;
    if (!ts_aligner_stops(self) && !job->is_done)
        ts_wavefront_align(self, job, stage);
    if (stage->delivers && !ts_aligner_stops(self)) {
        ts_alignment aligned = ts_job_alignment(self, job, stage, job->cigar);
        self->sink->put_pair(self->sink->context, &aligned);
    }
    free(job->cigar);
    job->cigar = NULL;
    ts_aligner_advance(self, self->role.has_given_up ? 0 : fmax(cells_after - self->cells_done, 0));
}

void ts_jobs_run(ts_aligner *self, ts_job *jobs, int64_t count, const ts_stage *stage) {
    if (self->longest > TS_TRIAL_SHARE * BATCH_OVERHEAD / TRACING_COST)
        run_trials(self, jobs, count, stage);
    bool has_long = false;
#pragma omp parallel for reduction(|| : has_long) if (ts_aligner_spreads(self, count))
    for (int64_t k = 0; k < count; k++) {
        ts_job *job = &jobs[k];
        ts_band_matrix matrix = ts_job_matrix(self, job, stage);
        int64_t residues = matrix.rows + matrix.columns;
        job->is_batched = false;
        if (is_empty(job) && !job->is_done)
            job->result = (ts_pair_result){
                .score = ts_final_score(stage->scoring, ts_border_best(stage->scoring, residues),
                                        residues)};
        job->is_done |= is_empty(job);
        if (!job->is_done)
            admit(self, job, ts_band_proven(&matrix, job->least), stage->traces);
        has_long = has_long || !(job->is_done || job->is_batched);
    }
    for (int64_t first = 0, end; first < count && !ts_aligner_stops(self); first = end + 1) {
        for (end = has_long ? first : count;
             end < count && (jobs[end].is_done || jobs[end].is_batched);)
            end++;
        ts_batches_run(self, jobs + first, end - first, stage);
        if (end == count)
            break;
        ts_batches_finish(self);
        run_long(self, &jobs[end], end % stage->rivals + 1 < stage->rivals ? &jobs[end + 1] : NULL,
                 stage);
    }
    if (!stage->delivers)
        ts_batches_finish(self);
}
