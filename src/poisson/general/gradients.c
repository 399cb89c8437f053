/* Conjugate gradients. Each iteration computes its residual anew from the iterate, in f64, so the
 * vectors of a lower precision cannot lead it astray, and a checkpoint needs no residual. */
#include <float.h>

#include "poisson/general/levels.h"

/* The vectors of an iteration count in a power of two near the residual before it, which keeps them
 * and their products within the range of f32. */
static double unit_near(double residual) {
    int64_t exponent = (ts_magnitude_of(residual) >> 52) - 1023;
    return residual > 0 ? ts_power_of_two((int)ts_min(ts_max(exponent, -1022), 1022)) : 1;
}

static double unit_of(const ts_general *self, int64_t iteration) {
    const ts_history *history = self->laplace->progress.history;
    return unit_near(ts_history_row(history, ts_max(iteration - 1, 0))[TS_LOG_RESIDUAL]);
}

/* Adds `step` times the direction to the iterate, and preconditions its residual. Sets the columns
 * of a row of the history that this shows. */
static void advance(ts_general *self, double step, double unit, double *row) {
    ts_general_level *finest = self->levels;
    ts_multigrid_measure *measures = ts_engine_clear_scalars(self->engine), found[2];
    ts_general_stencil(self, 0,
                       (ts_stencil_job){TS_STENCIL_ADVANCE, .from = self->patches.cells.data,
                                        .second = finest->earlier, .to = self->patches.spare.data,
                                        .load = self->patches.source.data, .second_scale = step,
                                        .weight = 1 / unit, .measure = measures});
    ts_laplace_swap(&self->patches);
    ts_general_precondition(self, measures + 1);
    self->product = ts_general_sum(self);
    ts_laplace_read_measures(self->laplace, found, 2);
    self->laplace->progress.scale = ts_real_from_bits(found[0].largest);
    self->laplace->progress.residual_norm = unit * sqrt(fabs(self->product));
    row[TS_LOG_RESIDUAL] = ts_real_from_bits(found[0].residual);
    row[TS_LOG_CORRECTION] = unit * ts_real_from_bits(found[1].largest);
}

/* Rounding the iterate leaves a residual where k is large, and no step removes it. Once that may be
 * most of the product, the directions would only pile it up, and stall before the rest is solved.
 */
static bool is_mostly_rounding(const ts_general *self, double unit) {
    const ts_grid_axis *axes = self->plan.problem.axes;
    double rounding = DBL_EPSILON * self->laplace->progress.scale / unit;
    double diagonal = 4 * (axes[0].coupling + axes[1].coupling + axes[2].coupling);
    return self->product <
           rounding * rounding * diagonal * (double)ts_general_cells(&self->plan, 0);
}

void ts_general_iterate(ts_poisson *laplace) {
    ts_general *self = laplace->general;
    ts_general_level *finest = self->levels;
    int64_t done = laplace->progress.iterations++;
    double unit = unit_of(self, done), next_unit = unit_of(self, done + 1), product = self->product;
    double beta = ts_history_row(laplace->progress.history, done)[TS_LOG_BETA];
    ts_general_stencil(self, 0,
                       (ts_stencil_job){TS_STENCIL_DIRECTION, .from = finest->solution,
                                        .second = finest->earlier, .to = finest->spare,
                                        .second_scale = beta * (unit_of(self, done - 1) / unit)});
    ts_general_swap(&finest->earlier, &finest->spare);
    double energy = ts_general_sum(self), row[TS_LOG_BETA + 1] = {(double)done + 1};
    row[TS_LOG_ALPHA] = energy > 0 && product > 0 ? product / energy : 0;
    advance(self, row[TS_LOG_ALPHA] * unit, next_unit, row);
    double growth = next_unit / unit;
    row[TS_LOG_BETA] = row[TS_LOG_ALPHA] > 0 ? self->product / product * growth * growth : 0;
    if (row[TS_LOG_BETA] > 0.5 && is_mostly_rounding(self, next_unit))
        row[TS_LOG_BETA] = 0;
    ts_history_append(laplace->progress.history, row);
}

/* Queues the copies between the state and the patches. */
static ts_view move_state(ts_general *self, ts_shape *shape, bool packs, bool unpacks) {
    const ts_device *device = self->engine->device;
    ts_view direction = self->patches.cells;
    direction.data = self->levels->earlier;
    direction.dtype = self->plan.has_graphs ? TS_F64 : TS_F32;
    const ts_view halves[] = {ts_laplace_matrix(self->laplace, &self->patches.cells, shape),
                              ts_laplace_matrix(self->laplace, &direction, shape)};
    int64_t columns = shape->size[1];
    shape->size[1] *= 2;
    for (int h = 0; (packs || unpacks) && ts_box_elements(&halves->box) > 0 && h < 2; h++) {
        ts_view kept = {self->state + h * columns, TS_F64, halves->box, {2 * columns, 1}};
        ts_view_copy(device, device->compute, packs ? kept : halves[h], packs ? halves[h] : kept,
                     NULL);
    }
    ts_box box = ts_box_matrix(halves->box.range[0], (ts_range){0, 2 * columns});
    return ts_view_dense(self->state, TS_F64, &box);
}

ts_view ts_general_state(ts_poisson *laplace, bool packs, ts_shape *shape) {
    return move_state(laplace->general, shape, packs, false);
}

ts_status ts_general_begin(ts_poisson *laplace) {
    ts_general *self = laplace->general;
    ts_status status = self->plan.has_graphs ? ts_general_build_graphs(self) : TS_OK;
    if (!status)
        status = ts_general_prepare_parts(self);
    if (status)
        return status;
    const ts_device *device = self->engine->device;
    device->backend->clear(device->compute, self->levels->earlier,
                           ts_box_elements(&self->patches.cells.box) * self->work_size);
    double row[TS_LOG_BETA + 1] = {0};
    int64_t done = laplace->progress.iterations;
    if (done > 0) {
        move_state(self, &(ts_shape){0}, false, true);
        advance(self, 0, unit_of(self, done), row);
        return TS_OK;
    }
    ts_multigrid_measure first;
    laplace->solver->sweep(laplace, 1, true);
    ts_laplace_read_measures(laplace, &first, 1);
    advance(self, 0, unit_near(ts_real_from_bits(first.residual)), row);
    ts_history_append(laplace->progress.history, row);
    return TS_OK;
}
