/* The gemm functions of the OpenBLAS that Tessera is linked with. A call by name could reach any
 * library that the program has put first: another BLAS, or Tessera's own drop-in. */
#pragma once

#include <cblas.h>

typedef struct {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(cblas_dgemm) *dgemm;
    __typeof__(cblas_cgemm) *cgemm;
    __typeof__(cblas_zgemm) *zgemm;
} ts_gemm_functions;

const ts_gemm_functions *ts_own_blas(void);
