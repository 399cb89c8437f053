#pragma once

#include "cuda/runtime/common.cuh"

extern "C" {
#include "arrays/kernels.h"
}

void ts_cuda_evaluate(ts_queue *queue, const ts_evaluation *evaluation);
