/* Matrix products by cuBLAS. The library loads on first use: it costs a rank 150 MB, and commands
 * that do not multiply should run on a node without it. */
#include <cublas_v2.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/linalg/matrix_copy.cuh"

extern "C" {
#include "arrays/kernels.h"
#include "linalg/kernels.h"
#include "runtime/current.h"
#include "runtime/system.h"
}

/* Filled once for the process. */
static struct {
    char version[48], failure[TS_MESSAGE_SIZE];
    decltype(&cublasCreate_v2) create;
    decltype(&cublasDestroy_v2) destroy;
    decltype(&cublasGetProperty) get_property;
    decltype(&cublasSetMathMode) set_math_mode;
    decltype(&cublasGetStatusString) describe;
    decltype(&cublasSetStream_v2) set_stream;
    decltype(&cublasSgemm_v2) sgemm;
    decltype(&cublasDgemm_v2) dgemm;
    decltype(&cublasCgemm_v2) cgemm;
    decltype(&cublasZgemm_v2) zgemm;
} blas;

static void require_blas(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS)
        ts_abort(TS_FAILED, "cuBLAS failed: %s", blas.describe(status));
}

/* These variables make cuBLAS round f32 operands to TF32's 10 bits, or emulate a product with as
 * few bits as they say. A library may not unset them. */
static bool environment_lowers_precision(void) {
    static const char *const names[] = {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                                        "CUBLAS_EMULATE_DOUBLE_PRECISION"};
    for (const char *name : names)
        if (getenv(name) && strcmp(getenv(name), "0") != 0)
            return true;
    return false;
}

/* Loading and starting cuBLAS touch tens of megabytes of kernels that a run will never use. */
static void trim(void) {
    if (ts_current()->options.trim_libraries)
        ts_system_trim_libraries("libcublas");
}

static bool load_library(void) {
    char name[32];
    snprintf(name, sizeof name, "libcublas.so.%d", CUBLAS_VER_MAJOR);
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (!library || !ts_cuda_bind(library, "cublasCreate_v2", &blas.create) ||
        !ts_cuda_bind(library, "cublasDestroy_v2", &blas.destroy) ||
        !ts_cuda_bind(library, "cublasGetProperty", &blas.get_property) ||
        !ts_cuda_bind(library, "cublasSetMathMode", &blas.set_math_mode) ||
        !ts_cuda_bind(library, "cublasGetStatusString", &blas.describe) ||
        !ts_cuda_bind(library, "cublasSetStream_v2", &blas.set_stream) ||
        !ts_cuda_bind(library, "cublasSgemm_v2", &blas.sgemm) ||
        !ts_cuda_bind(library, "cublasDgemm_v2", &blas.dgemm) ||
        !ts_cuda_bind(library, "cublasCgemm_v2", &blas.cgemm) ||
        !ts_cuda_bind(library, "cublasZgemm_v2", &blas.zgemm)) {
        snprintf(blas.failure, sizeof blas.failure, "%s", dlerror());
        return false;
    }
    int major, minor, patch;
    require_blas(blas.get_property(MAJOR_VERSION, &major));
    require_blas(blas.get_property(MINOR_VERSION, &minor));
    require_blas(blas.get_property(PATCH_LEVEL, &patch));
    snprintf(blas.version, sizeof blas.version, "%d.%d.%d", major, minor, patch);
    trim();
    return true;
}

static void free_handle(void *handle) {
    require_blas(blas.destroy((cublasHandle_t)handle));
}

static ts_status load(ts_device *device) {
    static const bool is_loaded = load_library();
    if (!is_loaded)
        return ts_fail(TS_FAILED,
                       "cannot load cuBLAS (%s); load the CUDA module, or add its lib folder to "
                       "LD_LIBRARY_PATH",
                       blas.failure);
    if (device->blas)
        return TS_OK;
    cublasHandle_t handle;
    cublasStatus_t status = blas.create(&handle);
    if (status != CUBLAS_STATUS_SUCCESS)
        return ts_fail(TS_FAILED, "cannot start cuBLAS: %s", blas.describe(status));
    trim();
    require_blas(blas.set_stream(handle, ts_cuda_stream(device->compute)));
    if (environment_lowers_precision())
        require_blas(blas.set_math_mode(handle, CUBLAS_PEDANTIC_MATH));
    device->blas = handle;
    device->free_blas = free_handle;
    return TS_OK;
}

const char *ts_cuda_blas_version(void) {
    return *blas.version ? blas.version : NULL;
}

/* cuBLAS is column-major, so it is asked for the transpose: C' = B' A'. */
template <typename Element, typename Gemm>
static void multiply(Gemm gemm, Element one, const ts_accumulator *sum, const ts_view *a_view,
                     const ts_view *b_view, ts_strip strip) {
    static const cublasOperation_t forms[] = {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C};
    ts_blas_matrix a = ts_blas_matrix_of(sum, a_view, TS_SIDE_A, strip.rows.start);
    ts_blas_matrix b = ts_blas_matrix_of(sum, b_view, TS_SIDE_B, strip.columns.start);
    Element beta = sum->depth > 0 ? one : Element{};
    require_blas(
        gemm((cublasHandle_t)sum->state, forms[b.form], forms[a.form], (int)strip.columns.count,
             (int)strip.rows.count, (int)a_view->box.range[1].count, &one, (const Element *)b.data,
             b.pitch, (const Element *)a.data, a.pitch, &beta,
             (Element *)sum->c + strip.rows.start * sum->n + strip.columns.start, (int)sum->n));
}

/* Lower strips waste less of a triangle's work, but each must still fill the card. */
static int64_t strip_height(const ts_accumulator *sum, int64_t depth) {
    enum { STRIPS = 16, BLAS_TILE = 128 };
    const int64_t least_work = (int64_t)1 << 32;
    if (!sum->triangle.period)
        return sum->m;
    return ts_round_up(
        ts_max(sum->triangle.period / STRIPS, ts_ceil_div(least_work, sum->n * depth)), BLAS_TILE);
}

/* The handle has the compute queue already. */
static void accumulate(ts_queue *, ts_accumulator *sum, const ts_view *a, const ts_view *b) {
    int64_t depth = a->box.range[1].count, height = strip_height(sum, depth);
    TS_EACH_STRIP (strip, sum->triangle, sum->m, sum->n, height) {
        if (sum->dtype == TS_F32)
            multiply(blas.sgemm, 1.0F, sum, a, b, strip);
        else if (sum->dtype == TS_F64)
            multiply(blas.dgemm, 1.0, sum, a, b, strip);
        else if (sum->dtype == TS_C64)
            multiply(blas.cgemm, cuComplex{1, 0}, sum, a, b, strip);
        else
            multiply(blas.zgemm, cuDoubleComplex{1, 0}, sum, a, b, strip);
    }
    sum->depth += depth;
}

static void merge(ts_queue *queue, const ts_accumulator *sum, const void *other) {
    ts_linear adding = {TS_LINEAR_ADD, sum->dtype, {}, {}, sum->m * sum->n, sum->c, other, sum->c};
    ts_cuda_elementwise.linear(queue, &adding);
}

static void finish(ts_queue *queue, ts_accumulator *sum) {
    if (sum->depth == 0)
        ts_cuda_clear(queue, sum->c, sum->m * sum->n * ts_dtype_size(sum->dtype));
}

const ts_product_kernels ts_cuda_product = {
    .panel_depth = 2048,
    .load = load,
    .blas = {accumulate, merge, finish},
    .copy = ts_cuda_copy_matrix,
};
