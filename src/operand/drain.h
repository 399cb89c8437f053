/* Empties device buffers into a writer, slab by slab: one downloads while the one before is
 * written. A failure here is in mid-flight, and aborts the job. */
#pragma once

#include "comm/channel.h"
#include "core/worker.h"
#include "io/format.h"

enum { TS_DRAIN_SLOTS = 3 };

/* Sees each slab on the host as it goes to the writer; --check works this way. */
typedef struct {
    void (*see)(void *context, const ts_box *box, const void *elements);
    void *context;
} ts_observer;

typedef struct {
    void *staging;
    ts_box box;
    ts_event *downloaded;
    int64_t written; /* a ticket of the writing thread */
} ts_drain_slot;

typedef struct {
    ts_device *device;
    ts_transport *transport;
    ts_writer *writer; /* these three may change while the drain is flushed */
    ts_dtype dtype;
    ts_observer observer;
    ts_worker *writing_thread;
    ts_drain_slot slots[TS_DRAIN_SLOTS];
    int64_t slots_used;
    ts_drain_slot *downloading;
} ts_drain;

ts_status ts_drain_init(ts_drain *drain, ts_device *device, ts_transport *transport,
                        ts_writer *writer, ts_dtype dtype);

/* Also takes a zeroed drain. */
void ts_drain_close(ts_drain *drain);

/* Takes a device buffer that holds the box, and is ready as far as the download queue is
 * concerned. Returns once the last copy out of it is in that queue. */
void ts_drain_put(ts_drain *drain, const ts_box *box, const void *from);

/* Likewise from a buffer that holds `whole`. */
void ts_drain_put_within(ts_drain *drain, const ts_box *box, const void *from, const ts_box *whole);

/* Returns once all that was put has been seen and written. */
void ts_drain_flush(ts_drain *drain);
