/* The work of nbody/kernels.h on one body, for the host and the GPU. */
#pragma once

#include <float.h>

#include "nbody/kernels.h"

/* A bound on the relative rounding error of one pair's term. */
TS_SHARED double ts_hermite_rounding(ts_dtype dtype) {
    return 4 * (ts_real_is_single(dtype) ? FLT_EPSILON : DBL_EPSILON);
}

TS_SHARED double ts_hermite_time(const ts_hermite_block *block, double ticks) {
    return ticks * ts_power_of_two(-TS_HERMITE_DEEPEST) * block->span;
}

TS_SHARED int64_t ts_hermite_predictions(const ts_hermite_block *block) {
    return ts_round_up(block->own.count, TS_GROUP) + block->active_count;
}

TS_SHARED void ts_hermite_extrapolate(const ts_hermite_block *block, const ts_body *body, double *x,
                                      double *v) {
    double h = ts_hermite_time(block, (double)block->tick - body->tick);
    for (int axis = 0; axis < 3; axis++) {
        double now = body->velocity[axis], a = body->acceleration[axis], j = body->jerk[axis];
        x[axis] = body->position[axis] + h * (now + h * 0.5 * (a + h * (1.0 / 3) * j));
        v[axis] = now + h * (a + h * 0.5 * j);
    }
}

/* The first indices are the sources, and the rest the targets. */
TS_SHARED void ts_hermite_predict(const ts_hermite_block *block, int64_t index) {
    const ts_units *units = &block->units;
    int64_t slot = index - (ts_hermite_predictions(block) - block->active_count);
    double predicted[TS_PREDICTED_FIELDS] = {TS_FAR_AWAY, TS_FAR_AWAY, TS_FAR_AWAY};
    if (slot >= 0 || index < block->own.count) {
        const ts_body *body =
            &block->bodies[slot >= 0 ? block->active[slot] : block->own.start + index];
        double x[3], v[3];
        ts_hermite_extrapolate(block, body, x, v);
        double elapsed = block->elapsed + ts_hermite_time(block, (double)block->tick);
        bool is_single = ts_real_is_single(block->dtype);
        for (int axis = 0; axis < 3; axis++) {
            double scaled = ts_units_position(units, block->dtype, axis, x[axis], elapsed);
            predicted[TS_PREDICTED_POSITION + axis] = scaled;
            predicted[TS_PREDICTED_REMAINDER + axis] = scaled - (float)scaled;
            predicted[TS_PREDICTED_VELOCITY + axis] =
                (v[axis] - (is_single ? units->drift[axis] : 0)) * units->per_speed;
            predicted[TS_PREDICTED_ERROR] += 2 * DBL_EPSILON * fabs(x[axis]) * units->per_length +
                                             (is_single ? 0x1p-46 * fabs(scaled) : 0);
        }
        predicted[TS_PREDICTED_MASS] = body->mass * units->per_mass;
        if (slot < 0)
            predicted[TS_PREDICTED_SOFTENING] =
                ts_softening_square(&units->softenings, block->own.start + index);
    }
    ts_grouped_set(slot >= 0 ? block->targets : block->sources, block->dtype,
                   slot >= 0 ? slot : index, TS_PREDICTED_FIELDS, predicted);
}

/* Aarseth's step, as a multiple of the step `h` that has led to acceleration `a` and jerk `j`. The
 * higher derivatives come from differences. The part of them that rounding could explain is
 * subtracted; otherwise a body whose forces cancel would shorten its steps without end. */
TS_SHARED double ts_hermite_criterion(const ts_hermite_block *block, const ts_body *body, double h,
                                      const double *a, const double *j, double noise) {
    double unit = 1 / block->units.acceleration, terms[4][3];
    for (int axis = 0; axis < 3; axis++) {
        double change = body->acceleration[axis] - a[axis];
        terms[0][axis] = a[axis] * unit;
        terms[1][axis] = h * j[axis] * unit;
        terms[2][axis] = (6 * change + h * (2 * body->jerk[axis] + 4 * j[axis])) * unit;
        terms[3][axis] = (12 * change + 6 * h * (body->jerk[axis] + j[axis])) * unit;
    }
    double size = ts_vector_length(terms[0]), jerk = ts_vector_length(terms[1]);
    double snap = fmax(ts_vector_length(terms[2]) - 6 * noise, 0.0);
    double crackle = fmax(ts_vector_length(terms[3]) - 12 * noise, 0.0);
    double roughness = jerk * crackle + snap * snap;
    return roughness > 0 ? sqrt(block->eta * (size * snap + jerk * jerk) / roughness) : INFINITY;
}

/* A step may halve at any time, but double only where the longer one would start. */
TS_SHARED int ts_hermite_next_level(int level, int64_t tick, double factor) {
    if (factor >= 2 && level > 0 && tick % (TS_HERMITE_TICKS >> (level - 1)) == 0)
        return level - 1;
    for (; factor < 1 && level <= TS_HERMITE_DEEPEST; level++)
        factor *= 2;
    return level;
}

TS_SHARED void ts_hermite_correct(const ts_hermite_block *block, int64_t slot) {
    ts_body *body = &block->bodies[block->active[slot]];
    bool is_poisoned = ts_wide_take_poison(block->sums, slot);
    double a[3], j[3], noise = ts_wide_take(block->sums, slot, TS_FORCE_NOISE);
    for (int axis = 0; axis < 3; axis++) {
        a[axis] = ts_wide_take(block->sums, slot, TS_FORCE_ACCELERATION + axis) *
                  (is_poisoned ? NAN : block->units.acceleration);
        j[axis] = ts_wide_take(block->sums, slot, TS_FORCE_JERK + axis) * block->units.jerk;
    }
    if (block->externals.count > 0) {
        double x[3], v[3];
        ts_hermite_extrapolate(block, body, x, v);
        ts_pull pull = ts_external_pull(&block->externals, x, v);
        for (int axis = 0; axis < 3; axis++) {
            a[axis] += pull.acceleration[axis];
            j[axis] += pull.jerk[axis];
        }
        noise +=
            TS_EXTERNAL_ROUNDING * ts_vector_length(pull.acceleration) / block->units.acceleration;
    }
    bool is_sound = ts_vector_is_finite(a) && ts_vector_is_finite(j);
    if (block->mode == TS_HERMITE_OBSERVE) {
        block->levels[slot] = (int8_t)body->level;
        if (!ts_range_has(block->own, block->active[slot]))
            return;
        ts_body *seen = &block->seen[block->active[slot] - block->own.start];
        memcpy(seen->acceleration, a, sizeof a);
        memcpy(seen->jerk, j, sizeof j);
        seen->fault = is_sound ? 0 : (double)block->step + 1;
        return;
    }
    double h = ts_hermite_time(block, (double)block->tick - body->tick);
    double factor = ts_hermite_criterion(block, body, h, a, j, noise);
    int level = (int)body->level;

    if (block->mode == TS_HERMITE_TRY) {
        /* No earlier step confirms the first one, so it is a quarter of the estimate. */
        level += is_sound && factor >= 4 ? 0 : 2;
        is_sound = true;
    } else {
        for (int axis = 0; axis < 3; axis++) {
            double v = body->velocity[axis], before = body->acceleration[axis];
            if (is_sound && block->mode == TS_HERMITE_CORRECT) {
                double after = v + h * (0.5 * (before + a[axis]) +
                                        h * (1.0 / 12) * (body->jerk[axis] - j[axis]));
                body->velocity[axis] = after;
                body->position[axis] +=
                    h * (0.5 * (v + after) + h * (1.0 / 12) * (before - a[axis]));
            }
            body->acceleration[axis] = a[axis];
            body->jerk[axis] = j[axis];
        }
        body->tick = (double)(block->tick % TS_HERMITE_TICKS);
        if (is_sound && block->mode == TS_HERMITE_CORRECT)
            level = ts_hermite_next_level(level, block->tick, factor);
    }
    body->level = level;
    is_sound = is_sound && level <= TS_HERMITE_DEEPEST && ts_vector_is_finite(body->position) &&
               ts_vector_is_finite(body->velocity);
    if (!is_sound)
        body->fault = (double)block->step + (block->mode == TS_HERMITE_START ? 1 : 2);
    block->levels[slot] = (int8_t)(is_sound ? level : TS_HERMITE_FAULT);
}
