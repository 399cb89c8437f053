/* Measures the tree's errors on a sample of bodies, against direct sums in f64 on the device. */
#include <float.h>
#include <stdlib.h>

#include "nbody/tree/state.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

enum { SAMPLES = 2048, SUM_NUMBERS = sizeof(ts_sample_sum) / sizeof(double) };

/* The direct sum itself is uncertain by so many roundings of its terms' magnitudes. */
static const double ROUNDINGS = 16;

/* One from each of so many equal ranges, at an irregular place, since inputs are often lattices. */
static void choose(const ts_simulation *self, int64_t count, ts_body *samples) {
    int64_t *indices = ts_calloc(count, sizeof *indices);
    for (int64_t s = 0; s < count; s++) {
        uint64_t stride = (uint64_t)(self->count / count);
        indices[s] = s * self->count / count + (int64_t)(ts_digest_bits(s, 0) % stride);
    }
    ts_nbody_fetch(self, indices, count, samples);
    free(indices);
}

/* The caller frees them. They have `count` sums first. */
static ts_sample_sum *sum_directly(ts_simulation *self, const ts_body *samples, int64_t count,
                                   ts_status *status) {
    ts_tree_state *state = self->tree;
    ts_device *device = state->engine->device;
    ts_range own = {0, self->own.count};
    int64_t parts = ts_min(TS_SAMPLE_PARTS, ts_ceil_div(self->count, TS_SAMPLE_RUN));
    int64_t bytes = parts * count * (int64_t)sizeof(ts_sample_sum);
    ts_sample_sum *sums = ts_calloc(bytes, 1);
    ts_body *placed =
        ts_tree_reserve(state, TS_ROOM_POINTS, count * (int64_t)sizeof *samples, 0, status);
    ts_sampling job = {self->units, placed, .sample_count = count,
                       .sums = ts_tree_reserve(state, TS_ROOM_NODES, bytes, 0, status)};
    *status = ts_comm_agree(*status);
    if (*status)
        return sums;
    ts_tree_put(state, placed, samples, count * (int64_t)sizeof *samples);
    device->backend->clear(device->compute, job.sums, bytes);
    for (int64_t piece = 0; piece * parts * TS_SAMPLE_RUN < own.count; piece++) {
        ts_range bodies = ts_range_piece(own, parts * TS_SAMPLE_RUN, piece);
        job.bodies = self->bodies + bodies.start;
        job.body_count = bodies.count;
        state->kernels->sample(device->compute, &job);
    }
    ts_tree_get(state, sums, job.sums, bytes);
    double *numbers = (double *)sums;
    for (int64_t n = count * SUM_NUMBERS; n < parts * count * SUM_NUMBERS; n++)
        numbers[n % (count * SUM_NUMBERS)] += numbers[n];
    ts_group_combine(ts_comm_world(), TS_COMBINE_SUM, numbers, count * SUM_NUMBERS);
    return sums;
}

/* As a share of `size`, less what rounding explains. */
static double share_of(double error, double size, double rounding) {
    return error <= rounding ? 0 : isnan(error) ? INFINITY : (error - rounding) / size;
}

static void compare(const ts_simulation *self, const ts_body *body, const ts_sample_sum *sum,
                    double *of_acceleration, double *of_potential) {
    const ts_units *units = &self->units;
    ts_pull outer = ts_external_pull(&self->externals, body->position, body->velocity);
    double error[3];
    for (int axis = 0; axis < 3; axis++) {
        outer.acceleration[axis] /= units->acceleration;
        error[axis] = body->acceleration[axis] / units->acceleration - outer.acceleration[axis] -
                      sum->acceleration[axis];
    }
    double size = ts_vector_length(sum->acceleration);
    *of_acceleration = share_of(ts_vector_length(error), size,
                                ROUNDINGS * DBL_EPSILON * sum->sizes +
                                    TS_EXTERNAL_ROUNDING * ts_vector_length(outer.acceleration));
    *of_potential =
        share_of(fabs((body->potential - outer.potential) / units->potential - sum->potential),
                 -sum->potential, TS_EXTERNAL_ROUNDING * fabs(outer.potential) / units->potential);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the errors, and gives the least that 99% of them do not exceed. */
static double percentile_99(double *errors, int64_t count) {
    qsort(errors, count, sizeof *errors, ascending);
    return errors[count - 1 - count / 100];
}

void ts_tree_check(ts_simulation *self) {
    ts_record *record = &self->run->record;
    int64_t count = ts_min(self->count, SAMPLES);
    ts_body *samples = ts_calloc(count, sizeof *samples);
    choose(self, count, samples);
    ts_status status = TS_OK;
    ts_sample_sum *sums = sum_directly(self, samples, count, &status);
    ts_halt(status);
    double *errors = ts_calloc(2 * count, sizeof *errors);
    for (int64_t s = 0; s < count; s++)
        compare(self, &samples[s], &sums[s], &errors[s], &errors[count + s]);
    double forces = percentile_99(errors, count), potentials = percentile_99(errors + count, count);
    json_object_set_new(record->result, "force_error",
                        json_pack("{s:o, s:o, s:o}", "median", ts_json_real(errors[count / 2]),
                                  "percentile_99", ts_json_real(forces), "largest",
                                  ts_json_real(errors[count - 1])));
    if (ts_comm_rank() == 0)
        record->check = (ts_check){fmax(forces, potentials), self->accuracy, .compared = count};
    free(errors);
    free(sums);
    free(samples);
}
