#include <pthread.h>

#include "core/vectorised.h"
#include "nbody/body_updates.h"
#include "nbody/kernels.h"
#include "runtime/cpu/cpu.h"
#include "runtime/halt.h"

/* The largest tile keeps its columns and their sums in the L1 cache. */
enum { SMALLEST_TILE = 128, LARGEST_TILE = 512, MANY_BODIES = 4096, LOCKS = 251 };

typedef struct {
    const ts_field *field;
    ts_range rows, columns; /* without the filling */
    double softening;       /* squared */
} tile_pair;

/* Guards a tile's wide sums. */
static pthread_mutex_t *lock_of(ts_range tile) {
    static pthread_mutex_t locks[LOCKS] = {[0 ... LOCKS - 1] = PTHREAD_MUTEX_INITIALIZER};
    return &locks[tile.start / SMALLEST_TILE % LOCKS];
}

#define LOOPS "nbody/cpu/gravity_loops.h"
#include "core/each_real.h"

static int tile(int64_t count, ts_dtype dtype) {
    (void)dtype;
    return count >= MANY_BODIES ? LARGEST_TILE : SMALLEST_TILE;
}

static void pair_mixed_tiles(const tile_pair *pair) {
    for (int side = 0; side <= (pair->rows.start != pair->columns.start); side++) {
        ts_range bodies = side ? pair->columns : pair->rows;
        pthread_mutex_lock(lock_of(bodies));
        for (int64_t body = bodies.start; body < ts_range_end(bodies); body++)
            ts_body_meet_tile(pair->field, body, side ? pair->rows : pair->columns);
        pthread_mutex_unlock(lock_of(bodies));
    }
}

typedef struct {
    ts_field field;
    ts_pair_block block;
} pairs_task;

static void run_pairs(const void *arguments) {
    const pairs_task *task = arguments;
    const ts_field *field = &task->field;
    ts_range rows = task->block.rows, columns = task->block.columns, all = {0, field->count};
    int64_t size = tile(field->count, field->dtype);
    bool is_triangle = rows.start == columns.start;
    int64_t pairs = ts_pairs_of_tiles(is_triangle, rows.count / size, columns.count / size);
    const int *halt = ts_halt_flag();
#pragma omp parallel for schedule(dynamic) if (pairs > 3)
    for (int64_t index = 0; index < pairs; index++) {
        if (ts_halt_flag_is_set(halt))
            continue;
        int64_t row, column;
        ts_pair_of_tiles(is_triangle, rows.count / size, index, &row, &column);
        tile_pair pair = {field, ts_range_piece(all, size, rows.start / size + row),
                          .columns = ts_range_piece(all, size, columns.start / size + column)};
        pair.softening = ts_tiles_softening(field, pair.rows.start, pair.columns.start, size);
        (pair.softening < 0                ? pair_mixed_tiles
         : ts_real_is_single(field->dtype) ? pair_tiles_f32
                                           : pair_tiles_f64)(&pair);
    }
}

static void queue_pairs(ts_queue *queue, const ts_field *field, ts_pair_block block) {
    ts_cpu_submit(queue, run_pairs, &(pairs_task){*field, block}, sizeof(pairs_task));
}

typedef struct {
    void *to;
    const void *from;
    int64_t count;
} array_task;

static void run_merge(const void *arguments) {
    const array_task *task = arguments;
    for (int64_t i = 0; i < task->count; i++)
        ((int64_t *)task->to)[i] += ((const int64_t *)task->from)[i];
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the task writes there. */
static void queue_merge(ts_queue *queue, int64_t *into, const int64_t *other, int64_t integers) {
    ts_cpu_submit(queue, run_merge, &(array_task){into, other, integers}, sizeof(array_task));
}

static void run_update(const void *arguments) {
    const ts_body_update *update = arguments;
#pragma omp parallel for if (update->range.count >= MANY_BODIES)
    for (int64_t i = 0; i < update->range.count; i++)
        ts_body_apply(update, update->range.start + i);
}

static void queue_update(ts_queue *queue, const ts_body_update *update) {
    ts_cpu_submit(queue, run_update, update, sizeof *update);
}

static void run_total(const void *arguments) {
    const ts_totalling *job = arguments;
#pragma omp parallel for if (job->count >= MANY_BODIES)
    for (int64_t group = 0; group < ts_ceil_div(job->count, TS_GROUP); group++)
        job->groups[group] = ts_group_totals(job, group);
}

static void queue_total(ts_queue *queue, const ts_totalling *job) {
    ts_cpu_submit(queue, run_total, job, sizeof *job);
}

const ts_gravity_kernels ts_cpu_gravity = {.tile = tile,
                                           .pairs = queue_pairs,
                                           .merge = queue_merge,
                                           .update = queue_update,
                                           .total = queue_total};
