/* The plan of the stream pattern, in which nothing passes between ranks. Pure. */
#pragma once

#include "core/tiling.h"
#include "runtime/device.h"

typedef struct {
    ts_shape shape, block;
    int64_t element_size;
    int arrays; /* the operands and the result, each counted with the result's shape */
    int ranks;
    ts_budget budget;
    bool prefer_resident; /* keep a rank's whole share on the device, if all shares fit */
} ts_stream_problem;

typedef struct {
    bool resident;   /* the same on every rank; there is then at most one tile */
    ts_tiling tiles; /* of the rank's share */
} ts_stream_plan;

ts_stream_plan ts_stream_plan_make(const ts_stream_problem *problem, int rank);
