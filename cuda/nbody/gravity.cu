/* A warp takes a pair of tiles. Each lane keeps ROWS bodies of the first in registers. The second
 * is taken in groups: each body of a group rotates through the lanes together with its sum, so one
 * distance serves both bodies.
 *
 * In f32, using the positions' remainders costs half as much again. So a group is first evaluated
 * without them, and once more with them only if that finds a close pair (nbody/kernels.h). */
#include <type_traits>

#include "cuda/nbody/inverse_roots.cuh"
#include "cuda/runtime/common.cuh"

extern "C" {
#include "nbody/body_updates.h"
#include "nbody/kernels.h"
}

enum { WARPS = 4 };

template <typename Real> struct alignas(16) source {
    Real at[3], mass;
};

/* Four fields from the `first` on. For the remainders, `mass` holds the squared distance below
 * which a pair is close. */
template <typename Real>
static __device__ source<Real> load(const ts_field &field, int64_t body, int first = 0) {
    const Real *at =
        (const Real *)field.sources + ts_grouped(body, TS_SOURCE_FIELDS(Real)) + first * TS_GROUP;
    return {{at[0], at[TS_GROUP], at[2 * TS_GROUP]}, at[3 * TS_GROUP]};
}

/* A warp's shared memory. The rotating group is stored twice, so that no index wraps. */
template <typename Real, int ROWS> struct workspace {
    source<Real> passing[2 * TS_GROUP];
};

template <int ROWS> struct workspace<float, ROWS> {
    source<float> passing[2 * TS_GROUP], remainders[2 * TS_GROUP];
    float close[2 * TS_GROUP];
    float sums[ROWS][3][TS_GROUP]; /* of the rows, from before this group */
};

template <typename Real, int QUANTITIES>
static __device__ void flush(const ts_field &field, int64_t body, const Real *sum) {
    if (body >= field.count)
        return;
#pragma unroll
    for (int q = 0; q < QUANTITIES; q++)
        ts_wide_add({field.sums.integers, QUANTITIES}, body, q, sum[q], TS_WIDE_SPAN(Real));
}

/* Returns the softened square of the distance. */
template <typename Real, int QUANTITIES, bool BOTH>
static __device__ Real interact(const Real (&apart)[3], Real one_mass, Real other_mass,
                                Real softening, bool is_itself, Real *one_sum, Real *other_sum) {
    Real square = softening;
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        square = fma(apart[axis], apart[axis], square);
    Real strength = QUANTITIES == 1 ? ts_inverse_root(square) : ts_inverse_root_cubed(square);
    strength = is_itself ? 0 : strength;
    if constexpr (QUANTITIES == 1) {
        one_sum[0] = fma(other_mass, strength, one_sum[0]);
        if (BOTH)
            other_sum[0] = fma(one_mass, strength, other_sum[0]);
    } else {
        Real on_one = other_mass * strength, on_other = one_mass * strength;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            one_sum[axis] = fma(on_one, apart[axis], one_sum[axis]);
            if (BOTH)
                other_sum[axis] = fma(-on_other, apart[axis], other_sum[axis]);
        }
    }
    return square;
}

/* Sums the interactions of some of a lane's rows with the rotating group, using `remainders` unless
 * it is NULL. When a tile is paired with itself, row `itself` is the lane's own body in that group.
 * Returns whether the lane found a close pair. */
template <typename Real, int COUNT, int QUANTITIES, bool BOTH, typename Workspace>
static __device__ __forceinline__ bool
interact_with_group(const source<Real> (&own)[COUNT], const source<Real> *remainders, int itself,
                    const Workspace &shared, Real softening, Real (&sums)[COUNT][QUANTITIES],
                    Real (&passed)[QUANTITIES]) {
    constexpr bool SINGLE = std::is_same_v<Real, float>;
    int lane = threadIdx.x % TS_CUDA_WARP;
    bool is_close = false;
#pragma unroll 4
    for (int turn = 0; turn < TS_GROUP; turn++) {
        source<Real> other = shared.passing[lane + turn];
        [[maybe_unused]] int nearest =
            INT32_MAX; /* as bits, of which Hopper compares three at once */
#pragma unroll
        for (int k = 0; k < COUNT; k++) {
            Real apart[3];
#pragma unroll
            for (int axis = 0; axis < 3; axis++) {
                apart[axis] = other.at[axis] - own[k].at[axis];
                if constexpr (SINGLE)
                    if (remainders)
                        apart[axis] +=
                            shared.remainders[lane + turn].at[axis] - remainders[k].at[axis];
            }
            [[maybe_unused]] Real square = interact<Real, QUANTITIES, BOTH>(
                apart, own[k].mass, other.mass, softening, !BOTH && turn == 0 && k == itself,
                sums[k], passed);
            if constexpr (SINGLE)
                nearest = min(nearest, __float_as_int(square));
        }
        if constexpr (SINGLE)
            is_close |= nearest < __float_as_int(shared.close[lane + turn]);
#pragma unroll
        for (int q = 0; BOTH && q < QUANTITIES; q++)
            passed[q] = __shfl_sync(TS_CUDA_ALL_LANES, passed[q], lane + 1);
    }
    return is_close;
}

template <int COUNT>
static __device__ void save_sums(const float (&sums)[COUNT][3], float (*to)[3][TS_GROUP]) {
#pragma unroll
    for (int k = 0; k < COUNT; k++)
#pragma unroll
        for (int axis = 0; axis < 3; axis++)
            to[k][axis][threadIdx.x % TS_CUDA_WARP] = sums[k][axis];
}

template <int COUNT>
static __device__ void restore_sums(float (&sums)[COUNT][3], const float (*from)[3][TS_GROUP]) {
#pragma unroll
    for (int k = 0; k < COUNT; k++)
#pragma unroll
        for (int axis = 0; axis < 3; axis++)
            sums[k][axis] = from[k][axis][threadIdx.x % TS_CUDA_WARP];
}

/* Evaluates the group using the remainders, starting from the saved sums. The registers hold only a
 * few such rows at a time. */
template <int ROWS, bool BOTH>
static __device__ bool interact_with_close_group(const ts_field &field, int64_t first_row,
                                                 int group, workspace<float, ROWS> &shared,
                                                 float softening, float (&passed)[3]) {
    constexpr int COUNT = ROWS < 4 ? ROWS : 4;
    int lane = threadIdx.x % TS_CUDA_WARP;
    bool is_close = false;
    passed[0] = passed[1] = passed[2] = 0;
#pragma unroll 1
    for (int first = 0; first < ROWS; first += COUNT) {
        source<float> own[COUNT], remainders[COUNT];
        float sums[COUNT][3];
#pragma unroll
        for (int k = 0; k < COUNT; k++) {
            int64_t body = first_row + (first + k) * TS_GROUP + lane;
            own[k] = load<float>(field, body);
            remainders[k] = load<float>(field, body, TS_SOURCE_REMAINDERS);
        }
        restore_sums(sums, shared.sums + first);
        is_close |= interact_with_group<float, COUNT, 3, BOTH>(own, remainders, group - first,
                                                               shared, softening, sums, passed);
        save_sums(sums, shared.sums + first);
    }
    return is_close;
}

template <typename Real, int ROWS>
static __device__ void load_rotating_group(const ts_field &field, int64_t body,
                                           workspace<Real, ROWS> &shared) {
    int lane = threadIdx.x % TS_CUDA_WARP;
    source<Real> arriving = load<Real>(field, body);
    __syncwarp();
    shared.passing[lane] = shared.passing[lane + TS_GROUP] = arriving;
    if constexpr (std::is_same_v<Real, float>) {
        arriving = load<Real>(field, body, TS_SOURCE_REMAINDERS);
        shared.remainders[lane] = shared.remainders[lane + TS_GROUP] = arriving;
        shared.close[lane] = shared.close[lane + TS_GROUP] = arriving.mass;
    }
    __syncwarp();
}

/* A tile that is paired with itself (not BOTH) evaluates each pair twice, once for each body. */
template <typename Real, int ROWS, int QUANTITIES, bool BOTH>
static __device__ void pair_tiles(const ts_field &field, int64_t first_row, int64_t first_column,
                                  Real softening, workspace<Real, ROWS> &shared) {
    int lane = threadIdx.x % TS_CUDA_WARP;
    Real sums[ROWS][QUANTITIES] = {};
    source<Real> own[ROWS];
#pragma unroll
    for (int k = 0; k < ROWS; k++)
        own[k] = load<Real>(field, first_row + k * TS_GROUP + lane);

    /* After a group with a close pair the next is likely to have one too, as in a distant cluster.
     */
    [[maybe_unused]] bool is_close = false;
#pragma unroll 1
    for (int group = 0; group < ROWS; group++) {
        int64_t column = first_column + group * TS_GROUP + lane;
        load_rotating_group(field, column, shared);
        Real passed[QUANTITIES] = {};
        if constexpr (std::is_same_v<Real, float>) {
            save_sums(sums, shared.sums);
            if (BOTH && !is_close)
                is_close = __any_sync(TS_CUDA_ALL_LANES,
                                      interact_with_group<Real, ROWS, 3, BOTH>(
                                          own, nullptr, group, shared, softening, sums, passed));
            if (!BOTH || is_close) {
                is_close = __any_sync(TS_CUDA_ALL_LANES,
                                      interact_with_close_group<ROWS, BOTH>(
                                          field, first_row, group, shared, softening, passed));
                restore_sums(sums, shared.sums);
            }
        } else {
            interact_with_group<Real, ROWS, QUANTITIES, BOTH>(own, nullptr, group, shared,
                                                              softening, sums, passed);
        }
        if (BOTH)
            flush<Real, QUANTITIES>(field, column, passed);
    }
#pragma unroll
    for (int k = 0; k < ROWS; k++)
        flush<Real, QUANTITIES>(field, first_row + k * TS_GROUP + lane, sums[k]);
}

/* Calls a function with the first row and column of each pair of tiles that falls to this warp. */
template <typename Function>
static __device__ __forceinline__ void for_own_tiles(ts_pair_block block, int64_t pairs, int tile,
                                                     int warp, Function function) {
    for (int64_t pair = (int64_t)blockIdx.x * WARPS + warp; pair < pairs;
         pair += (int64_t)gridDim.x * WARPS) {
        int64_t row, column;
        ts_pair_of_tiles(block.rows.start == block.columns.start, block.rows.count / tile, pair,
                         &row, &column);
        function(block.rows.start + row * tile, block.columns.start + column * tile);
    }
}

/* Leaves out the tiles that have several softening lengths. */
template <typename Real, int ROWS, int QUANTITIES>
static __global__ void __launch_bounds__(WARPS *TS_CUDA_WARP)
    sum_pairs(const __grid_constant__ ts_field field, ts_pair_block block, int64_t pairs) {
    constexpr int TILE = ROWS * TS_GROUP;
    __shared__ workspace<Real, ROWS> shared[WARPS];
    int warp = __shfl_sync(TS_CUDA_ALL_LANES, threadIdx.x / TS_CUDA_WARP, 0);
    for_own_tiles(block, pairs, TILE, warp, [&](int64_t row, int64_t column) {
        Real softening = (Real)ts_tiles_softening(&field, row, column, TILE);
        if (softening < 0)
            return;
        if (row == column)
            pair_tiles<Real, ROWS, QUANTITIES, false>(field, row, column, softening, shared[warp]);
        else
            pair_tiles<Real, ROWS, QUANTITIES, true>(field, row, column, softening, shared[warp]);
    });
}

static __global__ void sum_mixed_pairs(const __grid_constant__ ts_field field, ts_pair_block block,
                                       int64_t pairs, int tile) {
    for_own_tiles(block, pairs, tile, threadIdx.x / TS_CUDA_WARP, [&](int64_t row, int64_t column) {
        if (ts_tiles_softening(&field, row, column, tile) >= 0)
            return;
        for (int i = threadIdx.x % TS_CUDA_WARP; i < tile; i += TS_CUDA_WARP) {
            if (row + i < field.count)
                ts_body_meet_tile(&field, row + i, {column, tile});
            if (row != column && column + i < field.count)
                ts_body_meet_tile(&field, column + i, {row, tile});
        }
    });
}

template <typename Real, int ROWS, int QUANTITIES>
static void launch(ts_queue *queue, const ts_field *field, ts_pair_block block) {
    int64_t pairs = ts_pairs_of_tiles(block.rows.start == block.columns.start,
                                      block.rows.count / (ROWS * TS_GROUP),
                                      block.columns.count / (ROWS * TS_GROUP));
    unsigned blocks = (unsigned)ts_min(ts_ceil_div(pairs, WARPS), TS_CUDA_MOST_BLOCKS);
    ts_cuda_launch(sum_pairs<Real, ROWS, QUANTITIES>, {blocks, WARPS * TS_CUDA_WARP}, queue,
                   "summing over pairs of bodies", *field, block, pairs);
    if (field->softenings.runs > 1)
        ts_cuda_launch(sum_mixed_pairs, {blocks, WARPS * TS_CUDA_WARP}, queue,
                       "summing over pairs of bodies", *field, block, pairs, ROWS * TS_GROUP);
}

/* Larger tiles spend less on shuffles and wide sums, but there must be enough to fill the card. */
template <typename Real> constexpr int MOST_ROWS = 64 / sizeof(Real);
enum { SOME_ROWS = 4, SOME_BODIES = 1 << 13, MANY_BODIES = 1 << 16 };

static int tile(int64_t count, ts_dtype dtype) {
    int most = ts_real_is_single(dtype) ? MOST_ROWS<float> : MOST_ROWS<double>;
    return TS_GROUP * (count >= MANY_BODIES ? most : count >= SOME_BODIES ? SOME_ROWS : 1);
}

template <typename Real, int QUANTITIES>
static void launch_tiled(ts_queue *queue, const ts_field *field, ts_pair_block block) {
    int rows = tile(field->count, field->dtype) / TS_GROUP;
    (rows == 1           ? launch<Real, 1, QUANTITIES>
     : rows == SOME_ROWS ? launch<Real, SOME_ROWS, QUANTITIES>
                         : launch<Real, MOST_ROWS<Real>, QUANTITIES>)(queue, field, block);
}

static void queue_pairs(ts_queue *queue, const ts_field *field, ts_pair_block block) {
    (field->sums.quantities == 1       ? launch_tiled<double, 1>
     : ts_real_is_single(field->dtype) ? launch_tiled<float, 3>
                                       : launch_tiled<double, 3>)(queue, field, block);
}

static __global__ void merge_integers(int64_t *into, const int64_t *other, int64_t count) {
    for (int64_t i = ts_cuda_thread(); i < count; i += ts_cuda_threads())
        into[i] += other[i];
}

static void queue_merge(ts_queue *queue, int64_t *into, const int64_t *other, int64_t count) {
    ts_cuda_launch_each(merge_integers, count, queue, "merging forces", into, other, count);
}

static __global__ void update_bodies(const __grid_constant__ ts_body_update update) {
    if (ts_cuda_thread() < update.range.count)
        ts_body_apply(&update, update.range.start + ts_cuda_thread());
}

static void queue_update(ts_queue *queue, const ts_body_update *update) {
    ts_cuda_launch_each(update_bodies, update->range.count, queue, "moving bodies", *update);
}

static __global__ void total_groups(const __grid_constant__ ts_totalling job) {
    if (ts_cuda_thread() * TS_GROUP < job.count)
        job.groups[ts_cuda_thread()] = ts_group_totals(&job, ts_cuda_thread());
}

static void queue_total(ts_queue *queue, const ts_totalling *job) {
    ts_cuda_launch_each(total_groups, ts_ceil_div(job->count, TS_GROUP), queue, "summing energies",
                        *job);
}

const ts_gravity_kernels ts_cuda_gravity = {.tile = tile,
                                            .pairs = queue_pairs,
                                            .merge = queue_merge,
                                            .update = queue_update,
                                            .total = queue_total};
