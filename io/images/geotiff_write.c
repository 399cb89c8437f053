/* Places a TIFF on Earth, if its rows and columns are evenly spaced on a map. */
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "core/text.h"
#include "io/cf/axes.h"
#include "io/cf/variable.h"
#include "io/images/crs.h"
#include "io/images/tiff_description.h"
#include "runtime/log.h"

static const char KILOMETRES[] = "km|kilometer|kilometers|kilometre|kilometres";

static const char *unit_of(const ts_description *description, int axis) {
    const ts_coordinate *index = ts_description_index(description, axis);
    const char *unit = description->axes[axis].unit;
    return unit ? unit : ts_cf_text(index ? index->attributes : NULL, "units");
}

/* Degrees about a rotated pole are no latitudes. */
static bool is_latitude(const ts_description *description, int axis) {
    const ts_coordinate *index = ts_description_index(description, axis);
    const char *standard = ts_cf_text(index ? index->attributes : NULL, "standard_name");
    const char *unit = unit_of(description, axis);
    bool is_named = ts_choice_position(description->axes[axis].name, "lat|latitude") >= 0 ||
                    strcmp(standard, "latitude") == 0;
    return strcmp(standard, "grid_latitude") != 0 &&
           (ts_text_starts(unit, "degree") ? is_named || strpbrk(unit, "nN") : is_named && !*unit);
}

/* Lengths below a metre, and those of a grid that came with no projection, are a pixel's size. */
static bool is_map(const ts_description *description, int y) {
    const char *unit = unit_of(description, y);
    bool is_long = !*unit || ts_choice_position(unit, KILOMETRES) >= 0 ||
                   ts_choice_position(unit, "m|meter|meters|metre|metres") >= 0;
    return ts_cf_projection(description) || is_latitude(description, y) ||
           (is_long && description->axes[y].step == 0 && ts_description_index(description, y));
}

/* `shift` is from the corner of a pixel to the point that stands for it. */
static void put_transform(const double *t, double shift, ts_tiff_tags *tags) {
    double x = t[0] + shift * (t[1] + t[2]), y = t[3] + shift * (t[4] + t[5]);
    if (t[2] == 0 && t[4] == 0 && t[1] > 0 && t[5] < 0) {
        ts_tiff_tags_add(tags, TS_GEO_PIXEL_SCALE_TAG, TIFF_DOUBLE, 3, (double[]){t[1], -t[5], 0});
        ts_tiff_tags_add(tags, TS_GEO_TIE_POINTS_TAG, TIFF_DOUBLE, 6, (double[]){0, 0, 0, x, y, 0});
    } else {
        ts_tiff_tags_add(tags, TS_GEO_TRANSFORMATION_TAG, TIFF_DOUBLE, 16,
                         (double[16]){t[1], t[2], 0, x, t[4], t[5], 0, y, [15] = 1});
    }
}

/* The transform leads from the result's pixels to those that the points were given in. */
static void put_control_points(const json_t *given, const double *t, double shift,
                               ts_tiff_tags *tags) {
    int64_t count = (int64_t)json_array_size(given) / 6 * 6;
    double *points = ts_calloc(count, sizeof *points), area = t[1] * t[5] - t[2] * t[4];
    for (int64_t n = 0; n < count; n++)
        points[n] = json_number_value(json_array_get(given, n));
    for (double *point = points; point < points + count; point += 6) {
        double x = point[0] + shift - t[0], y = point[1] + shift - t[3];
        point[0] = (x * t[5] - y * t[2]) / area - shift;
        point[1] = (y * t[1] - x * t[4]) / area - shift;
    }
    if (count > 0)
        ts_tiff_tags_add(tags, TS_GEO_TIE_POINTS_TAG, TIFF_DOUBLE, count, points);
    free(points);
}

/* What one unit of the axes is in those of the system, which has metres unless it says otherwise.
 */
static double factor_for(const char *unit, const json_t *attributes) {
    bool is_stated_in_km = strcasestr(ts_cf_text(attributes, "crs_wkt"), "kilomet") ||
                           strcasestr(ts_cf_text(attributes, "spatial_ref"), "kilomet");
    bool is_km = ts_choice_position(unit, KILOMETRES) >= 0;
    return is_km && ts_crs_is_stated(attributes) && !is_stated_in_km ? 1000 : 1;
}

static void put_place(const ts_output_file *file, int y, double *t, ts_tiff_tags *tags) {
    const ts_coordinate *projection = ts_cf_projection(file->description);
    const json_t *attributes = projection ? projection->attributes : NULL;
    const char *unit = unit_of(file->description, y);
    double factor = factor_for(unit, attributes);
    for (int n = 0; n < 6; n++)
        t[n] *= factor;
    /* A satellite's angles of view are not the lengths that its projection expects. */
    json_t *keys = strstr(unit, "rad")
                       ? json_object()
                       : ts_crs_keys(attributes, is_latitude(file->description, y), factor);
    if (ts_crs_is_stated(attributes) && !ts_geokey(keys, TS_KEY_MODEL))
        ts_log_warning("%s gets its coordinates but not their projection, which has no EPSG code "
                       "and no known form in GeoTIFF; write it as .nc to keep that",
                       file->name);
    double shift = ts_geokey_code(keys, TS_KEY_RASTER) == TS_GEO_PIXEL_IS_POINT ? 0.5 : 0;
    const json_t *points = json_object_get(attributes, TS_TIE_POINTS);
    if (points)
        put_control_points(points, t, shift, tags);
    else
        put_transform(t, shift, tags);
    ts_geokeys_write(keys, tags);
    json_decref(keys);
}

bool ts_geotiff_write(const ts_output_file *file, ts_tiff_tags *tags) {
    const ts_description *description = file->description;
    int y = ts_cf_axis_for(description, file->shape.axes, 'y');
    int x = ts_cf_axis_for(description, file->shape.axes, 'x');
    if (y < 0 || x < 0 || !is_map(description, y))
        return false;
    ts_axis rows, columns;
    if (y + x != 1 || !ts_cf_grid(description, y, &rows) || !ts_cf_grid(description, x, &columns)) {
        if (ts_cf_projection(description) || is_latitude(description, y))
            ts_log_warning("%s gets no place on Earth, because %s and %s are not %s; write it as "
                           ".nc to keep that",
                           file->name, description->axes[y].name, description->axes[x].name,
                           y + x == 1 ? "known to be evenly spaced" : "its first two axes");
        return true;
    }
    double t[6];
    ts_cf_to_transform(&rows, &columns, t);
    if (y == 1)
        memcpy(t, (double[]){t[0], t[2], t[1], t[3], t[5], t[4]}, sizeof t);
    put_place(file, y, t, tags);
    return true;
}
