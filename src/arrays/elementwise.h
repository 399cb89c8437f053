/* The driver and the check of commands whose result depends, at each index, on the operands there.
 */
#pragma once

#include "patterns/run.h"
#include "patterns/stream.h"

/* An element of any type. */
typedef struct {
    long double part[2];
} ts_exact;

typedef struct {
    ts_shape shape; /* to which those of the operands broadcast */
    ts_dtype dtype, result_dtype;
    void (*kernel)(void *context, const ts_device *device, const ts_box *box, void *const *inputs,
                   void *output);

    /* For --check, by plain host code: the right value of the real (0) or imaginary (1) part, given
     * the operands' in `check_dtype`, and how far from it the result may lie. */
    long double (*expect)(const void *context, const ts_exact *operands, int part, double *bound);
    ts_dtype check_dtype;
    bool may_abstain; /* by an infinite bound */
    void *context;
} ts_elementwise;

/* Both are collective, and return the agreed status. The first sets the run's description from
 * those of all operands, and refuses operands whose axes do not go together. */
ts_status ts_elementwise_describe(ts_run *run, const ts_shape *shape, const char *units);
ts_status ts_elementwise_run(ts_run *run, const ts_elementwise *operation);
