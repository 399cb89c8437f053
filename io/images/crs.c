#include "io/images/crs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/text.h"
#include "io/cf/variable.h"
#include "io/images/projections.h"

static const char OWN_KEYS[] = "geotiff_keys";

/* GDAL and ArcGIS keep a system that has no keys in a citation, and read only so much of it. */
static const char CITED[] = "ESRI PE String = ";
enum { LONGEST_CITED = 2300 };

/* "" if they have none. */
static const char *text_of(const json_t *attributes) {
    static const char *const NAMES[] = {"spatial_ref", "crs_wkt", "srid", "epsg_code"};
    for (int n = 0; n < TS_LENGTH(NAMES); n++)
        if (*ts_cf_text(attributes, NAMES[n]))
            return ts_cf_text(attributes, NAMES[n]);
    return "";
}

void ts_crs_set_wkt(json_t *attributes, const char *wkt) {
    json_object_set_new(attributes, "crs_wkt", ts_cf_string(wkt, (int64_t)strlen(wkt)));
    json_object_set(attributes, "spatial_ref", json_object_get(attributes, "crs_wkt"));
    json_object_del(attributes, "srid");
}

json_t *ts_crs_attributes(const json_t *keys) {
    json_t *attributes = json_object();
    bool is_geographic = ts_geokey_code(keys, TS_KEY_MODEL) == TS_GEO_GEOGRAPHIC;
    int code = ts_geokey_code(keys, is_geographic ? TS_KEY_GEOGRAPHIC : TS_KEY_PROJECTED);
    const char *citation = json_string_value(ts_geokey(keys, TS_KEY_PROJECTED_CITATION));
    const char *cited = citation ? ts_text_after(citation, CITED) : NULL;
    bool has_code = code > 0 && code < TS_GEO_USER_DEFINED;
    char *wkt = ts_projection_wkt(keys), *dumped = json_dumps(keys, JSON_COMPACT);
    if (is_geographic)
        json_object_set_new(attributes, "grid_mapping_name", json_string("latitude_longitude"));
    if (wkt || (cited && !has_code))
        ts_crs_set_wkt(attributes, wkt ? wkt : cited);
    else if (has_code)
        json_object_set_new(attributes, "srid", json_sprintf("EPSG:%d", code));
    if (json_object_size(keys) > 0)
        json_object_set_new(attributes, OWN_KEYS, json_string(dumped));
    free(dumped);
    free(wkt);
    return attributes;
}

/* NULL unless the attributes have keys, and still say what those do. */
static json_t *own_keys(const json_t *attributes) {
    json_t *keys = json_loads(ts_cf_text(attributes, OWN_KEYS), 0, NULL);
    json_t *derived = ts_crs_attributes(keys);
    bool agree = json_is_object(keys) &&
                 (!*text_of(attributes) || strcmp(text_of(derived), text_of(attributes)) == 0);
    json_decref(derived);
    if (agree)
        return keys;
    json_decref(keys);
    return NULL;
}

/* The code of the whole system, and not that of one of its parts; 0 if it has none. */
static long code_of(const char *text) {
    const char *found = strchr(text, '[') ? NULL : strcasestr(text, "EPSG:");
    int depth = 0;
    bool is_quoted = false;
    for (const char *at = text; *at && !found; at++) {
        is_quoted ^= *at == '"';
        if (is_quoted)
            continue;
        depth += (*at == '[') - (*at == ']');
        if (depth == 1 &&
            (ts_text_starts(at, "AUTHORITY[\"EPSG\"") || ts_text_starts(at, "ID[\"EPSG\"")))
            found = at;
    }
    return found ? strtol(found + strcspn(found, "0123456789"), NULL, 10) : 0;
}

static bool set_code(const char *text, bool are_angles, json_t *keys) {
    long code = code_of(text);
    bool is_wkt = strchr(text, '[');
    bool is_geographic = is_wkt ? ts_text_starts(text, "GEOG") : are_angles || code == TS_GEO_WGS84;
    if (code <= 0 || code >= TS_GEO_USER_DEFINED ||
        (is_wkt && !is_geographic && !ts_text_starts(text, "PROJ")))
        return false;
    ts_geokey_set_code(keys, TS_KEY_MODEL, is_geographic ? TS_GEO_GEOGRAPHIC : TS_GEO_PROJECTED);
    ts_geokey_set_code(keys, is_geographic ? TS_KEY_GEOGRAPHIC : TS_KEY_PROJECTED, (int)code);
    return true;
}

static bool cite(const char *text, json_t *keys) {
    if (!strchr(text, '[') || strchr(text, '|') || strlen(text) > LONGEST_CITED)
        return false;
    ts_geokey_set_code(keys, TS_KEY_MODEL, TS_GEO_USER_DEFINED);
    ts_geokey_set(keys, TS_KEY_PROJECTED_CITATION, json_sprintf("%s%s", CITED, text));
    return true;
}

bool ts_crs_is_stated(const json_t *attributes) {
    return *text_of(attributes) || *ts_cf_text(attributes, "grid_mapping_name");
}

json_t *ts_crs_keys(const json_t *attributes, bool are_angles, double metres) {
    json_t *keys = own_keys(attributes);
    if (keys)
        return keys;
    keys = json_object();
    const char *text =
        ts_crs_is_stated(attributes) || !are_angles ? text_of(attributes) : "EPSG:4326";
    if (set_code(text, are_angles, keys) || cite(text, keys) ||
        ts_projection_keys(attributes, metres, keys))
        ts_geokey_set_code(keys, TS_KEY_RASTER, TS_GEO_PIXEL_IS_AREA);
    return keys;
}

bool ts_crs_differ(const json_t *a, const json_t *b) {
    long code = code_of(text_of(a)), other_code = code_of(text_of(b));
    if (code > 0 && other_code > 0)
        return code != other_code;
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)a, name, value) {
        const json_t *other = json_object_get(b, name);
        double x = json_number_value(value), y = json_number_value(other);
        if (json_is_number(value) && json_is_number(other)
                ? fabs(x - y) > 1e-6 * fabs(x)
                : other && strcmp(name, "grid_mapping_name") == 0 && !json_equal(value, other))
            return true;
    }
    return false;
}
