#include "cuda/common.cuh"

extern "C" {
#include "kernels/elementwise.h"
}

/* What a thread loads at once. */
template <typename Real> struct alignas(16) packet {
    static constexpr int size = 16 / sizeof(Real);
    Real value[size];
};

template <typename Real, ts_linear_op op>
static __global__ void apply_linear(Real factor, const Real *__restrict__ x,
                                    const Real *__restrict__ y, Real *__restrict__ to,
                                    int64_t count) {
    using Packet = packet<Real>;
    int64_t packets = count / Packet::size;
    for (int64_t p = ts_cuda_thread(); p < packets; p += ts_cuda_threads()) {
        Packet a = ((const Packet *)x)[p], b = op == TS_LINEAR_SCALE ? a : ((const Packet *)y)[p];
        for (int i = 0; i < Packet::size; i++)
            a.value[i] = TS_LINEAR_VALUE(op, factor, a.value[i], b.value[i]);
        ((Packet *)to)[p] = a;
    }
    int64_t rest = packets * Packet::size + ts_cuda_thread();
    if (rest < count)
        to[rest] = TS_LINEAR_VALUE(op, factor, x[rest], y[rest]);
}

template <typename Real> static void launch(cudaStream_t stream, const ts_linear *linear) {
    auto kernel = linear->op == TS_LINEAR_ADD     ? apply_linear<Real, TS_LINEAR_ADD>
                  : linear->op == TS_LINEAR_SCALE ? apply_linear<Real, TS_LINEAR_SCALE>
                                                  : apply_linear<Real, TS_LINEAR_AXPY>;
    unsigned blocks = ts_cuda_blocks(ts_ceil_div(linear->count, packet<Real>::size));
    kernel<<<blocks, TS_CUDA_BLOCK, 0, stream>>>((Real)linear->factor, (const Real *)linear->x,
                                                 (const Real *)linear->y, (Real *)linear->to,
                                                 linear->count);
}

static void queue_linear(ts_queue *queue, const ts_linear *linear) {
    if (linear->count == 0)
        return;
    (linear->dtype == TS_F32 ? launch<float> : launch<double>)(ts_cuda_stream(queue), linear);
    ts_cuda_require(cudaGetLastError(), "starting an element-wise kernel");
}

const ts_elementwise_kernels ts_cuda_elementwise = {.linear = queue_linear};
