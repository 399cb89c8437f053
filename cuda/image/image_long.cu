/* Stencils of any size that are not separable: a block of weights, or one row. */
#include "cuda/image/image_slide.cuh"

enum { GENERAL_THREADS = 128 };

template <typename In, method METHOD>
static __global__ void __launch_bounds__(GENERAL_THREADS, sizeof(In) == 8 ? 4 : 6)
    filter_general(const __grid_constant__ ts_image_pass pass,
                   const __grid_constant__ ts_image_grid grid) {
    using Real = ts_working<In>;
    const ts_stencil &stencil = pass.stencil;
    const int *size = stencil.window.size;
    ts_image_tile tile = grid.locate(pass.from, pass.to);
    int64_t column = tile.column + threadIdx.x;
    int clipped = 0;
    if (ts_range_has(pass.box.range[TS_X], column)) {
        Real sums[RUN][1];
        start_sums<METHOD>(sums[0]);
        const Real *weights = (const Real *)stencil.lines;
        for (int i = 0; i < size[TS_Z]; i++) {
            int64_t plane = tile.from + (i - stencil.window.before[TS_Z]) * pass.from.strides[TS_Z];
            auto line = column_at<In>(pass, plane, tile.row, column);
            for (int j = 0; j < size[TS_X]; j++, line.next += pass.spacing) {
                slide<METHOD>(stencil, line, weights, size[TS_Y], sums[0]);
                weights += ts_stencil_line(size[TS_Y]);
            }
        }
        finish_sums<METHOD>(stencil, sums[0]);
        clipped = ts_put_values<In>(pass, tile.to, tile.row, column, sums);
    }
    ts_count_clipped(pass.to, pass.clipped, clipped);
}

enum { SHORT_RUN = 2 * RUN, FEWEST_CHANNELS = 8 };

/* For one short column of weights, or a row whose pixels have so many channels that a warp reads
 * whole sectors. For a row, the grid has a column for each channel of each run of pixels. */
template <typename In, int TAPS>
static __global__ void __launch_bounds__(GENERAL_THREADS, 6)
    filter_short_line(const __grid_constant__ ts_image_pass pass,
                      const __grid_constant__ ts_image_grid grid,
                      const __grid_constant__ short_line<TAPS> weights) {
    const ts_window &window = pass.stencil.window;
    ts_image_tile tile = grid.locate(pass.from, pass.to);
    int64_t column = tile.column + threadIdx.x, step = pass.from.strides[TS_Y],
            next = pass.to.strides[TS_Y], left = ts_range_end(pass.box.range[TS_Y]) - tile.row;
    int axis = window.size[TS_X] > 1 ? TS_X : TS_Y, taps = window.size[axis], clipped = 0;
    if (ts_range_has(grid.box.range[TS_X], column)) {
        tile.from += tile.row * step;
        tile.to += tile.row * next;
        if (axis == TS_X) {
            int64_t run = (unsigned)column / pass.spacing;
            column += pass.box.range[TS_X].start + run * (SHORT_RUN - 1) * pass.spacing;
            step = next = pass.spacing;
            left = (unsigned)pass.box.range[TS_X].count / pass.spacing - run * SHORT_RUN;
        }
        const In *from =
            (const In *)pass.from.data + tile.from + column - window.before[axis] * step;
        int count = (int)ts_min(left, SHORT_RUN);
        float cells[SHORT_RUN + TAPS - 1];
#pragma unroll
        for (int i = 0; i < SHORT_RUN + TAPS - 1; i++, from += step)
            cells[i] = ts_widen(i < count + taps - 1 ? *from : (In)0);
#pragma unroll
        for (int i = 0; i < SHORT_RUN; i++) {
            float sum = weigh_short<TAPS>(weights.at, taps, cells + i);
            cells[i] = pass.takes_magnitude ? fabs(sum) : sum;
        }
        ts_for_result_type<In>(pass, [&](auto *to) {
            to += tile.to + column;
#pragma unroll
            for (int i = 0; i < SHORT_RUN; i++, to += next)
                if (i < count)
                    ts_put(cells[i], to, &clipped);
            return 0;
        });
    }
    ts_count_clipped(pass.to, pass.clipped, clipped);
}

/* How the blocks of filter_row take a stencil's lines: each has `channels` of a few rows. */
struct row_share {
    int channels, rows, groups; /* of channels */
    ts_range pixels;
};

enum { ROW_PIXELS = 128, ROW_CHUNK = 224 };
template <typename Real> constexpr int ROW_LINES = ROW_THREADS<Real> * RUN / ROW_PIXELS;

/* For one row of weights, of any length and spacing. The grid has a column for each group of
 * channels of each ROW_PIXELS. The weights are taken in chunks, whose cells fit in shared memory.
 */
template <typename In, method METHOD>
static __global__ void __launch_bounds__(ROW_THREADS<ts_working<In>>, 4)
    filter_row(const __grid_constant__ ts_image_pass pass,
               const __grid_constant__ ts_image_grid grid,
               const __grid_constant__ row_share share) {
    using Real = ts_working<In>;
    constexpr int THREADS = ROW_THREADS<Real>, AT_ONCE = 8;
    __shared__ Real lines[ROW_LINES<Real>][ROW_PIXELS + ROW_CHUNK + 1];
    const ts_stencil &stencil = pass.stencil;
    ts_image_tile tile = grid.locate(pass.from, pass.to);
    int64_t pixel = share.pixels.start + (unsigned)tile.column / share.groups * (int64_t)ROW_PIXELS;
    int pixels = (int)ts_min(ts_range_end(share.pixels) - pixel, ROW_PIXELS);
    int rows = (int)ts_min(ts_range_end(pass.box.range[TS_Y]) - tile.row, share.rows);

    /* To move cells, a thread takes one channel of every `step`-th pixel. */
    int step = THREADS / share.channels, first = threadIdx.x / share.channels;
    int line = threadIdx.x - first * share.channels;
    int channel = (unsigned)tile.column % share.groups * share.channels + line;
    bool moves = first < step && channel < pass.spacing;
    int64_t column = pixel * pass.spacing + channel, pitch = pass.from.strides[TS_Y];

    Real sums[RUN],
        *own = &lines[threadIdx.x % ROW_LINES<Real>][threadIdx.x / ROW_LINES<Real> * RUN];
    start_sums<METHOD>(sums);
    for (int done = 0; done < stencil.window.size[TS_X]; done += ROW_CHUNK) {
        int taps = min(stencil.window.size[TS_X] - done, ROW_CHUNK), count = pixels + taps - 1;
        const In *from = (const In *)pass.from.data + tile.from + tile.row * pitch + column +
                         (int64_t)(done - stencil.window.before[TS_X]) * pass.spacing;
        for (int row = 0, along = first; moves && along < count;) {
            In raw[AT_ONCE];
            Real *places[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                places[i] = along < count ? &lines[row * share.channels + line][along] : NULL;
                raw[i] = places[i] ? from[row * pitch + (int64_t)along * pass.spacing] : 0;
                row = row + 1 < rows ? row + 1 : 0;
                along += row == 0 ? step : 0;
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                if (places[i])
                    *places[i] = ts_widen(raw[i]);
        }
        __syncthreads();
        slide<METHOD>(stencil, cell_line<Real, int>{own, 1, RUN + taps - 1},
                      (const Real *)stencil.lines + done, taps, sums);
        __syncthreads();
    }
    finish_sums<METHOD>(stencil, sums);
#pragma unroll
    for (int i = 0; i < RUN; i++)
        own[i] = sums[i];
    __syncthreads();
    int clipped = 0;
    if (moves) {
        clipped = ts_for_result_type<In>(pass, [&](auto *to) {
            int count = 0;
            to += tile.to + tile.row * pass.to.strides[TS_Y] + column;
            for (int row = 0; row < rows; row++, to += pass.to.strides[TS_Y]) {
#pragma unroll 4
                for (int along = first; along < pixels; along += step) {
                    Real value = lines[row * share.channels + line][along];
                    ts_put(pass.takes_magnitude ? fabs(value) : value,
                           to + (int64_t)along * pass.spacing, &count);
                }
            }
            return count;
        });
    }
    ts_count_clipped(pass.to, pass.clipped, clipped);
}

static const char DOING[] = "filtering an image";

template <typename In, method METHOD>
static void launch_row(ts_queue *queue, const ts_image_pass *pass) {
    using Real = ts_working<In>;
    int spacing = pass->spacing, channels = min(spacing, ROW_LINES<Real>);
    ts_image_box box = pass->box;
    row_share share = {channels,
                       ROW_LINES<Real> / channels,
                       (int)ts_ceil_div(spacing, channels),
                       {box.range[TS_X].start / spacing, box.range[TS_X].count / spacing}};
    box.range[TS_X] = {0, ts_ceil_div(share.pixels.count, ROW_PIXELS) * share.groups};
    ts_image_grid grid(box, 1, share.rows, 1);
    ts_cuda_launch(filter_row<In, METHOD>, {grid.blocks(), ROW_THREADS<Real>}, queue, DOING, *pass,
                   grid, share);
}

template <typename In> static bool launch_short_line(ts_queue *queue, const ts_image_pass *pass) {
    const int *size = pass->stencil.window.size;
    int64_t taps = ts_window_cells(&pass->stencil.window);
    ts_image_box box = pass->box;
    bool is_row = size[TS_X] == taps && pass->spacing >= FEWEST_CHANNELS &&
                  box.range[TS_X].count <= INT32_MAX;
    if (is_row)
        box.range[TS_X] = {0, ts_ceil_div(box.range[TS_X].count / pass->spacing, SHORT_RUN) *
                                  pass->spacing};
    ts_image_grid grid(box, 1, is_row ? 1 : SHORT_RUN, GENERAL_THREADS);
    return (is_row || size[TS_Y] == taps) &&
           for_short_line(pass->stencil.small, (int)taps, [&](auto line) {
               ts_cuda_launch(filter_short_line<In, line.TAPS>, {grid.blocks(), GENERAL_THREADS},
                              queue, DOING, *pass, grid, line);
               return true;
           });
}

void ts_cuda_long_stencil(ts_queue *queue, const ts_image_pass *pass) {
    for_method(pass, [&](auto cell, auto method) {
        using In = decltype(cell);
        if constexpr (method.value == ADDS && sizeof(In) < 8) {
            if (launch_short_line<In>(queue, pass))
                return;
        }
        if (ts_stencil_is_row(&pass->stencil)) {
            launch_row<In, method.value>(queue, pass);
        } else {
            ts_image_grid grid(pass->box, 1, RUN, GENERAL_THREADS);
            ts_cuda_launch(filter_general<In, method.value>, {grid.blocks(), GENERAL_THREADS},
                           queue, DOING, *pass, grid);
        }
    });
}
