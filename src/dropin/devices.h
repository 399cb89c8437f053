/* Lends a device to one call at a time, and shields the library and the program from each other's
 * state meanwhile. */
#pragma once

#include <fenv.h>
#include <sched.h>

#include "dropin/calls.h"
#include "dropin/library.h"

/* In place of a GPU's number. */
enum { TS_ON_CPU = -1 };

typedef struct {
    ts_context *context; /* of this process alone */
    ts_context_options options;
    bool was_current; /* the program's CUDA context on this thread is the library's too */

    int gpu, capture_mode;
    void *cuda_context;
    fenv_t arithmetic;
    int cancel_state;
    cpu_set_t processors; /* empty if they are not known */
} ts_loan;

/* The GPU for products of host memory, or TS_ON_CPU if there is none. */
int ts_device_for_host(void);

/* Returns TS_CALL_TAKEN if it has lent the device, or else why it cannot. */
ts_call_fate ts_device_borrow(int gpu, ts_loan *loan);
void ts_device_return(ts_loan *loan);
