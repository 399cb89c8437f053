/* One rank's open device: its queues, its memory budget and its account of buffers. */
#pragma once

#include "runtime/pool.h"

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
    ts_pool pool;
    int threads;
    intptr_t before_entering;

    /* Of the running operation. On the CPU back end, both count every buffer. */
    int64_t peak_bytes, peak_host_bytes;

    /* The handle of the BLAS library, once a product has needed one, and what frees it. */
    void *blas;
    void (*free_blas)(void *blas);

    /* Likewise for the library of dense factorisations. */
    void *lapack;
    void (*free_lapack)(void *lapack);

    ts_nccl *nccl; /* NULL unless that is the transport */
} ts_device;

/* Leaves the device entered; see ts_backend. */
ts_status ts_device_open(ts_device *device, const ts_backend *backend, int number, int threads);

/* Frees all that an entered device owns, and leaves it. */
void ts_device_close(ts_device *device);

/* These two, ts_device_close and ts_device_reclaim do nothing if the device is not open. */
void ts_device_enter(ts_device *device);
void ts_device_leave(ts_device *device);

/* Makes the long kernels of an entered device leave multiprocessors free. */
void ts_device_spare(ts_device *device, int multiprocessors);

/* At the end of an operation: waits for the queues, and takes back all that the operation had. */
void ts_device_reclaim(ts_device *device);

/* Allocates a buffer that lasts until the operation ends, so an operation plans its memory once.
 * Does nothing if *status is a failure, and makes it one if there is no memory, so a series of
 * allocations needs one test at its end. */
void *ts_device_alloc(ts_device *device, ts_memory kind, int64_t bytes, ts_status *status);

/* Frees such a buffer of device memory early, once the compute queue is done with it. For one whose
 * size depends on the data, and that a larger one has replaced. */
void ts_device_drop(ts_device *device, void *buffer, int64_t bytes);

/* Allocates a device buffer with a copy of some host memory, which it takes out of the budget. */
const void *ts_device_constant(ts_device *device, const void *values, int64_t bytes,
                               ts_status *status);

/* An event, and an extra queue, which also last until the operation ends. */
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
