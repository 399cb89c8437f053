/* A product as BLAS states it: C = alpha op(A) op(B) + beta C, with matrices stored by columns. */
#pragma once

#include "core/box.h"
#include "dropin/calls.h"

typedef enum { TS_FORM_PLAIN, TS_FORM_TRANSPOSED, TS_FORM_ADJOINT, TS_FORM_WRONG } ts_form;

/* From Fortran's N, T or C. */
ts_form ts_form_of_letter(const char *letter);

typedef struct {
    const void *data;
    int64_t pitch; /* the leading dimension */
    ts_form form;
} ts_matrix;

enum { TS_A, TS_B, TS_C, TS_MATRICES };

typedef struct {
    ts_dtype dtype;
    int64_t m, n, k;
    const void *alpha, *beta; /* of that type */
    ts_matrix matrices[TS_MATRICES];
} ts_gemm;

/* The rows and columns of a matrix as it is stored. */
ts_shape ts_gemm_shape(const ts_gemm *gemm, int matrix);

double ts_gemm_bytes(const ts_gemm *gemm, int matrix);
double ts_gemm_flops(const ts_gemm *gemm);

/* Whether the sizes are positive and the forms right; and whether the storage is valid too. */
bool ts_gemm_has_product(const ts_gemm *gemm);
bool ts_gemm_is_valid(const ts_gemm *gemm);

/* These two read alpha and beta, which must be on the host. BLAS must not read A and B if alpha is
 * 0, and libraries differ in what they make of NaN. */
bool ts_gemm_has_usual_scalars(const ts_gemm *gemm);
bool ts_gemm_reads_c(const ts_gemm *gemm);

/* Multiplies by a ts_matmul_method, collectively. Unless `boxes` is NULL, each matrix holds only
 * that box of its shape. C is untouched unless it returns TS_CALL_TAKEN. */
ts_call_fate ts_gemm_multiply(ts_context *context, const ts_gemm *gemm, ts_place place, int method,
                              const ts_box boxes[TS_MATRICES]);
