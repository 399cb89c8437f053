#include "cuda/runtime/common.cuh"

extern "C" {
#include "data/conversion.h"
}

/* A block takes tiles of the last axis and the others together. Its warps lie along the last axis,
 * and each thread goes down a few rows, so a source that runs the other way still uses whole
 * sectors of memory. */
enum { ROWS_OF_THREAD = 4, TILE_ROWS = ROWS_OF_THREAD * TS_CUDA_BLOCK / TS_CUDA_WARP };

static __device__ void report(const ts_conversion &conversion, int lost) {
    if (conversion.lost && lost)
        atomicOr(conversion.lost, lost);
}

static __global__ void convert_tiles(const __grid_constant__ ts_conversion conversion, int64_t rows,
                                     int64_t columns) {
    const ts_view *to = &conversion.to, *from = &conversion.from;
    int last = to->box.axes - 1;
    int64_t across = ts_ceil_div(columns, TS_CUDA_WARP);
    int lost = 0;
    for (int64_t tile = blockIdx.x; tile < across * ts_ceil_div(rows, TILE_ROWS);
         tile += gridDim.x) {
        int64_t column = tile % across * TS_CUDA_WARP + threadIdx.x % TS_CUDA_WARP;
        int64_t top = tile / across * TILE_ROWS + threadIdx.x / TS_CUDA_WARP * ROWS_OF_THREAD;
        for (int64_t row = top; column < columns && row < ts_min(top + ROWS_OF_THREAD, rows); row++)
            lost |= ts_convert_element(to, row * to->strides[0] + column * to->strides[last], from,
                                       row * from->strides[0] + column * from->strides[last]);
    }
    report(conversion, lost);
}

static __global__ void convert_each(const __grid_constant__ ts_conversion conversion,
                                    int64_t elements) {
    int lost = 0;
    for (int64_t i = ts_cuda_thread(); i < elements; i += ts_cuda_threads())
        lost |= ts_convert_element(&conversion.to, ts_view_offset(&conversion.to, i),
                                   &conversion.from, ts_view_offset(&conversion.from, i));
    report(conversion, lost);
}

static void convert(ts_queue *queue, const ts_conversion *conversion) {
    enum { MOST_BLOCKS = 1 << 14 }; /* so that few threads report a loss */
    const ts_box *box = &conversion->to.box;
    int64_t elements = ts_box_elements(box), columns = box->range[box->axes - 1].count;
    ts_cuda_grid grid = {(unsigned)ts_min(ts_cuda_blocks(elements), MOST_BLOCKS)};
    if (box->axes == 2 && ts_min(columns, elements / columns) >= TILE_ROWS)
        ts_cuda_launch(convert_tiles, grid, queue, "copying an array", *conversion,
                       elements / columns, columns);
    else
        ts_cuda_launch(convert_each, grid, queue, "copying an array", *conversion, elements);
}

/* A warp takes a run of a row. */
enum { RUN_OF_LANE = 32, RUN = RUN_OF_LANE * TS_CUDA_WARP };

static __global__ void test_runs(const __grid_constant__ ts_headroom headroom, int64_t runs,
                                 int64_t columns) {
    const ts_view *view = &headroom.view;
    int64_t across = ts_ceil_div(columns, RUN), step = view->strides[view->box.axes - 1];
    int64_t run = ts_cuda_thread() / TS_CUDA_WARP;
    int64_t column = run % across * RUN + threadIdx.x % TS_CUDA_WARP;
    if (run < runs && column < columns &&
        ts_lacks_headroom(&headroom, ts_view_offset(view, run / across * columns) + column * step,
                          TS_CUDA_WARP * step,
                          (int)ts_min(ts_ceil_div(columns - column, TS_CUDA_WARP), RUN_OF_LANE)))
        atomicOr(headroom.lost, TS_LOST_HEADROOM);
}

static void test_headroom(ts_queue *queue, const ts_headroom *headroom) {
    const ts_box *box = &headroom->view.box;
    int64_t columns = box->range[box->axes - 1].count;
    int64_t runs = ts_box_elements(box) / columns * ts_ceil_div(columns, RUN);
    ts_cuda_launch_each(test_runs, runs * TS_CUDA_WARP, queue, "testing an array's range",
                        *headroom, runs, columns);
}

const ts_conversion_kernels ts_cuda_conversion = {convert, test_headroom};
