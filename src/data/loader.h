/* Fills device buffers from operands. The slabs of a file or of host memory are read while earlier
 * ones upload; a generator runs on the device; and device memory is copied there. A failure here is
 * in mid-flight; see runtime/halt.h. */
#pragma once

#include "data/source.h"
#include "runtime/channel.h"

enum { TS_LOADER_SLOTS = 3 };

typedef struct {
    ts_device *device;
    ts_transport *transport;
    struct {
        void *staging;
        ts_event *uploaded;
    } slots[TS_LOADER_SLOTS];
    int64_t slots_used;
    void *undecoded;
    ts_observer observer; /* of the slabs that it uploads; may be empty */

    /* A slab on the host and one on the device. They are taken only for a source that has merged
     * axes beside others, and a plan must then leave room for them. */
    void *transit[2];
} ts_loader;

/* Takes staging memory only if it `uploads` from files or host memory. */
ts_status ts_loader_init(ts_loader *loader, ts_device *device, ts_transport *transport,
                         bool uploads);

/* The most elements that ts_loader_read takes at once. */
int64_t ts_loader_slab_elements(const ts_loader *loader, const ts_source *source, ts_dtype dtype);

/* Fills a device buffer that holds the box. Returns once the last step is in the upload queue. */
void ts_loader_fill(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                    void *to);

/* Likewise in a buffer that holds `whole`. Not for a source with merged axes. */
void ts_loader_fill_within(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                           void *to, const ts_box *whole);

/* Fills a host buffer that holds the box, without the device. */
void ts_loader_read(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                    void *to);

/* A device buffer for the box: the operand's own memory if that already has the box in the right
 * type and layout, which ts_loader_fill then leaves alone; else a new one of `bytes`. `box` is NULL
 * if the buffer is for several boxes. Kernels must only read it. *status works as in
 * ts_device_alloc. */
void *ts_loader_buffer(ts_loader *loader, const ts_source *source, const ts_box *box,
                       ts_dtype dtype, int64_t bytes, ts_status *status);

/* Waits for the source's conversions on the device, and brings `lost` up to date. */
void ts_loader_settle(ts_loader *loader, ts_source *source);
