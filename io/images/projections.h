/* Coordinate systems that are spelled out by their parameters, in place of an EPSG code. */
#pragma once

#include "io/images/geokeys.h"

/* The well-known text of what the keys define, for the caller to free. It is NULL if their method,
 * datum or unit is not one of those that are known here. */
char *ts_projection_wkt(const json_t *keys);

/* Adds the keys for the attributes of a CF grid mapping, and says whether its method is known.
 * `metres` is the unit of its false easting and northing. */
bool ts_projection_keys(const json_t *attributes, double metres, json_t *keys);
