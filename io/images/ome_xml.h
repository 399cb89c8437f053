/* OME-TIFF's ImageDescription: XML with an element Pixels for each image, whose elements TiffData
 * say which page of which file holds each plane. */
#pragma once

#include "io/images/tiff_axes.h"

bool ts_ome_xml_is(const char *notes);

/* The pages of a file's main list. */
typedef struct {
    int64_t count;
    const bool *is_plane; /* false for a reduced copy or a mask */
} ts_ome_pages;

/* Finds the one image that has planes in the file, and refuses the file unless that image is whole
 * and has all its planes. Sets the page of each plane in `order`, which has room for all pages. A
 * file with one plane of an image that spans several files is that plane. */
ts_status ts_ome_xml_stacking(const char *name, const char *notes, ts_tiff_plane plane,
                              ts_ome_pages pages, ts_tiff_stacking *stacking, int64_t *order);

/* The step along an axis of "tzyx", on which all images of that size agree; else 0. With a step,
 * the caller frees `*unit`. */
double ts_ome_xml_step(const char *notes, const ts_image *image, char letter, char **unit);

/* A new array of strings, which is empty for other notes. */
json_t *ts_ome_xml_channel_names(const char *notes);

/* OME has t, z and c in any order before y and x, and no integers of 64 bits. */
bool ts_ome_xml_holds(const ts_tiff_axes *axes, ts_dtype dtype);

/* As ts_imagej_compose. The names may be NULL. */
char *ts_ome_xml_compose(const ts_tiff_axes *axes, const ts_axis *grids,
                         const json_t *channel_names, ts_dtype dtype);
