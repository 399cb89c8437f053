/* The statistics of vectors, for the guard. */
#include "linalg/cpu/products.h"
#include "runtime/cpu/cpu.h"

enum { BLOCK = 256 };

typedef struct {
    ts_vectors vectors;
    int bits;
    ts_vector_stats *stats;
} measuring;

static void measure_vector(const measuring *task, int64_t vector, ts_range depth) {
    ts_vector_stats own = task->stats[vector];
    if (task->bits && !ts_vector_stats_are_finite(&own))
        return;
    bool is_complex = ts_dtype_is_complex(task->vectors.dtype);
    ts_power power =
        ts_power_make(task->bits ? ts_vector_exponent(&own, task->bits, is_complex) : 0);
    for (int64_t index = depth.start; index < ts_range_end(depth); index++) {
        ts_c128 entry = ts_cpu_entry(&task->vectors, vector, index);
        if (task->bits) {
            ts_vector_take_sums(&own, power, task->bits, entry, is_complex);
        } else if (entry.real != 0 || entry.imag != 0) {
            ts_vector_take_extremes(&own, entry.real);
            ts_vector_take_extremes(&own, entry.imag);
            own.nonzeros++;
            own.lead = ts_max(own.lead, TS_MAX_ELEMENTS - task->vectors.first - index);
            own.end = ts_max(own.end, task->vectors.first + index + 1);
        }
    }
    task->stats[vector] = own;
}

/* Works in square blocks, which suit the cache whichever way the vectors are stored. */
static void run_measure(const void *arguments) {
    const measuring *task = arguments;
    const ts_vectors *vectors = &task->vectors;
#pragma omp parallel for if (vectors->count * vectors->depth > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t first = 0; first < vectors->count; first += BLOCK)
        for (int64_t start = 0; start < vectors->depth; start += BLOCK)
            for (int64_t vector = first; vector < ts_min(first + BLOCK, vectors->count); vector++)
                measure_vector(task, vector,
                               (ts_range){start, ts_min(BLOCK, vectors->depth - start)});
}

void ts_cpu_measure_vectors(ts_queue *queue, const ts_vectors *vectors, int bits,
                            ts_vector_stats *stats) {
    ts_cpu_submit(queue, run_measure, &(measuring){*vectors, bits, stats}, sizeof(measuring));
}
