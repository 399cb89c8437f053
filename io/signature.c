#include "io/signature.h"

#include <stdbool.h>
#include <stdio.h>

static const char CLASSIC_NETCDF[] =
    "a classic NetCDF-3 file; convert it with 'nccopy -k nc4 OLD.nc NEW.nc'";

static const char TIFF_FILE[] = "a TIFF file; name it .tif";

/* In a start, ? stands for any byte and ~ for a zero. */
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
    {"II*~", TIFF_FILE},
    {"MM~*", TIFF_FILE},
    {"II+~", TIFF_FILE},
    {"MM~+", TIFF_FILE},
    {"\211PNG\r\n\32\n", "a PNG file; name it .png"},
    {"\377\330\377", "a JPEG file; name it .jpg"},
    {"BM????~~~~", "a BMP file; name it .bmp"},
    {">", "a FASTA file; only align takes sequences"},
    {"GIF8?a", "a GIF file; save it as PNG"},
    {"RIFF????WEBP", "a WebP file; save it as PNG"},
    {"~~~\14jP  ", "a JPEG 2000 file; save it as TIFF"},
    {"????ftyphei", "a HEIF file; save it as PNG or JPEG"},
    {"????ftypavif", "an AVIF file; save it as PNG or JPEG"},
};

static bool starts_with(const char *bytes, size_t count, const char *start) {
    for (size_t at = 0; start[at]; at++)
        if (at == count || (start[at] != '?' && bytes[at] != (start[at] == '~' ? 0 : start[at])))
            return false;
    return true;
}

ts_status ts_signature_refuse(const char *path, const char *expected, const char *remedy) {
    char start[16];
    size_t count = 0;
    FILE *file = fopen(path, "re");
    if (file) {
        count = fread(start, 1, sizeof start, file);
        fclose(file);
    }
    for (int s = 0; s < TS_LENGTH(signatures); s++)
        if (starts_with(start, count, signatures[s].start))
            return ts_fail(TS_BAD_INPUT, "%s: not %s but %s", path, expected, signatures[s].advice);
    return ts_fail(TS_BAD_INPUT, "%s: not %s; %s", path, expected, remedy);
}
