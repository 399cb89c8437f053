/* Lists the tiles of a product of bytes, in the order in which the clusters are to take them. */
#include <cub/block/block_scan.cuh>

#include "cuda/linalg/modular.cuh"

enum {
    THREADS = 1024,
    BAND = 8 /* rows of tiles: those in flight then form a square, and share most through L2 */
};

struct listing {
    int m, n;
    ts_triangle triangle;
    const ts_range *spans[TS_SIDES];
    ts_range depth;
    bool adds;

    /* The hull of the spans of a tile's vectors. */
    __device__ ts_range span_of(int side, ts_range vectors) const {
        int64_t start = TS_MAX_ELEMENTS, end = 0;
        for (int64_t vector = vectors.start; vector < ts_range_end(vectors);
             vector += TS_SPAN_VECTORS) {
            ts_range span = spans[side][vector / TS_SPAN_VECTORS];
            start = span.count ? ts_min(start, span.start) : start;
            end = span.count ? ts_max(end, ts_range_end(span)) : end;
        }
        return ts_range_between(start, end);
    }

    /* Tile number `index`, with no steps if it is left out. Bands go back and forth. */
    __device__ ts_byte_tile tile_at(int index, int down, int across) const {
        int band = index / (BAND * across), height = min(BAND, down - band * BAND);
        index -= band * BAND * across;
        int row = (band * BAND + index % height) * TS_BYTE_TILE;
        int column = (band % 2 ? across - 1 - index / height : index / height) * TS_BYTE_TILE;
        ts_range outer[] = {{row, min(TS_BYTE_TILE, m - row)},
                            {column, min(TS_BYTE_TILE, n - column)}};
        if (!ts_triangle_meets(triangle, outer[TS_SIDE_A], outer[TS_SIDE_B]))
            return {};
        int64_t start = 0, end = depth.count;
#pragma unroll
        for (int side = 0; side < TS_SIDES; side++) {
            ts_range span = spans[side] ? span_of(side, outer[side]) : depth;
            start = ts_max(start, span.start - depth.start);
            end = ts_min(end, ts_range_end(span) - depth.start);
        }
        if (start >= end) /* any step then gives zeros */
            return {row, column, 0, !adds};
        return {row, column, (int)(start / TS_STEP),
                (int)(ts_ceil_div(end, TS_STEP) - start / TS_STEP)};
    }
};

static __global__ void __launch_bounds__(THREADS)
    list_tiles(const __grid_constant__ listing work, ts_byte_tile *list) {
    using Scan = cub::BlockScan<int, THREADS>;
    __shared__ Scan::TempStorage scratch;
    int down = (int)ts_ceil_div(work.m, TS_BYTE_TILE),
        across = (int)ts_ceil_div(work.n, TS_BYTE_TILE), listed = 0;
    for (int first = 0; first < down * across; first += THREADS) {
        int index = first + threadIdx.x, before, added;
        ts_byte_tile tile =
            index < down * across ? work.tile_at(index, down, across) : ts_byte_tile{};
        Scan(scratch).ExclusiveSum(tile.steps > 0, before, added);
        if (tile.steps > 0)
            list[1 + listed + before] = tile;
        listed += added;
        __syncthreads();
    }
    if (threadIdx.x == 0)
        list[0] = {0, 0, 0, listed};
}

void ts_cuda_list_tiles(ts_queue *queue, const ts_accumulator *sum, const ts_vectors &slice,
                        bool adds, ts_byte_tile *list) {
    const ts_modular_tile *tile = (const ts_modular_tile *)sum->state;
    listing work = {(int)sum->m,
                    (int)sum->n,
                    sum->triangle,
                    {tile->spans[0], tile->spans[1]},
                    {slice.first, slice.depth},
                    adds};
    ts_cuda_launch(list_tiles, {1, THREADS}, queue, "listing tiles", work, list);
}
