#include "io/zarr/cache.h"

#include <stdlib.h>

void ts_zarr_cache_begin(ts_zarr_cache *cache) {
    cache->read++;
    cache->spent = cache->examined = 0;
}

static ts_zarr_slot *free_slot(ts_zarr_cache *cache, int64_t most) {
    while (cache->spent < cache->count) {
        ts_zarr_slot *slot = cache->slots[cache->spent++];
        if (slot->read != cache->read && (slot->unread <= 0 || !slot->is_decoded))
            return slot;
    }
    if (cache->count < most) {
        cache->slots = ts_realloc(cache->slots, cache->count + 1, sizeof(ts_zarr_slot *));
        return cache->slots[cache->count++] = ts_calloc(1, sizeof(ts_zarr_slot));
    }
    while (cache->examined++ < cache->count) {
        ts_zarr_slot *slot = cache->slots[cache->oldest++ % cache->count];
        if (slot->read != cache->read)
            return slot;
    }
    return NULL;
}

ts_zarr_slot *ts_zarr_cache_take(ts_zarr_cache *cache, int64_t chunk, int64_t elements,
                                 int64_t most) {
    ts_zarr_slot *slot = free_slot(cache, most);
    if (slot)
        *slot = (ts_zarr_slot){chunk, elements, cache->read, .buffer = slot->buffer};
    return slot;
}

void ts_zarr_cache_free(ts_zarr_cache *cache) {
    for (int64_t s = 0; s < cache->count; s++) {
        free(cache->slots[s]->buffer.data);
        free(cache->slots[s]);
    }
    free(cache->slots);
}
