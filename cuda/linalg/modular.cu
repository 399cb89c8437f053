/* The modular product: cuts a panel into slices that fit the workspace, and multiplies those. */
#include "cuda/linalg/modular.cuh"

/* For one step of one plane. */
static int64_t step_bytes(int64_t m, int64_t n) {
    return (ts_padded_vectors(m, TS_SIDE_A) + ts_padded_vectors(n, TS_SIDE_B)) * TS_STEP;
}

static int64_t work_bytes(int64_t m, int64_t n, int64_t depth, int products) {
    return ts_tile_list_bytes(m, n) +
           step_bytes(m, n) * ts_ceil_div(ts_min(depth, TS_DEEPEST_SLICE), TS_STEP) * products;
}

/* One slice of k. Its list of tiles starts the workspace, and the factors' bytes follow. */
struct slice {
    ts_queue *queue;
    const ts_accumulator *sum;
    const ts_modular_tile *tile;
    ts_vectors vectors[TS_SIDES];
    bool adds;

    /* A tile on a Gram matrix's diagonal has the same vectors on both sides. */
    bool has_one_factor() const {
        const ts_vectors &a = vectors[TS_SIDE_A], &b = vectors[TS_SIDE_B];
        return tile->is_gram && a.data == b.data && a.count == b.count;
    }

    /* Calls cut(side, cutting) for each factor, and multiplies. */
    template <typename Cut> void multiply(ts_byte_product product, Cut cut) const {
        product.list = (const ts_byte_tile *)tile->work;
        product.m = (int)sum->m;
        product.n = (int)sum->n;
        product.steps = (int)ts_ceil_div(vectors[0].depth, TS_STEP);
        product.adds = adds;
        product.has_shuffled_rows = has_one_factor();
        product.flip =
            has_one_factor() && product.residues && sum->conjugates[0] != sum->conjugates[1];
        int8_t *to = (int8_t *)tile->work + ts_tile_list_bytes(sum->m, sum->n);
        for (int side = 0; side < TS_SIDES; side++) {
            bool is_shuffled = side == TS_SIDE_B || has_one_factor();
            product.factors[side] = to;
            product.places[side] =
                ts_padded_vectors(vectors[side].count, is_shuffled ? TS_SIDE_B : TS_SIDE_A);
            if (side == TS_SIDE_A && has_one_factor())
                continue;
            cut(side, ts_cutting{vectors[side], tile->exponents[side], product.places[side],
                                 product.steps, is_shuffled, sum->conjugates[side], to});
            to += product.places[side] * product.steps * TS_STEP * product.planes;
        }
        ts_cuda_multiply_bytes(queue, product);
    }

    void multiply_residues(ts_range chosen) const {
        const ts_moduli &moduli = tile->moduli;
        ts_byte_product product = {};
        product.planes = (int)chosen.count * moduli.parts;
        product.residues =
            tile->residues + chosen.start * moduli.parts * sum->m * ts_residue_pitch(sum->n);
        for (int plane = 0; plane < product.planes; plane++)
            product.modulus[plane] = moduli.modulus[chosen.start + plane / moduli.parts];
        multiply(product, [&](int side, const ts_cutting &cutting) {
            ts_cuda_cut_residues(queue, cutting, moduli, chosen, tile->bits[side]);
        });
    }

    void multiply_counts(ts_count_kind kind, uint32_t *counts) const {
        ts_byte_product product = {};
        product.planes = 1;
        product.counts = counts;
        multiply(product, [&](int side, const ts_cutting &cutting) {
            ts_cuda_cut_counts(queue, cutting, kind, tile->bounds[side]);
        });
    }
};

/* How many steps of one plane the workspace holds. */
static int64_t room_of(const ts_accumulator *sum) {
    const ts_modular_tile *tile = (const ts_modular_tile *)sum->state;
    return (tile->work_bytes - ts_tile_list_bytes(sum->m, sum->n)) / step_bytes(sum->m, sum->n);
}

/* Calls visit(slice, steps) for equal slices of so many steps, of which `planes` planes fit. Each
 * slice reads the product's sums again. */
template <typename Visit>
static void for_each_slice(ts_queue *queue, ts_accumulator *sum, const ts_view *a, const ts_view *b,
                           int planes, Visit visit) {
    const ts_modular_tile *tile = (const ts_modular_tile *)sum->state;
    int64_t depth = a->box.range[1].count, steps = ts_ceil_div(depth, TS_STEP);
    steps = ts_ceil_div(steps, ts_ceil_div(steps, ts_min(ts_max(room_of(sum) / planes, 1),
                                                         TS_DEEPEST_SLICE / TS_STEP)));
    for (int64_t start = 0; start < depth; start += steps * TS_STEP) {
        slice part = {queue,
                      sum,
                      tile,
                      {ts_vectors_of(a, TS_SIDE_A), ts_vectors_of(b, TS_SIDE_B)},
                      sum->depth + start > 0};
        for (ts_vectors &vectors : part.vectors) {
            vectors.data = (const char *)vectors.data +
                           start * vectors.depth_stride * ts_dtype_size(sum->dtype);
            vectors.first += start;
            vectors.depth = ts_min(steps * TS_STEP, depth - start);
        }
        ts_cuda_list_tiles(queue, sum, part.vectors[0], part.adds, (ts_byte_tile *)tile->work);
        visit(part, steps);
    }
    sum->depth += depth;
}

/* Each group of moduli reads the factors again. */
static void accumulate_residues(ts_queue *queue, ts_accumulator *sum, const ts_view *a,
                                const ts_view *b) {
    const ts_modular_tile *tile = (const ts_modular_tile *)sum->state;
    int count = tile->moduli.count, parts = tile->moduli.parts;
    for_each_slice(queue, sum, a, b, (int)ts_min(count * parts, TS_USUAL_GROUP),
                   [&](const slice &part, int64_t steps) {
                       int64_t group =
                           ts_ceil_div(count, ts_ceil_div(count, room_of(sum) / steps / parts));
                       for (int64_t index = 0; index * group < count; index++)
                           part.multiply_residues(ts_range_piece({0, count}, group, index));
                       if (tile->margins)
                           part.multiply_counts(TS_COUNT_MAGNITUDES, tile->margins);
                   });
}

static void accumulate_terms(ts_queue *queue, ts_accumulator *sum, const ts_view *a,
                             const ts_view *b) {
    for_each_slice(queue, sum, a, b, 1, [](const slice &part, int64_t) {
        part.multiply_counts(TS_COUNT_TERMS, (uint32_t *)part.tile->residues);
    });
}

static __global__ void add_counts(uint32_t *to, const uint32_t *other, int64_t count) {
    int64_t at = ts_cuda_thread();
    if (at < count)
        to[at] = ts_count_add(to[at], other[at]);
}

/* blockIdx.y is the plane. */
static __global__ void add_residues(const __grid_constant__ ts_modular_tile tile,
                                    const uint8_t *other, int64_t size) {
    int64_t at = blockIdx.y * size + ts_cuda_thread();
    if (ts_cuda_thread() < size)
        tile.residues[at] = ts_residue_add(tile.residues[at], other[at],
                                           tile.moduli.modulus[blockIdx.y / tile.moduli.parts]);
}

static const char MERGING[] = "adding partial products";

static void merge_residues(ts_queue *queue, const ts_accumulator *sum, const void *other) {
    const ts_modular_tile *tile = (const ts_modular_tile *)sum->state;
    int64_t size = sum->m * ts_residue_pitch(sum->n), counts = tile->margins ? size : 0;
    ts_cuda_launch_each(add_counts, counts, queue, MERGING, tile->margins, (const uint32_t *)other,
                        counts);
    ts_cuda_launch(add_residues,
                   {dim3(ts_cuda_blocks(size), tile->moduli.count * tile->moduli.parts)}, queue,
                   MERGING, *tile, (const uint8_t *)((const uint32_t *)other + counts), size);
}

static void merge_terms(ts_queue *queue, const ts_accumulator *sum, const void *other) {
    int64_t size = sum->m * ts_residue_pitch(sum->n);
    ts_cuda_launch_each(add_counts, size, queue, MERGING,
                        (uint32_t *)((const ts_modular_tile *)sum->state)->residues,
                        (const uint32_t *)other, size);
}

/* The H20 is a Hopper too, with a fraction of the tensor cores. */
static const ts_product_rates *rates(const ts_device_identity *identity) {
    static const ts_product_rates h100 = {{52e12, 60e12}, 1550e12, 2.7e12};
    bool is_like = strstr(identity->name, "H100") || strstr(identity->name, "H200");
    return is_like && ts_cuda_has_warpgroups() ? &h100 : NULL;
}

const ts_modular_kernels ts_cuda_modular = {
    .panel_depth = 4096,
    .passes = {{accumulate_residues, merge_residues, ts_cuda_finish_residues},
               {accumulate_terms, merge_terms, ts_cuda_finish_terms},
               {ts_cuda_accumulate_ordered, NULL, ts_cuda_finish_ordered}},
    .rates = rates,
    .measure = ts_cuda_measure_vectors,
    .work_bytes = work_bytes,
};
