/* Fourth-order Hermite with block time steps (nbody/kernels.h).
 *
 * Few bodies are active in most block steps, so dividing those among the ranks would not balance.
 * The sources are divided instead. Each rank sums the forces of its own sources on all active
 * bodies, the ranks add up their fixed-point sums, and all correct their copies alike. */
#include "nbody/pairs.h"
#include "nbody/system.h"
#include "runtime/comm.h"

enum { MOST_BLOCKS_BETWEEN_POLLS = 1000, WORTH_TWO_BATCHES = 2048 };

/* The host keeps the bodies sorted by falling level, so the active ones are always the first. */
typedef struct ts_block_steps {
    ts_hermite_block block;
    int32_t *order, *unsorted, *active;
    int8_t *levels; /* in that order */
    int64_t batch;  /* the slots whose sums travel together */
    int64_t *staging[2];
    ts_event *downloaded[2];
} block_steps;

static int64_t predicted_bytes(const ts_simulation *self, int64_t count) {
    return ts_round_up(count, TS_GROUP) * TS_PREDICTED_FIELDS * ts_dtype_size(self->dtype);
}

static int64_t sum_bytes(int64_t slots) {
    return ts_wide_integers(TS_FORCE_QUANTITIES, slots) * (int64_t)sizeof(int64_t);
}

static int64_t batch_slots(const ts_simulation *self) {
    int64_t groups = self->run->engine.device->budget.slab / sum_bytes(TS_GROUP);
    return ts_comm_size() > 1 ? ts_max(groups, 1) * TS_GROUP : 0;
}

static int64_t bytes(const ts_simulation *self) {
    /* `order`, `unsorted` and `active`, and the levels on the host and on the device. */
    const int64_t lists = 3 * sizeof(int32_t) + 2 * sizeof(int8_t);
    return 2 * predicted_bytes(self, self->count) + sum_bytes(self->count) + lists * self->count +
           2 * sum_bytes(batch_slots(self));
}

static void open_steps(ts_simulation *self, ts_status *status) {
    ts_device *device = self->run->engine.device;
    int64_t count = self->count, indices = count * (int64_t)sizeof(int32_t);
    block_steps *steps = self->blocks = ts_calloc(1, sizeof *steps);
    steps->order = ts_device_alloc(device, TS_MEMORY_STAGING, indices, status);
    steps->unsorted = ts_device_alloc(device, TS_MEMORY_HOST, indices, status);
    steps->levels = ts_device_alloc(device, TS_MEMORY_STAGING, count, status);
    steps->batch = batch_slots(self);
    for (int b = 0; steps->batch && b < 2; b++) {
        steps->staging[b] =
            ts_device_alloc(device, TS_MEMORY_STAGING, sum_bytes(steps->batch), status);
        steps->downloaded[b] = ts_device_event(device);
    }
    ts_hermite_block *block = &steps->block;
    *block = (ts_hermite_block){.dtype = self->dtype,
                                .tile = self->pairs->plan.tile,
                                .externals = self->externals,
                                .bodies = self->bodies,
                                .eta = self->eta,
                                .own = self->own,
                                .seen = self->seen,
                                .sums.quantities = TS_FORCE_QUANTITIES};
    block->sources =
        ts_device_alloc(device, TS_MEMORY_DEVICE, predicted_bytes(self, self->own.count), status);
    block->targets =
        ts_device_alloc(device, TS_MEMORY_DEVICE, predicted_bytes(self, count), status);
    block->active = steps->active = ts_device_alloc(device, TS_MEMORY_DEVICE, indices, status);
    block->levels = ts_device_alloc(device, TS_MEMORY_DEVICE, count, status);
    block->sums.integers = ts_device_alloc(device, TS_MEMORY_DEVICE, sum_bytes(count), status);
    if (!*status)
        device->backend->clear(device->compute, block->sums.integers, sum_bytes(count));
}

/* The ranks add up one batch of sums while the device makes the next. */
static void sum_forces_across_ranks(ts_simulation *self) {
    ts_engine *engine = &self->run->engine;
    const ts_device *device = engine->device;
    block_steps *steps = self->blocks;
    ts_range all = {0, steps->block.active_count};
    int64_t size = steps->batch;
    if (all.count >= WORTH_TWO_BATCHES)
        size = ts_min(size, ts_ceil_div(all.count, 2 * TS_GROUP) * TS_GROUP);
    for (int64_t b = 0; b <= ts_ceil_div(all.count, size); b++) {
        ts_range slots = ts_range_piece(all, size, b);
        if (slots.count > 0) {
            device->backend->hermite->sum_forces(device->compute, &steps->block, slots);
            ts_device_copy(device, device->compute, steps->staging[b % 2],
                           ts_wide_item(steps->block.sums, slots.start), sum_bytes(slots.count));
            device->backend->event_record(steps->downloaded[b % 2], device->compute);
        }
        if (b == 0)
            continue;
        slots = ts_range_piece(all, size, b - 1);
        int64_t *sums = steps->staging[(b - 1) % 2];
        ts_transport_await(engine->transport, steps->downloaded[(b - 1) % 2]);
        ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
        ts_comm_add(sums, ts_wide_integers(TS_FORCE_QUANTITIES, slots.count));
        ts_clock_enter(before);
        ts_transport_count(engine->transport, sum_bytes(slots.count));
        ts_device_copy(device, device->compute, ts_wide_item(steps->block.sums, slots.start), sums,
                       sum_bytes(slots.count));
    }
}

/* A counting sort of the first bodies, whose new levels are no lower than those of the rest. Says
 * whether all are sound. */
static bool sort_by_level(block_steps *steps, int64_t count) {
    int64_t ends[TS_HERMITE_DEEPEST + 2] = {0};
    for (int64_t slot = 0; slot < count; slot++) {
        if (steps->levels[slot] == TS_HERMITE_FAULT)
            return false;
        ends[steps->levels[slot]]++;
    }
    for (int level = TS_HERMITE_DEEPEST; level >= 0; level--)
        ends[level] += ends[level + 1];
    memcpy(steps->unsorted, steps->order, count * sizeof *steps->order);
    int64_t next[TS_HERMITE_DEEPEST + 1];
    memcpy(next, ends + 1, sizeof next);
    for (int64_t slot = 0; slot < count; slot++)
        steps->order[next[steps->levels[slot]]++] = steps->unsorted[slot];
    for (int level = 0; level <= TS_HERMITE_DEEPEST; level++)
        memset(steps->levels + ends[level + 1], level, ends[level] - ends[level + 1]);
    return true;
}

/* Takes one block step for the bodies of that level or a deeper one. */
static bool take_block(ts_simulation *self, ts_hermite_mode mode, int64_t tick, int level) {
    ts_engine *engine = &self->run->engine;
    const ts_device *device = engine->device;
    const ts_hermite_kernels *kernels = device->backend->hermite;
    block_steps *steps = self->blocks;
    ts_hermite_block *block = &steps->block;
    int64_t active = 0;
    while (active < self->count && steps->levels[active] >= level)
        active++;
    block->mode = mode;
    block->step = self->step;
    block->tick = tick;
    block->active_count = active;
    block->elapsed = ts_schedule_elapsed(&self->schedule, self->step);
    block->span = mode == TS_HERMITE_CORRECT ? ts_schedule_step_length(&self->schedule, self->step)
                                             : self->schedule.dt;
    ts_device_copy(device, device->compute, steps->active, steps->order, active * sizeof(int32_t));
    kernels->predict(device->compute, block);
    if (ts_comm_size() > 1)
        sum_forces_across_ranks(self);
    else
        kernels->sum_forces(device->compute, block, (ts_range){0, active});
    kernels->correct(device->compute, block);
    ts_device_copy(device, device->compute, steps->levels, block->levels, active);
    ts_transport_await_queue(engine->transport, device->compute);
    ts_trials_count(&engine->trials, "block_steps", 1);
    ts_trials_count(&engine->trials, "active_groups", ts_ceil_div(active, TS_GROUP));
    if (mode == TS_HERMITE_CORRECT)
        self->work += (double)active * (double)self->count;
    return sort_by_level(steps, active);
}

/* Aarseth's criterion needs derivatives that only a step gives, and |a| / |j| is no guide where
 * either starts at zero. So each body tries shorter and shorter first steps, without moving. */
static bool begin(ts_simulation *self, bool resumes) {
    block_steps *steps = self->blocks;
    steps->block.units = self->units;
    for (int64_t i = 0; i < self->count; i++) {
        steps->order[i] = (int32_t)i;
        steps->levels[i] = (int8_t)self->everyone[i].level;
    }
    if (resumes)
        return sort_by_level(steps, self->count);
    bool is_sound = take_block(self, TS_HERMITE_START, 0, 0);
    for (int level = 0; is_sound && steps->levels[0] == level; level += 2)
        is_sound = take_block(self, TS_HERMITE_TRY, TS_HERMITE_TICKS >> level, level);
    return is_sound;
}

static bool advance(ts_simulation *self, int64_t until) {
    double enough = self->work + ts_nbody_poll_interval(self);
    for (int blocks = 0; blocks < MOST_BLOCKS_BETWEEN_POLLS; blocks++) {
        int64_t tick = self->tick + (TS_HERMITE_TICKS >> self->blocks->levels[0]);
        if (!take_block(self, TS_HERMITE_CORRECT, tick, TS_HERMITE_DEEPEST - __builtin_ctzll(tick)))
            return false;
        self->step += tick / TS_HERMITE_TICKS;
        self->tick = tick % TS_HERMITE_TICKS;
        if (self->step == until || self->work >= enough)
            break;
    }
    return true;
}

static void observe(ts_simulation *self) {
    take_block(self, TS_HERMITE_OBSERVE, 0, 0);
}

const ts_integrator ts_hermite = {.name = "hermite",
                                  .log_every = 10,
                                  .has_block_steps = true,
                                  .bytes = bytes,
                                  .open = open_steps,
                                  .begin = begin,
                                  .advance = advance,
                                  .observe = observe};
