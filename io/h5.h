/* HDF5, as the rest of io sees it. */
#pragma once

#include "io/format.h"

extern const ts_format ts_h5_format, ts_matlab_format, ts_netcdf_format;

void ts_h5_start(void);
const char *ts_h5_version(void);
