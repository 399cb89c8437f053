/* Direct summation as a force method. Bodies stay with their ranks, and nbody/pairs.h brings the
 * others' positions. */
#include <stdlib.h>

#include "nbody/pairs.h"
#include "nbody/system.h"
#include "runtime/comm.h"

static ts_pairs_plan plan_of(const ts_simulation *self) {
    const ts_backend *backend = self->run->engine.device->backend;
    return (ts_pairs_plan){self->count, backend->gravity->tile(self->count, self->dtype),
                           ts_comm_size()};
}

static ts_force_needs needs(const ts_simulation *self) {
    ts_pairs_plan plan = plan_of(self);
    ts_range block = ts_pairs_block(&plan, ts_comm_rank());
    return (ts_force_needs){ts_range_between(ts_min(block.start, self->count),
                                             ts_min(ts_range_end(block), self->count)),
                            ts_pairs_block(&plan, 0).count, ts_pairs_block(&plan, 0).count,
                            ts_pairs_bytes(&plan)};
}

static void open_pairs(ts_simulation *self, ts_status *status) {
    ts_pairs_plan plan = plan_of(self);
    self->pairs = ts_calloc(1, sizeof *self->pairs);
    ts_pairs_open(self->pairs, &self->run->engine, &plan, status);
    self->run->record.plan = json_pack("{s:I}", "tile", (json_int_t)plan.tile);
}

static void close_pairs(ts_simulation *self) {
    if (self->pairs)
        ts_pairs_close(self->pairs);
    free(self->pairs);
}

static void aim(const ts_simulation *self, ts_body_update *update) {
    update->field.count = self->count;
    update->field.sources = self->pairs->sources;
    update->field.sums.integers = self->pairs->sums;
    update->range = self->pairs->own;
}

static void evaluate(ts_simulation *self, ts_body_update *update) {
    ts_pairs_evaluate(self->pairs, &update->field);
}

static double interactions(const ts_simulation *self) {
    return (double)self->count * (double)self->count;
}

/* The fixed-point sums (nbody/wide.h) have room for 2^26 bodies. */
const ts_force_method ts_direct = {.name = "direct",
                                   .most_bodies = 1 << 26,
                                   .unit = "Ginteraction/s",
                                   .cost = 1,
                                   .work = interactions,
                                   .needs = needs,
                                   .open = open_pairs,
                                   .close = close_pairs,
                                   .aim = aim,
                                   .evaluate = evaluate,
                                   .check = ts_nbody_check_sums};
