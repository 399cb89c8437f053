#pragma once

#include "cuda/runtime/common.cuh"

extern "C" {
#include "nbody/tree/kernels.h"
}

/* The `walk` of nbody/tree/kernels.h. */
void ts_cuda_walk(ts_queue *queue, const ts_tree *tree);
