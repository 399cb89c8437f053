/* Tests what was written with plain loops on the host, and none of the solver's kernels. For a
 * random v, the columns of X make one vector X v, which must solve the system for B v. */
#include <float.h>
#include <stdlib.h>

#include "core/tiling.h"
#include "linalg/solve/solver.h"
#include "runtime/comm.h"

static void add_weighted(ts_c128 *sum, double *size, ts_c128 value, ts_c128 weight,
                         double weight_size) {
    *sum = ts_c128_sum(*sum, ts_c128_product(value, weight));
    *size += (fabs(value.real) + fabs(value.imag)) * weight_size;
}

static int64_t width_of(const ts_box *box) {
    return box->axes == 2 ? box->range[1].count : 1;
}

static int64_t column_of(const ts_box *box, int64_t index) {
    return box->axes == 2 ? box->range[1].start + index : 0;
}

void ts_solver_see_written(void *context, const ts_box *box, const void *elements) {
    const ts_solve_written *written = context;
    for (int64_t i = 0, width = width_of(box); i < ts_box_elements(box); i++) {
        int64_t row = box->range[0].start + i / width;
        double weight = ts_solver_random(column_of(box, i % width));
        add_weighted(&written->combination[row], &written->sizes[row],
                     TS_AS_C128(ts_element_complex(elements, written->solver->matrix.dtype, i)),
                     ts_c128_of(weight, 0), fabs(weight));
    }
}

typedef struct {
    ts_solver *solver;
    const ts_solve_written *x;
    double largest_x; /* in the units of the scaled matrix */
    ts_range band;
    ts_c128 *residuals, *slopes; /* for each row of the band; A' times those, for each column */
    double *sizes, *slope_sizes; /* what their rounding errors are relative to */
    void *tile;
    int64_t tile_elements;
} checker;

typedef enum { SUBTRACT_B, ADD_PRODUCT, FIND_SLOPES } pass;

static void take_element(const checker *self, pass what, int64_t row, int64_t column,
                         ts_c128 value) {
    const double *scales = self->solver->host_scales[1];
    if (what == SUBTRACT_B)
        add_weighted(&self->residuals[row], &self->sizes[row], value,
                     ts_c128_of(-ts_solver_random(column), 0), 2);
    else if (what == ADD_PRODUCT)
        add_weighted(&self->residuals[row], &self->sizes[row], value, self->x->combination[column],
                     self->largest_x * scales[column]);
    else
        add_weighted(&self->slopes[column], &self->slope_sizes[column],
                     ts_c128_of(value.real * scales[column], -value.imag * scales[column]),
                     self->residuals[row], self->sizes[row]);
}

static void read_band(const checker *self, pass what) {
    ts_solver *solver = self->solver;
    ts_source *source = what == SUBTRACT_B ? solver->b : solver->a;
    ts_dtype dtype = solver->matrix.dtype;
    ts_box band = ts_box_whole(&source->shape);
    band.range[0] = self->band;
    ts_tiling tiles =
        ts_tiling_make(&band, &source->block,
                       ts_min(self->tile_elements,
                              ts_loader_slab_elements(&solver->engine->loader, source, dtype)));
    for (int64_t t = 0; t < tiles.count; t++) {
        ts_box tile = ts_tiling_tile(&tiles, t);
        if (ts_box_elements(&tile) == 0)
            continue;
        ts_loader_read(&solver->engine->loader, source, &tile, dtype, self->tile);
        int64_t width = width_of(&tile), first = tile.range[0].start - self->band.start;
#pragma omp parallel for if (what != FIND_SLOPES && ts_box_elements(&tile) > 1 << 15)
        for (int64_t row = 0; row < tile.range[0].count; row++)
            for (int64_t at = 0; at < width; at++)
                take_element(self, what, first + row, column_of(&tile, at),
                             TS_AS_C128(ts_element_complex(self->tile, dtype, row * width + at)));
    }
}

/* The largest of some numbers, over the largest of their sizes, each times its scale if it has
 * one. */
static double relative_error(const ts_c128 *values, const double *sizes, const double *scales,
                             int64_t count) {
    double most[2] = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        double scale = scales ? scales[i] : 1, size = hypot(values[i].real, values[i].imag) * scale;
        most[0] = isnan(size) ? INFINITY : fmax(most[0], size);
        most[1] = fmax(most[1], sizes[i] * scale);
    }
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, most, 2);
    return most[0] > 0 ? most[0] / most[1] : 0;
}

ts_status ts_solver_check(ts_solver *self, const ts_solve_written *written) {
    const ts_solve_problem *problem = &self->plan.problem;
    ts_device *device = self->engine->device;
    int64_t n = problem->columns;
    ts_group_combine(ts_comm_world(), TS_COMBINE_SUM, (double *)written->combination, 2 * n);
    ts_group_combine(ts_comm_world(), TS_COMBINE_SUM, written->sizes, n);
    checker check = {
        self, written, .band = ts_solve_band(&self->plan, ts_comm_rank()),
        .tile_elements =
            ts_max(ts_min(device->budget.slab, device->budget.check) / (int)sizeof(ts_c128), 1)};
    ts_status status = TS_OK;
    check.tile = ts_device_alloc(device, TS_MEMORY_HOST,
                                 check.tile_elements * (int64_t)sizeof(ts_c128), &status);
    if ((status = ts_comm_agree(status)))
        return status;
    for (int64_t column = 0; column < n; column++)
        check.largest_x =
            fmax(check.largest_x, written->sizes[column] / self->host_scales[1][column]);
    check.residuals = ts_calloc(check.band.count + n, sizeof *check.residuals);
    check.sizes = ts_calloc(check.band.count + n, sizeof *check.sizes);
    check.slopes = check.residuals + check.band.count;
    check.slope_sizes = check.sizes + check.band.count;
    read_band(&check, SUBTRACT_B);
    read_band(&check, ADD_PRODUCT);
    double error;
    if (problem->rows == n) {
        error = relative_error(check.residuals, check.sizes,
                               self->host_scales[0] + check.band.start, check.band.count);
    } else { /* at the least squares, the residual is orthogonal to A's columns */
        read_band(&check, FIND_SLOPES);
        ts_group_combine(ts_comm_world(), TS_COMBINE_SUM, (double *)check.slopes, 2 * n);
        ts_group_combine(ts_comm_world(), TS_COMBINE_SUM, check.slope_sizes, n);
        error = relative_error(check.slopes, check.slope_sizes, NULL, n);
    }
    ts_check_add(&self->run->record.check, error, ts_solver_allowed(self));
    free(check.residuals);
    free(check.sizes);
    return TS_OK;
}
