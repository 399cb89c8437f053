#include "cuda/arrays/evaluate.cuh"

template <typename Real, ts_linear_op op>
static __global__ void apply_linear(Real alpha, const Real *x, Real beta, const Real *y, Real *to,
                                    int64_t count) {
    using Packet = ts_packet<Real>;
    int64_t packets = count / Packet::WIDTH;
    for (int64_t p = ts_cuda_thread(); p < packets; p += ts_cuda_threads()) {
        Packet a = ((const Packet *)x)[p], b = op == TS_LINEAR_SCALE ? a : ((const Packet *)y)[p];
        for (int i = 0; i < Packet::WIDTH; i++)
            a.at[i] = TS_LINEAR_VALUE(op, alpha, a.at[i], beta, b.at[i]);
        ((Packet *)to)[p] = a;
    }
    int64_t rest = packets * Packet::WIDTH + ts_cuda_thread();
    if (rest < count)
        to[rest] = TS_LINEAR_VALUE(op, alpha, x[rest], beta, y[rest]);
}

/* A thread takes 16 bytes. */
static __global__ void apply_complex(const __grid_constant__ ts_linear linear) {
    int64_t i = ts_cuda_thread();
    if (linear.dtype == TS_C128 && i < linear.count)
        ts_c128_linear(&linear, i);
    for (int64_t at = 2 * i; linear.dtype == TS_C64 && at < ts_min(2 * i + 2, linear.count); at++)
        ts_c64_linear(&linear, at);
}

static const char STARTING[] = "starting an element-wise kernel";

template <typename Real> static void launch(ts_queue *queue, const ts_linear *linear) {
    auto kernel = linear->op == TS_LINEAR_ADD     ? apply_linear<Real, TS_LINEAR_ADD>
                  : linear->op == TS_LINEAR_SCALE ? apply_linear<Real, TS_LINEAR_SCALE>
                  : linear->op == TS_LINEAR_AXPY  ? apply_linear<Real, TS_LINEAR_AXPY>
                                                  : apply_linear<Real, TS_LINEAR_AXPBY>;
    ts_cuda_launch_each(kernel, ts_ceil_div(linear->count, ts_packet<Real>::WIDTH), queue, STARTING,
                        (Real)linear->alpha.real, (const Real *)linear->x, (Real)linear->beta.real,
                        (const Real *)linear->y, (Real *)linear->to, linear->count);
}

static void queue_linear(ts_queue *queue, const ts_linear *given) {
    ts_linear linear = ts_linear_simplify(*given);
    if (ts_dtype_is_complex(linear.dtype))
        ts_cuda_launch_each(apply_complex,
                            ts_ceil_div(linear.count * ts_dtype_size(linear.dtype), 16), queue,
                            STARTING, linear);
    else
        (ts_real_is_single(linear.dtype) ? launch<float> : launch<double>)(queue, &linear);
}

const ts_elementwise_kernels ts_cuda_elementwise = {.linear = queue_linear,
                                                    .evaluate = ts_cuda_evaluate};
