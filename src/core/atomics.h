/* Atomic operations, for the host and the GPU. */
#pragma once

#include "core/box.h"

/* NOLINTBEGIN(readability-non-const-parameter): the built-in functions write there. */

/* This and the next return the value from before. */
TS_SHARED int32_t ts_atomic_add(int32_t *count, int32_t more) {
#ifdef __CUDA_ARCH__
    return atomicAdd(count, more);
#else
    return __atomic_fetch_add(count, more, __ATOMIC_RELAXED);
#endif
}

/* It also hands over what the caller has written to the next one. */
TS_SHARED int32_t ts_atomic_exchange(int32_t *place, int32_t value) {
#ifdef __CUDA_ARCH__
    __threadfence();
    int32_t before = atomicExch(place, value);
    __threadfence();
    return before;
#else
    return __atomic_exchange_n(place, value, __ATOMIC_ACQ_REL);
#endif
}

TS_SHARED void ts_atomic_tally(int64_t *count, int64_t more) {
#ifdef __CUDA_ARCH__
    atomicAdd((unsigned long long *)count, (unsigned long long)more);
#else
    __atomic_fetch_add(count, more, __ATOMIC_RELAXED);
#endif
}

/* Raises a maximum. */
TS_SHARED void ts_atomic_raise(int64_t *most, int64_t own) {
#ifdef __CUDA_ARCH__
    if (own > *(volatile int64_t *)most)
        atomicMax((long long *)most, (long long)own);
#else
    int64_t seen = __atomic_load_n(most, __ATOMIC_RELAXED);
    while (own > seen &&
           !__atomic_compare_exchange_n(most, &seen, own, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
#endif
}

/* Stores the value if the place holds 0, and returns what it held. */
TS_SHARED uint64_t ts_atomic_claim(uint64_t *place, uint64_t value) {
#ifdef __CUDA_ARCH__
    uint64_t held = *(volatile uint64_t *)place;
    return held ? held : atomicCAS((unsigned long long *)place, 0, value);
#else
    uint64_t held = __atomic_load_n(place, __ATOMIC_RELAXED);
    if (!held)
        __atomic_compare_exchange_n(place, &held, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return held;
#endif
}

/* NOLINTEND(readability-non-const-parameter) */
