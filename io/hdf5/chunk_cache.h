/* Decoded chunks that a later read may need. There is one cache for all datasets, so that its size
 * does not grow with the number of open files. Main thread only, within ts_format_enter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

typedef struct {
    char *data;
    int64_t capacity;
} ts_buffer;

/* Does not keep the contents if it has to grow. Any thread. */
void ts_buffer_reserve(ts_buffer *buffer, int64_t bytes);

typedef struct ts_cached_chunk {
    ts_buffer buffer;
    bool is_shuffled;
    int64_t unread; /* elements */

    const void *owner;
    int64_t index, last_read;
    TAILQ_ENTRY(ts_cached_chunk) order;
} ts_cached_chunk;

/* Starts a read. A chunk that is found or added stays until the next one starts, or until all of it
 * has been consumed. */
void ts_chunk_cache_begin(void);

/* NULL if it is not there. */
ts_cached_chunk *ts_chunk_cache_find(const void *owner, int64_t index);

/* A new chunk with a buffer of `bytes`, or NULL if the cache would then exceed `limit`. */
ts_cached_chunk *ts_chunk_cache_add(const void *owner, int64_t index, int64_t bytes, int64_t limit);

/* Notes that so many of its elements have been read. With none left, it is the first to go. */
void ts_chunk_cache_consume(ts_cached_chunk *chunk, int64_t elements);

void ts_chunk_cache_remove(ts_cached_chunk *chunk);
void ts_chunk_cache_remove_all(const void *owner);
