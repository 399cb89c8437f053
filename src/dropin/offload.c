#include "dropin/offload.h"

#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "dropin/library.h"

/* The original's speed is not known, so it is taken to be the peak of a core with AVX-512. That is
 * for f64, and f32 has twice as much. */
static const double CORE_FLOPS = 90e9;

/* Pageable memory goes through pinned buffers. These are bytes a second, by one core and at most.
 */
static const double CORE_COPY_RATE = 4e9, MOST_COPY_RATE = 12e9;

static const double CALL_SECONDS = 2e-3;

ts_host_work ts_offload_work(const ts_gemm *gemm, int ranks) {
    double bytes = ts_gemm_bytes(gemm, TS_A) + ts_gemm_bytes(gemm, TS_B) +
                   ts_gemm_bytes(gemm, TS_C) * (1 + ts_gemm_reads_c(gemm));
    return (ts_host_work){ts_gemm_flops(gemm) / ranks, bytes / ranks, 0};
}

/* OpenMP may have bound the first thread to one core, and BLAS still use all. */
int ts_offload_cores(void) {
    static atomic_int known;
    cpu_set_t usable;
    if (!known) {
        bool is_narrowed = getenv("OMP_PROC_BIND") || getenv("OMP_PLACES");
        const char *threads = is_narrowed ? getenv("OMP_NUM_THREADS") : NULL;
        long cores = threads ? strtol(threads, NULL, 10) : 0;
        if (!is_narrowed && sched_getaffinity(getpid(), sizeof usable, &usable) == 0)
            cores = CPU_COUNT(&usable);
        known = (int)(cores > 0 ? cores : sysconf(_SC_NPROCESSORS_ONLN));
    }
    return known;
}

static bool gains(const ts_gemm *gemm, ts_host_work work, int cores, double gpu_seconds) {
    double on_cpu = work.flops / (cores * CORE_FLOPS * (1 + ts_real_is_single(gemm->dtype)));
    double copying = work.copied_bytes / fmin(cores * CORE_COPY_RATE, MOST_COPY_RATE);
    return CALL_SECONDS + copying + work.extra_seconds + gpu_seconds < on_cpu;
}

bool ts_offload_may_gain(const ts_gemm *gemm, ts_host_work work, int cores) {
    return gains(gemm, work, cores, 0);
}

/* The copies take longer than either method, so the modular one, with its bound, is preferred
 * wherever its speed is known. */
ts_call_fate ts_offload_decide(ts_context *context, const ts_gemm *gemm, ts_host_work work,
                               int *method) {
    *method = TS_MATMUL_MODULAR;
    if (ts_dropin_mode_now() == TS_DROPIN_ALL)
        return TS_CALL_TAKEN;
    ts_matmul_times times;
    if (ts_library.matmul_forecast(context, gemm->dtype, gemm->n, gemm->k, gemm->m, &times))
        return ts_call_refuse(ts_library.last_error());
    if (isinf(times.modular_seconds))
        *method = TS_MATMUL_BLAS;
    double seconds = *method == TS_MATMUL_BLAS ? times.blas_seconds : times.modular_seconds;
    return gains(gemm, work, ts_offload_cores(), seconds) ? TS_CALL_TAKEN : TS_CALL_NO_GAIN;
}
