#include <stdlib.h>

#include "core/atomics.h"
#include "core/vectorised.h"
#include "poisson/general/node_stages.h"
#include "poisson/general/transfers.h"
#include "runtime/cpu/cpu.h"

/* ---- Stencils. A thread takes a band of rows through the planes, so that three stay in the
 * cache. */

enum { BAND = TS_PACKETS_IN_GROUP };

typedef struct {
    int64_t plane, row;
    const double *zeros;
    void *terms; /* those of a row, behind the ones that are `waiting` for a whole group */
    int64_t waiting;
    ts_multigrid_measure measure;
} row_task;

#define LOOPS "poisson/cpu/stencil_loops.h"
#include "core/each_real.h"

#define take_rows_float take_rows_f32
#define take_rows_double take_rows_f64
#define STENCIL_LOOP(kind, conducts, Type)                                                         \
    TS_VECTORISED static void band_##kind##_##conducts(const ts_stencil_job *job, ts_range rows,   \
                                                       row_task *task) {                           \
        take_rows_##Type(job, TS_STENCIL_##kind, conducts, rows, task);                            \
    }
TS_STENCILS(STENCIL_LOOP)

static void run_stencil(const void *arguments) {
#define STENCIL(kind, conducts, Type) [TS_STENCIL_##kind][conducts] = band_##kind##_##conducts,
    static void (*const loops[][2])(const ts_stencil_job *, ts_range,
                                    row_task *) = {TS_STENCILS(STENCIL)};
    const ts_stencil_job *job = arguments;
    const ts_lattice *lattice = &job->lattice;
    int64_t planes = job->planes.count, bands = ts_ceil_div(lattice->rows, BAND);
#pragma omp parallel if (planes * lattice->rows * lattice->pitch > TS_CPU_PARALLEL_ELEMENTS)
    {
        double *scratch = ts_calloc(2 * (lattice->pitch + TS_POINTS_IN_GROUP), sizeof *scratch);
        row_task task = {.zeros = scratch, .terms = scratch + lattice->pitch};
#pragma omp for nowait
        for (int64_t item = 0; item < bands * planes; item++) {
            task.plane = job->planes.start + item % planes;
            loops[job->kind][lattice->conductivity != NULL](
                job, ts_range_piece((ts_range){0, lattice->rows}, BAND, item / planes), &task);
        }
        if (ts_stencil_measures(job->kind)) {
            ts_atomic_raise(&job->measure->residual, task.measure.residual);
            ts_atomic_raise(&job->measure->largest, task.measure.largest);
        }
        free(scratch);
    }
}

static void queue_stencil(ts_queue *queue, const ts_stencil_job *job) {
    ts_cpu_submit(queue, run_stencil, job, sizeof *job);
}

/* ---- Transfers. */

TS_VECTORISED static void transfer_row(const ts_transfer *given, int64_t plane, int64_t row) {
    const ts_transfer job = *given;
    for (int64_t column = 0; job.restricts && column < job.fine.pitch; column += TS_PACKET)
        ts_transfer_restrict(&job, plane, row, column);
    for (int64_t column = 0; !job.restricts && column < job.fine.pitch; column += TS_PACKET)
        ts_transfer_correct(&job, plane, row, column);
}

static void run_transfer(const void *arguments) {
    const ts_transfer *job = arguments;
    ts_range planes = ts_transfer_planes(job);
    int64_t rows = ts_transfer_rows(job);
#pragma omp parallel for if (planes.count * rows * job->fine.pitch > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t item = 0; item < planes.count * rows; item++)
        transfer_row(job, planes.start + item / rows, item % rows);
}

static void queue_transfer(ts_queue *queue, const ts_transfer *job) {
    ts_cpu_submit(queue, run_transfer, job, sizeof *job);
}

/* ---- Graphs. */

#define STAGE_LOOP(name)                                                                           \
    static void items_##name(const ts_node_job *given, ts_range items) {                           \
        const ts_node_job job = *given;                                                            \
        for (int64_t item = items.start; item < ts_range_end(items); item++)                       \
            ts_nodes_##name(&job, item);                                                           \
    }
TS_NODE_STAGES(STAGE_LOOP)

static void run_nodes(const void *arguments) {
#define STAGE(name) items_##name,
    static void (*const loops[])(const ts_node_job *, ts_range) = {TS_NODE_STAGES(STAGE)};
    enum { PIECE = 2048 };
    const ts_node_job *job = arguments;
    int64_t pieces = ts_ceil_div(job->items.count, PIECE);
#pragma omp parallel for schedule(guided) if (pieces > 2)
    for (int64_t piece = 0; piece < pieces; piece++)
        loops[job->stage](job, ts_range_piece(job->items, PIECE, piece));
}

static void queue_nodes(ts_queue *queue, const ts_node_job *job) {
    ts_cpu_submit(queue, run_nodes, job, sizeof *job);
}

typedef struct {
    int64_t *numbers, count;
} scan_task;

static void run_scan(const void *arguments) {
    const scan_task *task = arguments;
    for (int64_t i = 0, sum = 0; i < task->count; i++) {
        int64_t own = task->numbers[i];
        task->numbers[i] = sum;
        sum += own;
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the task writes there. */
static int64_t queue_scan(ts_queue *queue, int64_t *numbers, int64_t count, void *scratch) {
    if (scratch)
        ts_cpu_submit(queue, run_scan, &(scan_task){numbers, count}, sizeof(scan_task));
    return 1;
}

const ts_elliptic_kernels ts_cpu_elliptic = {queue_stencil, queue_transfer, queue_nodes,
                                             queue_scan};
