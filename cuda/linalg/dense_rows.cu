/* The dense solvers' kernels that only move or measure elements. */
#include <cub/block/block_reduce.cuh>

#include "cuda/linalg/dense.cuh"

struct merge_summaries {
    __device__ ts_vector_summary operator()(ts_vector_summary one,
                                            const ts_vector_summary &other) const {
        ts_summary_merge(&one, &other);
        return one;
    }
};

/* A block takes a vector. */
static __global__ void survey_vectors(const __grid_constant__ ts_dense_survey job) {
    using Reduce = cub::BlockReduce<ts_vector_summary, TS_CUDA_BLOCK>;
    __shared__ Reduce::TempStorage scratch;
    ts_vector_summary summary = {};
    int64_t length = job.takes_rows ? job.matrix.columns : job.matrix.rows;
#pragma unroll 4
    for (int64_t index = threadIdx.x; index < length; index += TS_CUDA_BLOCK)
        ts_summary_add(&job, blockIdx.x, index, &summary);
    summary = Reduce(scratch).Reduce(summary, merge_summaries());
    if (threadIdx.x == 0)
        job.summaries[blockIdx.x] = summary;
}

void ts_cuda_survey_dense(const ts_dense_work *work, const ts_dense_survey *job) {
    int64_t count = job->takes_rows ? job->matrix.rows : job->matrix.columns;
    ts_cuda_launch(survey_vectors, {(unsigned)count}, work->device->compute, "surveying a matrix",
                   *job);
}

static __global__ void change_elements(const __grid_constant__ ts_dense_change job) {
    for (int64_t column = blockIdx.y;
         ts_cuda_thread() < job.matrix.rows && column < job.matrix.columns; column += gridDim.y)
        ts_change_element(&job, ts_cuda_thread(), column);
}

void ts_cuda_change_dense(const ts_dense_work *work, const ts_dense_change *job) {
    ts_cuda_launch(
        change_elements,
        {dim3(ts_cuda_blocks(job->matrix.rows), (unsigned)ts_min(job->matrix.columns, 1024))},
        work->device->compute, "scaling a matrix", *job);
}

/* ---- Exchanges of rows. Each thread follows a few rows through all the exchanges, and the block
 * then moves them in one go, column by column. */

enum { MOST_SWAP_THREADS = 1024, MOVES = 2 * TS_WIDEST_BLOCK / MOST_SWAP_THREADS };

/* Thread t of the first half of the moves has row t of the range. One of the second half has that
 * row's pivot; where several have the same row, they write the same value. */
template <typename Element, int OWN_MOVES>
static __global__ void __launch_bounds__(MOST_SWAP_THREADS)
    swap_rows(ts_dense matrix, const int32_t *pivots, int first, int count, bool undoes) {
    __shared__ int32_t others[TS_WIDEST_BLOCK];
    for (int turn = threadIdx.x; turn < count; turn += blockDim.x)
        others[turn] = pivots[first + turn];
    __syncthreads();
    int from[OWN_MOVES], to[OWN_MOVES];
#pragma unroll
    for (int move = 0; move < OWN_MOVES; move++) {
        int index = move * blockDim.x + threadIdx.x;
        from[move] = to[move] = index < count       ? first + index
                                : index < 2 * count ? others[index - count]
                                                    : -1;
    }
    for (int turn = 0; turn < count; turn++) {
        int own = first + turn, other = others[turn];
#pragma unroll
        for (int move = 0; move < OWN_MOVES; move++)
            to[move] = to[move] == own ? other : to[move] == other ? own : to[move];
    }
    for (int64_t index = blockIdx.x; index < matrix.columns; index += gridDim.x) {
        Element *column = (Element *)matrix.data + index * matrix.pitch, held[OWN_MOVES];
#pragma unroll
        for (int move = 0; move < OWN_MOVES; move++)
            if (from[move] != to[move])
                held[move] = column[undoes ? to[move] : from[move]];
        __syncthreads();
#pragma unroll
        for (int move = 0; move < OWN_MOVES; move++)
            if (from[move] != to[move])
                column[undoes ? from[move] : to[move]] = held[move];
    }
}

template <typename Element> static auto swapper_for(int64_t moves) {
    return moves <= 1   ? swap_rows<Element, 1>
           : moves <= 2 ? swap_rows<Element, 2>
           : moves <= 4 ? swap_rows<Element, 4>
                        : swap_rows<Element, MOVES>;
}

void ts_cuda_swap_rows(const ts_dense_work *work, const ts_dense *matrix, const int32_t *pivots,
                       ts_range rows, bool undoes) {
    int threads = (int)ts_min(ts_round_up(2 * rows.count, TS_CUDA_WARP), MOST_SWAP_THREADS);
    int64_t size = ts_dtype_size(matrix->dtype), moves = ts_ceil_div(2 * rows.count, threads);
    int64_t blocks =
        ts_min(matrix->columns, ts_cuda_multiprocessors() * (MOST_SWAP_THREADS / threads));
    ts_cuda_launch(size == 4   ? swapper_for<float>(moves)
                   : size == 8 ? swapper_for<double>(moves)
                               : swapper_for<double2>(moves),
                   {(unsigned)blocks, threads}, work->device->compute, "exchanging rows", *matrix,
                   pivots, (int)rows.start, (int)rows.count, undoes);
}

/* NaN may leave any pivot. */
static __global__ void renumber(int32_t *pivots, int64_t count, int64_t rows, int64_t first) {
    int64_t row = ts_cuda_thread();
    if (row < count)
        pivots[row] = (int32_t)(first + ts_min(ts_max(pivots[row] - 1, row), rows - 1));
}

void ts_cuda_renumber_pivots(const ts_dense_work *work, const ts_dense *panel, int32_t *pivots,
                             int64_t first) {
    ts_cuda_launch_each(renumber, panel->columns, work->device->compute, "numbering pivots", pivots,
                        panel->columns, panel->rows, first);
}
