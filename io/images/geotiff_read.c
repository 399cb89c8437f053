/* Where a TIFF lies on Earth. As in GDAL, FILE.aux.xml overrules the tags, and they a world file.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/cf/axes.h"
#include "io/cf/variable.h"
#include "io/images/crs.h"
#include "io/images/gdal.h"
#include "io/images/orientation.h"
#include "io/images/tiff_description.h"
#include "io/images/xml.h"

static bool is_sound(const double *t) {
    return isfinite(t[0] + t[1] + t[2] + t[3] + t[4] + t[5]) && t[1] * t[5] != t[2] * t[4];
}

static int64_t reals_of(TIFF *tiff, uint32_t tag, const double **reals) {
    const void *values = NULL;
    int64_t count = ts_tiff_values(tiff, tag, TIFF_DOUBLE, &values);
    *reals = values;
    return count;
}

/* For a transform that places the centre of the first pixel. */
static void move_to_corner(double *t) {
    t[0] -= (t[1] + t[2]) / 2;
    t[3] -= (t[4] + t[5]) / 2;
}

static bool transform_of_tags(TIFF *tiff, const json_t *keys, double *t) {
    const double *scale, *tie, *m;
    if (reals_of(tiff, TS_GEO_PIXEL_SCALE_TAG, &scale) >= 2 && scale[0] != 0 && scale[1] != 0 &&
        reals_of(tiff, TS_GEO_TIE_POINTS_TAG, &tie) >= 6) {
        double down = fabs(scale[1]);
        memcpy(
            t,
            (double[]){tie[3] - tie[0] * scale[0], scale[0], 0, tie[4] + tie[1] * down, 0, -down},
            6 * sizeof *t);
    } else if (reals_of(tiff, TS_GEO_TRANSFORMATION_TAG, &m) == 16) {
        memcpy(t, (double[]){m[3], m[0], m[1], m[7], m[4], m[5]}, 6 * sizeof *t);
    } else {
        return false;
    }
    if (ts_geokey_code(keys, TS_KEY_RASTER) == TS_GEO_PIXEL_IS_POINT)
        move_to_corner(t);
    return is_sound(t);
}

/* `order` has the place in the transform of each number. */
static bool parse_transform(const char *text, const int *order, double *t) {
    for (int n = 0; text && n < 6; n++) {
        char *end;
        t[order[n]] = strtod(text, &end);
        text = end == text ? NULL : end + strspn(end, ",");
    }
    return text && is_sound(t);
}

static bool transform_of_world_file(const ts_input_file *input, double *t) {
    static const char *const EXTENSIONS[] = {"tfw", "TFW", "tifw", "wld"};
    const char *dot = strrchr(input->path, '.');
    bool is_found = false;
    for (int e = 0; dot && !is_found && e < TS_LENGTH(EXTENSIONS); e++) {
        char *path = ts_sprintf("%.*s.%s", (int)(dot - input->path), input->path, EXTENSIONS[e]);
        char *text;
        ts_gdal_load(input, path, &text);
        is_found = parse_transform(text, (int[]){1, 4, 2, 5, 0, 3}, t);
        free(text);
        free(path);
    }
    if (is_found)
        move_to_corner(t);
    return is_found;
}

/* Says whether it has a transform. */
static bool read_sidecar(const ts_input_file *input, json_t *attributes, double *t) {
    char *path = ts_sprintf("%s.aux.xml", input->path), *text;
    ts_gdal_load(input, path, &text);
    const char *system = text ? ts_text_after(text, "<SRS") : NULL;
    char *wkt = system && strchr(system, '>') ? ts_xml_text(strchr(system, '>') + 1, "<") : NULL;
    if (wkt && strchr(wkt, '[')) {
        json_object_clear(attributes);
        ts_crs_set_wkt(attributes, wkt);
    }
    bool has_transform = text && parse_transform(ts_text_after(text, "<GeoTransform>"),
                                                 (int[]){0, 1, 2, 3, 4, 5}, t);
    free(wkt);
    free(text);
    free(path);
    return has_transform;
}

/* The system is that of the points, and no other program must take it for that of the axes. */
static bool read_control_points(TIFF *tiff, json_t *attributes, double *t) {
    const double *reals;
    int64_t count = reals_of(tiff, TS_GEO_TIE_POINTS_TAG, &reals) / 6 * 6;
    if (count == 0)
        return false;
    json_t *points = json_array();
    for (int64_t n = 0; n < count; n++)
        json_array_append_new(points, ts_json_real(reals[n]));
    json_object_set_new(attributes, TS_TIE_POINTS, points);
    static const char *const STATEMENTS[] = {"crs_wkt", "spatial_ref", "srid", "grid_mapping_name"};
    for (int s = 0; s < TS_LENGTH(STATEMENTS); s++)
        json_object_del(attributes, STATEMENTS[s]);
    memcpy(t, (double[]){0, 1, 0, 0, 0, 1}, 6 * sizeof *t);
    return true;
}

/* NULL if it is not known. */
static char *unit_of(const json_t *attributes, bool is_x) {
    static const char *const LINEAR[] = {"m", "ft", "US_survey_foot"};
    json_t *keys = ts_crs_keys(attributes, false, 1);
    int linear = ts_geokey_code(keys, TS_KEY_LINEAR_UNIT);
    int angular = ts_geokey_code(keys, TS_KEY_ANGULAR_UNIT);
    const char *unit = NULL;
    if (json_object_get(attributes, TS_TIE_POINTS))
        unit = "pixel";
    else if (ts_geokey_code(keys, TS_KEY_MODEL) == TS_GEO_GEOGRAPHIC)
        unit = angular && angular != TS_GEO_DEGREE ? NULL : is_x ? "degrees_east" : "degrees_north";
    else if (linear >= TS_GEO_METRE && linear <= TS_GEO_US_FOOT)
        unit = LINEAR[linear - TS_GEO_METRE];
    json_decref(keys);
    return unit ? ts_sprintf("%s", unit) : NULL;
}

bool ts_geotiff_read(const ts_tiff_source *source) {
    ts_description *description = source->input->description;
    json_t *keys = ts_geokeys_read(source->tiff);
    if (!ts_geokey(keys, TS_KEY_MODEL) && ts_geokey(keys, TS_KEY_PROJECTED))
        ts_geokey_set_code(keys, TS_KEY_MODEL, TS_GEO_PROJECTED);
    else if (!ts_geokey(keys, TS_KEY_MODEL) && ts_geokey(keys, TS_KEY_GEOGRAPHIC))
        ts_geokey_set_code(keys, TS_KEY_MODEL, TS_GEO_GEOGRAPHIC);
    json_t *attributes = ts_crs_attributes(keys);
    double t[6];
    bool is_map = (source->is_first && read_sidecar(source->input, attributes, t)) ||
                  transform_of_tags(source->tiff, keys, t) ||
                  (source->is_first && transform_of_world_file(source->input, t)) ||
                  read_control_points(source->tiff, attributes, t);
    json_decref(keys);
    if (!is_map) {
        json_decref(attributes);
        return false;
    }
    ts_upright_transform(source->image.orientation, source->image.rows, source->image.columns, t);
    ts_axis *grids = description->axes + source->axes.rows;
    ts_cf_from_transform(t, &grids[0], &grids[1]);
    for (int axis = 0; axis < 2; axis++)
        grids[axis].unit = unit_of(attributes, axis == 1);
    ts_description_add(description, (ts_coordinate){.name = ts_sprintf("spatial_ref"),
                                                    .dtype = TS_I32,
                                                    .attributes = attributes});
    return true;
}
