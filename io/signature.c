#include "io/signature.h"

#include <stdio.h>
#include <string.h>

static const char CLASSIC_NETCDF[] =
    "a classic NetCDF-3 file; convert it with 'nccopy -k nc4 OLD.nc NEW.nc'";

static const struct {
    const char *start, *advice;
} signatures[] = {
    {"MATLAB 5.0", "a MATLAB v5 to v7 file; in MATLAB, load it and save it with -v7.3"},
    {"CDF\1", CLASSIC_NETCDF},
    {"CDF\2", CLASSIC_NETCDF},
    {"CDF\5", CLASSIC_NETCDF},
    {"PK\3\4", "a zip archive; unzip an .npz to get its .npy files, or save a spreadsheet as .csv"},
    {"\37\213", "a gzip file; unpack it with gunzip"},
    {"\223NUMPY", "a NumPy file; name it .npy"},
    {"\211HDF", "an HDF5 file; name it .h5"},
};

ts_status ts_signature_refuse(const char *path, const char *expected, const char *remedy) {
    char start[16] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        start[fread(start, 1, sizeof start - 1, file)] = '\0';
        fclose(file);
    }
    for (int s = 0; s < TS_LENGTH(signatures); s++)
        if (strncmp(start, signatures[s].start, strlen(signatures[s].start)) == 0)
            return ts_fail(TS_BAD_INPUT, "%s: not %s but %s", path, expected, signatures[s].advice);
    return ts_fail(TS_BAD_INPUT, "%s: not %s; %s", path, expected, remedy);
}
