/* The work of nbody/kernels.h on one body or one group, for the host and the GPU. */
#pragma once

#include "nbody/kernels.h"

/* Takes a body's wide sums, and clears them. */
TS_SHARED void ts_body_take_sums(const ts_body_update *update, int64_t index, ts_body *body) {
    ts_wide_sums sums = update->field.sums;
    bool is_poisoned = ts_wide_take_poison(sums, index);
    double taken[3] = {0, 0, 0};
    for (int axis = 0; axis < 3; axis++)
        if (axis < sums.quantities)
            taken[axis] = ts_wide_take(sums, index, axis);
    if (body->fault != 0)
        return;
    if (sums.quantities == 1)
        body->potential = is_poisoned ? NAN : -taken[0] * update->units.potential;
    for (int axis = 0; sums.quantities == 3 && axis < 3; axis++)
        body->acceleration[axis] = is_poisoned ? NAN : taken[axis] * update->units.acceleration;
}

TS_SHARED void ts_body_collect(const ts_body_update *update, int64_t index, ts_body *body) {
    bool is_potential = update->field.sums.quantities == 1;
    if (update->field.sums.integers)
        ts_body_take_sums(update, index, body);
    if (body->fault != 0)
        return;
    if (update->externals.count > 0) {
        ts_pull pull = ts_external_pull(&update->externals, body->position, body->velocity);
        body->potential += is_potential ? pull.potential : 0;
        for (int axis = 0; !is_potential && axis < 3; axis++)
            body->acceleration[axis] += pull.acceleration[axis];
    }
    for (int axis = 0; !is_potential && update->closing_kick != 0 && axis < 3; axis++)
        body->velocity[axis] += body->acceleration[axis] * update->closing_kick;
    if (!ts_vector_is_finite(body->acceleration) || !ts_vector_is_finite(body->velocity) ||
        !isfinite(body->potential))
        body->fault = (double)update->step + 1;
}

TS_SHARED void ts_body_move(const ts_body_update *update, ts_body *body) {
    double moved[3];
    for (int axis = 0; axis < 3; axis++) {
        body->velocity[axis] += body->acceleration[axis] * update->opening_kick;
        moved[axis] = body->position[axis] + body->velocity[axis] * update->drift;
    }
    if (!ts_vector_is_finite(moved))
        body->fault = (double)update->step + 2;
    for (int axis = 0; body->fault == 0 && axis < 3; axis++)
        body->position[axis] = moved[axis];
}

TS_SHARED void ts_body_apply(const ts_body_update *update, int64_t index) {
    const ts_field *field = &update->field;
    double source[TS_SOURCE_FIELDS(float)] = {TS_FAR_AWAY, TS_FAR_AWAY, TS_FAR_AWAY, 0, 0, 0, 0, 0};
    if (index < field->count) {
        ts_body *body = &update->bodies[index - update->range.start];
        if (update->collects)
            ts_body_collect(update, index, body);
        if (update->moves && body->fault == 0)
            ts_body_move(update, body);
        if (body->fault != 0)
            *update->faults = 1;
        for (int axis = 0; axis < 3; axis++) {
            double at = ts_units_position(&update->units, field->dtype, axis, body->position[axis],
                                          update->elapsed);
            source[axis] = at;
            source[TS_SOURCE_REMAINDERS + axis] = at - (float)at;
            source[TS_SOURCE_CLOSE] =
                fmax(source[TS_SOURCE_CLOSE], at * at / (TS_CLOSE_RATIO * TS_CLOSE_RATIO));
        }
        source[TS_SOURCE_MASS] = body->mass * update->units.per_mass;
    }
    if (!update->stages || !field->sources)
        return;
    if (ts_real_is_single(field->dtype))
        ts_grouped_set(field->sources, TS_F32, index, TS_SOURCE_FIELDS(float), source);
    else
        ts_grouped_set(field->sources, TS_F64, index, TS_SOURCE_FIELDS(double), source);
}

/* A field of a staged source; in f32 a position is without its remainder. */
TS_SHARED double ts_source_field(const ts_field *field, int64_t body, int number) {
    if (!ts_real_is_single(field->dtype))
        return ((const double *)
                    field->sources)[ts_grouped(body, TS_SOURCE_FIELDS(double)) + number * TS_GROUP];
    return ((const float *)
                field->sources)[ts_grouped(body, TS_SOURCE_FIELDS(float)) + number * TS_GROUP];
}

/* Adds the pull of a tile to one body's sums, with each pair's own softening. It is slow, and
 * serves the few tiles in which the softening changes. */
TS_SHARED void ts_body_meet_tile(const ts_field *field, int64_t body, ts_range tile) {
    double sums[3] = {0, 0, 0}, own = ts_softening_square(&field->softenings, body);
    for (int64_t other = tile.start; other < ts_min(ts_range_end(tile), field->count); other++) {
        double apart[3], square = fmax(own, ts_softening_square(&field->softenings, other));
        for (int axis = 0; axis < 3; axis++) {
            apart[axis] = ts_source_field(field, other, axis) - ts_source_field(field, body, axis);
            if (ts_real_is_single(field->dtype))
                apart[axis] += ts_source_field(field, other, TS_SOURCE_REMAINDERS + axis) -
                               ts_source_field(field, body, TS_SOURCE_REMAINDERS + axis);
            square += apart[axis] * apart[axis];
        }
        double depth = ts_source_field(field, other, TS_SOURCE_MASS) / sqrt(square);
        for (int axis = 0; other != body && axis < 3; axis++)
            sums[axis] += field->sums.quantities == 1 ? depth : depth / square * apart[axis];
    }
    for (int q = 0; q < 3; q++)
        if (q < field->sums.quantities)
            ts_wide_add(field->sums, body, q, sums[q], TS_WIDE_SPAN(double));
}

/* A pair's energy is shared by two bodies, and an external one is not. A body's potential has both.
 */
TS_SHARED ts_totals ts_group_totals(const ts_totalling *job, int64_t group) {
    const ts_body *bodies = job->bodies;
    ts_totals sum = {0, 0, {0, 0, 0}, {0, 0, 0}};
    for (int64_t i = group * TS_GROUP; i < ts_min((group + 1) * TS_GROUP, job->count); i++) {
        const double *x = bodies[i].position, *v = bodies[i].velocity, mass = bodies[i].mass;
        sum.kinetic += 0.5 * mass * (v[0] * v[0] + v[1] * v[1] + v[2] * v[2]);
        sum.potential +=
            0.5 * mass * (bodies[i].potential + ts_external_pull(&job->externals, x, v).potential);
        for (int axis = 0; axis < 3; axis++) {
            int next = (axis + 1) % 3, last = (axis + 2) % 3;
            sum.momentum[axis] += mass * v[axis];
            sum.angular_momentum[axis] += mass * (x[next] * v[last] - x[last] * v[next]);
        }
    }
    return sum;
}
