/* What libnetcdf tells of a NetCDF-3 file. Main thread only. */
#pragma once

#include "io/cf/group.h"

/* How a variable is stored, beyond what its ts_cf_variable says. */
typedef struct {
    bool has_records;   /* its first axis is the unlimited one */
    bool has_many_axes; /* more than an array has; it is then described with none */
    int64_t width;      /* of its strings; 1 for numbers */
    int64_t bytes;      /* of one record, or of all if it has none; no more than 2^50 */
} ts_netcdf3_storage;

/* Adds the attributes of an open file to the group, and its variables in the file's order. Each
 * has a ts_netcdf3_storage as its handle, which the caller frees, also after a failure. */
ts_status ts_netcdf3_list(const char *path, int descriptor, ts_cf_group *group, int64_t *records);
