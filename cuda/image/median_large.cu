/* Medians of any window, as src/image/cpu/median.c finds them: a block sorts its tile's cells once,
 * and each pixel counts its way through masks of bits. A window that is too large for a block is
 * searched by each thread alone, one bit of the key at a time. */
#include <cub/block/block_radix_sort.cuh>

#include "cuda/image/image_grid.cuh"

extern "C" {
#include "image/image_cells.h"
}

enum {
    THREADS = 256,
    ITEMS = 16,
    CELLS = THREADS * ITEMS,
    WORDS = CELLS / TS_CUDA_WARP,
    NO_CELL = 0xffff
};

/* There are three sets of masks, for up to 32 positions each: along x, along y, and along z or else
 * further along y. */
enum { POSITIONS = TS_CUDA_WARP, FEWEST_PIXELS = 8 };

template <typename Key> struct workspace {
    using sorter = cub::BlockRadixSort<Key, THREADS, ITEMS, uint16_t>;
    union {
        typename sorter::TempStorage sorting;
        struct {
            uint4 masks[3][POSITIONS][WORDS / 4 + 1];
            uint16_t cells[CELLS]; /* in sorted order */
        } sorted;
    };
    int nans;
};

/* Divides numbers whose product with the divisor is below 2^31. */
struct small_divisor {
    unsigned value, factor;

    __device__ explicit small_divisor(unsigned by) : value(by), factor((1U << 31) / by + 1) {
    }

    /* Replaces the number by the quotient, and returns the remainder. */
    __device__ unsigned split(unsigned &number) const {
        unsigned whole = number;
        number = __umulhi(2 * whole, factor);
        return whole - number * value;
    }
};

static __device__ unsigned bits_below(int count) {
    return __funnelshift_lc(~0U, 0, max(count, 0));
}

/* Lane i gets bit i of every lane's word. */
static __device__ unsigned transpose(unsigned word) {
#pragma unroll
    for (unsigned half = 16, low = 0xffff; half > 0; half /= 2, low ^= low << half) {
        unsigned other = __shfl_xor_sync(TS_CUDA_ALL_LANES, word, half);
        bool is_high = threadIdx.x & half;
        unsigned kept = is_high ? ~low : low;
        word = (word & kept) | (__funnelshift_l(other, other, is_high ? 32 - half : half) & ~kept);
    }
    return word;
}

static __device__ uint4 operator&(uint4 a, uint4 b) {
    return {a.x & b.x, a.y & b.y, a.z & b.z, a.w & b.w};
}

static __device__ int nth_bit(unsigned word, int rank) {
    int place = 0;
#pragma unroll
    for (int half = 16; half > 0; half /= 2) {
        int below = __popc(word >> place & ((1U << half) - 1));
        place += below <= rank ? half : 0;
        rank -= below <= rank ? below : 0;
    }
    return place;
}

/* The place of bit number `rank`, among those that `mask(four)` gives, four words at a time. */
template <typename Mask> static __device__ int select_bit(Mask mask, int rank) {
    for (int four = 0;; four++) {
        uint4 bits = mask(four);
        int first = __popc(bits.x), second = first + __popc(bits.y),
            third = second + __popc(bits.z);
        int all = third + __popc(bits.w);
        if (rank < all) {
            int word = (rank >= first) + (rank >= second) + (rank >= third);
            return 32 * (4 * four + word) + nth_bit(word == 0   ? bits.x
                                                    : word == 1 ? bits.y
                                                    : word == 2 ? bits.z
                                                                : bits.w,
                                                    rank - (word == 0   ? 0
                                                            : word == 1 ? first
                                                            : word == 2 ? second
                                                                        : third));
        }
        rank -= all;
    }
}

template <typename Mask> static __device__ bool has_bit_from(Mask mask, int first) {
    unsigned found = 0;
    for (int four = first / 128; four < WORDS / 4 && !found; four++) {
        uint4 bits = mask(four);
        int skipped = first - 128 * four;
        found = (bits.x & ~bits_below(skipped)) | (bits.y & ~bits_below(skipped - 32)) |
                (bits.z & ~bits_below(skipped - 64)) | (bits.w & ~bits_below(skipped - 96));
    }
    return found;
}

template <typename In>
constexpr ts_dtype DTYPE = sizeof(In) == 1   ? TS_U8
                           : sizeof(In) == 2 ? TS_U16
                           : sizeof(In) == 4 ? TS_F32
                                             : TS_F64;
template <typename In> using key_of = std::conditional_t<sizeof(In) == 8, uint64_t, unsigned>;

template <typename In>
static __global__ void __launch_bounds__(THREADS, sizeof(In) == 8 ? 2 : 3)
    sorted_median(const __grid_constant__ ts_median job,
                  const __grid_constant__ ts_image_grid grid) {
    using Key = key_of<In>;
    extern __shared__ uint4 memory[];
    auto &space = *(workspace<Key> *)memory;
    ts_image_tile tile = grid.locate(job.from, job.to);
    const int *size = job.window.size;
    const int64_t starts[] = {tile.plane, tile.row, tile.column};
    int pixels[TS_FILTERED_AXES], cells[TS_FILTERED_AXES];
#pragma unroll
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        pixels[axis] =
            (int)ts_min(ts_range_end(job.box.range[axis]) - starts[axis], grid.sides[axis]);
        cells[axis] = pixels[axis] + size[axis] - 1;
        tile.from +=
            ((axis == TS_Z ? 0 : starts[axis]) - job.window.before[axis]) * job.from.strides[axis];
    }
    small_divisor cell_columns(cells[TS_X]), cell_rows(cells[TS_Y]);
    auto key_at = [&](unsigned z) {
        unsigned x = cell_columns.split(z), y = cell_rows.split(z);
        return (Key)ts_median_key(job.from.data, DTYPE<In>,
                                  tile.from + z * job.from.strides[TS_Z] +
                                      y * job.from.strides[TS_Y] + x * job.from.strides[TS_X]);
    };

    if (threadIdx.x == 0)
        space.nans = 0;
    Key keys[ITEMS];
    uint16_t places[ITEMS];
    int count = cells[TS_Z] * cells[TS_Y] * cells[TS_X], nans = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        int cell = i * THREADS + threadIdx.x;
        keys[i] = key_at(min(cell, count - 1));
        nans += std::is_floating_point_v<In> && cell < count && keys[i] == ~(Key)0;
        keys[i] = cell < count ? keys[i] : ~(Key)0;
        places[i] = cell < count ? cell : NO_CELL;
    }
    typename workspace<Key>::sorter(space.sorting)
        .SortBlockedToStriped(keys, places, 0, 8 * sizeof(In));
    __syncthreads();
    if (nans)
        atomicAdd(&space.nans, nans);
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        space.sorted.cells[i * THREADS + threadIdx.x] = places[i];

    bool is_flat = size[TS_Z] == 1;
#pragma unroll 2
    for (int rank = threadIdx.x; rank < CELLS; rank += THREADS) {
        unsigned z = space.sorted.cells[rank], exists = z != NO_CELL ? ~0U : 0;
        unsigned x = cell_columns.split(z), y = cell_rows.split(z);
        int at[] = {(int)x, (int)y, is_flat ? (int)y - POSITIONS : (int)z};
        int sizes[] = {size[TS_X], size[TS_Y], is_flat ? size[TS_Y] : size[TS_Z]};
#pragma unroll
        for (int set = 0; set < 3; set++)
            ((unsigned *)space.sorted.masks[set][rank % POSITIONS])[rank / 32] =
                transpose(bits_below(at[set] + 1) & ~bits_below(at[set] + 1 - sizes[set]) & exists);
    }
    __syncthreads();

    small_divisor columns(pixels[TS_X]), rows(pixels[TS_Y]);
    int middle = (int)ts_window_cells(&job.window) / 2;
    ts_cells to = job.to;
    to.dtype = DTYPE<In>;
    for (int pixel = threadIdx.x; pixel < pixels[TS_Z] * pixels[TS_Y] * pixels[TS_X];
         pixel += THREADS) {
        unsigned z = pixel, x = columns.split(z), y = rows.split(z);
        const uint4 *of_x = space.sorted.masks[0][x], *of_z = space.sorted.masks[2][z];
        const uint4 *of_y = space.sorted.masks[1 + y / POSITIONS][y % POSITIONS];
        auto mask = [&](int four) {
            uint4 bits = of_x[four] & of_y[four];
            return is_flat ? bits : bits & of_z[four];
        };
        bool has_nan = space.nans > 0 && has_bit_from(mask, count - space.nans);
        ts_median_put(&to,
                      tile.to + z * to.strides[TS_Z] + (tile.row + y) * to.strides[TS_Y] +
                          (tile.column + x) * to.strides[TS_X],
                      has_nan ? ~(Key)0 : key_at(space.sorted.cells[select_bit(mask, middle)]));
    }
}

enum { SEARCH_ROWS = THREADS / TS_CUDA_WARP };

template <typename In>
static __global__ void __launch_bounds__(THREADS)
    searched_median(const __grid_constant__ ts_median job,
                    const __grid_constant__ ts_image_grid grid) {
    using Key = key_of<In>;
    ts_image_tile tile = grid.locate(job.from, job.to);
    int64_t row = tile.row + threadIdx.x / TS_CUDA_WARP,
            column = tile.column + threadIdx.x % TS_CUDA_WARP;
    if (row >= ts_range_end(job.box.range[TS_Y]) || column >= ts_range_end(job.box.range[TS_X]))
        return;
    const int *size = job.window.size, *before = job.window.before;
    const int64_t *strides = job.from.strides;
    int64_t first = tile.from - before[TS_Z] * strides[TS_Z] +
                    (row - before[TS_Y]) * strides[TS_Y] + (column - before[TS_X]) * strides[TS_X];
    auto count_below = [&](Key limit) {
        int count = 0;
        for (int z = 0; z < size[TS_Z]; z++) {
            for (int y = 0; y < size[TS_Y]; y++) {
                int64_t offset = first + z * strides[TS_Z] + y * strides[TS_Y];
#pragma unroll 8
                for (int x = 0; x < size[TS_X]; x++, offset += strides[TS_X])
                    count += (Key)ts_median_key(job.from.data, DTYPE<In>, offset) < limit;
            }
        }
        return count;
    };
    int cells = (int)ts_window_cells(&job.window);
    Key median = std::is_floating_point_v<In> && count_below(~(Key)0) < cells ? ~(Key)0 : 0;
    for (Key bit = (Key)1 << (8 * sizeof(In) - 1); bit > 0 && !(median & bit); bit /= 2)
        median |= count_below(median | bit) <= cells / 2 ? bit : 0;
    ts_median_put(&job.to, tile.to + row * job.to.strides[TS_Y] + column * job.to.strides[TS_X],
                  median);
}

/* The one with the most pixels whose cells fit a block. Returns their number. */
static int choose_tile(const ts_median *job, int *sides) {
    const int *size = job->window.size;
    const ts_range *range = job->box.range;
    bool is_flat = size[TS_Z] == 1;
    int most = 0;
    for (int z = 1; z <= (is_flat ? 1 : ts_min(range[TS_Z].count, POSITIONS)); z++) {
        for (int x = 1; x <= ts_min(range[TS_X].count, POSITIONS); x++) {
            int y = CELLS / ((z + size[TS_Z] - 1) * (x + size[TS_X] - 1)) - size[TS_Y] + 1;
            y = (int)ts_min(ts_min(y, range[TS_Y].count), is_flat ? 2 * POSITIONS : POSITIONS);
            if (z * y * x >= max(most, 1)) {
                most = z * y * x;
                sides[TS_Z] = z, sides[TS_Y] = y, sides[TS_X] = x;
            }
        }
    }
    return most;
}

void ts_cuda_large_median(ts_queue *queue, const ts_median *median) {
    int sides[] = {1, SEARCH_ROWS, TS_CUDA_WARP}, fitting[TS_FILTERED_AXES];
    bool sorts = choose_tile(median, fitting) >= FEWEST_PIXELS;
    const int *tile = sorts ? fitting : sides;
    ts_image_grid grid(median->box, tile[TS_Z], tile[TS_Y], tile[TS_X], 1);
    ts_for_cell_type(median->from.dtype, [&](auto cell) {
        using In = decltype(cell);
        ts_cuda_launch(sorts ? sorted_median<In> : searched_median<In>,
                       {grid.blocks(), THREADS, sorts ? (int)sizeof(workspace<key_of<In>>) : 0},
                       queue, "finding medians", *median, grid);
    });
}
