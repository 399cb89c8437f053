#include "data/drain.h"

#include "core/tiling.h"
#include "runtime/clock.h"
#include "runtime/halt.h"

ts_status ts_drain_init(ts_drain *drain, ts_device *device, ts_transport *transport,
                        ts_writer *writer, ts_dtype dtype, bool downloads) {
    *drain = (ts_drain){.device = device, .transport = transport, .writer = writer, .dtype = dtype};
    ts_status status = TS_OK;
    for (int slot = 0; downloads && slot < TS_DRAIN_SLOTS; slot++) {
        drain->slots[slot].downloaded = ts_device_event(device);
        drain->slots[slot].staging =
            ts_device_alloc(device, TS_MEMORY_STAGING, device->budget.slab, &status);
    }
    return status;
}

void *ts_drain_buffer(ts_drain *drain, const ts_box *box, int64_t bytes, ts_status *status) {
    void *lent = box ? ts_local_array_lend(&drain->local, box, drain->dtype) : NULL;
    return lent ? lent : ts_device_alloc(drain->device, TS_MEMORY_DEVICE, bytes, status);
}

void ts_drain_close(ts_drain *drain) {
    ts_worker_stop(drain->writing_thread);
    drain->writing_thread = NULL;
}

typedef struct {
    ts_writer *writer;
    const ts_drain_slot *slot;
} slab_write;

static void write_slab(const void *arguments) {
    const slab_write *task = arguments;
    if (!ts_halted())
        ts_halt_on_failure(
            task->writer->write(task->writer, &task->slot->box, task->slot->staging));
}

/* Hands the slab that is downloading, if any, to the observer and the writer. */
static void deliver(ts_drain *drain) {
    ts_drain_slot *slot = drain->downloading;
    if (!slot)
        return;
    drain->downloading = NULL;
    ts_transport_await(drain->transport, slot->downloaded);
    slab_write task = {drain->writer, slot};
    if (drain->writer->any_thread && !drain->writing_thread)
        drain->writing_thread = ts_worker_start();
    if (drain->writer->any_thread)
        slot->written = ts_worker_submit(drain->writing_thread, write_slab, &task, sizeof task);
    else
        write_slab(&task);
    if (drain->observer.see) {
        ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
        drain->observer.see(drain->observer.context, &slot->box, slot->staging);
        ts_clock_enter(before);
    }
}

static void await_write(ts_drain *drain, const ts_drain_slot *slot) {
    if (drain->writing_thread)
        ts_transport_await_worker(drain->transport, drain->writing_thread, slot->written);
}

void ts_drain_put(ts_drain *drain, const ts_box *box, const void *from) {
    ts_drain_put_within(drain, box, from, box);
}

void ts_drain_put_within(ts_drain *drain, const ts_box *box, const void *from,
                         const ts_box *whole) {
    const ts_device *device = drain->device;
    if (drain->writer == &drain->local.writer && ts_local_array_is_reachable(&drain->local) &&
        !drain->observer.see) {
        ts_view buffer = ts_view_dense(from, drain->dtype, whole);
        ts_view part = ts_view_part(&buffer, box), to = ts_view_part(&drain->local.view, box);
        if (to.data != part.data)
            ts_view_copy(device, device->download, to, part, NULL);
        drain->has_copied |= to.data != part.data;
        return;
    }
    ts_phase before = ts_clock_enter(TS_PHASE_WRITE);
    ts_shape grain = drain->writer->block.axes ? drain->writer->block : ts_shape_ones(box->axes);
    ts_tiling slabs =
        ts_tiling_make(box, &grain, device->budget.slab / ts_dtype_size(drain->dtype));
    for (int64_t index = 0; index < slabs.count && !ts_halted(); index++) {
        ts_box slab = ts_tiling_tile(&slabs, index);
        if (ts_box_elements(&slab) == 0)
            continue;
        ts_drain_slot *slot = &drain->slots[drain->slots_used++ % TS_DRAIN_SLOTS];
        await_write(drain, slot);
        slot->box = slab;
        ts_device_gather(device, device->download, slot->staging, &slot->box, from, whole,
                         drain->dtype);
        device->backend->event_record(slot->downloaded, device->download);
        deliver(drain);
        drain->downloading = slot;
    }
    ts_clock_enter(before);
}

void ts_drain_flush(ts_drain *drain) {
    ts_phase before = ts_clock_enter(TS_PHASE_WRITE);
    deliver(drain);
    if (drain->has_copied)
        ts_transport_await_queue(drain->transport, drain->device->download);
    drain->has_copied = false;
    for (int slot = 0; slot < TS_DRAIN_SLOTS; slot++)
        await_write(drain, &drain->slots[slot]);
    ts_clock_enter(before);
}
