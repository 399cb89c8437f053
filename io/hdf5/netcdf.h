/* The conventions of NetCDF-4 and CF for HDF5. Main thread only. */
#pragma once

#include "io/cf/layout.h"
#include "io/cf/variable.h"
#include "io/hdf5/h5_library.h"

/* ---- netcdf.c: variables and their dimensions. */

/* Whether the NetCDF library wrote the dataset's file, by its contents or its name. */
bool ts_netcdf_holds(hid_t dataset);

/* A dimension is a dataset. One without a variable is "bare": it holds no values, and its NAME
 * starts so. */
#define TS_NETCDF_BARE "This is a netCDF dimension but not"
bool ts_netcdf_is_dimension(hid_t object);
bool ts_netcdf_is_bare_dimension(hid_t dataset);

/* Adds the variables that `object` names as its coordinates, bounds or map projection to a set. */
void ts_netcdf_note_helpers(hid_t object, json_t *helpers);

/* An entry of a dimension's REFERENCE_LIST: an axis of a variable that has this dimension. The
 * caller releases its type. */
typedef struct {
    hobj_ref_t variable;
    int axis;
} ts_netcdf_use;
hid_t ts_netcdf_use_type(void);

/* The path of one of the scales of an axis, for the caller to free, or NULL. The first is its
 * dimension. */
char *ts_netcdf_scale(hid_t dataset, int axis, int scale);

/* An array with the label of each axis, or NULL. */
json_t *ts_netcdf_labels(hid_t dataset);

/* Lengthens the record axes of a variable's shape to those of their dimensions: its dataset ends
 * with the last record that was written to it. */
void ts_netcdf_add_records(hid_t dataset, ts_shape *shape);

/* Sets a letter of "tzyxc" for each axis if the dataset's labels or dimensions name them all. */
void ts_netcdf_name_axes(hid_t dataset, int axes, char *letters);

/* As ts_cf_read_packing. */
ts_status ts_netcdf_read_packing(hid_t dataset, const char *name, ts_encoding *stored,
                                 ts_packing *packing);

/* ---- netcdf_describe.c */

/* As ts_cf_describe, for the dataset at `path`, whose array has that shape. */
void ts_netcdf_describe(hid_t file, hid_t dataset, const char *path, const ts_shape *shape,
                        const ts_input_file *input);

/* ---- netcdf_write.c */

/* Adds the rest of a layout to a file that has its array. Unless the file `is_netcdf`, an array
 * with no names for its axes and no coordinates gets no dimensions. */
bool ts_netcdf_write_layout(hid_t file, const ts_cf_layout *layout, bool is_netcdf);
