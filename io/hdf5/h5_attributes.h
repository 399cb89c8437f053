/* HDF5 attributes and strings as JSON, in the form of io/cf/variable.h. Main thread only. */
#pragma once

#include "io/cf/variable.h"
#include "io/hdf5/h5_library.h"

/* Gives the variable the object's attributes, but for those of HDF5's own conventions and those
 * that hold neither numbers nor text. With `is_wanted` it gets just those, the odd ones as false.
 */
void ts_h5_read_attributes(hid_t object, bool (*is_wanted)(const char *name),
                           ts_cf_variable *variable);

/* An array of all the strings of an attribute or a dataset, or NULL. Unless `joined` is 0, they are
 * the characters of so many strings. */
json_t *ts_h5_read_strings(hid_t holder, int64_t joined);

/* The strings of an array, which lends them. The caller frees the list. */
const char **ts_h5_list_strings(const json_t *strings);

/* Stores `count` values of a type, or with -1 one as a scalar. */
bool ts_h5_put_attribute(hid_t object, const char *name, hid_t type, int64_t count,
                         const void *values);

/* Text has a fixed length for NetCDF, as its older programs read no other. */
bool ts_h5_put_text(hid_t object, const char *name, const char *text, bool is_netcdf);

/* Stores the members of an object. One that HDF5 has no form for becomes its JSON text. */
bool ts_h5_write_attributes(hid_t object, json_t *attributes, bool is_netcdf);
