/* The context that this thread is working for.
 *
 * A public function makes its context current on entry, and a worker thread inherits that of the
 * thread which started it. Code at any depth so reaches the ranks, the callbacks and the clock
 * without each function in between passing them on. This is the part of a context that such code
 * needs; runtime/context.h has the rest. The threads of an OpenMP region inherit nothing. */
#pragma once

#include <pthread.h>

#include "core/status.h"

typedef enum {
    TS_PHASE_SETUP,
    TS_PHASE_READ,
    TS_PHASE_COMPUTE,
    TS_PHASE_EXCHANGE,
    TS_PHASE_WRITE,
    TS_PHASE_CHECK,
    TS_PHASE_COUNT
} ts_phase;

typedef struct {
    ts_context_options options;
    pthread_t caller; /* the thread that called the library */

    struct ts_ranks *ranks; /* runtime/comm.h; NULL for one rank without MPI */

    /* runtime/clock.h */
    ts_phase phase;
    double entered_at, spent[TS_PHASE_COUNT];

    /* runtime/halt.h */
    bool may_be_interrupted, halts_on_interrupt;
    int interrupt;
    double polled_at;
    int halt; /* a ts_status, which threads read and write atomically */
    char *halt_cause;
} ts_environment;

/* Never NULL: a thread that works for no context has one rank and no callbacks. */
ts_environment *ts_current(void);

/* Returns the one that was current, for the caller to restore. */
ts_environment *ts_make_current(ts_environment *environment);
