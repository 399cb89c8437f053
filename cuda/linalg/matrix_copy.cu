/* A block copies a square through shared memory, so that it reads along the source's contiguous
 * axis and writes along the target's. */
#include "cuda/linalg/matrix_copy.cuh"

enum { SIDE = TS_CUDA_WARP, WARPS = TS_CUDA_BLOCK / TS_CUDA_WARP };

/* Calls visit(i, j, offset) for this thread's elements of the square that the copy takes. */
template <typename Visit>
static __device__ void walk(const ts_matrix_copy &copy, const ts_view &view, int64_t top,
                            int64_t left, Visit visit) {
    const ts_range *range = view.box.range;
    bool has_rows = view.strides[1] == 1;
#pragma unroll
    for (int turn = 0; turn < SIDE / WARPS; turn++) {
        int lane = threadIdx.x % SIDE, line = turn * WARPS + threadIdx.x / SIDE;
        int i = has_rows ? line : lane, j = has_rows ? lane : line;
        if (top + i < range[0].count && left + j < range[1].count &&
            ts_matrix_copy_takes(&copy, range[0].start + top + i, range[1].start + left + j))
            visit(i, j, (top + i) * view.strides[0] + (left + j) * view.strides[1]);
    }
}

/* A caller's complex array need only be aligned to its parts, so they move one by one. */
template <typename Real, int PARTS>
static __global__ void copy_squares(const __grid_constant__ ts_matrix_copy copy) {
    __shared__ Real square[PARTS][SIDE][SIDE + 1];
    const ts_range *range = copy.to.box.range;
    unsigned across = (unsigned)ts_ceil_div(range[1].count, SIDE);
    int64_t top = (int64_t)(blockIdx.x / across) * SIDE,
            left = (int64_t)(blockIdx.x % across) * SIDE;
    /* A square that lies above the diagonal of its cell has nothing to copy. */
    int period = copy.mirrored.period;
    if (period) {
        int row = (int)(range[0].start + top) % period,
            column = (int)(range[1].start + left) % period;
        if (row + SIDE <= column && column + SIDE <= period)
            return;
    }
    walk(copy, copy.from, top, left, [&](int i, int j, int64_t offset) {
        for (int part = 0; part < PARTS; part++)
            square[part][i][j] = ((const Real *)copy.from.data)[offset * PARTS + part];
    });
    __syncthreads();
    walk(copy, copy.to, top, left, [&](int i, int j, int64_t offset) {
        Real *to = (Real *)copy.to.data + offset * PARTS;
        to[0] = square[0][i][j];
        if constexpr (PARTS == 2)
            to[1] = TS_MATRIX_COPY_IMAG(&copy, range[0].start + top + i, range[1].start + left + j,
                                        square[1][i][j]);
    });
}

void ts_cuda_copy_matrix(ts_queue *queue, const ts_matrix_copy *copy) {
    const ts_range *range = copy->to.box.range;
    int64_t squares = ts_ceil_div(range[0].count, SIDE) * ts_ceil_div(range[1].count, SIDE);
    ts_cuda_launch_each(TS_CUDA_FOR_DTYPE(copy->to.dtype, copy_squares), squares * TS_CUDA_BLOCK,
                        queue, "copying a matrix", *copy);
}
