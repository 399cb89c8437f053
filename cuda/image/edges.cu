#include "cuda/image/image_grid.cuh"

extern "C" {
#include "image/edge_cells.h"
}

/* A thread goes down one column, and keeps its slopes. Two threads of a further warp take the
 * columns at either side of the block's. */
enum { ROWS = 8, COLUMNS = 256, PITCH = COLUMNS + 2, GRADIENT_THREADS = COLUMNS + TS_CUDA_WARP };

/* An integer goes into the low bits of 2^52, which is then subtracted. That is faster than a
 * conversion. */
template <typename In> static __device__ double widen(In cell) {
    if constexpr (std::is_floating_point_v<In>)
        return cell;
    else
        return __hiloint2double(0x43300000, cell) - 0x1p52;
}

template <typename In, bool DIVIDES>
static __global__ void __launch_bounds__(GRADIENT_THREADS, 2)
    classify(const __grid_constant__ ts_gradient job, const __grid_constant__ ts_image_grid grid) {
    __shared__ double lengths[(ROWS + 2) * PITCH];
    ts_image_tile tile = grid.locate(job.from, job.to);
    int own = threadIdx.x <= COLUMNS ? threadIdx.x : threadIdx.x == COLUMNS + 1 ? -1 : PITCH;
    int64_t x = tile.column + own;
    int rows = (int)ts_min(ts_range_end(job.box.range[TS_Y]) - tile.row, ROWS);
    ts_slope slopes[ROWS + 2];
    if (own < PITCH && ts_range_has(ts_range_widen(job.box.range[TS_X], 1), x)) {
        int64_t columns[3];
        In cells[ROWS + 4][3];
#pragma unroll
        for (int j = 0; j < 3; j++)
            columns[j] = ts_gradient_clamp(&job, TS_X, x - 1 + j);
        int first = (int)ts_max(2 - tile.row, 0),
            last = (int)ts_min(job.size[TS_Y] + 1 - tile.row, rows + 3);
        const In *from = (const In *)job.from.data + tile.from +
                         (tile.row - 2 + first) * job.from.strides[TS_Y] +
                         columns[1] * job.from.strides[TS_X];
        int left = (int)((columns[0] - columns[1]) * job.from.strides[TS_X]);
        int right = (int)((columns[2] - columns[1]) * job.from.strides[TS_X]);
#pragma unroll
        for (int i = 0; i < ROWS + 4; i++) {
            cells[i][0] = from[left], cells[i][1] = from[0], cells[i][2] = from[right];
            from += i >= first && i < last ? job.from.strides[TS_Y] : 0;
        }
        ts_sobel_row sums[ROWS + 4];
#pragma unroll
        for (int i = 0; i < ROWS + 4; i++) {
            double values[3];
#pragma unroll
            for (int j = 0; j < 3; j++) {
                values[j] = widen(cells[i][j]);
                if constexpr (DIVIDES)
                    values[j] /=
                        ts_gradient_share(&job, TS_Y, tile.row - 2 + min(max(i, first), last)) *
                        ts_gradient_share(&job, TS_X, columns[j]);
            }
            sums[i] = ts_sobel_row_of(values[0], values[1], values[2]);
            if (i >= 2) {
                slopes[i - 2] = ts_slope_of(sums[i - 2], sums[i - 1], sums[i]);
                lengths[(i - 2) * PITCH + own + 1] = ts_slope_length(slopes[i - 2]);
            }
        }
    }
    __syncthreads();
    if (threadIdx.x >= COLUMNS || !ts_range_has(job.box.range[TS_X], x))
        return;
    uint8_t *to = (uint8_t *)job.to.data + tile.to + tile.row * job.to.strides[TS_Y] +
                  x * job.to.strides[TS_X];
    int first = tile.row == 0, end = (int)ts_min(job.size[TS_Y] - 1 - tile.row, ROWS);
    end = ts_range_has(ts_gradient_inside(&job, TS_X), x) ? end : 0;
#pragma unroll
    for (int i = 0; i < ROWS; i++, to += job.to.strides[TS_Y]) {
        uint8_t own_class =
            ts_edge_class(&job, slopes[i + 1], &lengths[(i + 1) * PITCH + own + 1], PITCH);
        if (i < rows)
            *to = i >= first && i < end ? own_class : (uint8_t)TS_EDGE_NONE;
    }
}

void ts_cuda_gradient(ts_queue *queue, const ts_gradient *job) {
    ts_image_grid grid(job->box, 1, ROWS, COLUMNS);
    ts_for_cell_type(job->from.dtype, [&](auto cell) {
        using In = decltype(cell);
        constexpr bool MAY_BE_SMOOTHED = std::is_same_v<In, double>;
        ts_cuda_launch(job->sums[TS_Y] ? classify<In, MAY_BE_SMOOTHED> : classify<In, false>,
                       {grid.blocks(), GRADIENT_THREADS}, queue, "finding edges", *job, grid);
    });
}

enum { SIDE = TS_CUDA_WARP, INSIDE = SIDE - 2, FLOOD_WARPS = TS_CUDA_BLOCK / TS_CUDA_WARP };

/* A warp floods a square in its registers, with a bit for each pixel of a lane's column. Squares
 * overlap by their outer ring, and from there edges are followed one pixel at a time. */
static __global__ void flood(const __grid_constant__ ts_flood job,
                             const __grid_constant__ ts_image_grid grid) {
    ts_image_tile tile = grid.locate(job.classes, job.classes);
    int lane = threadIdx.x % SIDE;
    int64_t x = tile.column + threadIdx.x / SIDE * INSIDE + lane - 1, y = tile.row - 1;
    int64_t pitch = job.classes.strides[TS_Y];
    uint8_t *top =
        (uint8_t *)job.classes.data + tile.from + y * pitch + x * job.classes.strides[TS_X];
    int first = y < job.box.range[TS_Y].start;
    int end = ts_range_has(job.box.range[TS_X], x)
                  ? (int)ts_min(ts_range_end(job.box.range[TS_Y]) - y, SIDE)
                  : 0;
    uint8_t classes[SIDE];
#pragma unroll
    for (int i = 0; i < SIDE; i++)
        classes[i] = i >= first && i < end ? top[i * pitch] : (uint8_t)TS_EDGE_NONE;
    unsigned ridges = 0, edges = 0;
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
        ridges |= (classes[i] & 1U) << i;
        edges |= (classes[i] >> 1 & 1U) << i;
    }
    unsigned weak = ridges & ~edges;
    for (unsigned more = 1; __any_sync(TS_CUDA_ALL_LANES, more); edges |= more) {
        unsigned near = edges | edges << 1 | edges >> 1;
        near |= __shfl_up_sync(TS_CUDA_ALL_LANES, near, 1) |
                __shfl_down_sync(TS_CUDA_ALL_LANES, near, 1);
        more = near & ridges & ~edges;
    }
    unsigned ring = lane == 0 || lane == SIDE - 1 ? ~0U : 1U | 1U << (SIDE - 1);
    for (unsigned made = weak & edges & ~ring; made; made &= made - 1)
        top[(__ffs(made) - 1) * pitch] = TS_EDGE;
    __syncwarp();
    for (unsigned made = weak & edges & ring; made; made &= made - 1) {
        int i = __ffs(made) - 1;
        if (top[i * pitch] == TS_EDGE_WEAK && ts_flood_from(&job, top + i * pitch, y + i, x))
            *job.is_unfinished = 1;
    }
}

void ts_cuda_flood(ts_queue *queue, const ts_flood *job) {
    ts_image_grid grid(job->box, 1, INSIDE, FLOOD_WARPS * INSIDE, 1);
    ts_cuda_launch(flood, {grid.blocks()}, queue, "following edges", *job, grid);
}
