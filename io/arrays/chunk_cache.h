/* Decoded chunks that a later read may need. It stays small while boxes move through an array,
 * since a chunk that has given all its elements is the first to go. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

typedef struct ts_cached_chunk {
    char *data;                  /* from malloc, or NULL */
    bool is_shuffled, is_absent; /* for the format's own use */

    const void *owner;
    int64_t index, bytes, unread, last_read;
    TAILQ_ENTRY(ts_cached_chunk) order;
} ts_cached_chunk;

/* What a chunk takes beside its data, with its node in the tree. */
enum { TS_CACHED_CHUNK_OVERHEAD = sizeof(ts_cached_chunk) + 64 };

/* It starts zeroed. */
typedef struct {
    void *tree;
    TAILQ_HEAD(, ts_cached_chunk) queue; /* the first goes first */
    int64_t held_bytes, limit, reads;
} ts_chunk_cache;

/* Starts a read, in which the cache may grow to `limit` bytes. A chunk that is found or added stays
 * until the next read starts, or until all of it has been consumed. */
void ts_chunk_cache_begin(ts_chunk_cache *cache, int64_t limit);

/* NULL if it is not there. */
ts_cached_chunk *ts_chunk_cache_find(ts_chunk_cache *cache, const void *owner, int64_t index);

/* A new chunk, or NULL if there is no room. Its `data` is the `bytes` of a chunk that it replaces,
 * or else NULL, for the caller to allocate. */
ts_cached_chunk *ts_chunk_cache_add(ts_chunk_cache *cache, const void *owner, int64_t index,
                                    int64_t bytes, int64_t elements);

/* Notes that so many of its elements have been read. */
void ts_chunk_cache_consume(ts_chunk_cache *cache, ts_cached_chunk *chunk, int64_t elements);

void ts_chunk_cache_remove(ts_chunk_cache *cache, ts_cached_chunk *chunk);
void ts_chunk_cache_remove_all(ts_chunk_cache *cache, const void *owner);
