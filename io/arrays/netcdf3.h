/* NetCDF-3: the classic format, that with 64-bit offsets, and CDF-5. */
#pragma once

#include "io/format.h"

bool ts_netcdf3_recognise(const char *path);

/* Collective. A format's `open`. */
ts_status ts_netcdf3_open(const ts_input_file *input, ts_reader **reader);
