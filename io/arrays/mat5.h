/* MATLAB's default format: versions 5 to 7, which are not HDF5. */
#pragma once

#include "io/format.h"

bool ts_mat5_recognise(const char *path);

/* The library reads a file that is cut short or fails its checksums without a word. So this counts
 * the variables and refuses a file that ends inside one. It also tests the checksum of variable
 * number `tested`, if that is not negative. */
ts_status ts_mat5_verify(const char *path, int64_t tested, int64_t *count);

/* ---- mat5_library.c */

/* Collective. A format's `open`. */
ts_status ts_mat5_open(const ts_input_file *input, ts_reader **reader);
