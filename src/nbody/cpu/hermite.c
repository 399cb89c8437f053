#include "core/vectorised.h"
#include "nbody/hermite_updates.h"
#include "nbody/kernels.h"
#include "runtime/cpu/cpu.h"

#define LOOPS "nbody/cpu/hermite_loops.h"
#include "core/each_real.h"
#include "runtime/halt.h"

enum { MANY_BODIES = 4096 };

static void run_predict(const void *arguments) {
    const ts_hermite_block *block = arguments;
    int64_t count = ts_hermite_predictions(block);
#pragma omp parallel for if (count >= MANY_BODIES)
    for (int64_t index = 0; index < count; index++)
        ts_hermite_predict(block, index);
}

static void queue_predict(ts_queue *queue, const ts_hermite_block *block) {
    ts_cpu_submit(queue, run_predict, block, sizeof *block);
}

typedef struct {
    ts_hermite_block block;
    ts_range slots;
} force_task;

/* A thread has a few slots to itself, which share each tile while it is in the cache. */
static void run_forces(const void *arguments) {
    const ts_hermite_block *block = &((const force_task *)arguments)->block;
    ts_range slots = ((const force_task *)arguments)->slots, sources = {0, block->own.count};
    int64_t batch = slots.count > 1024 ? TS_GROUP : slots.count > 64 ? 8 : 1;
    const int *halt = ts_halt_flag();
#pragma omp parallel for schedule(dynamic) if (slots.count * sources.count >                       \
                                                   TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t b = 0; b < ts_ceil_div(slots.count, batch); b++) {
        if (ts_halt_flag_is_set(halt))
            continue;
        ts_range own = ts_range_piece(slots, batch, b);
        for (int64_t t = 0; t * block->tile < sources.count; t++)
            for (int64_t slot = own.start; slot < ts_range_end(own); slot++)
                (ts_real_is_single(block->dtype) ? force_tile_f32 : force_tile_f64)(
                    block, slot, ts_range_piece(sources, block->tile, t));
    }
}

static void queue_forces(ts_queue *queue, const ts_hermite_block *block, ts_range slots) {
    ts_cpu_submit(queue, run_forces, &(force_task){*block, slots}, sizeof(force_task));
}

static void run_correct(const void *arguments) {
    const ts_hermite_block *block = arguments;
#pragma omp parallel for if (block->active_count >= MANY_BODIES)
    for (int64_t slot = 0; slot < block->active_count; slot++)
        ts_hermite_correct(block, slot);
}

static void queue_correct(ts_queue *queue, const ts_hermite_block *block) {
    ts_cpu_submit(queue, run_correct, block, sizeof *block);
}

const ts_hermite_kernels ts_cpu_hermite = {
    .predict = queue_predict, .sum_forces = queue_forces, .correct = queue_correct};
