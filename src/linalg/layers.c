#include "linalg/layers.h"

#include "runtime/comm.h"
#include "runtime/halt.h"

ts_layers ts_layers_open(ts_engine *engine, const ts_panels *product, ts_status *status) {
    const ts_panels_plan *plan = &product->plan;
    ts_layers layers = {engine, .count = plan->layers};
    if (layers.count == 1)
        return layers;
    int64_t bytes = plan->tile[TS_SIDE_A] * plan->tile[TS_SIDE_B] * plan->problem.element_size;
    if (product->method)
        bytes = ts_max(bytes, product->method->most_partial_bytes);
    layers.received = ts_device_alloc(engine->device, TS_MEMORY_DEVICE, bytes, status);
    for (ts_direction direction = 0; direction < 2; direction++)
        layers.channels[direction] = ts_channel_open(engine->transport, direction, 0, 0,
                                                     engine->device->budget.slab, status);
    return layers;
}

static void transfer(const ts_layers *layers, ts_direction direction, int peer, void *buffer,
                     int64_t bytes) {
    ts_channel *channel = layers->channels[direction];
    ts_engine_await(layers->engine, layers->engine->device->compute, TS_PHASE_COMPUTE);
    ts_channel_redirect(channel, peer);
    ts_channel_post(channel, buffer, bytes);
    ts_transport_finish(layers->engine->transport);
}

bool ts_layers_take_turns(const ts_layers *layers, const ts_pass *pass) {
    return layers->count > 1 && !pass->kernels->merge;
}

void ts_layers_begin(const ts_layers *layers, const ts_pass *pass) {
    int rank = ts_comm_rank();
    if (ts_layers_take_turns(layers, pass) && rank > 0)
        transfer(layers, TS_CHANNEL_RECEIVE, rank - 1, pass->partial, pass->partial_bytes);
}

/* Up a binary tree. */
static void merge(const ts_layers *layers, const ts_pass *pass, const ts_accumulator *sum) {
    int rank = ts_comm_rank();
    for (int gap = 1; !(rank & gap) && rank + gap < layers->count; gap *= 2) {
        transfer(layers, TS_CHANNEL_RECEIVE, rank + gap, layers->received, pass->partial_bytes);
        if (!ts_halted())
            pass->kernels->merge(layers->engine->device->compute, sum, layers->received);
    }
    if (rank > 0)
        transfer(layers, TS_CHANNEL_SEND, rank & (rank - 1), pass->partial, pass->partial_bytes);
}

/* The last layer hands the sums back to the first. */
static void hand_on(const ts_layers *layers, const ts_pass *pass) {
    int rank = ts_comm_rank();
    transfer(layers, TS_CHANNEL_SEND, (rank + 1) % layers->count, pass->partial,
             pass->partial_bytes);
    if (rank == 0)
        transfer(layers, TS_CHANNEL_RECEIVE, layers->count - 1, pass->partial, pass->partial_bytes);
}

bool ts_layers_end(const ts_layers *layers, const ts_pass *pass, const ts_accumulator *sum) {
    if (layers->count == 1)
        return true;
    if (ts_layers_take_turns(layers, pass))
        hand_on(layers, pass);
    else
        merge(layers, pass, sum);
    return ts_comm_rank() == 0;
}
