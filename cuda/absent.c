/* Stands in for the GPU back end in a build without nvcc. */
#include "kernels/backend.h"

static ts_status refuse(int node_rank, int threads, ts_device_identity *identity) {
    (void)node_rank, (void)threads, (void)identity;
    return ts_fail(TS_FAILED, "this build is CPU-only (run make with nvcc on the PATH)");
}

const ts_backend ts_cuda_backend = {.name = "cuda", .open = refuse};
