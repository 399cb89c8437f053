/* Launches in which a thread has one place in the planes of a grid, and goes through a run of
 * them. */
#pragma once

#include "cuda/runtime/common.cuh"

/* Runs have `long_run` planes, or fewer if that would leave the card short of blocks. */
static inline ts_cuda_grid ts_planes_grid(int64_t places, ts_range planes, int long_run) {
    enum { BLOCKS_TO_FILL = 8, MOST_RUNS = 65535 };
    int threads = (int)ts_min(ts_round_up(places, TS_CUDA_WARP), TS_CUDA_BLOCK);
    int64_t across = ts_ceil_div(places, threads);
    int64_t runs = ts_max(ts_ceil_div(planes.count, long_run),
                          ts_ceil_div(BLOCKS_TO_FILL * ts_cuda_multiprocessors(), across));
    runs = ts_min(ts_min(runs, planes.count), MOST_RUNS);
    return {dim3((unsigned)across, (unsigned)runs), threads};
}

static __device__ inline ts_range ts_planes_of_block(ts_range planes) {
    int64_t run = ts_ceil_div(planes.count, gridDim.y), start = planes.start + blockIdx.y * run;
    return ts_range_between(start, ts_min(start + run, ts_range_end(planes)));
}
