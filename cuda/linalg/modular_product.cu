/* Multiplies bytes on the int8 tensor cores. Sums of residues are reduced as they leave the
 * registers, so that they never go to memory as 32 bits. Hopper has a kernel of its own, which
 * needs the sm_90a target; other cards get a plain one. */
#include "cuda/linalg/modular.cuh"

/* Where the sums of 16 adjacent elements go, in a plane; -1 for nowhere. */
static __device__ int64_t offset_of(const ts_byte_product &product, int place, int column) {
    int row = product.has_shuffled_rows ? (int)ts_shuffled_vector(place) : place;
    return row < product.m && column < product.n ? row * ts_residue_pitch(product.n) + column : -1;
}

/* Adds such sums to their residues. */
struct reducer {
    unsigned modulus, inverse, offset;
    uint8_t *residues;

    __device__ reducer(const ts_byte_product &product, int plane)
        : modulus(product.modulus[plane]), inverse(UINT32_MAX / modulus),
          offset(modulus << 22), /* makes any sum positive */
          residues(product.residues + plane * (product.m * ts_residue_pitch(product.n))) {
    }

    template <typename Sums>
    __device__ void store(const ts_byte_product &product, int place, int column, Sums sum) const {
        int64_t at = offset_of(product, place, column);
        if (at < 0)
            return;
        uint4 *to = (uint4 *)(residues + at);
        uint4 run = product.adds ? *to : uint4{};
#pragma unroll
        for (int word = 0; word < 4; word++) {
            unsigned &packed = ((unsigned *)&run)[word], bytes[4];
#pragma unroll
            for (int byte = 0; byte < 4; byte++) {
                unsigned value = __dp4a(packed, 1U << 8 * byte, sum(4 * word + byte) + offset);
                value -= __umulhi(value, inverse) * modulus; /* leaves under twice the modulus */
                bytes[byte] = min(value, value - modulus);
            }
            packed = ts_pack_bytes(bytes);
        }
        *to = run;
    }
};

/* Or to their counts. */
struct counter {
    __device__ counter(const ts_byte_product &, int) {
    }

    template <typename Sums>
    __device__ void store(const ts_byte_product &product, int place, int column, Sums sum) const {
        int64_t at = offset_of(product, place, column);
        if (at < 0)
            return;
        uint4 *to = (uint4 *)(product.counts + at);
#pragma unroll
        for (int word = 0; word < 4; word++) {
            uint4 run = product.adds ? to[word] : uint4{};
            to[word] = make_uint4(
                ts_count_add(run.x, sum(4 * word)), ts_count_add(run.y, sum(4 * word + 1)),
                ts_count_add(run.z, sum(4 * word + 2)), ts_count_add(run.w, sum(4 * word + 3)));
        }
    }
};

/* Where a step of one of a factor's planes starts. */
static __device__ const int8_t *step_of(const ts_byte_product &product, int side, int plane,
                                        int step) {
    plane ^= side == TS_SIDE_A ? product.flip : 0;
    return product.factors[side] + (plane * product.steps + step) * product.places[side] * TS_STEP;
}

/* ---- Any card: a warp takes 32 x 64, straight from the caches. */

enum { PLAIN_ROWS = 32, BLOCKS_OF_TILE = TS_BYTE_TILE / TS_SHUFFLED_VECTORS };
static_assert(PLAIN_ROWS * TS_CUDA_BLOCK / TS_CUDA_WARP == TS_BYTE_TILE);

template <typename Store>
static __global__ void multiply_plainly(const __grid_constant__ ts_byte_product product) {
    int lane = threadIdx.x % TS_CUDA_WARP, plane = blockIdx.y;
    if (blockIdx.x / BLOCKS_OF_TILE >= product.list->steps)
        return;
    ts_byte_tile tile = product.list[1 + blockIdx.x / BLOCKS_OF_TILE];
    int row = tile.row + threadIdx.x / TS_CUDA_WARP * PLAIN_ROWS;
    int column = tile.column + blockIdx.x % BLOCKS_OF_TILE * TS_SHUFFLED_VECTORS;
    if (row >= product.places[TS_SIDE_A] || column >= product.n)
        return;
    int sums[4][8][2] = {};
    for (int half = 2 * tile.first_step; half < 2 * (tile.first_step + tile.steps); half++) {
        auto load = [&](int side, int first) {
            int64_t places = product.places[side];
            return *(const uint4 *)(step_of(product, side, plane, half / 2) +
                                    ts_chunk_offset(ts_min(first + lane / 4, places - 1),
                                                    half % 2 * 4 + lane % 4));
        };
        uint4 a[4] = {load(0, row), load(0, row + 8), load(0, row + 16), load(0, row + 24)};
#pragma unroll
        for (int j = 0; j < 8; j++) {
            uint4 b = load(TS_SIDE_B, column + 8 * j);
#pragma unroll
            for (int at = 0; at < 16; at++)
                asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, "
                             "{%0, %1};"
                             : "+r"(sums[at % 4][j][0]), "+r"(sums[at % 4][j][1])
                             : "r"(((unsigned *)&a[at % 4])[at / 4]),
                               "r"(((unsigned *)&b)[at / 4]));
        }
    }
    Store to(product, plane);
#pragma unroll
    for (int i = 0; i < 4; i++)
        to.store(product, row + 8 * i + lane / 4, column + lane % 4 * 16,
                 [&](int at) { return sums[i][at / 2][at % 2]; });
}

/* ---- Hopper: two blocks make a cluster, which takes the list's tiles in turn, plane by plane. In
 * each block one thread feeds a ring of stages by bulk copies, and sends its half of B to both
 * blocks. Two warpgroups multiply 64 rows each. */

enum {
    WARPGROUP = 128,
    CLUSTER = 2,
    BLOCK_ROWS = 128,
    STAGES = 4,
    PIECE_BYTES = BLOCK_ROWS * TS_STEP, /* a stage has one piece of A and two of B */
    STAGE_BYTES = 3 * PIECE_BYTES,
    SWIZZLE_BYTES = 1024
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "cuda/linalg/hopper.cuh"

struct pipeline {
    const ts_byte_product &product;
    unsigned stages, full, empty;              /* shared addresses; a barrier has 8 bytes */
    unsigned turn;                             /* counts steps over all tiles */
    int plane, row, column, first_step, steps; /* of the block's half of its tile */

    /* Calls work() for each of the cluster's tiles. The next one is loaded meanwhile. */
    template <typename Work> __device__ __forceinline__ void for_each_tile(Work work) {
        int listed = product.list->steps, index = blockIdx.x / CLUSTER;
        if (listed == 0)
            return;
        ts_byte_tile next = product.list[1 + index % listed];
        while ((plane = index / listed) < product.planes) {
            row = next.row + blockIdx.x % CLUSTER * BLOCK_ROWS;
            column = next.column;
            first_step = next.first_step;
            steps = next.steps;
            index += gridDim.x / CLUSTER;
            next = product.list[1 + index % listed];
            work();
        }
    }

    __device__ int bytes_from(int side, int place, int most) const {
        return (int)ts_min(ts_max(product.places[side] - place, 0), most) * TS_STEP;
    }

    __device__ void feed() {
        int half = blockIdx.x % CLUSTER, place = column + half * BLOCK_ROWS;
        int64_t strides[] = {product.places[0] * TS_STEP, product.places[1] * TS_STEP};
        const int8_t *a = step_of(product, TS_SIDE_A, plane, first_step) + (int64_t)row * TS_STEP;
        const int8_t *b = step_of(product, TS_SIDE_B, plane, first_step) + (int64_t)place * TS_STEP;
        int a_bytes = bytes_from(0, row, BLOCK_ROWS), b_bytes = bytes_from(1, place, BLOCK_ROWS);
        int expected = a_bytes + bytes_from(1, column, TS_BYTE_TILE);
        for (int step = 0; step < steps; step++, turn++, a += strides[0], b += strides[1]) {
            unsigned stage = turn % STAGES, to = stages + stage * STAGE_BYTES;
            ts_barrier_wait(empty + 8 * stage, turn / STAGES % 2 ^ 1);
            ts_barrier_expect(full + 8 * stage, expected);
            if (a_bytes)
                ts_bulk_copy(to, a, a_bytes, full + 8 * stage);
            if (b_bytes)
                ts_bulk_copy_to_all<CLUSTER>(to + (1 + half) * PIECE_BYTES, b, b_bytes,
                                             full + 8 * stage);
        }
    }

    /* Either block writes to both, so each hears from the warpgroups of both. */
    __device__ void release_last_stage() const {
        if (threadIdx.x % WARPGROUP < CLUSTER)
            ts_barrier_arrive_at(empty + 8 * ((turn - 1) % STAGES), threadIdx.x % WARPGROUP);
    }

    template <typename Store> __device__ void multiply(int (&sums)[128]) {
        for (int step = 0; step < steps; step++, turn++) {
            unsigned stage = turn % STAGES, from = stages + stage * STAGE_BYTES;
            ts_barrier_wait(full + 8 * stage, turn / STAGES % 2);
            ts_warpgroup_step(sums, from + threadIdx.x / WARPGROUP * (PIECE_BYTES / 2),
                              from + PIECE_BYTES, step > 0);
            if (step > 0)
                release_last_stage();
        }
        ts_warpgroup_finish(sums);
        release_last_stage();
        Store to(product, plane);
        int lane = threadIdx.x % TS_CUDA_WARP,
            own = row + threadIdx.x / TS_CUDA_WARP * 16 + lane / 4;
#pragma unroll
        for (int run = 0; run < 8; run++)
            to.store(
                product, own + run / 4 * 8, column + run % 4 * TS_SHUFFLED_VECTORS + lane % 4 * 16,
                [&](int at) { return sums[run % 4 * 32 + at / 2 * 4 + run / 4 * 2 + at % 2]; });
    }
};
#endif

template <typename Store>
static __global__ void __launch_bounds__(3 * WARPGROUP, 1)
    multiply_in_warpgroups(const __grid_constant__ ts_byte_product product) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ char ring[];
    __shared__ uint64_t barriers[2][STAGES];
    pipeline loop = {product,
                     (ts_shared_address(ring) + SWIZZLE_BYTES - 1) / SWIZZLE_BYTES * SWIZZLE_BYTES,
                     ts_shared_address(barriers[0]), ts_shared_address(barriers[1])};
    if (threadIdx.x < STAGES) {
        ts_barrier_init(loop.full + 8 * threadIdx.x, 1);
        ts_barrier_init(loop.empty + 8 * threadIdx.x, 2 * CLUSTER);
    }
    ts_cluster_sync();
    if (threadIdx.x >= 2 * WARPGROUP) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 56;");
        if (threadIdx.x == 2 * WARPGROUP)
            loop.for_each_tile([&] { loop.feed(); });
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 224;");
        int sums[128] = {};
        loop.for_each_tile([&] { loop.multiply<Store>(sums); });
    }
    ts_cluster_sync(); /* neither block leaves while the other may still signal it */
#endif
}

static const char MULTIPLYING[] = "multiplying residues";

/* The kernel is empty where the loaded code is not for sm_90a. */
bool ts_cuda_has_warpgroups(void) {
    static const bool has = [] {
        cudaFuncAttributes attributes;
        ts_cuda_require(cudaFuncGetAttributes(&attributes, multiply_in_warpgroups<reducer>),
                        MULTIPLYING);
        return attributes.sharedSizeBytes > 0;
    }();
    return has;
}

void ts_cuda_multiply_bytes(ts_queue *queue, const ts_byte_product &product) {
    int64_t tiles = ts_ceil_div(product.m, TS_BYTE_TILE) * ts_ceil_div(product.n, TS_BYTE_TILE);
    if (!ts_cuda_has_warpgroups()) {
        ts_cuda_launch(product.counts ? multiply_plainly<counter> : multiply_plainly<reducer>,
                       {dim3((unsigned)tiles * BLOCKS_OF_TILE, product.planes)}, queue, MULTIPLYING,
                       product);
        return;
    }
    auto kernel =
        product.counts ? multiply_in_warpgroups<counter> : multiply_in_warpgroups<reducer>;
    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {CLUSTER, 1, 1};
    cudaLaunchConfig_t launch = {
        (unsigned)ts_min(tiles * product.planes, ts_cuda_multiprocessors() / CLUSTER) * CLUSTER,
        3 * WARPGROUP,
        STAGES * STAGE_BYTES + SWIZZLE_BYTES,
        ts_cuda_stream(queue),
        &cluster,
        1};
    ts_cuda_require(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         (int)launch.dynamicSmemBytes),
                    MULTIPLYING);
    ts_cuda_require(cudaLaunchKernelEx(&launch, kernel, product), MULTIPLYING);
}
