/* Stencils of 3x3, 5x5 and 7x7. A thread reads the neighbourhood of a few rows of a few cells
 * straight into registers, and the weights are operands in constant memory. */
#include "cuda/image/image_values.cuh"

enum pattern { DENSE, CROSS, SOBEL };
enum { WARPS = 4 };

template <typename Real, int SIZE> struct weight_table {
    Real at[SIZE][SIZE];
};

/* The cells that one thread computes. These sizes were the fastest on an H100. */
template <typename In, int SIZE, pattern PATTERN> struct share {
    static constexpr int COLUMNS = sizeof(In) == 1 ? 8 : 16 / sizeof(In);
    static constexpr int ROWS = sizeof(In) == 1 && SIZE < 7 && PATTERN != SOBEL ? 8 : 4;
};

/* A narrow integer is converted by placing it in the low bits of the f32 2^23 and subtracting that,
 * which is cheaper than a conversion instruction. */
template <typename In, int COUNT>
static __device__ void read_packet(const In *from, ts_working<In> *cells) {
    if constexpr (std::is_floating_point_v<In>) {
        auto packet = *(const ts_packet<In, COUNT> *)from;
#pragma unroll
        for (int c = 0; c < COUNT; c++)
            cells[c] = packet.at[c];
    } else {
        constexpr int IN_WORD = 4 / sizeof(In);
        auto words = *(const ts_packet<unsigned, COUNT / IN_WORD> *)from;
#pragma unroll
        for (int c = 0; c < COUNT; c++) {
            unsigned bytes = sizeof(In) == 1 ? 0x7440 + c % 4 : 0x7410 + c % 2 * 0x22;
            cells[c] =
                __uint_as_float(__byte_perm(words.at[c / IN_WORD], 0x4b000000, bytes)) - 0x1p23f;
        }
    }
}

/* Row `i` of the three, which starts one cell to the left. */
template <typename Real, int COLUMNS>
static __device__ void add_sobel_row(int i, const Real *line, Real *across, Real *down) {
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
        Real change = line[c + 2] - line[c], sum = fma((Real)2, line[c + 1], line[c] + line[c + 2]);
        across[c] = i ? fma((Real)(i == 1 ? 2 : 1), change, across[c]) : change;
        down[c] = i == 0 ? -sum : i == 2 ? down[c] + sum : down[c];
    }
}

template <typename In, int SIZE, pattern PATTERN>
static __global__ void __launch_bounds__(WARPS *TS_CUDA_WARP)
    filter_small(const __grid_constant__ ts_image_pass pass, ts_image_grid grid,
                 const __grid_constant__ weight_table<ts_working<In>, SIZE> weights) {
    using Real = ts_working<In>;
    constexpr int ROWS = share<In, SIZE, PATTERN>::ROWS,
                  COLUMNS = share<In, SIZE, PATTERN>::COLUMNS, HALF = SIZE / 2;
    int64_t row = grid.row(pass, WARPS * ROWS) + threadIdx.x / TS_CUDA_WARP * ROWS;
    int64_t column = grid.column(TS_CUDA_WARP * COLUMNS) + threadIdx.x % TS_CUDA_WARP * COLUMNS;
    int clipped = 0;
    if (row < ts_range_end(pass.box[0]) && column < ts_range_end(pass.box[1]) &&
        column + COLUMNS > pass.box[1].start) {
        const In *from = (const In *)pass.from.data +
                         ts_planes_offset(&pass.from, grid.plane(), row - HALF, column);
        int last = (int)ts_min(ts_range_end(pass.box[0]) - row, ROWS) + SIZE - 2;
        Real sums[ROWS][COLUMNS] = {}, others[ROWS][COLUMNS] = {};
#pragma unroll
        for (int line_row = 0; line_row < ROWS + SIZE - 1; line_row++) {
            Real line[COLUMNS + SIZE - 1];
            read_packet<In, COLUMNS>(from, line + HALF);
#pragma unroll
            for (int c = 0; c < HALF; c++) {
                line[c] = ts_widen(from[c - HALF]);
                line[HALF + COLUMNS + c] = ts_widen(from[COLUMNS + c]);
            }
            from += line_row < last ? pass.from.strides[0] : 0;
#pragma unroll
            for (int r = max(line_row - SIZE + 1, 0); r <= min(line_row, ROWS - 1); r++) {
                int i = line_row - r;
                if (PATTERN == SOBEL)
                    add_sobel_row<Real, COLUMNS>(i, line, sums[r], others[r]);
#pragma unroll
                for (int j = 0; PATTERN != SOBEL && j < SIZE; j++)
#pragma unroll
                    for (int c = 0; c < COLUMNS; c++)
                        if (PATTERN == DENSE || i == HALF || j == HALF)
                            sums[r][c] = fma(weights.at[i][j], line[c + j], sums[r][c]);
            }
        }
#pragma unroll
        for (int r = 0; PATTERN == SOBEL && r < ROWS; r++)
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                sums[r][c] = ts_length<In>(sums[r][c], others[r][c]);
        clipped = ts_put_values<In>(pass, grid.plane(), row, column, sums);
    }
    ts_count_clipped(pass, clipped);
}

template <typename In, int SIZE, pattern PATTERN>
static bool launch(ts_queue *queue, const ts_image_pass *pass) {
    using own = share<In, SIZE, PATTERN>;
    weight_table<ts_working<In>, SIZE> weights;
    for (int i = 0; i < SIZE * SIZE; i++)
        weights.at[i / SIZE][i % SIZE] = (ts_working<In>)pass->stencil.small[i];
    ts_image_grid grid(pass, WARPS * own::ROWS, TS_CUDA_WARP * own::COLUMNS);
    ts_cuda_launch(filter_small<In, SIZE, PATTERN>, {grid.blocks(pass), WARPS * TS_CUDA_WARP},
                   queue, "filtering an image", *pass, grid, weights);
    return true;
}

template <typename In> static bool launch_typed(ts_queue *queue, const ts_image_pass *pass) {
    const ts_stencil *stencil = &pass->stencil;
    int size = stencil->size[0];
    if (stencil->form == TS_STENCIL_SOBEL)
        return launch<In, 3, SOBEL>(queue, pass);
    if (stencil->form != TS_STENCIL_WEIGHTS || stencil->size[1] != size || size % 2 == 0 ||
        size < 3 || size > TS_STENCIL_SMALL || stencil->before[0] != size / 2 ||
        stencil->before[1] != size / 2)
        return false;
    uint64_t zeros = 0;
    for (int i = 0; i < size * size; i++)
        zeros |= (uint64_t)(stencil->small[i] == 0) << i;
    if (size == 3 && zeros == 0b101000101)
        return launch<In, 3, CROSS>(queue, pass);
    if (zeros && std::is_floating_point_v<In>) /* they might meet NaN */
        return false;
    return (size == 3   ? launch<In, 3, DENSE>
            : size == 5 ? launch<In, 5, DENSE>
                        : launch<In, 7, DENSE>)(queue, pass);
}

bool ts_cuda_small_stencil(ts_queue *queue, const ts_image_pass *pass) {
    switch (pass->from.dtype) {
    case TS_U8: return launch_typed<uint8_t>(queue, pass);
    case TS_U16: return launch_typed<uint16_t>(queue, pass);
    case TS_F32: return launch_typed<float>(queue, pass);
    case TS_I32: /* these two are converted to f64 before the first pass */
    case TS_I64:
    case TS_F64:
    case TS_C64:
    case TS_C128: break;
    }
    return launch_typed<double>(queue, pass);
}
