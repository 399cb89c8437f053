/* Aligns batches of pairs, and tiles of one pair. Both are cut into strips of rows, which warps
 * take in order. A workspace starts with one unit for the strip counter; then each matrix has its
 * links (cuda/align/align_links.cuh) and its moves. */
#include "cuda/align/align.cuh"
#include "cuda/align/align_traceback.cuh"

enum {
    WARPS = TS_STRIP_THREADS / TS_CUDA_WARP, /* one for each scheduler of a multiprocessor */
    BLOCKS_ON_MULTIPROCESSOR = 4,
    LEAST_HELD = TS_TILE_GRAIN / TS_CUDA_WARP,
    STRIP_LAG = 80, /* columns from one strip to the next */
    MOST_TASKS_IN_TURN = 64,
    LONGEST_THREAD_PATH = 1024 /* rows and columns of a pair that one thread traces */
};

static const char ALIGNING[] = "aligning sequences";

static __host__ __device__ int64_t link_bytes(int64_t rows, int64_t columns, int held,
                                              bool is_wide) {
    int64_t bytes = ts_strip_count(rows, held) > 1 ? 2 * ts_edge_bytes(columns + 2, is_wide) : 0;
    return ts_round_up(bytes, TS_ALIGNMENT_UNIT);
}

static int64_t matrix_bytes(int64_t rows, int64_t columns, int64_t diagonals, int held,
                            bool is_wide, bool traces) {
    int64_t moves = ts_strip_count(rows, held) * ts_strip_steps(columns, diagonals, held) *
                    TS_CUDA_WARP * (held == 4 ? sizeof(ts_move_word<4>) : sizeof(ts_move_word<8>));
    return link_bytes(rows, columns, held, is_wide) +
           (traces ? ts_round_up(moves, TS_ALIGNMENT_UNIT) : 0);
}

static __host__ __device__ ts_matrix lay_out(const ts_alignment_tile &tile,
                                             const ts_tile_edges &edges, int held) {
    char *links = (char *)tile.work + TS_ALIGNMENT_UNIT;
    return {tile, edges, (uint4 *)links,
            links + link_bytes(tile.rows.count, tile.columns.count, held, tile.is_wide)};
}

static int64_t resident_blocks(void) {
    return (int64_t)BLOCKS_ON_MULTIPROCESSOR * ts_cuda_multiprocessors();
}

/* ---- Batches */

/* Five rows fit the usual reads of 150 bases. In a band, tall strips have many cells outside it. */
static __host__ __device__ int held_in_batch(int64_t rows, int64_t diagonals, bool traces) {
    int64_t height = diagonals ? ts_min(rows, diagonals / 4) : rows;
    return height <= 4 * TS_CUDA_WARP             ? 4
           : height <= 5 * TS_CUDA_WARP           ? 5
           : traces || height <= 8 * TS_CUDA_WARP ? 8
                                                  : 16;
}

/* In a narrow band only a few strips can be at work at once, and warps that took the others would
 * wait. So a few tasks take all its strips in turn. They wait for each other, so they must be few
 * enough to run together on any GPU. */
static __host__ __device__ int64_t tasks_of(int64_t rows, int64_t diagonals, int held) {
    int64_t strips = ts_strip_count(rows, held);
    int64_t at_once = diagonals / (held * TS_CUDA_WARP + STRIP_LAG) + 2;
    return diagonals && at_once <= MOST_TASKS_IN_TURN ? ts_min(at_once, strips) : strips;
}

static __device__ int held_of(const ts_alignment_tile &tile, bool traces) {
    return held_in_batch(tile.rows.count, tile.band.count, traces);
}

static __device__ ts_matrix pair_matrix(const ts_alignment_batch &batch, int index) {
    ts_alignment_tile tile = ts_batch_tile(&batch, index);
    ts_tile_edges edges = {};
    edges.result = batch.tiles ? NULL : &batch.results[index];
    return lay_out(tile, edges, held_of(tile, batch.text != NULL));
}

static __global__ void clear_links(const ts_alignment_batch batch) {
    ts_matrix matrix = pair_matrix(batch, blockIdx.x);
    for (uint4 *link = matrix.links + threadIdx.x; link < matrix.moves; link += blockDim.x)
        *link = uint4{};
}

/* Each pair has a task, so pair k's first is no less than k. */
static __device__ int pair_of_task(const ts_alignment_batch &batch, int task) {
    int low = max(task - (batch.tasks - batch.count), 0), high = min(task, batch.count - 1);
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (batch.pairs[middle].first_task <= task)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

template <ts_sweep_kind KIND>
static __global__ void __launch_bounds__(TS_STRIP_THREADS, BLOCKS_ON_MULTIPROCESSOR)
    sweep_pairs(const ts_alignment_batch batch, const __grid_constant__ ts_scoring scoring) {
    bool has_byte_scores = ts_strip_tabulate(&scoring);
    for (int task; (task = ts_strip_take((int *)batch.work)) < batch.tasks;) {
        int index = pair_of_task(batch, task), strip = task - batch.pairs[index].first_task;
        ts_matrix matrix = pair_matrix(batch, index);
        int held = held_of(matrix.tile, KIND == TS_SWEEP_MOVES);
        int strips = (int)ts_strip_count(matrix.tile.rows.count, held);
        int tasks = (int)tasks_of(matrix.tile.rows.count, matrix.tile.band.count, held);
        for (; strip < strips; strip += tasks)
            if (held == 4)
                ts_strip_sweep<int, 4, KIND>(&scoring, matrix, has_byte_scores, strip);
            else if (held == 5)
                ts_strip_sweep<int, 5, KIND>(&scoring, matrix, has_byte_scores, strip);
            else if (held == 8)
                ts_strip_sweep<int, 8, KIND>(&scoring, matrix, has_byte_scores, strip);
            else if constexpr (KIND != TS_SWEEP_MOVES)
                ts_strip_sweep<int, 16, KIND>(&scoring, matrix, has_byte_scores, strip);
    }
}

/* Traces the pairs that suit so many threads each: 1 or a warp. */
template <int THREADS> static __global__ void trace_back_pairs(const ts_alignment_batch batch) {
    int index = (int)(ts_cuda_thread() / THREADS);
    if (index >= batch.count)
        return;
    const ts_alignment_pair &pair = batch.pairs[index];
    if ((pair.rows <= LONGEST_THREAD_PATH - pair.columns) != (THREADS == 1))
        return;
    ts_matrix matrix = pair_matrix(batch, index);
    ts_traceback traceback = {pair.rows, pair.columns, 0, 0, 0};
    if (batch.tiles)
        traceback = batch.tiles[index].traceback;
    char *end = batch.text + pair.text_end;
    int held = held_of(matrix.tile, true);
    if (held == 4)
        (THREADS == 1 ? ts_thread_trace_back<4> : ts_warp_trace_back<4>)(matrix, &traceback, end);
    else if (held == 5)
        (THREADS == 1 ? ts_thread_trace_back<5> : ts_warp_trace_back<5>)(matrix, &traceback, end);
    else
        (THREADS == 1 ? ts_thread_trace_back<8> : ts_warp_trace_back<8>)(matrix, &traceback, end);
    if (threadIdx.x % THREADS > 0)
        return;
    if (batch.tiles) {
        batch.tiles[index].traceback = traceback;
    } else {
        ts_traceback_finish(&traceback, end);
        batch.results[index].written = traceback.written;
    }
}

static ts_pair_needs pair_needs(int64_t rows, int64_t columns, int64_t diagonals, bool traces) {
    int held = held_in_batch(rows, diagonals, traces);
    return {matrix_bytes(rows, columns, diagonals, held, false, traces),
            tasks_of(rows, diagonals, held)};
}

static void align_batch(ts_queue *queue, const ts_alignment_batch *batch) {
    ts_cuda_clear(queue, batch->work, sizeof(int));
    if (batch->tasks > batch->count)
        ts_cuda_launch(clear_links, {(unsigned)batch->count, TS_STRIP_THREADS}, queue, ALIGNING,
                       *batch);
    /* Tracing takes fewer registers, and more warps hide its waits. */
    int64_t blocks = ts_min(ts_ceil_div(batch->tasks, WARPS), 2 * resident_blocks());
    auto kernel = batch->text                ? sweep_pairs<TS_SWEEP_MOVES>
                  : batch->scoring->is_local ? sweep_pairs<TS_SWEEP_LOCAL>
                                             : sweep_pairs<TS_SWEEP_SCORES>;
    ts_cuda_launch(kernel, {(unsigned)blocks, TS_STRIP_THREADS}, queue, ALIGNING, *batch,
                   *batch->scoring);
    if (!batch->text)
        return;
    ts_cuda_launch_each(trace_back_pairs<1>, batch->count, queue, ALIGNING, *batch);
    ts_cuda_launch_each(trace_back_pairs<TS_CUDA_WARP>, (int64_t)batch->count * TS_CUDA_WARP, queue,
                        ALIGNING, *batch);
}

/* ---- Tiles */

/* A GPU spreads a launch over all its multiprocessors, and a transfer needs whole ones. So a launch
 * has `blocks` more than it needs, and that many leave at once if they land on the last few. */
struct vacancy {
    int blocks;
    unsigned first_multiprocessor;
};

static __device__ bool leaves(vacancy room, int *left) {
    unsigned own;
    asm("mov.u32 %0, %%smid;" : "=r"(own));
    return __syncthreads_or(threadIdx.x == 0 && own >= room.first_multiprocessor &&
                            atomicAdd(left, 1) < room.blocks);
}

template <typename Value, int HELD, ts_sweep_kind KIND>
static __global__ void __launch_bounds__(TS_STRIP_THREADS, BLOCKS_ON_MULTIPROCESSOR)
    sweep_tile(const __grid_constant__ ts_matrix matrix, const __grid_constant__ ts_scoring scoring,
               vacancy room) {
    if (room.blocks && leaves(room, (int *)matrix.tile.work + 1))
        return;
    bool has_byte_scores = ts_strip_tabulate(&scoring);
    int64_t strips = ts_strip_count(matrix.tile.rows.count, HELD);
    for (int strip; (strip = ts_strip_take((int *)matrix.tile.work)) < strips;)
        ts_strip_sweep<Value, HELD, KIND>(&scoring, matrix, has_byte_scores, strip);
}

static __global__ void trace_back_tile(const ts_matrix matrix, ts_traceback traceback,
                                       ts_traceback *to, char *end) {
    ts_warp_trace_back<LEAST_HELD>(matrix, &traceback, end);
    if (threadIdx.x == 0)
        *to = traceback;
}

/* The rows that can be at work at once. In a band, the others wait for their first columns. */
static int64_t active_rows(const ts_alignment_tile *tile) {
    const int64_t spare = 4 * WARPS * TS_TILE_GRAIN;
    return tile->band.count ? ts_min(tile->band.count + spare, tile->rows.count) : tile->rows.count;
}

/* All strips advance at the speed of the busiest multiprocessor, so the blocks are divided equally
 * among the rounds. */
template <typename Value, int HELD, ts_sweep_kind KIND>
static ts_matrix launch_tile(ts_queue *queue, const ts_alignment_tile *tile,
                             const ts_tile_edges &edges) {
    ts_matrix matrix = lay_out(*tile, edges, HELD);
    ts_cuda_clear(queue, tile->work, (char *)matrix.moves - (char *)tile->work);
    int64_t blocks = ts_ceil_div(ts_strip_count(active_rows(tile), HELD), WARPS);
    blocks = ts_ceil_div(blocks, ts_ceil_div(blocks, resident_blocks()));
    int usable = ts_cuda_multiprocessors();
    int on_each = blocks > usable ? (int)ts_ceil_div(blocks, usable) : 0;
    vacancy room = {on_each * ts_cuda_spared_multiprocessors(), (unsigned)usable};
    ts_cuda_launch(sweep_tile<Value, HELD, KIND>,
                   {(unsigned)(blocks + room.blocks), TS_STRIP_THREADS}, queue, ALIGNING, matrix,
                   *tile->scoring, room);
    return matrix;
}

/* Tall strips take the fewest instructions, but short ones fill the GPU when there are few rows. */
static int held_in_tile(int64_t rows) {
    int held = LEAST_HELD;
    while (held < 16 && ts_strip_count(rows, held) > WARPS * ts_cuda_multiprocessors())
        held *= 2;
    return held;
}

static int64_t ramp_columns(int64_t rows) {
    return STRIP_LAG * ts_min(ts_strip_count(rows, held_in_tile(rows)), WARPS * resident_blocks());
}

static int64_t tile_bytes(int64_t rows, int64_t columns, bool is_wide, bool traces) {
    return TS_ALIGNMENT_UNIT + matrix_bytes(rows, columns, 0, LEAST_HELD, is_wide, traces);
}

template <ts_sweep_kind KIND>
static void sweep_as(ts_queue *queue, const ts_alignment_tile *tile, const ts_tile_edges *edges) {
    int held = held_in_tile(active_rows(tile));
    while ((edges->spacing | (edges->bottom ? tile->rows.count : 0)) % (held * TS_CUDA_WARP))
        held /= 2;
    (tile->is_wide ? launch_tile<int64_t, LEAST_HELD, KIND>
     : held == 16  ? launch_tile<int, 16, KIND>
     : held == 8   ? launch_tile<int, 8, KIND>
                   : launch_tile<int, LEAST_HELD, KIND>)(queue, tile, *edges);
}

static void sweep(ts_queue *queue, const ts_alignment_tile *tile, const ts_tile_edges *edges) {
    (tile->scoring->is_local ? sweep_as<TS_SWEEP_LOCAL> : sweep_as<TS_SWEEP_SCORES>)(queue, tile,
                                                                                     edges);
}

static void trace(ts_queue *queue, const ts_alignment_tile *tile, ts_traceback from,
                  ts_traceback *to, char *text_end) {
    auto launch = tile->is_wide ? launch_tile<int64_t, LEAST_HELD, TS_SWEEP_MOVES>
                                : launch_tile<int, LEAST_HELD, TS_SWEEP_MOVES>;
    ts_matrix matrix = launch(queue, tile, ts_tile_edges{});
    ts_cuda_launch(trace_back_tile, {1, TS_CUDA_WARP}, queue, ALIGNING, matrix, from, to, text_end);
}

const ts_alignment_kernels ts_cuda_alignment = {
    .most_batched_cells = (int64_t)1 << 36,
    .widest_thin_pair = 0,
    .band_overhead = 200000,
    .few_grid_pairs = 4096,
    .useful_batch_bytes = (int64_t)4 << 30,
    .useful_trace_bytes = 160 << 20,
    .ramp_columns = ramp_columns,
    .grid_bytes = ts_cuda_grid_bytes,
    .score_grid = ts_cuda_score_grid,
    .pair_needs = pair_needs,
    .align_batch = align_batch,
    .tile_bytes = tile_bytes,
    .sweep = sweep,
    .trace = trace,
};
