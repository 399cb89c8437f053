/* How the stencils of images take their values in and put them out. */
#pragma once

#include <type_traits>

#include "cuda/image/image_grid.cuh"

extern "C" {
#include "core/narrow.h"
}

template <typename In>
using ts_working = std::conditional_t<std::is_same_v<In, double>, double, float>;

/* By way of 32 bits, since narrower integers convert at a quarter of the rate. */
template <typename In> static __device__ inline ts_working<In> ts_widen(In value) {
    if constexpr (std::is_floating_point_v<In>) {
        return value;
    } else {
        float real;
        asm("cvt.rn.f32.u32 %0, %1;" : "=f"(real) : "r"((unsigned)value));
        return real;
    }
}

/* The squares of an integer image's gradients cannot overflow. */
template <typename In, typename Real> static __device__ inline Real ts_length(Real x, Real y) {
    return std::is_floating_point_v<In> ? hypot(x, y) : sqrt(fma(x, x, y * y));
}

/* Rounds, and counts what a type of at most 16 bits cannot hold. The compiler would select. */
template <typename Out, typename Real>
static __device__ inline int ts_round_counting(Real value, int *clipped) {
    int whole = sizeof(Real) == 4 ? __float2int_rn((float)value) : __double2int_rn(value);
    asm("{ .reg .pred over; setp.gt.u32 over, %1, %2; @over add.s32 %0, %0, 1; }"
        : "+r"(*clipped)
        : "r"(whole), "n"((int)(Out)-1));
    return whole;
}

template <typename Out, typename Real>
static __device__ inline void ts_put(Real value, Out *to, int *clipped) {
    if constexpr (std::is_floating_point_v<Out>) {
        *to = (Out)value;
    } else if constexpr (sizeof(Out) <= 2) {
        *to = (Out)min(max(ts_round_counting<Out>(value, clipped), 0), (Out)-1);
    } else {
        ts_dtype dtype = sizeof(Out) == 4 ? TS_I32 : TS_I64;
        *to = (Out)ts_narrow_to_integer(value, dtype);
        *clipped += !ts_integer_holds(dtype, rint(value));
    }
}

/* With one access, and narrow integers saturated and packed two at a time. */
template <typename Out, typename Real, int COUNT>
static __device__ inline void ts_put_packet(const Real (&values)[COUNT], Out *to, int *clipped) {
    constexpr int IN_WORD = sizeof(Out) < 4 ? 4 / sizeof(Out) : 1;
    if constexpr (IN_WORD > 1 && COUNT >= IN_WORD) {
        ts_packet<unsigned, COUNT / IN_WORD> words = {};
#pragma unroll
        for (int c = COUNT - 2; c >= 0; c -= 2) {
            int low = ts_round_counting<Out>(values[c], clipped);
            int high = ts_round_counting<Out>(values[c + 1], clipped);
            unsigned &word = words.at[c / IN_WORD];
            if (sizeof(Out) == 1)
                asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(word) : "r"(high), "r"(low));
            else
                asm("cvt.pack.sat.u16.s32 %0, %1, %2;" : "=r"(word) : "r"(high), "r"(low));
        }
        *(decltype(words) *)to = words;
    } else {
        ts_packet<Out, COUNT> packet;
#pragma unroll
        for (int c = 0; c < COUNT; c++)
            ts_put(values[c], &packet.at[c], clipped);
        *(decltype(packet) *)to = packet;
    }
}

template <typename Out, typename Real, int ROWS, int COLUMNS>
static __device__ inline int ts_put_typed(const ts_image_pass &pass, Out *to, int64_t row,
                                          int64_t column, const Real (&values)[ROWS][COLUMNS]) {
    to += row * pass.to.strides[TS_Y] + column;
    int rows = (int)ts_min(ts_range_end(pass.box.range[TS_Y]) - row, ROWS), clipped = 0;
    int first = (int)ts_max(pass.box.range[TS_X].start - column, 0);
    int end = (int)ts_min(ts_range_end(pass.box.range[TS_X]) - column, COLUMNS);
    if (rows == ROWS && first == 0 && end == COLUMNS) {
#pragma unroll
        for (int r = 0; r < ROWS; r++, to += pass.to.strides[TS_Y])
            ts_put_packet(values[r], to, &clipped);
        return clipped;
    }
#pragma unroll
    for (int r = 0; r < ROWS; r++, to += pass.to.strides[TS_Y])
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            if (r < rows && c >= first && c < end)
                ts_put(values[r][c], to + c, &clipped);
    return clipped;
}

/* Calls a function with the pass's result buffer, as a pointer of its type. A chain goes from the
 * image's type through the working type, and back. */
template <typename In, typename Function>
static __device__ __forceinline__ int ts_for_result_type(const ts_image_pass &pass,
                                                         Function function) {
    ts_dtype dtype = pass.to.dtype;
    if constexpr (std::is_same_v<In, double>) {
        if (dtype == TS_I32)
            return function((int32_t *)pass.to.data);
        if (dtype == TS_I64)
            return function((int64_t *)pass.to.data);
        if (dtype == TS_F32)
            return function((float *)pass.to.data);
    }
    if (sizeof(In) != 2 && dtype == TS_U8)
        return function((uint8_t *)pass.to.data);
    if (sizeof(In) != 1 && dtype == TS_U16)
        return function((uint16_t *)pass.to.data);
    return function((ts_working<In> *)pass.to.data);
}

/* Writes what the pass's box has of a thread's values, whose first column is a multiple of their
 * number. `plane` is as in a ts_image_tile. Returns how many saturate. */
template <typename In, typename Real, int ROWS, int COLUMNS>
static __device__ inline int ts_put_values(const ts_image_pass &pass, int64_t plane, int64_t row,
                                           int64_t column, Real (&values)[ROWS][COLUMNS]) {
    if (pass.takes_magnitude) {
#pragma unroll
        for (int r = 0; r < ROWS; r++)
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                values[r][c] = fabs(values[r][c]);
    }
    return ts_for_result_type<In>(
        pass, [&](auto *to) { return ts_put_typed(pass, to + plane, row, column, values); });
}

/* The lesser, or NaN if either is. */
static __device__ inline double ts_lesser(double a, double b) {
    return a < b || a != a ? a : b;
}

static __device__ inline float ts_lesser(float a, float b) {
#if __CUDA_ARCH__ >= 800
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a < b || a != a ? a : b;
#endif
}
