/* The metadata of the arrays that Tessera writes. It depends on the shape and type alone, so that
 * any ranks write the same bytes. */
#pragma once

#include "core/json.h"

/* Blosc's settings, which the metadata states. */
#define TS_ZARR_COMPRESSOR "zstd"
enum { TS_ZARR_LEVEL = 1 };

/* A zarr.json without attributes or names of axes. The first `single_axes` have one index in a
 * chunk, unless the chunks would then be very small. */
json_t *ts_zarr_numbers_metadata(const ts_shape *shape, ts_dtype dtype, int single_axes);

/* Likewise for strings, all in one chunk. */
json_t *ts_zarr_labels_metadata(const ts_shape *shape);
