#include "poisson/point_stages.h"
#include "runtime/cpu/cpu.h"

#define STAGE_LOOP(name)                                                                           \
    static void row_##name(const ts_point_job *job, ts_grid_point point, ts_point_tally *tally) {  \
        ts_point_tally own = *tally;                                                               \
        for (; point.at[2] < ts_range_end(job->box[2]); point.at[2]++, point.index++)              \
            ts_points_##name(job, &point, &own);                                                   \
        *tally = own;                                                                              \
    }
TS_POINT_STAGES(STAGE_LOOP)

static void run_job(const void *arguments) {
#define STAGE(name) row_##name,
    static void (*const loops[])(const ts_point_job *, ts_grid_point,
                                 ts_point_tally *) = {TS_POINT_STAGES(STAGE)};
    const ts_point_job *job = arguments;
    const ts_range *box = job->box;
    int64_t rows = box[0].count * box[1].count;
#pragma omp parallel if (rows * box[2].count > TS_CPU_PARALLEL_ELEMENTS)
    {
        ts_point_tally tally = {0};
#pragma omp for nowait
        for (int64_t row = 0; row < rows; row++)
            loops[job->stage](job,
                              ts_grid_point_at(&job->grid, box[0].start + row / box[1].count,
                                               box[1].start + row % box[1].count, box[2].start),
                              &tally);
        ts_point_tally_merge(job, &tally);
    }
}

static void queue_job(ts_queue *queue, const ts_point_job *job) {
    ts_cpu_submit(queue, run_job, job, sizeof *job);
}

const ts_points_kernels ts_cpu_points = {queue_job};
