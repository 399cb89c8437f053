/* Separable stencils, in one pass. A block filters down 32 rows of as many columns as it has
 * threads, into shared memory, and then across them. There each warp takes up to two runs of one
 * channel, and each lane a row. */
#include "cuda/image/image_slide.cuh"

enum { LINES = TS_CUDA_WARP, PACKED = 4 };

template <typename Real> union shared_rows {
    Real between[LINES][ROW_THREADS<Real> + 1];

    /* For lanes that read packets. They may read a little past the last row. */
    ts_packet<Real, PACKED> packets[LINES + 1][ROW_THREADS<Real> / PACKED + 1];
};

/* The first column of a warp's run. */
template <typename Real> static __device__ int left_of(int turn, int spacing) {
    int run = threadIdx.x / TS_CUDA_WARP + turn * (ROW_THREADS<Real> / TS_CUDA_WARP);
    return spacing == 1 ? run * RUN : run / spacing * spacing * RUN + run % spacing;
}

static __device__ int rows_of(const ts_image_pass &pass, const ts_image_tile &tile) {
    return (int)ts_min(ts_range_end(pass.box.range[TS_Y]) - tile.row, LINES);
}

static __device__ int columns_of(const ts_image_pass &pass, const ts_image_grid &grid,
                                 const ts_image_tile &tile) {
    return (int)ts_min(ts_range_end(pass.box.range[TS_X]) - tile.column, grid.sides[TS_X]);
}

/* For all the threads of a block, each with the sums of its two runs. */
template <typename In, typename Real>
static __device__ __forceinline__ void
put_runs(const ts_image_pass &pass, const ts_image_tile &tile, int columns, const Real *first,
         const Real *second, shared_rows<Real> &shared) {
    int lane = threadIdx.x % TS_CUDA_WARP, spacing = pass.spacing;
    __syncthreads();
#pragma unroll
    for (int turn = 0; turn < 2; turn++) {
        const Real *values = turn ? second : first;
        int left = left_of<Real>(turn, spacing);
        if (left < columns && spacing == 1) {
#pragma unroll
            for (int i = 0; i < RUN; i += PACKED)
                shared.packets[lane][(left + i) / PACKED] = {
                    {values[i], values[i + 1], values[i + 2], values[i + 3]}};
        } else if (left < columns) {
#pragma unroll
            for (int i = 0; i < RUN; i++)
                ((Real *)shared.packets[lane])[left + i * spacing] = values[i];
        }
    }
    __syncthreads();

    constexpr int ACROSS = ROW_THREADS<Real> / PACKED, SHARE = LINES / PACKED; /* rows */
    int packet = threadIdx.x % ACROSS, top = threadIdx.x / ACROSS * SHARE, clipped = 0;
    if (packet * PACKED < columns && top < rows_of(pass, tile)) {
        Real values[SHARE][PACKED];
#pragma unroll
        for (int r = 0; r < SHARE; r++) {
            auto own = shared.packets[top + r][packet];
#pragma unroll
            for (int c = 0; c < PACKED; c++)
                values[r][c] = own.at[c];
        }
        clipped =
            ts_put_values<In>(pass, tile.to, tile.row + top, tile.column + packet * PACKED, values);
    }
    ts_count_clipped(pass.to, pass.clipped, clipped);
}

template <typename In, method METHOD>
static __global__ void __launch_bounds__(ROW_THREADS<ts_working<In>>,
                                         METHOD == ADDS || sizeof(In) == 8 ? 3 : 2)
    filter_any_lines(const __grid_constant__ ts_image_pass pass,
                     const __grid_constant__ ts_image_grid grid) {
    using Real = ts_working<In>;
    __shared__ shared_rows<Real> shared;
    const ts_stencil &stencil = pass.stencil;
    const int *size = stencil.window.size, spacing = pass.spacing;
    const Real *down = (const Real *)stencil.lines, *across = down + ts_stencil_line(size[TS_Y]);
    ts_image_tile tile = grid.locate(pass.from, pass.to);
    int rows = rows_of(pass, tile), columns = columns_of(pass, grid, tile);

    Real sums[RUN] = {}, earlier[RUN];
    bool has_column = threadIdx.x < columns + (size[TS_X] - 1) * spacing;
#pragma unroll 1
    for (int top = 0; top < rows && has_column; top += RUN) {
        start_sums<METHOD>(sums);
        slide<METHOD>(stencil,
                      column_at<In>(pass, tile.from, tile.row + top, tile.column + threadIdx.x),
                      down, size[TS_Y], sums);
        finish_sums<METHOD>(stencil, sums);
#pragma unroll
        for (int i = 0; i < RUN; i++)
            shared.between[top + i][threadIdx.x] = sums[i];
    }
    __syncthreads();

    int lane = threadIdx.x % TS_CUDA_WARP;
#pragma unroll 1
    for (int turn = 0; turn < 2; turn++) {
#pragma unroll
        for (int i = 0; i < RUN; i++)
            earlier[i] = sums[i];
        int left = left_of<Real>(turn, spacing);
        if (lane >= rows || left >= columns)
            continue;
        start_sums<METHOD>(sums);
        slide<METHOD>(
            stencil,
            cell_line<Real, int>{&shared.between[lane][left], spacing, RUN + size[TS_X] - 1},
            across, size[TS_X], sums);
        finish_sums<METHOD>(stencil, sums);
    }
    put_runs<In>(pass, tile, columns, earlier, sums, shared);
}

/* ---- Short lines */

template <int TAPS, bool IS_GREY>
static __device__ __forceinline__ void weigh_across(const float *weights, int taps,
                                                    const float *from, int spacing, float *sums) {
    float cells[RUN + TAPS - 1];
#pragma unroll
    for (int i = 0; i < RUN + TAPS - 1; i += IS_GREY ? PACKED : 1) {
        if constexpr (IS_GREY) {
            float4 four = *(const float4 *)(from + i);
            cells[i] = four.x, cells[i + 1] = four.y, cells[i + 2] = four.z, cells[i + 3] = four.w;
        } else {
            cells[i] = from[i * spacing];
        }
    }
#pragma unroll
    for (int i = 0; i < RUN; i++)
        sums[i] = weigh_short<TAPS>(weights, taps, cells + i);
}

/* The box has at least LINES rows, so its last block can start early and read as many as any. */
template <typename In, int TAPS>
static __global__ void __launch_bounds__(ROW_THREADS<float>, 4)
    filter_short_lines(const __grid_constant__ ts_image_pass pass,
                       const __grid_constant__ ts_image_grid grid,
                       const __grid_constant__ short_line<TAPS> down,
                       const __grid_constant__ short_line<TAPS> across) {
    __shared__ shared_rows<float> shared;
    const int *size = pass.stencil.window.size, spacing = pass.spacing;
    ts_image_tile tile = grid.locate(pass.from, pass.to);
    int early = LINES - rows_of(pass, tile), columns = columns_of(pass, grid, tile);
    if (threadIdx.x < columns + (size[TS_X] - 1) * spacing) {
        const In *from =
            column_at<In>(pass, tile.from, tile.row - early, tile.column + threadIdx.x).next;
        int pitch = (int)pass.from.strides[TS_Y];
        float cells[LINES + TAPS - 1];
#pragma unroll
        for (int i = 0; i < LINES + TAPS - 1; i++, from += pitch) {
            bool is_read = i < LINES + TAPS - 1 - SLACK || i < LINES + size[TS_Y] - 1;
            cells[i] = ts_widen(is_read ? *from : (In)0);
        }
#pragma unroll
        for (int i = 0; i < LINES; i++)
            ((float *)shared.packets[i])[threadIdx.x] =
                weigh_short<TAPS>(down.at, size[TS_Y], cells + i);
    }
    __syncthreads();

    float sums[2][RUN];
    const float *row = (const float *)shared.packets[(threadIdx.x + early) % LINES];
#pragma unroll
    for (int turn = 0; turn < 2; turn++) {
        int left = left_of<float>(turn, spacing);
        if (left < columns && spacing == 1)
            weigh_across<TAPS, true>(across.at, size[TS_X], row + left, 1, sums[turn]);
        else if (left < columns)
            weigh_across<TAPS, false>(across.at, size[TS_X], row + left, spacing, sums[turn]);
    }
    put_runs<In>(pass, tile, columns, sums[0], sums[1], shared);
}

/* About half of a block's columns must give results. */
int ts_cuda_widest_separable(ts_dtype working, int spacing) {
    int pixels = (ts_real_is_single(working) ? ROW_THREADS<float> : ROW_THREADS<double>) / spacing;
    return pixels - max(pixels / 2 / RUN, 1) * RUN + 1;
}

template <typename In, method METHOD>
static void launch(ts_queue *queue, const ts_image_pass *pass) {
    constexpr int THREADS = ROW_THREADS<ts_working<In>>;
    int pixels = THREADS / pass->spacing - pass->stencil.window.size[TS_X] + 1;
    ts_image_grid grid(pass->box, 1, LINES, pixels / RUN * RUN * pass->spacing);
    if constexpr (METHOD == ADDS && sizeof(In) < 8) {
        const int *size = pass->stencil.window.size;
        auto launch_short = [&](auto down) {
            decltype(down) across;
            if (!across.take(pass->stencil.small + size[TS_Y], size[TS_X]))
                return false;
            ts_cuda_launch(filter_short_lines<In, down.TAPS>, {grid.blocks(), THREADS}, queue,
                           "filtering an image", *pass, grid, down, across);
            return true;
        };
        if (pass->box.range[TS_Y].count >= LINES && pass->from.strides[TS_Y] <= INT32_MAX &&
            for_short_line(pass->stencil.small, size[TS_Y], launch_short))
            return;
    }
    ts_cuda_launch(filter_any_lines<In, METHOD>, {grid.blocks(), THREADS}, queue,
                   "filtering an image", *pass, grid);
}

void ts_cuda_separable_stencil(ts_queue *queue, const ts_image_pass *pass) {
    for_method(pass,
               [&](auto cell, auto method) { launch<decltype(cell), method.value>(queue, pass); });
}
