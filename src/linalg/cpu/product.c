/* Matrix products by OpenBLAS. */
#include <string.h>

#include "arrays/kernels.h"
#include "linalg/cpu/own_blas.h"
#include "linalg/cpu/products.h"
#include "runtime/cpu/cpu.h"
#include "runtime/current.h"
#include "runtime/halt.h"

typedef struct {
    ts_accumulator sum;
    ts_view a, b;
} panel_product;

static ts_status load(ts_device *device) {
    (void)device;
    return TS_OK; /* OpenBLAS is linked */
}

static void multiply_strip(const panel_product *p, ts_strip strip) {
    static const enum CBLAS_TRANSPOSE forms[] = {CblasNoTrans, CblasTrans, CblasConjTrans};
    const ts_accumulator *sum = &p->sum;
    ts_blas_matrix a = ts_blas_matrix_of(sum, &p->a, TS_SIDE_A, strip.rows.start);
    ts_blas_matrix b = ts_blas_matrix_of(sum, &p->b, TS_SIDE_B, strip.columns.start);
    int m = (int)strip.rows.count, n = (int)strip.columns.count, k = (int)p->a.box.range[1].count;
    void *c = (char *)sum->c +
              (strip.rows.start * sum->n + strip.columns.start) * ts_dtype_size(sum->dtype);
    float adds = sum->depth > 0 ? 1 : 0;
#define MULTIPLY(gemm, alpha, beta)                                                                \
    gemm(CblasRowMajor, forms[a.form], forms[b.form], m, n, k, alpha, a.data, a.pitch, b.data,     \
         b.pitch, beta, c, (int)sum->n)
    if (sum->dtype == TS_F32)
        MULTIPLY(ts_own_blas()->sgemm, 1, adds);
    else if (sum->dtype == TS_F64)
        MULTIPLY(ts_own_blas()->dgemm, 1, adds);
    else if (sum->dtype == TS_C64)
        MULTIPLY(ts_own_blas()->cgemm, (&(ts_c64){1, 0}), (&(ts_c64){adds, 0}));
    else
        MULTIPLY(ts_own_blas()->zgemm, (&(ts_c128){1, 0}), (&(ts_c128){adds, 0}));
}

/* A call of BLAS cannot be interrupted, so where that may be wanted a long one is cut into bands.
 * Each packs B again, which costs a band of this height about 2%. */
static void run_accumulate(const void *arguments) {
    enum { BAND_ROWS = 768 };
    const int64_t band_work = (int64_t)1 << 34;
    const panel_product *p = arguments;
    const ts_accumulator *sum = &p->sum;
    int64_t height = ts_cpu_strip_height(sum);
    if (ts_current()->halts_on_interrupt)
        height =
            ts_min(height, ts_round_up(ts_ceil_div(band_work, sum->n * p->a.box.range[1].count),
                                       BAND_ROWS));
    TS_EACH_STRIP (strip, sum->triangle, sum->m, sum->n, height)
        if (!ts_halted())
            multiply_strip(p, strip);
}

static void accumulate(ts_queue *queue, ts_accumulator *sum, const ts_view *a, const ts_view *b) {
    panel_product product = {*sum, *a, *b};
    ts_cpu_submit(queue, run_accumulate, &product, sizeof product);
    sum->depth += a->box.range[1].count;
}

static void run_clear(const void *arguments) {
    const ts_accumulator *sum = arguments;
    memset(sum->c, 0, sum->m * sum->n * ts_dtype_size(sum->dtype));
}

static void finish(ts_queue *queue, ts_accumulator *sum) {
    if (sum->depth == 0)
        ts_cpu_submit(queue, run_clear, sum, sizeof *sum);
}

static void merge(ts_queue *queue, const ts_accumulator *sum, const void *other) {
    ts_cpu_elementwise.linear(queue,
                              &(ts_linear){TS_LINEAR_ADD, sum->dtype, .count = sum->m * sum->n,
                                           .x = sum->c, .y = other, .to = sum->c});
}

/* Indices count from the box's corner. */
#define DEFINE_COPY(Real)                                                                          \
    static void copy_##Real(const ts_matrix_copy *copy, ts_range rows, ts_range columns) {         \
        const ts_view *to = &copy->to, *from = &copy->from;                                        \
        int parts = ts_dtype_parts(to->dtype);                                                     \
        for (int64_t i = rows.start; i < ts_range_end(rows); i++)                                  \
            for (int64_t j = columns.start; j < ts_range_end(columns); j++) {                      \
                int64_t row = to->box.range[0].start + i, column = to->box.range[1].start + j;     \
                int64_t source = (i * from->strides[0] + j * from->strides[1]) * parts;            \
                int64_t target = (i * to->strides[0] + j * to->strides[1]) * parts;                \
                if (!ts_matrix_copy_takes(copy, row, column))                                      \
                    continue;                                                                      \
                ((Real *)to->data)[target] = ((const Real *)from->data)[source];                   \
                if (parts == 2)                                                                    \
                    ((Real *)to->data)[target + 1] = TS_MATRIX_COPY_IMAG(                          \
                        copy, row, column, ((const Real *)from->data)[source + 1]);                \
            }                                                                                      \
    }
DEFINE_COPY(float)
DEFINE_COPY(double)

static void run_copy(const void *arguments) {
    enum { SIDE = 32 }; /* a square and its transpose fit the first-level cache */
    const ts_matrix_copy *copy = arguments;
    ts_range rows = {0, copy->to.box.range[0].count}, columns = {0, copy->to.box.range[1].count};
#pragma omp parallel for collapse(2)                                                               \
    schedule(static, 8) if (rows.count * columns.count > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t down = 0; down < ts_ceil_div(rows.count, SIDE); down++)
        for (int64_t across = 0; across < ts_ceil_div(columns.count, SIDE); across++)
            (ts_real_is_single(copy->to.dtype) ? copy_float : copy_double)(
                copy, ts_range_piece(rows, SIDE, down), ts_range_piece(columns, SIDE, across));
}

static void queue_copy(ts_queue *queue, const ts_matrix_copy *copy) {
    ts_cpu_submit(queue, run_copy, copy, sizeof *copy);
}

const ts_product_kernels ts_cpu_product = {
    .panel_depth = 512,
    .load = load,
    .blas = {accumulate, merge, finish},
    .copy = queue_copy,
};
