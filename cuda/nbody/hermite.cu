/* A warp takes a group of active bodies, one a lane, and a tile of sources, which it reads group by
 * group through shared memory. */
#include "cuda/nbody/inverse_roots.cuh"
#include "cuda/runtime/common.cuh"

extern "C" {
#include "nbody/hermite_updates.h"
#include "nbody/kernels.h"
}

enum { WARPS = 4 };

/* Only f32 has the remainder. */
template <typename Real> struct alignas(16) predicted {
    static constexpr int FIELDS = sizeof(Real) == 4 ? TS_PREDICTED_FIELDS : TS_PREDICTED_REMAINDER;
    Real field[FIELDS];

    static __device__ predicted load(const void *groups, int64_t index) {
        predicted loaded;
#pragma unroll
        for (int f = 0; f < FIELDS; f++)
            loaded.field[f] =
                ((const Real *)groups)[ts_grouped(index, TS_PREDICTED_FIELDS) + f * TS_GROUP];
        return loaded;
    }
};

template <typename Real> struct force_sum {
    Real acceleration[3], jerk[3], size, gradient;

    __device__ void add(const Real *own, const Real *other, Real softening, bool is_itself) {
        Real apart[3], closing[3], square = softening, rate = 0;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            apart[axis] = other[TS_PREDICTED_POSITION + axis] - own[TS_PREDICTED_POSITION + axis];
            if constexpr (sizeof(Real) == 4)
                apart[axis] +=
                    other[TS_PREDICTED_REMAINDER + axis] - own[TS_PREDICTED_REMAINDER + axis];
            closing[axis] = other[TS_PREDICTED_VELOCITY + axis] - own[TS_PREDICTED_VELOCITY + axis];
            square = fma(apart[axis], apart[axis], square);
            rate = fma(apart[axis], closing[axis], rate);
        }
        Real inverse = is_itself ? 0 : ts_inverse_root(square), inverse_square = inverse * inverse;
        Real pull = other[TS_PREDICTED_MASS] * inverse_square, strength = pull * inverse;
        rate *= -3 * inverse_square;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            acceleration[axis] = fma(strength, apart[axis], acceleration[axis]);
            jerk[axis] = fma(strength, fma(rate, apart[axis], closing[axis]), jerk[axis]);
        }
        size += pull;
        gradient += strength;
    }
};

/* Without BY_TYPE all bodies have one softening length. */
template <typename Real, bool BY_TYPE>
static __global__ void __launch_bounds__(WARPS *TS_CUDA_WARP)
    force_tiles(const __grid_constant__ ts_hermite_block block, ts_range slots, int64_t tasks) {
    __shared__ predicted<Real> shared[WARPS][TS_GROUP];
    int lane = threadIdx.x % TS_CUDA_WARP, warp = threadIdx.x / TS_CUDA_WARP;
    int64_t groups = ts_ceil_div(slots.count, TS_GROUP);
    for (int64_t task = (int64_t)blockIdx.x * WARPS + warp; task < tasks;
         task += (int64_t)gridDim.x * WARPS) {
        int64_t slot = slots.start + task % groups * TS_GROUP + lane;
        bool is_active = slot < ts_range_end(slots);
        slot = is_active ? slot : slots.start;
        predicted<Real> own = predicted<Real>::load(block.targets, slot);
        Real softening = (Real)ts_softening_square(&block.units.softenings, block.active[slot]);
        int itself = block.active[slot] - (int)block.own.start;
        int first = (int)(task / groups * block.tile);
        int end = (int)ts_min(first + block.tile, block.own.count);
        force_sum<Real> sum = {};
        for (; first < end; first += TS_GROUP) {
            predicted<Real> arriving = predicted<Real>::load(block.sources, first + lane);
            __syncwarp();
            shared[warp][lane] = arriving;
            __syncwarp();
#pragma unroll 8
            for (int j = 0; j < TS_GROUP; j++) {
                predicted<Real> other = shared[warp][j];
                sum.add(own.field, other.field,
                        BY_TYPE ? fmax(softening, other.field[TS_PREDICTED_SOFTENING]) : softening,
                        j == itself - first);
            }
        }
        if (!is_active)
            continue;
        int limbs = TS_WIDE_SPAN(Real);
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            ts_wide_add(block.sums, slot, TS_FORCE_ACCELERATION + axis, sum.acceleration[axis],
                        limbs);
            ts_wide_add(block.sums, slot, TS_FORCE_JERK + axis, sum.jerk[axis], limbs);
        }
        ts_wide_add(block.sums, slot, TS_FORCE_NOISE,
                    (Real)ts_hermite_rounding(block.dtype) * sum.size +
                        own.field[TS_PREDICTED_ERROR] * sum.gradient,
                    2);
    }
}

static void queue_forces(ts_queue *queue, const ts_hermite_block *block, ts_range slots) {
    int64_t tasks = ts_ceil_div(slots.count, TS_GROUP) * ts_ceil_div(block->own.count, block->tile);
    if (tasks == 0)
        return;
    unsigned blocks = (unsigned)ts_min(ts_ceil_div(tasks, WARPS), TS_CUDA_MOST_BLOCKS);
    bool by_type = block->units.softenings.runs > 1;
    ts_cuda_launch(ts_real_is_single(block->dtype)
                       ? (by_type ? force_tiles<float, true> : force_tiles<float, false>)
                       : (by_type ? force_tiles<double, true> : force_tiles<double, false>),
                   {blocks, WARPS * TS_CUDA_WARP}, queue, "summing forces and jerks", *block, slots,
                   tasks);
}

static __global__ void predict_bodies(const __grid_constant__ ts_hermite_block block) {
    if (ts_cuda_thread() < ts_hermite_predictions(&block))
        ts_hermite_predict(&block, ts_cuda_thread());
}

static void queue_predict(ts_queue *queue, const ts_hermite_block *block) {
    ts_cuda_launch_each(predict_bodies, ts_hermite_predictions(block), queue, "predicting bodies",
                        *block);
}

static __global__ void correct_bodies(const __grid_constant__ ts_hermite_block block) {
    if (ts_cuda_thread() < block.active_count)
        ts_hermite_correct(&block, ts_cuda_thread());
}

static void queue_correct(ts_queue *queue, const ts_hermite_block *block) {
    ts_cuda_launch_each(correct_bodies, block->active_count, queue, "correcting bodies", *block);
}

const ts_hermite_kernels ts_cuda_hermite = {
    .predict = queue_predict, .sum_forces = queue_forces, .correct = queue_correct};
