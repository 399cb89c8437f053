#include "io/hdf5/chunk_cache.h"

#include <search.h>
#include <stdlib.h>

#include "core/status.h"

/* What a chunk takes beside its buffer, with its node in the tree. */
enum { OVERHEAD = sizeof(ts_cached_chunk) + 64 };

/* In `last_read`: all of the chunk has been read. */
enum { SPENT = -1 };

static void *tree;
static TAILQ_HEAD(,
                  ts_cached_chunk) queue = TAILQ_HEAD_INITIALIZER(queue); /* the first goes first */
static int64_t held_bytes, reads;

void ts_buffer_reserve(ts_buffer *buffer, int64_t bytes) {
    if (bytes <= buffer->capacity)
        return;
    free(buffer->data);
    *buffer = (ts_buffer){ts_realloc(NULL, bytes, 1), bytes};
}

static int compare(const void *left, const void *right) {
    const ts_cached_chunk *a = left, *b = right;
    if (a->owner != b->owner)
        return (uintptr_t)a->owner < (uintptr_t)b->owner ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void ts_chunk_cache_begin(void) {
    reads++;
}

ts_cached_chunk *ts_chunk_cache_find(const void *owner, int64_t index) {
    ts_cached_chunk **found =
        tfind(&(ts_cached_chunk){.owner = owner, .index = index}, &tree, compare);
    if (!found)
        return NULL;
    (*found)->last_read = reads;
    TAILQ_REMOVE(&queue, *found, order);
    TAILQ_INSERT_TAIL(&queue, *found, order);
    return *found;
}

/* Gives its buffer to the caller. */
static ts_buffer take_out(ts_cached_chunk *chunk) {
    ts_buffer buffer = chunk->buffer;
    tdelete(chunk, &tree, compare);
    TAILQ_REMOVE(&queue, chunk, order);
    held_bytes -= buffer.capacity + OVERHEAD;
    free(chunk);
    return buffer;
}

/* A read that needs more chunks than fit keeps its first ones. If each new chunk replaced the
 * oldest, the next read of the same chunks would find none. */
ts_cached_chunk *ts_chunk_cache_add(const void *owner, int64_t index, int64_t bytes,
                                    int64_t limit) {
    ts_buffer buffer = {0};
    for (ts_cached_chunk *first = TAILQ_FIRST(&queue), *next; first; first = next) {
        next = TAILQ_NEXT(first, order);
        if (held_bytes + bytes <= limit && (buffer.data || first->last_read != SPENT))
            break;
        free(buffer.data);
        if (first->last_read == reads)
            return NULL;
        buffer = take_out(first);
    }
    if (buffer.capacity != bytes) /* else its pages are used again, which saves faulting them in */
        buffer.capacity = 0;
    ts_buffer_reserve(&buffer, bytes);
    ts_cached_chunk *chunk = ts_calloc(1, sizeof *chunk);
    *chunk = (ts_cached_chunk){buffer, .owner = owner, .index = index, .last_read = reads};
    if (!tsearch(chunk, &tree, compare))
        ts_abort(TS_FAILED, "out of memory");
    TAILQ_INSERT_TAIL(&queue, chunk, order);
    held_bytes += bytes + OVERHEAD;
    return chunk;
}

void ts_chunk_cache_consume(ts_cached_chunk *chunk, int64_t elements) {
    chunk->unread -= elements;
    if (chunk->unread > 0)
        return;
    chunk->last_read = SPENT;
    TAILQ_REMOVE(&queue, chunk, order);
    TAILQ_INSERT_HEAD(&queue, chunk, order);
}

void ts_chunk_cache_remove(ts_cached_chunk *chunk) {
    free(take_out(chunk).data);
}

void ts_chunk_cache_remove_all(const void *owner) {
    for (ts_cached_chunk *chunk = TAILQ_FIRST(&queue), *next; chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, order);
        if (chunk->owner == owner)
            ts_chunk_cache_remove(chunk);
    }
}
