/* The patches of the finest level, as the kernels of a point, the drain and a checkpoint see them.
 */
#include <inttypes.h>
#include <stdio.h>

#include "patterns/halo_plan.h"
#include "poisson/solver.h"
#include "runtime/comm.h"

static void in_three_axes(const ts_box *box, ts_range ranges[TS_GRID_AXES]) {
    ts_box volume = box->axes == 3 ? *box : ts_box_with_axis(box, 1, (ts_range){0, 1});
    memcpy(ranges, volume.range, TS_GRID_AXES * sizeof *ranges);
}

ts_grid ts_laplace_grid(const ts_poisson *self) {
    const ts_laplace_patches *finest = self->finest;
    ts_grid grid = {.dtype = self->dtype,
                    finest->cells.data,
                    finest->source.data,
                    self->conductivity,
                    self->labels};
    ts_laplace_axes(self, grid.axes);
    in_three_axes(&finest->cells.box, grid.stored);
    return grid;
}

static void merge_findings(void *into, const void *other) {
    ts_point_findings *own = into;
    const ts_point_findings *more = other;
    own->from_first_bad = ts_max(own->from_first_bad, more->from_first_bad);
    own->count += more->count;
    own->largest = ts_max(own->largest, more->largest);
}

static ts_point_findings visit_boxes(ts_poisson *self, ts_point_job *job, const ts_box *boxes,
                                     int count) {
    ts_engine *engine = &self->run->engine;
    job->grid = ts_laplace_grid(self);
    job->findings = ts_engine_clear_scalars(engine);
    for (const ts_box *box = boxes; box < boxes + count; box++) {
        in_three_axes(box, job->box);
        if (ts_box_elements(box) > 0)
            engine->device->backend->points->run(engine->device->compute, job);
    }
    ts_point_findings findings;
    ts_engine_read_scalars(engine, &findings, sizeof findings);
    ts_group_merge(ts_comm_world(), &findings, 1, sizeof findings, merge_findings);
    return findings;
}

ts_point_findings ts_laplace_visit(ts_poisson *self, ts_point_job job) {
    return visit_boxes(self, &job, &self->finest->own, 1);
}

ts_point_findings ts_laplace_visit_walls(ts_poisson *self, ts_point_job job) {
    const ts_box *own = &self->finest->own;
    ts_box inside = ts_box_whole(&self->shape), strips[TS_MOST_STRIPS];
    for (int axis = 0; axis < inside.axes; axis++)
        inside.range[axis] = ts_range_widen(inside.range[axis], -1);
    inside = ts_box_intersect(&inside, own);
    return visit_boxes(self, &job, strips, ts_halo_boundary_strips(own, &inside, strips));
}

ts_view ts_laplace_dense(const ts_poisson *self) {
    return ts_view_dense(self->finest->spare.data, self->dtype, &self->finest->own);
}

ts_view ts_laplace_pack(const ts_poisson *self) {
    const ts_device *device = self->run->engine.device;
    const ts_laplace_patches *finest = self->finest;
    ts_device_gather(device, device->compute, finest->spare.data, &finest->own, finest->cells.data,
                     &finest->cells.box, self->dtype);
    return ts_laplace_dense(self);
}

void ts_laplace_unpack(const ts_poisson *self, void *patch) {
    const ts_device *device = self->run->engine.device;
    const ts_laplace_patches *finest = self->finest;
    ts_device_scatter(device, device->compute, patch, &finest->cells.box, finest->spare.data,
                      &finest->own, self->dtype);
}

ts_view ts_laplace_matrix(const ts_poisson *self, const ts_view *cells, ts_shape *shape) {
    ts_view own = ts_view_part(cells, &self->finest->own);
    *shape = self->shape;
    if (shape->axes == 2)
        return own;
    int64_t rows = shape->size[1]; /* a rank has whole planes */
    ts_range planes = own.box.range[0];
    *shape = (ts_shape){2, {shape->size[0] * rows, shape->size[2]}};
    ts_box box =
        ts_box_matrix((ts_range){planes.start * rows, planes.count * rows}, own.box.range[2]);
    return (ts_view){own.data, own.dtype, box, {own.strides[1], 1}};
}

ts_survey ts_laplace_survey(const ts_poisson *self, const ts_view *cells) {
    ts_shape shape;
    ts_view matrix = ts_laplace_matrix(self, cells, &shape);
    return ts_engine_survey(&self->run->engine, &shape, &matrix);
}

ts_text ts_laplace_position(const ts_poisson *self, int64_t from_first_bad, ts_box *point) {
    int64_t index = ts_shape_elements(&self->shape) - from_first_bad;
    *point = ts_box_at_flat(&self->shape, (ts_range){index, 1});
    const ts_range *at = point->range + point->axes - 2;
    ts_text text;
    int length =
        point->axes == 3 ? sprintf(text.text, "plane %" PRId64 ", ", point->range[0].start) : 0;
    sprintf(text.text + length, "row %" PRId64 ", column %" PRId64 " (from 0)", at[0].start,
            at[1].start);
    return text;
}
