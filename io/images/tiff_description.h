/* What a TIFF's tags say of its array besides the numbers, in both directions. Rank 0. Neither
 * reading nor writing can fail: what is damaged, or has no form in TIFF, is left out. */
#pragma once

#include "io/images/tiff_axes.h"
#include "io/images/tiff_tags.h"

/* A page that is being described, by itself or as the first of a stack. Its axes have their names.
 */
typedef struct {
    const ts_input_file *input;
    TIFF *tiff;
    ts_tiff_axes axes; /* as they are stored */
    ts_image image;    /* with the orientation that is applied */
    const char *notes; /* the ImageDescription of the file's first page */
    bool is_first;     /* the files beside a TIFF describe its first page */
} ts_tiff_source;

/* ---- geotiff_read.c and geotiff_write.c. Both say whether the image is a map. */

bool ts_geotiff_read(const ts_tiff_source *source);
bool ts_geotiff_write(const ts_output_file *file, ts_tiff_tags *tags);

/* The projection's attribute for ground control points, six numbers each, as in GeoTIFF. The grids
 * of the axes then give the pixels' places among theirs. */
#define TS_TIE_POINTS "geotiff_tie_points"

/* ---- pixel_size.c */

void ts_pixel_size_read(const ts_tiff_source *source);
void ts_pixel_size_write(const ts_output_file *file, ts_tiff_tags *tags);

/* The axes of a stack and their steps, as tags for all its pages and for the first alone. */
void ts_stack_notes_write(const ts_output_file *file, const ts_tiff_axes *axes,
                          ts_tiff_tags *of_all, ts_tiff_tags *of_first);

/* ---- gdal_items.c: units, the names of bands and other attributes. */

void ts_gdal_items_read(const ts_tiff_source *source);

/* `bands` is their axis, or -1. */
void ts_gdal_items_write(const ts_output_file *file, int bands, ts_tiff_tags *tags);
