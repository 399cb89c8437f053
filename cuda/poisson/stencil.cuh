#pragma once

#include "cuda/poisson/planes.cuh"

extern "C" {
#include "poisson/general/kernels.h"
}

/* The `stencil` of ts_elliptic_kernels. */
void ts_cuda_stencil(ts_queue *queue, const ts_stencil_job *job);
