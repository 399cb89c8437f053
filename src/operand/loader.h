/* Fills device buffers from operands: a file's slabs are read while earlier ones upload, and a
 * generator runs on the device. A failure here is in mid-flight, and aborts the job. */
#pragma once

#include "comm/channel.h"
#include "operand/source.h"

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
} ts_loader;

/* Takes staging memory only if it `reads_files`. */
ts_status ts_loader_init(ts_loader *loader, ts_device *device, ts_transport *transport,
                         bool reads_files);

/* The most elements that ts_loader_read takes at once. */
int64_t ts_loader_slab_elements(const ts_loader *loader, const ts_source *source, ts_dtype dtype);

/* Fills a device buffer that holds the box. Returns once the last step is in the upload queue. */
void ts_loader_fill(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                    void *to);

/* Likewise in a buffer that holds `whole`, which is larger on the first two axes at most. Not for a
 * flattened source. */
void ts_loader_fill_within(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                           void *to, const ts_box *whole);

/* Fills a host buffer that holds the box, without the device. */
void ts_loader_read(ts_loader *loader, ts_source *source, const ts_box *box, ts_dtype dtype,
                    void *to);
