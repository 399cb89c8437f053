/* Tells a store's own files from any others. */
#pragma once

#include "core/status.h"

/* Refuses whatever is not a folder that holds only Zarr's metadata and chunks. */
ts_status ts_zarr_require_only_store(const char *path);
