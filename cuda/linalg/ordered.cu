/* The ordered sums of linalg/ordered_sum.h. A block takes a square cell of the tile. If few of its
 * elements are in doubt, each gets a thread; if more are, all of the cell is redone. */
#include "cuda/linalg/modular.cuh"

enum { SIDE = TS_SPAN_VECTORS, COLUMNS = 4, ACROSS = SIDE / COLUMNS, FEW = TS_CUDA_WARP };

struct ordered_panel {
    ts_modular_tile tile;
    ts_accumulator sum;
    ts_vectors vectors[TS_SIDES];

    __device__ bool is_doubtful(int64_t row, int64_t column) const {
        return row < sum.m && column < sum.n &&
               tile.margins[row * ts_residue_pitch(sum.n) + column] != TS_PROVED;
    }

    /* The first row (side A) or column of this block's cell. */
    __device__ int64_t corner(int side) const {
        unsigned across = (unsigned)ts_ceil_div(sum.n, SIDE);
        return (int64_t)(side == TS_SIDE_A ? blockIdx.x / across : blockIdx.x % across) * SIDE;
    }

    __device__ ts_range cell_depth() const {
        return ts_modular_overlap(&tile, vectors, corner(TS_SIDE_A), corner(TS_SIDE_B));
    }

    /* All threads of a block call this. Counts the doubts in its cell, and gives each thread with a
     * lower number the place of one, if they are few. */
    __device__ int count_doubts(int *own) const {
        __shared__ int count, places[FEW];
        if (threadIdx.x == 0)
            count = 0;
        __syncthreads();
        int64_t row = corner(TS_SIDE_A), column = corner(TS_SIDE_B);
#pragma unroll 8
        for (int place = threadIdx.x; place < SIDE * SIDE; place += blockDim.x)
            if (is_doubtful(row + place / SIDE, column + place % SIDE))
                if (int number = atomicAdd(&count, 1); number < FEW)
                    places[number] = place;
        __syncthreads();
        *own = (int)threadIdx.x < min(count, FEW) ? places[threadIdx.x] : 0;
        return count;
    }

    __device__ double *state_of(int64_t row, int64_t column) const {
        return (double *)tile.residues +
               (row * sum.n + column) *
                   ts_ordered_state_size(tile.moduli.parts, tile.ordered.is_wide);
    }

    /* Times 2^shift, and conjugated if the factor is. */
    __device__ ts_c128 scaled(int side, ts_c128 entry) const {
        double scale = ts_power_of_two(tile.ordered.shift[side]);
        return ts_c128_of(entry.real * scale, entry.imag * (sum.conjugates[side] ? -scale : scale));
    }

    /* `index` is one of k. */
    template <typename Real, int PARTS>
    __device__ const Real *address_of(int side, int64_t vector, int64_t index) const {
        const ts_vectors &own = vectors[side];
        return (const Real *)own.data +
               PARTS * (vector * own.vector_stride + (index - own.first) * own.depth_stride);
    }

    template <typename Real, int PARTS>
    __device__ ts_c128 entry_of(int side, int64_t vector, int64_t index) const {
        return scaled(side,
                      ts_load_entry<Real, PARTS>(address_of<Real, PARTS>(side, vector, index)));
    }
};

/* A thread has ROWS x COLUMNS elements: adjacent rows, and two pairs of columns half a cell apart.
 * Entries pass through shared memory in stages, which start at multiples of DEPTH along k. The next
 * stage is loaded into registers while this one is multiplied. */
template <typename Real, int PARTS> struct cell {
    static constexpr int ROWS = 8 / PARTS, THREADS = SIDE / ROWS * ACROSS, DEPTH = 16;
    static constexpr int LOADS = SIDE * DEPTH / THREADS, PITCH = SIDE + 2;
    using Stage = double[TS_SIDES][PARTS][DEPTH][PITCH];

    const ordered_panel &work;
    int64_t corner[TS_SIDES];
    ts_range depth;
    double high[ROWS][COLUMNS][PARTS], low[ROWS][COLUMNS][PARTS];
    Real loaded[TS_SIDES][LOADS][PARTS];

    static __device__ int row_of(int i) {
        return threadIdx.x / ACROSS * ROWS + i;
    }

    static __device__ int column_of(int j) {
        return j / 2 * (SIDE / 2) + threadIdx.x % ACROSS * 2 + j % 2;
    }

    /* Calls visit(i, j, row, column) for the thread's elements. */
    template <typename Visit> __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
        for (int i = 0; i < ROWS; i++)
#pragma unroll
            for (int j = 0; j < COLUMNS; j++)
                visit(i, j, corner[TS_SIDE_A] + row_of(i), corner[TS_SIDE_B] + column_of(j));
    }

    /* A thread's entries of a stage: the first, and the step to each next one. Neighbouring threads
     * read along the factor's contiguous axis. */
    struct share {
        int vector, l, vector_step, l_step;
    };

    __device__ __forceinline__ share share_of(int side) const {
        int own = threadIdx.x;
        return work.vectors[side].depth_stride == 1
                   ? share{own / DEPTH, own % DEPTH, THREADS / DEPTH, 0}
                   : share{own % SIDE, own / SIDE, 0, THREADS / SIDE};
    }

    __device__ __forceinline__ void load(int64_t start) {
        int first = (int)ts_max(depth.start - start, 0);
        int end = (int)ts_min(ts_range_end(depth) - start, DEPTH);
#pragma unroll
        for (int side = 0; side < TS_SIDES; side++) {
            const ts_vectors &vectors = work.vectors[side];
            share at = share_of(side);
            int count = (int)(vectors.count - corner[side]);
            const Real *from =
                work.address_of<Real, PARTS>(side, corner[side] + at.vector, start + at.l);
            int64_t step =
                PARTS * (at.vector_step * vectors.vector_stride + at.l_step * vectors.depth_stride);
#pragma unroll
            for (int turn = 0; turn < LOADS; turn++, from += step) {
                int l = at.l + turn * at.l_step;
                bool exists =
                    (at.vector + turn * at.vector_step < count) & (l >= first) & (l < end);
#pragma unroll
                for (int part = 0; part < PARTS; part++)
                    loaded[side][turn][part] = exists ? __ldg(from + part) : 0;
            }
        }
    }

    __device__ __forceinline__ void fill(Stage &stage) const {
#pragma unroll
        for (int side = 0; side < TS_SIDES; side++) {
            share at = share_of(side);
#pragma unroll
            for (int turn = 0; turn < LOADS; turn++) {
                const Real *own = loaded[side][turn];
                ts_c128 entry = work.scaled(side, ts_c128_of(own[0], own[PARTS - 1]));
                int vector = at.vector + turn * at.vector_step, l = at.l + turn * at.l_step;
                stage[side][0][l][vector] = entry.real;
                if constexpr (PARTS == 2)
                    stage[side][1][l][vector] = entry.imag;
            }
        }
    }

    static __device__ __forceinline__ ts_c128 read(const Stage &stage, int side, int l,
                                                   int vector) {
        return ts_c128_of(stage[side][0][l][vector],
                          PARTS == 2 ? stage[side][PARTS - 1][l][vector] : 0);
    }

    __device__ __forceinline__ void add_block(const Stage &stage, int first, bool is_whole) {
#pragma unroll
        for (int l = first; l < first + TS_ORDERED_BLOCK; l++)
            for_each([&](int i, int j, int64_t, int64_t) {
                ts_c128 sum = ts_ordered_add(ts_c128_of(low[i][j][0], low[i][j][PARTS - 1]),
                                             read(stage, TS_SIDE_A, l, row_of(i)),
                                             read(stage, TS_SIDE_B, l, column_of(j)), PARTS == 2);
                low[i][j][0] = sum.real;
                if constexpr (PARTS == 2)
                    low[i][j][1] = sum.imag;
            });
        if (is_whole) /* else the next panel has the rest of the block */
            for_each([&](int i, int j, int64_t, int64_t) {
#pragma unroll
                for (int part = 0; part < PARTS; part++)
                    ts_ordered_renormalise(&high[i][j][part], &low[i][j][part]);
            });
    }

    template <bool STORES> __device__ __forceinline__ void move_state() {
        for_each([&](int i, int j, int64_t row, int64_t column) {
            bool exists = row < work.sum.m && column < work.sum.n;
            double2 *state = (double2 *)work.state_of(row, column);
#pragma unroll
            for (int part = 0; part < PARTS; part++) {
                if (STORES && exists) {
                    state[part] = {high[i][j][part], low[i][j][part]};
                } else if (!STORES) {
                    double2 pair = exists ? state[part] : double2{};
                    high[i][j][part] = pair.x;
                    low[i][j][part] = pair.y;
                }
            }
        });
    }
};

template <typename Real, int PARTS>
static __global__ void __launch_bounds__(cell<Real, PARTS>::THREADS, 2 / PARTS)
    add_to_cells(const __grid_constant__ ordered_panel work) {
    using Cell = cell<Real, PARTS>;
    __shared__ alignas(16) typename Cell::Stage stage;
    Cell own = {work, {work.corner(TS_SIDE_A), work.corner(TS_SIDE_B)}, work.cell_depth()};
    if (int place; own.depth.count == 0 || work.count_doubts(&place) <= FEW)
        return;
    own.template move_state<false>();
    int64_t end = ts_range_end(own.depth);
    int64_t start = own.depth.start / Cell::DEPTH * Cell::DEPTH;
    for (own.load(start); start < end; start += Cell::DEPTH) {
        own.fill(stage);
        __syncthreads();
        own.load(start + Cell::DEPTH);
#pragma unroll 1
        for (int first = 0; first < Cell::DEPTH; first += TS_ORDERED_BLOCK)
            if (start + first + TS_ORDERED_BLOCK >
                own.depth.start) /* else the state is further on */
                own.add_block(stage, first, start + first + TS_ORDERED_BLOCK <= end);
        __syncthreads();
    }
    own.template move_state<true>();
}

/* Has FEW threads. */
template <typename Real, int PARTS>
static __global__ void add_to_few_sums(const __grid_constant__ ordered_panel work) {
    ts_range depth = work.cell_depth();
    int place, count = depth.count ? work.count_doubts(&place) : 0;
    if (count > FEW || (int)threadIdx.x >= count)
        return;
    int64_t row = work.corner(TS_SIDE_A) + place / SIDE,
            column = work.corner(TS_SIDE_B) + place % SIDE;
    double state[2 * PARTS], *kept = work.state_of(row, column);
    memcpy(state, kept, sizeof state);
#pragma unroll TS_ORDERED_BLOCK
    for (int64_t index = depth.start; index < ts_range_end(depth); index++) {
        ts_c128 low =
            ts_ordered_add(ts_c128_of(state[1], state[2 * PARTS - 1]),
                           work.entry_of<Real, PARTS>(TS_SIDE_A, row, index),
                           work.entry_of<Real, PARTS>(TS_SIDE_B, column, index), PARTS == 2);
#pragma unroll
        for (int part = 0; part < PARTS; part++) {
            state[2 * part + 1] = part ? low.imag : low.real;
            if ((index + 1) % TS_ORDERED_BLOCK == 0)
                ts_ordered_renormalise(&state[2 * part], &state[2 * part + 1]);
        }
    }
    memcpy(kept, state, sizeof state);
}

/* A thread takes one element. */
template <typename Real, int PARTS>
static __global__ void add_to_wide_sums(const __grid_constant__ ordered_panel work) {
    int64_t row = ts_cuda_thread() / work.sum.n, column = ts_cuda_thread() % work.sum.n;
    if (!work.is_doubtful(row, column))
        return;
    ts_range depth = ts_modular_overlap(&work.tile, work.vectors, row, column);
    double state[2 * PARTS + 1], *kept = work.state_of(row, column);
    memcpy(state, kept, sizeof state);
    for (int64_t index = depth.start; index < ts_range_end(depth); index++)
        ts_ordered_add_wide(state, PARTS, work.entry_of<Real, PARTS>(TS_SIDE_A, row, index),
                            work.entry_of<Real, PARTS>(TS_SIDE_B, column, index));
    memcpy(kept, state, sizeof state);
}

static __global__ void store_sums(const __grid_constant__ ordered_panel work) {
    int64_t index = ts_cuda_thread(), row = index / work.sum.n, column = index - row * work.sum.n;
    if (work.is_doubtful(row, column))
        ts_ordered_store(work.sum.c, work.sum.dtype, index, work.state_of(row, column),
                         work.tile.ordered);
}

static const char REDOING[] = "redoing elements of a product";

void ts_cuda_accumulate_ordered(ts_queue *queue, ts_accumulator *sum, const ts_view *a,
                                const ts_view *b) {
    ordered_panel work = {*(const ts_modular_tile *)sum->state,
                          *sum,
                          {ts_vectors_of(a, TS_SIDE_A), ts_vectors_of(b, TS_SIDE_B)}};
    int threads =
        ts_dtype_is_complex(sum->dtype) ? cell<double, 2>::THREADS : cell<double, 1>::THREADS;
    unsigned cells = (unsigned)(ts_ceil_div(sum->m, SIDE) * ts_ceil_div(sum->n, SIDE));
    if (work.tile.ordered.is_wide) {
        ts_cuda_launch_each(TS_CUDA_FOR_DTYPE(sum->dtype, add_to_wide_sums), sum->m * sum->n, queue,
                            REDOING, work);
    } else {
        ts_cuda_launch(TS_CUDA_FOR_DTYPE(sum->dtype, add_to_few_sums), {cells, FEW}, queue, REDOING,
                       work);
        ts_cuda_launch(TS_CUDA_FOR_DTYPE(sum->dtype, add_to_cells), {cells, threads}, queue,
                       REDOING, work);
    }
    sum->depth += a->box.range[1].count;
}

void ts_cuda_finish_ordered(ts_queue *queue, ts_accumulator *sum) {
    ordered_panel work = {*(const ts_modular_tile *)sum->state, *sum, {}};
    ts_cuda_launch_each(store_sums, sum->m * sum->n, queue, REDOING, work);
}
