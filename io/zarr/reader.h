/* Reads boxes of one Zarr array's stored numbers, on all the rank's threads. */
#pragma once

#include "io/format.h"
#include "io/zarr/node.h"

/* `memory` is the user's cap, or 0. `dataset` may be NULL, and is copied. */
ts_status ts_zarr_reader_open(const ts_zarr_node *array, const char *dataset, int64_t memory,
                              ts_reader **reader);
