/* Element-wise arithmetic on dense buffers. Each product and each sum is rounded, as in NumPy. */
#pragma once

#include "kernels/backend.h"

typedef enum { TS_LINEAR_ADD, TS_LINEAR_SCALE, TS_LINEAR_AXPY } ts_linear_op;

/* x + y, factor x, or factor x + y. The buffers are whole allocations, and so aligned. */
typedef struct {
    ts_linear_op op;
    ts_dtype dtype; /* f32 or f64 */
    double factor;  /* a value of that type */
    int64_t count;
    const void *x, *y;
    void *to;
} ts_linear;

/* For the host and the GPU, in the type of its arguments. It does not evaluate y for a scale. */
#define TS_LINEAR_VALUE(op, factor, x, y)                                                          \
    ((op) == TS_LINEAR_ADD     ? (x) + (y)                                                         \
     : (op) == TS_LINEAR_SCALE ? (factor) * (x)                                                    \
                               : (factor) * (x) + (y))

typedef struct ts_elementwise_kernels {
    void (*linear)(ts_queue *queue, const ts_linear *linear);
} ts_elementwise_kernels;
