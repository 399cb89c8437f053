/* Recomputes the residual on the host, with none of the solver's kernels or halos, from the source
 * as its operand gives it. A sweep never raises the residual, so that of the result is at most the
 * last one that the run reported, but for rounding. */
#include <float.h>
#include <stdlib.h>

#include "core/narrow.h"
#include "core/tiling.h"
#include "poisson/plain/levels.h"
#include "runtime/comm.h"

typedef struct {
    ts_poisson *laplace;
    ts_view own;
    double *edges[2]; /* [axis]: the first and last line of each block along that axis */
    int block[2];     /* this rank's, along each axis */
    ts_view held;     /* a tile, and what the own box has of the cells around it */
    void *cells, *terms;
} checker;

static void download(const checker *self, const ts_box *box) {
    ts_engine *engine = &self->laplace->run->engine;
    ts_device_gather(engine->device, engine->device->compute, self->cells, box, self->own.data,
                     &self->own.box, self->own.dtype);
    ts_engine_await(engine, engine->device->compute, TS_PHASE_CHECK);
}

/* Collective. */
static double *gather_edges(const checker *self, int axis, int64_t tile_elements) {
    const ts_blocks *blocks = &self->laplace->plain->plan.blocks;
    if (blocks->parts[axis] == 1)
        return NULL;
    ts_range across = self->own.box.range[axis], along = self->own.box.range[!axis];
    double *lines = ts_calloc(2 * along.count, sizeof *lines);
    for (int side = 0; across.count > 0 && side < 2; side++) {
        for (int64_t done = 0; done < along.count; done += tile_elements) {
            ts_box part = {.axes = 2};
            part.range[axis] = (ts_range){side ? ts_range_end(across) - 1 : across.start, 1};
            part.range[!axis] = ts_range_piece(along, tile_elements, done / tile_elements);
            download(self, &part);
            for (int64_t i = 0; i < part.range[!axis].count; i++)
                lines[side * along.count + done + i] =
                    ts_element_real(self->cells, self->own.dtype, i);
        }
    }
    ts_group *group = ts_group_split(self->block[!axis]);
    double *all = ts_group_gather(group, lines, (int)(2 * along.count * sizeof *lines));
    ts_group_free(group);
    free(lines);
    return all;
}

/* A cell of the tile, or beside it. */
static inline double cell(const checker *self, int64_t row, int64_t column) {
    int64_t index[] = {row, column};
    for (int axis = 0; axis < 2; axis++) {
        ts_range across = self->own.box.range[axis], along = self->own.box.range[!axis];
        if (ts_range_has(across, index[axis]))
            continue;
        int block = self->block[axis];
        int64_t line = index[axis] < across.start ? 2 * block - 1 : 2 * block + 2;
        return self->edges[axis][line * along.count + index[!axis] - along.start];
    }
    return ts_element_real(self->cells, self->own.dtype, ts_view_cell(&self->held, row, column));
}

/* Returns the tile's residual, and adds it to a survey as the iterate and as the result. */
static ts_magnitude check_tile(checker *self, const ts_box *tile, ts_survey *iterate,
                               ts_survey *result) {
    ts_poisson *laplace = self->laplace;
    const ts_shape *shape = &laplace->plain->plan.problem.shape;
    ts_box around = ts_halo_around(tile, shape, 1);
    ts_box held = ts_box_intersect(&around, &self->own.box);
    self->held = ts_view_dense(self->cells, self->own.dtype, &held);
    download(self, &held);
    if (laplace->source)
        ts_loader_read(&laplace->run->engine.loader, laplace->source, tile, TS_F64, self->terms);
    ts_view terms = ts_view_dense(self->terms, TS_F64, tile);
    ts_range rows = tile->range[0], columns = tile->range[1];
    double area = laplace->area;
    ts_magnitude residual = 0;
#pragma omp parallel reduction(max : residual) if (rows.count * columns.count > 1 << 15)
    {
        ts_survey as_iterate = {0}, as_result = {0};
#pragma omp for collapse(2) nowait
        for (int64_t i = rows.start; i < rows.start + rows.count; i++) {
            for (int64_t j = columns.start; j < columns.start + columns.count; j++) {
                double u = cell(self, i, j);
                ts_survey_add(&as_iterate, shape, i, j, u);
                ts_survey_add(&as_result, shape, i, j, ts_narrow(u, laplace->run->record.dtype));
                if (i == 0 || j == 0 || i == shape->size[0] - 1 || j == shape->size[1] - 1)
                    continue;
                double sum = (cell(self, i - 1, j) - u) / 4 + (cell(self, i + 1, j) - u) / 4 +
                             (cell(self, i, j - 1) - u) / 4 + (cell(self, i, j + 1) - u) / 4;
                if (laplace->source)
                    sum += area * ((double *)terms.data)[ts_view_cell(&terms, i, j)] / 4;
                residual = ts_max(residual, ts_magnitude_of(sum));
            }
        }
#pragma omp critical(laplace_check)
        {
            ts_survey_merge(iterate, &as_iterate);
            ts_survey_merge(result, &as_result);
        }
    }
    return residual;
}

/* A sweep rounds by at most 2 eps of the sizes involved. Two in a row differ by twice that, and
 * each sweep since the last test may add as much. */
static double bound_of(const ts_poisson *laplace) {
    const ts_laplace_progress *progress = &laplace->progress;
    bool is_single = ts_real_is_single(laplace->plain->plan.problem.dtype);
    double residual = ts_laplace_residual(progress);
    double sweeps = (double)(progress->iterations - ts_laplace_tested(progress) + 1);
    double term = laplace->area * ts_real_from_bits(laplace->first_source.inner_largest) / 4;
    double size = progress->scale + sweeps * residual + term;
    return residual +
           4 * sweeps *
               (is_single ? FLT_EPSILON * fmax(size, FLT_MIN) : DBL_EPSILON * fmax(size, DBL_MIN));
}

ts_status ts_plain_check(ts_poisson *laplace, uint64_t *digest) {
    ts_device *device = laplace->run->engine.device;
    checker self = {laplace, .own = ts_laplace_dense(laplace)};
    /* With the cells around it, a tile of one row takes three; its source takes a fourth. */
    int64_t most = ts_min(device->budget.slab, device->budget.check / 5) / (int)sizeof(double);
    if (laplace->source)
        most = ts_min(
            most, ts_loader_slab_elements(&laplace->run->engine.loader, laplace->source, TS_F64));
    ts_status status = TS_OK;
    self.cells =
        ts_device_alloc(device, TS_MEMORY_STAGING, 3 * (most + 2) * sizeof(double), &status);
    self.terms = ts_device_alloc(device, TS_MEMORY_HOST, most * sizeof(double), &status);
    status = ts_comm_agree(status);
    if (status)
        return status;
    for (int axis = 0; axis < 2; axis++)
        self.block[axis] = ts_blocks_coordinate(&laplace->plain->plan.blocks, ts_comm_rank(), axis);
    for (int axis = 0; axis < 2; axis++)
        self.edges[axis] = gather_edges(&self, axis, most);

    ts_shape grain = laplace->source ? laplace->source->block : ts_shape_ones(2);
    ts_tiling tiles = ts_tiling_make(&self.own.box, &grain, most);
    ts_survey iterate = {0}, result = {0};
    ts_magnitude residual = 0;
    for (int64_t t = 0; t < tiles.count; t++) {
        ts_box tile = ts_tiling_tile(&tiles, t);
        if (ts_box_elements(&tile) > 0)
            residual = ts_max(residual, check_tile(&self, &tile, &iterate, &result));
    }
    *digest = result.digest;
    ts_survey_share(&iterate);
    bool keeps_boundary = iterate.boundary_digest == laplace->first_grid.boundary_digest;
    ts_check_add(&laplace->run->record.check,
                 keeps_boundary ? ts_real_from_bits(residual) : INFINITY, bound_of(laplace));
    free(self.edges[0]);
    free(self.edges[1]);
    return TS_OK;
}
