/* What the GPU back end's files share. */
#pragma once

#include <cuda_runtime.h>
#include <dlfcn.h>
#include <math.h>
#include <string.h>

extern "C" {
#include "runtime/backend.h"

#define TS_CUDA_FAMILY(family) extern const struct ts_##family##_kernels ts_cuda_##family;
TS_KERNEL_FAMILIES(TS_CUDA_FAMILY)

extern const ts_nccl_library ts_cuda_nccl;
}

/* Aborts the job if a CUDA call failed. */
void ts_cuda_require(cudaError_t error, const char *doing);

/* The back end's `clear`. */
void ts_cuda_clear(ts_queue *queue, void *buffer, int64_t bytes);

/* Each gives the library's version as text, or NULL if it has not been loaded. */
const char *ts_cuda_blas_version(void);
const char *ts_cuda_nccl_version(void);

/* Finds a function of a library that dlopen has loaded. */
template <typename Function>
static bool ts_cuda_bind(void *library, const char *name, Function *function) {
    *function = (Function)dlsym(library, name);
    return *function != NULL;
}

static inline cudaStream_t ts_cuda_stream(ts_queue *queue) {
    return (cudaStream_t)queue;
}

enum { TS_CUDA_BLOCK = 256, TS_CUDA_WARP = 32 };
static constexpr unsigned TS_CUDA_ALL_LANES = ~0U;

/* Of the open card: those that a long kernel may fill, and those that it leaves for transfers. */
int ts_cuda_multiprocessors(void);
int ts_cuda_spared_multiprocessors(void);

/* The most that a launch is given. A kernel with more work strides over it. */
enum { TS_CUDA_MOST_BLOCKS = 1 << 30 };

/* Of TS_CUDA_BLOCK threads, for `items`. */
static inline unsigned ts_cuda_blocks(int64_t items) {
    return (unsigned)ts_min(ts_ceil_div(items, TS_CUDA_BLOCK), TS_CUDA_MOST_BLOCKS);
}

/* The shape of a launch. Only the first axis of a grid may pass 65,535 blocks. */
struct ts_cuda_grid {
    dim3 blocks;
    int threads = TS_CUDA_BLOCK;
    int shared_bytes = 0; /* beside those that the kernel declares */
};

/* `doing` completes the message "CUDA failed while". */
template <typename... Parameters, typename... Arguments>
static void ts_cuda_launch(void (*kernel)(Parameters...), ts_cuda_grid grid, ts_queue *queue,
                           const char *doing, const Arguments &...arguments) {
    if (grid.shared_bytes) /* a kernel gets more than 48 KiB only if it asks */
        ts_cuda_require(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                             grid.shared_bytes),
                        doing);
    kernel<<<grid.blocks, grid.threads, grid.shared_bytes, ts_cuda_stream(queue)>>>(arguments...);
    ts_cuda_require(cudaGetLastError(), doing);
}

/* Launches a thread for each of `items`, up to 2^38, if there are any. */
template <typename... Parameters, typename... Arguments>
static void ts_cuda_launch_each(void (*kernel)(Parameters...), int64_t items, ts_queue *queue,
                                const char *doing, const Arguments &...arguments) {
    if (items > 0)
        ts_cuda_launch(kernel, {ts_cuda_blocks(items)}, queue, doing, arguments...);
}

/* The instance for a type of floats of a template <typename Real, int PARTS, ...>. */
#define TS_CUDA_FOR_DTYPE(dtype, name, ...)                                                        \
    (ts_dtype_is_complex(dtype) ? (ts_real_is_single(dtype) ? name<float, 2, ##__VA_ARGS__>        \
                                                            : name<double, 2, ##__VA_ARGS__>)      \
                                : (ts_real_is_single(dtype) ? name<float, 1, ##__VA_ARGS__>        \
                                                            : name<double, 1, ##__VA_ARGS__>))

/* So many elements, moved by the widest accesses that they allow: by default one of 16 bytes. */
template <typename Element, int COUNT = 16 / sizeof(Element)>
struct alignas(COUNT * sizeof(Element) < 16 ? COUNT * sizeof(Element) : 16) ts_packet {
    static constexpr int WIDTH = COUNT;
    Element at[COUNT];
};

static inline __device__ int64_t ts_cuda_thread(void) {
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

static inline __device__ int64_t ts_cuda_threads(void) {
    return (int64_t)gridDim.x * blockDim.x;
}

/* For all the lanes of a warp, which all get the sum. */
static inline __device__ int ts_cuda_warp_sum(int own) {
    for (int distance = TS_CUDA_WARP / 2; distance > 0; distance /= 2)
        own += __shfl_xor_sync(TS_CUDA_ALL_LANES, own, distance);
    return own;
}
