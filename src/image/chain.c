#include "image/chain.h"

typedef struct {
    const ts_chain *chain;
    const ts_device *device;
    const ts_tile_work *work;
    ts_box layout; /* of the scratch */
    int64_t size[TS_FILTERED_AXES];
} tile;

static ts_cells planar_cells(const tile *self, void *data, ts_dtype dtype) {
    ts_image_box box = ts_image_box_of(&self->chain->filter->axes, &self->layout);
    ts_cells cells = {data, dtype, .channel_stride = 1};
    for (int axis = TS_X; axis >= 0; axis--) {
        cells.strides[axis] = cells.channel_stride;
        cells.origin -= box.range[axis].start * cells.strides[axis];
        cells.channel_stride *= box.range[axis].count;
    }
    cells.frame_stride = cells.channel_stride * ts_filter_result_channels(self->chain->filter);
    return cells;
}

static ts_cells cells_at(const tile *self, ts_chain_place place) {
    const ts_chain *chain = self->chain;
    const ts_image_filter *filter = chain->filter;
    ts_view view = place.buffer == TS_CHAIN_INPUT ? self->work->input : self->work->output;
    if (place.buffer >= 0) {
        int64_t values = ts_box_elements(&self->layout), offset = 0;
        if (chain->is_planar)
            values = values / ts_filter_image_channels(filter) * ts_filter_result_channels(filter);
        for (int part = 0; part < place.buffer; part++)
            offset += values * chain->part_size[part];
        view = ts_view_dense((char *)self->work->scratch + offset, place.dtype, &self->layout);
    }
    ts_cells cells = place.buffer >= 0 && chain->is_planar
                         ? planar_cells(self, view.data, view.dtype)
                         : ts_image_cells_of(&filter->axes, &view);
    cells.origin += place.channel * cells.channel_stride;
    return cells;
}

/* Along an axis, the values that the kernels from `next` on need for the whole image. */
static ts_range domain_of(const tile *self, int next, int axis) {
    const ts_tiles_problem *problem = self->work->problem;
    int64_t reach = problem->wraps ? ts_tiles_reach(problem, next, axis) : 0;
    return (ts_range){-reach, self->size[axis] + 2 * reach};
}

static ts_image_box box_of(const tile *self, const ts_chain_step *step) {
    const ts_tiles_problem *problem = self->work->problem;
    ts_box window = ts_tiles_window(problem, &self->work->box, step->next);
    ts_image_box box = ts_image_box_of(&problem->axes, &window);
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        ts_range range = box.range[axis];
        int64_t later = step->later[axis];
        box.range[axis] = problem->wraps ? ts_range_widen(range, later)
                                         : ts_range_grow(range, later, self->size[axis]);
    }
    box.channels = step->channels ? step->channels : box.channels;
    return box;
}

static ts_range cells_under(const ts_window *window, int axis, ts_range values) {
    return (ts_range){values.start - window->before[axis], values.count + window->size[axis] - 1};
}

static void extend(const tile *self, const ts_chain_step *step, const ts_cells *cells,
                   ts_image_box box) {
    ts_extension extension = {*cells, box, .border = self->chain->filter->border};
    bool reaches_outside = false;
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        ts_range values = box.range[axis];
        if (step->kind == TS_STEP_FOURIER)
            values = ts_range_overlap(
                ts_range_align(values, ts_fourier_patch_side(&step->fourier, axis)),
                domain_of(self, step->next, axis));
        ts_range read = extension.box.range[axis] = cells_under(&step->window, axis, values);
        extension.size[axis] = self->size[axis];
        reaches_outside |= read.start < 0 || ts_range_end(read) > self->size[axis];
    }
    if (reaches_outside && !self->work->problem->wraps)
        self->device->backend->image->extend(self->device->compute, &extension);
}

static void exchange_z_and_y(ts_cells *cells) {
    int64_t stride = cells->strides[TS_Z];
    cells->strides[TS_Z] = cells->strides[TS_Y];
    cells->strides[TS_Y] = stride;
}

static void queue_pass(const tile *self, const ts_chain_step *step, ts_image_pass pass) {
    pass.spacing = ts_image_flatten(&pass.box, (ts_cells *[]){&pass.from, &pass.to}, 2);
    if (ts_window_is_along_z(&step->window)) {
        ts_range planes = pass.box.range[TS_Z];
        pass.box.range[TS_Z] = pass.box.range[TS_Y];
        pass.box.range[TS_Y] = planes;
        exchange_z_and_y(&pass.from);
        exchange_z_and_y(&pass.to);
    }
    self->device->backend->image->pass(self->device->compute, &pass);
}

static void take_step(const tile *self, const ts_chain_step *step) {
    const ts_image_kernels *kernels = self->device->backend->image;
    ts_queue *queue = self->device->compute;
    ts_image_box box = box_of(self, step);
    ts_cells from = cells_at(self, step->from[0]), to = cells_at(self, step->to);
    bool takes_magnitude = step->is_final && self->chain->filter->takes_magnitude;
    int64_t *clipped = self->work->count;
    extend(self, step, &from, box);
    switch (step->kind) {
    case TS_STEP_PASS:
        queue_pass(self, step,
                   (ts_image_pass){step->stencil, from, to, box, 1, takes_magnitude, clipped});
        break;
    case TS_STEP_BLEND: {
        ts_blend blend = {step->blend,     {from, cells_at(self, step->from[1])}, to, box,
                          takes_magnitude, step->is_final ? clipped : NULL};
        if (!self->chain->is_planar)
            ts_image_flatten(&blend.box, (ts_cells *[]){blend.from, blend.from + 1, &blend.to}, 3);
        kernels->blend(queue, &blend);
        break;
    }
    case TS_STEP_MEDIAN: kernels->median(queue, &(ts_median){step->window, from, to, box}); break;
    case TS_STEP_FOURIER: {
        ts_fourier job = step->fourier;
        for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
            job.readable[axis] = cells_under(&job.window, axis, domain_of(self, step->next, axis));
        job.from = from, job.to = to, job.box = box;
        job.takes_magnitude = takes_magnitude, job.clipped = clipped;
        kernels->fourier(queue, &job);
        break;
    }
    case TS_STEP_GRADIENT: {
        ts_gradient job = step->gradient;
        job.from = from, job.to = to, job.box = box;
        kernels->gradient(queue, &job);
        break;
    }
    }
}

void ts_chain_run(void *context, const ts_device *device, const ts_tile_work *work) {
    const ts_chain *chain = context;
    tile self = {chain, device, work, .layout = ts_tiles_layout(work->problem, &work->box, 0)};
    ts_image_sizes(&work->problem->axes, &work->problem->image, self.size);
    for (int s = 0; s < chain->count; s++)
        take_step(&self, &chain->steps[s]);
}
