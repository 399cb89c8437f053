#include "patterns/redistribution.h"

#include <stdlib.h>

#include "core/tiling.h"
#include "runtime/comm.h"

enum { TAG = 2 }; /* after those of the panels' two rings */

/* One move of an array, from the boxes that the ranks have to those that they want. */
typedef struct {
    const ts_mover *mover;
    const ts_view *from, *to;
    const ts_box *has, *wants;
} move;

ts_status ts_mover_open(ts_mover *mover, ts_engine *engine, bool is_reachable) {
    ts_device *device = engine->device;
    *mover = (ts_mover){engine, .queue = is_reachable ? device->compute : NULL};
    ts_memory kind = is_reachable ? TS_MEMORY_DEVICE : TS_MEMORY_HOST;
    ts_status status = TS_OK;
    for (ts_direction direction = 0; ts_comm_size() > 1 && direction < 2; direction++) {
        mover->buffers[direction] = ts_device_alloc(device, kind, device->budget.slab, &status);
        if (is_reachable)
            mover->channels[direction] =
                ts_channel_open(engine->transport, direction, 0, TAG, device->budget.slab, &status);
    }
    return ts_comm_agree(status);
}

/* Both ends cut what passes between two ranks into the same slabs. */
static ts_tiling slabs_between(const move *self, int sender, int receiver) {
    ts_box shared = ts_box_intersect(&self->has[sender], &self->wants[receiver]);
    ts_shape no_grain = ts_shape_ones(shared.axes);
    int64_t size = ts_dtype_size(self->from->dtype);
    ts_tiling slabs =
        ts_tiling_make(&shared, &no_grain, self->mover->engine->device->budget.slab / size);
    slabs.count = shared.axes == 0 && sender != 0 ? 0 : slabs.count;
    return slabs;
}

static void copy(const ts_mover *self, ts_view to, ts_view from) {
    if (to.data != from.data)
        ts_view_copy(self->engine->device, self->queue, to, from, NULL);
}

static void put(const ts_mover *self, ts_view to, ts_view from) {
    if (self->put)
        self->put(self->context, self->queue, &to, &from);
    else
        copy(self, to, from);
}

static void await_copies(const ts_mover *self) {
    if (self->queue)
        ts_transport_await_queue(self->engine->transport, self->queue);
}

static void transfer(const ts_mover *self, const int peers[2], const int64_t bytes[2]) {
    if (!self->queue) {
        ts_comm_exchange(self->buffers[TS_CHANNEL_SEND], (int)bytes[TS_CHANNEL_SEND],
                         peers[TS_CHANNEL_SEND], self->buffers[TS_CHANNEL_RECEIVE],
                         (int)bytes[TS_CHANNEL_RECEIVE], peers[TS_CHANNEL_RECEIVE]);
        return;
    }
    await_copies(self);
    for (ts_direction direction = 0; direction < 2; direction++) {
        ts_channel_redirect(self->channels[direction], peers[direction]);
        ts_channel_post(self->channels[direction], self->buffers[direction], bytes[direction]);
    }
    ts_transport_finish(self->engine->transport);
}

/* Sends to the rank so many places on, and receives from the one as many places back. */
static void shift(const move *self, int distance) {
    int rank = ts_comm_rank(), ranks = ts_comm_size();
    int peers[] = {[TS_CHANNEL_SEND] = (rank + distance) % ranks,
                   [TS_CHANNEL_RECEIVE] = (rank - distance + ranks) % ranks};
    ts_tiling out = slabs_between(self, rank, peers[TS_CHANNEL_SEND]);
    ts_tiling in = slabs_between(self, peers[TS_CHANNEL_RECEIVE], rank);
    ts_dtype dtype = self->from->dtype;
    for (int64_t index = 0; index < ts_max(out.count, in.count); index++) {
        int64_t bytes[2] = {0, 0};
        ts_box received = {0};
        if (index < out.count) {
            ts_box sent = ts_tiling_tile(&out, index);
            bytes[TS_CHANNEL_SEND] = ts_box_elements(&sent) * ts_dtype_size(dtype);
            copy(self->mover, ts_view_dense(self->mover->buffers[TS_CHANNEL_SEND], dtype, &sent),
                 ts_view_part(self->from, &sent));
        }
        if (index < in.count) {
            received = ts_tiling_tile(&in, index);
            bytes[TS_CHANNEL_RECEIVE] = ts_box_elements(&received) * ts_dtype_size(dtype);
        }
        transfer(self->mover, peers, bytes);
        if (index < in.count)
            put(self->mover, ts_view_part(self->to, &received),
                ts_view_dense(self->mover->buffers[TS_CHANNEL_RECEIVE], dtype, &received));
    }
}

static void carry_out(const move *self) {
    int rank = ts_comm_rank();
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    ts_box kept = ts_box_intersect(&self->has[rank], &self->wants[rank]);
    put(self->mover, ts_view_part(self->to, &kept), ts_view_part(self->from, &kept));
    for (int distance = 1; distance < ts_comm_size(); distance++)
        shift(self, distance);
    await_copies(self->mover);
    ts_clock_enter(before);
}

void ts_mover_move(const ts_mover *mover, const ts_view *to, const ts_view *from) {
    ts_box *has = ts_group_gather(ts_comm_world(), &from->box, sizeof *has);
    ts_box *wants = ts_group_gather(ts_comm_world(), &to->box, sizeof *wants);
    carry_out(&(move){mover, from, to, has, wants});
    free(wants);
    free(has);
}

static ts_status move_once(ts_engine *engine, const ts_local_array *from, const ts_local_array *to,
                           const ts_box *has, const ts_box *wants) {
    ts_mover mover;
    ts_status status = ts_mover_open(&mover, engine, ts_local_array_is_reachable(from));
    if (!status)
        carry_out(&(move){&mover, &from->view, &to->view, has, wants});
    return status;
}

static ts_local_array local_part(ts_engine *engine, const ts_array *array, const ts_view *view) {
    ts_local_array local;
    ts_local_array_init(&local, engine->device, &array->shape, array->place, view);
    return local;
}

/* Room for a box of an array, in the same kind of memory, for the rest of the operation. */
static ts_view make_room(ts_engine *engine, const ts_array *array, const ts_box *box,
                         ts_status *status) {
    ts_memory kind = array->place == TS_GPU || engine->device->backend->is_host ? TS_MEMORY_DEVICE
                                                                                : TS_MEMORY_HOST;
    int64_t bytes = ts_box_elements(box) * ts_dtype_size(array->dtype);
    return ts_view_dense(ts_device_alloc(engine->device, kind, bytes, status), array->dtype, box);
}

ts_status ts_fetch_operand(ts_engine *engine, ts_source *source, const ts_box *box) {
    if (!ts_source_is_in_memory(source))
        return TS_OK;
    const ts_array *array = source->array;
    ts_local_array own = source->local = local_part(engine, array, &array->local);
    source->reader = &source->local.reader;
    ts_box wanted = ts_source_given_box(source, box);
    bool lacks_some = !ts_box_contains(&array->local.box, &wanted);
    if (!ts_comm_any(lacks_some))
        return TS_OK;
    ts_status status = TS_OK;
    if (lacks_some)
        source->local.view = make_room(engine, array, &wanted, &status);
    else
        wanted.range[0].count = 0;
    ts_box *wants = ts_group_gather(ts_comm_world(), &wanted, sizeof wanted);
    status = ts_comm_agree(status);
    if (!status)
        status = move_once(engine, &own, &source->local, array->boxes, wants);
    free(wants);
    return status;
}

ts_status ts_claim_result(ts_engine *engine, const ts_box *box) {
    ts_array *result = engine->result;
    if (!result)
        return TS_OK;
    ts_status status = TS_OK;
    if (result->kind == TS_ARRAY_EMPTY)
        status = ts_array_allocate(result, &engine->trials.record->shape, engine->drain.dtype, box);
    if (status)
        return status;
    bool is_in_place = ts_box_contains(&result->local.box, box) && !engine->result_overlaps_operand;
    ts_view view =
        is_in_place ? ts_view_part(&result->local, box) : make_room(engine, result, box, &status);
    engine->drain.local = local_part(engine, result, &view);
    return ts_comm_agree(status);
}

ts_status ts_deliver_result(ts_engine *engine) {
    const ts_array *result = engine->result;
    const ts_local_array *written = &engine->drain.local;
    bool is_in_place = result && ts_box_contains(&result->local.box, &written->view.box) &&
                       !engine->result_overlaps_operand;
    bool needs_rank_0 = result && result->shape.axes == 0 && ts_comm_rank() > 0;
    if (!result || !ts_comm_any(!is_in_place || needs_rank_0))
        return TS_OK;
    ts_local_array own = local_part(engine, result, &result->local);
    ts_box *has = ts_group_gather(ts_comm_world(), &written->view.box, sizeof *has);
    ts_status status = move_once(engine, written, &own, has, result->boxes);
    free(has);
    return status;
}
