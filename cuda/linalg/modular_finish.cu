/* From the product's residues to its elements, and the tests of those. A thread takes four adjacent
 * elements. */
#include "cuda/linalg/modular.cuh"

enum { WIDTH = 4 };

/* All threads of a warp call this. */
static __device__ void add_doubts(const ts_modular_tile &tile, int own) {
    own = ts_cuda_warp_sum(own);
    if (own && threadIdx.x % TS_CUDA_WARP == 0)
        atomicAdd((unsigned long long *)tile.doubts, own);
}

/* Exact, for a value from -256 to 511. It is faster than a conversion. */
static __device__ double widen(int value) {
    return __hiloint2double(0x43300000, value + 256) - (0x1p52 + 256);
}

/* Leaves the integers of the four elements that word number `word` of each plane has. */
template <int PARTS, int LIMBS>
static __device__ __forceinline__ void rebuild(const ts_modular_tile &tile, int64_t word,
                                               int64_t plane, double (&integers)[WIDTH][PARTS]) {
    double sums[WIDTH][PARTS][LIMBS] = {};
#pragma unroll 8
    for (int index = 0; index < tile.moduli.count; index++) {
        const unsigned *from = (const unsigned *)tile.residues + index * PARTS * plane + word;
        unsigned first = __ldg(from), second = PARTS == 2 ? __ldg(from + plane) : 0;
#pragma unroll
        for (int at = 0; at < WIDTH; at++) {
            int one = __byte_perm(first, 0, 0x4440 + at),
                other = __byte_perm(second, 0, 0x4440 + at);
#pragma unroll
            for (int part = 0; part < PARTS; part++) {
                double residue = PARTS == 1 ? __hiloint2double(0x43300000, one) - 0x1p52
                                            : widen(part ? one - other : one + other);
#pragma unroll
                for (int limb = 0; limb < LIMBS; limb++)
                    sums[at][part][limb] =
                        fma(residue, tile.moduli.weight[part][index][limb], sums[at][part][limb]);
            }
        }
    }
#pragma unroll
    for (int at = 0; at < WIDTH; at++)
#pragma unroll
        for (int part = 0; part < PARTS; part++)
            integers[at][part] = ts_moduli_rebuild(&tile.moduli, sums[at][part], LIMBS);
}

template <typename Real, int PARTS>
static __device__ __forceinline__ void store(const ts_modular_tile &tile, const ts_accumulator &sum,
                                             int row, int column,
                                             const double (&integers)[WIDTH][PARTS]) {
    int n = (int)sum.n;
    using Packet = ts_packet<Real, WIDTH * PARTS>;
    int64_t pitch = tile.subtracts_at_pitch ? tile.subtracts_at_pitch : n;
    bool is_whole = pitch % WIDTH == 0 && column + WIDTH <= n;
    Real *to = (Real *)sum.c + (row * pitch + column) * PARTS;
    Packet made = tile.subtracts_at_pitch ? *(const Packet *)to : Packet{};
#pragma unroll
    for (int at = 0; at < WIDTH * PARTS; at++) {
        double value = ts_modular_unscale(&tile, row, min(column + at / PARTS, n - 1),
                                          integers[at / PARTS][at % PARTS]);
        made.at[at] = tile.subtracts_at_pitch ? (Real)(made.at[at] - value)
                                              : TS_MODULAR_PART(Real, value, PARTS);
        if (!is_whole && column + at / PARTS < n)
            to[at] = made.at[at];
    }
    if (is_whole)
        *(Packet *)to = made;
}

template <typename Real, int PARTS, int LIMBS, bool TESTS>
static __global__ void finish_residues(const __grid_constant__ ts_modular_tile tile,
                                       const __grid_constant__ ts_accumulator sum) {
    int64_t words = ts_residue_pitch(sum.n) / WIDTH, word = ts_cuda_thread();
    int row = (int)(word / words), column = (int)(word - row * words) * WIDTH, doubts = 0;
    using Margins = ts_packet<uint32_t, WIDTH>;
    Margins margins = {{TS_PROVED, TS_PROVED, TS_PROVED, TS_PROVED}};
    if (row < sum.m && column < sum.n &&
        ts_triangle_meets(sum.triangle, {row, 1}, {column, WIDTH})) {
        Margins magnitudes = TESTS ? ((const Margins *)tile.margins)[word] : margins;
        double integers[WIDTH][PARTS];
        rebuild<PARTS, LIMBS>(tile, word, sum.m * words, integers);
        store<Real, PARTS>(tile, sum, row, column, integers);
#pragma unroll
        for (int at = 0; TESTS && at < WIDTH; at++) {
            if (column + at < sum.n && ts_triangle_has(sum.triangle, row, column + at))
                margins.at[at] = ts_margin_of(
                    &tile, tile.bounds[TS_SIDE_A][row], tile.bounds[TS_SIDE_B][column + at],
                    magnitudes.at[at], fmax(fabs(integers[at][0]), fabs(integers[at][PARTS - 1])));
            doubts += margins.at[at] != TS_PROVED;
        }
    }
    if (TESTS && row < sum.m)
        ((Margins *)tile.margins)[word] = margins;
    if (TESTS)
        add_doubts(tile, doubts);
}

template <bool TESTS> static auto kernel_for(ts_dtype dtype, int limbs) {
    return limbs <= 2   ? TS_CUDA_FOR_DTYPE(dtype, finish_residues, 2, TESTS)
           : limbs == 3 ? TS_CUDA_FOR_DTYPE(dtype, finish_residues, 3, TESTS)
           : limbs == 4 ? TS_CUDA_FOR_DTYPE(dtype, finish_residues, 4, TESTS)
                        : TS_CUDA_FOR_DTYPE(dtype, finish_residues, TS_MOST_LIMBS, TESTS);
}

static int64_t threads_for(const ts_accumulator *sum) {
    return sum->m * ts_residue_pitch(sum->n) / WIDTH;
}

void ts_cuda_finish_residues(ts_queue *queue, ts_accumulator *sum) {
    const ts_modular_tile *tile = (const ts_modular_tile *)sum->state;
    ts_cuda_launch_each(
        (tile->margins ? kernel_for<true> : kernel_for<false>)(sum->dtype, tile->moduli.limbs),
        threads_for(sum), queue, "rebuilding a product", *tile, *sum);
}

/* The terms of an element that is proved already may not have been counted. */
static __global__ void finish_terms(const __grid_constant__ ts_modular_tile tile, int64_t words) {
    using Counts = ts_packet<uint32_t, WIDTH>;
    int64_t word = ts_cuda_thread();
    Counts margins = word < words ? ((const Counts *)tile.margins)[word]
                                  : Counts{{TS_PROVED, TS_PROVED, TS_PROVED, TS_PROVED}};
    int doubts = 0;
    if ((margins.at[0] & margins.at[1] & margins.at[2] & margins.at[3]) != TS_PROVED) {
        Counts terms = ((const Counts *)tile.residues)[word];
#pragma unroll
        for (int at = 0; at < WIDTH; at++) {
            margins.at[at] = terms.at[at] <= margins.at[at] ? TS_PROVED : margins.at[at];
            doubts += margins.at[at] != TS_PROVED;
        }
        ((Counts *)tile.margins)[word] = margins;
    }
    add_doubts(tile, doubts);
}

void ts_cuda_finish_terms(ts_queue *queue, ts_accumulator *sum) {
    ts_cuda_launch_each(finish_terms, threads_for(sum), queue, "testing a product",
                        *(const ts_modular_tile *)sum->state, threads_for(sum));
}
