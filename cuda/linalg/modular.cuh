/* How the residues of a panel lie in the workspace, for the kernels that multiply them.
 *
 * They are signed bytes, [plane][step][vector][TS_STEP], so that a tile's step is one contiguous
 * piece, already as the tensor cores want it in shared memory: a vector's 16-byte chunks are
 * swizzled by its index. Both factors have k in the same order within a step, which is all that
 * matters. B's vectors are shuffled within each 64, so that a thread ends up with 16 adjacent
 * columns. A Gram matrix's one factor serves as both, and its rows are then shuffled too. */
#pragma once

#include <type_traits>

#include "cuda/runtime/common.cuh"

extern "C" {
#include "linalg/modular.h"
}

enum { TS_STEP = 128, TS_CHUNK = 16, TS_SHUFFLED_VECTORS = 64 };

/* Sums of so many products of residues stay within 2^28. */
enum { TS_DEEPEST_SLICE = 1 << 14 };

static inline int64_t ts_padded_vectors(int64_t count, int side) {
    return ts_round_up(count, side == TS_SIDE_A ? 8 : TS_SHUFFLED_VECTORS);
}

/* Which of B's columns lies at a place. */
static inline __device__ int64_t ts_shuffled_vector(int64_t place) {
    int within = (int)place % TS_SHUFFLED_VECTORS;
    return place - within + within % 8 / 2 * 16 + within / 8 * 2 + within % 2;
}

/* In bytes from the start of a step. */
static inline __device__ int64_t ts_chunk_offset(int64_t place, int chunk) {
    return place * TS_STEP + (chunk ^ (int)(place & 7)) * TS_CHUNK;
}

/* The lowest bytes of four words. */
static inline __device__ unsigned ts_pack_bytes(const unsigned *words) {
    return __byte_perm(__byte_perm(words[0], words[1], 0x40), __byte_perm(words[2], words[3], 0x40),
                       0x5410);
}

/* `from` is the entry's first part. */
template <typename Real, int PARTS> static __device__ ts_c128 ts_load_entry(const Real *from) {
    if constexpr (PARTS == 1) {
        return ts_c128_of(__ldg(from), 0);
    } else {
        auto pair = __ldg((const std::conditional_t<sizeof(Real) == 4, float2, double2> *)from);
        return ts_c128_of(pair.x, pair.y);
    }
}

/* A factor's part of one slice of k, on its way into the workspace. */
struct ts_cutting {
    ts_vectors vectors;
    const int32_t *exponents;
    int64_t places; /* the padded vectors */
    int steps;
    bool is_shuffled, conjugates;
    int8_t *to;
};

/* Into the planes of some moduli, or into the one plane of a count. */
void ts_cuda_cut_residues(ts_queue *queue, const ts_cutting &cutting, const ts_moduli &moduli,
                          ts_range chosen, int bits);
void ts_cuda_cut_counts(ts_queue *queue, const ts_cutting &cutting, ts_count_kind kind,
                        const ts_vector_bounds *bounds);

/* The product of bytes works in square tiles. */
enum { TS_BYTE_TILE = 256 };

/* A tile that has work, and the steps in which its factors are not zero. */
struct alignas(16) ts_byte_tile {
    int row, column, first_step, steps;
};

/* The first entry of a list of tiles has their number as its `steps`. */
static inline int64_t ts_tile_list_bytes(int64_t m, int64_t n) {
    return ts_round_up((1 + ts_ceil_div(m, TS_BYTE_TILE) * ts_ceil_div(n, TS_BYTE_TILE)) *
                           (int64_t)sizeof(ts_byte_tile),
                       TS_STEP);
}

/* Lists the tiles that the accumulator's triangle and the vectors' spans leave of a slice. Unless
 * the product `adds`, a tile of zeros is listed too. */
void ts_cuda_list_tiles(ts_queue *queue, const ts_accumulator *sum, const ts_vectors &slice,
                        bool adds, ts_byte_tile *list);

/* One slice of k, for some of the planes. */
struct ts_byte_product {
    const int8_t *factors[TS_SIDES];
    int64_t places[TS_SIDES];
    const ts_byte_tile *list;
    int m, n, steps, planes;
    bool has_shuffled_rows;
    int flip; /* 1 to take each of A's planes for the other of its pair, which conjugates A */

    int modulus[2 * TS_MOST_MODULI]; /* of each plane */
    uint8_t *residues;               /* from the first of these planes on */
    uint32_t *counts;                /* in their place */
    bool adds;                       /* to what they hold */
};

void ts_cuda_multiply_bytes(ts_queue *queue, const ts_byte_product &product);

/* Whether the build has Hopper's kernel for this card. */
bool ts_cuda_has_warpgroups(void);

/* Entries of the table, from the other files. */
void ts_cuda_measure_vectors(ts_queue *queue, const ts_vectors *vectors, int bits,
                             ts_vector_stats *stats);
void ts_cuda_finish_residues(ts_queue *queue, ts_accumulator *sum);
void ts_cuda_finish_terms(ts_queue *queue, ts_accumulator *sum);
void ts_cuda_accumulate_ordered(ts_queue *queue, ts_accumulator *sum, const ts_view *a,
                                const ts_view *b);
void ts_cuda_finish_ordered(ts_queue *queue, ts_accumulator *sum);
