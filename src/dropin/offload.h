/* Decides whether a product of host memory gains by a trip to the GPU. */
#pragma once

#include "dropin/gemm.h"

/* One rank's share of a call. */
typedef struct {
    double flops;         /* that the original would do */
    double copied_bytes;  /* to and from the GPU */
    double extra_seconds; /* that taking the call costs beside those copies and the product */
} ts_host_work;

/* That of a plain gemm on so many ranks. */
ts_host_work ts_offload_work(const ts_gemm *gemm, int ranks);

/* Whether so many cores would lose to a GPU that multiplies in no time. */
bool ts_offload_may_gain(const ts_gemm *gemm, ts_host_work work, int cores);

/* How many cores the process may use. */
int ts_offload_cores(void);

/* Collective. Returns TS_CALL_TAKEN and a ts_matmul_method if this rank wants the call. */
ts_call_fate ts_offload_decide(ts_context *context, const ts_gemm *gemm, ts_host_work work,
                               int *method);
