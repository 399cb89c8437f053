/* The modular product on the CPU, for the same bits as a GPU's, not for speed: residues are small
 * enough for OpenBLAS to multiply them exactly in f32. */
#include <string.h>

#include "core/vectorised.h"
#include "linalg/cpu/own_blas.h"
#include "linalg/cpu/products.h"
#include "runtime/cpu/cpu.h"
#include "runtime/halt.h"

/* Residues are at most 2^7 in size, and f32 holds every integer up to 2^24. */
enum { DEEPEST = 1024 };

/* For one plane: the residues of both factors, and their product. */
static int64_t work_bytes(int64_t m, int64_t n, int64_t depth, int products) {
    (void)products;
    return (m * n + (m + n) * ts_min(depth, DEEPEST)) * (int64_t)sizeof(float);
}

/* To the nearest whole number, for a value below 2^51 in size. */
static inline double nearest(double value) {
    return value + 0x1.8p52 - 0x1.8p52;
}

/* Reduces integers below 2^95 modulo `modulus`. Each is split at 2^48; both halves, and their
 * weighted sum, are exact in f64. */
TS_VECTORISED static void reduce(const double *values, int64_t count, int modulus, float *to) {
    double divisor = modulus, inverse = 1 / divisor, weight = (double)((1LL << 48) % modulus);
    for (int64_t index = 0; index < count; index++) {
        double upper = nearest(values[index] * 0x1p-48);
        double lower = nearest(values[index] - upper * 0x1p48);
        double folded = (upper - nearest(upper * inverse) * divisor) * weight + lower;
        to[index] = (float)(folded - nearest(folded * inverse) * divisor);
    }
}

/* The residues of x + root y, from those of x and y. */
TS_VECTORISED static void combine(float *x, const float *y, int64_t count, int modulus, int root) {
    double divisor = modulus, inverse = 1 / divisor;
    for (int64_t index = 0; index < count; index++) {
        double sum = x[index] + (double)root * y[index];
        x[index] = (float)(sum - nearest(sum * inverse) * divisor);
    }
}

/* One product of bytes: a plane of residues, or else a count. */
typedef struct {
    bool counts;
    ts_count_kind kind;
    int plane;
} product;

static void cut_vector(const ts_modular_task *task, product making, int side, int64_t vector,
                       ts_range depth, float *to) {
    const ts_modular_tile *tile = &task->tile;
    const ts_vectors *vectors = &task->vectors[side];
    ts_power power = ts_power_make(tile->exponents[side][vector]);
    int parts = tile->moduli.parts;
    if (making.counts) {
        double per_unit = 1.0 / tile->bounds[side][vector].unit;
        for (int64_t index = 0; index < depth.count; index++)
            to[index] = (float)ts_count_entry(making.kind,
                                              ts_cpu_entry(vectors, vector, depth.start + index),
                                              parts == 2, power, per_unit);
        return;
    }
    int modulus = tile->moduli.modulus[making.plane / parts],
        root = tile->moduli.root[making.plane / parts];
    double values[DEEPEST];
    float imaginary[DEEPEST];
    ts_dtype dtype = ts_dtype_part(vectors->dtype);
    int64_t first = vector * vectors->vector_stride + depth.start * vectors->depth_stride;
    for (int part = 0; part < parts; part++) {
        for (int64_t index = 0; index < depth.count; index++)
            values[index] = ts_power_times(
                power, ts_element_real(vectors->data, dtype,
                                       (first + index * vectors->depth_stride) * parts + part));
        reduce(values, depth.count, modulus, part ? imaginary : to);
    }
    if (parts == 2)
        combine(to, imaginary, depth.count, modulus,
                making.plane % 2 == task->sum.conjugates[side] ? root : -root);
}

TS_VECTORISED static void add_residues(const float *sums, int64_t count, int modulus, uint8_t *to) {
    double inverse = 1.0 / modulus;
    for (int64_t index = 0; index < count; index++) {
        int sum = (int)sums[index] + to[index];
        sum -= (int)nearest(sum * inverse) * modulus;
        to[index] = (uint8_t)(sum < 0 ? sum + modulus : sum);
    }
}

static void add_row(const ts_modular_task *task, product making, int64_t row, ts_range columns,
                    const float *sums) {
    const ts_modular_tile *tile = &task->tile;
    int64_t pitch = ts_residue_pitch(task->sum.n), first = row * pitch + columns.start;
    if (!making.counts) {
        add_residues(sums, columns.count, tile->moduli.modulus[making.plane / tile->moduli.parts],
                     tile->residues + making.plane * task->sum.m * pitch + first);
        return;
    }
    uint32_t *to =
        (making.kind == TS_COUNT_TERMS ? (uint32_t *)tile->residues : tile->margins) + first;
    for (int64_t j = 0; j < columns.count; j++)
        to[j] = ts_count_add(to[j], (uint32_t)sums[j]);
}

static void multiply(const ts_modular_task *task, product making) {
    const ts_accumulator *sum = &task->sum;
    int64_t m = sum->m, n = sum->n;
    int64_t slice =
        ts_min((task->tile.work_bytes / (int64_t)sizeof(float) - m * n) / (m + n), DEEPEST);
    ts_range whole = {0, task->vectors[0].depth};
    float *sums = task->tile.work, *bytes = sums + m * n;
    for (int64_t piece = 0; piece * slice < whole.count && !ts_halted(); piece++) {
        ts_range depth = ts_range_piece(whole, slice, piece);
        int k = (int)depth.count;
#pragma omp parallel for if ((m + n) * k > TS_CPU_PARALLEL_ELEMENTS)
        for (int64_t vector = 0; vector < m + n; vector++)
            cut_vector(task, making, vector >= m, vector >= m ? vector - m : vector, depth,
                       bytes + vector * k);
        TS_EACH_STRIP (strip, sum->triangle, m, n, ts_cpu_strip_height(sum)) {
            ts_range rows = strip.rows, columns = strip.columns;
            ts_own_blas()->sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)rows.count,
                                 (int)columns.count, k, 1, bytes + rows.start * k, k,
                                 bytes + (m + columns.start) * k, k, 0, sums, (int)columns.count);
#pragma omp parallel for if (rows.count * columns.count > TS_CPU_PARALLEL_ELEMENTS)
            for (int64_t row = 0; row < rows.count; row++)
                add_row(task, making, rows.start + row, columns, sums + row * columns.count);
        }
    }
}

static int64_t plane_size(const ts_modular_task *task) {
    return task->sum.m * ts_residue_pitch(task->sum.n);
}

static void run_accumulate_residues(const void *arguments) {
    const ts_modular_task *task = arguments;
    const ts_modular_tile *tile = &task->tile;
    int planes = tile->moduli.count * tile->moduli.parts;
    if (task->sum.depth == 0)
        memset(tile->residues, 0, planes * plane_size(task));
    if (task->sum.depth == 0 && tile->margins)
        memset(tile->margins, 0, plane_size(task) * sizeof *tile->margins);
    for (int plane = 0; plane < planes; plane++)
        multiply(task, (product){.plane = plane});
    if (tile->margins)
        multiply(task, (product){true, .kind = TS_COUNT_MAGNITUDES});
}

static void run_accumulate_terms(const void *arguments) {
    const ts_modular_task *task = arguments;
    if (task->sum.depth == 0)
        memset(task->tile.residues, 0, plane_size(task) * sizeof(uint32_t));
    multiply(task, (product){true, .kind = TS_COUNT_TERMS});
}

static void merge_counts(uint32_t *to, const uint32_t *other, int64_t count) {
    for (int64_t at = 0; at < count; at++)
        to[at] = ts_count_add(to[at], other[at]);
}

static void run_merge_residues(const void *arguments) {
    const ts_modular_task *task = arguments;
    const ts_modular_tile *tile = &task->tile;
    int64_t size = plane_size(task);
    const uint8_t *other =
        (const uint8_t *)task->other + (tile->margins ? size * sizeof *tile->margins : 0);
    if (tile->margins)
        merge_counts(tile->margins, task->other, size);
    for (int plane = 0; plane < tile->moduli.count * tile->moduli.parts; plane++) {
        int modulus = tile->moduli.modulus[plane / tile->moduli.parts];
        for (int64_t at = plane * size; at < (plane + 1) * size; at++)
            tile->residues[at] = ts_residue_add(tile->residues[at], other[at], modulus);
    }
}

static void run_merge_terms(const void *arguments) {
    const ts_modular_task *task = arguments;
    merge_counts((uint32_t *)task->tile.residues, task->other, plane_size(task));
}

/* The integer of one part of the element that lies at `at` in each plane. */
static double rebuild(const ts_modular_task *task, int64_t at, int part) {
    const ts_moduli *moduli = &task->tile.moduli;
    int64_t size = plane_size(task);
    double sums[TS_MOST_LIMBS] = {0};
    for (int index = 0; index < moduli->count; index++) {
        const uint8_t *own = task->tile.residues + size * index * moduli->parts + at;
        int residue = moduli->parts == 1 ? *own : part ? *own - own[size] : *own + own[size];
        for (int limb = 0; limb < TS_MOST_LIMBS; limb++)
            sums[limb] += residue * moduli->weight[part][index][limb];
    }
    return ts_moduli_rebuild(moduli, sums, TS_MOST_LIMBS);
}

/* Returns the element's margin. */
static uint32_t finish_element(const ts_modular_task *task, int64_t row, int64_t column) {
    const ts_modular_tile *tile = &task->tile;
    const ts_accumulator *sum = &task->sum;
    int64_t at = row * ts_residue_pitch(sum->n) + column;
    int parts = tile->moduli.parts;
    double size = 0;
    for (int part = 0; part < parts; part++) {
        double integer = rebuild(task, at, part),
               value = ts_modular_unscale(tile, row, column, integer);
        int64_t index = (row * sum->n + column) * parts + part;
        if (ts_real_is_single(sum->dtype))
            ((float *)sum->c)[index] = TS_MODULAR_PART(float, value, parts);
        else
            ((double *)sum->c)[index] = TS_MODULAR_PART(double, value, parts);
        size = fmax(size, fabs(integer));
    }
    return tile->margins ? ts_margin_of(tile, tile->bounds[TS_SIDE_A][row],
                                        tile->bounds[TS_SIDE_B][column], tile->margins[at], size)
                         : TS_PROVED;
}

static void run_finish_residues(const void *arguments) {
    const ts_modular_task *task = arguments;
    const ts_modular_tile *tile = &task->tile;
    int64_t m = task->sum.m, n = task->sum.n, doubts = 0;
#pragma omp parallel for collapse(2) schedule(static, 4096)                                        \
    reduction(+ : doubts) if (m * n > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t row = 0; row < m; row++)
        for (int64_t column = 0; column < n; column++) {
            uint32_t margin = ts_triangle_has(task->sum.triangle, row, column)
                                  ? finish_element(task, row, column)
                                  : TS_PROVED;
            if (tile->margins)
                tile->margins[row * ts_residue_pitch(n) + column] = margin;
            doubts += margin != TS_PROVED;
        }
    if (tile->margins)
        *tile->doubts += doubts;
}

static void run_finish_terms(const void *arguments) {
    const ts_modular_task *task = arguments;
    const ts_modular_tile *tile = &task->tile;
    int64_t pitch = ts_residue_pitch(task->sum.n);
    for (int64_t row = 0; row < task->sum.m; row++)
        for (int64_t at = row * pitch; at < row * pitch + task->sum.n; at++) {
            if (((const uint32_t *)tile->residues)[at] <= tile->margins[at])
                tile->margins[at] = TS_PROVED;
            *tile->doubts += tile->margins[at] != TS_PROVED;
        }
}

void ts_cpu_submit_tile(ts_queue *queue, void (*run)(const void *), const ts_accumulator *sum,
                        const void *other) {
    ts_modular_task task = {*sum, *(const ts_modular_tile *)sum->state, .other = other};
    ts_cpu_submit(queue, run, &task, sizeof task);
}

void ts_cpu_submit_panel(ts_queue *queue, void (*run)(const void *), ts_accumulator *sum,
                         const ts_view *a, const ts_view *b) {
    ts_modular_task task = {*sum, *(const ts_modular_tile *)sum->state,
                            .vectors = {ts_vectors_of(a, TS_SIDE_A), ts_vectors_of(b, TS_SIDE_B)}};
    ts_cpu_submit(queue, run, &task, sizeof task);
    sum->depth += a->box.range[1].count;
}

#define DEFINE_PASS(name)                                                                          \
    static void accumulate_##name(ts_queue *queue, ts_accumulator *sum, const ts_view *a,          \
                                  const ts_view *b) {                                              \
        ts_cpu_submit_panel(queue, run_accumulate_##name, sum, a, b);                              \
    }                                                                                              \
    static void merge_##name(ts_queue *queue, const ts_accumulator *sum, const void *other) {      \
        ts_cpu_submit_tile(queue, run_merge_##name, sum, other);                                   \
    }                                                                                              \
    static void finish_##name(ts_queue *queue, ts_accumulator *sum) {                              \
        ts_cpu_submit_tile(queue, run_finish_##name, sum, NULL);                                   \
    }
DEFINE_PASS(residues)
DEFINE_PASS(terms)

static const ts_product_rates *rates(const ts_device_identity *identity) {
    (void)identity;
    return NULL;
}

const ts_modular_kernels ts_cpu_modular = {
    .panel_depth = DEEPEST,
    .passes = {{accumulate_residues, merge_residues, finish_residues},
               {accumulate_terms, merge_terms, finish_terms},
               {ts_cpu_accumulate_ordered, NULL, ts_cpu_finish_ordered}},
    .rates = rates,
    .measure = ts_cpu_measure_vectors,
    .work_bytes = work_bytes,
};
