#include "io/images/gdal.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "io/files/file.h"

enum { LARGEST_SIDECAR = 64 << 20 };

ts_status ts_gdal_set(const char *name, ts_gdal_bands bands, int64_t band,
                      ts_gdal_property property, const char *text, ts_packing *packing) {
    char *end;
    long double exact = strtold(text, &end);
    double value = strtod(text, NULL);
    if (end == text || band < 0 || band >= bands.count)
        return ts_fail(TS_BAD_INPUT,
                       "%s: its no-data value, scale or offset is not a number, or is of a band "
                       "that it lacks; correct it, " TS_OR_AS_STORED,
                       name);
    if (property == TS_GDAL_NO_DATA) {
        packing->marks[0] = ts_dtype_is_float(bands.dtype) ? value : exact;
        /* Programs write the ends of f32's range with too few digits. */
        packing->marks[1] = copysign(FLT_MAX, value);
        packing->mark_count = fabs(fabs(value) / FLT_MAX - 1) < 1e-5 ? 2 : 1;
    } else if (packing->scales || value != (property == TS_GDAL_FACTOR)) {
        ts_linear_scale *scale = ts_packing_scales(packing, bands.count) + band;
        *(property == TS_GDAL_FACTOR ? &scale->factor : &scale->offset) = value;
    }
    return TS_OK;
}

/* A sidecar has an element <PAMRasterBand band="1"> for each band, and overrules the file's own
 * tags. */
static ts_status parse_sidecar(const char *name, char *text, ts_gdal_bands bands,
                               ts_packing *packing) {
    static const char BAND[] = "PAMRasterBand band=\"";
    static const char *const elements[] = {[TS_GDAL_NO_DATA] = "NoDataValue",
                                           [TS_GDAL_FACTOR] = "Scale>",
                                           [TS_GDAL_OFFSET] = "Offset>"};
    ts_status status = TS_OK;
    int64_t band = -1, marked_bands = 0;
    for (char *element; !status && (element = strsep(&text, "<"));) {
        if (ts_text_starts(element, BAND))
            band = strtoll(element + strlen(BAND), NULL, 10) - 1;
        else if (ts_text_starts(element, "/PAMRasterBand"))
            band = -1;
        for (ts_gdal_property p = TS_GDAL_NO_DATA; band >= 0 && p <= TS_GDAL_OFFSET; p++) {
            if (!ts_text_starts(element, elements[p]) || !strchr(element, '>'))
                continue;
            long double before = packing->marks[0];
            status = ts_gdal_set(name, bands, band, p, strchr(element, '>') + 1, packing);
            bool is_same = packing->marks[0] == before || isnan(packing->marks[0]);
            if (!status && p == TS_GDAL_NO_DATA && marked_bands++ > 0 && !is_same)
                status = ts_fail(TS_BAD_INPUT,
                                 "%s: its bands have different no-data values; give them "
                                 "one, " TS_OR_AS_STORED,
                                 name);
        }
    }
    return status;
}

ts_status ts_gdal_load(const ts_input_file *input, const char *path, char **text) {
    FILE *file = NULL;
    int64_t bytes = 0;
    *text = NULL;
    ts_status status = *ts_file_identity(path).text ? ts_file_open(path, &file, &bytes) : TS_OK;
    if (!file)
        return status;
    char *held = ts_calloc(ts_min(bytes, LARGEST_SIDECAR) + 1, 1);
    if (bytes > LARGEST_SIDECAR || (int64_t)fread(held, 1, bytes, file) != bytes)
        status = ts_fail(TS_BAD_INPUT,
                         "cannot read %s, or it is larger than %s; remove it, " TS_OR_AS_STORED,
                         path, ts_text_bytes(LARGEST_SIDECAR).text);
    if (!status)
        status = ts_input_spare(input, path);
    if (status)
        free(held);
    else
        *text = held;
    fclose(file);
    return status;
}

ts_status ts_gdal_read_sidecar(const ts_input_file *input, ts_gdal_bands bands,
                               ts_packing *packing) {
    char *path = ts_sprintf("%s.aux.xml", input->path), *text;
    ts_status status = ts_gdal_load(input, path, &text);
    if (text)
        status = parse_sidecar(path, text, bands, packing);
    free(text);
    free(path);
    return status;
}
