#include "io/files/signature.h"

#include <stdbool.h>
#include <stdio.h>

const char TS_TIFF_FILE[] = "a TIFF file", TS_PNG_FILE[] = "a PNG file",
           TS_JPEG_FILE[] = "a JPEG file", TS_BMP_FILE[] = "a BMP file",
           TS_NETCDF3_FILE[] = "a NetCDF-3 file", TS_ZIP_FILE[] = "a zip archive",
           TS_GADGET_FILE[] = "a binary GADGET snapshot";

static const char CONVERT_SNAPSHOT[] = "only nbody takes it, and with --steps 0 writes it as HDF5";

/* In `start`, ? stands for any byte and ~ for a zero byte. A signature without a remedy is too
 * common to identify a file, and only confirms the kind that its name suggests. */
static const struct {
    const char *start, *kind, *remedy;
} signatures[] = {
    {"MATLAB ?.? MAT", "a MATLAB file", "name it .mat"},
    {"CDF\1", TS_NETCDF3_FILE, "name it .nc"},
    {"CDF\2", TS_NETCDF3_FILE, "name it .nc"},
    {"CDF\5", TS_NETCDF3_FILE, "name it .nc"},
    {"PK\3\4", TS_ZIP_FILE, "name NumPy's archives .npz, and save a spreadsheet as .csv"},
    {"\37\213", "a gzip file",
     "name it as in .csv.gz if it holds text, else unpack it with gunzip"},
    {"\223NUMPY", "a NumPy file", "name it .npy"},
    {"\211HDF", "an HDF5 file", "name it .h5"},
    {"II*~", TS_TIFF_FILE, "name it .tif"},
    {"MM~*", TS_TIFF_FILE, "name it .tif"},
    {"II+~", TS_TIFF_FILE, "name it .tif"},
    {"MM~+", TS_TIFF_FILE, "name it .tif"},
    {"\211PNG\r\n\32\n", TS_PNG_FILE, "name it .png"},
    {"\377\330\377", TS_JPEG_FILE, "name it .jpg"},
    {"BM????~~~~", TS_BMP_FILE, "name it .bmp"},
    {"BM", TS_BMP_FILE, NULL},
    {">", "a FASTA file", "only align takes sequences"},
    {"\10~~~HEAD", TS_GADGET_FILE, CONVERT_SNAPSHOT},
    {"~~~\10HEAD", TS_GADGET_FILE, CONVERT_SNAPSHOT},
    {"~\1~~", TS_GADGET_FILE, CONVERT_SNAPSHOT},
    {"~~\1~", TS_GADGET_FILE, NULL}, /* an icon starts so too */
    {"GIF8?a", "a GIF file", "save it as PNG"},
    {"RIFF????WEBP", "a WebP file", "save it as PNG"},
    {"~~~\14jP  ", "a JPEG 2000 file", "save it as TIFF"},
    {"????ftyphei", "a HEIF file", "save it as PNG or JPEG"},
    {"????ftypavif", "an AVIF file", "save it as PNG or JPEG"},
};

static bool starts_with(const char *bytes, size_t count, const char *start) {
    for (size_t at = 0; start[at]; at++)
        if (at == count || (start[at] != '?' && bytes[at] != (start[at] == '~' ? 0 : start[at])))
            return false;
    return true;
}

/* The first signature that the file has: of that kind, or with NULL any that identifies a file.
 * Else -1. */
static int find_signature(const char *path, const char *kind) {
    char start[16];
    size_t count = 0;
    FILE *file = fopen(path, "re");
    if (file) {
        count = fread(start, 1, sizeof start, file);
        fclose(file);
    }
    for (int s = 0; s < TS_LENGTH(signatures); s++)
        if ((kind ? signatures[s].kind == kind : signatures[s].remedy != NULL) &&
            starts_with(start, count, signatures[s].start))
            return s;
    return -1;
}

bool ts_signature_has(const char *path, const char *kind) {
    return find_signature(path, kind) >= 0;
}

ts_status ts_signature_refuse(const char *path, const char *expected, const char *remedy) {
    int s = find_signature(path, NULL);
    if (s < 0)
        return ts_fail(TS_BAD_INPUT, "%s: not %s; %s", path, expected, remedy);
    return ts_fail(TS_BAD_INPUT, "%s: not %s but %s; %s", path, expected, signatures[s].kind,
                   signatures[s].remedy);
}

ts_status ts_signature_open(const char *path, const char *kind, FILE **file, int64_t *bytes) {
    ts_status status = ts_file_open(path, file, bytes);
    if (!status && !ts_signature_has(path, kind))
        return ts_signature_refuse(path, kind, "check what wrote it");
    return status;
}
