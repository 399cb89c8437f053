/* Writes a result as a store: an array alone, a group for xarray, or an OME-Zarr image. These are
 * functions of ts_format. */
#pragma once

#include "io/format.h"

ts_status ts_zarr_fill_folder(const ts_output_file *file, ts_reader *array);
ts_status ts_zarr_seal(const ts_output_file *file, const char *record, const ts_history *history);
