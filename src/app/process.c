#include "app/process.h"

#include <jansson.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "app/cli.h"
#include "app/lone_rank.h"
#include "core/local_rank.h"
#include "core/parse.h"
#include "io/hdf5/h5.h"
#include "runtime/comm.h"
#include "runtime/current.h"
#include "runtime/placement.h"

/* Current whenever the program is not in a call of the library. */
static ts_environment outside_library;

static int gpu = TS_AUTO;

/* Jansson would answer a failed allocation by leaving values out of a record. */
static void *allocate_or_abort(size_t bytes) {
    return ts_calloc(bytes, 1);
}

/* These variables would lower cuBLAS's precision. The library could only answer them with cuBLAS's
 * slower pedantic mode. */
static void keep_full_precision(void) {
    setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
    unsetenv("CUBLAS_EMULATE_SINGLE_PRECISION");
    unsetenv("CUBLAS_EMULATE_DOUBLE_PRECISION");
    unsetenv("CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT");
}

/* The command line is parsed again once MPI runs, and any error is reported then. */
static bool may_use_a_gpu(int argc, char **argv) {
    ts_request request;
    bool may = ts_cli_parse(argc, argv, false, &request) == TS_OK && request.command &&
               request.settings.device != TS_DEVICE_CPU;
    ts_cli_free(&request);
    return may;
}

/* Collective. Ranks that inherited one number, from a launcher other than their own, would all
 * take one card. */
static bool are_distinct_on_node(int local_rank) {
    int *all = ts_group_gather(ts_comm_node(), &local_rank, sizeof local_rank);
    bool are_distinct = true;
    for (int a = 0; a < ts_group_size(ts_comm_node()); a++) {
        are_distinct &= all[a] != TS_AUTO;
        for (int b = 0; b < a; b++)
            are_distinct &= all[a] != all[b];
    }
    free(all);
    return are_distinct;
}

int ts_process_start(int *argc, char ***argv) {
    json_set_alloc_funcs(allocate_or_abort, free);
    keep_full_precision();
    ts_h5_prepare_process();
    ts_lone_rank_prepare();
    /* Some MPI libraries tie themselves, and their network card, to the GPU that they find. */
    int local_rank = ts_local_rank();
    if (local_rank != TS_AUTO && may_use_a_gpu(*argc, *argv))
        gpu = ts_place_gpu_early(local_rank);
    int level;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &level);
    signal(SIGXFSZ, SIG_IGN); /* a write past `ulimit -f` then fails with a cause */
    outside_library.caller = pthread_self();
    ts_make_current(&outside_library);
    ts_comm_join(MPI_Comm_c2f(MPI_COMM_WORLD));
    if (level < MPI_THREAD_FUNNELED)
        ts_abort(TS_FAILED, "this MPI library does not allow threads (MPI_THREAD_FUNNELED)");
    if (!are_distinct_on_node(local_rank))
        gpu = TS_AUTO;
    return MPI_Comm_c2f(MPI_COMM_WORLD);
}

int ts_process_gpu(void) {
    return gpu;
}

void ts_process_end(void) {
    /* A launcher may kill the job at the first failing exit, so all output is out before any. */
    fflush(NULL);
    ts_comm_barrier();
    ts_comm_leave();
    MPI_Finalize();
}

bool ts_process_is_first(void) {
    return ts_comm_rank() == 0;
}

ts_status ts_process_agree(ts_status status) {
    return ts_comm_agree(status);
}

ts_status ts_process_follow(ts_status status) {
    return ts_comm_follow(status);
}
