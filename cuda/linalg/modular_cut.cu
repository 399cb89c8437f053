/* From a factor to the bytes that the tensor cores multiply. A thread makes one chunk of each
 * plane, from every eighth entry of a step. */
#include "cuda/linalg/modular.cuh"

/* Adding this to an f32 rounds it to an integer, which is left in the lowest bits. */
static constexpr float ROUNDER = 0x1.8p23F;
enum {
    ROUNDER_BITS = 0x4b400000,
    CHUNKS = TS_STEP / TS_CHUNK,
    CUT_VECTORS = TS_CUDA_BLOCK / CHUNKS
};

/* A thread's entries, and where its first chunk goes. */
template <typename Real, int PARTS> struct chunk {
    int64_t vector, offset;
    ts_c128 entries[TS_CHUNK];

    /* Says whether the thread has any. */
    __device__ __forceinline__ bool load(const ts_cutting &work) {
        const ts_vectors &vectors = work.vectors;
        bool is_along = vectors.depth_stride == 1;
        int64_t groups = ts_ceil_div(work.places, CUT_VECTORS);
        int step = (int)(is_along ? blockIdx.x % work.steps : blockIdx.x / groups);
        int64_t place = (is_along ? blockIdx.x / work.steps : blockIdx.x % groups) * CUT_VECTORS +
                        threadIdx.x / CHUNKS;
        vector = work.is_shuffled ? ts_shuffled_vector(place) : place;
        int number = threadIdx.x % CHUNKS, left = (int)vectors.depth - step * TS_STEP - number;
        if (vector >= vectors.count)
            return false;
        const Real *from =
            (const Real *)vectors.data + PARTS * (vector * vectors.vector_stride +
                                                  (step * TS_STEP + number) * vectors.depth_stride);
#pragma unroll
        for (int at = 0; at < TS_CHUNK; at++)
            entries[at] =
                at * CHUNKS < left
                    ? ts_load_entry<Real, PARTS>(from + at * CHUNKS * PARTS * vectors.depth_stride)
                    : ts_c128_of(0, 0);
        offset = step * work.places * TS_STEP + ts_chunk_offset(place, number);
        return true;
    }
};

/* The lowest byte of each. */
static __device__ void store(int8_t *to, const unsigned (&bytes)[TS_CHUNK]) {
    *(uint4 *)to = make_uint4(ts_pack_bytes(bytes), ts_pack_bytes(bytes + 4),
                              ts_pack_bytes(bytes + 8), ts_pack_bytes(bytes + 12));
}

static int64_t threads_for(const ts_cutting &work) {
    return ts_round_up(work.places, CUT_VECTORS) * work.steps * CHUNKS;
}

/* Constants for reducing by one modulus. An integer of 2 or 3 words is stored with half their range
 * added, to make it positive. A real part is congruent to the dot product of its bytes with
 * weights[0], plus start[0] - ROUNDER_BITS. An imaginary part times the modulus's root is congruent
 * to the dot product with weights[1], plus start[1]. */
struct folding {
    int weights[2][3], start[2], modulus;
    float inverse;
};

struct foldings {
    int count;
    folding at[TS_MOST_MODULI];
};

static folding folding_for(int modulus, int root, int words) {
    folding made = {{}, {}, modulus, 1.0F / (float)modulus};
    for (int part = 0; part < 2; part++) {
        int weight = part ? root : 1;
        for (int byte = 0; byte < 4 * words; byte++, weight = weight * 256 % modulus) {
            ((int8_t *)made.weights[part])[byte] =
                (int8_t)(weight > 127 ? weight - modulus : weight);
            made.start[part] = (part ? 0 : ROUNDER_BITS) - 128 * weight % modulus;
        }
    }
    return made;
}

template <int WORDS> static __device__ void round_to_words(double value, unsigned (&words)[WORDS]) {
    if (WORDS == 3) {
        double whole = rint(value);
        value = floor(whole * 0x1p-32);
        words[0] = (unsigned)fma(value, -0x1p32, whole);
    }
    uint64_t upper = (uint64_t)__double2ll_rn(value) ^ 1ULL << 63;
    words[WORDS - 2] = (unsigned)upper;
    words[WORDS - 1] = (unsigned)(upper >> 32);
}

template <int WORDS>
static __device__ int fold(const unsigned (&words)[WORDS], const folding &by, int part) {
    int sum = by.start[part];
#pragma unroll
    for (int word = 0; word < WORDS; word++)
        asm("dp4a.u32.s32 %0, %1, %2, %0;"
            : "+r"(sum)
            : "r"(words[word]), "r"(by.weights[part][word]));
    return sum;
}

/* The residue of least magnitude is left in the lowest byte. */
static __device__ unsigned reduce(int sum, const folding &by) {
    float quotient = fmaf(__int_as_float(sum) - ROUNDER, by.inverse, ROUNDER);
    return sum - __float_as_uint(quotient) * by.modulus;
}

template <typename Real, int PARTS, int WORDS>
static __global__ void __launch_bounds__(TS_CUDA_BLOCK, 8 / (PARTS * WORDS))
    cut_residues(const __grid_constant__ ts_cutting work, const __grid_constant__ foldings moduli) {
    chunk<Real, PARTS> own;
    if (!own.load(work))
        return;
    ts_power power = ts_power_make(work.exponents[own.vector]);
    unsigned words[TS_CHUNK][PARTS][WORDS];
#pragma unroll
    for (int at = 0; at < TS_CHUNK; at++) {
        ts_c128 entry = own.entries[at];
        round_to_words(ts_power_times(power, entry.real), words[at][0]);
        if constexpr (PARTS == 2)
            round_to_words(ts_power_times(power, work.conjugates ? -entry.imag : entry.imag),
                           words[at][1]);
    }
    int64_t plane = work.steps * work.places * TS_STEP;
    int8_t *to = work.to + own.offset;
    for (int index = 0; index < moduli.count; index++, to += PARTS * plane) {
        folding by = moduli.at[index];
        unsigned residues[PARTS][TS_CHUNK];
#pragma unroll
        for (int at = 0; at < TS_CHUNK; at++) {
            int real = fold(words[at][0], by, 0),
                imag = PARTS == 2 ? fold(words[at][PARTS - 1], by, 1) : 0;
            residues[0][at] = reduce(real + imag, by);
            if constexpr (PARTS == 2)
                residues[1][at] = reduce(real - imag, by);
        }
#pragma unroll
        for (int part = 0; part < PARTS; part++)
            store(to + part * plane, residues[part]);
    }
}

void ts_cuda_cut_residues(ts_queue *queue, const ts_cutting &cutting, const ts_moduli &moduli,
                          ts_range chosen, int bits) {
    int words = bits < 64 ? 2 : 3;
    foldings all = {(int)chosen.count, {}};
    for (int index = 0; index < all.count; index++)
        all.at[index] = folding_for(moduli.modulus[chosen.start + index],
                                    moduli.root[chosen.start + index], words);
    ts_dtype dtype = cutting.vectors.dtype;
    ts_cuda_launch_each(words == 2 ? TS_CUDA_FOR_DTYPE(dtype, cut_residues, 2)
                                   : TS_CUDA_FOR_DTYPE(dtype, cut_residues, 3),
                        threads_for(cutting), queue, "cutting a factor into residues", cutting,
                        all);
}

template <typename Real, int PARTS>
static __global__ void __launch_bounds__(TS_CUDA_BLOCK)
    cut_counts(const __grid_constant__ ts_cutting work, ts_count_kind kind,
               const ts_vector_bounds *bounds) {
    chunk<Real, PARTS> own;
    if (!own.load(work))
        return;
    ts_power power = ts_power_make(work.exponents[own.vector]);
    double per_unit = 1.0 / bounds[own.vector].unit;
    unsigned counts[TS_CHUNK];
#pragma unroll
    for (int at = 0; at < TS_CHUNK; at++)
        counts[at] = ts_count_entry(kind, own.entries[at], PARTS == 2, power, per_unit);
    store(work.to + own.offset, counts);
}

void ts_cuda_cut_counts(ts_queue *queue, const ts_cutting &cutting, ts_count_kind kind,
                        const ts_vector_bounds *bounds) {
    ts_cuda_launch_each(TS_CUDA_FOR_DTYPE(cutting.vectors.dtype, cut_counts), threads_for(cutting),
                        queue, "cutting a factor into counts", cutting, kind, bounds);
}
