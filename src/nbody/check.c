/* Compares the accelerations and potentials of a sample of bodies with plain sums on the host. */
#include <float.h>
#include <stdlib.h>

#include "nbody/system.h"
#include "runtime/comm.h"

enum { FEWEST_SAMPLES = 128, AFFORDABLE_PAIRS = 1 << 23 };

/* A tile's running sum of 512 terms has an error of up to 256 eps times the sum of their
 * magnitudes. It comes close to that when a star's term precedes those of its disc. */
static const double ROUNDINGS = 288;

typedef struct {
    long double acceleration[3], jerk[3], potential;
    double sizes;      /* the sum of the magnitudes of the acceleration's terms */
    double jerk_sizes; /* likewise, with each velocity counted apart */
    double blurred;    /* what rounding the positions for f32 may change it by */
} plain_sum;

static double from_centre(const ts_simulation *self, const ts_body *body) {
    double offset[3], elapsed = ts_schedule_elapsed(&self->schedule, self->step);
    for (int axis = 0; axis < 3; axis++)
        offset[axis] = ts_units_position(&self->units, TS_F32, axis, body->position[axis], elapsed);
    return ts_vector_length(offset) / self->units.per_length;
}

/* In f32, velocities are rounded relative to the centre of mass. */
static double speed_of(const ts_simulation *self, const ts_body *body) {
    double speed = 0;
    for (int axis = 0; axis < 3; axis++)
        speed += fabs(body->velocity[axis] - self->units.drift[axis]);
    return speed;
}

static void add_jerk(const ts_simulation *self, const ts_body *body, const ts_body *other,
                     const long double *apart, long double square, long double strength,
                     plain_sum *sum) {
    long double closing[3], rate = 0;
    for (int axis = 0; axis < 3; axis++) {
        closing[axis] = (long double)other->velocity[axis] - body->velocity[axis];
        rate += apart[axis] * closing[axis] / square;
    }
    for (int axis = 0; axis < 3; axis++)
        sum->jerk[axis] += strength * (closing[axis] - 3 * rate * apart[axis]);
    sum->jerk_sizes += (double)(2 * strength * (speed_of(self, body) + speed_of(self, other)));
}

/* The relative change in the force between two bodies that rounding their positions to f32 can
 * cause. `ratio` is their distance from the centre of mass divided by their separation. */
static double blur_of(const ts_simulation *self, double ratio) {
    double of_one_part = 2 * (2 * ratio + 1) * FLT_EPSILON, of_two = 2 * FLT_EPSILON * of_one_part;
    if (self->integrator->has_block_steps)
        return of_two;
    return fmin(of_one_part, 4 * TS_CLOSE_RATIO * FLT_EPSILON) + of_two;
}

/* Over this rank's bodies. */
static plain_sum sum_plainly(const ts_simulation *self, const ts_body *body, int64_t index) {
    plain_sum sum = {0};
    double own_radius = from_centre(self, body), own_length = ts_nbody_softening_of(self, index);
    for (int64_t i = self->own.start; i < ts_range_end(self->own); i++) {
        const ts_body *other = &self->host[i - self->own.start];
        if (i == index)
            continue;
        long double length = fmax(own_length, ts_nbody_softening_of(self, i));
        long double apart[3], square = length * length;
        for (int axis = 0; axis < 3; axis++) {
            apart[axis] = (long double)other->position[axis] - body->position[axis];
            square += apart[axis] * apart[axis];
        }
        long double distance = sqrtl(square), depth = other->mass / distance * self->G;
        long double size = depth / distance;
        for (int axis = 0; axis < 3; axis++)
            sum.acceleration[axis] += size * (apart[axis] / distance);
        if (self->integrator->has_block_steps)
            add_jerk(self, body, other, apart, square, size / distance, &sum);
        sum.potential -= depth;
        sum.sizes += (double)size;
        sum.blurred += (double)size * blur_of(self, (double)(own_radius / distance));
    }
    return sum;
}

static void merge_sums(void *into, const void *from) {
    plain_sum sum, other; /* MPI's buffers may be unaligned for long double */
    memcpy(&sum, into, sizeof sum);
    memcpy(&other, from, sizeof other);
    for (int axis = 0; axis < 3; axis++) {
        sum.acceleration[axis] += other.acceleration[axis];
        sum.jerk[axis] += other.jerk[axis];
    }
    sum.potential += other.potential;
    sum.sizes += other.sizes;
    sum.jerk_sizes += other.jerk_sizes;
    sum.blurred += other.blurred;
    memcpy(into, &sum, sizeof sum);
}

static void add_externals(const ts_simulation *self, const ts_body *body, plain_sum *sum) {
    ts_pull pull = ts_external_pull(&self->externals, body->position, body->velocity);
    for (int axis = 0; axis < 3; axis++) {
        sum->acceleration[axis] += pull.acceleration[axis];
        sum->jerk[axis] += pull.jerk[axis];
    }
    sum->potential += pull.potential;
    /* The GPU's logarithm may round otherwise than the host's. */
    const double weight = TS_EXTERNAL_ROUNDING / (ROUNDINGS * DBL_EPSILON);
    sum->sizes += weight * ts_vector_length(pull.acceleration);
    sum->jerk_sizes += weight * ts_vector_length(pull.jerk);
}

/* The error counts relative to `sizes`. `unit` is that of the wide sums, which drop less than
 * their last digit of each term. */
static void compare(const ts_simulation *self, const double *found, const long double *expected,
                    int axes, double sizes, double bound, double unit, ts_check *check) {
    double error = 0, dropped = ts_power_of_two(TS_WIDE_LOWEST) * (double)self->count * unit;
    for (int axis = 0; axis < axes; axis++)
        error = hypot(error, (double)(found[axis] - expected[axis]));
    ts_check_add(check, error / (sizes + dropped), (bound + dropped) / (sizes + dropped));
}

static void check_body(const ts_simulation *self, const ts_body *body, plain_sum sum,
                       ts_check *check) {
    const ts_units *units = &self->units;
    add_externals(self, body, &sum);
    bool is_hermite = self->integrator->has_block_steps, is_single = ts_real_is_single(self->dtype);
    double eps = is_single ? FLT_EPSILON : DBL_EPSILON, depth = (double)-sum.potential;
    double blur = is_single ? sum.blurred : 0;
    compare(self, &body->potential, &sum.potential, 1, depth, ROUNDINGS * DBL_EPSILON * depth,
            units->potential, check);
    if (is_hermite)
        compare(self, body->jerk, sum.jerk, 3, sum.jerk_sizes,
                (ROUNDINGS * eps + (blur > 0 ? 4 * blur / sum.sizes : 0)) * sum.jerk_sizes,
                units->jerk, check);
    compare(self, body->acceleration, sum.acceleration, 3, sum.sizes,
            ROUNDINGS * eps * sum.sizes + blur, units->acceleration, check);
}

void ts_nbody_check_sums(ts_simulation *self) {
    int64_t samples = ts_min(self->count, ts_max(AFFORDABLE_PAIRS / self->count, FEWEST_SAMPLES));
    int64_t *indices = ts_calloc(samples, sizeof *indices);
    ts_body *bodies = ts_calloc(samples, sizeof *bodies);
    plain_sum *sums = ts_calloc(samples, sizeof *sums);
    for (int64_t s = 0; s < samples; s++)
        indices[s] = s * (self->count - 1) / ts_max(samples - 1, 1);
    ts_nbody_fetch(self, indices, samples, bodies);
#pragma omp parallel for
    for (int64_t s = 0; s < samples; s++)
        sums[s] = sum_plainly(self, &bodies[s], indices[s]);
    ts_group_merge(ts_comm_world(), sums, samples, sizeof *sums, merge_sums);
    for (int64_t s = 0; ts_comm_rank() == 0 && s < samples; s++)
        check_body(self, &bodies[s], sums[s], &self->run->record.check);
    free(sums);
    free(bodies);
    free(indices);
}
