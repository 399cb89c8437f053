#include "dist/stream.h"

#include "comm/comm.h"
#include "dist/stream_plan.h"

/* The device buffers of one tile in flight. */
typedef struct {
    void *inputs[TS_STREAM_MAX_SOURCES], *output;
    ts_event *loaded, *computed, *drained;
} stage;

typedef struct {
    ts_engine *engine;
    const ts_stream *stream;
    ts_stream_plan plan;
    stage stages[TS_STREAM_DEPTH];
} flow;

static ts_stream_plan make_plan(const ts_engine *engine, const ts_stream *stream) {
    ts_stream_problem problem = {.shape = stream->shape,
                                 .block = ts_shape_ones(stream->shape.axes),
                                 .element_size = ts_dtype_size(stream->dtype),
                                 .arrays = stream->source_count + 1,
                                 .ranks = ts_comm_size(),
                                 .budget = engine->device.budget,
                                 .prefer_resident = engine->trials.repeat > 0};
    if (engine->drain.writer->block.axes)
        problem.block = engine->drain.writer->block;
    /* Where the files have different grains, a tile spans the largest on each axis. */
    for (int s = 0; s < stream->source_count; s++)
        for (int axis = 0; axis < stream->shape.axes; axis++)
            problem.block.size[axis] =
                ts_max(problem.block.size[axis], stream->sources[s].block.size[axis]);
    return ts_stream_plan_make(&problem, ts_comm_rank());
}

static ts_status allocate(flow *self) {
    ts_device *device = &self->engine->device;
    int64_t bytes = self->plan.tiles.elements * ts_dtype_size(self->stream->dtype);
    ts_status status = TS_OK;
    for (int s = 0; s < ts_min(self->plan.tiles.count, TS_STREAM_DEPTH); s++) {
        stage *buffers = &self->stages[s];
        for (int input = 0; input < self->stream->source_count; input++)
            buffers->inputs[input] = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes, &status);
        buffers->output = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes, &status);
        buffers->loaded = ts_device_event(device);
        buffers->computed = ts_device_event(device);
        buffers->drained = ts_device_event(device);
    }
    return ts_comm_agree(status);
}

static stage *stage_of(flow *self, int64_t tile) {
    return &self->stages[tile % TS_STREAM_DEPTH];
}

static void load(flow *self, int64_t tile) {
    const ts_device *device = &self->engine->device;
    stage *buffers = stage_of(self, tile);
    ts_box box = ts_tiling_tile(&self->plan.tiles, tile);
    device->backend->queue_wait(device->upload, buffers->computed);
    for (int input = 0; input < self->stream->source_count; input++)
        ts_loader_fill(&self->engine->loader, &self->stream->sources[input], &box,
                       self->stream->dtype, buffers->inputs[input]);
    ts_engine_order(self->engine, device->upload, device->compute, buffers->loaded);
}

static void compute(flow *self, int64_t tile) {
    const ts_device *device = &self->engine->device;
    stage *buffers = stage_of(self, tile);
    ts_box box = ts_tiling_tile(&self->plan.tiles, tile);
    device->backend->queue_wait(device->compute, buffers->drained);
    self->stream->kernel(self->stream->context, device, &box, buffers->inputs, buffers->output);
    device->backend->event_record(buffers->computed, device->compute);
}

static void store(flow *self, int64_t tile) {
    const ts_device *device = &self->engine->device;
    stage *buffers = stage_of(self, tile);
    ts_box box = ts_tiling_tile(&self->plan.tiles, tile);
    ts_transport_await(self->engine->transport, buffers->computed);
    ts_drain_put(&self->engine->drain, &box, buffers->output);
    device->backend->event_record(buffers->drained, device->download);
}

static void run_resident(flow *self) {
    ts_engine *engine = self->engine;
    bool has_share = self->plan.tiles.count > 0;
    if (has_share)
        load(self, 0);
    ts_engine_await(engine, engine->device.upload, TS_PHASE_READ);
    while (ts_trials_next(&engine->trials)) {
        if (has_share)
            compute(self, 0);
        ts_engine_await(engine, engine->device.compute, TS_PHASE_COMPUTE);
        ts_trials_progress(&engine->trials, 1);
    }
    engine->drain.observer = self->stream->check;
    if (has_share)
        store(self, 0);
    ts_drain_flush(&engine->drain);
}

static void run_streamed(flow *self) {
    ts_engine *engine = self->engine;
    int64_t count = self->plan.tiles.count;
    while (ts_trials_next(&engine->trials)) {
        if (ts_trials_is_last(&engine->trials))
            engine->drain.observer = self->stream->check;
        for (int64_t tile = 0; tile <= count; tile++) {
            if (tile < count) {
                load(self, tile);
                compute(self, tile);
            }
            if (tile > 0) {
                store(self, tile - 1);
                ts_trials_progress(&engine->trials, (double)tile / (double)count);
            }
        }
        ts_drain_flush(&engine->drain);
    }
}

ts_status ts_stream_run(ts_engine *engine, const ts_stream *stream) {
    flow self = {.engine = engine, .stream = stream, .plan = make_plan(engine, stream)};
    ts_status status = allocate(&self);
    if (status)
        return status;
    engine->trials.record->streamed = !self.plan.resident;
    ts_phase before = ts_clock_enter(TS_PHASE_COMPUTE);
    if (self.plan.resident)
        run_resident(&self);
    else
        run_streamed(&self);
    ts_clock_enter(before);
    return TS_OK;
}
