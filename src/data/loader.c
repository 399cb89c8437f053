#include "data/loader.h"

#include <string.h>

#include "core/tiling.h"
#include "data/conversion.h"
#include "runtime/clock.h"
#include "runtime/halt.h"

ts_status ts_loader_init(ts_loader *loader, ts_device *device, ts_transport *transport,
                         bool uploads) {
    *loader = (ts_loader){.device = device, .transport = transport};
    if (!uploads)
        return TS_OK;
    ts_status status = TS_OK;
    for (int slot = 0; slot < TS_LOADER_SLOTS; slot++) {
        loader->slots[slot].uploaded = ts_device_event(device);
        loader->slots[slot].staging =
            ts_device_alloc(device, TS_MEMORY_STAGING, device->budget.slab, &status);
    }
    loader->undecoded = ts_device_alloc(device, TS_MEMORY_HOST, device->budget.slab, &status);
    return status;
}

int64_t ts_loader_slab_elements(const ts_loader *loader, const ts_source *source, ts_dtype dtype) {
    int64_t stored_size = source->reader ? source->reader->encoding.size : 1;
    return loader->device->budget.slab / ts_max(stored_size, ts_dtype_size(dtype));
}

static void read_box(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                     void *to) {
    int64_t elements = ts_box_elements(box);
    ts_reader *reader = source->reader;
    if (elements == 0)
        return;
    if (!reader) {
        ts_cpu_backend.generator->generate(
            NULL, &(ts_generation){source->array->generator, *box, dtype, .to = to});
        return;
    }
    bool decodes = !ts_encoding_is(reader->encoding, dtype);
    if (decodes && !loader->undecoded) {
        ts_status status = TS_OK;
        loader->undecoded =
            ts_device_alloc(loader->device, TS_MEMORY_HOST, loader->device->budget.slab, &status);
        ts_halt_on_failure(status);
    }
    void *stored = decodes ? loader->undecoded : to;
    if (!ts_halted())
        ts_halt_on_failure(reader->read(reader, box, stored));
    if (ts_halted()) {
        memset(to, 0, elements * ts_dtype_size(dtype));
        return;
    }
    if (reader->has_rounded)
        source->lost |= TS_LOST_DIGITS;
    if (stored != to)
        source->lost |= ts_decode(to, dtype, stored, reader->encoding, elements);
    if (!reader->marks_missing)
        return;
    if ((!ts_dtype_is_float(dtype) || source->becomes_integers) &&
        ts_has_missing(stored, source->dtype, elements))
        source->lost |= TS_LOST_MISSING;
    if (ts_dtype_is_float(dtype) && !source->skip)
        ts_unmark_missing(to, dtype, elements);
}

/* Takes the memory for `lost_on_device` when it is first needed. */
static ts_status open_flags(ts_device *device, ts_source *source) {
    ts_status status = TS_OK;
    if (source->lost_on_device)
        return status;
    int64_t bytes = sizeof *source->lost_on_device;
    source->lost_on_device = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes, &status);
    if (!status)
        device->backend->clear(device->upload, source->lost_on_device, bytes);
    return status;
}

static void copy_on_device(ts_loader *loader, ts_source *source, const ts_box *box,
                           const ts_view *buffer) {
    ts_device *device = loader->device;
    ts_view to = ts_view_part(buffer, box), from = ts_view_part(&source->local.view, box);
    ts_status status = TS_OK;
    if (!ts_box_contains(&source->local.view.box, box))
        status =
            ts_fail(TS_FAILED, "a rank needs a part of %s that it did not fetch", source->text);
    if (!status && to.dtype != from.dtype)
        status = open_flags(device, source);
    ts_halt_on_failure(status);
    if (!status && to.data != from.data)
        ts_view_copy(device, device->upload, to, from, source->lost_on_device);
}

void ts_loader_settle(ts_loader *loader, ts_source *source) {
    const ts_device *device = loader->device;
    int lost;
    if (!source->lost_on_device)
        return;
    ts_device_copy(device, device->upload, &lost, source->lost_on_device, sizeof lost);
    ts_transport_await_queue(loader->transport, device->upload);
    source->lost |= lost;
}

void *ts_loader_buffer(ts_loader *loader, const ts_source *source, const ts_box *box,
                       ts_dtype dtype, int64_t bytes, ts_status *status) {
    void *lent = NULL;
    if (box && !ts_source_is_permuted(source)) {
        ts_box given = ts_source_given_box(source, box);
        if (ts_box_elements(&given) == ts_box_elements(box))
            lent = ts_local_array_lend(&source->local, &given, dtype);
    }
    return lent ? lent : ts_device_alloc(loader->device, TS_MEMORY_DEVICE, bytes, status);
}

/* A generator can leave gaps along one axis, so each stack of runs is a task of its own. */
static void generate_within(const ts_device *device, const ts_source *source, const ts_box *box,
                            ts_dtype dtype, char *to, const ts_box *whole) {
    ts_runs runs = ts_box_runs(box, whole);
    ts_generation generation = {source->array->generator, *box, dtype,
                                .run = runs.count > 1 ? runs.length : 0,
                                .skip = runs.count > 1 ? runs.pitch - runs.length : 0};
    for (int64_t run = 0; run < runs.count; run += runs.stack) {
        int64_t rest = run / runs.stack;
        for (int axis = runs.axis - 2; axis >= 0; rest /= box->range[axis--].count)
            generation.box.range[axis] =
                (ts_range){box->range[axis].start + rest % box->range[axis].count, 1};
        generation.to = to + ts_runs_offset(&runs, run) * ts_dtype_size(dtype);
        device->backend->generator->generate(device->upload, &generation);
    }
}

static void upload_within(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                          void *to, const ts_box *whole) {
    const ts_device *device = loader->device;
    ts_phase before = ts_clock_enter(TS_PHASE_READ);
    ts_tiling slabs =
        ts_tiling_make(box, &source->reader->block, ts_loader_slab_elements(loader, source, dtype));
    for (int64_t index = 0; index < slabs.count && !ts_halted(); index++) {
        ts_box slab = ts_tiling_tile(&slabs, index);
        int slot = (int)(loader->slots_used++ % TS_LOADER_SLOTS);
        void *staging = loader->slots[slot].staging;
        ts_transport_await(loader->transport, loader->slots[slot].uploaded);
        read_box(loader, source, &slab, dtype, staging);
        ts_device_scatter(device, device->upload, to, whole, staging, &slab, dtype);
        device->backend->event_record(loader->slots[slot].uploaded, device->upload);
        if (loader->observer.see)
            loader->observer.see(loader->observer.context, &slab, staging);
    }
    ts_clock_enter(before);
}

static void test_headroom(ts_device *device, ts_source *source, ts_view loaded) {
    ts_status status = open_flags(device, source);
    ts_halt_on_failure(status);
    ts_view same = loaded;
    ts_views_simplify(&loaded, &same);
    if (!status)
        device->backend->conversion->test_headroom(
            device->upload, &(ts_headroom){loaded, source->most, source->lost_on_device});
}

void ts_loader_fill_within(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                           void *to, const ts_box *whole) {
    if (ts_halted())
        return;
    ts_view buffer = ts_view_dense(to, dtype, whole);
    if (ts_local_array_is_reachable(&source->local))
        copy_on_device(loader, source, box, &buffer);
    else if (source->reader)
        upload_within(loader, source, box, dtype, to, whole);
    else
        generate_within(loader->device, source, box, dtype, to, whole);
    if (source->most > 0 && ts_box_elements(box) > 0 && !ts_halted())
        test_headroom(loader->device, source, ts_view_part(&buffer, box));
}

/* A view that is not dense is filled through a buffer that is, piece by piece. */
static void fill_view(ts_loader *loader, ts_source *source, const ts_view *to, bool on_device) {
    ts_device *device = loader->device;
    if (on_device && ts_local_array_is_reachable(&source->local)) {
        if (!ts_halted())
            copy_on_device(loader, source, &to->box, to);
        return;
    }
    bool is_dense = ts_view_is_dense(to);
    void **transit = &loader->transit[on_device];
    if (!is_dense && !*transit) {
        ts_status status = TS_OK;
        *transit = ts_device_alloc(device, on_device ? TS_MEMORY_DEVICE : TS_MEMORY_HOST,
                                   device->budget.slab, &status);
        ts_halt_on_failure(status);
        if (status)
            return;
    }
    ts_shape grain = source->reader ? source->reader->block : ts_shape_ones(to->box.axes);
    ts_tiling pieces = ts_tiling_make(
        &to->box, &grain,
        is_dense ? TS_MAX_ELEMENTS : ts_loader_slab_elements(loader, source, to->dtype));
    for (int64_t index = 0; index < pieces.count; index++) {
        ts_box piece = ts_tiling_tile(&pieces, index);
        ts_view dense = ts_view_dense(is_dense ? to->data : *transit, to->dtype, &piece);
        if (on_device)
            ts_loader_fill_within(loader, source, &piece, to->dtype, dense.data, &piece);
        else
            read_box(loader, source, &piece, to->dtype, dense.data);
        ts_view target = ts_view_part(to, &piece);
        target.dtype = dense.dtype = ts_dtype_carrier((int)ts_dtype_size(to->dtype));
        if (!is_dense)
            ts_view_copy(device, on_device ? device->upload : NULL, target, dense, NULL);
    }
}

void ts_loader_fill(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                    void *to) {
    ts_view given;
    if (!source->merged)
        ts_loader_fill_within(loader, source, box, dtype, to, box);
    for (int64_t done = 0;
         source->merged && ts_source_next_given(source, box, dtype, to, &done, &given);)
        fill_view(loader, source, &given, true);
}

void ts_loader_read(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                    void *to) {
    ts_view given;
    if (!source->merged)
        read_box(loader, source, box, dtype, to);
    for (int64_t done = 0;
         source->merged && ts_source_next_given(source, box, dtype, to, &done, &given);)
        fill_view(loader, source, &given, false);
}
