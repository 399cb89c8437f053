#include "cuda/poisson/planes.cuh"

extern "C" {
#include "poisson/point_stages.h"
}

#define STAGE_KERNEL(name)                                                                         \
    static __global__ void points_##name(const __grid_constant__ ts_point_job job) {               \
        const ts_range *box = job.box;                                                             \
        int64_t row = ts_cuda_thread() / box[2].count, column = ts_cuda_thread() % box[2].count;   \
        if (row >= box[1].count)                                                                   \
            return;                                                                                \
        ts_point_tally tally = {};                                                                 \
        ts_range planes = ts_planes_of_block(box[0]);                                              \
        for (int64_t plane = planes.start; plane < ts_range_end(planes); plane++) {                \
            ts_grid_point point =                                                                  \
                ts_grid_point_at(&job.grid, plane, box[1].start + row, box[2].start + column);     \
            ts_points_##name(&job, &point, &tally);                                                \
        }                                                                                          \
        ts_point_tally_merge(&job, &tally);                                                        \
    }
TS_POINT_STAGES(STAGE_KERNEL)

static void queue_job(ts_queue *queue, const ts_point_job *job) {
#define STAGE(name) points_##name,
    static void (*const kernels[])(ts_point_job) = {TS_POINT_STAGES(STAGE)};
    enum { LONG_RUN = 512 }; /* each thread ends with atomic additions */
    ts_cuda_launch(kernels[job->stage],
                   ts_planes_grid(job->box[1].count * job->box[2].count, job->box[0], LONG_RUN),
                   queue, "surveying a grid", *job);
}

const ts_points_kernels ts_cuda_points = {queue_job};
