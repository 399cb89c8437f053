#include "kernels/device.h"

#include <stdlib.h>

#include "core/text.h"

/* One of a queue, an event or a buffer. */
typedef struct ts_holding {
    struct ts_holding *next;
    ts_queue *queue;
    ts_event *event;
    void *buffer;
    ts_memory kind;
} holding;

static void hold(ts_device *device, holding item) {
    item.next = device->holdings;
    device->holdings = ts_calloc(1, sizeof item);
    *device->holdings = item;
}

ts_status ts_device_open(ts_device *device, const ts_backend *backend, int node_rank, int threads) {
    *device = (ts_device){0};
    ts_status status = backend->open(node_rank, threads, &device->identity);
    if (status)
        return status;
    device->backend = backend;
    device->upload = ts_device_queue(device);
    device->compute = ts_device_queue(device);
    device->download = ts_device_queue(device);
    return TS_OK;
}

void ts_device_close(ts_device *device) {
    const ts_backend *backend = device->backend;
    if (!backend)
        return;
    /* A queue's work may wait on another queue or use any buffer, so all fall idle first. */
    ts_event *idle = ts_device_event(device);
    for (holding *item = device->holdings; item; item = item->next) {
        if (!item->queue)
            continue;
        backend->event_record(idle, item->queue);
        while (!backend->event_wait(idle, 1))
            continue;
    }
    while (device->holdings) {
        holding *item = device->holdings;
        device->holdings = item->next;
        if (item->queue)
            backend->queue_destroy(item->queue);
        else if (item->event)
            backend->event_destroy(item->event);
        else if (item->kind == TS_MEMORY_HOST)
            free(item->buffer);
        else
            backend->release(item->kind, item->buffer);
        free(item);
    }
    backend->close();
    device->backend = NULL;
}

void *ts_device_alloc(ts_device *device, ts_memory kind, int64_t bytes, ts_status *status) {
    if (*status)
        return NULL;
    int64_t size = ts_max(bytes, 1);
    void *buffer = kind == TS_MEMORY_HOST ? malloc(size) : device->backend->allocate(kind, size);
    bool on_device = kind == TS_MEMORY_DEVICE || device->backend->is_host;
    bool on_host = kind != TS_MEMORY_DEVICE || device->backend->is_host;
    if (!buffer) {
        *status = ts_fail(TS_FAILED, "cannot allocate %s of %s memory; give a lower --memory",
                          ts_text_bytes(bytes).text, on_host ? "host" : "GPU");
        return NULL;
    }
    device->peak_bytes += on_device ? bytes : 0;
    device->peak_host_bytes += on_host ? bytes : 0;
    hold(device, (holding){.buffer = buffer, .kind = kind});
    return buffer;
}

ts_event *ts_device_event(ts_device *device) {
    hold(device, (holding){.event = device->backend->event_create()});
    return device->holdings->event;
}

ts_queue *ts_device_queue(ts_device *device) {
    hold(device, (holding){.queue = device->backend->queue_create()});
    return device->holdings->queue;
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
