#include "image/tiles.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "image/check.h"
#include "patterns/halo.h"
#include "patterns/pipeline.h"
#include "patterns/redistribution.h"
#include "runtime/comm.h"

/* --memory must also cover staging and the check, and tiles of more than the one pixel. */
enum { SUGGESTED_MARGIN = 4 };

/* The device buffers of one tile in flight. */
typedef struct {
    ts_tile_work work;
    ts_box loaded;
} stage;

struct ts_tiler {
    ts_engine *engine;
    const ts_tiles *tiles;
    ts_tiles_plan plan;
    ts_route route;
    ts_halo halo;
    ts_halo_step step; /* of a resident plan */
    ts_pipeline pipeline;
    stage stages[TS_PIPELINE_DEPTH];
    int64_t next_tile; /* to load */
};

/* ---- Planning */

static const ts_shape *period_of(const ts_tiles_problem *problem) {
    return problem->wraps ? &problem->image : NULL;
}

/* A box of the image as one of the output buffer. */
static ts_box of_output(const ts_tiles *tiles, const ts_box *box) {
    ts_box own = *box;
    if (tiles->problem.joins_channels)
        own.range[tiles->problem.axes.channel] = (ts_range){0, tiles->channels};
    return own;
}

/* One of the output buffer as the drain takes it. */
static ts_box of_result(const ts_tiles *tiles, const ts_box *box) {
    return tiles->drops_channels ? ts_box_without_axis(box, tiles->problem.axes.channel) : *box;
}

static ts_tiles_problem complete_problem(const ts_engine *engine, const ts_tiles *tiles) {
    ts_tiles_problem problem = tiles->problem;
    ts_box whole = ts_box_whole(&problem.image), output = of_output(tiles, &whole);
    ts_shape result = ts_box_shape(&output);
    problem.input_pixel =
        ts_tiles_pixel_values(&problem, &problem.image) * ts_dtype_size(tiles->source_dtype);
    problem.output_pixel =
        ts_tiles_pixel_values(&problem, &result) * ts_dtype_size(tiles->result_dtype);
    problem.ranks = ts_comm_size();
    problem.budget.device -= TS_SCALAR_RESERVE;
    problem.read_grain = problem.write_grain = ts_shape_ones(whole.axes);
    if (tiles->source)
        problem.read_grain = tiles->source->block;
    const ts_shape *written = &engine->drain.writer->block;
    if (written->axes && !tiles->keeps_output) {
        ts_box grain = ts_box_whole(written);
        if (tiles->drops_channels)
            grain = ts_box_with_axis(&grain, problem.axes.channel, (ts_range){0, 1});
        problem.write_grain = ts_box_shape(&grain);
    }
    return problem;
}

static ts_box find_block(const ts_tiles *tiles, const ts_tiles_problem *problem) {
    ts_blocks blocks = ts_tiles_cut(problem);
    return tiles->own ? *tiles->own : ts_tiles_block(problem, &blocks, ts_comm_rank());
}

static ts_route make_route(const ts_tiles *tiles, const ts_tiles_problem *problem) {
    if (tiles->own)
        return (ts_route){0};
    ts_blocks blocks = ts_tiles_cut(problem);
    ts_box *has = ts_calloc(2 * problem->ranks, sizeof *has), *wants = has + problem->ranks;
    for (int rank = 0; rank < problem->ranks; rank++) {
        has[rank] = ts_tiles_block(problem, &blocks, rank);
        wants[rank] = ts_tiles_window(problem, &has[rank], 0);
    }
    ts_route route = ts_route_make(has, wants, problem->ranks, ts_comm_rank(), period_of(problem));
    free(has);
    return route;
}

/* A lone rank does better to stream, which overlaps reading, work and writing. And only the tiles
 * of a stream can be saved. */
bool ts_tiles_should_reside(ts_engine *engine, const ts_tiles *tiles) {
    ts_tiles_problem problem = complete_problem(engine, tiles);
    ts_box block = find_block(tiles, &problem);
    ts_tiles_plan whole = ts_tiles_plan_make(&problem, &block, true);
    ts_tiles_plan streamed = ts_tiles_plan_make(&problem, &block, false);
    int64_t bytes = ts_tiles_plan_buffers(&whole).total;
    if (ts_comm_any(tiles->resumption || bytes > problem.budget.device))
        return false;
    ts_route route = make_route(tiles, &problem);
    bytes += ts_route_elements(&route) * ts_dtype_size(tiles->source_dtype);
    ts_route_free(&route);
    bool prefers_streaming =
        problem.ranks == 1 && !engine->prefers_resident && ts_tiles_count(&streamed) > 1;
    return !ts_comm_any(prefers_streaming || bytes > problem.budget.device);
}

static bool exchanges_halos(const ts_tiler *self) {
    return self->plan.resident && !self->tiles->own;
}

/* A block that gets its halo from the other ranks need not read it, except for the check. */
static ts_status name_boxes(const ts_tiler *self) {
    const ts_tiles *tiles = self->tiles;
    ts_box read = self->plan.block, output = of_output(tiles, &self->plan.block);
    if (!exchanges_halos(self))
        read = ts_tiles_window(&self->plan.problem, &self->plan.block, 0);
    if (tiles->checked) {
        ts_box checked = ts_filter_check_window(tiles->checked, &self->plan.block);
        read = ts_box_hull(&read, &checked);
    }
    read = ts_tiles_unwrap(&self->plan.problem, &read);
    output = of_result(tiles, &output);
    ts_status status = tiles->source ? ts_fetch_operand(self->engine, tiles->source, &read) : TS_OK;
    return status || tiles->keeps_output ? status : ts_claim_result(self->engine, &output);
}

static ts_status refuse_memory(const ts_tiles_problem *problem, int64_t bytes) {
    char planes[40] = "";
    if (ts_image_filtered_count(&problem->axes) == 3)
        snprintf(planes, sizeof planes, "%" PRId64 " planes, ", ts_tiles_reach(problem, 0, TS_Z));
    char values[60] = "";
    if (ts_tiles_pixel_values(problem, &problem->image) > TS_MOST_USUAL_CHANNELS)
        snprintf(values, sizeof values, " of %" PRId64 " values",
                 ts_tiles_pixel_values(problem, &problem->image));
    bool transforms = false;
    for (int k = 0; k < problem->kernel_count; k++)
        transforms |= problem->margins[k].unit[TS_X] > 1;
    return ts_fail(
        TS_BAD_INPUT,
        "the kernels reach %s%" PRId64 " rows and %" PRId64 " columns from a pixel%s, "
        "which needs %s, and a rank has %s for it; give a larger --memory, such as %" PRId64 "M%s",
        planes, ts_tiles_reach(problem, 0, TS_Y), ts_tiles_reach(problem, 0, TS_X), values,
        ts_text_bytes(bytes).text, ts_text_bytes(ts_max(problem->budget.device, 0)).text,
        ts_ceil_div(SUGGESTED_MARGIN * bytes, 1 << 20), transforms ? ", or --method direct" : "");
}

static ts_status allocate(ts_tiler *self) {
    ts_device *device = self->engine->device;
    const ts_tiles_plan *plan = &self->plan;
    ts_tiles_buffers bytes = ts_tiles_plan_buffers(plan);
    ts_status status = ts_comm_agree(bytes.total > ts_max(plan->problem.budget.device, 0)
                                         ? refuse_memory(&plan->problem, bytes.total)
                                         : TS_OK);
    if (status)
        return status;
    void *scratch = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes.scratch, &status);
    for (int s = 0; s < (plan->resident ? 1 : TS_PIPELINE_DEPTH); s++) {
        stage *buffers = &self->stages[s];
        buffers->work = (ts_tile_work){&plan->problem, .scratch = scratch};
        buffers->work.input.data = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes.input, &status);
        buffers->work.output.data =
            ts_device_alloc(device, TS_MEMORY_DEVICE, bytes.output, &status);
    }
    if (exchanges_halos(self)) {
        self->route = make_route(self->tiles, &plan->problem);
        ts_halo_open(&self->halo, self->engine, self->tiles->source_dtype, &self->route, 1,
                     &status);
    }
    return ts_comm_agree(status);
}

/* ---- Streaming */

static void assign(const ts_tiler *self, stage *buffers, const ts_box *box) {
    const ts_tiles_problem *problem = &self->plan.problem;
    ts_tile_work *work = &buffers->work;
    ts_box input = ts_tiles_layout(problem, box, 0);
    ts_box output = ts_tiles_layout(problem, box, problem->kernel_count);
    input.range[ts_tiles_strip_axis(problem)].count += self->plan.read_ahead - 1;
    output = of_output(self->tiles, &output);
    work->box = *box;
    work->input = ts_view_dense(work->input.data, self->tiles->source_dtype, &input);
    work->output = ts_view_dense(work->output.data, self->tiles->result_dtype, &output);
}

/* Where the image wraps, a box is made of parts of its copies. */
static void read_box(const ts_tiler *self, const stage *buffers, const ts_box *box) {
    const ts_view *input = &buffers->work.input;
    ts_box image = ts_box_whole(&self->plan.problem.image);
    int64_t offset[TS_MAX_AXES];
    for (int64_t copy = 0;
         self->tiles->source && ts_halo_copy(box, period_of(&self->plan.problem), copy, offset);
         copy++) {
        ts_box part = ts_halo_shift(box, offset, -1), held = ts_halo_shift(&input->box, offset, -1);
        part = ts_box_intersect(&part, &image);
        ts_loader_fill_within(&self->engine->loader, self->tiles->source, &part, input->dtype,
                              input->data, &held);
    }
}

/* Copies what the tile before has of the start of the box to load, and returns the rest. */
static ts_box take_over(const ts_tiler *self, const stage *buffers, const stage *before) {
    const ts_device *device = self->engine->device;
    int strip = ts_tiles_strip_axis(&self->plan.problem);
    ts_box shared = ts_box_intersect(&buffers->loaded, &before->loaded), rest = buffers->loaded;
    ts_box start = rest;
    start.range[strip].count = shared.range[strip].count;
    if (!self->tiles->source || ts_box_elements(&shared) == 0 || !ts_box_contains(&shared, &start))
        return rest;
    ts_view_copy(device, device->upload, ts_view_part(&buffers->work.input, &shared),
                 ts_view_part(&before->work.input, &shared), NULL);
    rest.range[strip] = ts_range_after(rest.range[strip], shared.range[strip]);
    return rest;
}

static bool is_finished(const ts_tiler *self, int64_t index) {
    ts_box tile = ts_tiles_tile(&self->plan, index), output = of_output(self->tiles, &tile);
    output = of_result(self->tiles, &output);
    return self->tiles->resumption && ts_filter_resumption_has(self->tiles->resumption, &output);
}

static void load_tile(void *context, int64_t turn) {
    ts_tiler *self = context;
    const ts_tiles_problem *problem = &self->plan.problem;
    stage *buffers = &self->stages[turn % TS_PIPELINE_DEPTH];
    while (is_finished(self, self->next_tile))
        self->next_tile++;
    ts_box tile = ts_tiles_tile(&self->plan, self->next_tile++);
    assign(self, buffers, &tile);
    int strip = ts_tiles_strip_axis(problem);
    ts_range all = ts_tiles_window(problem, &self->plan.block, 0).range[strip];
    buffers->loaded = ts_tiles_window(problem, &tile, 0);
    ts_range *along = &buffers->loaded.range[strip];
    int64_t end = ts_round_up(ts_range_end(*along), self->plan.read_ahead);
    *along = ts_range_between(along->start, ts_min(end, ts_range_end(all)));
    ts_box rest = turn == 0
                      ? buffers->loaded
                      : take_over(self, buffers, &self->stages[(turn - 1) % TS_PIPELINE_DEPTH]);
    read_box(self, buffers, &rest);
}

static void compute_tile(void *context, int64_t turn) {
    const ts_tiler *self = context;
    const ts_tiles *tiles = self->tiles;
    const ts_tile_work *work = &self->stages[turn % TS_PIPELINE_DEPTH].work;
    tiles->kernel(tiles->context, self->engine->device, work);
    if (tiles->resumption) {
        ts_box output = of_output(tiles, &work->box);
        tiles->resumption->own_computed += ts_box_elements(&output);
    }
}

static void store_tile(void *context, int64_t turn) {
    const ts_tiler *self = context;
    const ts_tiles *tiles = self->tiles;
    const ts_tile_work *work = &self->stages[turn % TS_PIPELINE_DEPTH].work;
    if (tiles->keeps_output)
        return;
    ts_box output = of_output(tiles, &work->box), box = of_result(tiles, &output);
    ts_box held = of_result(tiles, &work->output.box);
    ts_drain_put_within(&self->engine->drain, &box, work->output.data, &held);
    if (tiles->resumption)
        ts_filter_resumption_advance(tiles->resumption);
}

static void reset_count(ts_tiler *self) {
    int64_t *count = ts_engine_clear_scalars(self->engine);
    for (int s = 0; s < TS_PIPELINE_DEPTH; s++)
        self->stages[s].work.count = count;
}

static ts_status stream_block(void *context) {
    ts_tiler *self = context;
    int64_t all = ts_tiles_count(&self->plan), left = all;
    for (int64_t index = 0; self->tiles->resumption && index < all; index++)
        left -= is_finished(self, index);
    reset_count(self);
    self->next_tile = 0;
    ts_pipeline_run(&self->pipeline, left);
    return self->tiles->resumption ? ts_filter_resumption_finish(self->tiles->resumption) : TS_OK;
}

/* ---- A resident block, which is tile 0 */

static void compute_part(void *context, const ts_device *device, const ts_box *box) {
    const ts_tiler *self = context;
    ts_tile_work work = self->stages->work;
    work.box = *box;
    self->tiles->kernel(self->tiles->context, device, &work);
}

static void load_block(void *context) {
    ts_tiler *self = context;
    const ts_tiles_problem *problem = &self->plan.problem;
    stage *buffers = self->stages;
    assign(self, buffers, &self->plan.block);
    ts_box window = ts_tiles_window(problem, &self->plan.block, 0);
    read_box(self, buffers, exchanges_halos(self) ? &self->plan.block : &window);
    self->step = (ts_halo_step){{{&self->route, buffers->work.input}},
                                self->plan.block,
                                ts_tiles_inner(problem, &self->plan.block),
                                compute_part,
                                self};
}

static ts_status compute_block(void *context) {
    ts_tiler *self = context;
    reset_count(self);
    if (exchanges_halos(self))
        ts_halo_take(&self->halo, &self->step);
    else if (ts_box_elements(&self->plan.block) > 0)
        compute_tile(self, 0);
    return TS_OK;
}

static void store_block(void *context) {
    const ts_tiler *self = context;
    if (ts_box_elements(&self->plan.block) > 0)
        ts_pipeline_store(&self->pipeline, 0);
}

/* ---- The whole */

/* For the scaling model, which takes an image whose first two axes are the filtered ones, and whose
 * halo has one depth. Others get NULL. */
static json_t *describe(const ts_tiles_problem *problem) {
    bool is_modelled = problem->axes.filtered[TS_Z] < 0 && problem->axes.filtered[TS_X] == 1 &&
                       problem->axes.frame < 0;
    for (int k = 0; k < problem->kernel_count; k++)
        is_modelled &= problem->margins[k].unit[TS_X] == 1;
    if (!is_modelled)
        return NULL;
    ts_shape reach = {2, {ts_tiles_reach(problem, 0, TS_Y), ts_tiles_reach(problem, 0, TS_X)}};
    ts_shape read = problem->read_grain, written = problem->write_grain;
    read.axes = written.axes = 2;
    return json_pack("{s:o, s:b, s:I, s:o, s:o}", "reach", ts_json_shape(&reach), "wraps",
                     problem->wraps, "pixel_bytes", (json_int_t)problem->input_pixel, "read_grain",
                     ts_json_shape(&read), "write_grain", ts_json_shape(&written));
}

ts_tiler *ts_tiler_open(ts_engine *engine, const ts_tiles *tiles, bool resident,
                        ts_status *status) {
    ts_tiler *self = ts_calloc(1, sizeof *self);
    ts_tiles_problem problem = complete_problem(engine, tiles);
    ts_box block = find_block(tiles, &problem);
    *self = (ts_tiler){engine, tiles, .plan = ts_tiles_plan_make(&problem, &block, resident)};
    self->pipeline =
        ts_pipeline_make(engine, (ts_tile_steps){self, load_tile, compute_tile, store_tile});
    if (tiles->source)
        tiles->source->most = tiles->largest_pixel;
    if (!*status)
        *status = allocate(self);
    if (!*status)
        *status = name_boxes(self);
    if (!*status && tiles->resumption)
        *status = ts_filter_resumption_start(tiles->resumption);
    return self;
}

ts_flow ts_tiler_flow(ts_tiler *tiler) {
    return (ts_flow){tiler,         tiler->plan.resident, tiler->tiles->check, load_block,
                     compute_block, store_block,          stream_block};
}

void ts_tiler_close(ts_tiler *tiler) {
    ts_halo_close(&tiler->halo);
    ts_route_free(&tiler->route);
    free(tiler);
}

int64_t ts_tiles_read_count(ts_engine *engine) {
    int64_t count;
    ts_phase before = ts_clock_enter(TS_PHASE_COMPUTE);
    ts_engine_read_scalars(engine, &count, sizeof count);
    count = ts_comm_total(count);
    ts_clock_enter(before);
    return count;
}

ts_status ts_tiles_run(ts_engine *engine, const ts_tiles *tiles, int64_t *count) {
    ts_status status = TS_OK;
    ts_tiler *tiler = ts_tiler_open(engine, tiles, ts_tiles_should_reside(engine, tiles), &status);
    if (!status) {
        ts_flow flow = ts_tiler_flow(tiler);
        engine->trials.record->plan = describe(&tiler->plan.problem);
        status = ts_flow_run(engine, &flow);
        *count = ts_tiles_read_count(engine);
    }
    ts_tiler_close(tiler);
    return status;
}
