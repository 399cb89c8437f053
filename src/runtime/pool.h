/* Keeps the buffers, events and queues that an operation has finished with, for the next one.
 * Allocating GPU memory takes longer than a small operation does, and freeing it waits for the
 * card. */
#pragma once

#include "runtime/backend.h"

typedef struct {
    const ts_backend *backend;
    struct ts_pooled *lent, *idle; /* the idle ones are listed newest first */

    /* In bytes, for each ts_memory. */
    int64_t lent_bytes[TS_MEMORY_KINDS], idle_bytes[TS_MEMORY_KINDS];
    int64_t most_lent[TS_MEMORY_KINDS];
    int64_t cap;       /* on what is lent and idle together, or 0 */
    int64_t most_kept; /* of the device's memory, after ts_pool_reclaim */
} ts_pool;

/* Each lends its result until ts_pool_reclaim. A buffer is uninitialised, or NULL if there is no
 * memory. */
void *ts_pool_buffer(ts_pool *pool, ts_memory kind, int64_t bytes);
ts_event *ts_pool_event(ts_pool *pool);
ts_queue *ts_pool_queue(ts_pool *pool);

/* Frees a lent buffer that no queue uses any more. */
void ts_pool_drop(ts_pool *pool, const void *buffer);

/* A buffer that outlives the operation: the pool forgets it until it is put back. */
void *ts_pool_take(ts_pool *pool, ts_memory kind, int64_t bytes);
void ts_pool_put_back(ts_pool *pool, ts_memory kind, void *buffer, int64_t bytes);

/* Waits for the queues that are lent, and takes back everything. */
void ts_pool_reclaim(ts_pool *pool);

/* Frees all that is idle. */
void ts_pool_trim(ts_pool *pool);
