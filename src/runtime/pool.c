#include "runtime/pool.h"

#include <stdlib.h>

/* A buffer serves a request that is up to an eighth smaller. */
enum { SLACK_SHARE = 8 };

/* Operations that take turns each find their own buffers, if the pool may keep so many times what
 * the largest of them has needed. */
enum { KEPT_WORKSPACES = 2 };

/* One of a queue, an event or a buffer. */
typedef struct ts_pooled {
    struct ts_pooled *next;
    ts_queue *queue;
    ts_event *event;
    void *buffer;
    ts_memory kind;
    int64_t bytes; /* 0 unless it is a buffer */
} pooled;

static pooled *push(pooled **list, pooled item) {
    item.next = *list;
    *list = ts_calloc(1, sizeof item);
    **list = item;
    return *list;
}

static pooled unlink_idle(ts_pool *pool, pooled **link) {
    pooled item = **link;
    free(*link);
    *link = item.next;
    pool->idle_bytes[item.kind] -= item.bytes;
    return item;
}

static void destroy(const ts_pool *pool, pooled item) {
    if (item.queue)
        pool->backend->queue_destroy(item.queue);
    else if (item.event)
        pool->backend->event_destroy(item.event);
    else if (item.kind == TS_MEMORY_HOST)
        free(item.buffer);
    else
        pool->backend->release(item.kind, item.buffer);
}

/* Frees the oldest idle buffers of a kind until at most so many bytes of it are idle. */
static void shrink(ts_pool *pool, ts_memory kind, int64_t most) {
    int64_t kept = 0;
    for (pooled **link = &pool->idle; *link;) {
        int64_t bytes = (*link)->kind == kind ? (*link)->bytes : 0;
        if (bytes > 0 && kept + bytes > most) {
            destroy(pool, unlink_idle(pool, link));
        } else {
            kept += bytes;
            link = &(*link)->next;
        }
    }
}

static int64_t most_held(const ts_pool *pool, ts_memory kind) {
    return ts_min(KEPT_WORKSPACES * pool->most_lent[kind], pool->cap ? pool->cap : INT64_MAX);
}

static void *allocate(const ts_pool *pool, ts_memory kind, int64_t bytes) {
    return kind == TS_MEMORY_HOST ? malloc(bytes) : pool->backend->allocate(kind, bytes);
}

static pooled find_buffer(ts_pool *pool, ts_memory kind, int64_t bytes, int64_t slack) {
    bytes = ts_max(bytes, 1);
    pool->most_lent[kind] = ts_max(pool->most_lent[kind], pool->lent_bytes[kind] + bytes);
    for (pooled **link = &pool->idle; *link; link = &(*link)->next)
        if ((*link)->kind == kind && (*link)->bytes >= bytes && (*link)->bytes <= bytes + slack)
            return unlink_idle(pool, link);
    shrink(pool, kind, most_held(pool, kind) - pool->lent_bytes[kind] - bytes);
    void *buffer = allocate(pool, kind, bytes);
    if (!buffer && pool->idle_bytes[kind] > 0) {
        shrink(pool, kind, 0);
        buffer = allocate(pool, kind, bytes);
    }
    return (pooled){.buffer = buffer, .kind = kind, .bytes = bytes};
}

void *ts_pool_buffer(ts_pool *pool, ts_memory kind, int64_t bytes) {
    pooled item = find_buffer(pool, kind, bytes, bytes / SLACK_SHARE);
    if (!item.buffer)
        return NULL;
    pool->lent_bytes[kind] += item.bytes;
    return push(&pool->lent, item)->buffer;
}

void ts_pool_drop(ts_pool *pool, const void *buffer) {
    pooled **link = &pool->lent;
    while ((*link)->buffer != buffer)
        link = &(*link)->next;
    pooled *item = *link;
    *link = item->next;
    pool->lent_bytes[item->kind] -= item->bytes;
    destroy(pool, *item);
    free(item);
}

void *ts_pool_take(ts_pool *pool, ts_memory kind, int64_t bytes) {
    return find_buffer(pool, kind, bytes, 0).buffer;
}

void ts_pool_put_back(ts_pool *pool, ts_memory kind, void *buffer, int64_t bytes) {
    pool->idle_bytes[kind] +=
        push(&pool->idle, (pooled){.buffer = buffer, .kind = kind, .bytes = ts_max(bytes, 1)})
            ->bytes;
    shrink(pool, kind, most_held(pool, kind));
}

ts_event *ts_pool_event(ts_pool *pool) {
    for (pooled **link = &pool->idle; *link; link = &(*link)->next)
        if ((*link)->event)
            return push(&pool->lent, unlink_idle(pool, link))->event;
    return push(&pool->lent, (pooled){.event = pool->backend->event_create()})->event;
}

ts_queue *ts_pool_queue(ts_pool *pool) {
    for (pooled **link = &pool->idle; *link; link = &(*link)->next)
        if ((*link)->queue)
            return push(&pool->lent, unlink_idle(pool, link))->queue;
    return push(&pool->lent, (pooled){.queue = pool->backend->queue_create()})->queue;
}

void ts_pool_reclaim(ts_pool *pool) {
    for (const pooled *item = pool->lent; item; item = item->next)
        if (item->queue)
            pool->backend->queue_finish(item->queue);
    while (pool->lent) {
        pooled *item = pool->lent;
        pool->lent = item->next;
        item->next = pool->idle;
        pool->idle = item;
        pool->lent_bytes[item->kind] -= item->bytes;
        pool->idle_bytes[item->kind] += item->bytes;
    }
    if (pool->idle_bytes[TS_MEMORY_DEVICE] > pool->most_kept)
        shrink(pool, TS_MEMORY_DEVICE, pool->most_kept);
}

void ts_pool_trim(ts_pool *pool) {
    while (pool->idle)
        destroy(pool, unlink_idle(pool, &pool->idle));
}
