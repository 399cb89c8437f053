/* Scores boxes of queries by targets. A box's short sequences go to the device as a grid, and its
 * other pairs go to batches or wavefronts once the grid has come back. A slot's input has the two
 * lists from its start and their residues from its end. With both strands each query is listed
 * twice, and the reverse strands' scores follow the box of the forward ones. */
#include <math.h>
#include <stdlib.h>

#include "align/aligner/state.h"
#include "runtime/halt.h"

enum {
    LEAST_ROWS = 256,         /* a box is narrow enough to hold this many queries */
    LEAST_RESIDUES = 1 << 16, /* and this many of their residues */
    LEAST_SLICE = 64,
    TRIANGLE_SLICES = 16, /* a set against itself then wastes 1/30 of the pairs */
};

static bool is_short(const ts_aligner *self, const ts_sequences *set, int64_t index) {
    int64_t length = ts_sequence_length(set, index);
    return length > 0 && length <= self->longest_in_grid;
}

static double residues_of(const ts_sequences *set, ts_range range) {
    return (double)(set->starts[ts_range_end(range)] - set->starts[range.start]);
}

/* The longest prefix of `wanted`, of at most `most` sequences and `most_residues`, that fits half
 * of a slot's input for each strand. One sequence always fits. */
static ts_range fitting(const ts_aligner *self, const ts_sequences *set, ts_range wanted,
                        int64_t most, double most_residues, int strands) {
    int64_t room = self->grids[0].slot.in.bytes / 2 / strands, count = 0;
    for (; count < ts_min(wanted.count, most); count++) {
        int64_t index = wanted.start + count;
        if (is_short(self, set, index))
            room -= (int64_t)sizeof(ts_grid_entry) + ts_sequence_length(set, index);
        if (room < 0 || residues_of(set, (ts_range){wanted.start, count + 1}) > most_residues)
            break;
    }
    return (ts_range){wanted.start, ts_max(count, 1)};
}

typedef struct {
    int32_t first, count, longest; /* `first` counts entries from the start of the input */
    double residues;
} side;

/* Lists the short sequences by falling length, and packs their residues before *tail. */
static side list_side(const ts_aligner *self, ts_staged_buffer in, int32_t first, int64_t *tail,
                      const ts_sequences *set, ts_range range, int64_t stride, int strands) {
    side listed = {.first = first};
    int32_t *next = ts_calloc(self->longest_in_grid + 1, sizeof *next);
    for (int64_t index = range.start; index < ts_range_end(range); index++)
        if (is_short(self, set, index))
            next[ts_sequence_length(set, index)] += strands;
    for (int32_t length = (int32_t)self->longest_in_grid; length > 0; length--) {
        int32_t count = next[length];
        next[length] = first + listed.count;
        listed.longest = listed.count ? listed.longest : length;
        listed.count += count;
        listed.residues += (double)count * length;
    }
    for (int64_t index = range.start; index < ts_range_end(range); index++) {
        if (!is_short(self, set, index))
            continue;
        int32_t length = (int32_t)ts_sequence_length(set, index);
        for (int strand = 0; strand < strands; strand++) {
            *tail -= length;
            ts_span_copy((uint8_t *)in.host + *tail,
                         (ts_span){ts_sequence_residues(set, index), length, strand, strand});
            int64_t place = (strand * range.count + index - range.start) * stride;
            ((ts_grid_entry *)in.host)[next[length]++] =
                (ts_grid_entry){(int32_t)*tail, length, (int32_t)place};
        }
    }
    free(next);
    return listed;
}

static void launch(ts_aligner *self, ts_grid_slot *box) {
    const ts_alignment_problem *problem = &self->problem;
    const ts_slot *slot = &box->slot;
    int64_t tail = slot->in.bytes;
    int strands = ts_strand_count(problem);
    side queries = list_side(self, slot->in, 0, &tail, problem->queries, box->queries,
                             box->targets.count, strands);
    side targets =
        list_side(self, slot->in, queries.count, &tail, problem->targets, box->targets, 1, 1);
    bool may_overflow =
        problem->scoring->is_local &&
        self->limits.gain * ts_min(queries.longest, targets.longest) > TS_LOCAL_SCORE_16;
    box->may_have_others = may_overflow || queries.count < box->queries.count * strands ||
                           targets.count < box->targets.count;
    box->cells = queries.residues * targets.residues / strands;
    self->cells_computed += queries.residues * targets.residues;
    if (queries.count == 0 || targets.count == 0)
        return;
    bool is_transposed = queries.count > targets.count;
    side rows = is_transposed ? targets : queries, columns = is_transposed ? queries : targets;
    const ts_grid_entry *entries = (const ts_grid_entry *)slot->in.device;
    ts_alignment_grid grid = {.scoring = is_transposed ? &self->transposed : problem->scoring,
                              .residues = (const uint8_t *)slot->in.device,
                              .rows = entries + rows.first,
                              .columns = entries + columns.first,
                              .row_count = rows.count,
                              .column_count = columns.count,
                              .longest_row = rows.longest,
                              .longest_column = columns.longest,
                              .scores = (double *)slot->out.device,
                              .work = self->work,
                              .work_bytes = self->batch_work_bytes};
    ts_slot_upload(self, slot, (rows.count + columns.count) * (int64_t)sizeof *entries,
                   slot->in.bytes - tail);
    self->kernels->score_grid(self->engine->device->compute, &grid);
    ts_slot_download(
        self, slot, strands * box->queries.count * box->targets.count * (int64_t)sizeof(double), 0);
}

typedef struct {
    const ts_grid_slot *box;
    const ts_alignment_sink *sink;
} box_filler;

static void pass_pause(void *context, ts_aligner_pause pause) {
    const ts_alignment_sink *sink = ((const box_filler *)context)->sink;
    if (sink->pause)
        sink->pause(sink->context, pause);
}

static void fill_in(void *context, const ts_alignment *pair) {
    const ts_grid_slot *box = ((const box_filler *)context)->box;
    ((double *)box->slot.out.host)[(pair->query - box->queries.start) * box->targets.count +
                                   pair->target - box->targets.start] = pair->score;
}

static void score_others(ts_aligner *self, ts_grid_slot *box) {
    const ts_alignment_problem *problem = &self->problem;
    const ts_alignment_sink *sink = self->sink,
                            filler = {&(box_filler){box, sink}, fill_in, .pause = pass_pause};
    self->sink = &filler;
    for (int64_t query = box->queries.start; query < ts_range_end(box->queries) && !ts_halted();
         query++) {
        bool is_listed = is_short(self, problem->queries, query);
        const double *scores =
            (const double *)box->slot.out.host + (query - box->queries.start) * box->targets.count;
        for (int64_t target =
                 ts_max(box->targets.start, ts_order_targets(&problem->order, query).start);
             target < ts_range_end(box->targets); target++)
            if (!is_listed || !is_short(self, problem->targets, target) ||
                isnan(scores[target - box->targets.start]))
                ts_rounds_add(self, (ts_pair_index){query, target}, 1);
    }
    ts_rounds_finish(self);
    self->sink = sink;
}

/* NaN, for an overflow, outranks any score. */
static void keep_better_strands(const ts_grid_slot *box) {
    int64_t count = box->queries.count * box->targets.count;
    double *forward = (double *)box->slot.out.host, *reverse = forward + count;
    for (int64_t k = 0; k < count; k++)
        forward[k] = reverse[k] > forward[k] || isnan(reverse[k]) ? reverse[k] : forward[k];
}

static void deliver(ts_aligner *self, ts_grid_slot *box) {
    if (box->queries.count == 0)
        return;
    ts_transport_await(self->engine->transport, box->slot.event);
    if (self->problem.both_strands)
        keep_better_strands(box);
    if (box->may_have_others)
        score_others(self, box);
    if (!ts_halted())
        self->sink->put_scores(self->sink->context, box->queries, box->targets,
                               (const double *)box->slot.out.host);
    box->queries.count = 0;
    ts_aligner_advance(self, box->cells);
}

static void score_box(ts_aligner *self, ts_range queries, ts_range targets) {
    ts_grid_slot box = {.slot = self->grids[0].slot, .queries = queries, .targets = targets};
    launch(self, &box);
    deliver(self, &self->grids[1]);
    self->grids[0] = self->grids[1];
    self->grids[1] = box;
}

/* Scores a prefix of `queries`, which all skip the same pairs, against `targets`, and returns its
 * length. Later queries may need fewer of the targets. */
static int64_t score_rows(ts_aligner *self, ts_range queries, ts_range targets) {
    const ts_alignment_problem *problem = &self->problem;
    int strands = ts_strand_count(problem);
    int64_t room = self->grids[0].slot.out.bytes / (int64_t)sizeof(double) / strands;
    int64_t rows = ts_max(room / targets.count, ts_min(LEAST_ROWS, room / LEAST_SLICE + 1));
    if (problem->order.pairing == TS_PAIRING_WITHIN)
        rows = ts_min(rows, ts_max(targets.count / TRIANGLE_SLICES, LEAST_SLICE));
    double residues = self->most_cells / fmax(residues_of(problem->targets, targets), 1);
    queries =
        fitting(self, problem->queries, queries, rows, fmax(residues, LEAST_RESIDUES), strands);
    residues = self->most_cells / fmax(residues_of(problem->queries, queries), 1);
    TS_EACH_TARGET_RUN (run, &self->shares, problem, queries.start, targets) {
        for (ts_range rest = run, part; rest.count > 0 && !ts_halted();
             rest = ts_range_after(rest, part)) {
            part = fitting(self, problem->targets, rest, room / queries.count, residues, 1);
            score_box(self, queries, part);
        }
    }
    return queries.count;
}

void ts_grids_score(ts_aligner *self) {
    const ts_shares *shares = &self->shares;
    ts_range own = ts_shares_queries(shares, &self->problem);
    for (int64_t query = own.start; query < ts_range_end(own) && !ts_halted();) {
        /* This rank's range may start and end within a query's targets. */
        ts_range targets = ts_shares_targets(shares, &self->problem, query);
        bool is_whole = query > shares->begin.query ||
                        shares->begin.target <= ts_order_targets(&self->problem.order, query).start;
        int64_t end =
            ts_min(shares->end.query, ts_range_end(ts_region_at(&shares->skipped, query)->rows));
        ts_range queries = {query, is_whole ? ts_max(end - query, 1) : 1};
        query += targets.count ? score_rows(self, queries, targets) : 1;
    }
    deliver(self, &self->grids[1]);
}
