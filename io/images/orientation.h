/* The orientation tag of TIFF and Exif: how a viewer must turn the stored pixels. */
#pragma once

#include "io/format.h"

/* The tag's value in Exif data, which is laid out as a TIFF file; 1, upright, if it has none. */
int ts_exif_orientation(const uint8_t *exif, int64_t bytes);

/* Takes over the reader of an image, and returns one of the image as a viewer shows it. */
ts_reader *ts_upright_reader(ts_reader *stored, int orientation);

bool ts_orientation_transposes(int orientation);

/* Changes GDAL's transform of a stored image of that size into that of the upright one. */
void ts_upright_transform(int orientation, int64_t rows, int64_t columns, double transform[6]);
