/* The coordinate system of a map, between GeoTIFF's keys and the attributes of its projection. */
#pragma once

#include "io/images/geokeys.h"

/* Attributes that hold the keys themselves, and the system as other programs read it: as
 * well-known text where that can be had, else as an EPSG code in `srid`. */
json_t *ts_crs_attributes(const json_t *keys);

/* Sets the attributes that hold well-known text. */
void ts_crs_set_wkt(json_t *attributes, const char *wkt);

/* The keys for the attributes, which may be NULL, of a map whose axes `are_angles` or have a unit
 * of so many `metres`. They lack TS_KEY_MODEL if the system is not known. */
json_t *ts_crs_keys(const json_t *attributes, bool are_angles, double metres);

/* Whether the attributes try to state a system. */
bool ts_crs_is_stated(const json_t *attributes);

/* Whether two systems are known to differ, by their EPSG codes or by a parameter that both give. */
bool ts_crs_differ(const json_t *a, const json_t *b);
