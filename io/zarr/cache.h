/* Decoded chunks that later reads may need. It stays small while boxes move through the array,
 * since a chunk that has given all its elements is the first to be replaced. */
#pragma once

#include "io/zarr/codecs.h"

typedef struct {
    int64_t chunk;   /* its number */
    int64_t unread;  /* elements that it has yet to give */
    int64_t read;    /* the last read that used it */
    bool is_decoded; /* and if not, it is worth nothing after its read */
    bool is_absent;
    ts_zarr_buffer buffer;
} ts_zarr_slot;

/* It starts zeroed. */
typedef struct {
    ts_zarr_slot **slots;
    int64_t count;
    int64_t read;     /* the number of this read */
    int64_t spent;    /* where the search for a spent slot goes on */
    int64_t oldest;   /* where that for any other does */
    int64_t examined; /* by the second search in this read */
} ts_zarr_cache;

/* Begins a read. The caller keeps the slots that it needs by giving them the read's number. */
void ts_zarr_cache_begin(ts_zarr_cache *cache);

/* A slot for a chunk, or NULL if the cache has `most` and this read uses them all. */
ts_zarr_slot *ts_zarr_cache_take(ts_zarr_cache *cache, int64_t chunk, int64_t elements,
                                 int64_t most);

void ts_zarr_cache_free(ts_zarr_cache *cache);
