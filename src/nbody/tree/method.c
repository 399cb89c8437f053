/* The tree code as a force method. */
#include <stdlib.h>

#include "nbody/tree/state.h"
#include "patterns/partition.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

enum { TAG = 3 }; /* after that of ts_mover */
enum { STAGING_BYTES = 64 << 10 };

/* The plan reserves so much for each body's share of the nodes and groups. Most need about 24. */
enum { USUAL_TREE_BYTES = 28 };

/* ---- Memory */

static ts_range block_of(const ts_simulation *self, int rank) {
    return ts_partition((ts_range){0, self->count}, TS_GROUP, ts_comm_size(), rank);
}

/* A rank whose bodies take little work gets up to half as many again. */
static int64_t capacity_of(const ts_simulation *self) {
    return ts_min(self->count, block_of(self, 0).count * 3 / 2 + 2 * TS_GROUP_BODIES);
}

static int64_t item_bytes(int64_t capacity) {
    return ts_round_up(capacity * (int64_t)sizeof(ts_sort_item), 256);
}

static int64_t weight_bytes(int64_t capacity) {
    return ts_comm_size() > 1 ? (capacity + 1) * (int64_t)sizeof(int64_t) : 0;
}

static int64_t scratch_bytes(const ts_simulation *self, int64_t capacity) {
    return ts_max(self->run->engine.device->backend->tree->scratch_bytes(capacity),
                  item_bytes(capacity));
}

static int64_t probe_count(void) {
    return (int64_t)ts_comm_size() * TS_PROBES;
}

/* What the rooms take at the start, if the bodies are spread as usual. */
static int64_t usual_room_bytes(int64_t capacity) {
    return capacity * (USUAL_TREE_BYTES + (int64_t)sizeof(ts_point));
}

static ts_force_needs needs(const ts_simulation *self) {
    int64_t capacity = capacity_of(self);
    int64_t lists = sizeof(uint32_t) + sizeof(float) + 2 * sizeof(uint8_t);
    int64_t small = STAGING_BYTES + sizeof(ts_tree_findings) + ts_comm_size() * sizeof(ts_peer) +
                    probe_count() * (sizeof(ts_key) + sizeof(ts_position));
    return (ts_force_needs){block_of(self, ts_comm_rank()), block_of(self, 0).count, capacity,
                            item_bytes(capacity) + scratch_bytes(self, capacity) +
                                weight_bytes(capacity) + capacity * lists + small +
                                usual_room_bytes(capacity)};
}

static void allocate(ts_tree_state *self, ts_status *status) {
    ts_device *device = self->engine->device;
    ts_tree *tree = &self->tree;
    int64_t capacity = self->capacity;
#define TAKE(field, count)                                                                         \
    field = ts_device_alloc(device, TS_MEMORY_DEVICE, (count) * (int64_t)sizeof *(field), status)
    TAKE(self->work_space, item_bytes(capacity) + self->scratch.bytes);
    TAKE(tree->work_before, weight_bytes(capacity) / (int64_t)sizeof(int64_t));
    TAKE(tree->slots, capacity);
    TAKE(tree->scales, capacity);
    TAKE(tree->levels, capacity);
    TAKE(tree->marks, capacity);
    TAKE(tree->findings, 1);
    TAKE(tree->peers, ts_comm_size());
    TAKE(tree->probes, probe_count());
    TAKE(tree->positions, probe_count());
#undef TAKE
    self->staging = (ts_scratch){ts_device_alloc(device, TS_MEMORY_STAGING, STAGING_BYTES, status),
                                 STAGING_BYTES};
    /* A lone rank's points never grow, and so need no headroom. */
    ts_scratch *points = &self->rooms[TS_ROOM_POINTS];
    points->bytes = capacity * (int64_t)sizeof(ts_point);
    tree->points = points->data = ts_device_alloc(device, TS_MEMORY_DEVICE, points->bytes, status);
    self->spare_bytes -= points->bytes;
    if (*status)
        return;
    tree->items = (void *)self->work_space;
    tree->arrived = (void *)self->work_space;
    for (int cut = 0; cut < TS_CUTS; cut++)
        tree->starts[cut] = (int32_t *)tree->items + cut * capacity;
    self->scratch.data = self->work_space + item_bytes(capacity);
}

static void open_tree(ts_simulation *self, ts_status *status) {
    ts_engine *engine = &self->run->engine;
    const ts_budget *budget = &engine->device->budget;
    ts_tree_state *state = self->tree = ts_calloc(1, sizeof *state);
    int64_t capacity = capacity_of(self);
    *state = (ts_tree_state){engine,
                             engine->device->backend->tree,
                             {.count = (int32_t)self->own.count},
                             self->count,
                             capacity,
                             .is_home = true,
                             .scratch.bytes = scratch_bytes(self, capacity),
                             .spare_bytes = budget->device - ts_nbody_device_bytes(self) +
                                            usual_room_bytes(capacity)};
    allocate(state, status);
    for (ts_direction direction = 0; ts_comm_size() > 1 && direction < 2; direction++)
        state->channels[direction] = ts_channel_open(
            engine->transport, direction, 0, TAG,
            ts_min(budget->slab, capacity * (int64_t)sizeof(ts_point) / 4 + STAGING_BYTES), status);
}

static void close_tree(ts_simulation *self) {
    free(self->tree);
}

/* ---- Forces */

static void aim(const ts_simulation *self, ts_body_update *update) {
    update->range = (ts_range){0, update->field.count = self->tree->tree.count};
}

static void evaluate(ts_simulation *self, ts_body_update *update) {
    ts_tree *tree = &self->tree->tree;
    tree->units = self->units;
    tree->bodies = self->bodies;
    tree->dtype = self->calibration.needs_f64 ? TS_F64 : update->field.dtype;
    tree->goal = update->field.sums.quantities == 1 ? TS_WALK_POTENTIALS : TS_WALK_FORCES;
    tree->accuracy = self->accuracy;
    if (!ts_halt_agree())
        ts_halt(ts_tree_evaluate(self->tree, self->step, &self->calibration));
    aim(self, update);
}

static void bring_home(ts_simulation *self) {
    if (!self->tree->is_home)
        ts_tree_return(self->tree, self->own);
}

static double bodies(const ts_simulation *self) {
    return (double)self->count;
}

/* A key has 32 bits for the index, and a rank counts its own bodies in 31. */
const ts_force_method ts_tree_code = {.name = "tree",
                                      .most_bodies = 2000000000,
                                      .unit = "Gbody/s",
                                      .cost = 8000,
                                      .work = bodies,
                                      .needs = needs,
                                      .open = open_tree,
                                      .close = close_tree,
                                      .aim = aim,
                                      .evaluate = evaluate,
                                      .bring_home = bring_home,
                                      .check = ts_tree_check};
