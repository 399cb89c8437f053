/* The fold kernels against the tree as arrays/kernels.h describes it, written out recursively. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "arrays/kernels.h"
#include "core/narrow.h"
#include "tests/unit/rig.h"

typedef struct {
    ts_fold_spec spec;
    int64_t outer, inner;
    void *elements, *weights;
    int64_t line; /* where the output in hand has its first element */
    int part;     /* real or imaginary */
} problem;

static double term(const problem *p, int64_t l) {
    if (l >= p->spec.length)
        return -0.0;
    ts_complex x = ts_element_complex(p->elements, p->spec.dtype, p->line + l * p->inner);
    if (p->spec.op != TS_FOLD_DOT)
        return p->part ? x.imag : x.real;
    ts_complex w = ts_element_complex(p->weights, p->spec.dtype, l);
    if (!ts_dtype_is_complex(p->spec.dtype))
        return x.real * w.real;
    return p->part ? x.real * w.imag + x.imag * w.real : x.real * w.real - x.imag * w.imag;
}

/* The lanes l, l + gap, ... of a leaf. Halving adds the even ones to the odd ones last. */
static double leaf_sum(const problem *p, int64_t l, int64_t gap) {
    int64_t length = p->spec.length;
    int64_t lanes = p->spec.leaf == 1 || length <= 8 ? 1
                    : length <= 16                   ? 2
                    : length <= 32                   ? 4
                    : length <= 64                   ? 8
                    : length <= 128                  ? 16
                                                     : 32;
    if (gap < lanes)
        return leaf_sum(p, l, 2 * gap) + leaf_sum(p, l + gap, 2 * gap);
    double sum = -0.0;
    for (int64_t skipped = 0; skipped < p->spec.leaf; skipped += lanes)
        sum += term(p, l + skipped);
    return sum;
}

static double node_sum(const problem *p, int64_t l, int64_t count) {
    if (count <= p->spec.leaf)
        return leaf_sum(p, l, 1);
    return node_sum(p, l, count / 2) + node_sum(p, l + count / 2, count / 2);
}

static double expected_value(const problem *p) {
    if (p->spec.op == TS_FOLD_MIN || p->spec.op == TS_FOLD_MAX) {
        double extreme = term(p, 0);
        for (int64_t l = 1; l < p->spec.length; l++)
            extreme = (p->spec.op == TS_FOLD_MIN ? fmin : fmax)(extreme, term(p, l));
        return extreme;
    }
    double sum = node_sum(p, 0, ts_ceil_power_of_two(p->spec.length));
    return p->spec.op == TS_FOLD_MEAN ? sum / (double)p->spec.length : sum;
}

/* Integers stay small enough for their sums to be exact in f64. */
static void *any_values(ts_dtype dtype, int64_t count) {
    void *values = ts_calloc(count, ts_dtype_size(dtype));
    count *= ts_dtype_parts(dtype);
    dtype = ts_dtype_part(dtype);
    for (int64_t i = 0; i < count; i++) {
        double whole = (double)(draw(4000000000) - 1000000000);
        ts_element_set_real(values, dtype, i,
                            ts_dtype_is_float(dtype) ? whole / (double)(1 + draw(999))
                            : dtype == TS_U8         ? (double)draw(256)
                            : dtype == TS_U16        ? (double)draw(65536)
                                                     : whole);
    }
    return values;
}

static void try_fold(ts_fold_op op, ts_dtype dtype, int64_t outer, int64_t length, int64_t inner) {
    ts_dtype result = ts_dtype_is_float(dtype) || op < TS_FOLD_SUM ? dtype
                      : op == TS_FOLD_SUM                          ? TS_I64
                                                                   : TS_F64;
    int64_t size = ts_dtype_size(dtype), outputs = outer * inner;
    problem p = {{op, TS_SKIP_NOTHING, dtype, result, length, .leaf = ts_fold_leaf(inner)},
                 outer,
                 inner,
                 any_values(dtype, outputs * length),
                 any_values(dtype, length),
                 0,
                 0};
    ts_fold fold = {
        .outer = outer,
        .length = length,
        .inner = inner,
        .from = on_device(p.elements, outputs * length * size),
        .weights = on_device(p.weights, length * size),
        .to = buffer(TS_MEMORY_DEVICE, outputs * ts_dtype_size(result)),
        .finishes = true,
        .workspace = buffer(TS_MEMORY_DEVICE, ts_fold_workspace(outputs, length) *
                                                  ts_fold_node_size(op, TS_SKIP_NOTHING, dtype))};
    ts_fold_run(backend, device.compute, &p.spec, &fold);
    const void *found = on_host(fold.to, outputs * ts_dtype_size(result));
    int64_t wrong = 0;
    for (int64_t output = 0; output < outputs; output++) {
        p.line = output / inner * length * inner + output % inner;
        ts_complex value = ts_element_complex(found, result, output);
        for (p.part = 0; p.part < ts_dtype_parts(result); p.part++)
            wrong += (p.part ? value.imag : value.real) != ts_narrow(expected_value(&p), result);
    }
    CU_ASSERT_EQUAL(wrong, 0);
    free(p.elements);
    free(p.weights);
}

static void every_reducer_follows_the_tree_on_every_kind_of_shape(void) {
    static const int64_t shapes[][3] = {
        {1, 1, 1},     {700, 3, 1},  {5, 2, 3},     {9, 17, 7},     {3, 129, 1}, {2, 511, 2},
        {3, 512, 1},   {1, 513, 16}, {1, 9001, 9},  {1, 140001, 1}, {2, 1, 17},  {3, 4, 700},
        {50, 4, 9},    {90, 8, 1},   {70, 60, 1},   {2, 100, 5},    {1, 514, 1}, {3, 7, 33},
        {1, 16, 1100}, {2, 301, 19}, {1, 4099, 17},
    };
    for (ts_dtype dtype = 0; dtype < TS_DTYPE_COUNT; dtype++) {
        open_device();
        static const ts_fold_op ops[] = {TS_FOLD_MIN, TS_FOLD_MAX, TS_FOLD_SUM, TS_FOLD_MEAN,
                                         TS_FOLD_DOT};
        for (int o = ts_dtype_is_complex(dtype) ? 2 : 0;
             o < TS_LENGTH(ops) - !ts_dtype_is_float(dtype); o++)
            for (int s = 0; s < TS_LENGTH(shapes); s++)
                try_fold(ops[o], dtype, shapes[s][0], shapes[s][1], shapes[s][2]);
        ts_device_close(&device);
    }
}

/* Only a pass of more than 2^26 elements takes the widest span. */
static void the_widest_span_follows_the_tree(void) {
    open_device();
    try_fold(TS_FOLD_SUM, TS_F64, 1, 1003, 67001);
    ts_device_close(&device);
}

CU_TestInfo fold_tests[] = {
    TEST(every_reducer_follows_the_tree_on_every_kind_of_shape),
    TEST(the_widest_span_follows_the_tree),
    CU_TEST_INFO_NULL,
};
