/* Where the variables of a NetCDF-3 file start. The library does not tell that, and gives zeros for
 * a part of the file that has been cut off. */
#pragma once

#include <stdio.h>

#include "core/status.h"

/* Passes over the header, and gives a byte offset for each variable, for the caller to free, also
 * after a failure. Refuses a header that claims more than the file or the library's buffers hold.
 */
ts_status ts_netcdf3_find_starts(const char *path, FILE *file, int64_t size, int64_t **starts,
                                 int *count);
