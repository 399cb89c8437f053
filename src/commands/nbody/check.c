/* Compares the accelerations and potentials of a sample of bodies with plain sums on the host. */
#include <float.h>

#include "comm/comm.h"
#include "commands/nbody/system.h"
#include "core/log.h"
#include "dist/partition.h"

enum { FEWEST_SAMPLES = 128, AFFORDABLE_PAIRS = 1 << 23 };

/* A tile's sum of up to 512 terms errs by about 10 eps of their sizes together. */
static const double ROUNDINGS = 64;
static const double WORTH_A_WARNING = 1e-3;

typedef struct {
    long double acceleration[3], potential;
    double sizes;   /* of the terms of the acceleration, together */
    double blurred; /* what rounding the positions to f32 may change it by, over eps */
} plain_sum;

static double from_centre(const ts_nbody *self, const ts_body *body) {
    double offset[3], elapsed = ts_course_elapsed(&self->course, self->step);
    for (int axis = 0; axis < 3; axis++)
        offset[axis] = ts_units_position(&self->units, TS_F32, axis, body->position[axis], elapsed);
    return ts_vector_length(offset) / self->units.per_length;
}

static plain_sum sum_plainly(const ts_nbody *self, const ts_body *body) {
    plain_sum sum = {0};
    double own_radius = from_centre(self, body);
    for (const ts_body *other = self->host; other < self->host + self->count; other++) {
        if (other == body)
            continue;
        long double apart[3], square = (long double)self->softening * self->softening;
        for (int axis = 0; axis < 3; axis++) {
            apart[axis] = (long double)other->position[axis] - body->position[axis];
            square += apart[axis] * apart[axis];
        }
        long double distance = sqrtl(square), depth = other->mass / distance * self->gravity;
        long double size = depth / distance;
        for (int axis = 0; axis < 3; axis++)
            sum.acceleration[axis] += size * (apart[axis] / distance);
        sum.potential -= depth;
        sum.sizes += (double)size;
        sum.blurred += (double)(size * (2 * own_radius / distance + 1));
    }
    return sum;
}

/* Returns the error of the acceleration, relative to the sizes of its terms. */
static double check_body(const ts_nbody *self, const ts_body *body, ts_check *check) {
    plain_sum sum = sum_plainly(self, body);
    double error = 0, least = ts_power_of_two(TS_WIDE_LOWEST) * (double)self->count;
    for (int axis = 0; axis < 3; axis++)
        error = hypot(error, (double)(body->acceleration[axis] - sum.acceleration[axis]));
    double bound = self->dtype == TS_F32 ? FLT_EPSILON * (ROUNDINGS * sum.sizes + 2 * sum.blurred)
                                         : DBL_EPSILON * ROUNDINGS * sum.sizes;
    double scale = sum.sizes + least * self->units.acceleration;
    ts_check_add(check, error / scale, (bound + least * self->units.acceleration) / scale);
    double depth = (double)-sum.potential, slack = least * self->units.potential;
    ts_check_add(check, fabs((double)(body->potential - sum.potential)) / (depth + slack),
                 (DBL_EPSILON * ROUNDINGS * depth + slack) / (depth + slack));
    return error / scale;
}

void ts_nbody_check(ts_nbody *self) {
    ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
    int64_t samples = ts_min(self->count, ts_max(AFFORDABLE_PAIRS / self->count, FEWEST_SAMPLES));
    ts_range own = ts_partition((ts_range){0, samples}, 1, ts_comm_size(), ts_comm_rank());
    double worst = 0;
#pragma omp parallel for reduction(max : worst)
    for (int64_t s = own.start; s < own.start + own.count; s++) {
        ts_check check = {0};
        int64_t index = s * (self->count - 1) / ts_max(samples - 1, 1);
        worst = fmax(worst, check_body(self, &self->host[index], &check));
#pragma omp critical(nbody_check)
        ts_check_merge(&self->run->record.check, &check);
    }
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, &worst, 1);
    if (self->dtype == TS_F32 && worst > WORTH_A_WARNING)
        ts_log_warning(
            "in f32 some forces are off by %.2g of their size: their bodies are too close "
            "for their distance from the centre of mass; give --dtype f64",
            worst);
    ts_clock_enter(before);
}
