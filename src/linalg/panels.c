#include "linalg/panels.h"

#include "linalg/factor_buffers.h"
#include "linalg/layers.h"
#include "linalg/result_tiles.h"
#include "linalg/resumption.h"
#include "patterns/flow.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

/* One chunk of k for one tile of C. */
typedef struct {
    int64_t index, tile[TS_SIDES];
    int slot; /* of the parts */
    ts_range outer[TS_SIDES], chunk;
    ts_factor_part parts[TS_SIDES];
    bool starts_pass, ends_pass;
} tile_chunk;

typedef struct ts_summa {
    ts_engine *engine;
    const ts_panels *product;
    const ts_panels_plan *plan;
    ts_factor_buffers buffers[TS_SIDES];
    ts_layers layers;
    ts_result_tiles result;
    const ts_panels_check *check; /* if it sees the tiles as they leave */

    /* The tile in hand. */
    ts_accumulator sum;
    ts_pass pass;
    bool is_first_pass;

    tile_chunk whole; /* a resident plan has one tile and one chunk */
    int64_t panels_done, parts_loaded;
    ts_event *panel_free[2], *part_free[2], *spare;
} summa;

static ts_status open_buffers(summa *self) {
    const ts_panels *product = self->product;
    ts_device *device = self->engine->device;
    ts_status status = ts_result_open(&self->result, self->engine, product);
    for (int side = 0; !status && side < TS_SIDES; side++) {
        ts_box box = ts_factor_local_box(product, side);
        if (!ts_factor_is_copied(product, side))
            status = ts_fetch_operand(self->engine, product->factors[side].source, &box);
    }
    if (status)
        return status;
    if (!product->method || product->method->may_use_blas)
        status = device->backend->product->load(device);
    for (int side = 0; side < TS_SIDES; side++)
        self->buffers[side] = ts_factor_buffers_open(self->engine, product, side, &status);
    self->layers = ts_layers_open(self->engine, product, &status);
    for (int slot = 0; slot < 2; slot++) {
        self->panel_free[slot] = ts_device_event(device);
        self->part_free[slot] = ts_device_event(device);
    }
    self->spare = ts_device_event(device);
    return ts_comm_agree(status);
}

static int64_t tile_chunk_count(const ts_panels_plan *plan) {
    return plan->tiles[TS_SIDE_A] * plan->tiles[TS_SIDE_B] * plan->chunks;
}

static tile_chunk tile_chunk_at(const summa *self, int64_t index, int slot) {
    const ts_panels_plan *plan = self->plan;
    int64_t chunk = index % plan->chunks, tile = index / plan->chunks;
    int64_t row = tile / plan->tiles[TS_SIDE_B], column = tile % plan->tiles[TS_SIDE_B];
    tile_chunk work = {.index = index,
                       .tile = {row, column},
                       .slot = slot,
                       .outer = {ts_panels_tile(plan, ts_comm_rank(), TS_SIDE_A, row),
                                 ts_panels_tile(plan, ts_comm_rank(), TS_SIDE_B, column)},
                       .chunk = ts_panels_chunk(plan, ts_comm_rank(), chunk),
                       .starts_pass = chunk == 0,
                       .ends_pass = chunk == plan->chunks - 1};
    for (int side = 0; side < TS_SIDES; side++)
        work.parts[side] =
            ts_factor_part_at(&self->buffers[side], work.outer[side], work.chunk, slot);
    if (ts_panels_shares_parts(plan) && !self->product->factors->chosen && row == column)
        work.parts[TS_SIDE_B] = work.parts[TS_SIDE_A];
    return work;
}

/* Fills B's part of a resident Gram matrix from the ranks' parts of A, so that X is read once. */
static void copy_part(const summa *self, const tile_chunk *work) {
    ts_engine *engine = self->engine;
    ts_view views[TS_SIDES];
    for (int side = 0; side < TS_SIDES; side++)
        views[side] =
            ts_view_dense(work->parts[side].data, self->product->dtype, &work->parts[side].box);
    if (self->plan->layers == ts_comm_size()) {
        ts_view_copy(engine->device, engine->device->upload, views[TS_SIDE_B], views[TS_SIDE_A],
                     NULL);
        return;
    }
    ts_mover plain = self->result.mover;
    plain.put = NULL;
    ts_engine_await(engine, engine->device->upload, TS_PHASE_READ);
    ts_mover_move(&plain, &views[TS_SIDE_B], &views[TS_SIDE_A]);
}

static void load(summa *self, const tile_chunk *work) {
    /* The host waits here, so that it runs at most one chunk ahead of the device. */
    ts_transport_await(self->engine->transport, self->part_free[work->slot]);
    bool is_shared =
        ts_panels_shares_parts(self->plan) && work->parts[0].data == work->parts[1].data;
    for (int side = 0; side < TS_SIDES - is_shared; side++) {
        if (ts_factor_is_copied(self->product, side))
            copy_part(self, work);
        else
            ts_factor_part_load(&self->buffers[side], &work->parts[side]);
    }
    for (int side = 0; side < TS_SIDES; side++)
        ts_factor_part_conjugate(&self->buffers[side], &work->parts[side]);
}

void ts_panels_visit(ts_summa *self, int side, int64_t tile, ts_part_visitor *visit,
                     void *context) {
    ts_engine *engine = self->engine;
    const ts_device *device = engine->device;
    const ts_factor_buffers *buffers = &self->buffers[side];
    ts_range outer = ts_panels_tile(self->plan, ts_comm_rank(), side, tile);
    for (int64_t chunk = 0; chunk < self->plan->chunks; chunk++) {
        int slot = (int)(self->parts_loaded % 2);
        ts_factor_part part =
            self->plan->resident
                ? self->whole.parts[side]
                : ts_factor_part_at(buffers, outer,
                                    ts_panels_chunk(self->plan, ts_comm_rank(), chunk), slot);
        if (ts_box_elements(&part.box) == 0)
            continue;
        if (!self->plan->resident) {
            self->parts_loaded++;
            ts_transport_await(engine->transport, self->part_free[slot]);
            ts_factor_part_load(buffers, &part);
            ts_engine_order(engine, device->upload, device->compute, self->spare);
        }
        ts_view view = ts_factor_part_view(buffers, &part);
        visit(context, &view);
        device->backend->event_record(self->part_free[slot], device->compute);
    }
}

static bool has_work(const summa *self) {
    return self->sum.m > 0 && self->sum.n > 0 && !ts_halted();
}

/* Communication overlaps computation: this runs while the device still multiplies the previous
 * panel. */
static void multiply_panel(summa *self, const tile_chunk *work, const ts_panel *panel) {
    const ts_device *device = self->engine->device;
    int slot = (int)(self->panels_done++ % 2);
    /* A lone rank has no panel buffers to guard, and the calls would slow its small products. */
    bool has_peers = self->plan->layers < ts_comm_size();
    if (has_peers)
        ts_transport_await(self->engine->transport, self->panel_free[slot]);
    ts_panel_transfer transfer[TS_SIDES];
    ts_view factors[TS_SIDES];
    for (int side = 0; side < TS_SIDES; side++)
        transfer[side] = ts_panel_request(&self->buffers[side], &work->parts[side], panel, slot);
    for (int side = 0; side < TS_SIDES; side++)
        ts_panel_send(&self->buffers[side], &transfer[side]);
    for (int side = 0; side < TS_SIDES; side++)
        factors[side] = ts_panel_receive(&self->buffers[side], &transfer[side]);
    if (has_work(self))
        self->pass.kernels->accumulate(device->compute, &self->sum, &factors[TS_SIDE_A],
                                       &factors[TS_SIDE_B]);
    if (has_peers)
        device->backend->event_record(self->panel_free[slot], device->compute);
}

static void begin_tile(summa *self, const tile_chunk *work) {
    const ts_panels *product = self->product;
    const ts_device *device = self->engine->device;
    bool is_wanted = ts_result_wants(product, work->outer);
    ts_accumulator *sum = &self->sum;
    *sum = (ts_accumulator){.dtype = product->dtype,
                            .m = is_wanted * work->outer[TS_SIDE_A].count,
                            .n = is_wanted * work->outer[TS_SIDE_B].count,
                            .c = self->result.c,
                            .state = device->blas,
                            .triangle = ts_result_triangle(product, work->outer)};
    for (int side = 0; side < TS_SIDES; side++)
        sum->conjugates[side] = product->factors[side].is_conjugated &&
                                !ts_panels_conjugates_on_load(&product->factors[side], side);
    self->pass = (ts_pass){&device->backend->product->blas, sum->c,
                           sum->m * sum->n * ts_dtype_size(sum->dtype)};
    if (product->method)
        product->method->begin_tile(product->method->context, work->outer, sum, &self->pass);
}

/* Returns whether the tile is finished. If its pass has ended and it is not, another one follows.
 */
static bool multiply(summa *self, const tile_chunk *work) {
    ts_engine *engine = self->engine;
    const ts_panels_method *method = self->product->method;
    if (work->starts_pass && self->is_first_pass)
        begin_tile(self, work);
    if (work->starts_pass)
        ts_layers_begin(&self->layers, &self->pass);
    for (int64_t start = work->chunk.start; start < ts_range_end(work->chunk);) {
        ts_panel panel = ts_panels_panel(self->plan, work->chunk, start);
        multiply_panel(self, work, &panel);
        double within = (double)(start - work->chunk.start) / (double)work->chunk.count;
        if (self->is_first_pass)
            ts_trials_progress(&engine->trials, ((double)work->index + within) /
                                                    (double)tile_chunk_count(self->plan));
        start += panel.depth.count;
    }
    if (!work->ends_pass)
        return false;
    if (ts_layers_end(&self->layers, &self->pass, &self->sum) && has_work(self))
        self->pass.kernels->finish(engine->device->compute, &self->sum);
    self->sum.depth = 0;
    self->is_first_pass = !method || !method->next_pass(method->context, &self->sum, &self->pass);
    return self->is_first_pass;
}

static void begin_band(const summa *self, ts_range rows) {
    if (self->check && ts_trials_is_last(&self->engine->trials))
        self->check->begin_band(self->check->observer.context, rows);
}

static void end_band(const summa *self) {
    ts_drain_flush(&self->engine->drain);
    if (!self->check || !ts_trials_is_last(&self->engine->trials))
        return;
    ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
    self->check->end_band(self->check->observer.context);
    ts_clock_enter(before);
}

static ts_status prepare(summa *self) {
    const ts_panels_method *method = self->product->method;
    self->is_first_pass = true;
    return method ? method->prepare(method->context, self) : TS_OK;
}

/* ---- Resident plans */

static void load_block(void *context) {
    summa *self = context;
    self->whole = tile_chunk_at(self, 0, 0);
    load(self, &self->whole);
    ts_result_load_block(&self->result);
}

static ts_status compute_block(void *context) {
    summa *self = context;
    ts_status status = prepare(self);
    if (status)
        return status;
    while (!multiply(self, &self->whole))
        continue;
    ts_transport_finish(self->engine->transport);
    ts_result_complete_block(&self->result);
    return TS_OK;
}

static void store_block(void *context) {
    summa *self = context;
    begin_band(self, self->whole.outer[TS_SIDE_A]);
    ts_result_store_block(&self->result);
    end_band(self);
}

/* ---- Streamed plans */

/* Whether any rank has work on the tile that starts at that index. Rank 0 has the highest rows. */
static bool is_wanted(const summa *self, int64_t index) {
    const ts_panels_plan *plan = self->plan;
    int64_t tile = index / plan->chunks, across = plan->tiles[TS_SIDE_B];
    bool found = !plan->problem.is_gram;
    for (int rank = 0; !found && rank < plan->grid[TS_SIDE_B]; rank++)
        found = ts_result_wants(self->product,
                                (ts_range[]){ts_panels_tile(plan, rank, TS_SIDE_A, tile / across),
                                             ts_panels_tile(plan, rank, TS_SIDE_B, tile % across)});
    return found;
}

/* Starts to load the first chunk from that index on that is wanted. Past the last one, only the
 * index is set. */
static tile_chunk fetch(summa *self, int64_t index) {
    const ts_panels_method *method = self->product->method;
    while (index < tile_chunk_count(self->plan) && !is_wanted(self, index))
        index += self->plan->chunks;
    if (index == tile_chunk_count(self->plan))
        return (tile_chunk){.index = index};
    if (method && self->is_first_pass && index % self->plan->chunks == 0)
        method->approach_tile(method->context, self, tile_chunk_at(self, index, 0).tile);
    tile_chunk work = tile_chunk_at(self, index, (int)(self->parts_loaded++ % 2));
    load(self, &work);
    return work;
}

/* Unless the tiles are written with their mirror images, each row of them is a band. */
static void store_tile(summa *self, const tile_chunk *work) {
    const ts_panels *product = self->product;
    if (!product->writes_mirrors && work->tile[TS_SIDE_B] == 0)
        begin_band(self, work->outer[TS_SIDE_A]);
    ts_result_store_tile(&self->result, work->outer);
    if (product->resumption)
        ts_resumption_end_tile(product->resumption, work->tile);
    if (!product->writes_mirrors && work->tile[TS_SIDE_B] == self->plan->tiles[TS_SIDE_B] - 1)
        end_band(self);
}

static ts_status stream_tiles(summa *self) {
    ts_engine *engine = self->engine;
    const ts_device *device = engine->device;
    ts_resumption *resumption = self->product->resumption;
    int64_t count = tile_chunk_count(self->plan);
    ts_status status = TS_OK;
    for (tile_chunk next = fetch(self, 0); !status && next.index < count;) {
        tile_chunk work = next;
        bool starts_tile = work.starts_pass && self->is_first_pass;
        if (starts_tile) /* the tile before may still be leaving C's buffer */
            ts_engine_order(engine, device->download, device->compute, self->spare);
        if (starts_tile && resumption)
            ts_resumption_begin_tile(resumption);
        ts_engine_order(engine, device->upload, device->compute, self->spare);
        for (int side = 0; resumption && self->is_first_pass && side < TS_SIDES; side++)
            ts_resumption_see_part(resumption, side, &work.parts[side]);
        bool ends_tile = multiply(self, &work);
        device->backend->event_record(self->part_free[work.slot], device->compute);
        next =
            fetch(self, work.index + 1 - (work.ends_pass && !ends_tile ? self->plan->chunks : 0));
        if (ends_tile || resumption)
            ts_transport_finish(engine->transport);
        if (ends_tile && ts_result_is_mirrored_at_end(self->product))
            ts_result_keep_tile(&self->result, work.outer);
        else if (ends_tile)
            store_tile(self, &work);
        if (resumption && next.index < count &&
            (ends_tile || !ts_layers_take_turns(&self->layers, &self->pass)))
            status = ts_resumption_pause(resumption, ends_tile);
    }
    return status;
}

/* What a checkpoint has left is a few smaller products. */
static ts_status stream_with_checkpoint(summa *self) {
    const ts_panels_method *method = self->product->method;
    ts_resumption *resumption = self->product->resumption;
    ts_status status = ts_resumption_start(resumption);
    while (!status && ts_resumption_next(resumption)) {
        status = ts_resumption_pause(resumption, true);
        if (!status && method && self->product->factors->chosen)
            method->narrow(method->context, self);
        if (!status)
            status = stream_tiles(self);
    }
    return status;
}

static ts_status stream_and_mirror(summa *self) {
    ts_drain *drain = &self->engine->drain;
    ts_observer observer = drain->observer;
    drain->observer = (ts_observer){0};
    ts_status status = stream_tiles(self);
    ts_result_mirror_kept(&self->result);
    drain->observer = observer;
    for (int64_t index = 0; index < tile_chunk_count(self->plan); index += self->plan->chunks) {
        tile_chunk work = tile_chunk_at(self, index, 0);
        ts_result_load_kept(&self->result, work.outer);
        store_tile(self, &work);
    }
    return status;
}

static ts_status stream_block(void *context) {
    summa *self = context;
    const ts_panels *product = self->product;
    ts_status status = prepare(self);
    if (!status && product->writes_mirrors)
        begin_band(self, (ts_range){0, self->plan->problem.extent[TS_SIDE_A]});
    if (!status)
        status = product->resumption                     ? stream_with_checkpoint(self)
                 : ts_result_is_mirrored_at_end(product) ? stream_and_mirror(self)
                                                         : stream_tiles(self);
    if (status)
        return status;
    if (product->writes_mirrors)
        end_band(self);
    ts_drain_flush(&self->engine->drain);
    return product->resumption ? ts_resumption_finish(product->resumption) : TS_OK;
}

ts_status ts_panels_run(ts_engine *engine, const ts_panels *product) {
    bool is_resumed = product->resumption && product->resumption->journal->checkpoint->is_resumed;
    summa self = {.engine = engine,
                  .product = product,
                  .plan = &product->plan,
                  .check = is_resumed ? NULL : product->check};
    ts_status status = open_buffers(&self);
    if (status)
        return status;
    ts_observer observer = self.check ? self.check->observer : (ts_observer){0};
    return ts_flow_run(engine, &(ts_flow){&self, self.plan->resident, observer, load_block,
                                          compute_block, store_block, stream_block});
}
