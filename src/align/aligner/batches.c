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

/* What some jobs take of a batch. Residues and text are taken from the ends of `in` and `out`. */
typedef struct {
    int64_t count, tasks, residue_bytes, text_bytes, work_bytes;
} load;

static load add_loads(load a, load b) {
    return (load){a.count + b.count, a.tasks + b.tasks, a.residue_bytes + b.residue_bytes,
                  a.text_bytes + b.text_bytes, a.work_bytes + b.work_bytes};
}

/* If it shares no sequence. */
static load load_of(const ts_job *job, bool traces) {
    int64_t rows = job->query.length, columns = job->target.length;
    return job->is_batched
               ? (load){1, job->needs.tasks, rows + columns,
                        traces ? ts_traceback_bytes(rows, columns) : 0, job->needs.bytes}
               : (load){0};
}

static bool fits(const ts_aligner *self, const ts_slot *slot, load taken) {
    return taken.count * ts_batch_in_bytes(0, 0) + taken.residue_bytes <= slot->in.bytes &&
           taken.count * ts_batch_out_bytes(0, 0, false) + taken.text_bytes <= slot->out.bytes &&
           taken.work_bytes + TS_ALIGNMENT_UNIT <= self->batch_work_bytes &&
           taken.tasks <= INT32_MAX / 2;
}

/* Gives a span a place in the input, which may overflow. Says whether it must be copied there. */
static bool place_span(const ts_slot *slot, load *taken, packed_span *remembered, ts_span span,
                       int32_t *start) {
    packed_span *known = NULL;
    if (remembered && span.length >= SHORTEST_SHARED) {
        uint64_t key = (uintptr_t)span.residues + span.is_reversed;
        known = &remembered[key * 0x9e3779b97f4a7c15 >> (64 - REMEMBERED_BITS)];
        *start = known->start;
        if (known->span.residues == span.residues && known->span.length == span.length &&
            known->span.is_reversed == span.is_reversed &&
            known->span.is_complemented == span.is_complemented)
            return false;
    }
    taken->residue_bytes += span.length;
    *start = (int32_t)(slot->in.bytes - taken->residue_bytes);
    if (known)
        *known = (packed_span){span, *start};
    return true;
}

/* Lists the batched ones of some jobs after what is taken, as far as they fit. Returns how many
 * jobs that covers. `remembered` is NULL if no sequence is to be shared. */
static int64_t list_jobs(const ts_aligner *self, const ts_slot *slot, load *taken,
                         packed_span *remembered, ts_job *jobs, int64_t count, bool traces) {
    for (ts_job *job = jobs; job < jobs + count; job++) {
        if (!job->is_batched)
            continue;
        ts_alignment_pair pair = {.rows = job->query.length,
                                  .columns = job->target.length,
                                  .first_task = (int32_t)taken->tasks,
                                  .text_end = (int32_t)(slot->out.bytes - taken->text_bytes),
                                  .work = taken->work_bytes,
                                  .band = job->band};
        load after = add_loads(*taken, load_of(job, traces));
        after.residue_bytes = taken->residue_bytes;
        job->packs_query = place_span(slot, &after, remembered, job->query, &pair.query);
        job->packs_target = place_span(slot, &after, remembered, job->target, &pair.target);
        if (!fits(self, slot, after))
            return job - jobs;
        job->place = (int32_t)taken->count;
        ((ts_alignment_pair *)slot->in.host)[job->place] = pair;
        *taken = after;
    }
    return count;
}

/* As list_jobs, into an empty batch. One thread would not keep up with a GPU on short pairs, so all
 * threads measure pieces of the jobs, and then list the pieces that fit whole. */
static int64_t list_in_pieces(const ts_aligner *self, const ts_slot *slot, load *taken,
                              ts_job *jobs, int64_t count, bool traces) {
    enum { PIECES = 256 };
    load loads[PIECES];
    int64_t size = ts_ceil_div(count, PIECES), whole = 0;
#pragma omp parallel for
    for (int piece = 0; piece < PIECES; piece++) {
        load own = {0};
        for (int64_t k = piece * size; k < ts_min((piece + 1) * size, count); k++)
            own = add_loads(own, load_of(&jobs[k], traces));
        loads[piece] = own;
    }
    for (; whole * size < count && fits(self, slot, add_loads(*taken, loads[whole])); whole++) {
        load before = *taken;
        *taken = add_loads(before, loads[whole]);
        loads[whole] = before;
    }
#pragma omp parallel for
    for (int64_t piece = 0; piece < whole; piece++) {
        load own = loads[piece];
        list_jobs(self, slot, &own, NULL, jobs + piece * size, ts_min(size, count - piece * size),
                  traces);
    }
    return ts_min(whole * size, count);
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
    packed_span remembered[1 << REMEMBERED_BITS] = {0};
    load taken = {0};
    int64_t listed = 0;
    if (self->longest < SHORTEST_SHARED && ts_aligner_spreads(self, count))
        listed = list_in_pieces(self, slot, &taken, jobs, count, stage->traces);
    listed +=
        list_jobs(self, slot, &taken, remembered, jobs + listed, count - listed, stage->traces);
    *vacant = (ts_batch_slot){*slot, *stage, jobs, listed};
    if (taken.count == 0)
        return;
    pack_residues(self, vacant, taken.residue_bytes);
    ts_alignment_batch batch = {.scoring = stage->scoring,
                                .residues = (uint8_t *)slot->in.device,
                                .pairs = (ts_alignment_pair *)slot->in.device,
                                .count = (int32_t)taken.count,
                                .tasks = (int32_t)taken.tasks,
                                .results = (ts_pair_result *)slot->out.device,
                                .text = stage->traces ? slot->out.device : NULL,
                                .work = self->work,
                                .work_bytes = taken.work_bytes + TS_ALIGNMENT_UNIT};
    ts_slot_upload(self, slot, batch.count * (int64_t)sizeof *batch.pairs, taken.residue_bytes);
    self->kernels->align_batch(self->engine->device->compute, &batch);
    ts_slot_download(self, slot, batch.count * (int64_t)sizeof *batch.results, taken.text_bytes);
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
