#include "io/arrays/chunk_cache.h"

#include <search.h>
#include <stdlib.h>

#include "core/status.h"

/* In `last_read`: all of the chunk has been read. */
enum { SPENT = -1 };

static int compare(const void *left, const void *right) {
    const ts_cached_chunk *a = left, *b = right;
    if (a->owner != b->owner)
        return (uintptr_t)a->owner < (uintptr_t)b->owner ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void ts_chunk_cache_begin(ts_chunk_cache *cache, int64_t limit) {
    if (cache->reads++ == 0)
        TAILQ_INIT(&cache->queue);
    cache->limit = limit;
}

ts_cached_chunk *ts_chunk_cache_find(ts_chunk_cache *cache, const void *owner, int64_t index) {
    ts_cached_chunk **found =
        tfind(&(ts_cached_chunk){.owner = owner, .index = index}, &cache->tree, compare);
    if (!found)
        return NULL;
    (*found)->last_read = cache->reads;
    TAILQ_REMOVE(&cache->queue, *found, order);
    TAILQ_INSERT_TAIL(&cache->queue, *found, order);
    return *found;
}

/* A read that needs more chunks than fit keeps its first ones. If each new chunk replaced the
 * oldest, the next read of the same chunks would find none. */
ts_cached_chunk *ts_chunk_cache_add(ts_chunk_cache *cache, const void *owner, int64_t index,
                                    int64_t bytes, int64_t elements) {
    char *data = NULL;
    bool has_replaced = false;
    for (ts_cached_chunk *first = TAILQ_FIRST(&cache->queue), *next; first; first = next) {
        next = TAILQ_NEXT(first, order);
        if (cache->held_bytes + bytes <= cache->limit &&
            (has_replaced || first->last_read != SPENT))
            break;
        if (first->last_read == cache->reads) {
            free(data);
            return NULL;
        }
        if (!data && first->bytes == bytes) { /* which saves faulting new pages in */
            data = first->data;
            first->data = NULL;
        }
        ts_chunk_cache_remove(cache, first);
        has_replaced = true;
    }
    ts_cached_chunk *chunk = ts_calloc(1, sizeof *chunk);
    *chunk = (ts_cached_chunk){data, .owner = owner, index, bytes, elements, cache->reads};
    if (!tsearch(chunk, &cache->tree, compare))
        ts_abort(TS_FAILED, "out of memory");
    TAILQ_INSERT_TAIL(&cache->queue, chunk, order);
    cache->held_bytes += bytes + TS_CACHED_CHUNK_OVERHEAD;
    return chunk;
}

void ts_chunk_cache_consume(ts_chunk_cache *cache, ts_cached_chunk *chunk, int64_t elements) {
    chunk->unread -= elements;
    if (chunk->unread > 0)
        return;
    chunk->last_read = SPENT;
    TAILQ_REMOVE(&cache->queue, chunk, order);
    TAILQ_INSERT_HEAD(&cache->queue, chunk, order);
}

void ts_chunk_cache_remove(ts_chunk_cache *cache, ts_cached_chunk *chunk) {
    tdelete(chunk, &cache->tree, compare);
    TAILQ_REMOVE(&cache->queue, chunk, order);
    cache->held_bytes -= chunk->bytes + TS_CACHED_CHUNK_OVERHEAD;
    free(chunk->data);
    free(chunk);
}

void ts_chunk_cache_remove_all(ts_chunk_cache *cache, const void *owner) {
    for (ts_cached_chunk *chunk = TAILQ_FIRST(&cache->queue), *next; chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, order);
        if (chunk->owner == owner)
            ts_chunk_cache_remove(cache, chunk);
    }
}
