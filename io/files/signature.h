/* Tells by its first bytes whether a file is what its name says, and if not what it is. */
#pragma once

#include "io/files/file.h"

extern const char TS_TIFF_FILE[], TS_PNG_FILE[], TS_JPEG_FILE[], TS_BMP_FILE[], TS_NETCDF3_FILE[],
    TS_ZIP_FILE[], TS_GADGET_FILE[];

/* Whether it is of one of those kinds. */
bool ts_signature_has(const char *path, const char *kind);

/* ts_file_open for a file of one of those kinds. Refuses any other, but leaves its stream open. */
ts_status ts_signature_open(const char *path, const char *kind, FILE **file, int64_t *bytes);

/* Fails with "PATH: not EXPECTED; REMEDY", or with what the file is and a remedy for that, where
 * its first bytes tell. */
ts_status ts_signature_refuse(const char *path, const char *expected, const char *remedy);
