/* The figures of lines, for the guard. A warp takes a stretch of one line where that is contiguous,
 * and else each of its lanes takes a line. */
#include "cuda/modular.cuh"

enum { ENTRIES_OF_THREAD = 128 };

typedef unsigned long long atomic_word;

template <typename Real, bool GRADES>
static __global__ void measure(const ts_lines lines, int bits, ts_line_figures *figures, int lanes,
                               int64_t stretches) {
    int64_t task = ts_cuda_thread() / lanes;
    int64_t line = lanes == 1 ? task % lines.count : task / stretches;
    int64_t stretch = lanes == 1 ? task / lines.count : task % stretches;
    if (task >= lines.count * stretches ||
        (GRADES && !ts_magnitude_is_finite(figures[line].largest)))
        return;
    int64_t start = stretch * ENTRIES_OF_THREAD * lanes + threadIdx.x % lanes;
    int count = (int)ts_min(ts_ceil_div(lines.depth - start, lanes), ENTRIES_OF_THREAD);
    const Real *from =
        (const Real *)lines.data + line * lines.line_stride + start * lines.depth_stride;
    int64_t stride = lanes * lines.depth_stride, first = 0, second = 0;
    ts_power power = ts_power_make(GRADES ? ts_grade_exponent(figures[line].largest, bits) : 0);
    int fineness = 0;
#pragma unroll 16
    for (int index = 0; index < count; index++) {
        double value = __ldg(from + index * stride);
        if (GRADES) {
            uint32_t grade = ts_line_grade(power, value), above = grade + (value != 0);
            first += grade;
            second += (uint64_t)above * above;
        } else {
            first = ts_max(first, ts_magnitude_of(value));
            second = fineness = max(fineness, ts_fineness(value));
        }
    }
    for (int apart = 1; apart < lanes; apart *= 2) {
        int64_t others[] = {__shfl_xor_sync(TS_CUDA_ALL_LANES, first, apart),
                            __shfl_xor_sync(TS_CUDA_ALL_LANES, second, apart)};
        first = GRADES ? first + others[0] : ts_max(first, others[0]);
        second = GRADES ? second + others[1] : ts_max(second, others[1]);
    }
    if (threadIdx.x % lanes != 0)
        return;
    if (GRADES) {
        atomicAdd((atomic_word *)&figures[line].sum, first);
        atomicAdd((atomic_word *)&figures[line].squares, second);
    } else {
        atomicMax((atomic_word *)&figures[line].largest, first);
        atomicMax((atomic_word *)&figures[line].fineness, second);
    }
}

void ts_cuda_measure_lines(ts_queue *queue, const ts_lines *lines, int bits,
                           ts_line_figures *figures) {
    int lanes = lines->depth_stride == 1 && lines->depth >= TS_CUDA_WARP ? TS_CUDA_WARP : 1;
    int64_t stretches = ts_ceil_div(lines->depth, ENTRIES_OF_THREAD * lanes);
    auto kernel = lines->dtype == TS_F32 ? (bits ? measure<float, true> : measure<float, false>)
                                         : (bits ? measure<double, true> : measure<double, false>);
    ts_cuda_launch_each(kernel, lines->count * stretches * lanes, queue, "measuring a factor",
                        *lines, bits, figures, lanes, stretches);
}
