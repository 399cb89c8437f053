#include "linalg/factor_buffers.h"

#include "runtime/comm.h"

static const ts_panels_factor *factor_of(const ts_factor_buffers *buffers) {
    return &buffers->product->factors[buffers->side];
}

static int64_t element_size(const ts_factor_buffers *buffers) {
    return ts_dtype_size(buffers->product->dtype);
}

/* The side is the tag, which keeps the two rings apart. */
static ts_channel *open_channel(const ts_factor_buffers *buffers, ts_direction direction,
                                int64_t piece, ts_status *status) {
    int peer = ts_panels_ring_neighbour(&buffers->product->plan, ts_comm_rank(), buffers->side,
                                        direction == TS_CHANNEL_SEND ? 1 : -1);
    ts_channel *channel =
        ts_channel_open(buffers->engine->transport, direction, peer, buffers->side,
                        buffers->engine->device->budget.slab, status);
    ts_channel_limit_pieces(channel, piece);
    return channel;
}

ts_box ts_factor_local_box(const ts_panels *product, int side) {
    const ts_panels_plan *plan = &product->plan;
    ts_range depth = ts_panels_depth(plan, ts_comm_rank());
    if (plan->chunks == 1)
        depth =
            ts_panels_part(plan, depth, side, ts_panels_ring_position(plan, ts_comm_rank(), side));
    return ts_panels_factor_box(&product->factors[side],
                                ts_panels_block(plan, ts_comm_rank(), side), depth);
}

bool ts_factor_is_copied(const ts_panels *product, int side) {
    return side == TS_SIDE_B && product->plan.problem.is_gram && product->plan.resident;
}

ts_factor_buffers ts_factor_buffers_open(ts_engine *engine, const ts_panels *product, int side,
                                         ts_status *status) {
    ts_device *device = engine->device;
    const ts_panels_plan *plan = &product->plan;
    ts_factor_buffers buffers = {.engine = engine,
                                 .product = product,
                                 .side = side,
                                 .ring_size = ts_panels_ring_size(plan, side),
                                 .position = ts_panels_ring_position(plan, ts_comm_rank(), side),
                                 .packed = ts_device_event(device)};
    ts_panels_buffers sizes = ts_panels_side_buffers(plan, side);
    int64_t size = element_size(&buffers);
    ts_box all = ts_factor_local_box(product, side);
    bool may_borrow = plan->resident && !ts_factor_is_copied(product, side) &&
                      !ts_panels_conjugates_on_load(factor_of(&buffers), side);
    for (int slot = 0; slot < sizes.parts; slot++)
        buffers.parts[slot] =
            ts_loader_buffer(&engine->loader, factor_of(&buffers)->source, may_borrow ? &all : NULL,
                             product->dtype, sizes.part_elements * size, status);
    for (int slot = 0; slot < sizes.panels; slot++)
        buffers.panels[slot] =
            ts_device_alloc(device, TS_MEMORY_DEVICE, sizes.panel_elements * size, status);
    if (buffers.ring_size > 1) {
        int64_t piece = ts_panels_piece_bytes(plan, side);
        buffers.from_previous = open_channel(&buffers, TS_CHANNEL_RECEIVE, piece, status);
        buffers.to_next = open_channel(&buffers, TS_CHANNEL_SEND, piece, status);
    }
    return buffers;
}

ts_factor_part ts_factor_part_at(const ts_factor_buffers *buffers, ts_range outer, ts_range chunk,
                                 int slot) {
    ts_range depth =
        ts_panels_part(&buffers->product->plan, chunk, buffers->side, buffers->position);
    return (ts_factor_part){outer, depth, ts_panels_factor_box(factor_of(buffers), outer, depth),
                            buffers->parts[slot]};
}

void ts_factor_part_load(const ts_factor_buffers *buffers, const ts_factor_part *part) {
    const ts_panels_factor *factor = factor_of(buffers);
    TS_EACH_RUN (at, factor, part->outer) {
        ts_box box = ts_panels_factor_box(factor, at.run, part->depth);
        ts_box held = ts_panels_factor_box(factor, at.held, part->depth);
        ts_loader_fill_within(&buffers->engine->loader, factor->source, &box,
                              buffers->product->dtype, part->data, &held);
    }
}

void ts_factor_part_conjugate(const ts_factor_buffers *buffers, const ts_factor_part *part) {
    const ts_device *device = buffers->engine->device;
    ts_view view = ts_view_dense(part->data, buffers->product->dtype, &part->box);
    if (ts_panels_conjugates_on_load(factor_of(buffers), buffers->side))
        device->backend->product->copy(device->upload,
                                       &(ts_matrix_copy){view, view, .conjugates = true});
}

/* From the axes of the stored array to those of the factor. */
static ts_view oriented(const ts_factor_buffers *buffers, ts_view stored) {
    bool is_transposed = factor_of(buffers)->k_first == (buffers->side == TS_SIDE_A);
    return is_transposed ? ts_view_transpose(&stored) : stored;
}

ts_view ts_factor_part_view(const ts_factor_buffers *buffers, const ts_factor_part *part) {
    return oriented(buffers, ts_view_dense(part->data, buffers->product->dtype, &part->box));
}

ts_panel_transfer ts_panel_request(ts_factor_buffers *buffers, const ts_factor_part *part,
                                   const ts_panel *panel, int slot) {
    const ts_device *device = buffers->engine->device;
    ts_panel_transfer transfer = {
        .part = part,
        .box = ts_panels_factor_box(factor_of(buffers), part->outer, panel->depth),
        .slot = slot,
        .hops = (buffers->position - panel->owner[buffers->side] + buffers->ring_size) %
                buffers->ring_size};
    transfer.bytes = ts_box_elements(&transfer.box) * element_size(buffers);
    if (buffers->ring_size == 1)
        return transfer;
    void *buffer = buffers->panels[slot];
    ts_channel_wait(buffers->to_next, buffers->sent[slot]);
    if (transfer.hops > 0) {
        transfer.ticket = ts_channel_post(buffers->from_previous, buffer, transfer.bytes);
        if (transfer.hops < buffers->ring_size - 1)
            buffers->sent[slot] =
                ts_channel_relay(buffers->to_next, buffers->from_previous, buffer, transfer.bytes);
    } else {
        ts_device_gather(device, device->upload, buffer, &transfer.box, part->data, &part->box,
                         buffers->product->dtype);
        device->backend->event_record(buffers->packed, device->upload);
    }
    return transfer;
}

void ts_panel_send(ts_factor_buffers *buffers, const ts_panel_transfer *transfer) {
    if (buffers->ring_size == 1 || transfer->hops > 0)
        return;
    ts_transport_await(buffers->engine->transport, buffers->packed);
    buffers->sent[transfer->slot] =
        ts_channel_post(buffers->to_next, buffers->panels[transfer->slot], transfer->bytes);
}

ts_view ts_panel_receive(const ts_factor_buffers *buffers, const ts_panel_transfer *transfer) {
    ts_dtype dtype = buffers->product->dtype;
    if (buffers->ring_size > 1) {
        ts_channel_wait(buffers->from_previous, transfer->ticket);
        return oriented(buffers,
                        ts_view_dense(buffers->panels[transfer->slot], dtype, &transfer->box));
    }
    /* The rank has all of the chunk, and uses it in place. */
    ts_view part = ts_view_dense(transfer->part->data, dtype, &transfer->part->box);
    return oriented(buffers, ts_view_part(&part, &transfer->box));
}
