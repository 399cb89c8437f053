/* What the CPU's product kernels share. */
#pragma once

#include "linalg/modular.h"

/* Strips of this height waste a sixteenth of a triangle's work, and are tall enough for BLAS. */
static inline int64_t ts_cpu_strip_height(const ts_accumulator *sum) {
    return sum->triangle.period ? ts_round_up(ts_ceil_div(sum->triangle.period, 16), 96) : sum->m;
}

/* `index` counts from the vectors' first. */
TS_SHARED ts_c128 ts_cpu_entry(const ts_vectors *vectors, int64_t vector, int64_t index) {
    ts_complex entry =
        ts_element_complex(vectors->data, vectors->dtype,
                           vector * vectors->vector_stride + index * vectors->depth_stride);
    return TS_AS_C128(entry);
}

/* The arguments of a task of the modular product. */
typedef struct {
    ts_accumulator sum;
    ts_modular_tile tile;
    ts_vectors vectors[TS_SIDES]; /* for `accumulate` */
    const void *other;            /* for `merge` */
} ts_modular_task;

/* Queues a task for the whole tile, or for a panel. */
void ts_cpu_submit_tile(ts_queue *queue, void (*run)(const void *), const ts_accumulator *sum,
                        const void *other);
void ts_cpu_submit_panel(ts_queue *queue, void (*run)(const void *), ts_accumulator *sum,
                         const ts_view *a, const ts_view *b);

void ts_cpu_measure_vectors(ts_queue *queue, const ts_vectors *vectors, int bits,
                            ts_vector_stats *stats);

void ts_cpu_accumulate_ordered(ts_queue *queue, ts_accumulator *sum, const ts_view *a,
                               const ts_view *b);
void ts_cpu_finish_ordered(ts_queue *queue, ts_accumulator *sum);
