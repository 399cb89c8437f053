/* The general solver's kernels, but for the stencils. CUB scans. */
#include <cub/device/device_scan.cuh>

#include "cuda/poisson/stencil.cuh"

extern "C" {
#include "poisson/general/node_stages.h"
#include "poisson/general/transfers.h"
}

template <bool RESTRICTS> static __global__ void transfer(const __grid_constant__ ts_transfer job) {
    int64_t place = ts_cuda_thread() * TS_PACKET;
    int64_t row = place / job.fine.pitch, column = place - row * job.fine.pitch;
    if (row >= ts_transfer_rows(&job))
        return;
    ts_range planes = ts_planes_of_block(ts_transfer_planes(&job));
    for (int64_t plane = planes.start; plane < ts_range_end(planes); plane++)
        RESTRICTS ? ts_transfer_restrict(&job, plane, row, column)
                  : ts_transfer_correct(&job, plane, row, column);
}

static void queue_transfer(ts_queue *queue, const ts_transfer *job) {
    enum { LONG_RUN = 8 };
    ts_cuda_launch(job->restricts ? transfer<true> : transfer<false>,
                   ts_planes_grid(ts_transfer_rows(job) * job->fine.pitch / TS_PACKET,
                                  ts_transfer_planes(job), LONG_RUN),
                   queue, "moving between the levels of a grid", *job);
}

#define STAGE_KERNEL(name)                                                                         \
    static __global__ void nodes_##name(const __grid_constant__ ts_node_job job) {                 \
        if (ts_cuda_thread() < job.items.count)                                                    \
            ts_nodes_##name(&job, job.items.start + ts_cuda_thread());                             \
    }
TS_NODE_STAGES(STAGE_KERNEL)

static void queue_nodes(ts_queue *queue, const ts_node_job *job) {
#define STAGE(name) nodes_##name,
    static void (*const kernels[])(ts_node_job) = {TS_NODE_STAGES(STAGE)};
    ts_cuda_launch_each(kernels[job->stage], job->items.count, queue,
                        "working on a coarse level of a grid", *job);
}

static int64_t queue_scan(ts_queue *queue, int64_t *numbers, int64_t count, void *scratch) {
    size_t bytes = 0;
    for (int pass = 0; pass < (scratch ? 2 : 1); pass++)
        ts_cuda_require(cub::DeviceScan::ExclusiveSum(pass ? scratch : NULL, bytes, numbers,
                                                      numbers, count, ts_cuda_stream(queue)),
                        "numbering a coarse level of a grid");
    return (int64_t)bytes;
}

const ts_elliptic_kernels ts_cuda_elliptic = {ts_cuda_stencil, queue_transfer, queue_nodes,
                                              queue_scan};
