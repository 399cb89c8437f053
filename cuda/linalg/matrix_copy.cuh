#pragma once

#include "cuda/runtime/common.cuh"

extern "C" {
#include "linalg/kernels.h"
}

/* The `copy` of ts_product_kernels. */
void ts_cuda_copy_matrix(ts_queue *queue, const ts_matrix_copy *copy);
