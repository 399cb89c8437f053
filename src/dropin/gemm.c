#include "dropin/gemm.h"

#include <math.h>

#include "dropin/library.h"

ts_form ts_form_of_letter(const char *letter) {
    switch (*letter) {
    case 'N':
    case 'n': return TS_FORM_PLAIN;
    case 'T':
    case 't': return TS_FORM_TRANSPOSED;
    case 'C':
    case 'c': return TS_FORM_ADJOINT;
    default: return TS_FORM_WRONG;
    }
}

ts_shape ts_gemm_shape(const ts_gemm *gemm, int matrix) {
    int64_t rows = matrix == TS_B ? gemm->k : gemm->m, columns = matrix == TS_A ? gemm->k : gemm->n;
    return gemm->matrices[matrix].form == TS_FORM_PLAIN ? (ts_shape){2, {rows, columns}}
                                                        : (ts_shape){2, {columns, rows}};
}

double ts_gemm_bytes(const ts_gemm *gemm, int matrix) {
    ts_shape shape = ts_gemm_shape(gemm, matrix);
    return (double)shape.size[0] * (double)shape.size[1] * (double)ts_dtype_size(gemm->dtype);
}

double ts_gemm_flops(const ts_gemm *gemm) {
    return (ts_dtype_is_complex(gemm->dtype) ? 8 : 2) * (double)gemm->m * (double)gemm->n *
           (double)gemm->k;
}

bool ts_gemm_has_product(const ts_gemm *gemm) {
    return gemm->m > 0 && gemm->n > 0 && gemm->k > 0 && gemm->alpha && gemm->beta &&
           gemm->matrices[TS_A].form != TS_FORM_WRONG && gemm->matrices[TS_B].form != TS_FORM_WRONG;
}

bool ts_gemm_is_valid(const ts_gemm *gemm) {
    bool is_valid = ts_gemm_has_product(gemm);
    for (int matrix = 0; matrix < TS_MATRICES; matrix++)
        is_valid &= gemm->matrices[matrix].data &&
                    gemm->matrices[matrix].pitch >= ts_gemm_shape(gemm, matrix).size[0];
    return is_valid;
}

static bool is_zero(ts_complex value) {
    return value.real == 0 && value.imag == 0;
}

bool ts_gemm_has_usual_scalars(const ts_gemm *gemm) {
    ts_complex alpha = ts_element_complex(gemm->alpha, gemm->dtype, 0);
    ts_complex beta = ts_element_complex(gemm->beta, gemm->dtype, 0);
    return !is_zero(alpha) && isfinite(alpha.real) && isfinite(alpha.imag) && isfinite(beta.real) &&
           isfinite(beta.imag);
}

bool ts_gemm_reads_c(const ts_gemm *gemm) {
    return !is_zero(ts_element_complex(gemm->beta, gemm->dtype, 0));
}

/* The library is fastest on rows, so it gets the transpose of each matrix, and computes
 * C' = op(B)' op(A)'. */
static ts_status wrap_transpose(ts_context *context, const ts_gemm *gemm, int matrix,
                                ts_place place, const ts_box *box, ts_array **array) {
    ts_shape stored = ts_gemm_shape(gemm, matrix);
    ts_range rows = box ? box->range[0] : (ts_range){0, stored.size[0]};
    ts_range columns = box ? box->range[1] : (ts_range){0, stored.size[1]};
    const ts_matrix *own = &gemm->matrices[matrix];
    ts_block block = {
        (void *)own->data, place, gemm->dtype, {2, {columns, rows}}, (int64_t[]){own->pitch, 1}};
    return ts_library.array_wrap(context, &(ts_shape){2, {stored.size[1], stored.size[0]}}, &block,
                                 array);
}

ts_call_fate ts_gemm_multiply(ts_context *context, const ts_gemm *gemm, ts_place place, int method,
                              const ts_box boxes[TS_MATRICES]) {
    ts_array *arrays[TS_MATRICES] = {0};
    ts_status status = TS_OK;
    for (int matrix = 0; !status && matrix < TS_MATRICES; matrix++)
        status = wrap_transpose(context, gemm, matrix, place, boxes ? &boxes[matrix] : NULL,
                                &arrays[matrix]);
    ts_matmul_options options = ts_library.matmul_defaults();
    options.method = method;
    options.transpose_a = gemm->matrices[TS_B].form != TS_FORM_PLAIN;
    options.transpose_b = gemm->matrices[TS_A].form != TS_FORM_PLAIN;
    options.conjugate_a = gemm->matrices[TS_B].form == TS_FORM_ADJOINT;
    options.conjugate_b = gemm->matrices[TS_A].form == TS_FORM_ADJOINT;
    options.alpha = ts_element_complex(gemm->alpha, gemm->dtype, 0);
    options.beta = ts_element_complex(gemm->beta, gemm->dtype, 0);
    options.plus = ts_gemm_reads_c(gemm) ? arrays[TS_C] : NULL;
    if (!status)
        status = ts_library.matmul(context, arrays[TS_B], arrays[TS_A], &options, arrays[TS_C]);
    ts_call_fate fate = status ? ts_call_refuse(ts_library.last_error()) : TS_CALL_TAKEN;
    for (int matrix = 0; matrix < TS_MATRICES; matrix++)
        ts_library.array_free(arrays[matrix]);
    return fate;
}
