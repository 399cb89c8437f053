#include "io/images/projections.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "io/cf/variable.h"

enum { PARALLEL, SECOND_PARALLEL, LATITUDE, LONGITUDE, SCALE, EASTING, NORTHING, PARAMETERS };

/* GeoTIFF and CF each have several names for a parameter. Readers take GeoTIFF's first for any
 * method. */
static const struct {
    const char *letter, *wkt, *wkt_of_centre;
    int keys[5];
    const char *cf[4];
} PARAMETER[PARAMETERS] = {
    {"1", "standard_parallel_1", NULL, {3078}, {"standard_parallel"}},
    {"2", "standard_parallel_2", NULL, {3079}, {"standard_parallel"}},
    {"y",
     "latitude_of_origin",
     "latitude_of_center",
     {3081, 3085, 3089},
     {"latitude_of_projection_origin"}},
    {"x",
     "central_meridian",
     "longitude_of_center",
     {3080, 3084, 3088, 3095},
     {"straight_vertical_longitude_from_pole", "longitude_of_central_meridian",
      "longitude_of_projection_origin"}},
    {"k",
     "scale_factor",
     NULL,
     {3092, 3093},
     {"scale_factor_at_central_meridian", "scale_factor_at_projection_origin"}},
    {"e", "false_easting", NULL, {3082, 3086, 3090}, {"false_easting"}},
    {"n", "false_northing", NULL, {3083, 3087, 3091}, {"false_northing"}},
};

enum { TRANSVERSE_MERCATOR = 1, POLAR_STEREOGRAPHIC = 15 };

/* One that has a standard parallel applies only where that is given. A "c" says that its origin is
 * called its centre. */
typedef struct {
    int code;
    const char *parameters, *wkt, *cf;
} method;

static const method METHODS[] = {
    {TRANSVERSE_MERCATOR, "yxken", "Transverse_Mercator", "transverse_mercator"},
    {7, "1xen", "Mercator_2SP", "mercator"},
    {7, "yxken", "Mercator_1SP", "mercator"},
    {8, "12yxen", "Lambert_Conformal_Conic_2SP", "lambert_conformal_conic"},
    {9, "yxken", "Lambert_Conformal_Conic_1SP", NULL},
    {10, "cyxen", "Lambert_Azimuthal_Equal_Area", "lambert_azimuthal_equal_area"},
    {11, "c12yxen", "Albers_Conic_Equal_Area", "albers_conical_equal_area"},
    {12, "cyxen", "Azimuthal_Equidistant", "azimuthal_equidistant"},
    {14, "yxken", "Stereographic", "stereographic"},
    {POLAR_STEREOGRAPHIC, "yxken", "Polar_Stereographic", "polar_stereographic"},
    {16, "yxken", "Oblique_Stereographic", NULL},
    {17, "1yxen", "Equirectangular", NULL},
    {21, "yxen", "Orthographic", "orthographic"},
    {24, "cxen", "Sinusoidal", "sinusoidal"},
    {28, "1xen", "Cylindrical_Equal_Area", "lambert_cylindrical_equal_area"},
};

/* The code of a datum is 2000 above that of its geographic system. */
static const struct {
    int code;
    const char *name, *datum, *ellipsoid;
} DATUMS[] = {
    {TS_GEO_WGS84, "WGS 84", "WGS_1984", "\"WGS 84\",6378137,298.257223563"},
    {4269, "NAD83", "North_American_Datum_1983", "\"GRS 1980\",6378137,298.257222101"},
    {4267, "NAD27", "North_American_Datum_1927", "\"Clarke 1866\",6378206.4,294.978698213898"},
    {4258, "ETRS89", "European_Terrestrial_Reference_System_1989",
     "\"GRS 1980\",6378137,298.257222101"},
    {4283, "GDA94", "Geocentric_Datum_of_Australia_1994", "\"GRS 1980\",6378137,298.257222101"},
};

static bool is_code(int code) {
    return code > 0 && code != TS_GEO_USER_DEFINED;
}

static bool put_own_datum(FILE *to, const json_t *keys) {
    double major = ts_geokey_real(keys, TS_KEY_MAJOR_AXIS, 0);
    double minor = ts_geokey_real(keys, TS_KEY_MINOR_AXIS, -1);
    double inverse = ts_geokey_real(keys, TS_KEY_INVERSE_FLATTENING,
                                    minor < major ? major / (major - minor) : 0);
    fprintf(to, "GEOGCS[\"unknown\",DATUM[\"unknown\",SPHEROID[\"unknown\",%s,%s]",
            ts_text_real(major).text, ts_text_real(inverse).text);
    const json_t *shift = ts_geokey(keys, TS_KEY_TO_WGS84);
    for (int s = 0; shift && s < 7; s++)
        fprintf(to, "%s%s%s", s ? "," : ",TOWGS84[",
                ts_text_real(json_number_value(json_array_get(shift, s))).text, s == 6 ? "]" : "");
    return major > 0 && (minor > 0 || ts_geokey(keys, TS_KEY_INVERSE_FLATTENING));
}

static bool put_geographic(FILE *to, const json_t *keys) {
    enum { GREENWICH = 8901 };
    int code = ts_geokey_code(keys, TS_KEY_GEOGRAPHIC), datum = ts_geokey_code(keys, TS_KEY_DATUM);
    int meridian = ts_geokey_code(keys, TS_KEY_MERIDIAN);
    int unit = ts_geokey_code(keys, TS_KEY_ANGULAR_UNIT), d = 0;
    int wanted = is_code(code) ? code : is_code(datum) ? datum - 2000 : 0;
    while (d < TS_LENGTH(DATUMS) && DATUMS[d].code != wanted)
        d++;
    if (d < TS_LENGTH(DATUMS))
        fprintf(to, "GEOGCS[\"%s\",DATUM[\"%s\",SPHEROID[%s]", DATUMS[d].name, DATUMS[d].datum,
                DATUMS[d].ellipsoid);
    else if (wanted || !put_own_datum(to, keys))
        return false;
    double longitude = ts_geokey_real(keys, TS_KEY_MERIDIAN_LONGITUDE, 0);
    fprintf(to, "],PRIMEM[\"%s\",%s],UNIT[\"degree\",0.0174532925199433]",
            longitude == 0 ? "Greenwich" : "unknown", ts_text_real(longitude).text);
    if (is_code(code))
        fprintf(to, ",AXIS[\"Latitude\",NORTH],AXIS[\"Longitude\",EAST],AUTHORITY[\"EPSG\",\"%d\"]",
                code);
    fputc(']', to);
    return (!unit || unit == TS_GEO_DEGREE) && (!is_code(meridian) || meridian == GREENWICH);
}

/* NaN where there is none. */
static void parameters_of_keys(const json_t *keys, double *values) {
    for (int p = 0; p < PARAMETERS; p++) {
        values[p] = NAN;
        for (const int *key = PARAMETER[p].keys; *key && isnan(values[p]); key++)
            values[p] = ts_geokey_real(keys, *key, NAN);
    }
}

static const method *find_method(int code, const char *cf, const double *values) {
    for (const method *one = METHODS; one < METHODS + TS_LENGTH(METHODS); one++)
        if ((cf ? one->cf && strcmp(one->cf, cf) == 0 : one->code == code) &&
            (!strchr(one->parameters, '1') || !isnan(values[PARALLEL])))
            return one;
    return NULL;
}

/* The zones of UTM have the codes 16001 to 16060 in the north, and 100 more in the south. */
static bool is_utm(int projection) {
    return projection / 200 == 80 && projection % 100 >= 1 && projection % 100 <= 60;
}

static bool put_projection(FILE *to, const json_t *keys) {
    int projection = ts_geokey_code(keys, TS_KEY_PROJECTION);
    int unit = ts_geokey_code(keys, TS_KEY_LINEAR_UNIT), code = ts_geokey_code(keys, TS_KEY_METHOD);
    double values[PARAMETERS];
    parameters_of_keys(keys, values);
    if (is_utm(projection) && unit == TS_GEO_METRE) {
        code = TRANSVERSE_MERCATOR;
        memcpy(values,
               (double[]){NAN, NAN, 0, 6 * (projection % 100) - 183, 0.9996, 5e5,
                          projection > 16100 ? 1e7 : 0},
               sizeof values);
    }
    const method *used = find_method(code, NULL, values);
    if (!used || unit < TS_GEO_METRE || unit > TS_GEO_US_FOOT)
        return false;
    fprintf(to, ",PROJECTION[\"%s\"]", used->wkt);
    for (int p = 0; p < PARAMETERS; p++) {
        bool is_centre = strchr(used->parameters, 'c') && PARAMETER[p].wkt_of_centre;
        if (strstr(used->parameters, PARAMETER[p].letter))
            fprintf(to, ",PARAMETER[\"%s\",%s]",
                    is_centre ? PARAMETER[p].wkt_of_centre : PARAMETER[p].wkt,
                    ts_text_real(isnan(values[p]) ? p == SCALE : values[p]).text);
    }
    static const char *const UNITS[] = {"\"metre\",1", "\"foot\",0.3048",
                                        "\"US survey foot\",0.304800609601219"};
    fprintf(to, ",UNIT[%s]", UNITS[unit - TS_GEO_METRE]);
    return true;
}

/* Of the projected systems that have a code, only the zones of UTM on WGS 84 are known: 32601 to
 * 32660, and 100 more in the south. */
static bool put_projected(FILE *to, const json_t *keys) {
    int code = ts_geokey_code(keys, TS_KEY_PROJECTED), projection = code - 32600 + 16000;
    if (!is_code(code)) {
        fputs("PROJCS[\"unknown\",", to);
        return put_geographic(to, keys) && put_projection(to, keys) && fputc(']', to);
    }
    if (!is_utm(projection))
        return false;
    json_t *zone = json_object();
    ts_geokey_set_code(zone, TS_KEY_GEOGRAPHIC, TS_GEO_WGS84);
    ts_geokey_set_code(zone, TS_KEY_PROJECTION, projection);
    ts_geokey_set_code(zone, TS_KEY_LINEAR_UNIT, TS_GEO_METRE);
    fprintf(to, "PROJCS[\"WGS 84 / UTM zone %d%c\",", code % 100, code > 32700 ? 'S' : 'N');
    put_geographic(to, zone);
    put_projection(to, zone);
    fprintf(to, ",AXIS[\"Easting\",EAST],AXIS[\"Northing\",NORTH],AUTHORITY[\"EPSG\",\"%d\"]]",
            code);
    json_decref(zone);
    return true;
}

char *ts_projection_wkt(const json_t *keys) {
    int model = ts_geokey_code(keys, TS_KEY_MODEL);
    char *text = NULL;
    size_t length;
    FILE *to = open_memstream(&text, &length);
    bool is_known =
        to && (model == TS_GEO_PROJECTED ? put_projected(to, keys)
                                         : model == TS_GEO_GEOGRAPHIC && put_geographic(to, keys));
    if (to && fclose(to) == 0 && is_known)
        return text;
    free(text);
    return NULL;
}

/* The last stands for a second that is not given. NaN if there is none. */
static double cf_number(const json_t *attributes, const char *name, int index) {
    long double numbers[2];
    int count = ts_cf_numbers(json_object_get(attributes, name), numbers, 2);
    return count > 0 ? (double)numbers[ts_min(index, count - 1)] : NAN;
}

/* WGS 84 stands in where the Earth has no size, as in GDAL. */
static void set_earth(const json_t *attributes, json_t *keys) {
    double major = cf_number(attributes, "semi_major_axis", 0);
    double minor = cf_number(attributes, "semi_minor_axis", 0);
    double inverse = cf_number(attributes, "inverse_flattening", 0);
    double meridian = cf_number(attributes, "longitude_of_prime_meridian", 0);
    major = isnan(major) ? cf_number(attributes, "earth_radius", 0) : major;
    bool is_wgs84 = isnan(major) || (major == 6378137 && fabs(inverse - 298.257223563) < 1e-8);
    ts_geokey_set_code(keys, TS_KEY_ANGULAR_UNIT, TS_GEO_DEGREE);
    if (is_wgs84 && !(fabs(meridian) > 0)) {
        ts_geokey_set_code(keys, TS_KEY_GEOGRAPHIC, TS_GEO_WGS84);
        return;
    }
    ts_geokey_set_code(keys, TS_KEY_GEOGRAPHIC, TS_GEO_USER_DEFINED);
    ts_geokey_set_code(keys, TS_KEY_DATUM, TS_GEO_USER_DEFINED);
    ts_geokey_set_code(keys, TS_KEY_ELLIPSOID, TS_GEO_USER_DEFINED);
    ts_geokey_set_real(keys, TS_KEY_MERIDIAN_LONGITUDE, meridian);
    ts_geokey_set_real(keys, TS_KEY_MAJOR_AXIS, is_wgs84 ? 6378137 : major);
    if (is_wgs84 || inverse > 0)
        ts_geokey_set_real(keys, TS_KEY_INVERSE_FLATTENING, is_wgs84 ? 298.257223563 : inverse);
    else
        ts_geokey_set_real(keys, TS_KEY_MINOR_AXIS, isnan(minor) ? major : minor);
}

bool ts_projection_keys(const json_t *attributes, double metres, json_t *keys) {
    const char *name = ts_cf_text(attributes, "grid_mapping_name");
    double values[PARAMETERS];
    for (int p = 0; p < PARAMETERS; p++) {
        values[p] = NAN;
        for (const char *const *known = PARAMETER[p].cf; *known && isnan(values[p]); known++)
            values[p] = cf_number(attributes, *known, p == SECOND_PARALLEL);
    }
    const method *used = find_method(0, name, values);
    if (!used && strcmp(name, "latitude_longitude") != 0)
        return false;
    set_earth(attributes, keys);
    ts_geokey_set_code(keys, TS_KEY_MODEL, used ? TS_GEO_PROJECTED : TS_GEO_GEOGRAPHIC);
    if (!used)
        return true;
    if (used->code == POLAR_STEREOGRAPHIC && !isnan(values[PARALLEL]))
        values[LATITUDE] = values[PARALLEL];
    ts_geokey_set_code(keys, TS_KEY_PROJECTED, TS_GEO_USER_DEFINED);
    ts_geokey_set_code(keys, TS_KEY_PROJECTION, TS_GEO_USER_DEFINED);
    ts_geokey_set_code(keys, TS_KEY_METHOD, used->code);
    ts_geokey_set_code(keys, TS_KEY_LINEAR_UNIT, TS_GEO_METRE);
    for (int p = 0; p < PARAMETERS; p++)
        if (strstr(used->parameters, PARAMETER[p].letter))
            ts_geokey_set_real(keys, PARAMETER[p].keys[0],
                               isnan(values[p]) ? p == SCALE
                                                : values[p] * (p >= EASTING ? metres : 1));
    return true;
}
