/* The conventions of NetCDF-4 and CF for HDF5. Main thread only. */
#pragma once

#include "io/cf/variable.h"
#include "io/hdf5/h5_library.h"

/* ---- netcdf.c: variables and their dimensions. */

/* Whether the dataset's file is NetCDF, by its contents or its name. */
bool ts_netcdf_holds(hid_t dataset);

/* A dimension is a dataset. One without a variable is "bare", and holds no values. */
bool ts_netcdf_is_dimension(hid_t object);
bool ts_netcdf_is_bare_dimension(hid_t dataset);

/* Adds the variables that `object` names as its coordinates, bounds or map projection to a set. */
void ts_netcdf_note_helpers(hid_t object, json_t *helpers);

/* Lengthens the record axes of a variable's shape to those of their dimensions: its dataset ends
 * with the last record that was written to it. */
void ts_netcdf_add_records(hid_t dataset, ts_shape *shape);

/* Sets a letter of "tzyxc" for each axis if the dataset's labels or dimensions name them all. */
void ts_netcdf_name_axes(hid_t dataset, int axes, char *letters);

/* As ts_cf_read_packing. */
ts_status ts_netcdf_read_packing(hid_t dataset, const char *name, ts_encoding *stored,
                                 ts_packing *packing);
