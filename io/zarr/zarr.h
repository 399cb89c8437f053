/* Zarr stores in local folders. Versions 2 and 3 are read, and version 3 is written. */
#pragma once

#include "io/format.h"

extern const ts_format ts_zarr_format;

/* Whether the path leads to a folder that has Zarr's metadata or its extension. */
bool ts_zarr_recognise(const char *path);
