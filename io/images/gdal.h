/* The no-data value, scale and offset that GDAL gives each band of an image. */
#pragma once

#include "io/arrays/packing.h"

typedef struct {
    int64_t count;
    ts_dtype dtype;
} ts_gdal_bands;

typedef enum { TS_GDAL_NO_DATA, TS_GDAL_FACTOR, TS_GDAL_OFFSET } ts_gdal_property;

/* Adds one property of a band, counted from 0, to `packing`. `name` is the file that gave `text`.
 */
ts_status ts_gdal_set(const char *name, ts_gdal_bands bands, int64_t band,
                      ts_gdal_property property, const char *text, ts_packing *packing);

/* The text of a small file beside an input, for the caller to free. It is NULL if there is no such
 * file, and after a failure. */
ts_status ts_gdal_load(const ts_input_file *input, const char *path, char **text);

/* Adds the properties in FILE.aux.xml, if there is one. GDAL keeps there what it cannot write into
 * FILE. */
ts_status ts_gdal_read_sidecar(const ts_input_file *input, ts_gdal_bands bands,
                               ts_packing *packing);
