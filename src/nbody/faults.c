#include <inttypes.h>
#include <stdlib.h>

#include "nbody/system.h"
#include "runtime/comm.h"

/* The least of some measure, and the first body that has it, or -1. */
typedef struct {
    double value;
    int64_t index;
} least;

static void consider(least *found, double value, int64_t index) {
    if (index >= 0 && (found->index < 0 || value < found->value))
        *found = (least){value, index};
}

static least of_all_ranks(least own) {
    least *all = ts_group_gather(ts_comm_world(), &own, sizeof own), found = {0, -1};
    for (int rank = 0; rank < ts_comm_size(); rank++)
        consider(&found, all[rank].value, all[rank].index);
    free(all);
    return found;
}

static double distance(const ts_body *a, const ts_body *b) {
    return hypot(hypot(a->position[0] - b->position[0], a->position[1] - b->position[1]),
                 a->position[2] - b->position[2]);
}

static least nearest_among(const ts_simulation *self, int64_t first, const ts_body *body,
                           bool needs_same_fault) {
    least nearest = {0, -1};
    for (int64_t i = 0; i < self->own.count; i++)
        if (self->own.start + i != first &&
            (!needs_same_fault || self->host[i].fault == body->fault))
            consider(&nearest, distance(body, &self->host[i]), self->own.start + i);
    return of_all_ranks(nearest);
}

/* With fixed steps, bodies that met have both stood still since, and have the same fault. */
static least nearest_to(const ts_simulation *self, int64_t first, const ts_body *body) {
    least partner = nearest_among(self, first, body, !self->integrator->has_block_steps);
    return partner.index >= 0 ? partner : nearest_among(self, first, body, false);
}

ts_status ts_nbody_explain(ts_simulation *self, const ts_body *own) {
    ts_nbody_download(self, own);
    least first = {0, -1};
    for (int64_t i = 0; i < self->own.count; i++)
        if (self->host[i].fault != 0)
            consider(&first, self->host[i].fault, self->own.start + i);
    first = of_all_ranks(first);
    ts_body body;
    ts_nbody_fetch(self, &first.index, 1, &body);
    int64_t step = (int64_t)body.fault - 1;
    least other = nearest_to(self, first.index, &body);
    ts_text id = ts_nbody_id_text(self, first.index);
    bool is_too_fast = body.level > TS_HERMITE_DEEPEST;
    if (!isfinite(ts_external_pull(&self->externals, body.position, body.velocity).potential))
        return ts_fail(TS_BAD_INPUT,
                       "at step %" PRId64 ", the body with ID %s is at the centre of an --external "
                       "point mass; give that a size, as in a=0.01",
                       step, id.text);
    if (other.index < 0 ||
        (ts_vector_is_finite(body.acceleration) && isfinite(body.potential) && !is_too_fast))
        return ts_fail(TS_BAD_INPUT,
                       "at step %" PRId64 ", the position or velocity of the body with ID %s"
                       " is no longer finite; give a smaller --dt, or other units",
                       step, id.text);

    ts_text other_id = ts_nbody_id_text(self, other.index);
    ts_set_error("at step %" PRId64 ", the bodies with IDs %s and %s", step, id.text,
                 other_id.text);
    double softening =
        fmax(ts_nbody_softening_of(self, first.index), ts_nbody_softening_of(self, other.index));
    const char *remedy = softening > 0 ? "a larger --softening" : "--softening";
    if (other.value == 0)
        return ts_fail(TS_BAD_INPUT, "%s are at the same position; give %s", ts_last_error(),
                       remedy);
    if (self->integrator->has_block_steps && step > 0)
        return ts_fail(TS_BAD_INPUT,
                       "%s collide, or come closer than steps of --dt / 2^%d can follow; give %s, "
                       "or a smaller --dt",
                       ts_last_error(), TS_HERMITE_DEEPEST, remedy);
    return ts_fail(TS_BAD_INPUT,
                   "%s are %.3g apart, which is too close for the size of the system; give %s%s",
                   ts_last_error(), other.value, remedy,
                   ts_real_is_single(self->dtype) ? " or --dtype f64" : "");
}
