/* The dense solvers' calls of cuBLAS and cuSOLVER, which load on first use. */
#include <cublas_v2.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/linalg/dense.cuh"

extern "C" {
#include "linalg/kernels.h"
}

/* The functions have one form for all four types, which here take their elements untyped. So
 * building needs no header of cuSOLVER. */
struct routines {
    int (*gemm)(void *, cublasOperation_t, cublasOperation_t, int m, int n, int k,
                const void *alpha, const void *a, int, const void *b, int, const void *beta,
                void *c, int);
    int (*trsm)(void *, cublasSideMode_t, cublasFillMode_t, cublasOperation_t, cublasDiagType_t,
                int m, int n, const void *alpha, const void *a, int, void *b, int);
    int (*trsv)(void *, cublasFillMode_t, cublasOperation_t, cublasDiagType_t, int n, const void *a,
                int, void *x, int);
    int (*getrf)(void *, int m, int n, void *a, int, void *work, int *pivots, int *info);
    int (*potrf)(void *, cublasFillMode_t, int n, void *a, int, void *work, int elements,
                 int *info);
    int (*geqrf)(void *, int m, int n, void *a, int, void *taus, void *work, int elements,
                 int *info);
    int (*getrf_size)(void *, int m, int n, void *a, int, int *elements);
    int (*potrf_size)(void *, cublasFillMode_t, int n, void *a, int, int *elements);
    int (*geqrf_size)(void *, int m, int n, void *a, int, int *elements);
};

/* Filled once for the process. */
static struct {
    char failure[TS_MESSAGE_SIZE];
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*set_stream)(void *handle, cudaStream_t stream);
    routines of_type[4];
} libraries;

static const routines &routines_for(ts_dtype dtype) {
    return libraries.of_type[2 * ts_dtype_is_complex(dtype) + !ts_real_is_single(dtype)];
}

static void require(int status, const char *call) {
    if (status != 0)
        ts_abort(TS_FAILED, "%s failed with status %d", call, status);
}

template <typename Function>
static bool bind_typed(void *library, const char *format, int type, Function *function) {
    char name[64];
    snprintf(name, sizeof name, format, "SDCZ"[type]);
    return ts_cuda_bind(library, name, function);
}

/* cuSOLVER's major version is one behind that of cuBLAS. */
static bool load_libraries(void) {
    char names[2][32];
    snprintf(names[0], sizeof names[0], "libcublas.so.%d", CUBLAS_VER_MAJOR);
    snprintf(names[1], sizeof names[1], "libcusolver.so.%d", (int)ts_max(CUBLAS_VER_MAJOR - 1, 11));
    void *blas = dlopen(names[0], RTLD_LAZY | RTLD_LOCAL),
         *solver = blas ? dlopen(names[1], RTLD_LAZY | RTLD_LOCAL) : NULL;
    bool has_all = solver && ts_cuda_bind(solver, "cusolverDnCreate", &libraries.create) &&
                   ts_cuda_bind(solver, "cusolverDnDestroy", &libraries.destroy) &&
                   ts_cuda_bind(solver, "cusolverDnSetStream", &libraries.set_stream);
    for (int type = 0; has_all && type < 4; type++) {
        routines &own = libraries.of_type[type];
        has_all = bind_typed(blas, "cublas%cgemm_v2", type, &own.gemm) &&
                  bind_typed(blas, "cublas%ctrsm_v2", type, &own.trsm) &&
                  bind_typed(blas, "cublas%ctrsv_v2", type, &own.trsv) &&
                  bind_typed(solver, "cusolverDn%cgetrf", type, &own.getrf) &&
                  bind_typed(solver, "cusolverDn%cpotrf", type, &own.potrf) &&
                  bind_typed(solver, "cusolverDn%cgeqrf", type, &own.geqrf) &&
                  bind_typed(solver, "cusolverDn%cgetrf_bufferSize", type, &own.getrf_size) &&
                  bind_typed(solver, "cusolverDn%cpotrf_bufferSize", type, &own.potrf_size) &&
                  bind_typed(solver, "cusolverDn%cgeqrf_bufferSize", type, &own.geqrf_size);
    }
    if (!has_all)
        snprintf(libraries.failure, sizeof libraries.failure, "%s", dlerror());
    return has_all;
}

static void free_handle(void *handle) {
    require(libraries.destroy(handle), "cusolverDnDestroy");
}

static ts_status load(ts_device *device) {
    ts_status status = ts_cuda_product.load(device);
    if (status || device->lapack)
        return status;
    static const bool is_loaded = load_libraries();
    if (!is_loaded)
        return ts_fail(TS_FAILED,
                       "cannot load cuSOLVER (%s); load the CUDA module, or add its lib folder to "
                       "LD_LIBRARY_PATH",
                       libraries.failure);
    if (int failure = libraries.create(&device->lapack))
        return ts_fail(TS_FAILED, "cannot start cuSOLVER: status %d", failure);
    device->free_lapack = free_handle;
    require(libraries.set_stream(device->lapack, ts_cuda_stream(device->compute)),
            "cusolverDnSetStream");
    return TS_OK;
}

/* The modular product gains only on wide blocks, and only in a large matrix. cuSOLVER's QR is slow
 * on those, and a tall matrix needs many blocks for its ranks. */
static int64_t block(int64_t rows, int64_t columns) {
    if (rows > columns)
        return ts_min(ts_round_up(ts_ceil_div(columns, 8), 32), 512);
    return columns <= TS_WIDEST_BLOCK ? TS_WIDEST_BLOCK : 4096;
}

enum { INFO_BYTES = 256, SHORT_PANEL = 8192, WIDEST_OF_TALL = 512 };

/* cuSOLVER is the faster on short panels. Very tall ones have too many rows for our kernel. */
static int64_t widest_lu(ts_dtype dtype, int64_t rows) {
    if (rows <= SHORT_PANEL)
        return SHORT_PANEL;
    int64_t widest = ts_cuda_widest_pivoting(dtype, rows);
    return widest ? widest : (int64_t)WIDEST_OF_TALL;
}

static void reserve(ts_dense_work *work, ts_dtype dtype, int64_t rows, int64_t columns) {
    const routines &own = routines_for(dtype);
    void *handle = work->device->lapack;
    int m = (int)rows, n = (int)columns, sizes[3];
    int shorter = (int)ts_min(m, SHORT_PANEL), of_tall;
    require(own.getrf_size(handle, shorter, (int)ts_min(n, shorter), NULL, shorter, &sizes[0]),
            "getrf_bufferSize");
    require(own.getrf_size(handle, m, (int)ts_min(n, WIDEST_OF_TALL), NULL, m, &of_tall),
            "getrf_bufferSize");
    sizes[0] = (int)ts_max(sizes[0], of_tall);
    require(own.potrf_size(handle, CUBLAS_FILL_MODE_LOWER, n, NULL, m, &sizes[1]),
            "potrf_bufferSize");
    require(own.geqrf_size(handle, m, n, NULL, m, &sizes[2]), "geqrf_bufferSize");
    enum { SPARE_BYTES = 4 << 20 }; /* a smaller panel may take another of the library's paths */
    work->scratch_bytes = TS_PIVOTING_BYTES + INFO_BYTES + SPARE_BYTES +
                          ts_max(sizes[0], ts_max(sizes[1], sizes[2])) * ts_dtype_size(dtype);
    work->residue_bytes = ts_cuda_residue_bytes(work->device, dtype, rows, columns);
}

static int *info_of(const ts_dense_work *work) {
    return (int *)((char *)work->scratch + TS_PIVOTING_BYTES);
}

static void *workspace(const ts_dense_work *work, ts_dtype dtype, int elements) {
    if (TS_PIVOTING_BYTES + INFO_BYTES + elements * ts_dtype_size(dtype) > work->scratch_bytes)
        ts_abort(TS_FAILED, "cuSOLVER wants more workspace for a panel than for the largest one");
    return (char *)info_of(work) + INFO_BYTES;
}

static cublasOperation_t operation_of(ts_form form) {
    return form == TS_AS_IS ? CUBLAS_OP_N : form == TS_TRANSPOSED ? CUBLAS_OP_T : CUBLAS_OP_C;
}

static void multiply(const ts_dense_work *work, const ts_dense_product *job) {
    const ts_dense &a = job->a, &b = job->b, &c = job->c;
    ts_c128 alpha = ts_dense_scalar(job->overwrites ? 1 : -1, c.dtype),
            beta = ts_dense_scalar(!job->overwrites, c.dtype);
    require(routines_for(c.dtype).gemm(
                work->device->blas, operation_of(job->form_a), operation_of(job->form_b),
                (int)c.rows, (int)c.columns, (int)(job->form_a == TS_AS_IS ? a.columns : a.rows),
                &alpha, a.data, (int)a.pitch, b.data, (int)b.pitch, &beta, c.data, (int)c.pitch),
            "cuBLAS's gemm");
}

static void divide_at_once(const ts_dense_work *work, const ts_dense_division *job) {
    const ts_dense &a = job->a, &b = job->b;
    const routines &own = routines_for(b.dtype);
    ts_c128 one = ts_dense_scalar(1, b.dtype);
    cublasFillMode_t triangle =
        job->triangle == TS_UPPER ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
    cublasDiagType_t diagonal =
        job->triangle == TS_UNIT_LOWER ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
    if (b.columns == 1 && !job->from_right)
        require(own.trsv(work->device->blas, triangle, operation_of(job->form), diagonal,
                         (int)b.rows, a.data, (int)a.pitch, b.data, 1),
                "cuBLAS's trsv");
    else
        require(own.trsm(work->device->blas, job->from_right ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT,
                         triangle, operation_of(job->form), diagonal, (int)b.rows, (int)b.columns,
                         &one, a.data, (int)a.pitch, b.data, (int)b.pitch),
                "cuBLAS's trsm");
}

/* LU's division is faster as products, down to small triangles. */
static void divide(const ts_dense_work *work, const ts_dense_division *job) {
    enum { SMALL = 512 };
    int64_t n = job->a.rows;
    if (n <= SMALL || job->triangle != TS_UNIT_LOWER || job->form != TS_AS_IS || job->from_right ||
        job->b.columns == 1) {
        divide_at_once(work, job);
        return;
    }
    ts_range halves[] = {{0, ts_round_up(n / 2, SMALL)},
                         ts_range_between(ts_round_up(n / 2, SMALL), n)};
    ts_dense_division parts[] = {*job, *job};
    for (int half = 0; half < 2; half++) {
        parts[half].a = ts_dense_part(&job->a, halves[half], halves[half]);
        parts[half].b = ts_dense_rows(&job->b, halves[half]);
    }
    ts_dense_product between = {parts[1].b, ts_dense_part(&job->a, halves[1], halves[0]),
                                parts[0].b, TS_AS_IS,
                                TS_AS_IS,   false};
    divide(work, &parts[0]);
    multiply(work, &between);
    divide(work, &parts[1]);
}

static void factor_lu(const ts_dense_work *work, const ts_dense *panel, int32_t *pivots,
                      int64_t first) {
    if (panel->columns <= ts_cuda_widest_pivoting(panel->dtype, panel->rows)) {
        ts_cuda_pivot(work, panel, pivots, first);
        return;
    }
    const routines &own = routines_for(panel->dtype);
    int m = (int)panel->rows, n = (int)panel->columns, pitch = (int)panel->pitch, elements;
    require(own.getrf_size(work->device->lapack, m, n, panel->data, pitch, &elements),
            "getrf_bufferSize");
    require(own.getrf(work->device->lapack, m, n, panel->data, pitch,
                      workspace(work, panel->dtype, elements), pivots, info_of(work)),
            "cuSOLVER's getrf");
    ts_cuda_renumber_pivots(work, panel, pivots, first);
}

static void factor_cholesky(const ts_dense_work *work, const ts_dense *square) {
    const routines &own = routines_for(square->dtype);
    int n = (int)square->rows, pitch = (int)square->pitch, elements;
    require(own.potrf_size(work->device->lapack, CUBLAS_FILL_MODE_LOWER, n, square->data, pitch,
                           &elements),
            "potrf_bufferSize");
    require(own.potrf(work->device->lapack, CUBLAS_FILL_MODE_LOWER, n, square->data, pitch,
                      workspace(work, square->dtype, elements), elements, info_of(work)),
            "cuSOLVER's potrf");
    ts_dense_change marking = {
        TS_MARK_FAILURE, ts_dense_part(square, {0, 1}, {0, 1}), {}, NULL, NULL, NULL,
        info_of(work)};
    ts_cuda_change_dense(work, &marking);
}

static void factor_qr(const ts_dense_work *work, const ts_dense *panel, void *taus) {
    const routines &own = routines_for(panel->dtype);
    int m = (int)panel->rows, n = (int)panel->columns, pitch = (int)panel->pitch, elements;
    require(own.geqrf_size(work->device->lapack, m, n, panel->data, pitch, &elements),
            "geqrf_bufferSize");
    require(own.geqrf(work->device->lapack, m, n, panel->data, pitch, taus,
                      workspace(work, panel->dtype, elements), elements, info_of(work)),
            "cuSOLVER's geqrf");
}

const ts_dense_kernels ts_cuda_dense = {load,
                                        block,
                                        reserve,
                                        multiply,
                                        divide,
                                        ts_cuda_survey_dense,
                                        ts_cuda_change_dense,
                                        ts_cuda_swap_rows,
                                        widest_lu,
                                        factor_lu,
                                        factor_cholesky,
                                        factor_qr,
                                        ts_cuda_cut_panel,
                                        ts_cuda_multiply_cut};
