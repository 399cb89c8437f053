/* The gemm and syrk of BLAS and CBLAS.
 *
 * Some builds of BLAS have 64-bit integers under the same names. So integers are passed on as they
 * came, at full width, and only their low halves are read. If the original is a guess, its width
 * may not be the caller's, so the low halves are extended to 64 bits, which suits both widths. */
#include <stddef.h>

#include "dropin/host.h"
#include "dropin/originals.h"

enum { ROW_MAJOR = 101, COLUMN_MAJOR, NO_TRANSPOSE = 111, ADJOINT = 113, UPPER = 121, LOWER };

static ts_form form_of_cblas(int code) {
    return code >= NO_TRANSPOSE && code <= ADJOINT ? (ts_form)(code - NO_TRANSPOSE) : TS_FORM_WRONG;
}

static int triangle_of_letter(const char *letter) {
    return *letter == 'U' || *letter == 'u' ? UPPER : *letter == 'L' || *letter == 'l' ? LOWER : 0;
}

static bool takes_gemm(int order, ts_gemm gemm) {
    if (order == ROW_MAJOR) /* by columns, these are the transposes */
        gemm = (ts_gemm){gemm.dtype,
                         gemm.n,
                         gemm.m,
                         gemm.k,
                         gemm.alpha,
                         gemm.beta,
                         {gemm.matrices[TS_B], gemm.matrices[TS_A], gemm.matrices[TS_C]}};
    bool is_known = order == ROW_MAJOR || order == COLUMN_MAJOR;
    return ts_call_is_taken(is_known ? ts_host_gemm(&gemm) : TS_CALL_NO_PRODUCT);
}

/* `gemm` lacks B. */
static bool takes_syrk(int order, int triangle, ts_gemm gemm) {
    ts_matrix *a = &gemm.matrices[TS_A], *b = &gemm.matrices[TS_B];
    bool is_known = (order == ROW_MAJOR || order == COLUMN_MAJOR) &&
                    (triangle == UPPER || triangle == LOWER) && a->form != TS_FORM_WRONG &&
                    (a->form != TS_FORM_ADJOINT || !ts_dtype_is_complex(gemm.dtype));
    bool is_plain = (a->form == TS_FORM_PLAIN) == (order == COLUMN_MAJOR);
    *b = *a;
    a->form = is_plain ? TS_FORM_PLAIN : TS_FORM_TRANSPOSED;
    b->form = is_plain ? TS_FORM_TRANSPOSED : TS_FORM_PLAIN;
    bool is_upper = (triangle == UPPER) == (order == COLUMN_MAJOR);
    return ts_call_is_taken(is_known ? ts_host_syrk(&gemm, is_upper) : TS_CALL_NO_PRODUCT);
}

#define BY_VALUE(integer) (original.is_guess ? (int)(integer) : (integer))
#define BY_ADDRESS(integer) (original.is_guess ? (const int *)&(int64_t){*(integer)} : (integer))

/* Fortran also passes the length of each string, last. Callers in C leave those out, so they are
 * not declared, but the original gets them. */
#define FORTRAN_GEMM_PARAMETERS                                                                    \
    const char *form_a, const char *form_b, const int *m, const int *n, const int *k,              \
        const void *alpha, const void *a, const int *lda, const void *b, const int *ldb,           \
        const void *beta, void *c, const int *ldc
#define FORTRAN_SYRK_PARAMETERS                                                                    \
    const char *triangle, const char *form, const int *n, const int *k, const void *alpha,         \
        const void *a, const int *lda, const void *beta, void *c, const int *ldc

#define FORTRAN(gemm, syrk, dtype)                                                                 \
    TS_INTERCEPTS void gemm(FORTRAN_GEMM_PARAMETERS) {                                             \
        TS_DECLARE_ORIGINAL(gemm);                                                                 \
        ts_matrix of_a = {a, *lda, ts_form_of_letter(form_a)};                                     \
        ts_matrix of_b = {b, *ldb, ts_form_of_letter(form_b)};                                     \
        ts_gemm call = {dtype, *m, *n, *k, alpha, beta, {of_a, of_b, {c, .pitch = *ldc}}};         \
        if (!takes_gemm(COLUMN_MAJOR, call))                                                       \
            ((void (*)(FORTRAN_GEMM_PARAMETERS, size_t, size_t))original.function)(                \
                form_a, form_b, BY_ADDRESS(m), BY_ADDRESS(n), BY_ADDRESS(k), alpha, a,             \
                BY_ADDRESS(lda), b, BY_ADDRESS(ldb), beta, c, BY_ADDRESS(ldc), 1, 1);              \
    }                                                                                              \
    TS_INTERCEPTS void syrk(FORTRAN_SYRK_PARAMETERS) {                                             \
        TS_DECLARE_ORIGINAL(syrk);                                                                 \
        ts_matrix of_a = {a, *lda, ts_form_of_letter(form)};                                       \
        ts_gemm call = {dtype, *n, *n, *k, alpha, beta, {of_a, {0}, {c, .pitch = *ldc}}};          \
        if (!takes_syrk(COLUMN_MAJOR, triangle_of_letter(triangle), call))                         \
            ((void (*)(FORTRAN_SYRK_PARAMETERS, size_t, size_t))original.function)(                \
                triangle, form, BY_ADDRESS(n), BY_ADDRESS(k), alpha, a, BY_ADDRESS(lda), beta, c,  \
                BY_ADDRESS(ldc), 1, 1);                                                            \
    }

/* CBLAS passes a real scalar by value, and a complex one by address. `at` is & or nothing. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CBLAS(gemm, syrk, dtype, Scalar, at)                                                       \
    TS_INTERCEPTS void gemm(int order, int form_a, int form_b, int64_t m, int64_t n, int64_t k,    \
                            Scalar alpha, const void *a, int64_t lda, const void *b, int64_t ldb,  \
                            Scalar beta, void *c, int64_t ldc) {                                   \
        TS_DECLARE_ORIGINAL(gemm);                                                                 \
        ts_matrix of_a = {a, (int)lda, form_of_cblas(form_a)};                                     \
        ts_matrix of_b = {b, (int)ldb, form_of_cblas(form_b)}, of_c = {c, .pitch = (int)ldc};      \
        ts_gemm call = {dtype, (int)m, (int)n, (int)k, at alpha, at beta, {of_a, of_b, of_c}};     \
        if (!takes_gemm(order, call))                                                              \
            ((__typeof__(gemm) *)original.function)(                                               \
                order, form_a, form_b, BY_VALUE(m), BY_VALUE(n), BY_VALUE(k), alpha, a,            \
                BY_VALUE(lda), b, BY_VALUE(ldb), beta, c, BY_VALUE(ldc));                          \
    }                                                                                              \
    TS_INTERCEPTS void syrk(int order, int triangle, int form, int64_t n, int64_t k, Scalar alpha, \
                            const void *a, int64_t lda, Scalar beta, void *c, int64_t ldc) {       \
        TS_DECLARE_ORIGINAL(syrk);                                                                 \
        ts_matrix of_a = {a, (int)lda, form_of_cblas(form)}, of_c = {c, .pitch = (int)ldc};        \
        ts_gemm call = {dtype, (int)n, (int)n, (int)k, at alpha, at beta, {of_a, {0}, of_c}};      \
        if (!takes_syrk(order, triangle, call))                                                    \
            ((__typeof__(syrk) *)original.function)(order, triangle, form, BY_VALUE(n),            \
                                                    BY_VALUE(k), alpha, a, BY_VALUE(lda), beta, c, \
                                                    BY_VALUE(ldc));                                \
    }

/* The wheels of SciPy and of NumPy bring a BLAS with names of its own. */
#define ALL_NAMES(letter, dtype, Scalar, at)                                                       \
    FORTRAN(letter##gemm_, letter##syrk_, dtype)                                                   \
    FORTRAN(scipy_##letter##gemm_, scipy_##letter##syrk_, dtype)                                   \
    CBLAS(cblas_##letter##gemm, cblas_##letter##syrk, dtype, Scalar, at)                           \
    CBLAS(scipy_cblas_##letter##gemm64_, scipy_cblas_##letter##syrk64_, dtype, Scalar, at)
// NOLINTEND(bugprone-macro-parentheses)

ALL_NAMES(s, TS_F32, float, &)
ALL_NAMES(d, TS_F64, double, &)
ALL_NAMES(c, TS_C64, const void *, )
ALL_NAMES(z, TS_C128, const void *, )
