/* Computes jobs in batches. A slot's input has the pairs from its start and their residues from its
 * end, and its output likewise the results and their text. */
#include <stdlib.h>

#include "align/aligner/state.h"
#include "runtime/halt.h"

/* A sequence of this length is packed once, however many of a batch's jobs have it. */
enum { SHORTEST_SHARED = 1024, REMEMBERED_BITS = 10 };

int64_t ts_batch_in_bytes(int64_t rows, int64_t columns) {
    return (int64_t)sizeof(ts_alignment_pair) + rows + columns;
}

int64_t ts_batch_out_bytes(int64_t rows, int64_t columns, bool traces) {
    return (int64_t)sizeof(ts_pair_result) + (traces ? ts_traceback_bytes(rows, columns) : 0);
}

ts_pair_needs ts_batches_admit(const ts_aligner *self, int64_t rows, int64_t columns,
                               int64_t diagonals, bool traces) {
    const ts_alignment_kernels *kernels = self->kernels;
    const ts_slot *slot = &self->batches[0].slot;
    int64_t shorter = ts_min(rows, columns), width = diagonals ? diagonals : ts_max(rows, columns);
    bool is_small = shorter * width <= kernels->most_batched_cells ||
                    (!traces && ts_min(shorter, width) <= kernels->widest_thin_pair);
    if (!is_small || ts_score_span(self->limits, rows, columns) > TS_SPAN_32 ||
        ts_batch_in_bytes(rows, columns) > slot->in.bytes ||
        ts_batch_out_bytes(rows, columns, traces) > slot->out.bytes)
        return (ts_pair_needs){0, 0};
    ts_pair_needs needs = kernels->pair_needs(rows, columns, diagonals, traces);
    return needs.bytes + TS_ALIGNMENT_UNIT <= self->batch_work_bytes ? needs
                                                                     : (ts_pair_needs){0, 0};
}

typedef struct {
    ts_span span;
    int32_t start;
} packed_span;

/* A batch while its jobs are chosen. */
typedef struct {
    const ts_slot *slot;
    ts_alignment_batch batch;
    int64_t residue_bytes, text_bytes; /* taken from the ends of `in` and `out` */
    packed_span remembered[1 << REMEMBERED_BITS];
} filling;

/* Gives a span a place in the input, which may overflow. Says whether it must be copied there. */
static bool place_span(filling *self, ts_span span, int32_t *start) {
    packed_span *known = NULL;
    if (span.length >= SHORTEST_SHARED) {
        uint64_t key = (uintptr_t)span.residues + span.is_reversed;
        known = &self->remembered[key * 0x9e3779b97f4a7c15 >> (64 - REMEMBERED_BITS)];
        *start = known->start;
        if (known->span.residues == span.residues && known->span.length == span.length &&
            known->span.is_reversed == span.is_reversed &&
            known->span.is_complemented == span.is_complemented)
            return false;
    }
    self->residue_bytes += span.length;
    *start = (int32_t)(self->slot->in.bytes - self->residue_bytes);
    if (known)
        *known = (packed_span){span, *start};
    return true;
}

/* Says whether the job fits. If it does not, the batch takes no more. */
static bool add_job(filling *self, ts_job *job, bool traces, int64_t work_bytes) {
    ts_alignment_batch *batch = &self->batch;
    int64_t count = batch->count + 1, before = self->residue_bytes;
    int64_t text = traces ? ts_traceback_bytes(job->query.length, job->target.length) : 0;
    ts_alignment_pair pair = {.rows = job->query.length,
                              .columns = job->target.length,
                              .first_task = batch->tasks,
                              .text_end = (int32_t)(self->slot->out.bytes - self->text_bytes),
                              .work = batch->work_bytes,
                              .band = job->band};
    job->packs_query = place_span(self, job->query, &pair.query);
    job->packs_target = place_span(self, job->target, &pair.target);
    if (count * ts_batch_in_bytes(0, 0) + self->residue_bytes > self->slot->in.bytes ||
        count * ts_batch_out_bytes(0, 0, false) + self->text_bytes + text > self->slot->out.bytes ||
        batch->work_bytes + job->needs.bytes + TS_ALIGNMENT_UNIT > work_bytes ||
        batch->tasks + job->needs.tasks > INT32_MAX / 2) {
        self->residue_bytes = before;
        return false;
    }
    job->place = batch->count++;
    ((ts_alignment_pair *)self->slot->in.host)[job->place] = pair;
    self->text_bytes += text;
    batch->tasks += (int32_t)job->needs.tasks;
    batch->work_bytes += job->needs.bytes;
    return true;
}

static void pack_residues(const ts_aligner *self, const ts_batch_slot *chosen, int64_t bytes) {
    uint8_t *in = (uint8_t *)chosen->slot.in.host;
#pragma omp parallel for if (ts_aligner_spreads(self, bytes / 256))
    for (int64_t k = 0; k < chosen->count; k++) {
        const ts_job *job = &chosen->jobs[k];
        if (!job->is_batched)
            continue;
        const ts_alignment_pair *pair = (const ts_alignment_pair *)in + job->place;
        if (job->packs_query)
            ts_span_copy(in + pair->query, job->query);
        if (job->packs_target)
            ts_span_copy(in + pair->target, job->target);
    }
}

/* Starts a batch of the first jobs that fit the slot. */
static void launch(ts_aligner *self, ts_batch_slot *vacant, ts_job *jobs, int64_t count,
                   const ts_stage *stage) {
    const ts_slot *slot = &vacant->slot;
    filling filled = {.slot = slot};
    int64_t taken = 0;
    for (; taken < count; taken++) {
        /* Other threads have written the jobs, so each would be a wait for another core's cache. */
        for (size_t line = 0; line < sizeof *jobs; line += 64)
            __builtin_prefetch((char *)&jobs[ts_min(taken + 16, count - 1)] + line, 1);
        if (jobs[taken].is_batched &&
            !add_job(&filled, &jobs[taken], stage->traces, self->batch_work_bytes))
            break;
    }
    *vacant = (ts_batch_slot){*slot, *stage, jobs, taken};
    ts_alignment_batch batch = filled.batch;
    if (batch.count == 0)
        return;
    pack_residues(self, vacant, filled.residue_bytes);
    batch.scoring = stage->scoring;
    batch.residues = (uint8_t *)slot->in.device;
    batch.pairs = (ts_alignment_pair *)slot->in.device;
    batch.results = (ts_pair_result *)slot->out.device;
    batch.text = stage->traces ? slot->out.device : NULL;
    batch.work = self->work;
    batch.work_bytes += TS_ALIGNMENT_UNIT;
    ts_slot_upload(self, slot, batch.count * (int64_t)sizeof *batch.pairs, filled.residue_bytes);
    self->kernels->align_batch(self->engine->device->compute, &batch);
    ts_slot_download(self, slot, batch.count * (int64_t)sizeof *batch.results, filled.text_bytes);
}

static void collect(ts_aligner *self, ts_batch_slot *launched) {
    const ts_slot *slot = &launched->slot;
    const ts_stage *stage = &launched->stage;
    if (launched->count == 0)
        return;
    ts_transport_await(self->engine->transport, slot->event);
    int64_t count = ts_halted() ? 0 : launched->count;
    double cells = 0, computed = 0;
#pragma omp parallel for reduction(+ : cells, computed) if (ts_aligner_spreads(self, count))
    for (int64_t k = 0; k < count; k++) {
        ts_job *job = &launched->jobs[k];
        const char *cigar = NULL;
        if (job->is_batched) {
            const ts_alignment_pair *pair = (const ts_alignment_pair *)slot->in.host + job->place;
            ts_band_matrix matrix = ts_job_matrix(self, job, stage);
            job->result = ((const ts_pair_result *)slot->out.host)[job->place];
            job->is_done = !stage->is_trial;
            cigar = stage->traces ? slot->out.host + pair->text_end - job->result.written : NULL;
            computed += ts_band_cells(&matrix, job->band, 0);
            cells += job->is_done ? job->cells : 0;
        }
        if (stage->delivers)
            self->round.aligned[k] = ts_job_alignment(self, job, stage, cigar);
    }
    for (int64_t k = 0; stage->delivers && k < count; k++)
        self->sink->put_pair(self->sink->context, &self->round.aligned[k]);
    launched->count = 0;
    self->cells_computed += computed;
    ts_aligner_advance(self, cells);
}

void ts_batches_run(ts_aligner *self, ts_job *jobs, int64_t count, const ts_stage *stage) {
    for (int64_t done = 0; done < count && !ts_halted();) {
        ts_batch_slot next = self->batches[0];
        launch(self, &next, jobs + done, count - done, stage);
        collect(self, &self->batches[1]);
        for (int s = 0; s < TS_BATCH_SLOTS; s++)
            self->batches[s] = s + 1 < TS_BATCH_SLOTS ? self->batches[s + 1] : next;
        done += next.count;
    }
}

void ts_batches_finish(ts_aligner *self) {
    for (int s = 1; s < TS_BATCH_SLOTS; s++)
        collect(self, &self->batches[s]);
}

void ts_batches_release(ts_aligner *self, const ts_job *jobs, int64_t count) {
    for (int s = 1; s < TS_BATCH_SLOTS; s++)
        if ((uintptr_t)self->batches[s].jobs - (uintptr_t)jobs < count * sizeof *jobs)
            collect(self, &self->batches[s]);
}
