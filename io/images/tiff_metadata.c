/* What GDAL, ImageJ, tifffile and microscopes add to a page that bears on its numbers. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "io/images/gdal.h"
#include "io/images/imagej.h"
#include "io/images/ome_xml.h"
#include "io/images/tiff_library.h"

enum {
    METAMORPH_PLANES = 33629, /* has a value for each plane */
    FLUOVIEW_HEADER = 34361,
    ZEISS_LSM_INFO = 34412,
};

bool ts_tiff_holds_measurements(TIFF *tiff) {
    static const uint32_t tags[] = {
        TS_GEO_PIXEL_SCALE_TAG, TS_GEO_TIE_POINTS_TAG, TS_GEO_TRANSFORMATION_TAG, TS_GEO_KEYS_TAG,
        TS_GDAL_METADATA_TAG,   TS_GDAL_NODATA_TAG,    METAMORPH_PLANES,          ZEISS_LSM_INFO};
    char *description = ts_tiff_text(tiff, TIFFTAG_IMAGEDESCRIPTION);
    char *software = ts_tiff_text(tiff, TIFFTAG_SOFTWARE);
    bool found = ts_imagej_wrote(description) || ts_ome_xml_is(description) ||
                 ts_text_starts(description, "shape=(") ||
                 (*description == '{' && strstr(description, "\"shape\":")) ||
                 ts_text_starts(software, "tifffile");
    const void *values;
    for (int t = 0; t < TS_LENGTH(tags); t++)
        found |= ts_tiff_values(tiff, tags[t], TIFF_ANY, &values) > 0;
    free(software);
    free(description);
    return found;
}

int64_t ts_tiff_metamorph_planes(TIFF *tiff) {
    const void *values;
    return ts_tiff_values(tiff, METAMORPH_PLANES, TIFF_ANY, &values);
}

const char *ts_tiff_private_writer(TIFF *tiff) {
    const void *values;
    return ts_tiff_values(tiff, ZEISS_LSM_INFO, TIFF_ANY, &values)    ? "Zeiss LSM"
           : ts_tiff_values(tiff, FLUOVIEW_HEADER, TIFF_ANY, &values) ? "FluoView"
                                                                      : NULL;
}

uint64_t ts_tiff_meaning_digest(TIFF *tiff) {
    static const uint32_t places[] = {TS_GEO_PIXEL_SCALE_TAG, TS_GEO_TIE_POINTS_TAG,
                                      TS_GEO_TRANSFORMATION_TAG};
    char *no_data = ts_tiff_text(tiff, TS_GDAL_NODATA_TAG),
         *items = ts_tiff_text(tiff, TS_GDAL_METADATA_TAG);
    uint64_t digest = crc32_z(0, (Bytef *)no_data, strlen(no_data));
    if (strstr(items, " role=\"scale\"") || strstr(items, " role=\"offset\""))
        digest = crc32_z(digest, (Bytef *)items, strlen(items));
    for (int p = 0; p < TS_LENGTH(places); p++) {
        const void *values;
        int64_t count = ts_tiff_values(tiff, places[p], TIFF_DOUBLE, &values);
        digest = count ? crc32_z(digest, values, count * sizeof(double)) : digest;
    }
    char *notes = ts_tiff_text(tiff, TIFFTAG_IMAGEDESCRIPTION);
    double line[] = {ts_imagej_number(notes, "cf", NAN), ts_imagej_number(notes, "c0", 0),
                     ts_imagej_number(notes, "c1", 0)};
    digest = isnan(*line) ? digest : crc32_z(digest, (Bytef *)line, sizeof line);
    free(notes);
    free(items);
    free(no_data);
    return digest;
}

/* ImageJ calibrates images of 8 and 16 bits. That is also how it stores signed ones. */
static ts_status read_calibration(const char *name, const char *notes, const ts_tiff_page *page,
                                  ts_packing *packing) {
    enum { STRAIGHT_LINE = 0, NONE = 20 };
    double function = ts_imagej_number(notes, "cf", NONE);
    ts_linear_scale line = {ts_imagej_number(notes, "c1", NAN), ts_imagej_number(notes, "c0", NAN)};
    if (function == NONE || page->bits > 16 || page->image.channels > 1)
        return TS_OK;
    if (function != STRAIGHT_LINE || isnan(line.factor + line.offset))
        return ts_fail(
            TS_BAD_INPUT,
            "%s: its ImageJ calibration is not a straight line; convert it to 32 bits in "
            "ImageJ, " TS_OR_AS_STORED,
            name);
    *ts_packing_scales(packing, 1) = line;
    return TS_OK;
}

static ts_gdal_bands bands_of(const ts_tiff_page *page) {
    return (ts_gdal_bands){page->image.channels, page->image.dtype};
}

/* The tag has items such as <Item name="SCALE" sample="0" role="scale">0.1</Item>. */
static ts_status read_gdal_tags(const char *name, TIFF *tiff, const ts_tiff_page *page,
                                ts_packing *packing) {
    char *no_data = ts_tiff_text(tiff, TS_GDAL_NODATA_TAG),
         *items = ts_tiff_text(tiff, TS_GDAL_METADATA_TAG);
    ts_status status =
        *no_data ? ts_gdal_set(name, bands_of(page), 0, TS_GDAL_NO_DATA, no_data, packing) : TS_OK;
    for (char *rest = items, *item; !status && (item = strsep(&rest, "<"));) {
        const char *element = strsep(&item, ">"), *band = ts_text_after(element, " sample=\"");
        bool is_factor = strstr(element, " role=\"scale\"");
        if (item && band && (is_factor || strstr(element, " role=\"offset\"")))
            status = ts_gdal_set(name, bands_of(page), strtoll(band, NULL, 10),
                                 is_factor ? TS_GDAL_FACTOR : TS_GDAL_OFFSET, item, packing);
    }
    free(items);
    free(no_data);
    return status;
}

ts_status ts_tiff_read_packing(const ts_input_file *input, TIFF *tiff, const char *notes,
                               const ts_tiff_page *page, ts_packing *packing) {
    char *own = ts_tiff_text(tiff, TIFFTAG_IMAGEDESCRIPTION);
    ts_status status = read_calibration(input->path, *own ? own : notes, page, packing);
    free(own);
    if (!status)
        status = read_gdal_tags(input->path, tiff, page, packing);
    return status ? status : ts_gdal_read_sidecar(input, bands_of(page), packing);
}
