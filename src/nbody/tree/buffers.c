/* The tree code's memory, and its copies between the host, the device and other ranks. */
#include "nbody/tree/state.h"
#include "runtime/comm.h"
#include "runtime/current.h"

/* A room grows by this share more than it must, so that it seldom grows again. */
enum { HEADROOM_SHARE = 8 };

void *ts_tree_reserve(ts_tree_state *self, ts_room room, int64_t bytes, int64_t kept,
                      ts_status *status) {
    ts_device *device = self->engine->device;
    ts_scratch *old = &self->rooms[room];
    if (*status || (old->data && bytes <= old->bytes))
        return old->data;
    int64_t most = self->spare_bytes + old->bytes;
    if (bytes > most) {
        *status =
            ts_fail(TS_FAILED,
                    "the tree needs at least %s more than a rank has for it; give %s, use more "
                    "ranks, or give a larger --accuracy",
                    ts_text_bytes(bytes - most).text,
                    ts_current()->options.memory ? "a larger --memory" : "each rank more memory");
        return old->data;
    }
    ts_scratch grown = {.bytes = bytes + ts_min(bytes, most - bytes) / HEADROOM_SHARE};
    self->spare_bytes = most - grown.bytes;
    if (old->data && kept == 0) {
        ts_device_drop(device, old->data, old->bytes);
        *old = (ts_scratch){0};
    }
    grown.data = ts_device_alloc(device, TS_MEMORY_DEVICE, grown.bytes, status);
    if (*status)
        return old->data;
    if (old->data) {
        ts_device_copy(device, device->compute, grown.data, old->data, kept);
        ts_device_drop(device, old->data, old->bytes);
    }
    *old = grown;
    return grown.data;
}

static void copy_in_turn(ts_tree_state *self, void *to, const void *from, int64_t bytes) {
    ts_device *device = self->engine->device;
    ts_device_copy(device, device->compute, to, from, bytes);
    ts_engine_await(self->engine, device->compute, TS_PHASE_COMPUTE);
}

void ts_tree_put(ts_tree_state *self, void *to, const void *from, int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += self->staging.bytes) {
        int64_t piece = ts_min(bytes - done, self->staging.bytes);
        memcpy(self->staging.data, (const char *)from + done, piece);
        copy_in_turn(self, (char *)to + done, self->staging.data, piece);
    }
}

void ts_tree_get(ts_tree_state *self, void *to, const void *from, int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += self->staging.bytes) {
        int64_t piece = ts_min(bytes - done, self->staging.bytes);
        copy_in_turn(self, self->staging.data, (const char *)from + done, piece);
        memcpy((char *)to + done, self->staging.data, piece);
    }
}

void ts_tree_each(ts_tree_state *self, ts_tree_stage stage, int64_t count) {
    self->kernels->each(self->engine->device->compute, &self->tree, stage, (ts_range){0, count});
}

void ts_tree_read_findings(ts_tree_state *self) {
    ts_tree_get(self, &self->findings, self->tree.findings, sizeof self->findings);
}

static void *parcel(ts_parcels parcels, int rank, int size) {
    return (char *)parcels.items + parcels.ranges[rank].start * size;
}

/* In each round, every rank sends to the one that is so many places on. */
void ts_tree_exchange(ts_tree_state *self, ts_parcels out, ts_parcels in, int size) {
    const ts_device *device = self->engine->device;
    int rank = ts_comm_rank(), ranks = ts_comm_size();
    ts_engine_await(self->engine, device->compute, TS_PHASE_COMPUTE);
    if (out.ranges[rank].count > 0)
        ts_device_copy(device, device->compute, parcel(in, rank, size), parcel(out, rank, size),
                       out.ranges[rank].count * size);
    for (int distance = 1; distance < ranks; distance++) {
        int to = (rank + distance) % ranks, from = (rank + ranks - distance) % ranks;
        ts_channel_redirect(self->channels[TS_CHANNEL_RECEIVE], from);
        ts_channel_redirect(self->channels[TS_CHANNEL_SEND], to);
        ts_channel_post(self->channels[TS_CHANNEL_RECEIVE], parcel(in, from, size),
                        in.ranges[from].count * size);
        ts_channel_post(self->channels[TS_CHANNEL_SEND], parcel(out, to, size),
                        out.ranges[to].count * size);
        ts_transport_finish(self->engine->transport);
    }
}
