/* The statistics of vectors, for the guard. Where a vector is contiguous, a warp takes a segment of
 * it; otherwise each lane takes a vector of its own. */
#include "cuda/linalg/modular.cuh"

enum { ENTRIES_OF_THREAD = 128 };

/* Merges a statistic over the lanes that share a vector, and into device memory. */
template <bool ADDS> static __device__ void merge(int64_t *into, int64_t own, int lanes) {
    for (int apart = 1; apart < lanes; apart *= 2) {
        int64_t other = __shfl_xor_sync(TS_CUDA_ALL_LANES, own, apart);
        own = ADDS ? own + other : ts_max(own, other);
    }
    if (threadIdx.x % lanes == 0 && ADDS)
        atomicAdd((unsigned long long *)into, own);
    else if (threadIdx.x % lanes == 0)
        atomicMax((unsigned long long *)into, own);
}

template <typename Real, int PARTS, bool SUMS>
static __global__ void measure(const ts_vectors vectors, int bits, ts_vector_stats *stats,
                               int lanes, int64_t stretches) {
    int64_t task = ts_cuda_thread() / lanes;
    int64_t vector = lanes == 1 ? task % vectors.count : task / stretches;
    int64_t stretch = lanes == 1 ? task / vectors.count : task % stretches;
    if (task >= vectors.count * stretches || (SUMS && !ts_vector_stats_are_finite(&stats[vector])))
        return;
    int64_t start = stretch * ENTRIES_OF_THREAD * lanes + threadIdx.x % lanes;
    int count = (int)ts_min(ts_ceil_div(vectors.depth - start, lanes), ENTRIES_OF_THREAD);
    const Real *from = (const Real *)vectors.data +
                       PARTS * (vector * vectors.vector_stride + start * vectors.depth_stride);
    int64_t stride = PARTS * lanes * vectors.depth_stride;
    ts_power power = ts_power_make(SUMS ? ts_vector_exponent(&stats[vector], bits, PARTS == 2) : 0);
    ts_vector_stats own = {};
    int nonzeros = 0, first = ENTRIES_OF_THREAD, last = 0;
#pragma unroll 16
    for (int index = 0; index < count; index++) {
        ts_c128 entry = ts_load_entry<Real, PARTS>(from + index * stride);
        if (SUMS) {
            ts_vector_take_sums(&own, power, bits, entry, PARTS == 2);
            continue;
        }
        ts_vector_take_extremes(&own, entry.real);
        if (PARTS == 2)
            ts_vector_take_extremes(&own, entry.imag);
        if (entry.real != 0 || entry.imag != 0) {
            nonzeros++;
            first = min(first, index);
            last = index;
        }
    }
    if (SUMS) { /* a thread's sums fit 32 bits, bar the squares, and then take fewer instructions */
        merge<true>(&stats[vector].sum, (uint32_t)own.sum, lanes);
        merge<true>(&stats[vector].squares, own.squares, lanes);
        merge<true>(&stats[vector].present, (uint32_t)own.present, lanes);
        merge<true>(&stats[vector].shortfall, (uint32_t)own.shortfall, lanes);
    } else {
        merge<false>(&stats[vector].largest, own.largest, lanes);
        merge<false>(&stats[vector].fineness, own.fineness, lanes);
        merge<true>(&stats[vector].nonzeros, nonzeros, lanes);
        start += vectors.first;
        merge<false>(&stats[vector].lead, nonzeros ? TS_MAX_ELEMENTS - start - first * lanes : 0,
                     lanes);
        merge<false>(&stats[vector].end, nonzeros ? start + last * lanes + 1 : 0, lanes);
    }
}

void ts_cuda_measure_vectors(ts_queue *queue, const ts_vectors *vectors, int bits,
                             ts_vector_stats *stats) {
    int lanes = vectors->depth_stride == 1 && vectors->depth >= TS_CUDA_WARP ? TS_CUDA_WARP : 1;
    int64_t stretches = ts_ceil_div(vectors->depth, ENTRIES_OF_THREAD * lanes);
    auto kernel = bits ? TS_CUDA_FOR_DTYPE(vectors->dtype, measure, true)
                       : TS_CUDA_FOR_DTYPE(vectors->dtype, measure, false);
    ts_cuda_launch_each(kernel, vectors->count * stretches * lanes, queue, "measuring a factor",
                        *vectors, bits, stats, lanes, stretches);
}
