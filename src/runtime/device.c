#include "runtime/device.h"

#include <stdlib.h>

#include "core/text.h"

ts_status ts_device_open(ts_device *device, const ts_backend *backend, int number, int threads) {
    *device = (ts_device){.pool = {backend, .most_kept = INT64_MAX}, .threads = threads};
    ts_status status = backend->open(number, &device->identity);
    if (status)
        return status;
    device->backend = backend;
    ts_device_enter(device);
    device->upload = backend->queue_create();
    device->compute = backend->queue_create();
    device->download = backend->queue_create();
    return TS_OK;
}

void ts_device_enter(ts_device *device) {
    if (device->backend)
        device->before_entering = device->backend->enter(&device->identity, device->threads);
}

void ts_device_leave(ts_device *device) {
    if (device->backend)
        device->backend->leave(device->before_entering);
}

void ts_device_spare(ts_device *device, int multiprocessors) {
    ts_device_leave(device);
    device->identity.spared = multiprocessors;
    ts_device_enter(device);
}

void ts_device_reclaim(ts_device *device) {
    if (!device->backend)
        return;
    device->backend->queue_finish(device->upload);
    device->backend->queue_finish(device->compute);
    device->backend->queue_finish(device->download);
    ts_pool_reclaim(&device->pool);
    device->peak_bytes = device->peak_host_bytes = 0;
}

void ts_device_close(ts_device *device) {
    const ts_backend *backend = device->backend;
    if (!backend)
        return;
    ts_device_reclaim(device);
    ts_pool_trim(&device->pool);
    if (device->lapack)
        device->free_lapack(device->lapack);
    if (device->blas)
        device->free_blas(device->blas);
    if (device->nccl)
        backend->nccl->leave(device->nccl);
    backend->queue_destroy(device->upload);
    backend->queue_destroy(device->compute);
    backend->queue_destroy(device->download);
    ts_device_leave(device);
    device->backend = NULL;
}

void *ts_device_alloc(ts_device *device, ts_memory kind, int64_t bytes, ts_status *status) {
    if (*status)
        return NULL;
    void *buffer = ts_pool_buffer(&device->pool, kind, bytes);
    bool on_device = kind == TS_MEMORY_DEVICE || device->backend->is_host;
    bool on_host = kind != TS_MEMORY_DEVICE || device->backend->is_host;
    if (!buffer) {
        *status = ts_fail(TS_FAILED, "cannot allocate %s of %s memory; give a lower --memory",
                          ts_text_bytes(bytes).text, on_host ? "host" : "GPU");
        return NULL;
    }
    device->peak_bytes += on_device ? bytes : 0;
    device->peak_host_bytes += on_host ? bytes : 0;
    return buffer;
}

void ts_device_drop(ts_device *device, void *buffer, int64_t bytes) {
    device->backend->queue_finish(device->compute);
    ts_pool_drop(&device->pool, buffer);
    device->peak_bytes -= bytes;
    device->peak_host_bytes -= device->backend->is_host ? bytes : 0;
}

const void *ts_device_constant(ts_device *device, const void *values, int64_t bytes,
                               ts_status *status) {
    void *buffer = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes, status);
    if (*status)
        return NULL;
    ts_device_copy(device, device->compute, buffer, values, bytes);
    device->backend->queue_finish(device->compute);
    device->budget.device = ts_max(device->budget.device - bytes, 0);
    return buffer;
}

ts_event *ts_device_event(ts_device *device) {
    return ts_pool_event(&device->pool);
}

ts_queue *ts_device_queue(ts_device *device) {
    return ts_pool_queue(&device->pool);
}

void ts_device_copy(const ts_device *device, ts_queue *queue, void *to, const void *from,
                    int64_t bytes) {
    if (bytes > 0)
        device->backend->copy(queue, &(ts_copy){to, from, bytes, 1, bytes, bytes});
}

static void copy_runs(const ts_device *device, ts_queue *queue, void *to, const void *from,
                      ts_runs runs, int64_t element, bool scatter) {
    int64_t width = runs.length * element, pitch = runs.pitch * element;
    for (int64_t run = 0; run < runs.count; run += runs.stack) {
        int64_t dense = run * width, spread = ts_runs_offset(&runs, run) * element;
        device->backend->copy(queue,
                              &(ts_copy){.to = (char *)to + (scatter ? spread : dense),
                                         .from = (const char *)from + (scatter ? dense : spread),
                                         .width = width,
                                         .rows = runs.stack,
                                         .to_pitch = scatter ? pitch : width,
                                         .from_pitch = scatter ? width : pitch});
    }
}

void ts_device_scatter(const ts_device *device, ts_queue *queue, void *to, const ts_box *whole,
                       const void *from, const ts_box *part, ts_dtype dtype) {
    copy_runs(device, queue, to, from, ts_box_runs(part, whole), ts_dtype_size(dtype), true);
}

void ts_device_gather(const ts_device *device, ts_queue *queue, void *to, const ts_box *part,
                      const void *from, const ts_box *whole, ts_dtype dtype) {
    copy_runs(device, queue, to, from, ts_box_runs(part, whole), ts_dtype_size(dtype), false);
}
