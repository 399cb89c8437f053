/* HDF5, as the rest of io sees it. */
#pragma once

#include "io/format.h"

extern const ts_format ts_h5_format, ts_matlab_format, ts_netcdf_format;

/* Reads the record of a file that Tessera wrote, for the caller to free. */
ts_status ts_h5_read_record(const char *path, char **record);

/* Fills an empty history, whose columns are set, from such a file. */
ts_status ts_h5_read_history(const char *path, ts_history *history);

void ts_h5_start(void);
const char *ts_h5_version(void);
