/* The ordered sums of linalg/ordered_sum.h. A task takes a square cell of the tile, and redoes
 * those of its rows that have an element in doubt. */
#include "core/vectorised.h"
#include "linalg/cpu/products.h"
#include "runtime/cpu/cpu.h"
#include "runtime/halt.h"

enum { SIDE = TS_SPAN_VECTORS, DEPTH = 64 };

/* Times 2^shift, and conjugated if the factor is. `index` is one of k. */
static ts_c128 entry_of(const ts_modular_task *task, int side, int64_t vector, int64_t index) {
    const ts_vectors *vectors = &task->vectors[side];
    ts_c128 entry = ts_cpu_entry(vectors, vector, index - vectors->first);
    double scale = ts_power_of_two(task->tile.ordered.shift[side]);
    return ts_c128_of(entry.real * scale,
                      entry.imag * (task->sum.conjugates[side] ? -scale : scale));
}

static bool has_doubt(const ts_modular_task *task, int64_t row, ts_range columns) {
    const uint32_t *margins = task->tile.margins + row * ts_residue_pitch(task->sum.n);
    uint32_t all = TS_PROVED;
    for (int64_t column = columns.start; column < ts_range_end(columns); column++)
        all &= margins[column];
    return all != TS_PROVED;
}

static double *state_of(const ts_modular_task *task, int64_t row, int64_t column) {
    const ts_modular_tile *tile = &task->tile;
    return (double *)tile->residues +
           (row * task->sum.n + column) *
               ts_ordered_state_size(tile->moduli.parts, tile->ordered.is_wide);
}

/* Some entries of a cell's columns, as [index][part][column]. */
typedef struct {
    ts_range columns, depth;
    double at[DEPTH][2][SIDE];
} packed;

TS_SHARED void add_terms(const ts_modular_task *task, int64_t row, const packed *b, int64_t parts) {
    double high[2][SIDE] = {0}, low[2][SIDE] = {0}, *state = state_of(task, row, b->columns.start);
    for (int64_t at = 0; at < b->columns.count * parts; at++) {
        high[at % parts][at / parts] = state[2 * at];
        low[at % parts][at / parts] = state[2 * at + 1];
    }
    for (int64_t l = 0; l < b->depth.count; l++) {
        ts_c128 a = entry_of(task, TS_SIDE_A, row, b->depth.start + l);
        for (int j = 0; j < SIDE; j++) {
            ts_c128 sum = ts_ordered_add(ts_c128_of(low[0][j], low[1][j]), a,
                                         ts_c128_of(b->at[l][0][j], b->at[l][1][j]), parts == 2);
            low[0][j] = sum.real;
            low[1][j] = sum.imag;
        }
        for (int part = 0; (b->depth.start + l + 1) % TS_ORDERED_BLOCK == 0 && part < parts; part++)
            for (int j = 0; j < SIDE; j++)
                ts_ordered_renormalise(&high[part][j], &low[part][j]);
    }
    for (int64_t at = 0; at < b->columns.count * parts; at++) {
        state[2 * at] = high[at % parts][at / parts];
        state[2 * at + 1] = low[at % parts][at / parts];
    }
}

TS_VECTORISED static void add_to_row(const ts_modular_task *task, int64_t row, const packed *b) {
    if (task->tile.moduli.parts == 2)
        add_terms(task, row, b, 2);
    else
        add_terms(task, row, b, 1);
}

static void add_to_wide_row(const ts_modular_task *task, int64_t row, const packed *b) {
    for (int64_t j = 0; j < b->columns.count; j++) {
        ts_range column = {b->columns.start + j, 1};
        for (int64_t l = 0; l < b->depth.count && has_doubt(task, row, column); l++)
            ts_ordered_add_wide(state_of(task, row, column.start), task->tile.moduli.parts,
                                entry_of(task, TS_SIDE_A, row, b->depth.start + l),
                                ts_c128_of(b->at[l][0][j], b->at[l][1][j]));
    }
}

static void add_to_cell(const ts_modular_task *task, ts_range rows, ts_range columns,
                        const int *halt) {
    int64_t doubtful[SIDE], count = 0;
    for (int64_t row = rows.start; row < ts_range_end(rows); row++)
        if (has_doubt(task, row, columns))
            doubtful[count++] = row;
    if (count == 0)
        return;
    ts_range depth = ts_modular_overlap(&task->tile, task->vectors, rows.start, columns.start);
    packed b = {.columns = columns};
    for (int64_t piece = 0; piece * DEPTH < depth.count && !ts_halt_flag_is_set(halt); piece++) {
        b.depth = ts_range_piece(depth, DEPTH, piece);
        for (int64_t l = 0; l < b.depth.count; l++)
            for (int64_t j = 0; j < columns.count; j++) {
                ts_c128 entry = entry_of(task, TS_SIDE_B, columns.start + j, b.depth.start + l);
                b.at[l][0][j] = entry.real;
                b.at[l][1][j] = entry.imag;
            }
        for (int64_t at = 0; at < count; at++)
            (task->tile.ordered.is_wide ? add_to_wide_row : add_to_row)(task, doubtful[at], &b);
    }
}

static void run_accumulate(const void *arguments) {
    const ts_modular_task *task = arguments;
    ts_range rows = {0, task->sum.m}, columns = {0, task->sum.n};
    const int *halt = ts_halt_flag();
#pragma omp parallel for collapse(2)                                                               \
    schedule(dynamic) if (rows.count * columns.count > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t down = 0; down < ts_ceil_div(rows.count, SIDE); down++)
        for (int64_t across = 0; across < ts_ceil_div(columns.count, SIDE); across++)
            add_to_cell(task, ts_range_piece(rows, SIDE, down),
                        ts_range_piece(columns, SIDE, across), halt);
}

static void run_finish(const void *arguments) {
    const ts_modular_task *task = arguments;
    const ts_accumulator *sum = &task->sum;
#pragma omp parallel for if (sum->m * sum->n > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t row = 0; row < sum->m; row++)
        for (int64_t column = 0; column < sum->n; column++)
            if (has_doubt(task, row, (ts_range){column, 1}))
                ts_ordered_store(sum->c, sum->dtype, row * sum->n + column,
                                 state_of(task, row, column), task->tile.ordered);
}

void ts_cpu_accumulate_ordered(ts_queue *queue, ts_accumulator *sum, const ts_view *a,
                               const ts_view *b) {
    ts_cpu_submit_panel(queue, run_accumulate, sum, a, b);
}

void ts_cpu_finish_ordered(ts_queue *queue, ts_accumulator *sum) {
    ts_cpu_submit_tile(queue, run_finish, sum, NULL);
}
