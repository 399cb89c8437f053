#include "data/memory.h"

#include <stddef.h>

#include "core/tiling.h"

/* Kernels move so many bytes at once. */
enum { ALIGNMENT = 16 };

enum { TRANSIT_BYTES = 4 << 20 };

void ts_view_copy(const ts_device *device, ts_queue *queue, ts_view to, ts_view from, int *lost) {
    /* Shorter rows and smaller planes are faster by the kernel. */
    enum { SHORTEST_ROW_BYTES = 64, LARGE_PLANE_BYTES = 256 << 10 };
    if (ts_box_elements(&to.box) == 0)
        return;
    const ts_backend *backend = queue ? device->backend : &ts_cpu_backend;
    ts_views_simplify(&to, &from);
    int64_t size = ts_dtype_size(to.dtype), rows = to.box.range[0].count;
    int64_t columns = to.box.range[1].count;
    if (to.box.axes > 2 &&
        ts_box_elements_from(&to.box, to.box.axes - 2) * size >= LARGE_PLANE_BYTES) {
        ts_box plane = to.box;
        for (plane.range[0].count = 1; plane.range[0].start < rows; plane.range[0].start++)
            ts_view_copy(device, queue, ts_view_part(&to, &plane), ts_view_part(&from, &plane),
                         lost);
        return;
    }
    bool are_rows = to.box.axes == 2 && to.strides[1] == 1 && from.strides[1] == 1 &&
                    (rows == 1 || (ts_min(to.strides[0], from.strides[0]) >= columns &&
                                   columns * size >= SHORTEST_ROW_BYTES));
    if (are_rows && to.dtype == from.dtype)
        backend->copy(queue, &(ts_copy){to.data, from.data, columns * size, rows,
                                        to.strides[0] * size, from.strides[0] * size});
    else
        backend->conversion->convert(queue, &(ts_conversion){to, from, lost});
}

/* Between a box of the GPU's memory and a host buffer that holds it. */
static ts_status cross_bus(ts_local_array *local, const ts_view *host, bool writes) {
    ts_device *device = local->device;
    int64_t size = ts_dtype_size(host->dtype);
    ts_status status = TS_OK;
    if (!local->transit)
        local->transit = ts_device_alloc(device, TS_MEMORY_DEVICE, TRANSIT_BYTES, &status);
    ts_shape no_grain = ts_shape_ones(host->box.axes);
    ts_tiling pieces = ts_tiling_make(&host->box, &no_grain, TRANSIT_BYTES / size);
    for (int64_t index = 0; !status && index < pieces.count; index++) {
        ts_box piece = ts_tiling_tile(&pieces, index);
        ts_view own = ts_view_part(&local->view, &piece);
        ts_view transit = ts_view_dense(local->transit, host->dtype, &piece);
        void *on_host = ts_view_part(host, &piece).data;
        if (!writes)
            ts_view_copy(device, device->download, transit, own, NULL);
        ts_device_copy(device, device->download, writes ? transit.data : on_host,
                       writes ? on_host : transit.data, ts_box_elements(&piece) * size);
        if (writes)
            ts_view_copy(device, device->download, own, transit, NULL);
    }
    device->backend->queue_finish(device->download);
    return status;
}

static ts_status move(ts_local_array *local, const ts_box *box, const void *buffer, bool writes) {
    if (!ts_box_contains(&local->view.box, box))
        return ts_fail(TS_FAILED, "a rank needs a part of an array that it did not ask for");
    ts_view host = ts_view_dense(buffer, local->view.dtype, box);
    if (local->place == TS_GPU)
        return cross_bus(local, &host, writes);
    ts_view own = ts_view_part(&local->view, box);
    ts_view_copy(NULL, NULL, writes ? own : host, writes ? host : own, NULL);
    return TS_OK;
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    return move((ts_local_array *)reader, box, to, false);
}

static ts_status write_box(ts_writer *writer, const ts_box *box, const void *from) {
    return move((ts_local_array *)((char *)writer - offsetof(ts_local_array, writer)), box, from,
                true);
}

void ts_local_array_init(ts_local_array *local, ts_device *device, const ts_shape *shape,
                         ts_place place, const ts_view *view) {
    *local = (ts_local_array){
        {*shape, ts_shape_ones(shape->axes), ts_encoding_of(view->dtype), .read = read_box},
        {.write = write_box},
        device,
        place,
        *view,
        NULL};
}

bool ts_local_array_is_reachable(const ts_local_array *local) {
    return local->device && (local->place == TS_GPU || local->device->backend->is_host);
}

void *ts_local_array_lend(const ts_local_array *local, const ts_box *box, ts_dtype dtype) {
    if (!ts_local_array_is_reachable(local) || dtype != local->view.dtype ||
        ts_box_elements(box) == 0 || !ts_box_contains(&local->view.box, box))
        return NULL;
    ts_view part = ts_view_part(&local->view, box);
    return ts_view_is_dense(&part) && (uintptr_t)part.data % ALIGNMENT == 0 ? part.data : NULL;
}
