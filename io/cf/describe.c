/* From the variables of a group to the description of one of them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "core/text.h"
#include "io/cf/axes.h"
#include "io/cf/group.h"
#include "runtime/log.h"

enum {
    MOST_BYTES = 256 << 20, /* of all coordinates together */
    BYTES_PER_LABEL = 64,
    MOST_VERTICES = 256, /* of a cell */
    MOST_COORDINATES = 256,
};

typedef struct {
    ts_cf_group *group;
    const ts_cf_variable *array;
    const char *path;
    ts_description *description;
    double bytes_left;
} describing;

/* NetCDF reserves the names that start with an underscore for libraries. */
static bool is_about_storage(const char *name, const json_t *value, bool is_scaled) {
    static const char LINKS[] = "coordinates|grid_mapping|bounds|climatology|cell_measures|"
                                "ancillary_variables|formula_terms|geometry|external_variables";
    if (strcmp(name, "Offset") == 0)
        return is_scaled;
    if (strcmp(name, "dtype") == 0) /* xarray would turn any result into booleans */
        return json_is_string(value) && strcmp(json_string_value(value), "bool") == 0;
    return *name == '_' || ts_text_starts(name, "tessera_") || ts_cf_is_packing(name) ||
           strcmp(name, "rhdf5-NA.OK") == 0 || ts_choice_position(name, LINKS) >= 0;
}

void ts_cf_copy_attributes(json_t *from, bool is_scaled, json_t *to) {
    const char *name;
    json_t *value;
    json_object_foreach(from, name, value) {
        if (!json_is_null(value) && !is_about_storage(name, value, is_scaled))
            json_object_set_new(to, name, json_deep_copy(value));
    }
}

static json_t *attributes_of(const ts_cf_variable *variable) {
    json_t *attributes = json_object();
    ts_cf_copy_attributes(variable->attributes, ts_cf_is_scaled(variable), attributes);
    return attributes;
}

static bool is_same(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

/* Finds the array's axis for each of the variable's. Without names, it needs the array's shape. */
static bool place(const describing *self, const ts_cf_variable *variable, int *along) {
    unsigned used = 0;
    bool is_alike = ts_shape_equal(&variable->shape, &self->array->shape);
    for (int own = 0; own < variable->shape.axes; own++) {
        bool is_placed = is_alike && !variable->dimensions[own];
        int axis = is_placed ? own : 0;
        while (!is_placed && axis < self->array->shape.axes &&
               !is_same(variable->dimensions[own], self->array->dimensions[axis]))
            axis++;
        if (axis == self->array->shape.axes || used >> axis & 1)
            return false;
        used |= 1U << axis;
        along[own] = axis;
    }
    return true;
}

static bool add(describing *self, const ts_cf_variable *variable, const char *name,
                const int *along) {
    ts_coordinate coordinate = {.shape = variable->shape};
    double bytes =
        variable->is_text ? BYTES_PER_LABEL : ts_max(variable->encoding.size, sizeof(float));
    for (int own = 0; own < variable->shape.axes; own++) {
        int64_t size = variable->shape.size[own];
        coordinate.along[own] = along[own];
        bytes *= (double)size;
        if (along[own] == TS_OWN_AXIS ? size > MOST_VERTICES
                                      : size != self->array->shape.size[along[own]])
            return false;
    }
    if (ts_description_find(self->description, name) ||
        self->description->coordinate_count >= MOST_COORDINATES)
        return false;
    if (bytes > self->bytes_left) {
        ts_log_warning("%s: the coordinate %s is left out of results, as an array keeps at most %s "
                       "of them",
                       self->path, name, ts_text_bytes(MOST_BYTES).text);
        return false;
    }
    self->bytes_left -= bytes;
    if (!ts_cf_read_coordinate(self->group, variable, &coordinate)) {
        ts_log_warning("%s: the coordinate %s cannot be read, and is left out of results",
                       self->path, name);
        return false;
    }
    coordinate.name = ts_sprintf("%s", name);
    coordinate.attributes = attributes_of(variable);
    ts_description_add(self->description, coordinate);
    return true;
}

/* A dimension that a variable has twice, as a covariance may, gets a number the second time. */
static void add_axis(describing *self, int axis) {
    const char *dimension = self->array->dimensions[axis];
    if (!dimension || !*dimension)
        return;
    char *name = ts_description_axis(self->description, dimension) < 0
                     ? ts_sprintf("%s", dimension)
                     : ts_sprintf("%s_%d", dimension, axis);
    self->description->axes[axis].name = name;
    const ts_cf_variable *index = ts_cf_find(self->group, dimension);
    if (index && index->shape.axes == 1 && is_same(index->dimensions[0], dimension))
        add(self, index, name, &axis);
}

static void add_listed(describing *self) {
    json_t *names = json_object(), *unused;
    ts_cf_note_names(ts_cf_text(self->array->attributes, "coordinates"), names);
    ts_cf_note_names(ts_cf_text(self->group->attributes, "coordinates"), names);
    const char *name;
    json_object_foreach(names, name, unused) {
        const ts_cf_variable *variable = ts_cf_find(self->group, name);
        int along[TS_MAX_AXES];
        if (variable && variable != self->array && place(self, variable, along))
            add(self, variable, variable->name, along);
    }
    json_decref(names);
}

/* Bounds have the axes of their coordinate, and then one for the vertices of a cell. */
static void add_bounds(describing *self, int coordinate, const char *link) {
    ts_description *description = self->description;
    ts_coordinate owner = description->coordinates[coordinate];
    const ts_cf_variable *variable = ts_cf_find(self->group, owner.name);
    const ts_cf_variable *bounds =
        variable ? ts_cf_find(self->group, ts_cf_text(variable->attributes, link)) : NULL;
    int axes = owner.shape.axes;
    if (!bounds || bounds == self->array || bounds->is_text || bounds->shape.axes != axes + 1)
        return;
    for (int own = 0; own < axes; own++)
        if (!is_same(bounds->dimensions[own], variable->dimensions[own]))
            return;
    owner.along[axes] = TS_OWN_AXIS;
    if (!add(self, bounds, bounds->name, owner.along))
        return;
    if (bounds->dimensions[axes])
        ts_description_find(description, bounds->name)->own_axis =
            ts_sprintf("%s", bounds->dimensions[axes]);
    json_object_set_new(owner.attributes, link, json_string(bounds->name));
}

static bool is_projection(const ts_cf_variable *variable) {
    return variable->shape.axes == 0 && (*ts_cf_text(variable->attributes, "grid_mapping_name") ||
                                         *ts_cf_text(variable->attributes, "crs_wkt") ||
                                         *ts_cf_text(variable->attributes, "spatial_ref"));
}

/* Of several, as in "osgb: x y wgs84: lat lon", it is that of the array's own axes. Where the link
 * was lost, as xarray's arithmetic may do, it is still among the coordinates. */
static const ts_cf_variable *find_projection(const describing *self) {
    const char *link = ts_cf_text(self->array->attributes, "grid_mapping"), *name;
    json_t *names = json_object(), *unused;
    ts_cf_note_names(*link ? link : ts_cf_text(self->array->attributes, "coordinates"), names);
    const ts_cf_variable *found = NULL, *latest = NULL;
    json_object_foreach(names, name, unused) {
        const ts_cf_variable *variable = ts_cf_find(self->group, name);
        if (*link && latest && ts_description_axis(self->description, name) >= 0) {
            found = latest;
            break;
        }
        if (variable && variable != self->array && ((*link && !found) || is_projection(variable)))
            latest = variable;
        found = found ? found : latest;
    }
    json_decref(names);
    return found;
}

static bool agrees(const ts_coordinate *index, const ts_axis *grid) {
    for (int64_t i = 0; index && i < index->shape.size[0]; i++) {
        double wanted = grid->origin + (double)i * grid->step;
        if (!index->values || !(fabs(ts_element_real(index->values, index->dtype, i) - wanted) <=
                                1e-3 * fabs(grid->step)))
            return false;
    }
    return true;
}

/* GDAL's attribute stays behind when xarray takes a part of a map, so the coordinates count first.
 */
static void adopt_transform(describing *self, const json_t *attribute) {
    ts_description *description = self->description;
    int y = ts_cf_axis_for(description, self->array->shape.axes, 'y');
    int x = ts_cf_axis_for(description, self->array->shape.axes, 'x');
    long double numbers[6];
    double transform[6];
    if (y < 0 || x < 0 || ts_cf_numbers(attribute, numbers, 6) != 6)
        return;
    for (int n = 0; n < 6; n++) {
        transform[n] = (double)numbers[n];
        if (!isfinite(transform[n]))
            return;
    }
    ts_axis grids[] = {description->axes[y], description->axes[x]};
    ts_cf_from_transform(transform, &grids[0], &grids[1]);
    bool is_rotated = grids[0].skew != 0 || grids[1].skew != 0;
    for (int g = 0; g < 2; g++) {
        const ts_coordinate *index = ts_description_index(description, g ? x : y);
        if (index && (is_rotated || !agrees(index, &grids[g])))
            continue;
        if (index && *ts_cf_text(index->attributes, "units"))
            grids[g].unit = ts_sprintf("%s", ts_cf_text(index->attributes, "units"));
        description->axes[g ? x : y] = grids[g];
    }
}

static void add_projection(describing *self) {
    const ts_cf_variable *variable = find_projection(self);
    if (!variable || ts_description_find(self->description, variable->name))
        return;
    json_t *attributes = attributes_of(variable);
    adopt_transform(self, json_object_get(attributes, "GeoTransform"));
    json_object_del(attributes, "GeoTransform");
    json_t *own = self->description->attributes;
    if (json_equal(json_object_get(own, "crs"), json_object_get(attributes, "srid")))
        json_object_del(own, "crs");
    ts_description_add(self->description, (ts_coordinate){.name = ts_sprintf("%s", variable->name),
                                                          .dtype = TS_I32,
                                                          .attributes = attributes});
}

void ts_cf_describe(ts_cf_group *group, const ts_cf_variable *variable,
                    const ts_input_file *input) {
    ts_description *description = input->description;
    if (!description)
        return;
    describing self = {group, variable, input->path, description, MOST_BYTES};
    if (variable->name && *variable->name)
        description->name = ts_sprintf("%s", variable->name);
    ts_cf_copy_attributes(variable->attributes, ts_cf_is_scaled(variable), description->attributes);
    ts_cf_copy_attributes(group->attributes, false, description->file_attributes);
    if (input->options.as_stored && ts_cf_is_scaled(variable))
        json_object_del(description->attributes, "units");
    for (int axis = 0; axis < variable->shape.axes; axis++)
        add_axis(&self, axis);
    add_projection(&self);
    add_listed(&self);
    for (int c = 0, owners = description->coordinate_count; c < owners; c++) {
        add_bounds(&self, c, "bounds");
        add_bounds(&self, c, "climatology");
    }
}
