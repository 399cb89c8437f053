#include "arrays/cpu/evaluate.h"
#include "core/vectorised.h"
#include "runtime/cpu/cpu.h"

enum { PIECE = 1 << 14 };

#define DEFINE_LOOP(Real)                                                                          \
    TS_VECTORISED static void linear_##Real(const ts_linear *linear, ts_range part) {              \
        const Real *x = linear->x, *y = linear->y, alpha = (Real)linear->alpha.real,               \
                   beta = (Real)linear->beta.real;                                                 \
        ts_linear_op op = linear->op;                                                              \
        void *to = linear->to;                                                                     \
        _Pragma("omp simd") for (int64_t i = part.start; i < ts_range_end(part); i++)(             \
            (Real *)to)[i] = TS_LINEAR_VALUE(op, alpha, x[i], beta, y[i]);                         \
    }
DEFINE_LOOP(float)
DEFINE_LOOP(double)

TS_VECTORISED static void linear_complex(const ts_linear *given, ts_range part) {
    ts_linear linear = *given;
    for (int64_t i = part.start; linear.dtype == TS_C64 && i < ts_range_end(part); i++)
        ts_c64_linear(&linear, i);
    for (int64_t i = part.start; linear.dtype == TS_C128 && i < ts_range_end(part); i++)
        ts_c128_linear(&linear, i);
}

static void run_linear(const void *arguments) {
    const ts_linear *linear = arguments;
    void (*loop)(const ts_linear *, ts_range) = ts_dtype_is_complex(linear->dtype) ? linear_complex
                                                : ts_real_is_single(linear->dtype) ? linear_float
                                                                                   : linear_double;
#pragma omp parallel for if (linear->count > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t piece = 0; piece < ts_ceil_div(linear->count, PIECE); piece++)
        loop(linear, ts_range_piece((ts_range){0, linear->count}, PIECE, piece));
}

static void queue_linear(ts_queue *queue, const ts_linear *linear) {
    ts_linear simple = ts_linear_simplify(*linear);
    ts_cpu_submit(queue, run_linear, &simple, sizeof simple);
}

const ts_elementwise_kernels ts_cpu_elementwise = {.linear = queue_linear,
                                                   .evaluate = ts_cpu_evaluate};
