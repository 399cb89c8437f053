/* Serves products in the host's memory of one process. */
#pragma once

#include "dropin/gemm.h"

ts_call_fate ts_host_gemm(const ts_gemm *gemm);

/* B is the transpose of A, and only one triangle of C is read and written. */
ts_call_fate ts_host_syrk(const ts_gemm *gemm, bool is_upper);
