/* What the GPU peers share. */
#pragma once

#include <cuda_runtime.h>

#include "tests/bench/peer.h"

/* Takes the status of CUDA or of cuBLAS, where 0 is success. */
static inline void require(int status) {
    if (status != 0) {
        fprintf(stderr, "a CUDA call failed with status %d\n", status);
        exit(1);
    }
}

template <typename Real>
static __global__ void fill_normal(Real *to, int64_t count, int64_t first) {
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        to[i] = (Real)peer_normal(first + i);
}

template <typename Real> static Real *normal_array(int64_t count, int64_t seed) {
    Real *array;
    require(cudaMalloc(&array, count * sizeof(Real)));
    fill_normal<<<(unsigned)((count + 255) / 256), 256>>>(array, count, seed * count);
    require(cudaDeviceSynchronize());
    return array;
}

/* By events, so the peer is not charged for launching and waiting, as tessera is. */
template <typename Work> static void time_on_device(int repeat, Work work) {
    cudaEvent_t start, stop;
    require(cudaEventCreate(&start));
    require(cudaEventCreate(&stop));
    for (int run = 0; run <= repeat; run++) {
        float milliseconds;
        require(cudaEventRecord(start));
        work();
        require(cudaEventRecord(stop));
        require(cudaEventSynchronize(stop));
        require(cudaEventElapsedTime(&milliseconds, start, stop));
        if (run > 0)
            printf("%.9f\n", milliseconds / 1e3);
    }
}
