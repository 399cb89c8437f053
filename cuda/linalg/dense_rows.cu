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

/* ---- Exchanges of rows. Some rows are followed through all the exchanges, and then moved in one
 * go, column by column. */

enum { MOST_THREADS = 1024, MOST_MOVES = 8, MOST_EXCHANGES = MOST_THREADS * MOST_MOVES / 2 };
static_assert(2 * MOST_EXCHANGES * sizeof(int2) <= TS_PIVOTING_BYTES,
              "the scratch memory holds them");

struct exchanges {
    const int32_t *pivots; /* of these rows */
    int first, count;
    bool undoes;

    /* The first `count` moves are of the rows themselves, and the next of their pivots. Where
     * several have one row, they write the same value. Gives where it is from, and where it goes.
     */
    __device__ int2 move(int index) const {
        int from = index < count       ? first + index
                   : index < 2 * count ? pivots[index - count]
                                       : -1,
            to = from;
#pragma unroll 8
        for (int turn = 0; turn < count; turn++) {
            int own = first + turn, other = __ldg(pivots + turn);
            to = to == own ? other : to == other ? own : to;
        }
        return undoes ? make_int2(to, from) : make_int2(from, to);
    }
};

static __global__ void list_moves(exchanges all, int2 *moves) {
    moves[ts_cuda_thread()] = all.move((int)ts_cuda_thread());
}

/* Without a list, every block works the moves out itself. */
template <typename Element, int MOVES>
static __global__ void __launch_bounds__(MOST_THREADS)
    move_rows(ts_dense matrix, exchanges all, const int2 *list) {
    int2 moves[MOVES];
#pragma unroll
    for (int own = 0; own < MOVES; own++)
        moves[own] =
            list ? list[own * blockDim.x + threadIdx.x] : all.move(own * blockDim.x + threadIdx.x);
    for (int64_t index = blockIdx.x; index < matrix.columns; index += gridDim.x) {
        Element *column = (Element *)matrix.data + index * matrix.pitch, held[MOVES];
#pragma unroll
        for (int own = 0; own < MOVES; own++)
            if (moves[own].x != moves[own].y)
                held[own] = column[moves[own].x];
        __syncthreads();
#pragma unroll
        for (int own = 0; own < MOVES; own++)
            if (moves[own].x != moves[own].y)
                column[moves[own].y] = held[own];
    }
}

template <int MOVES>
static void exchange(const ts_dense_work *work, const ts_dense *matrix, exchanges all) {
    enum { FEW = 64, LISTING_THREADS = 64 };
    int threads = (int)ts_round_up(ts_ceil_div(2 * all.count, MOVES), LISTING_THREADS);
    ts_queue *queue = work->device->compute;
    int2 *list = all.count > FEW ? (int2 *)work->scratch : NULL;
    if (list)
        ts_cuda_launch(list_moves, {(unsigned)threads * MOVES / LISTING_THREADS, LISTING_THREADS},
                       queue, "following rows", all, list);
    int64_t size = ts_dtype_size(matrix->dtype);
    int64_t blocks =
        ts_min(matrix->columns, ts_cuda_multiprocessors() * (2 * MOST_THREADS / threads));
    ts_cuda_launch(size == 4   ? move_rows<float, MOVES>
                   : size == 8 ? move_rows<double, MOVES>
                               : move_rows<double2, MOVES>,
                   {(unsigned)blocks, threads}, queue, "exchanging rows", *matrix, all, list);
}

void ts_cuda_swap_rows(const ts_dense_work *work, const ts_dense *matrix, const int32_t *pivots,
                       ts_range rows, bool undoes) {
    for (int64_t turn = 0, pieces = ts_ceil_div(rows.count, MOST_EXCHANGES); turn < pieces;
         turn++) {
        ts_range piece = ts_range_piece(rows, MOST_EXCHANGES, undoes ? pieces - 1 - turn : turn);
        (2 * piece.count <= MOST_THREADS
             ? exchange<1>
             : exchange<MOST_MOVES>)(work, matrix,
                                     {pivots + piece.start, (int)piece.start, (int)piece.count,
                                      undoes});
    }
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
