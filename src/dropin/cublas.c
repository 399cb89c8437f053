/* The gemm calls of cuBLAS. Its types and constants are restated, so that this builds without it.
 */
#include <stdlib.h>
#include <string.h>

#include "dropin/devices.h"
#include "dropin/driver.h"
#include "dropin/gemm.h"
#include "dropin/originals.h"

enum { SUCCESS, POINTERS_ON_DEVICE = 1 };
enum { R_32F = 0, R_64F = 1, C_32F = 4, C_64F = 5 };
enum { COMPUTE_32F = 68, COMPUTE_32F_PEDANTIC, COMPUTE_64F, COMPUTE_64F_PEDANTIC };
enum { COMPUTE_32F_FAST_16F = 74, COMPUTE_32F_FAST_16BF, COMPUTE_32F_FAST_TF32 = 77 };
enum { ALGORITHM_DEFAULT = -1, ALGORITHM_DEFAULT_TENSOR_OP = 99 };
enum { MATH_DEFAULT = 0, MATH_TENSOR_OP = 1, MATH_TF32 = 3, MATH_KIND = 15 };

/* No smaller product gains, so those are passed on without loading the library. */
static const double LEAST_FLOPS = 1e11;

/* Bytes a second at which a matrix is allocated and copied, if the library cannot use it in place.
 */
static const double COPY_RATE = 4e11;

typedef struct {
    void *stream;
    int pointer_mode, math_mode;
} handle_state;

/* Asks the same copy of cuBLAS that `original` is from. */
static bool read_handle(void *handle, const void *original, handle_state *state) {
    static _Thread_local struct {
        const void *original;
        int (*stream)(void *, void **), (*pointer_mode)(void *, int *), (*math_mode)(void *, int *);
    } get;
    if (get.original != original)
        get.original =
            TS_FIND_BESIDE(get.stream, "cublasGetStream_v2", original) &&
                    TS_FIND_BESIDE(get.pointer_mode, "cublasGetPointerMode_v2", original) &&
                    TS_FIND_BESIDE(get.math_mode, "cublasGetMathMode", original)
                ? original
                : NULL;
    return get.original && !get.stream(handle, &state->stream) &&
           !get.pointer_mode(handle, &state->pointer_mode) &&
           !get.math_mode(handle, &state->math_mode);
}

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && strcmp(value, "0") != 0;
}

/* A lower precision would be faster than the modular product, and a pedantic mode asks for plain
 * arithmetic. TF32 has no effect on double precision. */
static bool has_default_math(ts_dtype dtype, int math_mode) {
    int kind = math_mode & MATH_KIND;
    if (ts_real_is_single(dtype))
        return kind == MATH_DEFAULT && !is_set("NVIDIA_TF32_OVERRIDE") &&
               !is_set("CUBLAS_EMULATE_SINGLE_PRECISION");
    return (kind == MATH_DEFAULT || kind == MATH_TENSOR_OP || kind == MATH_TF32) &&
           !is_set("CUBLAS_EMULATE_DOUBLE_PRECISION");
}

/* `adds` says that C is, or may be, read too. */
static ts_call_fate forecast(ts_context *context, const ts_gemm *gemm, bool adds) {
    ts_matmul_times times;
    if (ts_library.matmul_forecast(context, gemm->dtype, gemm->n, gemm->k, gemm->m, &times))
        return ts_call_refuse(ts_library.last_error());
    double copied = adds ? 2 * ts_gemm_bytes(gemm, TS_C) : 0;
    for (int matrix = 0; matrix < TS_MATRICES; matrix++)
        if (gemm->matrices[matrix].pitch != ts_gemm_shape(gemm, matrix).size[0])
            copied += ts_gemm_bytes(gemm, matrix);
    return times.is_modular_faster &&
                   times.modular_seconds + copied / COPY_RATE < times.blas_seconds
               ? TS_CALL_TAKEN
               : TS_CALL_NO_GAIN;
}

static ts_call_fate multiply(ts_context *context, ts_gemm gemm, handle_state state,
                             bool takes_all) {
    bool is_on_device = state.pointer_mode == POINTERS_ON_DEVICE;
    ts_call_fate fate = takes_all
                            ? TS_CALL_TAKEN
                            : forecast(context, &gemm, is_on_device || ts_gemm_reads_c(&gemm));
    if (fate != TS_CALL_TAKEN)
        return fate;
    if (!ts_driver_settle(state.stream))
        return TS_CALL_UNSUPPORTED;
    ts_complex alpha, beta; /* room for any type */
    if (is_on_device) {
        size_t size = ts_dtype_size(gemm.dtype);
        if (ts_driver.cuMemcpyDtoHAsync_v2(&alpha, gemm.alpha, size, state.stream) ||
            ts_driver.cuMemcpyDtoHAsync_v2(&beta, gemm.beta, size, state.stream) ||
            ts_driver.cuStreamSynchronize(state.stream))
            return TS_CALL_NO_PRODUCT;
        gemm.alpha = &alpha;
        gemm.beta = &beta;
    }
    if (!ts_gemm_has_usual_scalars(&gemm))
        return TS_CALL_NO_PRODUCT;
    ts_library.context_set_stream(context, state.stream);
    return ts_gemm_multiply(context, &gemm, TS_GPU,
                            takes_all ? TS_MATMUL_MODULAR : TS_MATMUL_MODULAR_IF_FASTER, NULL);
}

static ts_call_fate serve(void *handle, const void *original, const ts_gemm *gemm) {
    ts_dropin_mode mode = ts_dropin_mode_now();
    if (mode == TS_DROPIN_OFF)
        return TS_CALL_OFF;
    if (!ts_gemm_is_valid(gemm))
        return TS_CALL_NO_PRODUCT;
    if (mode == TS_DROPIN_AUTO && ts_gemm_flops(gemm) < LEAST_FLOPS)
        return TS_CALL_NO_GAIN;
    handle_state state;
    if (!read_handle(handle, original, &state))
        return TS_CALL_NO_PRODUCT;
    if (mode == TS_DROPIN_AUTO && !has_default_math(gemm->dtype, state.math_mode))
        return TS_CALL_UNSUPPORTED;
    int gpu = ts_driver_current_gpu(), is_capturing;
    if (gpu < 0)
        return TS_CALL_NO_GPU;
    if (ts_driver.cuStreamIsCapturing(state.stream, &is_capturing) || is_capturing)
        return TS_CALL_UNSUPPORTED;

    ts_loan loan;
    ts_call_fate fate = ts_device_borrow(gpu, &loan);
    if (fate != TS_CALL_TAKEN)
        return fate;
    fate = loan.was_current ? multiply(loan.context, *gemm, state, mode == TS_DROPIN_ALL)
                            : TS_CALL_UNSUPPORTED;
    ts_device_return(&loan);
    return fate;
}

static ts_form form_of(int operation) {
    return operation >= 0 && operation < TS_FORM_WRONG ? (ts_form)operation : TS_FORM_WRONG;
}

/* Of cublasGemmEx. Returns false unless all three matrices have one of the library's types. */
static bool find_dtype(int of_a, int of_b, int of_c, int compute, int algorithm, ts_dtype *dtype) {
    bool is_single = of_a == R_32F || of_a == C_32F, is_double = of_a == R_64F || of_a == C_64F;
    *dtype = of_a == R_32F ? TS_F32 : of_a == R_64F ? TS_F64 : is_single ? TS_C64 : TS_C128;
    bool is_usual = compute == (is_single ? COMPUTE_32F : COMPUTE_64F);
    bool is_other = is_double
                        ? compute == COMPUTE_64F_PEDANTIC
                        : compute == COMPUTE_32F_PEDANTIC || compute == COMPUTE_32F_FAST_16F ||
                              compute == COMPUTE_32F_FAST_16BF || compute == COMPUTE_32F_FAST_TF32;
    bool takes_all = ts_dropin_mode_now() == TS_DROPIN_ALL;
    return (is_single || is_double) && of_b == of_a && of_c == of_a &&
           (is_usual || (is_other && takes_all)) &&
           (algorithm == ALGORITHM_DEFAULT || algorithm == ALGORITHM_DEFAULT_TENSOR_OP);
}

#define CALL(dtype)                                                                                \
    (&(ts_gemm){dtype,                                                                             \
                m,                                                                                 \
                n,                                                                                 \
                k,                                                                                 \
                alpha,                                                                             \
                beta,                                                                              \
                {{a, lda, form_of(form_a)}, {b, ldb, form_of(form_b)}, {c, .pitch = ldc}}})

#define GEMM(name, Int, dtype)                                                                     \
    TS_INTERCEPTS int name(void *handle, int form_a, int form_b, Int m, Int n, Int k,              \
                           const void *alpha, const void *a, Int lda, const void *b, Int ldb,      \
                           const void *beta, void *c, Int ldc) {                                   \
        TS_DECLARE_ORIGINAL(name);                                                                 \
        if (ts_call_is_taken(serve(handle, original.function, CALL(dtype))))                       \
            return SUCCESS;                                                                        \
        return ((__typeof__(name) *)original.function)(handle, form_a, form_b, m, n, k, alpha, a,  \
                                                       lda, b, ldb, beta, c, ldc);                 \
    }

#define GEMM_EX(name, Int)                                                                         \
    TS_INTERCEPTS int name(void *handle, int form_a, int form_b, Int m, Int n, Int k,              \
                           const void *alpha, const void *a, int of_a, Int lda, const void *b,     \
                           int of_b, Int ldb, const void *beta, void *c, int of_c, Int ldc,        \
                           int compute, int algorithm) {                                           \
        TS_DECLARE_ORIGINAL(name);                                                                 \
        ts_dtype dtype;                                                                            \
        bool is_known = find_dtype(of_a, of_b, of_c, compute, algorithm, &dtype);                  \
        if (ts_call_is_taken(is_known ? serve(handle, original.function, CALL(dtype))              \
                                      : TS_CALL_UNSUPPORTED))                                      \
            return SUCCESS;                                                                        \
        return ((__typeof__(name) *)original.function)(handle, form_a, form_b, m, n, k, alpha, a,  \
                                                       of_a, lda, b, of_b, ldb, beta, c, of_c,     \
                                                       ldc, compute, algorithm);                   \
    }

#define BOTH_WIDTHS(name, dtype) GEMM(name, int, dtype) GEMM(name##_64, int64_t, dtype)

BOTH_WIDTHS(cublasSgemm_v2, TS_F32)
BOTH_WIDTHS(cublasDgemm_v2, TS_F64)
BOTH_WIDTHS(cublasCgemm_v2, TS_C64)
BOTH_WIDTHS(cublasZgemm_v2, TS_C128)
GEMM_EX(cublasGemmEx, int)
GEMM_EX(cublasGemmEx_64, int64_t)
