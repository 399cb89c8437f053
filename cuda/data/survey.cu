#include <cub/block/block_reduce.cuh>

#include "cuda/runtime/common.cuh"

extern "C" {
#include "data/survey.h"
}

enum { MOST_BLOCKS = 4096 };

struct merge_surveys {
    __device__ ts_survey operator()(ts_survey one, const ts_survey &other) const {
        ts_survey_merge(&one, &other);
        return one;
    }
};

static __global__ void survey_box(const __grid_constant__ ts_shape shape,
                                  const __grid_constant__ ts_view part, int64_t elements,
                                  ts_survey *survey) {
    const ts_range *range = part.box.range;
    ts_survey own = {};
    for (int64_t i = ts_cuda_thread(); i < elements; i += ts_cuda_threads()) {
        int64_t row = range[0].start + i / range[1].count,
                column = range[1].start + i % range[1].count;
        ts_survey_add(&own, &shape, row, column,
                      ts_element_real(part.data, part.dtype, ts_view_cell(&part, row, column)));
    }
    own = cub::BlockReduce<ts_survey, TS_CUDA_BLOCK>().Reduce(own, merge_surveys());
    if (threadIdx.x > 0)
        return;
    atomicAdd((unsigned long long *)&survey->digest, own.digest);
    atomicAdd((unsigned long long *)&survey->boundary_digest, own.boundary_digest);
    atomicMax((long long *)&survey->largest, own.largest);
    atomicMax((long long *)&survey->inner_largest, own.inner_largest);
    atomicMax((long long *)&survey->side_largest, own.side_largest);
    atomicMax((long long *)&survey->from_first_bad, own.from_first_bad);
}

static void queue_survey(ts_queue *queue, const ts_shape *shape, const ts_view *part,
                         ts_survey *survey) {
    int64_t elements = ts_box_elements(&part->box);
    if (elements == 0)
        return;
    unsigned blocks = (unsigned)ts_min(ts_cuda_blocks(elements), MOST_BLOCKS);
    ts_cuda_launch(survey_box, {blocks}, queue, "surveying an array", *shape, *part, elements,
                   survey);
}

/* Blocks stride down the rows by y, and along them by x. */
template <typename Real>
static __global__ void digest_box(int64_t width, const __grid_constant__ ts_view part,
                                  uint64_t *digest) {
    ts_range rows = part.box.range[0], columns = part.box.range[1];
    uint64_t sum = 0;
    for (int64_t i = blockIdx.y; i < rows.count; i += gridDim.y) {
        const Real *row = (const Real *)part.data + i * part.strides[0];
        int64_t first = (rows.start + i) * width + columns.start;
#pragma unroll 4
        for (int64_t j = ts_cuda_thread(); j < columns.count; j += ts_cuda_threads())
            sum += ts_survey_digest_term(first + j, row[j]);
    }
    sum = cub::BlockReduce<uint64_t, TS_CUDA_BLOCK>().Sum(sum);
    if (threadIdx.x == 0)
        atomicAdd((unsigned long long *)digest, sum);
}

static void queue_digest(ts_queue *queue, const ts_shape *shape, const ts_view *part,
                         uint64_t *digest) {
    if (ts_box_elements(&part->box) == 0)
        return;
    int64_t down = ts_min(part->box.range[0].count, MOST_BLOCKS);
    int64_t across = ts_min(ts_cuda_blocks(part->box.range[1].count), MOST_BLOCKS / down);
    ts_cuda_launch(ts_real_is_single(part->dtype) ? digest_box<float> : digest_box<double>,
                   {dim3((unsigned)across, (unsigned)down)}, queue, "taking a digest",
                   shape->size[1] * ts_dtype_parts(part->dtype), ts_survey_as_reals(part), digest);
}

const ts_survey_kernels ts_cuda_survey = {queue_survey, queue_digest};
