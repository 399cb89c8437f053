#include "patterns/stream.h"

#include "patterns/flow.h"
#include "patterns/pipeline.h"
#include "patterns/redistribution.h"
#include "patterns/stream_plan.h"
#include "runtime/comm.h"

/* The device buffers of one tile in flight. */
typedef struct {
    void *inputs[TS_STREAM_MAX_SOURCES], *output;
    ts_box tile; /* the last that was loaded; an operand that is broadcast may have served it too */
    bool is_used;
} stage;

typedef struct {
    ts_engine *engine;
    const ts_stream *stream;
    ts_stream_plan plan;
    ts_pipeline pipeline;
    stage stages[TS_PIPELINE_DEPTH];
} streamer;

static ts_stream_plan make_plan(const ts_engine *engine, const ts_stream *stream) {
    ts_stream_problem problem = {.shape = stream->shape,
                                 .block = ts_shape_ones(stream->shape.axes),
                                 .element_size = ts_dtype_size(stream->dtype),
                                 .arrays = stream->source_count + 1,
                                 .ranks = ts_comm_size(),
                                 .budget = engine->device->budget,
                                 .prefer_resident = engine->prefers_resident};
    if (engine->drain.writer->block.axes)
        problem.block = engine->drain.writer->block;
    /* Where the files have different grains, a tile spans the largest on each axis. */
    for (int s = 0; s < stream->source_count; s++) {
        const ts_shape *own = &stream->sources[s].block;
        int64_t *block = problem.block.size + stream->shape.axes - own->axes;
        for (int axis = 0; axis < own->axes; axis++)
            block[axis] = ts_max(block[axis], own->size[axis]);
    }
    return ts_stream_plan_make(&problem, ts_comm_rank());
}

/* A share of one tile may be used where it lies in the caller's memory. */
static ts_status allocate(streamer *self) {
    ts_engine *engine = self->engine;
    const ts_stream *stream = self->stream;
    const ts_tiling *tiles = &self->plan.tiles;
    ts_status status = ts_claim_result(engine, &tiles->box);
    ts_box shares[TS_STREAM_MAX_SOURCES];
    for (int input = 0; !status && input < stream->source_count; input++) {
        shares[input] = ts_box_before_broadcast(&tiles->box, &stream->sources[input].shape);
        status = ts_fetch_operand(engine, &stream->sources[input], &shares[input]);
    }
    if (status)
        return status;
    bool is_one = tiles->count == 1;
    for (int s = 0; s < ts_min(tiles->count, TS_PIPELINE_DEPTH); s++) {
        stage *buffers = &self->stages[s];
        for (int input = 0; input < stream->source_count; input++) {
            int64_t elements = ts_min(tiles->elements, ts_box_elements(&shares[input]));
            buffers->inputs[input] = ts_loader_buffer(
                &engine->loader, &stream->sources[input], is_one ? &shares[input] : NULL,
                stream->dtype, elements * ts_dtype_size(stream->dtype), &status);
        }
        buffers->output =
            ts_drain_buffer(&engine->drain, is_one ? &tiles->box : NULL,
                            tiles->elements * ts_dtype_size(engine->drain.dtype), &status);
    }
    return ts_comm_agree(status);
}

static void load_tile(void *context, int64_t tile) {
    streamer *self = context;
    stage *buffers = &self->stages[tile % TS_PIPELINE_DEPTH];
    ts_box box = ts_tiling_tile(&self->plan.tiles, tile);
    if (ts_box_elements(&box) == 0)
        return;
    for (int input = 0; input < self->stream->source_count; input++) {
        ts_source *source = &self->stream->sources[input];
        ts_box own = ts_box_before_broadcast(&box, &source->shape);
        bool may_be_there = buffers->is_used && tile >= TS_PIPELINE_DEPTH;
        ts_box before =
            may_be_there ? ts_box_before_broadcast(&buffers->tile, &source->shape) : own;
        bool is_there =
            may_be_there && ts_box_contains(&own, &before) && ts_box_contains(&before, &own);
        if (!is_there)
            ts_loader_fill(&self->engine->loader, source, &own, self->stream->dtype,
                           buffers->inputs[input]);
    }
    buffers->tile = box;
    buffers->is_used = true;
}

static void compute_tile(void *context, int64_t tile) {
    const streamer *self = context;
    const stage *buffers = &self->stages[tile % TS_PIPELINE_DEPTH];
    ts_box box = ts_tiling_tile(&self->plan.tiles, tile);
    self->stream->kernel(self->stream->context, self->engine->device, &box, buffers->inputs,
                         buffers->output);
}

static void store_tile(void *context, int64_t tile) {
    const streamer *self = context;
    ts_box box = ts_tiling_tile(&self->plan.tiles, tile);
    ts_drain_put(&self->engine->drain, &box, self->stages[tile % TS_PIPELINE_DEPTH].output);
}

/* A resident share is one tile, or none. */
static void load_share(void *context) {
    const streamer *self = context;
    if (self->plan.tiles.count > 0)
        ts_pipeline_load(&self->pipeline, 0);
}

static ts_status compute_share(void *context) {
    const streamer *self = context;
    if (self->plan.tiles.count > 0)
        ts_pipeline_compute(&self->pipeline, 0);
    return TS_OK;
}

static void store_share(void *context) {
    const streamer *self = context;
    if (self->plan.tiles.count > 0)
        ts_pipeline_store(&self->pipeline, 0);
}

static ts_status stream_share(void *context) {
    const streamer *self = context;
    ts_pipeline_run(&self->pipeline, self->plan.tiles.count);
    return TS_OK;
}

ts_status ts_stream_run(ts_engine *engine, const ts_stream *stream) {
    streamer self = {.engine = engine, .stream = stream, .plan = make_plan(engine, stream)};
    self.pipeline =
        ts_pipeline_make(engine, (ts_tile_steps){&self, load_tile, compute_tile, store_tile});
    ts_status status = allocate(&self);
    if (status)
        return status;
    return ts_flow_run(engine, &(ts_flow){&self, self.plan.resident, stream->check, load_share,
                                          compute_share, store_share, stream_share});
}
