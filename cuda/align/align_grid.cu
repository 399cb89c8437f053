/* All-against-all scores of short sequences, with two alignments in each 32-bit word.
 *
 * A block takes two rows of the grid, one in each half of a word, and tabulates their scores
 * against every letter. A group of lanes then takes one column of the grid. Each lane holds some
 * residues of the rows in registers, and runs one step behind the lane above it. Two cells cost
 * three DPX instructions, and one addition that another pipe takes.
 *
 * Sequences are padded at their start, with residues that pass the top border down unchanged, so
 * both end in the last register of the last lane. Values are stored relative to the scoring's
 * floor.
 *
 * Local scores are plain and signed, and their padding scores 0. They take one more addition, and
 * half a DPX instruction for the peak. */
#include "cuda/align/align.cuh"

enum {
    THREADS = 256,
    WIDEST_GROUP = 16,
    NARROWEST_GROUP = 4,
    MOST_HELD = 32, /* residues in a lane */
    STRIP = WIDEST_GROUP * MOST_HELD,
    BLOCKS_ON_MULTIPROCESSOR = 2
};

typedef struct {
    ts_alignment_grid grid;
    ts_scoring scoring;
    int floor, item_columns; /* a block takes two rows and so many columns at a time */
    int64_t block_bytes, items;
} launch;

/* Two rows of the grid, as they are spread over a group. */
typedef struct {
    ts_grid_entry half[2];
    int lanes, held, strips;
} row_pair;

/* profile[letter][quad][slot] has the scores of four residues of the lane slot % lanes. */
extern __shared__ uint4 profile[];
static __shared__ int table[TS_RESIDUES][TS_RESIDUES]; /* lifted, unless local */
static_assert(TS_RESIDUES * STRIP * sizeof(unsigned) + sizeof table < 64 << 10,
              "sm_75 has no more");

static __device__ unsigned pack(int low, int high) {
    return (unsigned)low + ((unsigned)high << 16); /* adds as a pair while no half wraps */
}

static __device__ unsigned pack_signed(int low, int high) {
    return __byte_perm(low, high, 0x5410);
}

static __device__ unsigned twice(int value) {
    return (value & 0xffff) * 0x10001U;
}

static __device__ row_pair spread(const ts_alignment_grid &grid, int index) {
    row_pair pair = {{grid.rows[2 * index], grid.rows[min(2 * index + 1, grid.row_count - 1)]}};
    pair.strips = (pair.half[0].length + STRIP - 1) / STRIP;
    int height = (pair.half[0].length + pair.strips - 1) / pair.strips;
    for (pair.lanes = NARROWEST_GROUP; pair.lanes * MOST_HELD < height;)
        pair.lanes *= 2;
    pair.held = max((height + 4 * pair.lanes - 1) / (4 * pair.lanes) * 4, 20);
    return pair;
}

/* How many residues of one of the two sequences lie at or above a padded row that has `below` rows
 * under it. */
static __device__ int residues_above(const row_pair &pair, int half, int below) {
    return max(pair.half[half].length - below, 0);
}

static __device__ int places_below(const row_pair &pair, int strip, int lane, int place) {
    return ((pair.strips - strip) * pair.lanes - lane) * pair.held - 1 - place;
}

static __device__ void tabulate(const launch &work, const row_pair &pair, int strip) {
    bool is_local = work.scoring.is_local;
    int padding = is_local ? 0 : ts_lifted_open(&work.scoring, true);
    for (int at = threadIdx.x; at < pair.held * WIDEST_GROUP; at += THREADS) {
        int place = at / (4 * WIDEST_GROUP) * 4 + at % 4, lane = at / 4 % pair.lanes;
        const int *scores[2];
        for (int half = 0; half < 2; half++) {
            int count = residues_above(pair, half, places_below(pair, strip, lane, place));
            scores[half] =
                count ? table[work.grid.residues[pair.half[half].start + count - 1]] : NULL;
        }
        for (int letter = 0; letter < work.scoring.letters; letter++) {
            int low = scores[0] ? scores[0][letter] : padding;
            int high = scores[1] ? scores[1][letter] : padding;
            ((unsigned *)profile)[letter * pair.held * WIDEST_GROUP + at] =
                is_local ? pack_signed(low, high) : pack(low, high);
        }
    }
}

static __device__ unsigned left_border(const launch &work, const row_pair &pair, int below) {
    return pack((int)ts_border_best(&work.scoring, residues_above(pair, 0, below)) - work.floor,
                (int)ts_border_best(&work.scoring, residues_above(pair, 1, below)) - work.floor);
}

/* Sweeps one strip along a column of the grid, which may be empty. `edge` carries the strip's last
 * row to the next. Updates `ends` with this lane's best score for the last cell of each of the two
 * alignments, or if they are local, for any cell. */
template <int HELD, bool LOCAL>
static __device__ void sweep(const launch &work, const row_pair &pair, int strip,
                             ts_grid_entry column, uint2 *edge, int ends[2]) {
    const ts_scoring *scoring = &work.scoring;
    int lane = threadIdx.x % pair.lanes, below = places_below(pair, strip, lane, 0);
    bool is_first = lane == 0, is_last = below == HELD - 1;
    bool reads = is_first && strip > 0, writes = lane == pair.lanes - 1 && !is_last;
    unsigned gap_open = twice(ts_lifted_open(scoring, false)),
             last_gap_open = twice(ts_lifted_open(scoring, is_last));
    unsigned opening = twice(-scoring->open), extending = twice(-scoring->extend), peak = 0;
    unsigned best[HELD], across[HELD], down = 0;
    unsigned diagonal = LOCAL ? 0 : left_border(work, pair, below + 1);
#pragma unroll
    for (int r = 0; r < HELD; r++) {
        best[r] = LOCAL ? 0 : left_border(work, pair, below - r);
        across[r] = LOCAL ? 0 : __vadd2(best[r], r == HELD - 1 ? last_gap_open : gap_open);
    }

    unsigned drift = twice(scoring->free_ends ? scoring->extend : 0);
    uint2 top = {twice((int)ts_border_best(scoring, 1) - work.floor), 0};
    top.y = __vadd2(top.x, gap_open);
    if (LOCAL)
        top = uint2{};
    if (reads && column.length)
        top = edge[0];
    const uint8_t *target = work.grid.residues + column.start;
    const uint4 *own = profile + threadIdx.x % WIDEST_GROUP;
    int letter = column.length ? target[0] : 0;
    auto step = [&](int j, bool is_inside, bool has_next) {
        unsigned above = __shfl_up_sync(TS_CUDA_ALL_LANES, best[HELD - 1], 1);
        unsigned gap = __shfl_up_sync(TS_CUDA_ALL_LANES, down, 1);
        if (!is_inside)
            return;
        const uint4 *quads = own + letter * (HELD / 4 * WIDEST_GROUP);
        above = is_first ? top.x : above;
        down = is_first ? top.y : gap;
        if (!LOCAL)
            top = make_uint2(top.x + drift, top.y + drift);
        if (has_next)
            letter = target[j + 1];
        if (has_next && reads)
            top = edge[j + 1];
        unsigned match[HELD];
#pragma unroll
        for (int quad = 0; quad < HELD / 4; quad++)
            *(uint4 *)&match[4 * quad] = quads[quad * WIDEST_GROUP];
#pragma unroll
        for (int r = 0; r < HELD; r++) {
            unsigned before = r ? best[r - 1] : diagonal;
            match[r] = LOCAL ? __vadd2(match[r], before) : match[r] + before;
        }
        diagonal = above;
#pragma unroll
        for (int r = 0; r < HELD && LOCAL; r++) {
            best[r] = __vimax3_s16x2_relu(match[r], across[r], down);
            unsigned opened = __vadd2(best[r], opening);
            down = __viaddmax_s16x2(down, extending, opened);
            across[r] = __viaddmax_s16x2(across[r], extending, opened);
            if (r % 2)
                peak = __vimax3_s16x2(peak, best[r - 1], best[r]);
        }
#pragma unroll
        for (int r = 0; r < HELD && !LOCAL; r++) {
            best[r] = __vimax3_u16x2(match[r], across[r], down);
            down = __viaddmax_u16x2(best[r], gap_open, down);
            across[r] =
                __viaddmax_u16x2(best[r], r == HELD - 1 ? last_gap_open : gap_open, across[r]);
        }
        if (writes)
            edge[j] = make_uint2(best[HELD - 1], down);
    };
    /* The warp's first group has its longest column, and the last its shortest. */
    int steps = __shfl_sync(TS_CUDA_ALL_LANES, column.length, 0) + pair.lanes - 1;
    int shortest = __shfl_sync(TS_CUDA_ALL_LANES, column.length, TS_CUDA_WARP - 1);
#pragma unroll 1
    for (int s = 0; s < steps; s++) {
        if (s >= pair.lanes - 1) {
#pragma unroll 1
            for (; s + 2 < shortest; s += 2) {
                step(s - lane, true, true);
                step(s + 1 - lane, true, true);
            }
        }
        step(s - lane, s >= lane && s - lane < column.length, s - lane + 1 < column.length);
    }

    for (int half = 0; half < 2; half++) {
        if (LOCAL || is_last)
            ends[half] =
                max(ends[half], (int)((LOCAL ? peak : best[HELD - 1]) >> 16 * half & 0xffff));
        if (LOCAL || !scoring->free_ends)
            continue;
        /* A free gap leads down from any row, and from the top border. */
        int length = pair.half[half].length;
        ends[half] = max(ends[half], scoring->extend * (length + column.length) - work.floor);
#pragma unroll
        for (int r = 0; r < HELD; r++)
            ends[half] = max(ends[half], (int)(best[r] >> 16 * half & 0xffff) +
                                             scoring->extend * min(below - r, length));
    }
}

static __device__ double final_score(const launch &work, int best, int residues) {
    if (work.scoring.is_local)
        return best > TS_LOCAL_SCORE_16 ? NAN : ts_final_score(&work.scoring, best, 0);
    return ts_final_score(&work.scoring, best + work.floor, residues);
}

template <bool LOCAL>
static __device__ void score_item(const launch &work, const row_pair &pair, int first_column) {
    const ts_alignment_grid &grid = work.grid;
    /* Narrow groups take the columns of several items at once. */
    int group = threadIdx.x / pair.lanes, width = max(work.item_columns, THREADS / pair.lanes);
    int end = first_column % width ? 0 : min(first_column + width, grid.column_count);
    uint2 *edge = (uint2 *)((char *)grid.work + TS_ALIGNMENT_UNIT + blockIdx.x * work.block_bytes) +
                  (int64_t)group * grid.longest_column;
    for (int first = first_column; first < end; first += THREADS / pair.lanes) {
        ts_grid_entry column = first + group < end ? grid.columns[first + group] : ts_grid_entry{};
        int ends[2] = {0, 0};
        for (int strip = 0; strip < pair.strips; strip++) {
            if (first == first_column || pair.strips > 1) {
                __syncthreads();
                tabulate(work, pair, strip);
                __syncthreads();
            }
            if (pair.held == 32)
                sweep<32, LOCAL>(work, pair, strip, column, edge, ends);
            else if (pair.held == 28)
                sweep<28, LOCAL>(work, pair, strip, column, edge, ends);
            else if (pair.held == 24)
                sweep<24, LOCAL>(work, pair, strip, column, edge, ends);
            else
                sweep<20, LOCAL>(work, pair, strip, column, edge, ends);
        }
        for (int half = 0; half < 2; half++) {
            for (int apart = 1; apart < pair.lanes; apart *= 2)
                ends[half] = max(ends[half], __shfl_xor_sync(TS_CUDA_ALL_LANES, ends[half], apart));
            if (column.length && threadIdx.x % pair.lanes == 0)
                grid.scores[pair.half[half].place + column.place] =
                    final_score(work, ends[half], pair.half[half].length + column.length);
        }
    }
}

template <bool LOCAL>
static __global__ void __launch_bounds__(THREADS, BLOCKS_ON_MULTIPROCESSOR)
    score_items(const __grid_constant__ launch work) {
    __shared__ int item;
    for (int at = threadIdx.x; at < TS_RESIDUES * TS_RESIDUES; at += THREADS)
        table[at / TS_RESIDUES][at % TS_RESIDUES] =
            ts_lifted_score(&work.scoring, at / TS_RESIDUES, at % TS_RESIDUES) -
            (LOCAL ? 2 * work.scoring.extend : 0);
    int row_items = (work.grid.column_count + work.item_columns - 1) / work.item_columns;
    while (true) {
        __syncthreads();
        if (threadIdx.x == 0)
            item = atomicAdd((int *)work.grid.work, 1);
        __syncthreads();
        if (item >= work.items)
            return;
        score_item<LOCAL>(work, spread(work.grid, item / row_items),
                          item % row_items * work.item_columns);
    }
}

/* Only rows of several strips have edges, and their groups are the widest. */
static int64_t block_bytes(int64_t longest_row, int64_t longest_column) {
    return longest_row > STRIP ? THREADS / WIDEST_GROUP * longest_column * sizeof(uint2) : 0;
}

int64_t ts_cuda_grid_bytes(int64_t longest_row, int64_t longest_column) {
    return TS_ALIGNMENT_UNIT + block_bytes(longest_row, longest_column);
}

void ts_cuda_score_grid(ts_queue *queue, const ts_alignment_grid *grid) {
    int64_t blocks = BLOCKS_ON_MULTIPROCESSOR * ts_cuda_multiprocessors();
    int64_t row_pairs = ts_ceil_div(grid->row_count, 2);
    int item_columns = THREADS / NARROWEST_GROUP;
    /* Small items also keep the longest pairs from holding up the end. */
    if (grid->longest_row > STRIP ||
        row_pairs * ts_ceil_div(grid->column_count, item_columns) < 4 * blocks)
        item_columns = THREADS / WIDEST_GROUP;
    launch work = {*grid,
                   *grid->scoring,
                   (int)ts_scoring_limits(grid->scoring).floor,
                   item_columns,
                   block_bytes(grid->longest_row, grid->longest_column),
                   row_pairs * ts_ceil_div(grid->column_count, item_columns)};
    blocks = ts_min(blocks, work.items);
    if (work.block_bytes)
        blocks = ts_min(blocks, (grid->work_bytes - TS_ALIGNMENT_UNIT) / work.block_bytes);
    int shared = grid->scoring->letters * STRIP * (int)sizeof(unsigned);
    ts_cuda_clear(queue, grid->work, sizeof(int));
    ts_cuda_launch(grid->scoring->is_local ? score_items<true> : score_items<false>,
                   {(unsigned)blocks, THREADS, shared}, queue, "scoring a grid of sequences", work);
}
