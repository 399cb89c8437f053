/* What a strip needs for one cell: the scores in shared memory, and the arithmetic. */
#pragma once

#include "cuda/runtime/common.cuh"

extern "C" {
#include "align/kernels.h"
}

/* The scores of A, C, G, T and N then lie in 25 different banks. */
enum { TS_STRIP_TABLE_PITCH = 37 };

/* Both tables have a last row of zeros, for the rows past a tile. */
static __shared__ int ts_strip_table[(TS_RESIDUES + 1) * TS_STRIP_TABLE_PITCH];

/* Each letter's scores against A, C, G and T, as bytes. */
static __shared__ int8_t ts_strip_bases[TS_RESIDUES + 1][4] __align__(4);

static __device__ int ts_strip_score(const ts_scoring *scoring, int query, int target) {
    return query == TS_RESIDUES ? 0
           : scoring->is_local  ? scoring->score[query][target]
                                : ts_lifted_score(scoring, query, target);
}

/* For the whole block, before its first strip. Says whether bytes hold those scores. */
static __device__ bool ts_strip_tabulate(const ts_scoring *scoring) {
    for (int at = threadIdx.x; at < (TS_RESIDUES + 1) * TS_RESIDUES; at += blockDim.x)
        ts_strip_table[at / TS_RESIDUES * TS_STRIP_TABLE_PITCH + at % TS_RESIDUES] =
            ts_strip_score(scoring, at / TS_RESIDUES, at % TS_RESIDUES);
    int query = min(threadIdx.x / 4, TS_RESIDUES),
        score = ts_strip_score(scoring, query, threadIdx.x % 4);
    if (threadIdx.x < sizeof ts_strip_bases)
        ts_strip_bases[query][threadIdx.x % 4] = (int8_t)score;
    return __syncthreads_and(score == (int8_t)score);
}

/* The DPX instructions, and their equivalents in 64 bits. */
static __device__ int ts_best_of(int a, int b, int c) {
    return __vimax3_s32(a, b, c);
}

static __device__ int ts_best_or_zero(int a, int b, int c) {
    return __vimax3_s32_relu(a, b, c);
}

static __device__ int ts_sum_or(int a, int b, int c) {
    return __viaddmax_s32(a, b, c);
}

static inline __device__ int64_t ts_best_of(int64_t a, int64_t b, int64_t c) {
    return ts_max(ts_max(a, b), c);
}

static inline __device__ int64_t ts_best_or_zero(int64_t a, int64_t b, int64_t c) {
    return ts_max(ts_best_of(a, b, c), 0);
}

static inline __device__ int64_t ts_sum_or(int64_t a, int b, int64_t c) {
    return ts_max(a + b, c);
}

/* Shifts in a 1 if the difference is negative. */
template <typename Value> static __device__ unsigned ts_push_sign(unsigned bits, Value difference) {
    return __funnelshift_l((unsigned)(difference >> (8 * sizeof(Value) - 32)), bits, 1);
}
