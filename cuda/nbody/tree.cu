/* The tree code's kernels, but for the walk. CUB sorts, scans and selects. */
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>

#include "cuda/nbody/walk.cuh"

extern "C" {
#include "nbody/tree/stages.h"
}

static __device__ __noinline__ bool breaks_tie(const ts_body *a, const ts_body *b) {
    return ts_tie_precedes(a, b);
}

struct by_key {
    const ts_body *bodies;

    __device__ bool operator()(const ts_sort_item &a, const ts_sort_item &b) const {
        return a.word != b.word ? a.word < b.word : breaks_tie(&bodies[a.slot], &bodies[b.slot]);
    }
};

struct starts_piece {
    const uint8_t *marks;
    int cut;

    __device__ bool operator()(int32_t body) const {
        return marks[body] > cut;
    }
};

/* Without scratch memory, each of these three only returns the bytes of it that it needs. */

static size_t run_sort(ts_queue *queue, const ts_tree *tree, ts_scratch scratch) {
    size_t bytes = scratch.bytes;
    ts_cuda_require(cub::DeviceMergeSort::SortKeys(scratch.data, bytes, tree->items, tree->count,
                                                   by_key{tree->bodies}, ts_cuda_stream(queue)),
                    "sorting bodies");
    return bytes;
}

static size_t run_accumulate(ts_queue *queue, const ts_tree *tree, ts_scratch scratch) {
    size_t bytes = scratch.bytes;
    ts_cuda_require(cub::DeviceScan::ExclusiveSum(scratch.data, bytes, tree->work_before,
                                                  tree->work_before, tree->count + 1,
                                                  ts_cuda_stream(queue)),
                    "adding up the bodies' work");
    return bytes;
}

static size_t run_cut(ts_queue *queue, const ts_tree *tree, int cut, int32_t *pieces,
                      ts_scratch scratch) {
    size_t bytes = scratch.bytes;
    ts_cuda_require(cub::DeviceSelect::If(scratch.data, bytes,
                                          thrust::counting_iterator<int32_t>(0), tree->starts[cut],
                                          pieces, tree->count, starts_piece{tree->marks, cut},
                                          ts_cuda_stream(queue)),
                    "grouping bodies");
    return bytes;
}

static int64_t scratch_bytes(int64_t count) {
    ts_tree tree = {};
    tree.count = (int32_t)count;
    return ts_max(run_sort(NULL, &tree, {}),
                  ts_max(run_accumulate(NULL, &tree, {}), run_cut(NULL, &tree, 0, NULL, {})));
}

static void queue_sort(ts_queue *queue, const ts_tree *tree, ts_scratch scratch) {
    run_sort(queue, tree, scratch);
}

static void queue_accumulate(ts_queue *queue, const ts_tree *tree, ts_scratch scratch) {
    run_accumulate(queue, tree, scratch);
}

static void queue_cut(ts_queue *queue, const ts_tree *tree, int cut, ts_scratch scratch) {
    run_cut(queue, tree, cut, &tree->findings->pieces[cut], scratch);
}

#define STAGE_KERNEL(name)                                                                         \
    static __global__ void tree_##name(const __grid_constant__ ts_tree tree, ts_range items) {     \
        if (ts_cuda_thread() < items.count)                                                        \
            ts_stage_##name(&tree, items.start + ts_cuda_thread());                                \
    }
TS_TREE_STAGES(STAGE_KERNEL)

static void queue_each(ts_queue *queue, const ts_tree *tree, ts_tree_stage stage, ts_range items) {
#define STAGE(name) tree_##name,
    static void (*const kernels[])(ts_tree, ts_range) = {TS_TREE_STAGES(STAGE)};
    ts_cuda_launch_each(kernels[stage], items.count, queue, "building a tree", *tree, items);
}

static __global__ void sum_samples(const __grid_constant__ ts_sampling job, int64_t items) {
    if (ts_cuda_thread() < items)
        ts_sample_add(&job, ts_cuda_thread());
}

static void queue_sample(ts_queue *queue, const ts_sampling *job) {
    int64_t items = ts_ceil_div(job->body_count, TS_SAMPLE_RUN) * job->sample_count;
    ts_cuda_launch_each(sum_samples, items, queue, "summing forces on a sample", *job, items);
}

const ts_tree_kernels ts_cuda_tree = {scratch_bytes, queue_sort,   queue_accumulate, queue_cut,
                                      queue_each,    ts_cuda_walk, queue_sample};
