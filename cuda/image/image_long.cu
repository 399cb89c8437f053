/* Stencils of any size. A thread has 16 sums of neighbours along a line, and slides the weights
 * over them, so a cell that it reads serves 16 products. */
#include "cuda/image/image_values.cuh"

enum { RUN = TS_STENCIL_LINE };

/* A line of cells, `stride` apart, of which `count` may be read. */
template <typename In> struct cell_line {
    const In *next;
    int64_t stride;
    int count;

    __device__ void read(ts_working<In> *cells) {
        if (count >= RUN) {
#pragma unroll
            for (int i = 0; i < RUN; i++, next += stride)
                cells[i] = ts_widen(*next);
        } else {
#pragma unroll
            for (int i = 0; i < RUN; i++, next += stride)
                cells[i] = i < count ? ts_widen(*next) : 0;
        }
        count -= RUN;
    }
};

/* Only an image of reals has NaN, which a weight of 0 must not spread. */
template <bool SKIPS_ZEROS, typename Real>
static __device__ void weigh_run(const ts_packet<Real, RUN> &weights, int count, const Real *cells,
                                 Real *sums) {
#pragma unroll
    for (int k = 0; k < RUN; k++) {
        if (k >= count)
            break;
#pragma unroll
        for (int i = 0; i < RUN; i++)
            if (!SKIPS_ZEROS || weights.at[k] != 0)
                sums[i] = fma(weights.at[k], cells[k + i], sums[i]);
    }
}

/* Adds to sum i the products of the weights with the cells from i on. */
template <bool SKIPS_ZEROS, typename In, typename Real>
static __device__ void slide(cell_line<In> line, const Real *weights, int taps, Real *sums) {
    Real cells[2 * RUN];
    line.read(cells);
    for (; taps > RUN; taps -= RUN, weights += RUN) {
        line.read(cells + RUN);
        weigh_run<SKIPS_ZEROS>(*(const ts_packet<Real, RUN> *)weights, RUN, cells, sums);
#pragma unroll
        for (int i = 0; i < RUN; i++)
            cells[i] = cells[RUN + i];
    }
    ts_packet<Real, RUN> last = *(const ts_packet<Real, RUN> *)weights;
    line.read(cells + RUN);
    weigh_run<SKIPS_ZEROS>(last, taps, cells, sums);
}

/* The cells above and below a thread's run of rows, in one column. */
template <typename In>
static __device__ cell_line<In> column_at(const ts_image_pass &pass, int64_t plane, int64_t row,
                                          int64_t column) {
    const ts_stencil &stencil = pass.stencil;
    return {(const In *)pass.from.data +
                ts_planes_offset(&pass.from, plane, row - stencil.before[0], column),
            pass.from.strides[0],
            (int)ts_min(ts_range_end(pass.box[0]) - row, RUN) + stencil.size[0] - 1};
}

enum { GENERAL_THREADS = 128 };

template <typename In>
static __global__ void __launch_bounds__(GENERAL_THREADS)
    filter_general(const __grid_constant__ ts_image_pass pass, ts_image_grid grid) {
    using Real = ts_working<In>;
    const ts_stencil &stencil = pass.stencil;
    int64_t row = grid.row(pass, RUN), column = grid.column(GENERAL_THREADS) + threadIdx.x;
    int clipped = 0;
    if (ts_range_has(pass.box[1], column)) {
        Real sums[RUN][1] = {};
        cell_line<In> line = column_at<In>(pass, grid.plane(), row, column - stencil.before[1]);
        const Real *weights = (const Real *)stencil.lines;
        for (int j = 0; j < stencil.size[1]; j++, line.next++)
            slide<std::is_floating_point_v<In>>(
                line, weights + j * ts_stencil_line(stencil.size[0]), stencil.size[0], sums[0]);
        clipped = ts_put_values<In>(pass, grid.plane(), row, column, sums);
    }
    ts_count_clipped(pass, clipped);
}

/* A block filters down 32 rows of as many columns as it has threads, into shared memory, and then
 * across them, with a lane for each row. */
template <typename Real> constexpr int SEPARABLE_THREADS = 1024 / sizeof(Real);
enum { SEPARABLE_ROWS = TS_CUDA_WARP };

template <typename In>
static __global__ void __launch_bounds__(SEPARABLE_THREADS<ts_working<In>>)
    filter_separable(const __grid_constant__ ts_image_pass pass, ts_image_grid grid, int width) {
    using Real = ts_working<In>;
    constexpr int THREADS = SEPARABLE_THREADS<Real>;
    __shared__ Real between[SEPARABLE_ROWS][THREADS + 1];
    const ts_stencil &stencil = pass.stencil;
    const Real *down = (const Real *)stencil.lines,
               *across = down + ts_stencil_line(stencil.size[0]);
    int64_t row = grid.row(pass, SEPARABLE_ROWS), first = grid.column(width);
    int rows = (int)ts_min(ts_range_end(pass.box[0]) - row, SEPARABLE_ROWS);
    int columns = (int)ts_min(ts_range_end(pass.box[1]) - first, width);

#pragma unroll 1
    for (int top = 0; top < rows && threadIdx.x < columns + stencil.size[1] - 1; top += RUN) {
        Real sums[RUN] = {};
        slide<std::is_floating_point_v<In>>(
            column_at<In>(pass, grid.plane(), row + top, first + threadIdx.x - stencil.before[1]),
            down, stencil.size[0], sums);
#pragma unroll
        for (int i = 0; i < RUN; i++)
            between[top + i][threadIdx.x] = sums[i];
    }
    __syncthreads();

    int lane = threadIdx.x % TS_CUDA_WARP, clipped = 0;
#pragma unroll 1
    for (int left = threadIdx.x / TS_CUDA_WARP * RUN; lane < rows && left < columns;
         left += THREADS / TS_CUDA_WARP * RUN) {
        Real sums[1][RUN] = {};
        slide<std::is_floating_point_v<In>>(
            cell_line<Real>{&between[lane][left], 1, THREADS - left}, across, stencil.size[1],
            sums[0]);
        clipped += ts_put_values<In>(pass, grid.plane(), row + lane, first + left, sums);
    }
    ts_count_clipped(pass, clipped);
}

int ts_cuda_widest_separable(ts_dtype working) {
    return (ts_real_is_single(working) ? SEPARABLE_THREADS<float> : SEPARABLE_THREADS<double>) / 2 +
           1;
}

template <typename In> static void launch(ts_queue *queue, const ts_image_pass *pass) {
    const char *doing = "filtering an image";
    if (pass->stencil.form == TS_STENCIL_SEPARABLE) {
        constexpr int THREADS = SEPARABLE_THREADS<ts_working<In>>;
        int width = (THREADS - pass->stencil.size[1] + 1) / RUN * RUN;
        ts_image_grid grid(pass, SEPARABLE_ROWS, width);
        ts_cuda_launch(filter_separable<In>, {grid.blocks(pass), THREADS}, queue, doing, *pass,
                       grid, width);
    } else {
        ts_image_grid grid(pass, RUN, GENERAL_THREADS);
        ts_cuda_launch(filter_general<In>, {grid.blocks(pass), GENERAL_THREADS}, queue, doing,
                       *pass, grid);
    }
}

void ts_cuda_long_stencil(ts_queue *queue, const ts_image_pass *pass) {
    switch (pass->from.dtype) {
    case TS_U8: return launch<uint8_t>(queue, pass);
    case TS_U16: return launch<uint16_t>(queue, pass);
    case TS_F32: return launch<float>(queue, pass);
    case TS_I32: /* these two are converted to f64 before the first pass */
    case TS_I64:
    case TS_F64:
    case TS_C64:
    case TS_C128: break;
    }
    launch<double>(queue, pass);
}
