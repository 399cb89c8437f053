/* The drain copies results from device buffers into a writer, slab by slab: one downloads while the
 * one before is written. A result in device memory is copied there directly. A failure here is in
 * mid-flight; see runtime/halt.h. */
#pragma once

#include "data/memory.h"
#include "runtime/channel.h"
#include "runtime/worker.h"

enum { TS_DRAIN_SLOTS = 3 };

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
    ts_observer observer; /* --check works this way */
    ts_local_array local; /* of a result in memory, whose writer this is; see ts_claim_result */

    ts_worker *writing_thread; /* or NULL, before the first write that needs it */
    ts_drain_slot slots[TS_DRAIN_SLOTS];
    int64_t slots_used;
    ts_drain_slot *downloading;
    bool has_copied; /* into `local`, since the last flush */
} ts_drain;

/* Takes staging memory only if it `downloads`. */
ts_status ts_drain_init(ts_drain *drain, ts_device *device, ts_transport *transport,
                        ts_writer *writer, ts_dtype dtype, bool downloads);

/* A device buffer for the box: the result's own memory if that holds it as it is, which
 * ts_drain_put then has no need to copy; else a new one of `bytes`. `box` is NULL if the buffer is
 * for several boxes. *status works as in ts_device_alloc. */
void *ts_drain_buffer(ts_drain *drain, const ts_box *box, int64_t bytes, ts_status *status);

/* Also takes a zeroed drain. */
void ts_drain_close(ts_drain *drain);

/* Takes a device buffer that holds the box, and that the download queue may read. Returns once the
 * last copy out of it is in that queue. */
void ts_drain_put(ts_drain *drain, const ts_box *box, const void *from);

/* Likewise from a buffer that holds `whole`. */
void ts_drain_put_within(ts_drain *drain, const ts_box *box, const void *from, const ts_box *whole);

/* Returns once all that was put has been seen and written. */
void ts_drain_flush(ts_drain *drain);
