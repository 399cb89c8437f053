#include "dist/panels.h"

#include "comm/comm.h"

/* A panel goes round its ring in pieces, so that a hop adds the time of one piece, not of all. */
enum { PANEL_PIECES = 32, LEAST_PIECE_BYTES = 256 << 10 };

/* One factor on one rank. Buffers come in pairs, used in turn. */
typedef struct {
    ts_panels_factor factor;
    int ring_size, position;
    ts_channel *from_previous, *to_next;
    void *parts[2], *panels[2];
    int64_t sent[2]; /* the ticket of each panel buffer's last send */
    ts_event *packed;
} lane;

/* One chunk of k for one tile of C. */
typedef struct {
    int slot; /* of the parts */
    ts_range outer[TS_SIDES], chunk;
    bool starts_tile, ends_tile, starts_band, ends_band;
} stint;

typedef struct ts_summa {
    ts_engine *engine;
    const ts_panels *product;
    const ts_panels_plan *plan;
    lane lanes[TS_SIDES];
    const ts_product_kernels *kernels;
    ts_accumulator sum;
    int64_t panels_done, parts_visited;
    ts_event *panel_free[2], *part_free[2], *spare;
} summa;

ts_box ts_panels_factor_box(const ts_panels_factor *factor, ts_range outer, ts_range depth) {
    return factor->k_first ? ts_box_matrix(depth, outer) : ts_box_matrix(outer, depth);
}

static int64_t element_size(const summa *self) {
    return ts_dtype_size(self->product->dtype);
}

static void open_lane(summa *self, int side, ts_status *status) {
    ts_device *device = &self->engine->device;
    const ts_panels_plan *plan = self->plan;
    int rank = ts_comm_rank();
    lane *own = &self->lanes[side];
    *own = (lane){.factor = self->product->factors[side],
                  .ring_size = ts_panels_ring_size(plan, side),
                  .position = ts_panels_ring_position(plan, rank, side),
                  .packed = ts_device_event(device)};
    ts_panels_buffers buffers = ts_panels_side_buffers(plan, side);
    for (int slot = 0; slot < buffers.parts; slot++)
        own->parts[slot] = ts_device_alloc(device, TS_MEMORY_DEVICE,
                                           buffers.part_elements * element_size(self), status);
    for (int slot = 0; slot < buffers.panels; slot++)
        own->panels[slot] = ts_device_alloc(device, TS_MEMORY_DEVICE,
                                            buffers.panel_elements * element_size(self), status);
    if (own->ring_size > 1) {
        ts_transport *transport = self->engine->transport;
        own->from_previous = ts_channel_open(transport, TS_CHANNEL_RECEIVE,
                                             ts_panels_ring_neighbour(plan, rank, side, -1), side,
                                             device->budget.slab, status);
        own->to_next = ts_channel_open(transport, TS_CHANNEL_SEND,
                                       ts_panels_ring_neighbour(plan, rank, side, 1), side,
                                       device->budget.slab, status);
        int64_t piece =
            ts_max(ts_ceil_div(buffers.panel_elements, PANEL_PIECES) * element_size(self),
                   LEAST_PIECE_BYTES);
        ts_channel_limit_pieces(own->from_previous, piece);
        ts_channel_limit_pieces(own->to_next, piece);
    }
}

static ts_status allocate(summa *self) {
    ts_device *device = &self->engine->device;
    const ts_panels_method *method = self->product->method;
    ts_status status = !method || method->may_use_blas ? device->backend->product->load() : TS_OK;
    int64_t tile_elements = self->plan->tile[TS_SIDE_A] * self->plan->tile[TS_SIDE_B];
    self->sum.c =
        ts_device_alloc(device, TS_MEMORY_DEVICE, tile_elements * element_size(self), &status);
    for (int side = 0; side < TS_SIDES; side++)
        open_lane(self, side, &status);
    for (int slot = 0; slot < 2; slot++) {
        self->panel_free[slot] = ts_device_event(device);
        self->part_free[slot] = ts_device_event(device);
    }
    self->spare = ts_device_event(device);
    return ts_comm_agree(status);
}

static int64_t stint_count(const ts_panels_plan *plan) {
    return plan->tiles[TS_SIDE_A] * plan->tiles[TS_SIDE_B] * plan->chunks;
}

static stint stint_at(const ts_panels_plan *plan, int64_t index) {
    int64_t chunk = index % plan->chunks, tile = index / plan->chunks;
    int64_t row = tile / plan->tiles[TS_SIDE_B], column = tile % plan->tiles[TS_SIDE_B];
    return (stint){.slot = (int)(index % 2),
                   .outer = {ts_panels_tile(plan, ts_comm_rank(), TS_SIDE_A, row),
                             ts_panels_tile(plan, ts_comm_rank(), TS_SIDE_B, column)},
                   .chunk = ts_panels_chunk(plan, chunk),
                   .starts_tile = chunk == 0,
                   .ends_tile = chunk == plan->chunks - 1,
                   .starts_band = column == 0,
                   .ends_band = column == plan->tiles[TS_SIDE_B] - 1};
}

static ts_box part_box(const summa *self, const stint *work, int side) {
    const lane *own = &self->lanes[side];
    return ts_panels_factor_box(&own->factor, work->outer[side],
                                ts_panels_part(self->plan, work->chunk, side, own->position));
}

static void load(summa *self, const stint *work) {
    ts_engine *engine = self->engine;
    /* On the host, so that it runs at most a stint ahead of the device. */
    ts_transport_await(engine->transport, self->part_free[work->slot]);
    for (int side = 0; side < TS_SIDES; side++) {
        ts_box box = part_box(self, work, side);
        ts_loader_fill(&engine->loader, self->lanes[side].factor.source, &box, self->product->dtype,
                       self->lanes[side].parts[work->slot]);
    }
}

static ts_factor stored_factor(const lane *own, int side, const void *data, const ts_box *box) {
    return (ts_factor){data, box->range[1].count, own->factor.k_first == (side == TS_SIDE_A)};
}

void ts_panels_visit(ts_summa *self, int side, int64_t tile, ts_part_visitor *visit,
                     void *context) {
    ts_engine *engine = self->engine;
    const ts_device *device = &engine->device;
    const lane *own = &self->lanes[side];
    stint work = {0};
    work.outer[side] = ts_panels_tile(self->plan, ts_comm_rank(), side, tile);
    for (int64_t chunk = 0; chunk < self->plan->chunks; chunk++) {
        work.chunk = ts_panels_chunk(self->plan, chunk);
        ts_box box = part_box(self, &work, side);
        if (ts_box_elements(&box) == 0)
            continue;
        if (!self->plan->resident) {
            work.slot = (int)(self->parts_visited++ % 2);
            ts_transport_await(engine->transport, self->part_free[work.slot]);
            ts_loader_fill(&engine->loader, own->factor.source, &box, self->product->dtype,
                           own->parts[work.slot]);
            ts_engine_order(engine, device->upload, device->compute, self->spare);
        }
        visit(context, stored_factor(own, side, own->parts[work.slot], &box),
              work.outer[side].count, box.range[!own->factor.k_first].count);
        device->backend->event_record(self->part_free[work.slot], device->compute);
    }
}

/* A panel on its way to this rank. */
typedef struct {
    ts_box box;
    int64_t bytes, ticket;
    int hops; /* from its owner */
} arrival;

static arrival request_panel(summa *self, const stint *work, const ts_panel *panel, int side,
                             int slot) {
    const ts_device *device = &self->engine->device;
    lane *own = &self->lanes[side];
    arrival coming = {.box = ts_panels_factor_box(&own->factor, work->outer[side], panel->depth),
                      .hops =
                          (own->position - panel->owner[side] + own->ring_size) % own->ring_size};
    coming.bytes = ts_box_elements(&coming.box) * element_size(self);
    if (own->ring_size == 1)
        return coming;
    ts_channel_wait(own->to_next, own->sent[slot]);
    if (coming.hops > 0) {
        coming.ticket = ts_channel_post(own->from_previous, own->panels[slot], coming.bytes);
        if (coming.hops < own->ring_size - 1)
            own->sent[slot] =
                ts_channel_relay(own->to_next, own->from_previous, own->panels[slot], coming.bytes);
    } else {
        ts_box part = part_box(self, work, side);
        ts_device_gather(device, device->upload, own->panels[slot], &coming.box,
                         own->parts[work->slot], &part, self->product->dtype);
        device->backend->event_record(own->packed, device->upload);
    }
    return coming;
}

static void send_own_panel(summa *self, const arrival *coming, int side, int slot) {
    lane *own = &self->lanes[side];
    if (own->ring_size == 1 || coming->hops > 0)
        return;
    ts_transport_await(self->engine->transport, own->packed);
    own->sent[slot] = ts_channel_post(own->to_next, own->panels[slot], coming->bytes);
}

/* Waits for the panel, and says where the kernel finds it. */
static ts_factor take_panel(summa *self, const stint *work, const arrival *coming, int side,
                            int slot) {
    lane *own = &self->lanes[side];
    ts_factor factor = stored_factor(own, side, own->panels[slot], &coming->box);
    if (own->ring_size == 1) { /* the rank has all of the chunk, and uses it in place */
        ts_box part = part_box(self, work, side);
        factor.pitch = part.range[1].count;
        int64_t offset = (coming->box.range[0].start - part.range[0].start) * factor.pitch +
                         (coming->box.range[1].start - part.range[1].start);
        factor.data = (char *)own->parts[work->slot] + offset * element_size(self);
        return factor;
    }
    ts_channel_wait(own->from_previous, coming->ticket);
    return factor;
}

/* Runs while the device still multiplies the panel before, which is the overlap. */
static void multiply_panel(summa *self, const stint *work, const ts_panel *panel) {
    const ts_device *device = &self->engine->device;
    int slot = (int)(self->panels_done++ % 2);
    bool has_peers = ts_comm_size() > 1; /* else no panel has a buffer, and each call counts */
    if (has_peers)
        ts_transport_await(self->engine->transport, self->panel_free[slot]);
    arrival coming[TS_SIDES];
    ts_factor factors[TS_SIDES];
    for (int side = 0; side < TS_SIDES; side++)
        coming[side] = request_panel(self, work, panel, side, slot);
    for (int side = 0; side < TS_SIDES; side++)
        send_own_panel(self, &coming[side], side, slot);
    for (int side = 0; side < TS_SIDES; side++)
        factors[side] = take_panel(self, work, &coming[side], side, slot);
    if (self->sum.m > 0 && self->sum.n > 0)
        self->kernels->accumulate(device->compute, &self->sum, factors[TS_SIDE_A],
                                  factors[TS_SIDE_B], panel->depth.count);
    if (has_peers)
        device->backend->event_record(self->panel_free[slot], device->compute);
}

static void multiply(summa *self, const stint *work, int64_t index) {
    ts_engine *engine = self->engine;
    const ts_device *device = &engine->device;
    if (work->starts_tile) {
        self->sum = (ts_accumulator){.dtype = self->product->dtype,
                                     .m = work->outer[TS_SIDE_A].count,
                                     .n = work->outer[TS_SIDE_B].count,
                                     .c = self->sum.c};
        const ts_panels_method *method = self->product->method;
        if (method)
            method->begin_tile(method->context, work->outer, &self->sum);
    }
    for (int64_t start = work->chunk.start; start < ts_range_end(work->chunk);) {
        ts_panel panel = ts_panels_panel(self->plan, work->chunk, start);
        multiply_panel(self, work, &panel);
        double within = (double)(start - work->chunk.start) / (double)work->chunk.count;
        ts_trials_progress(&engine->trials,
                           ((double)index + within) / (double)stint_count(self->plan));
        start += panel.depth.count;
    }
    if (work->ends_tile && self->sum.m > 0 && self->sum.n > 0)
        self->kernels->finish(device->compute, &self->sum);
}

static void await_tile(summa *self) {
    ts_transport_finish(self->engine->transport);
    ts_engine_await(self->engine, self->engine->device.compute, TS_PHASE_COMPUTE);
}

static void store(summa *self, const stint *work, const ts_panels_check *check) {
    ts_drain *drain = &self->engine->drain;
    if (check && work->starts_band) {
        drain->observer = check->observer;
        check->begin_band(check->observer.context, work->outer[TS_SIDE_A]);
    }
    ts_box tile = ts_box_matrix(work->outer[TS_SIDE_A], work->outer[TS_SIDE_B]);
    ts_drain_put(drain, &tile, self->sum.c);
    if (work->ends_band)
        ts_drain_flush(drain);
    if (check && work->ends_band) {
        ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
        check->end_band(check->observer.context);
        ts_clock_enter(before);
    }
}

static ts_status prepare(summa *self) {
    const ts_panels_method *method = self->product->method;
    self->kernels = self->engine->device.backend->product;
    return method ? method->prepare(method->context, self, &self->kernels) : TS_OK;
}

static ts_status run_resident(summa *self) {
    ts_engine *engine = self->engine;
    stint all = stint_at(self->plan, 0);
    load(self, &all);
    ts_engine_await(engine, engine->device.upload, TS_PHASE_READ);
    while (ts_trials_next(&engine->trials)) {
        ts_status status = prepare(self);
        if (status)
            return status;
        multiply(self, &all, 0);
        await_tile(self);
    }
    store(self, &all, self->product->check);
    return TS_OK;
}

static ts_status run_streamed(summa *self) {
    ts_engine *engine = self->engine;
    const ts_device *device = &engine->device;
    ts_trials *trials = &engine->trials;
    int64_t count = stint_count(self->plan);
    while (ts_trials_next(trials)) {
        ts_status status = prepare(self);
        if (status)
            return status;
        stint next = stint_at(self->plan, 0);
        load(self, &next);
        for (int64_t index = 0; index < count; index++) {
            stint work = next;
            if (work.starts_tile)
                ts_engine_order(engine, device->download, device->compute, self->spare);
            ts_engine_order(engine, device->upload, device->compute, self->spare);
            multiply(self, &work, index);
            device->backend->event_record(self->part_free[work.slot], device->compute);
            if (index + 1 < count) {
                next = stint_at(self->plan, index + 1);
                load(self, &next);
            }
            if (work.ends_tile) {
                await_tile(self);
                store(self, &work, ts_trials_is_last(trials) ? self->product->check : NULL);
            }
        }
    }
    return TS_OK;
}

ts_status ts_panels_run(ts_engine *engine, const ts_panels *product) {
    summa self = {.engine = engine, .product = product, .plan = &product->plan};
    ts_status status = allocate(&self);
    if (status)
        return status;
    engine->trials.record->streamed = !self.plan->resident;
    ts_phase before = ts_clock_enter(TS_PHASE_COMPUTE);
    status = self.plan->resident ? run_resident(&self) : run_streamed(&self);
    ts_clock_enter(before);
    return status;
}
