#include <stdlib.h>

#include "poisson/general/levels.h"
#include "runtime/comm.h"

/* A message may have any size. What is expected only decides how much staging memory it gets. */
void ts_bands_open(ts_general *self, ts_status *status) {
    const ts_general_plan *plan = &self->plan;
    const ts_lattice *finest = &self->levels->lattice;
    int rank = ts_comm_rank(), ranks = ts_comm_size();
    int64_t plane_bytes = finest->rows * finest->pitch * (int64_t)sizeof(double);
    int64_t share_bytes = plan->first_whole < plan->level_count
                              ? ts_ceil_div(ts_general_cells(plan, plan->first_whole), ranks) * 32
                              : 0;
    self->links = ts_links_make();
    self->computed = ts_device_event(self->engine->device);
    for (int peer = 0; peer < ranks; peer++) {
        bool is_neighbour = peer == self->neighbours[0] || peer == self->neighbours[1];
        for (int direction = 0; direction < 2 && peer != rank; direction++)
            ts_links_expect(&self->links, direction, peer,
                            ts_max(share_bytes, is_neighbour ? plane_bytes : 0));
    }
    ts_links_open(&self->links, self->engine, status);
}

static void post(const ts_general *self, ts_direction direction, int peer, void *data, int size,
                 ts_range elements) {
    if (data && elements.count > 0)
        ts_channel_post(self->links.channels[direction][peer], (char *)data + elements.start * size,
                        elements.count * size);
}

void ts_bands_step(ts_general *self, const ts_band *band, const ts_band_vector vectors[2],
                   void (*kernel)(const ts_general *self, void *job, ts_range elements),
                   void *job) {
    const ts_device *device = self->engine->device;
    bool moves = band->edges[0].count + band->edges[1].count + band->ghosts[0].count +
                     band->ghosts[1].count >
                 0;
    ts_range inner = ts_range_between(band->own.start + band->edges[0].count,
                                      ts_range_end(band->own) - band->edges[1].count);
    if (moves)
        device->backend->event_record(self->computed, device->compute);
    if (kernel && inner.count > 0)
        kernel(self, job, inner);
    if (!moves)
        return;
    ts_transport_await(self->engine->transport, self->computed);
    for (const ts_band_vector *vector = vectors; vector < vectors + 2; vector++) {
        for (int side = 0; side < 2; side++) { /* both neighbours may be one rank */
            post(self, TS_CHANNEL_RECEIVE, self->neighbours[!side], vector->data, vector->size,
                 band->ghosts[!side]);
            post(self, TS_CHANNEL_SEND, self->neighbours[side], vector->data, vector->size,
                 band->edges[side]);
        }
    }
    ts_transport_finish(self->engine->transport);
    const ts_range rest[] = {band->edges[0],
                             ts_range_between(ts_range_end(inner), ts_range_end(band->own))};
    for (int side = 0; kernel && side < 2; side++)
        if (rest[side].count > 0)
            kernel(self, job, rest[side]);
}

void ts_bands_exchange(ts_general *self, const ts_band *band, void *data, int size) {
    ts_bands_step(self, band, (ts_band_vector[2]){{data, size}}, NULL, NULL);
}

void ts_bands_gather(ts_general *self, const ts_range *shares, void *data, int size) {
    if (!shares)
        return;
    int rank = ts_comm_rank();
    ts_transport_await_queue(self->engine->transport, self->engine->device->compute);
    for (int peer = 0; peer < ts_comm_size(); peer++) {
        if (peer == rank)
            continue;
        post(self, TS_CHANNEL_RECEIVE, peer, data, size, shares[peer]);
        post(self, TS_CHANNEL_SEND, peer, data, size, shares[rank]);
    }
    ts_transport_finish(self->engine->transport);
}

ts_range *ts_bands_shares(ts_range made) {
    return ts_group_gather(ts_comm_world(), &made, sizeof made);
}
