/* What the stencils of any size share. A thread has 16 sums of neighbours along a line, and slides
 * the weights over them, so a cell that it reads serves 16 products. */
#pragma once

#include "cuda/image/image_values.cuh"

enum { RUN = TS_STENCIL_LINE };

/* A line of cells, `stride` apart, of which `count` may be read. */
template <typename In, typename Stride> struct cell_line {
    const In *next;
    Stride stride;
    int count;

    __device__ void read(ts_working<In> *cells) {
        In raw[RUN] = {};
        if (count >= RUN) {
#pragma unroll
            for (int i = 0; i < RUN; i++, next += stride)
                raw[i] = *next;
        } else {
#pragma unroll
            for (int i = 0; i < RUN; i++, next += stride) {
                if (i % 4 == 0 && i >= count)
                    break;
                raw[i] = i < count ? *next : 0;
            }
        }
#pragma unroll
        for (int i = 0; i < RUN; i++)
            cells[i] = ts_widen(raw[i]);
        count -= RUN;
    }
};

/* How a cell enters a sum. The most is the least of the negated cells, negated. Only an image of
 * reals has NaN, which a weight of 0 must not spread. */
enum method { ADDS, ADDS_UNLESS_ZERO, TAKES_LEAST };

template <method METHOD, typename Real>
static __device__ __forceinline__ void weigh_run(const Real *weights, int count, const Real *cells,
                                                 Real *sums) {
    constexpr int AT_ONCE = 64 / sizeof(Real);
    ts_packet<Real, AT_ONCE> own;
#pragma unroll
    for (int k = 0; k < RUN; k++) {
        if (k >= count)
            break;
        if (METHOD != TAKES_LEAST && k % AT_ONCE == 0)
            own = *(const decltype(own) *)(weights + k);
        if constexpr (METHOD == ADDS_UNLESS_ZERO) {
            if (own.at[k % AT_ONCE] == 0)
                continue;
        }
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            if constexpr (METHOD == TAKES_LEAST)
                sums[i] = ts_lesser(sums[i], cells[k + i]);
            else
                sums[i] = fma(own.at[k % AT_ONCE], cells[k + i], sums[i]);
        }
    }
}

template <typename Real> static __device__ void negate(Real *values) {
#pragma unroll
    for (int i = 0; i < RUN; i++)
        values[i] = -values[i];
}

/* Takes the cells from i on into sum i. */
template <method METHOD, typename Line, typename Real>
static __device__ __forceinline__ void slide(const ts_stencil &stencil, Line line,
                                             const Real *weights, int taps, Real *sums) {
    auto read = [&](Real *cells) {
        line.read(cells);
        if (METHOD == TAKES_LEAST && stencil.fold == TS_STENCIL_MOST)
            negate(cells);
    };
    Real cells[2 * RUN];
    read(cells);
    for (; taps > RUN; taps -= RUN, weights += RUN) {
        read(cells + RUN);
        weigh_run<METHOD>(weights, RUN, cells, sums);
#pragma unroll
        for (int i = 0; i < RUN; i++)
            cells[i] = cells[RUN + i];
    }
    read(cells + RUN);
    weigh_run<METHOD>(weights, taps, cells, sums);
}

template <method METHOD, typename Real> static __device__ void start_sums(Real *sums) {
#pragma unroll
    for (int i = 0; i < RUN; i++)
        sums[i] = METHOD == TAKES_LEAST ? INFINITY : 0;
}

template <method METHOD, typename Real>
static __device__ void finish_sums(const ts_stencil &stencil, Real *sums) {
    if (METHOD == TAKES_LEAST && stencil.fold == TS_STENCIL_MOST)
        negate(sums);
}

/* The cells above and below a thread's run of rows, in one column. */
template <typename In>
static __device__ cell_line<In, int64_t> column_at(const ts_image_pass &pass, int64_t plane,
                                                   int64_t row, int64_t column) {
    const ts_window &window = pass.stencil.window;
    int64_t pitch = pass.from.strides[TS_Y];
    return {(const In *)pass.from.data + plane + (row - window.before[TS_Y]) * pitch + column -
                window.before[TS_X] * pass.spacing,
            pitch,
            (int)ts_min(ts_range_end(pass.box.range[TS_Y]) - row, RUN) + window.size[TS_Y] - 1};
}

/* The threads of a block whose lanes slide along rows in shared memory. The results go back through
 * that memory, because writes that fill only a part of a sector are slow. */
template <typename Real> constexpr int ROW_THREADS = 1024 / sizeof(Real);

/* Calls a function with a value of the type that a pass reads, and a constant for its method. */
template <typename Function> static void for_method(const ts_image_pass *pass, Function function) {
    ts_for_cell_type(pass->from.dtype, [&](auto cell) {
        constexpr method WITH_ZEROS =
            std::is_floating_point_v<decltype(cell)> ? ADDS_UNLESS_ZERO : ADDS;
        if (pass->stencil.fold != TS_STENCIL_SUM)
            function(cell, std::integral_constant<method, TAKES_LEAST>{});
        else if (pass->stencil.has_zeros)
            function(cell, std::integral_constant<method, WITH_ZEROS>{});
        else
            function(cell, std::integral_constant<method, ADDS>{});
    });
}

/* ---- Short lines of weights in f32 that only add, as most Gaussians have. Their loops are
 * unrolled, so a thread asks for all its cells at once, and the weights are operands in constant
 * memory. The sums have the same bits as those of `slide`. */

enum { SLACK = 7 };

/* It has from TAPS - SLACK to TAPS weights. */
template <int MOST> struct short_line {
    static constexpr int TAPS = MOST;
    float at[TAPS];

    bool take(const double *weights, int taps) {
        if (taps > TAPS || taps < TAPS - SLACK)
            return false;
        for (int k = 0; k < TAPS; k++)
            at[k] = k < taps ? (float)weights[k] : 0;
        return true;
    }
};

/* Returns what a function makes of the weights as a short line, or false if they are too many. */
template <typename Function>
static bool for_short_line(const double *weights, int taps, Function function) {
    auto call = [&](auto line) { return line.take(weights, taps) && function(line); };
    return call(short_line<9>{}) || call(short_line<17>{}) || call(short_line<25>{}) ||
           call(short_line<33>{});
}

template <int TAPS>
static __device__ __forceinline__ float weigh_short(const float *weights, int taps,
                                                    const float *cells) {
    float sum = 0;
#pragma unroll
    for (int k = 0; k < TAPS; k++) {
        if (k < TAPS - SLACK)
            sum = fma(weights[k], cells[k], sum);
        else /* under an `if`, the compiler would fetch the weight anew for each sum */
            asm("{ .reg .pred has; setp.lt.s32 has, %3, %4; @has fma.rn.f32 %0, %1, %2, %0; }"
                : "+f"(sum)
                : "f"(weights[k]), "f"(cells[k]), "r"(k), "r"(taps));
    }
    return sum;
}
