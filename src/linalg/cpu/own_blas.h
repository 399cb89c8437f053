/* The routines of the OpenBLAS that Tessera is linked with. A call by name could reach any library
 * that the program has put first: another BLAS, or Tessera's own drop-in. */
#pragma once

#include <cblas.h>

/* Fortran's, whose forms are the same for all four types. */
typedef void ts_gemm_routine(const char *form_a, const char *form_b, const int *m, const int *n,
                             const int *k, const void *alpha, const void *a, const int *pitch_a,
                             const void *b, const int *pitch_b, const void *beta, void *c,
                             const int *pitch_c);
typedef void ts_gemv_routine(const char *form, const int *m, const int *n, const void *alpha,
                             const void *a, const int *pitch, const void *x, const int *step_x,
                             const void *beta, void *y, const int *step_y);
typedef void ts_trsm_routine(const char *side, const char *triangle, const char *form,
                             const char *diagonal, const int *m, const int *n, const void *alpha,
                             const void *a, const int *pitch_a, void *b, const int *pitch_b);
typedef void ts_getrf_routine(const int *m, const int *n, void *a, const int *pitch, int *pivots,
                              int *info);
typedef void ts_potrf_routine(const char *triangle, const int *n, void *a, const int *pitch,
                              int *info);
typedef void ts_geqrf_routine(const int *m, const int *n, void *a, const int *pitch, void *taus,
                              void *work, const int *work_elements, int *info);

typedef struct {
    ts_gemm_routine *gemm;
    ts_gemv_routine *gemv;
    ts_trsm_routine *trsm;
    ts_getrf_routine *getrf;
    ts_potrf_routine *potrf;
    ts_geqrf_routine *geqrf;
} ts_lapack_routines;

typedef struct {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(cblas_dgemm) *dgemm;
    __typeof__(cblas_cgemm) *cgemm;
    __typeof__(cblas_zgemm) *zgemm;
    ts_lapack_routines lapack[2][2]; /* [complex][double] */
} ts_blas_routines;

const ts_blas_routines *ts_own_blas(void);
