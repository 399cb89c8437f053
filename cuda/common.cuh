/* What the GPU back end's files share. */
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <string.h>

extern "C" {
#include "kernels/alignment.h"
#include "kernels/arithmetic.h"
#include "kernels/elementwise.h"
#include "kernels/fold.h"
#include "kernels/generator.h"
#include "kernels/gravity.h"
#include "kernels/hermite.h"
#include "kernels/image.h"
#include "kernels/jacobi.h"
#include "kernels/modular.h"
#include "kernels/multigrid.h"
#include "kernels/product.h"
#include "kernels/spiral.h"
#include "kernels/survey.h"

extern const ts_generator_kernels ts_cuda_generator;
extern const ts_elementwise_kernels ts_cuda_elementwise;
extern const ts_fold_kernels ts_cuda_fold;
extern const ts_product_kernels ts_cuda_product;
extern const ts_modular_kernels ts_cuda_modular;
extern const ts_survey_kernels ts_cuda_survey;
extern const ts_jacobi_kernels ts_cuda_jacobi;
extern const ts_multigrid_kernels ts_cuda_multigrid;
extern const ts_gravity_kernels ts_cuda_gravity;
extern const ts_hermite_kernels ts_cuda_hermite;
extern const ts_image_kernels ts_cuda_image;
extern const ts_spiral_kernels ts_cuda_spiral;
extern const ts_alignment_kernels ts_cuda_alignment;
extern const ts_arithmetic_kernels ts_cuda_arithmetic;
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
