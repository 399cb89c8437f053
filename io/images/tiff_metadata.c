/* What GDAL, ImageJ, tifffile and microscopes add to a page that bears on its numbers. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/images/gdal.h"
#include "io/images/tiff_library.h"

enum {
    METAMORPH_PLANES = 33629, /* has a value for each plane */
    ZEISS_LSM_INFO = 34412,
};

bool ts_tiff_holds_measurements(TIFF *tiff) {
    static const uint32_t tags[] = {
        TS_GEO_PIXEL_SCALE_TAG, TS_GEO_TIE_POINTS_TAG, TS_GEO_TRANSFORMATION_TAG, TS_GEO_KEYS_TAG,
        TS_GDAL_METADATA_TAG,   TS_GDAL_NODATA_TAG,    METAMORPH_PLANES,          ZEISS_LSM_INFO};
    char *description = ts_tiff_text(tiff, TIFFTAG_IMAGEDESCRIPTION);
    char *software = ts_tiff_text(tiff, TIFFTAG_SOFTWARE);
    bool found = ts_text_starts(description, "ImageJ=") || strstr(description, "<OME") ||
                 ts_text_starts(description, "{\"shape\"") || ts_text_starts(software, "tifffile");
    const void *values;
    for (int t = 0; t < TS_LENGTH(tags); t++)
        found |= ts_tiff_values(tiff, tags[t], TIFF_ANY, &values) > 0;
    free(software);
    free(description);
    return found;
}

/* tifffile gives the array's shape, as {"shape": [5, 2, 2]} or formerly as shape=(5,2,2). */
static double elements_described(const char *description) {
    const char *at = ts_text_starts(description, "shape=(") ? ts_text_after(description, "(")
                     : *description == '{' ? ts_text_after(description, "\"shape\": [")
                                           : NULL;
    double elements = 1;
    for (char *end; at && *at >= '0' && *at <= '9'; at = end + strspn(end, ", "))
        elements *= strtod(at, &end);
    return elements;
}

int64_t ts_tiff_count_planes(TIFF *tiff) {
    uint32_t rows = 1, columns = 1;
    uint16_t samples = 1;
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &rows);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &columns);
    TIFFGetField(tiff, TIFFTAG_SAMPLESPERPIXEL, &samples);
    char *description = ts_tiff_text(tiff, TIFFTAG_IMAGEDESCRIPTION);
    double planes = elements_described(description) / ((double)rows * columns * samples);
    double images = ts_imagej_setting(description, "\nimages=", 1);
    /* Some writers count the colours of one RGB image as images. */
    bool are_colours =
        images == samples && ts_imagej_setting(description, "\nchannels=", 1) == images;
    free(description);
    const void *values;
    planes = fmax(planes, (double)ts_tiff_values(tiff, METAMORPH_PLANES, TIFF_ANY, &values));
    return (int64_t)fmin(fmax(fmax(planes, are_colours ? 1 : images), 1), INT32_MAX);
}

/* ImageJ calibrates images of 8 and 16 bits. That is also how it stores signed ones. */
static ts_status read_calibration(const char *name, TIFF *tiff, const ts_tiff_page *page,
                                  ts_packing *packing) {
    enum { STRAIGHT_LINE = 0, NONE = 20 };
    char *description = ts_tiff_text(tiff, TIFFTAG_IMAGEDESCRIPTION);
    double function = ts_imagej_setting(description, "\ncf=", NONE);
    ts_linear_scale line = {ts_imagej_setting(description, "\nc1=", NAN),
                            ts_imagej_setting(description, "\nc0=", NAN)};
    free(description);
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

ts_status ts_tiff_read_packing(const ts_input_file *input, TIFF *tiff, const ts_tiff_page *page,
                               ts_packing *packing) {
    ts_status status = read_calibration(input->path, tiff, page, packing);
    if (!status)
        status = read_gdal_tags(input->path, tiff, page, packing);
    return status ? status : ts_gdal_read_sidecar(input, bands_of(page), packing);
}
