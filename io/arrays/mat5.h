/* MATLAB's default format: versions 5 to 7, which are not HDF5. */
#pragma once

#include "io/format.h"

bool ts_mat5_recognise(const char *path);

typedef struct {
    int64_t variables;
    int64_t tested_bytes; /* of the variable that was tested, once it is decompressed */
} ts_mat5_survey;

/* The library says nothing if a file is cut short or fails a checksum. So this refuses a file that
 * ends inside a variable, and tests the checksum of variable number `tested`, unless that is -1. */
ts_status ts_mat5_verify(const char *path, int64_t tested, ts_mat5_survey *found);

/* ---- mat5_library.c */

/* Collective. A format's `open`. */
ts_status ts_mat5_open(const ts_input_file *input, ts_reader **reader);
