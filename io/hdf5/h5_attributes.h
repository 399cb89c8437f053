/* HDF5 attributes and strings as JSON, in the form of io/cf/variable.h. Main thread only. */
#pragma once

#include "io/cf/variable.h"
#include "io/hdf5/h5_library.h"

/* Gives the variable the object's attributes, or those that `is_wanted` if that is not NULL. One
 * that holds neither numbers nor text is left out, or is JSON's false if it is wanted. */
void ts_h5_read_attributes(hid_t object, bool (*is_wanted)(const char *name),
                           ts_cf_variable *variable);

/* The host's type that holds the numbers of a stored one, and its encoding. It is predefined, and
 * invalid if they are not numbers. */
hid_t ts_h5_number_type(hid_t stored, ts_encoding *encoding);

/* An array of all the strings of an attribute or a dataset, or NULL. */
json_t *ts_h5_read_strings(hid_t holder);
