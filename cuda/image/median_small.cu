/* Medians of squares up to 9x9 and of 3x3x3, by sorting networks in registers. A thread takes 2 x 2
 * pixels. It sorts the cells that all four windows share, merges in the column that two share, and
 * then each pixel's own row. After each merge it drops the values that can no longer be the median,
 * and the compiler drops the comparisons that led only to those (Adams, ACM Trans. Graph. 40,
 * 2021).
 *
 * Integers go through the network in pairs, as the halves of a word. The second half is two rows
 * lower. */
#include "cuda/image/image_values.cuh"

static __device__ inline unsigned ts_lesser(unsigned a, unsigned b) {
    return __vminu2(a, b);
}

static __device__ inline unsigned greater(unsigned a, unsigned b) {
    return __vmaxu2(a, b);
}

template <typename Real> static __device__ inline Real greater(Real a, Real b) {
    return -ts_lesser(-a, -b);
}

template <typename Value, int COUNT> struct list {
    Value at[COUNT > 0 ? COUNT : 1];
};

/* Every STEP-th value from FIRST on. */
template <int FIRST, int COUNT, int STEP = 1, typename Value, int ALL>
static __device__ __forceinline__ list<Value, COUNT> some_of(const list<Value, ALL> &all) {
    list<Value, COUNT> some = {};
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        some.at[i] = all.at[FIRST + i * STEP];
    return some;
}

/* Batcher's odd-even merge. */
template <typename Value, int M, int N>
static __device__ __forceinline__ list<Value, M + N> merge(const list<Value, M> &a,
                                                           const list<Value, N> &b) {
    if constexpr (M == 0) {
        return b;
    } else if constexpr (N == 0) {
        return a;
    } else if constexpr (M == 1 && N == 1) {
        return {{ts_lesser(a.at[0], b.at[0]), greater(a.at[0], b.at[0])}};
    } else {
        constexpr int EVEN = (M + 1) / 2 + (N + 1) / 2, ODD = M + N - EVEN;
        constexpr int PAIRS = ODD < EVEN ? ODD : ODD - 1;
        auto even = merge(some_of<0, (M + 1) / 2, 2>(a), some_of<0, (N + 1) / 2, 2>(b));
        auto odd = merge(some_of<1, M / 2, 2>(a), some_of<1, N / 2, 2>(b));
        list<Value, M + N> all;
        all.at[0] = even.at[0];
        all.at[M + N - 1] = ODD == EVEN ? odd.at[ODD - 1] : even.at[EVEN - 1];
#pragma unroll
        for (int i = 0; i < PAIRS; i++) {
            all.at[2 * i + 1] = ts_lesser(odd.at[i], even.at[i + 1]);
            all.at[2 * i + 2] = greater(odd.at[i], even.at[i + 1]);
        }
        return all;
    }
}

template <typename Value, int COUNT>
static __device__ __forceinline__ list<Value, COUNT> sort(const list<Value, COUNT> &values) {
    if constexpr (COUNT == 1)
        return values;
    else
        return merge(sort(some_of<0, COUNT / 2>(values)),
                     sort(some_of<COUNT / 2, COUNT - COUNT / 2>(values)));
}

/* How many of a window's CELLS are known to lie below its median, while UNSEEN have yet to come. */
template <int CELLS, int UNSEEN> constexpr int BELOW = CELLS / 2 > UNSEEN ? CELLS / 2 - UNSEEN : 0;

/* Of the sorted values, those that may still be the median. They were last chosen with EARLIER
 * cells unseen. */
template <int CELLS, int EARLIER, int UNSEEN, typename Value, int COUNT>
static __device__ __forceinline__ auto candidates(const list<Value, COUNT> &sorted) {
    constexpr int RANK = CELLS / 2 - BELOW<CELLS, EARLIER>, END = RANK < COUNT ? RANK + 1 : COUNT;
    constexpr int FIRST = BELOW<CELLS, UNSEEN> - BELOW<CELLS, EARLIER>;
    return some_of<FIRST, END - FIRST>(sorted);
}

/* `cell(z, y, x)` counts from the first of the first pixel's window. */
template <int DEPTH, int SIDE, typename Value, typename Cell>
static __device__ __forceinline__ void find_medians(Cell cell, Value (&medians)[2][2]) {
    constexpr int INNER = SIDE - 1, LINE = DEPTH * INNER, CELLS = DEPTH * SIDE * SIDE;
    list<Value, LINE * INNER> core;
#pragma unroll
    for (int i = 0; i < LINE * INNER; i++)
        core.at[i] = cell(i / (INNER * INNER), 1 + i / INNER % INNER, 1 + i % INNER);
    auto shared = candidates<CELLS, CELLS, 2 * LINE + DEPTH>(sort(core));
    list<Value, LINE> rows[2];
#pragma unroll
    for (int y = 0; y < 2; y++) {
#pragma unroll
        for (int i = 0; i < LINE; i++)
            rows[y].at[i] = cell(i / INNER, y * SIDE, 1 + i % INNER);
        rows[y] = sort(rows[y]);
    }
#pragma unroll
    for (int x = 0; x < 2; x++) {
        list<Value, LINE> column;
#pragma unroll
        for (int i = 0; i < LINE; i++)
            column.at[i] = cell(i / INNER, 1 + i % INNER, x * SIDE);
        auto of_two =
            candidates<CELLS, 2 * LINE + DEPTH, LINE + DEPTH>(merge(shared, sort(column)));
#pragma unroll
        for (int y = 0; y < 2; y++) {
            list<Value, DEPTH> corner;
#pragma unroll
            for (int z = 0; z < DEPTH; z++)
                corner.at[z] = cell(z, y * SIDE, x * SIDE);
            medians[y][x] =
                candidates<CELLS, LINE + DEPTH, 0>(merge(of_two, merge(rows[y], sort(corner))))
                    .at[0];
        }
    }
}

enum { THREADS = 128, TURNS = 4 };

/* The rows that a thread takes in one turn. */
template <typename In> constexpr int ROWS = std::is_floating_point_v<In> ? 2 : 4;

/* The grid has a column for each channel of each pair of pixels. */
template <typename In, int DEPTH, int SIDE>
static __global__ void __launch_bounds__(THREADS)
    small_median(const __grid_constant__ ts_median job, const __grid_constant__ ts_image_grid grid,
                 int spacing) {
    constexpr bool IS_PAIRED = ROWS<In> == 4;
    using Value = std::conditional_t<IS_PAIRED, unsigned, In>;
    ts_image_tile tile = grid.locate(job.from, job.to);
    ts_range columns = job.box.range[TS_X];
    int64_t own = tile.column + threadIdx.x, column = 2 * own;
    if (!ts_range_has(grid.box.range[TS_X], own))
        return;
    if (spacing > 1)
        column -= (own - grid.box.range[TS_X].start) % spacing;
    bool has_first = column >= columns.start, has_second = column + spacing < ts_range_end(columns);
    const int64_t *strides = job.from.strides, end = ts_range_end(job.box.range[TS_Y]);
#pragma unroll 1
    for (int64_t row = tile.row; row < ts_min(end, tile.row + TURNS * ROWS<In>); row += ROWS<In>) {
        int rows = (int)ts_min(end - row, ROWS<In>);
        Value cells[DEPTH][SIDE + ROWS<In> - 1][SIDE + 1], medians[2][2];
#pragma unroll
        for (int z = 0; z < DEPTH; z++) {
            const In *from = (const In *)job.from.data + tile.from +
                             (z - DEPTH / 2) * strides[TS_Z] + (row - SIDE / 2) * strides[TS_Y] +
                             column - SIDE / 2 * spacing;
#pragma unroll
            for (int y = 0; y < SIDE + ROWS<In> - 1; y++) {
                if (spacing == 1) {
#pragma unroll
                    for (int x = 0; x <= SIDE; x++)
                        cells[z][y][x] = from[x];
                } else {
#pragma unroll
                    for (int x = 0; x <= SIDE; x++)
                        cells[z][y][x] = from[x * spacing];
                }
                from += y < SIDE - 1 || y + 1 < SIDE + rows - 1 ? strides[TS_Y] : 0;
            }
        }
        find_medians<DEPTH, SIDE>(
            [&](int z, int y, int x) {
                if constexpr (IS_PAIRED)
                    return cells[z][y + 2][x] * 0x10000 + cells[z][y][x];
                else
                    return cells[z][y][x];
            },
            medians);
        In *to = (In *)job.to.data + tile.to + row * job.to.strides[TS_Y] + column;
#pragma unroll
        for (int y = 0; y < ROWS<In>; y++, to += job.to.strides[TS_Y]) {
            ts_packet<In, 2> pair;
#pragma unroll
            for (int x = 0; x < 2; x++) {
                if constexpr (IS_PAIRED)
                    pair.at[x] = (In)(medians[y % 2][x] >> y / 2 * 16);
                else
                    pair.at[x] = medians[y][x] == medians[y][x] ? medians[y][x] + 0 : (In)NAN;
            }
            if (y >= rows)
                break;
            if (spacing == 1 && has_first && has_second) {
                *(ts_packet<In, 2> *)to = pair;
                continue;
            }
            if (has_first)
                to[0] = pair.at[0];
            if (has_second)
                to[spacing] = pair.at[1];
        }
    }
}

template <typename In, int DEPTH, int SIDE> static bool launch(ts_queue *queue, ts_median job) {
    if (!ts_window_is_centred(job.window, DEPTH, SIDE))
        return false;
    ts_range pairs = ts_range_align(job.box.range[TS_X], 2);
    ts_cells *buffers[] = {&job.from, &job.to};
    int spacing = ts_image_flatten(&job.box, buffers, 2);
    ts_image_box box = job.box;
    box.range[TS_X] = {pairs.start / 2 * spacing, pairs.count / 2 * spacing};
    ts_image_grid grid(box, 1, TURNS * ROWS<In>, THREADS);
    ts_cuda_launch(small_median<In, DEPTH, SIDE>, {grid.blocks(), THREADS}, queue,
                   "finding medians", job, grid, spacing);
    return true;
}

template <typename In, int... SIDES>
static bool launch_square(ts_queue *queue, const ts_median &job) {
    return (launch<In, 1, SIDES>(queue, job) || ...);
}

bool ts_cuda_small_median(ts_queue *queue, const ts_median *median) {
    return ts_for_cell_type(median->from.dtype, [&](auto cell) {
        using In = decltype(cell);
        return launch_square<In, 2, 3, 4, 5, 6, 7, 8, 9>(queue, *median) ||
               launch<In, 3, 3>(queue, *median);
    });
}
