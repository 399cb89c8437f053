/* GeoTIFF's keys, which say what the coordinates of a map are. They are held as a JSON object from
 * a key's number to an integer, a string or an array of reals. */
#pragma once

#include "core/json.h"
#include "io/images/tiff_tags.h"

enum {
    TS_KEY_MODEL = 1024, /* 1 if projected, 2 if geographic */
    TS_KEY_RASTER = 1025,
    TS_KEY_CITATION = 1026,
    TS_KEY_GEOGRAPHIC = 2048,
    TS_KEY_GEOGRAPHIC_CITATION = 2049,
    TS_KEY_DATUM = 2050,
    TS_KEY_MERIDIAN = 2051,
    TS_KEY_ANGULAR_UNIT = 2054,
    TS_KEY_ELLIPSOID = 2056,
    TS_KEY_MAJOR_AXIS = 2057,
    TS_KEY_MINOR_AXIS = 2058,
    TS_KEY_INVERSE_FLATTENING = 2059,
    TS_KEY_MERIDIAN_LONGITUDE = 2061,
    TS_KEY_TO_WGS84 = 2062,
    TS_KEY_PROJECTED = 3072,
    TS_KEY_PROJECTED_CITATION = 3073,
    TS_KEY_PROJECTION = 3074,
    TS_KEY_METHOD = 3075,
    TS_KEY_LINEAR_UNIT = 3076,
};

/* Values of keys. Most others are EPSG's codes. */
enum {
    TS_GEO_PROJECTED = 1,
    TS_GEO_GEOGRAPHIC = 2,
    TS_GEO_PIXEL_IS_AREA = 1,
    TS_GEO_PIXEL_IS_POINT = 2,
    TS_GEO_WGS84 = 4326,
    TS_GEO_METRE = 9001,
    TS_GEO_FOOT = 9002,
    TS_GEO_US_FOOT = 9003,
    TS_GEO_DEGREE = 9102,
    TS_GEO_USER_DEFINED = 32767,
};

/* NULL, 0 and `absent` if there is no such key. */
json_t *ts_geokey(const json_t *keys, int key);
int ts_geokey_code(const json_t *keys, int key);
double ts_geokey_real(const json_t *keys, int key, double absent);

/* The first takes over the value. */
void ts_geokey_set(json_t *keys, int key, json_t *value);
void ts_geokey_set_code(json_t *keys, int key, int code);
void ts_geokey_set_real(json_t *keys, int key, double value);

/* Damaged keys are left out, in both. */
json_t *ts_geokeys_read(TIFF *tiff);
void ts_geokeys_write(const json_t *keys, ts_tiff_tags *tags);
