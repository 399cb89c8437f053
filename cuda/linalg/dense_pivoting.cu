/* LU with partial pivoting of a tall, narrow panel, in one launch. Each thread keeps a row in its
 * registers from start to end. For each column, every block offers its best row through global
 * memory, and all take the best of those. No row moves: a thread only notes where its own belongs.
 */
#include "cuda/linalg/dense.cuh"

enum { MOST_THREADS = 512, MOST_BLOCKS = 128, ROW_BYTES = 256, WIDEST = 32 };

/* A row's claim to be the pivot. */
struct bid {
    ts_magnitude size;
    int place, maker; /* the second is a warp or a block */
};

/* The place of no row. */
enum { NOWHERE = (1 << 24) - 1 };

/* What blocks tell each other. `turn` is the number of its column, from 1. */
struct note {
    uint64_t bits;
    int place, turn;
};

/* A note in memory. Each word is seen whole and has the turn, so that it needs no fence. */
struct alignas(16) posted_note {
    uint64_t words[2];
};

/* A block may be one column ahead of another, so each has two of everything. A row is a note for
 * each lane. */
struct board {
    posted_note bids[2][MOST_BLOCKS], rows[2][MOST_BLOCKS][TS_CUDA_WARP];
};
static_assert(sizeof(board) <= TS_PIVOTING_BYTES, "the scratch memory holds it");

/* Of equal sizes the first row wins, as in LAPACK. */
static __device__ bid better_of(bid one, bid other) {
    return other.size > one.size || (other.size == one.size && other.place < one.place) ? other
                                                                                        : one;
}

static __device__ unsigned most_of_warp(unsigned own) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(TS_CUDA_ALL_LANES, own);
#else
    for (int distance = TS_CUDA_WARP / 2; distance > 0; distance /= 2)
        own = max(own, __shfl_xor_sync(TS_CUDA_ALL_LANES, own, distance));
    return own;
#endif
}

static __device__ bid best_of_warp(bid own) {
    unsigned high = (unsigned)(own.size >> 32), low = (unsigned)own.size,
             earliness = NOWHERE - own.place;
    bool leads = high == most_of_warp(high);
    leads &= low == most_of_warp(leads ? low : 0);
    leads &= earliness == most_of_warp(leads ? earliness : 0);
    int lane = __ffs(__ballot_sync(TS_CUDA_ALL_LANES, leads)) - 1;
    return {__shfl_sync(TS_CUDA_ALL_LANES, own.size, lane),
            __shfl_sync(TS_CUDA_ALL_LANES, own.place, lane),
            __shfl_sync(TS_CUDA_ALL_LANES, own.maker, lane)};
}

static __device__ void post(posted_note *to, note own) {
    uint64_t label = (unsigned)own.place << 8 | own.turn;
    asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(own.bits << 32 | label),
                 "l"(own.bits >> 32 << 32 | label)
                 : "memory");
}

/* Its turn is 0 if only a part has come. */
static __device__ note peek(const posted_note *from) {
    uint64_t low, high;
    asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(low), "=l"(high)
                 : "l"(from)
                 : "memory");
    unsigned label = (unsigned)low;
    return {high >> 32 << 32 | low >> 32, (int)(label >> 8),
            label == (unsigned)high ? (int)(label & 255) : 0};
}

static __device__ bid no_bid(void) {
    return {0, NOWHERE, 0};
}

/* For the first warp, whose lanes each have 8 bytes of the block's best row. Returns the best bid
 * of all the blocks, and leaves its row in their place. */
static __device__ bid auction(board *shared, int turn, bid own, uint64_t *bits) {
    constexpr int EACH = MOST_BLOCKS / TS_CUDA_WARP;
    posted_note *bids = shared->bids[turn % 2];
    note seen[EACH];
    if (threadIdx.x == 0)
        post(&bids[blockIdx.x], {(uint64_t)own.size, own.place, turn});
    post(&shared->rows[turn % 2][blockIdx.x][threadIdx.x], {*bits, 0, turn});
    for (bool waits = true; waits;) {
        waits = false;
#pragma unroll
        for (int at = 0; at < EACH; at++) {
            int block = at * TS_CUDA_WARP + threadIdx.x;
            seen[at] = block < gridDim.x ? peek(&bids[block]) : note{0, NOWHERE, turn};
        }
#pragma unroll
        for (const note &one : seen)
            waits |= one.turn != turn;
    }
    bid best = no_bid();
#pragma unroll
    for (int at = 0; at < EACH; at++)
        best = better_of(best, {(ts_magnitude)seen[at].bits, seen[at].place,
                                at * TS_CUDA_WARP + (int)threadIdx.x});
    best = best_of_warp(best);
    do
        seen[0] = peek(&shared->rows[turn % 2][best.maker][threadIdx.x]);
    while (seen[0].turn != turn);
    *bits = seen[0].bits;
    return best;
}

template <typename Real, int PARTS> struct number {
    Real part[PARTS];

    __device__ Real size() const {
        return PARTS == 1 ? fabs(part[0]) : fabs(part[0]) + fabs(part[PARTS - 1]);
    }

    /* The divisor is scaled first, so that its square can neither overflow nor vanish. */
    __device__ number over(number divisor) const {
        if constexpr (PARTS == 1) {
            return {{part[0] / divisor.part[0]}};
        } else {
            Real scale = divisor.size(), c = divisor.part[0] / scale, d = divisor.part[1] / scale;
            Real square = (c * c + d * d) * scale;
            return {{(part[0] * c + part[1] * d) / square, (part[1] * c - part[0] * d) / square}};
        }
    }

    __device__ void subtract(number a, number b) {
        part[0] = fma(-a.part[0], b.part[0], part[0]);
        if constexpr (PARTS == 2) {
            part[0] = fma(a.part[1], b.part[1], part[0]);
            part[1] = fma(-a.part[1], b.part[0], fma(-a.part[0], b.part[1], part[1]));
        }
    }
};

template <typename Real, int PARTS>
static __global__ void __launch_bounds__(MOST_THREADS)
    pivot_panel(ts_dense panel, int32_t *pivots, int first, board *shared) {
    using Number = number<Real, PARTS>;
    constexpr int WIDTH = ROW_BYTES / sizeof(Number) < WIDEST ? ROW_BYTES / sizeof(Number) : WIDEST;
    __shared__ bid of_warps[MOST_THREADS / TS_CUDA_WARP], winner;
    __shared__ ts_packet<Number, WIDTH> offered[MOST_THREADS / TS_CUDA_WARP], pivot_row;
    int place = (int)ts_cuda_thread(), lane = threadIdx.x % TS_CUDA_WARP,
        warp = threadIdx.x / TS_CUDA_WARP;
    bool has_row = place < panel.rows;
    ts_packet<Number, WIDTH> row = {};
#pragma unroll
    for (int c = 0; c < WIDTH; c++)
        if (has_row && c < panel.columns)
            row.at[c] = ((const Number *)panel.data)[place + c * panel.pitch];

#pragma unroll
    for (int column = 0; column < WIDTH; column++) {
        if (column >= panel.columns)
            break;
        bool bids = has_row && place >= column;
        bid best = best_of_warp(bids ? bid{ts_magnitude_of(row.at[column].size()), place, warp}
                                     : no_bid());
        if (bids && best.place == place)
            offered[warp] = row;
        if (lane == 0)
            of_warps[warp] = best;
        __syncthreads();
        if (warp == 0) {
            best = best_of_warp(lane < blockDim.x / TS_CUDA_WARP ? of_warps[lane] : no_bid());
            constexpr int WORDS = sizeof pivot_row / sizeof(uint64_t);
            uint64_t bits = ((const volatile uint64_t *)&offered[best.maker])[lane % WORDS];
            if (gridDim.x > 1)
                best = auction(shared, column + 1, best, &bits);
            if (lane < WORDS)
                ((volatile uint64_t *)&pivot_row)[lane] = bits;
            if (lane == 0)
                winner = best;
            if (lane == 0 && blockIdx.x == 0)
                pivots[column] = first + best.place;
        }
        __syncthreads();
        place = place == winner.place ? column : place == column ? winner.place : place;
        if (!has_row || place <= column || winner.size == 0)
            continue;
        row.at[column] = row.at[column].over(pivot_row.at[column]);
#pragma unroll
        for (int c = column + 1; c < WIDTH; c++)
            row.at[c].subtract(row.at[column], pivot_row.at[c]);
    }

#pragma unroll
    for (int c = 0; c < WIDTH; c++)
        if (has_row && c < panel.columns)
            ((Number *)panel.data)[place + c * panel.pitch] = row.at[c];
}

/* The blocks wait for one another, so all must be on the card at once, even beside NCCL's. */
static int most_blocks(void) {
    return (int)ts_min(ts_cuda_multiprocessors() + ts_cuda_spared_multiprocessors() -
                           TS_NCCL_MULTIPROCESSORS,
                       MOST_BLOCKS);
}

int64_t ts_cuda_widest_pivoting(ts_dtype dtype, int64_t rows) {
    return rows <= most_blocks() * MOST_THREADS ? ts_min(ROW_BYTES / ts_dtype_size(dtype), WIDEST)
                                                : 0;
}

void ts_cuda_pivot(const ts_dense_work *work, const ts_dense *panel, int32_t *pivots,
                   int64_t first) {
    enum { LEAST_THREADS = 256 };
    int threads = (int)ts_max(ts_round_up(ts_ceil_div(panel->rows, most_blocks()), TS_CUDA_WARP),
                              LEAST_THREADS);
    threads = panel->rows <= MOST_THREADS ? (int)ts_round_up(panel->rows, TS_CUDA_WARP) : threads;
    ts_queue *queue = work->device->compute;
    int offset = (int)first;
    void *scratch = work->scratch;
    void *arguments[] = {(void *)panel, &pivots, &offset, &scratch};
    if (panel->rows > threads)
        ts_cuda_clear(queue, scratch, sizeof(board));
    ts_cuda_require(
        cudaLaunchCooperativeKernel((void *)TS_CUDA_FOR_DTYPE(panel->dtype, pivot_panel),
                                    (unsigned)ts_ceil_div(panel->rows, threads), threads, arguments,
                                    0, ts_cuda_stream(queue)),
        "finding pivots");
}
