/* Stencils of 3x3, 5x5 and 7x7. A thread reads the neighbourhood of a few rows of a few cells
 * straight into registers, and the weights are operands in constant memory.
 *
 * SPACING is the pass's, or 0 for a kernel that takes any. */
#include "cuda/image/image_values.cuh"

enum pattern { DENSE, CROSS, SOBEL };
enum { WARPS = 4 };

template <typename Real, int SIZE> struct weight_table {
    Real at[SIZE][SIZE];
};

/* The cells that one thread computes. These sizes were the fastest on an H100. */
template <typename In, int SIZE, pattern PATTERN, int SPACING> struct share {
    static constexpr int COLUMNS = !SPACING ? 1 : sizeof(In) == 1 ? 8 : 16 / sizeof(In);
    static constexpr int ROWS = !SPACING                                          ? 16
                                : sizeof(In) == 1 && SIZE < 7 && PATTERN != SOBEL ? 8
                                                                                  : 4;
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

/* A thread's columns, and HALF pixels at either side. In the line, pixels are max(SPACING, 1)
 * apart. */
template <typename In, int HALF, int SPACING, int COLUMNS>
static __device__ void read_line(const In *from, int spacing, ts_working<In> *line) {
    if constexpr (SPACING == 0) {
#pragma unroll
        for (int j = -HALF; j <= HALF; j++)
            line[HALF + j] = ts_widen(from[j * spacing]);
    } else if constexpr (SPACING == 1) {
        read_packet<In, COLUMNS>(from, line + HALF);
#pragma unroll
        for (int c = 0; c < HALF; c++) {
            line[c] = ts_widen(from[c - HALF]);
            line[HALF + COLUMNS + c] = ts_widen(from[COLUMNS + c]);
        }
    } else {
        constexpr int HALO = HALF * SPACING, SIDE = 4;
        static_assert(HALO <= SIDE);
        ts_working<In> left[SIDE], right[SIDE];
        read_packet<In, COLUMNS>(from, line + HALO);
        read_packet<In, SIDE>(from - SIDE, left);
        read_packet<In, SIDE>(from + COLUMNS, right);
#pragma unroll
        for (int c = 0; c < HALO; c++) {
            line[c] = left[SIDE - HALO + c];
            line[HALO + COLUMNS + c] = right[c];
        }
    }
}

/* Row `i` of the three, which starts one pixel to the left. */
template <typename Real, int COLUMNS, int STEP>
static __device__ void add_sobel_row(int i, const Real *line, Real *across, Real *down) {
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
        Real left = line[c], right = line[c + 2 * STEP];
        Real change = right - left, sum = fma((Real)2, line[c + STEP], left + right);
        across[c] = i ? fma((Real)(i == 1 ? 2 : 1), change, across[c]) : change;
        down[c] = i == 0 ? -sum : i == 2 ? down[c] + sum : down[c];
    }
}

template <typename In, int SIZE, pattern PATTERN, int SPACING>
static __global__ void __launch_bounds__(WARPS *TS_CUDA_WARP)
    filter_small(const __grid_constant__ ts_image_pass pass,
                 const __grid_constant__ ts_image_grid grid,
                 const __grid_constant__ weight_table<ts_working<In>, SIZE> weights) {
    using Real = ts_working<In>;
    using own = share<In, SIZE, PATTERN, SPACING>;
    constexpr int ROWS = own::ROWS, COLUMNS = own::COLUMNS, HALF = SIZE / 2,
                  STEP = SPACING ? SPACING : 1;
    ts_image_tile tile = grid.locate(pass.from, pass.to);
    ts_range rows = pass.box.range[TS_Y], columns = pass.box.range[TS_X];
    int64_t row = tile.row + threadIdx.x / TS_CUDA_WARP * ROWS, pitch = pass.from.strides[TS_Y];
    int64_t column = tile.column + threadIdx.x % TS_CUDA_WARP * COLUMNS;
    int clipped = 0;
    if (row < ts_range_end(rows) && column < ts_range_end(columns) &&
        column + COLUMNS > columns.start) {
        const In *from = (const In *)pass.from.data + tile.from + (row - HALF) * pitch + column;
        int last = (int)ts_min(ts_range_end(rows) - row, ROWS) + SIZE - 2;
        Real sums[ROWS][COLUMNS] = {}, others[ROWS][COLUMNS] = {};
#pragma unroll
        for (int line_row = 0; line_row < ROWS + SIZE - 1; line_row++) {
            Real line[COLUMNS + (SIZE - 1) * STEP];
            read_line<In, HALF, SPACING, COLUMNS>(from, pass.spacing, line);
            from += line_row < last ? pitch : 0;
#pragma unroll
            for (int r = max(line_row - SIZE + 1, 0); r <= min(line_row, ROWS - 1); r++) {
                int i = line_row - r;
                if (PATTERN == SOBEL)
                    add_sobel_row<Real, COLUMNS, STEP>(i, line, sums[r], others[r]);
#pragma unroll
                for (int j = 0; PATTERN != SOBEL && j < SIZE; j++)
#pragma unroll
                    for (int c = 0; c < COLUMNS; c++)
                        if (PATTERN == DENSE || i == HALF || j == HALF)
                            sums[r][c] = fma(weights.at[i][j], line[c + j * STEP], sums[r][c]);
            }
        }
#pragma unroll
        for (int r = 0; PATTERN == SOBEL && r < ROWS; r++)
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                sums[r][c] = ts_length<In>(sums[r][c], others[r][c]);
        clipped = ts_put_values<In>(pass, tile.to, row, column, sums);
    }
    ts_count_clipped(pass.to, pass.clipped, clipped);
}

template <typename In, int SIZE, pattern PATTERN, int SPACING>
static bool launch_spaced(ts_queue *queue, const ts_image_pass *pass) {
    using own = share<In, SIZE, PATTERN, SPACING>;
    weight_table<ts_working<In>, SIZE> weights;
    for (int i = 0; i < SIZE * SIZE; i++)
        weights.at[i / SIZE][i % SIZE] = (ts_working<In>)pass->stencil.small[i];
    ts_image_grid grid(pass->box, 1, WARPS * own::ROWS, TS_CUDA_WARP * own::COLUMNS);
    ts_cuda_launch(filter_small<In, SIZE, PATTERN, SPACING>, {grid.blocks(), WARPS * TS_CUDA_WARP},
                   queue, "filtering an image", *pass, grid, weights);
    return true;
}

/* Colour photographs are too fast for the kernel that takes any spacing. */
template <typename In, int SIZE, pattern PATTERN>
static bool launch(ts_queue *queue, const ts_image_pass *pass) {
    if constexpr (SIZE == 3 && sizeof(In) == 1) {
        if (pass->spacing >= 2 && pass->spacing <= 4)
            return (pass->spacing == 2   ? launch_spaced<In, SIZE, PATTERN, 2>
                    : pass->spacing == 3 ? launch_spaced<In, SIZE, PATTERN, 3>
                                         : launch_spaced<In, SIZE, PATTERN, 4>)(queue, pass);
    }
    return pass->spacing == 1 ? launch_spaced<In, SIZE, PATTERN, 1>(queue, pass)
                              : launch_spaced<In, SIZE, PATTERN, 0>(queue, pass);
}

template <typename In> static bool launch_typed(ts_queue *queue, const ts_image_pass *pass) {
    const ts_stencil *stencil = &pass->stencil;
    int size = stencil->window.size[TS_X];
    if (stencil->form == TS_STENCIL_SOBEL)
        return launch<In, 3, SOBEL>(queue, pass);
    if (stencil->form != TS_STENCIL_WEIGHTS || !ts_window_is_centred(stencil->window, 1, size) ||
        size < 3 || size % 2 == 0 || size > TS_STENCIL_SMALL)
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
    return ts_for_cell_type(pass->from.dtype,
                            [&](auto cell) { return launch_typed<decltype(cell)>(queue, pass); });
}
