/* Matrix products by OpenBLAS. */
#include <cblas.h>
#include <string.h>

#include "cpu/cpu.h"
#include "kernels/product.h"

typedef struct {
    ts_accumulator sum;
    ts_factor a, b;
    int64_t depth;
} panel_product;

static ts_status load(void) {
    return TS_OK; /* OpenBLAS is linked */
}

static void run_accumulate(const void *arguments) {
    const panel_product *p = arguments;
    enum CBLAS_TRANSPOSE a_form = p->a.transposed ? CblasTrans : CblasNoTrans;
    enum CBLAS_TRANSPOSE b_form = p->b.transposed ? CblasTrans : CblasNoTrans;
    int m = (int)p->sum.m, n = (int)p->sum.n, k = (int)p->depth;
    float beta = p->sum.depth > 0 ? 1 : 0;
    if (p->sum.dtype == TS_F32)
        cblas_sgemm(CblasRowMajor, a_form, b_form, m, n, k, 1, p->a.data, (int)p->a.pitch,
                    p->b.data, (int)p->b.pitch, beta, p->sum.c, n);
    else
        cblas_dgemm(CblasRowMajor, a_form, b_form, m, n, k, 1, p->a.data, (int)p->a.pitch,
                    p->b.data, (int)p->b.pitch, beta, p->sum.c, n);
}

static void accumulate(ts_queue *queue, ts_accumulator *sum, ts_factor a, ts_factor b,
                       int64_t depth) {
    panel_product product = {*sum, a, b, depth};
    ts_cpu_submit(queue, run_accumulate, &product, sizeof product);
    sum->depth += depth;
}

static void run_clear(const void *arguments) {
    const ts_accumulator *sum = arguments;
    memset(sum->c, 0, sum->m * sum->n * ts_dtype_size(sum->dtype));
}

static void finish(ts_queue *queue, ts_accumulator *sum) {
    if (sum->depth == 0)
        ts_cpu_submit(queue, run_clear, sum, sizeof *sum);
}

const ts_product_kernels ts_cpu_product = {
    .panel_depth = 512,
    .load = load,
    .accumulate = accumulate,
    .finish = finish,
};
