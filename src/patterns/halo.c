#include "patterns/halo.h"
#include "runtime/comm.h"

static int64_t bytes_of(const ts_halo *halo, const ts_halo_message *message) {
    return ts_box_elements(&message->box) * ts_dtype_size(halo->dtype);
}

/* What a rank sends to itself is unpacked from where it was packed. */
static void short_circuit(ts_route *route) {
    const ts_halo_message *sent = route->messages[TS_CHANNEL_SEND];
    for (int m = 0; m < route->count[TS_CHANNEL_RECEIVE]; m++) {
        ts_halo_message *received = &route->messages[TS_CHANNEL_RECEIVE][m];
        if (received->peer != ts_comm_rank())
            continue;
        while (sent->peer != received->peer)
            sent++;
        received->buffer = sent++->buffer;
    }
}

void ts_halo_open(ts_halo *halo, ts_engine *engine, ts_dtype dtype, ts_route *routes, int count,
                  ts_status *status) {
    *halo = (ts_halo){engine, dtype, ts_links_make(), .packed = ts_device_event(engine->device)};
    int64_t elements = 0;
    for (int r = 0; r < count; r++)
        elements += ts_route_elements(&routes[r]);
    char *next =
        ts_device_alloc(engine->device, TS_MEMORY_DEVICE, elements * ts_dtype_size(dtype), status);
    for (ts_route *route = routes; next && route < routes + count; route++) {
        for (int direction = 0; direction < 2; direction++) {
            for (int m = 0; m < route->count[direction]; m++) {
                ts_halo_message *message = &route->messages[direction][m];
                if (message->peer != ts_comm_rank())
                    ts_links_expect(&halo->links, direction, message->peer,
                                    bytes_of(halo, message));
                message->buffer = next;
                next += bytes_of(halo, message);
            }
        }
        short_circuit(route);
    }
    ts_links_open(&halo->links, engine, status);
}

void ts_halo_close(ts_halo *halo) {
    ts_links_free(&halo->links);
}

typedef enum { COUNT, COPY, POST, AWAIT } action;

/* Acts on each of a step's messages in one direction, and says how many there are. */
static int act(const ts_halo *halo, const ts_halo_step *step, ts_direction direction, action what) {
    const ts_device *device = halo->engine->device;
    int count = 0;
    for (int t = 0; t < TS_LENGTH(step->transfers); t++) {
        const ts_route *route = step->transfers[t].route;
        const ts_view *patch = &step->transfers[t].patch;
        for (int m = 0; route && m < route->count[direction]; m++, count++) {
            ts_halo_message *message = &route->messages[direction][m];
            ts_channel *channel = halo->links.channels[direction][message->peer];
            if (what == POST && !channel && direction == TS_CHANNEL_RECEIVE)
                ts_transport_count(halo->engine->transport, bytes_of(halo, message));
            else if (what == POST && channel)
                message->ticket =
                    ts_channel_post(channel, message->buffer, bytes_of(halo, message));
            else if (what == AWAIT && channel)
                ts_channel_wait(channel, message->ticket);
            else if (what == COPY && direction == TS_CHANNEL_SEND)
                ts_device_gather(device, device->compute, message->buffer, &message->box,
                                 patch->data, &patch->box, halo->dtype);
            else if (what == COPY)
                ts_device_scatter(device, device->compute, patch->data, &patch->box,
                                  message->buffer, &message->box, halo->dtype);
        }
    }
    return count;
}

void ts_halo_take(ts_halo *halo, const ts_halo_step *step) {
    const ts_device *device = halo->engine->device;
    int sends = act(halo, step, TS_CHANNEL_SEND, COPY);
    int receives = act(halo, step, TS_CHANNEL_RECEIVE, COUNT);
    if (sends + receives > 0)
        device->backend->event_record(halo->packed, device->compute);
    const ts_box *first = receives ? &step->inner : &step->box;
    if (ts_box_elements(first) > 0)
        step->kernel(step->context, device, first);
    if (sends + receives == 0)
        return;

    /* By then the receive buffers' earlier contents have been unpacked too. */
    ts_transport_await(halo->engine->transport, halo->packed);
    act(halo, step, TS_CHANNEL_RECEIVE, POST);
    act(halo, step, TS_CHANNEL_SEND, POST);
    act(halo, step, TS_CHANNEL_RECEIVE, AWAIT);
    act(halo, step, TS_CHANNEL_RECEIVE, COPY);
    ts_box strips[TS_MOST_STRIPS];
    for (int r = 0, count = ts_halo_boundary_strips(&step->box, first, strips); r < count; r++)
        step->kernel(step->context, device, &strips[r]);
    act(halo, step, TS_CHANNEL_SEND, AWAIT);
}
