/* One rank's open device: its queues, its memory budget and its account of buffers. */
#pragma once

#include "kernels/backend.h"

/* The host's budget sets this many slabs aside for staging: 4 for the loader, 3 for the drain, 4
 * for channels, and one for each operand's reader. */
enum { TS_STAGING_SLABS = 13, TS_CHANNEL_SLABS = 4 };

/* In bytes, and the same on every rank, so that all ranks make the same plan. */
typedef struct {
    int64_t device; /* for a pattern's buffers */
    int64_t host;   /* for what a command keeps there, unless that is the device */
    int64_t slab;   /* the size of one staging buffer */
    int64_t check;  /* on the host, for --check */
} ts_budget;

typedef struct {
    const ts_backend *backend;
    ts_device_identity identity;
    ts_budget budget;
    ts_queue *upload, *compute, *download;
    int64_t peak_bytes, peak_host_bytes; /* on the CPU back end, both count every buffer */
    struct ts_holding *holdings;
} ts_device;

ts_status ts_device_open(ts_device *device, const ts_backend *backend, int node_rank, int threads);

/* Waits for the queues and frees all that the device owns. Takes a zeroed, unopened device. */
void ts_device_close(ts_device *device);

/* A buffer that the device owns until it closes: a run plans its memory once, and keeps it.
 * Does nothing if *status is a failure, and makes it one if there is no memory, so a series of
 * allocations needs one test at its end. */
void *ts_device_alloc(ts_device *device, ts_memory kind, int64_t bytes, ts_status *status);

/* An event, and a further queue, that the device owns likewise. */
ts_event *ts_device_event(ts_device *device);
ts_queue *ts_device_queue(ts_device *device);

/* Queues a copy of contiguous bytes. */
void ts_device_copy(const ts_device *device, ts_queue *queue, void *to, const void *from,
                    int64_t bytes);

/* Queues a copy of the box `part` between a buffer that holds it and one that holds `whole`. */
void ts_device_scatter(const ts_device *device, ts_queue *queue, void *to, const ts_box *whole,
                       const void *from, const ts_box *part, ts_dtype dtype);
void ts_device_gather(const ts_device *device, ts_queue *queue, void *to, const ts_box *part,
                      const void *from, const ts_box *whole, ts_dtype dtype);
