/* What the GPU back end's files share. */
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <string.h>

extern "C" {
#include "kernels/backend.h"

#define TS_CUDA_FAMILY(family) extern const struct ts_##family##_kernels ts_cuda_##family;
TS_KERNEL_FAMILIES(TS_CUDA_FAMILY)
}

/* Aborts the job if a CUDA call failed. After a launch, pass cudaGetLastError(). */
void ts_cuda_require(cudaError_t error, const char *doing);

/* The version of cuBLAS as text, or NULL if it has not been loaded. */
const char *ts_cuda_blas_version(void);
void ts_cuda_blas_close(void);

static inline cudaStream_t ts_cuda_stream(ts_queue *queue) {
    return (cudaStream_t)queue;
}

enum { TS_CUDA_BLOCK = 256, TS_CUDA_WARP = 32 };
static constexpr unsigned TS_CUDA_ALL_LANES = ~0U;

/* Of the open card. */
int ts_cuda_multiprocessors(void);

/* Blocks for a grid-stride loop over `items`. */
static inline unsigned ts_cuda_blocks(int64_t items) {
    return (unsigned)ts_min(ts_ceil_div(items, TS_CUDA_BLOCK), 1 << 30);
}

/* Launches a thread for each of `items`, up to 2^38, if there are any. */
template <typename... Parameters, typename... Arguments>
static void ts_cuda_launch_each(void (*kernel)(Parameters...), int64_t items, ts_queue *queue,
                                const char *doing, const Arguments &...arguments) {
    if (items == 0)
        return;
    kernel<<<ts_cuda_blocks(items), TS_CUDA_BLOCK, 0, ts_cuda_stream(queue)>>>(arguments...);
    ts_cuda_require(cudaGetLastError(), doing);
}

static inline __device__ int64_t ts_cuda_thread(void) {
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

static inline __device__ int64_t ts_cuda_threads(void) {
    return (int64_t)gridDim.x * blockDim.x;
}
