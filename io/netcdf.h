/* The conventions of NetCDF-4 and CF for HDF5. Main thread only. */
#pragma once

#include "io/h5_library.h"

/* A dimension without a variable has a dataset all the same, which holds no values. */
bool ts_netcdf_is_bare_dimension(hid_t dataset);

/* Adds the variables that `object` names as its coordinates, bounds or map projection to
 * `*helpers`, which starts as NULL and which the caller frees. */
void ts_netcdf_note_helpers(hid_t object, char **helpers);

/* Whether the object at `path` only describes other variables. */
bool ts_netcdf_is_coordinate(hid_t object, const char *path, const char *helpers);

/* Where the dataset's attributes ask for it, turns its reader into one of the unpacked values. The
 * caller closes `*reader`, also after a failure. */
ts_status ts_netcdf_adapt(hid_t dataset, const char *name, ts_reader **reader);
