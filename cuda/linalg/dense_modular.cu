/* The updates of a factorisation by the modular product. Each row of the panel and each column of
 * the other factor is scaled by its own 2-norm, so an element's bits depend on those two alone.
 *
 * The product's kernels are row-major, and so see the transpose: their side A is the block that is
 * updated, and their side B the panel. */
#include "cuda/linalg/dense.cuh"
#include "cuda/linalg/modular.cuh"

/* In f64, a vector is so rounded to 2^-58 of its norm, and an element is closer than BLAS's usually
 * is. Cholesky's own errors are 2^-53 of those norms, so 2^-54 serves it. f32 gets 2^-31. */
static ts_moduli moduli_for(ts_dtype dtype, bool is_symmetric) {
    return ts_moduli_make(
        (ts_real_is_single(dtype) ? 8 : 15 - is_symmetric) + ts_dtype_is_complex(dtype), dtype);
}

/* Two norms below 2^bits have a product below half that of the moduli. */
static int bits_for(const ts_moduli &moduli, ts_dtype dtype) {
    return (int)((ts_moduli_bits(moduli.count, dtype) - 1.01) / 2);
}

/* The parts of the residues' memory, for a panel of that size. */
struct layout {
    ts_vector_stats *stats;
    int32_t *exponents[TS_SIDES];
    ts_byte_tile *list;
    int8_t *factors[TS_SIDES];
    uint8_t *residues;
    int64_t bytes = 0;

    template <typename Element> void place(Element *&part, void *memory, int64_t count) {
        part = (Element *)((uintptr_t)memory + bytes);
        bytes += ts_round_up(count * (int64_t)sizeof(Element), 1024);
    }

    /* A product that starts within the panel reads up to a tile past its last step. */
    layout(void *memory, int planes, int64_t rows, int64_t depth) {
        int64_t for_vector = planes * ts_round_up(depth, TS_STEP);
        place(exponents[TS_SIDE_B], memory, rows);
        place(factors[TS_SIDE_B], memory,
              for_vector * ts_padded_vectors(rows, TS_SIDE_B) + TS_BYTE_TILE * TS_STEP);
        place(stats, memory, ts_max(rows, depth));
        place(exponents[TS_SIDE_A], memory, depth);
        place(list, memory, ts_tile_list_bytes(depth, rows) / (int64_t)sizeof(ts_byte_tile));
        place(factors[TS_SIDE_A], memory, for_vector * ts_padded_vectors(depth, TS_SIDE_A));
        place(residues, memory, planes * depth * ts_residue_pitch(rows));
    }
};

int64_t ts_cuda_residue_bytes(const ts_device *device, ts_dtype dtype, int64_t rows,
                              int64_t columns) {
    enum { LEAST_DEPTH = 2048 };
    if (!ts_cuda_modular.rates(&device->identity) || columns < LEAST_DEPTH ||
        columns % TS_SHUFFLED_VECTORS)
        return 0;
    ts_moduli moduli = moduli_for(dtype, false);
    return layout(NULL, moduli.count * moduli.parts, rows, columns).bytes;
}

/* Enough that the sum of squares is an upper bound within a few percent, and cannot overflow. */
enum { SUM_BITS = 20 };

/* A vector that is not finite gets any scale. Its factorisation has failed, which the diagonal or
 * the residual shows. */
static __global__ void choose_exponents(const ts_vector_stats *stats, int64_t count, int bits,
                                        bool is_complex, int32_t *exponents) {
    int64_t vector = ts_cuda_thread();
    if (vector >= count)
        return;
    const ts_vector_stats *own = &stats[vector];
    int norm_bits = (64 - __clzll(own->squares) + 1) / 2;
    exponents[vector] =
        own->squares ? ts_vector_exponent(own, SUM_BITS, is_complex) + bits - norm_bits : 0;
}

static void scale(ts_queue *queue, const layout &parts, const ts_moduli &moduli,
                  const ts_vectors &vectors, int side) {
    ts_cuda_clear(queue, parts.stats, vectors.count * (int64_t)sizeof *parts.stats);
    ts_cuda_measure_vectors(queue, &vectors, 0, parts.stats);
    ts_cuda_measure_vectors(queue, &vectors, SUM_BITS, parts.stats);
    ts_cuda_launch_each(choose_exponents, vectors.count, queue, "scaling a factor", parts.stats,
                        vectors.count, bits_for(moduli, vectors.dtype), moduli.parts == 2,
                        parts.exponents[side]);
}

static void cut(ts_queue *queue, const layout &parts, const ts_moduli &moduli,
                const ts_vectors &vectors, int side, bool conjugates) {
    ts_cuda_cut_residues(queue,
                         {vectors, parts.exponents[side], ts_padded_vectors(vectors.count, side),
                          (int)ts_ceil_div(vectors.depth, TS_STEP), side == TS_SIDE_B, conjugates,
                          parts.factors[side]},
                         moduli, {0, moduli.count}, bits_for(moduli, vectors.dtype) + 1);
}

static ts_vectors rows_of(const ts_dense &matrix) {
    return {matrix.data, matrix.dtype, matrix.rows, 0, matrix.columns, 1, matrix.pitch};
}

void ts_cuda_cut_panel(const ts_dense_work *work, const ts_dense *panel, bool is_symmetric) {
    ts_moduli moduli = moduli_for(panel->dtype, is_symmetric);
    layout parts(work->residues, moduli.count * moduli.parts, panel->rows, panel->columns);
    scale(work->device->compute, parts, moduli, rows_of(*panel), TS_SIDE_B);
    cut(work->device->compute, parts, moduli, rows_of(*panel), TS_SIDE_B, false);
}

void ts_cuda_multiply_cut(const ts_dense_work *work, const ts_dense_product *job,
                          int64_t first_row) {
    ts_queue *queue = work->device->compute;
    const ts_dense &b = job->b, &c = job->c;
    int64_t depth = job->a.columns, rows = first_row + job->a.rows;
    bool is_lower = job->form_b == TS_ADJOINT;
    ts_modular_tile tile = {};
    const ts_moduli &moduli = tile.moduli = moduli_for(c.dtype, is_lower);
    layout parts(work->residues, moduli.count * moduli.parts, rows, depth);
    ts_vectors vectors =
        is_lower ? rows_of(b) : ts_vectors{b.data, b.dtype, b.columns, 0, depth, b.pitch, 1};
    if (is_lower) /* those vectors are the panel's own */
        parts.exponents[TS_SIDE_A] = parts.exponents[TS_SIDE_B] + first_row;
    else
        scale(queue, parts, moduli, vectors, TS_SIDE_A);
    cut(queue, parts, moduli, vectors, TS_SIDE_A, is_lower);

    tile.exponents[TS_SIDE_A] = parts.exponents[TS_SIDE_A];
    tile.exponents[TS_SIDE_B] = parts.exponents[TS_SIDE_B] + first_row;
    tile.residues = parts.residues;
    tile.subtracts_at_pitch = c.pitch;
    ts_accumulator sum = {c.dtype, c.columns, c.rows, c.data, 0, &tile, {}, {}};
    sum.triangle.period = is_lower ? (int)ts_round_up(c.rows, TS_BYTE_TILE) : 0;
    ts_cuda_list_tiles(queue, &sum, vectors, false, parts.list);
    ts_byte_product product = {};
    product.factors[TS_SIDE_A] = parts.factors[TS_SIDE_A];
    product.factors[TS_SIDE_B] = parts.factors[TS_SIDE_B] + first_row * TS_STEP;
    product.places[TS_SIDE_A] = ts_padded_vectors(sum.m, TS_SIDE_A);
    product.places[TS_SIDE_B] = ts_padded_vectors(rows, TS_SIDE_B);
    product.list = parts.list;
    product.m = (int)sum.m;
    product.n = (int)sum.n;
    product.steps = (int)ts_ceil_div(depth, TS_STEP);
    product.planes = moduli.count * moduli.parts;
    for (int plane = 0; plane < product.planes; plane++)
        product.modulus[plane] = moduli.modulus[plane / moduli.parts];
    product.residues = parts.residues;
    ts_cuda_multiply_bytes(queue, product);
    ts_cuda_finish_residues(queue, &sum);
}
