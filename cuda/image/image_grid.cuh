/* What the kernels for images share: how their blocks cover a box, and their launchers. */
#pragma once

#include "cuda/runtime/common.cuh"

extern "C" {
#include "image/kernels.h"
}

/* A block's part of a box. `from` and `to` are the offsets of row 0 and column 0 of its first
 * plane.
 */
struct ts_image_tile {
    int64_t from, to, plane, row, column;
};

/* Blocks cover each volume's box in row-major order, from an aligned column. */
struct ts_image_grid {
    ts_image_box box;
    int64_t first_column;
    int sides[TS_FILTERED_AXES];
    unsigned across, down, deep;

    ts_image_grid(const ts_image_box &covered, int planes, int rows, int columns,
                  int alignment = TS_IMAGE_ALIGNMENT)
        : box(covered), first_column(ts_range_align(box.range[TS_X], alignment).start),
          sides{planes, rows, columns},
          across((unsigned)ts_ceil_div(ts_range_end(box.range[TS_X]) - first_column, columns)),
          down((unsigned)ts_ceil_div(box.range[TS_Y].count, rows)),
          deep((unsigned)ts_ceil_div(box.range[TS_Z].count, planes)) {
    }

    unsigned blocks(void) const {
        return (unsigned)(ts_image_volumes(&box) * deep * down * across);
    }

    __device__ ts_image_tile locate(const ts_cells &from, const ts_cells &to) const {
        unsigned band = blockIdx.x / across, layer = 0;
        ts_image_tile tile = {from.origin, to.origin, box.range[TS_Z].start, box.range[TS_Y].start,
                              first_column + (int64_t)(blockIdx.x - band * across) * sides[TS_X]};
        if (band >= down) { /* a plain image is spared these divisions */
            layer = band / down;
            unsigned volume = layer / deep, frame = volume / (unsigned)box.channels;
            int64_t channel = volume - frame * (unsigned)box.channels;
            tile.plane += (int64_t)(layer - volume * deep) * sides[TS_Z];
            tile.from += frame * from.frame_stride + channel * from.channel_stride;
            tile.to += frame * to.frame_stride + channel * to.channel_stride;
        }
        tile.row += (int64_t)(band - layer * down) * sides[TS_Y];
        tile.from += tile.plane * from.strides[TS_Z];
        tile.to += tile.plane * to.strides[TS_Z];
        return tile;
    }
};

/* For all the threads of a block, which makes one atomic addition: those queue up. */
static __device__ inline void ts_count_clipped(const ts_cells &to, int64_t *count, int clipped) {
    __shared__ int total;
    if (ts_dtype_is_float(to.dtype) || !count)
        return;
    if (threadIdx.x == 0)
        total = 0;
    if (!__syncthreads_or(clipped))
        return;
    clipped = ts_cuda_warp_sum(clipped);
    if (threadIdx.x % TS_CUDA_WARP == 0)
        atomicAdd(&total, clipped);
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd((unsigned long long *)count, total);
}

/* Whether it has so many planes of a square with that side, with half of each side, rounded down,
 * before the pixel. */
static inline bool ts_window_is_centred(const ts_window &window, int planes, int side) {
    ts_window centred = {{planes, side, side}, {planes / 2, side / 2, side / 2}};
    return memcmp(&window, &centred, sizeof window) == 0;
}

/* Calls a function with a value of the type that a stencil reads. */
template <typename Function> static auto ts_for_cell_type(ts_dtype dtype, Function function) {
    switch (dtype) {
    case TS_U8: return function(uint8_t{});
    case TS_U16: return function(uint16_t{});
    case TS_F32: return function(float{});
    case TS_I32: /* these two are converted to f64 before the first pass */
    case TS_I64:
    case TS_F64:
    case TS_C64:
    case TS_C128: break;
    }
    return function(double{});
}

/* Those that return false have launched nothing, because the job is not of their kind. */
bool ts_cuda_small_stencil(ts_queue *queue, const ts_image_pass *pass);
void ts_cuda_long_stencil(ts_queue *queue, const ts_image_pass *pass);
void ts_cuda_separable_stencil(ts_queue *queue, const ts_image_pass *pass);
int ts_cuda_widest_separable(ts_dtype working, int spacing);
bool ts_cuda_small_median(ts_queue *queue, const ts_median *median);
void ts_cuda_large_median(ts_queue *queue, const ts_median *median);
void ts_cuda_fourier(ts_queue *queue, const ts_fourier *fourier);
void ts_cuda_gradient(ts_queue *queue, const ts_gradient *gradient);
void ts_cuda_flood(ts_queue *queue, const ts_flood *flood);
