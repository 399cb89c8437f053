/* Complex numbers, which HDF5 holds as a compound of two parts. h5py, NetCDF and Julia name them r
 * and i, MATLAB real and imag, and others re and im. */
#pragma once

#include "io/hdf5/h5_library.h"

bool ts_h5_is_complex(hid_t dataset);

/* The type to read such a dataset with, which the caller releases. Sets *dtype. */
hid_t ts_h5_complex_memory_type(hid_t dataset, ts_dtype *dtype);

/* The type to write any elements with, which the caller releases. Complex ones are as in h5py. */
hid_t ts_h5_element_type(ts_dtype dtype);

/* Refuses a complex dataset whose attributes scale its values, or mark any but NaN as missing. */
ts_status ts_h5_complex_require_plain(hid_t dataset, const char *name);
