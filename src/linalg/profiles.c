#include "linalg/profiles.h"

#include "runtime/comm.h"

void ts_profiles_reserve(ts_panels_problem *problem) {
    int64_t vectors = problem->extent[TS_SIDE_A] + problem->extent[TS_SIDE_B];
    problem->memory -=
        ts_min(2 * vectors * (int64_t)sizeof(ts_vector_profile), problem->memory / 4);
}

static int64_t stats_bytes(int64_t vectors) {
    return vectors * (int64_t)sizeof(ts_vector_stats);
}

static int64_t profile_bytes(const ts_panels_plan *plan, int side, int64_t tiles) {
    return tiles * plan->tile[side] * (int64_t)sizeof(ts_vector_profile);
}

int64_t ts_profiles_tile_bytes(const ts_panels_plan *plan) {
    return 2 * stats_bytes(plan->tile[TS_SIDE_A] + plan->tile[TS_SIDE_B]) +
           profile_bytes(plan, TS_SIDE_A, 1) + profile_bytes(plan, TS_SIDE_B, 1);
}

/* The profiles of a very thin factor may exceed the quarter of the memory that was reserved for
 * them, which is a third of the plan's memory. Each of its tiles is then measured again just before
 * it is multiplied. */
static bool keeps_all(const ts_panels_plan *plan, const ts_budget *budget, int side) {
    int64_t room = ts_min(plan->problem.memory / 3, budget->host / 2);
    int64_t own = profile_bytes(plan, side, plan->tiles[side]);
    int64_t other = profile_bytes(plan, !side, plan->tiles[!side]);
    return own + other <= room || own <= room / 2;
}

ts_profiles ts_profiles_open(ts_engine *engine, const ts_panels *product, ts_status *status) {
    ts_profiles made = {engine, .product = product};
    ts_device *device = engine->device;
    const ts_panels_plan *plan = &product->plan;
    for (int side = 0; side < TS_SIDES; side++) {
        ts_side_profiles *own = &made.sides[side];
        own->ring = ts_group_split(ts_panels_coordinate(plan, ts_comm_rank(), side));
        own->keeps_all = keeps_all(plan, &device->budget, side);
        own->profiles = ts_device_alloc(
            device, TS_MEMORY_HOST,
            profile_bytes(plan, side, own->keeps_all ? plan->tiles[side] : 1), status);
        own->stats =
            ts_device_alloc(device, TS_MEMORY_DEVICE, stats_bytes(plan->tile[side]), status);
        own->staged =
            ts_device_alloc(device, TS_MEMORY_STAGING, stats_bytes(plan->tile[side]), status);
        own->measured = ts_device_event(device);
    }
    return made;
}

void ts_profiles_free(ts_profiles *profiles) {
    for (int side = 0; profiles->engine && side < TS_SIDES; side++)
        ts_group_free(profiles->sides[side].ring);
}

typedef struct {
    const ts_profiles *profiles;
    int side, bits;
} pass;

static void measure_part(void *context, const ts_view *part) {
    const pass *now = context;
    const ts_device *device = now->profiles->engine->device;
    ts_vectors vectors = ts_vectors_of(part, now->side);
    device->backend->modular->measure(device->compute, &vectors, now->bits,
                                      now->profiles->sides[now->side].stats);
}

static void merge_stats(void *into, const void *other) {
    ts_vector_stats *vector = into;
    const ts_vector_stats *added = other;
    *vector = (ts_vector_stats){
        ts_max(vector->largest, added->largest), ts_max(vector->fineness, added->fineness),
        vector->nonzeros + added->nonzeros,      ts_max(vector->lead, added->lead),
        ts_max(vector->end, added->end),         vector->sum + added->sum,
        vector->squares + added->squares,        vector->present + added->present,
        vector->shortfall + added->shortfall};
}

static ts_range tile_vectors(const ts_profiles *self, int side, int64_t tile) {
    return ts_panels_tile(&self->product->plan, ts_comm_rank(), side, tile);
}

static void merge_over_ring(const ts_side_profiles *own, ts_range vectors) {
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    ts_group_merge(own->ring, own->staged, vectors.count, sizeof *own->staged, merge_stats);
    ts_clock_enter(before);
}

/* Queues both passes over a tile's vectors, and the download of this rank's stats. */
static void measure_tile(const ts_profiles *self, ts_summa *summa, int side, int64_t tile) {
    const ts_device *device = self->engine->device;
    const ts_side_profiles *own = &self->sides[side];
    ts_range vectors = tile_vectors(self, side, tile);
    int64_t bytes = stats_bytes(vectors.count);
    device->backend->clear(device->compute, own->stats, bytes);
    ts_panels_visit(summa, side, tile, measure_part, &(pass){self, side, 0});
    if (ts_group_size(own->ring) > 1) {
        ts_device_copy(device, device->compute, own->staged, own->stats, bytes);
        ts_engine_await(self->engine, device->compute, TS_PHASE_COMPUTE);
        merge_over_ring(own, vectors);
        /* The ring merges again after the second pass, and must count the entries only once. */
        for (int64_t v = 0; ts_group_rank(own->ring) > 0 && v < vectors.count; v++)
            own->staged[v].nonzeros = 0;
        ts_device_copy(device, device->compute, own->stats, own->staged, bytes);
    }
    ts_panels_visit(summa, side, tile, measure_part,
                    &(pass){self, side, ts_guard_sum_bits(self->product->plan.problem.k)});
    ts_device_copy(device, device->compute, own->staged, own->stats, bytes);
}

/* Once a tile's stats are on the host: adds its vectors to a summary, and keeps their profiles. */
static void take_in(ts_profiles *self, int side, int64_t tile, ts_side_summary *summary) {
    ts_side_profiles *own = &self->sides[side];
    const ts_panels_plan *plan = &self->product->plan;
    ts_range vectors = tile_vectors(self, side, tile);
    merge_over_ring(own, vectors);
    if (!own->keeps_all)
        own->first_tile = tile;
    ts_guard_add(summary, own->staged, vectors.count, plan->problem.k, self->product->dtype,
                 own->profiles + (tile - own->first_tile) * plan->tile[side]);
}

/* Whether this rank has the same vectors on both sides, so that A's profiles serve for B. */
static bool has_one_side(const ts_profiles *self) {
    const ts_panels_plan *plan = &self->product->plan;
    return plan->problem.is_gram && plan->layers == ts_comm_size() &&
           !self->product->factors->chosen && self->sides[TS_SIDE_A].keeps_all;
}

/* The host takes in A's stats while the device measures B. */
void ts_profiles_measure(ts_profiles *self, ts_summa *summa, ts_side_summary summaries[TS_SIDES]) {
    const ts_panels_plan *plan = &self->product->plan;
    const ts_device *device = self->engine->device;
    int sides = TS_SIDES - has_one_side(self);
    for (int64_t tile = 0; tile < ts_max(plan->tiles[0], plan->tiles[1]); tile++) {
        for (int side = 0; side < sides; side++) {
            if (tile < plan->tiles[side])
                measure_tile(self, summa, side, tile);
            device->backend->event_record(self->sides[side].measured, device->compute);
        }
        for (int side = 0; side < sides; side++) {
            ts_transport_await(self->engine->transport, self->sides[side].measured);
            if (tile < plan->tiles[side])
                take_in(self, side, tile, &summaries[side]);
        }
    }
    if (has_one_side(self))
        summaries[TS_SIDE_B] = summaries[TS_SIDE_A];
    for (int side = 0; side < TS_SIDES; side++)
        if (ts_group_rank(self->sides[side].ring) > 0) /* one rank of a ring counts its vectors */
            summaries[side].totals = (ts_side_totals){0};
    ts_group_merge(ts_comm_world(), summaries, TS_SIDES, sizeof *summaries, ts_guard_merge);
}

void ts_profiles_approach(ts_profiles *self, ts_summa *summa, const int64_t tile[TS_SIDES]) {
    ts_engine *engine = self->engine;
    for (int side = 0; side < TS_SIDES; side++) {
        if (self->sides[side].keeps_all || self->sides[side].first_tile == tile[side])
            continue;
        ts_transport_finish(engine->transport); /* the ring's collectives would not advance it */
        measure_tile(self, summa, side, tile[side]);
        ts_engine_await(engine, engine->device->compute, TS_PHASE_COMPUTE);
        take_in(self, side, tile[side], &(ts_side_summary){0});
    }
}

const ts_vector_profile *ts_profiles_from(const ts_profiles *self, int side, int64_t vector) {
    side = has_one_side(self) ? TS_SIDE_A : side;
    const ts_side_profiles *own = &self->sides[side];
    return own->profiles + (vector - tile_vectors(self, side, own->first_tile).start);
}
