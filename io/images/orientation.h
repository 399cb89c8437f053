/* The orientation tag of TIFF and Exif: how a viewer must turn the stored pixels. */
#pragma once

#include "io/format.h"

/* The tag's value in Exif data, which is laid out as a TIFF file; 1, upright, if it has none. */
int ts_exif_orientation(const uint8_t *exif, int64_t bytes);

/* Takes over the reader of an image, or of a stack whose axis `rows` and the next are those of its
 * images. Returns one of them as a viewer shows them. */
ts_reader *ts_upright_reader(ts_reader *stored, int rows, int orientation);

bool ts_orientation_transposes(int orientation);

/* Changes GDAL's transform of a stored image of that size into that of the upright one. */
void ts_upright_transform(int orientation, int64_t rows, int64_t columns, double transform[6]);
