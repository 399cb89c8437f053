#include "linalg/solve/solver.h"
#include "runtime/comm.h"

static int neighbour(int step) {
    return (ts_comm_rank() + ts_comm_size() + step) % ts_comm_size();
}

void ts_ring_open(ts_solver *self, ts_status *status) {
    self->links = ts_links_make();
    for (int side = 0; ts_comm_size() > 1 && side < 4; side++)
        ts_links_expect(&self->links, side / 2, neighbour(side % 2 ? 1 : -1),
                        self->plan.buffer * ts_dtype_size(self->plan.problem.dtype));
    ts_links_open(&self->links, self->engine, status);
}

/* The rank after the root gets it first, and has the next block to factor. */
void ts_ring_broadcast(ts_solver *self, int root, void *buffer, int64_t bytes, ts_event *ready) {
    if (ts_comm_size() == 1)
        return;
    ts_channel *in = self->links.channels[TS_CHANNEL_RECEIVE][neighbour(-1)];
    ts_channel *out = self->links.channels[TS_CHANNEL_SEND][neighbour(1)];
    ts_transport_await(self->engine->transport, ready);
    ts_channel_post(ts_comm_rank() == root ? out : in, buffer, bytes);
    if (ts_comm_rank() != root && neighbour(1) != root)
        ts_channel_relay(out, in, buffer, bytes);
}

void ts_ring_finish(ts_solver *self) {
    ts_transport_finish(self->engine->transport);
}

void ts_ring_pass(ts_solver *self, int from, int to, void *buffer, int64_t bytes) {
    int rank = ts_comm_rank();
    if (from == to || (rank != from && rank != to))
        return;
    ts_transport_await_queue(self->engine->transport, self->engine->device->compute);
    ts_channel *channel = rank == from ? self->links.channels[TS_CHANNEL_SEND][to]
                                       : self->links.channels[TS_CHANNEL_RECEIVE][from];
    ts_channel_wait(channel, ts_channel_post(channel, buffer, bytes));
}
