/* An output named NAME.ome.zarr, which gets its axes in OME's order whatever the result's is.
 * ImageJ has its channels after z, and a picture has them last. */
#pragma once

#include "io/format.h"

/* Collective. The format for an output of that name; else NULL. */
const ts_format *ts_ome_variant(const ts_output_file *file);
