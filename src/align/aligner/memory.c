/* Sizes the aligner's buffers: what the problem can use, within the budget. All ranks get the same
 * sizes, so that they make the same plan for a joint pair. */
#include <math.h>

#include "align/aligner/state.h"
#include "core/text.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

enum {
    LARGEST_SLOT = 8 << 20,        /* a few milliseconds of a GPU's work, at the least */
    LARGEST_SHARED_SLOT = 1 << 30, /* for long targets that many queries of a batch share */
    SMALLEST_SLOT = 256,
    LARGEST_ROUND = 1 << 16, /* pairs */
    SLOTS_IN_BUDGET = 224,
    LEAST_GRID_SIDE = 16, /* sequences in the larger set */
    LONGEST_IN_GRID = 8192,
    LONGEST_IN_SMALL_GRID = 1024,
    SHORTEST_BANDED = 4096,
    GRIDS_AT_ONCE = 256 /* workspaces */
};

typedef struct {
    int64_t shortest, longest;
    double mean;
} lengths;

static lengths measure(const ts_sequences *set) {
    lengths found = {INT64_MAX, 0, (double)set->starts[set->count] / (double)set->count};
    for (int64_t index = 0; index < set->count; index++) {
        found.shortest = ts_min(found.shortest, ts_sequence_length(set, index));
        found.longest = ts_max(found.longest, ts_sequence_length(set, index));
    }
    return found;
}

static int64_t up_to(double wanted, int64_t most) {
    return ts_round_up((int64_t)fmin(fmax(wanted, SMALLEST_SLOT), (double)most), TS_ALIGNMENT_UNIT);
}

typedef struct {
    ts_aligner *aligner;
    lengths queries, targets;
    int64_t slot;   /* the most for a slot's input; its output may take twice that */
    int64_t device; /* what is left of the budget */
    double work;    /* wanted */
    ts_status status;
} sizing;

static void *allocate(sizing *self, ts_memory kind, int64_t bytes) {
    ts_device *device = self->aligner->engine->device;
    self->device -= kind == TS_MEMORY_DEVICE || device->backend->is_host ? bytes : 0;
    return ts_device_alloc(device, kind, bytes, &self->status);
}

/* A run counts as streamed if the budget made its batches smaller. */
static int64_t slot_bytes(const sizing *self, double wanted, int times) {
    self->aligner->engine->trials.record->streamed |= self->slot < LARGEST_SLOT &&
                                                      wanted > (double)(times * self->slot) &&
                                                      self->aligner->shares.pairs > 1;
    return up_to(wanted, times * self->slot);
}

static ts_slot allocate_slot(sizing *self, int64_t in, int64_t out) {
    return (ts_slot){
        .in = {allocate(self, TS_MEMORY_STAGING, in), allocate(self, TS_MEMORY_DEVICE, in), in},
        .out = {allocate(self, TS_MEMORY_STAGING, out), allocate(self, TS_MEMORY_DEVICE, out), out},
        .event = ts_device_event(self->aligner->engine->device)};
}

static bool fits_16_bits(const ts_aligner *aligner, int64_t longest) {
    ts_score_limits limits = aligner->limits;
    if (aligner->problem.scoring->is_local)
        return ts_max(ts_max(limits.gain, 2 * limits.drift), -limits.floor) <= TS_LOCAL_STEP_16 / 2;
    return ts_score_span(limits, longest, longest) <= TS_SPAN_16;
}

static void size_grids(sizing *self) {
    ts_aligner *aligner = self->aligner;
    const ts_alignment_problem *problem = &aligner->problem;
    const ts_sequences *queries = problem->queries, *targets = problem->targets;
    if (problem->traces || problem->order.pairing == TS_PAIRING_ZIP ||
        ts_max(queries->count, targets->count) < LEAST_GRID_SIDE)
        return;
    int strands = ts_strand_count(problem), times = problem->scoring->is_local ? 4 : 2;
    double side = (double)sizeof(ts_grid_entry) + fmax(self->queries.mean, self->targets.mean);
    int64_t in = slot_bytes(
        self, 2 * strands * side * (double)ts_max(queries->count, targets->count), times);
    int64_t longest = aligner->shares.pairs < aligner->kernels->few_grid_pairs
                          ? LONGEST_IN_SMALL_GRID
                          : LONGEST_IN_GRID;
    longest = ts_min(ts_min(longest, ts_max(self->queries.longest, self->targets.longest)),
                     in / 2 / strands - (int64_t)sizeof(ts_grid_entry));
    while (longest > 0 && (!fits_16_bits(aligner, longest) ||
                           aligner->kernels->grid_bytes(longest, longest) > self->device / 2))
        longest--;
    if (longest < ts_max(ts_max(self->queries.shortest, self->targets.shortest), 1))
        return;
    aligner->longest_in_grid = longest;
    self->work = GRIDS_AT_ONCE * (double)aligner->kernels->grid_bytes(longest, longest);
    double scores = (double)queries->count * (double)targets->count * strands * sizeof(double);
    for (int s = 0; s < 2; s++)
        aligner->grids[s].slot = allocate_slot(self, in, slot_bytes(self, scores, times));
}

/* The sides of the largest matrix that is traced for a pair. */
static void trace_sides(const ts_aligner *aligner, int64_t *rows, int64_t *columns) {
    if (aligner->problem.scoring->is_local) {
        *rows = ts_min(*rows, ts_local_reach(aligner, *columns, 0));
        *columns = ts_min(*columns, ts_local_reach(aligner, *rows, 0));
    }
}

/* Short queries against long targets fill a GPU only if a batch holds the targets whole, with room
 * for the queries beside them. */
static int64_t shared_slot_bytes(const sizing *self) {
    const ts_aligner *aligner = self->aligner;
    const ts_alignment_problem *problem = &aligner->problem;
    bool only_traces = problem->traces && !problem->scoring->is_local && !problem->both_strands;
    if (only_traces || self->targets.longest <= LONGEST_IN_GRID ||
        self->queries.shortest > LONGEST_IN_GRID || problem->order.pairing == TS_PAIRING_ZIP ||
        problem->queries->count == 1)
        return 0;
    ts_budget budget = aligner->engine->device->budget;
    return up_to((double)(problem->targets->starts[problem->targets->count] + self->slot),
                 ts_min(ts_min(budget.host, budget.device) / 24, LARGEST_SHARED_SLOT));
}

/* The pairs that batches may get. */
static double batched_pairs(const sizing *self) {
    const ts_aligner *aligner = self->aligner;
    const ts_alignment_problem *problem = &aligner->problem;
    int64_t longest = ts_max(self->queries.longest, self->targets.longest);
    int64_t least_rows = self->queries.shortest, least_columns = self->targets.shortest;
    bool is_local = problem->scoring->is_local;
    if (longest <= aligner->longest_in_grid && ts_min(least_rows, least_columns) > 0 &&
        !(is_local && aligner->limits.gain * longest > TS_LOCAL_SCORE_16))
        return (double)problem->traced_hits;
    /* Batches still make the trials of long pairs side by side, and trace short local parts. */
    bool has_use = aligner->shares.pairs > 1 &&
                   (is_local || ts_batch_in_bytes(least_rows, least_columns) <= self->slot);
    if (least_rows * least_columns > aligner->kernels->most_batched_cells && !has_use)
        return 0;
    return (double)(aligner->shares.pairs - aligner->shares.joint_count + problem->traced_hits);
}

/* No pair is larger than the longest query with the longest target. */
static void size_batches(sizing *self) {
    ts_aligner *aligner = self->aligner;
    const ts_alignment_problem *problem = &aligner->problem;
    const ts_alignment_kernels *kernels = aligner->kernels;
    int64_t rows = ts_max(self->queries.longest, 1), columns = ts_max(self->targets.longest, 1);
    int strands = ts_strand_count(problem);
    double pairs = batched_pairs(self), jobs = pairs * strands;
    /* A narrow band is little work for a GPU, which then needs many long pairs at once. */
    const ts_device *device = aligner->engine->device;
    bool is_ample =
        !device->backend->is_host && ts_min(device->budget.host, device->budget.device) >=
                                         (int64_t)4 * SLOTS_IN_BUDGET * LARGEST_SLOT;
    int times = is_ample && fmin(self->queries.mean, self->targets.mean) > SHORTEST_BANDED ? 8 : 1;
    int64_t in = slot_bytes(self, jobs * (double)ts_batch_in_bytes(rows, columns), times);
    in = pairs > 0 ? ts_max(in, shared_slot_bytes(self)) : in;
    double scoring_work = jobs * (double)kernels->pair_needs(rows, columns, 0, false).bytes;
    double at_once =
        (double)in / (self->queries.mean + fmin(self->targets.mean, LONGEST_IN_GRID) + 1) + 1;

    double traced = fmin(problem->traces ? pairs : (double)problem->traced_hits, at_once);
    trace_sides(aligner, &rows, &columns);
    double results = jobs * (double)ts_batch_out_bytes(0, 0, false);
    double text = (problem->traces ? pairs : traced) * (double)ts_traceback_bytes(rows, columns);
    int64_t out = slot_bytes(self, results + text, times > 1 ? times : 2);
    for (int s = 0; s < TS_BATCH_SLOTS; s++)
        aligner->batches[s].slot = allocate_slot(self, in, out);
    double work = fmax(scoring_work * fmin(at_once / fmax(jobs, 1), 1),
                       traced * (double)kernels->pair_needs(rows, columns, 0, true).bytes);
    self->work =
        fmax(self->work, fmin(work, (double)kernels->useful_batch_bytes)) + TS_ALIGNMENT_UNIT;

    ts_round *round = &aligner->round;
    int64_t room = 2 * self->slot / strands / (int64_t)sizeof(ts_job);
    round->capacity = (int64_t)fmax(fmin(pairs, (double)ts_min(room, LARGEST_ROUND)), 1);
    round->pairs = allocate(self, TS_MEMORY_HOST, round->capacity * (int64_t)sizeof *round->pairs);
    round->aligned =
        allocate(self, TS_MEMORY_HOST, round->capacity * (int64_t)sizeof *round->aligned);
    for (int list = 0; list < 2; list++)
        round->lists[list] =
            allocate(self, TS_MEMORY_HOST, round->capacity * strands * (int64_t)sizeof(ts_job));
}

/* It is more than the budget if no plan fits. */
static int64_t wavefront_bytes(const sizing *self, ts_pair_index pair, int team, bool traces) {
    const ts_aligner *aligner = self->aligner;
    int64_t rows = ts_pair_rows(&aligner->problem, pair);
    int64_t columns = ts_pair_columns(&aligner->problem, pair);
    ts_wavefront_task task = ts_wavefront_task_of(aligner, rows, columns, team, false);
    int64_t bytes = ts_wavefront_plan_make(aligner->kernels, &task, self->device).bytes;
    if (traces) {
        trace_sides(aligner, &rows, &columns);
        task = ts_wavefront_task_of(aligner, rows, columns, team, true);
        int64_t traced = ts_wavefront_plan_make(aligner->kernels, &task, self->device).bytes;
        bytes = bytes > self->device && aligner->problem.scoring->is_local ? bytes : traced;
    }
    return bytes;
}

/* Refuses a pair whose whole matrix could not be computed. */
static void require_wavefront(sizing *self, ts_pair_index pair, int team, bool traces) {
    const ts_aligner *aligner = self->aligner;
    int64_t bytes = wavefront_bytes(self, pair, team, traces);
    if (!self->status)
        self->status = ts_wavefront_require_exact(aligner, pair);
    if (!self->status && bytes > self->device)
        self->status = ts_fail(
            TS_BAD_INPUT,
            "%s need %s of buffers on a rank, but only %s is available; give more --memory%s",
            ts_pair_text(&aligner->problem, pair).text, ts_text_bytes(bytes).text,
            ts_text_bytes(self->device).text,
            !traces                               ? ""
            : aligner->problem.recheck_cells == 0 ? ", or --score-only"
                                                  : ", or leave out --check");
}

static bool is_batched(const ts_aligner *aligner, int64_t rows, int64_t columns, bool traces) {
    if (rows * columns == 0 || (!traces && ts_max(rows, columns) <= aligner->longest_in_grid))
        return true;
    if (ts_batches_admit(aligner, rows, columns, 0, false).tasks == 0)
        return false;
    trace_sides(aligner, &rows, &columns);
    return ts_batches_admit(aligner, rows, columns, 0, traces).tasks > 0;
}

static void require_wavefronts(sizing *self) {
    ts_aligner *aligner = self->aligner;
    const ts_alignment_problem *problem = &aligner->problem;
    const ts_shares *shares = &aligner->shares;
    for (int joint = 0; joint < shares->joint_count; joint++)
        require_wavefront(self, shares->joint[joint], ts_comm_size(), problem->traces);
    if (ts_aligner_needs_recheck(aligner))
        require_wavefront(self, shares->largest, ts_comm_size(), true);
    /* Any pair may be a hit. */
    ts_pair_index largest = shares->largest;
    if (problem->traced_hits > 0 && ts_pair_cells(problem, largest) > 0 &&
        !is_batched(aligner, self->queries.longest, self->targets.longest, true))
        require_wavefront(self, largest, 1, true);
    aligner->may_join_hits =
        problem->traced_hits > 0 &&
        (double)ts_pair_cells(problem, largest) > ts_shares_least_joint(0, 1) &&
        wavefront_bytes(self, largest, ts_comm_size(), true) <= self->device;
    ts_range own = ts_shares_queries(shares, problem);
    for (int64_t query = own.start; query < ts_range_end(own); query++) {
        int64_t rows = ts_sequence_length(problem->queries, query);
        if (is_batched(aligner, rows, self->targets.longest, problem->traces))
            continue;
        ts_range targets = ts_shares_targets(shares, problem, query);
        TS_EACH_TARGET_RUN (run, shares, problem, query, targets)
            for (ts_pair_index pair = {query, run.start};
                 !self->status && pair.target < ts_range_end(run); pair.target++)
                if (!is_batched(aligner, rows, ts_pair_columns(problem, pair), problem->traces))
                    require_wavefront(self, pair, 1, problem->traces);
    }
}

ts_status ts_aligner_allocate(ts_aligner *aligner) {
    const ts_device *device = aligner->engine->device;
    ts_budget budget = device->budget;
    sizing self = {
        .aligner = aligner,
        .queries = measure(aligner->problem.queries),
        .targets = measure(aligner->problem.targets),
        .slot = ts_max(ts_min(ts_min(budget.host, budget.device) / SLOTS_IN_BUDGET, LARGEST_SLOT),
                       SMALLEST_SLOT),
        .device = budget.device};
    aligner->longest = ts_max(self.queries.longest, self.targets.longest);
    aligner->staging_bytes =
        up_to((double)(self.queries.longest + self.targets.longest), self.slot);
    aligner->staging = allocate(&self, TS_MEMORY_STAGING, aligner->staging_bytes);
    size_grids(&self);
    size_batches(&self);
    aligner->work_budget = self.device;
    aligner->work_bytes = aligner->batch_work_bytes = (int64_t)fmin(self.work, (double)self.device);
    require_wavefronts(&self);
    aligner->work = allocate(&self, TS_MEMORY_DEVICE, aligner->work_bytes);
    return self.status;
}

bool ts_aligner_reserve(ts_aligner *self, int64_t bytes) {
    ts_device *device = self->engine->device;
    if (bytes <= self->work_bytes)
        return true;
    ts_status status = TS_OK;
    if (self->work)
        ts_device_drop(device, self->work, self->work_bytes);
    self->work = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes, &status);
    self->work_bytes = status ? 0 : bytes;
    ts_halt_on_failure(status);
    return !status;
}
