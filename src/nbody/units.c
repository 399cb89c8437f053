#include <float.h>

#include "nbody/system.h"
#include "runtime/comm.h"

enum { EXPONENTS = 2048 }; /* that the bits of an f64 can have */

/* Weights all bodies alike if none has mass. */
static void find_centre(const ts_simulation *self, bool has_mass, ts_units *units) {
    struct {
        long double weight, position[3], velocity[3];
    } sums;
    ts_comm_await_turn(&sums, sizeof sums);
    for (const ts_body *body = self->host; body < self->host + self->own.count; body++) {
        long double mass = has_mass ? body->mass : 1;
        sums.weight += mass;
        for (int axis = 0; axis < 3; axis++) {
            sums.position[axis] += mass * body->position[axis];
            sums.velocity[axis] += mass * body->velocity[axis];
        }
    }
    ts_comm_end_turn(&sums, sizeof sums);
    for (int axis = 0; axis < 3; axis++) {
        units->centre[axis] = (double)(sums.position[axis] / sums.weight);
        units->drift[axis] = (double)(sums.velocity[axis] / sums.weight);
    }
}

/* The median of the bodies' nonzero distances from a point, rounded down to a power of two; 0 if
 * there are none. A median ignores a few distant bodies. */
static double typical_distance(const ts_simulation *self, bool of_velocities, const double *from) {
    int64_t counts[EXPONENTS] = {0};
    for (const ts_body *body = self->host; body < self->host + self->own.count; body++) {
        ts_magnitude distance = 0;
        for (int axis = 0; axis < 3; axis++) {
            double value = (of_velocities ? body->velocity : body->position)[axis];
            distance = ts_max(distance, ts_magnitude_of(value - from[axis]));
        }
        counts[distance >> 52]++;
    }
    ts_comm_add(counts, EXPONENTS);
    int exponent = 0;
    for (int64_t left = (self->count - counts[0] + 1) / 2; left > 0; left -= counts[exponent])
        exponent++;
    return ts_real_from_bits((uint64_t)exponent << 52);
}

static double unit_near(double size) {
    return size > 0 ? exp2(fmin(fmax(logb(size), DBL_MIN_EXP), -DBL_MIN_EXP)) : 1;
}

ts_units ts_nbody_units(const ts_simulation *self) {
    ts_units units;
    double heaviest = 0, softest = 0;
    for (int64_t i = 0; i < self->own.count; i++)
        heaviest = fmax(heaviest, self->host[i].mass);
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, &heaviest, 1);
    for (int run = 0; run < self->runs; run++)
        softest = fmax(softest, self->lengths[run]);
    find_centre(self, heaviest > 0, &units);
    double mass = unit_near(heaviest);
    double length = unit_near(fmax(typical_distance(self, false, units.centre), softest));
    units.potential = self->G * (mass / length);
    double speed =
        unit_near(fmax(typical_distance(self, true, units.drift), sqrt(units.potential)));
    units.per_mass = 1 / mass;
    units.per_length = 1 / length;
    units.per_speed = 1 / speed;
    units.softenings = (ts_softenings){.runs = self->runs};
    for (int run = 0; run < self->runs; run++) {
        units.softenings.ends[run] = self->run_ends[run];
        units.softenings.squares[run] =
            (self->lengths[run] / length) * (self->lengths[run] / length);
    }
    units.acceleration = units.potential / length;
    units.jerk = units.acceleration * (speed / length);
    return units;
}
