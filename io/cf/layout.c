#include "io/cf/layout.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "core/text.h"
#include "io/cf/axes.h"
#include "io/cf/variable.h"

enum { LONGEST_NAME = 200 };

static const char *const BOUNDS_LINKS[] = {"bounds", "climatology"};

typedef struct {
    ts_cf_layout layout;
    ts_description *description; /* a copy, which gives its values away */
    const char *reserved;
    json_t *taken;    /* the set of the names that are given out */
    json_t *own_axes; /* the dimension for each "name size" of an own axis */
} plan;

/* Lists of names are parted by spaces, so only a dimension may have one. */
static char *legal_name(const char *wanted, bool may_have_spaces) {
    size_t length = strnlen(wanted, LONGEST_NAME);
    while (length > 0 && (wanted[length] & 0xc0) == 0x80)
        length--;
    json_t *valid = ts_cf_string(wanted, (int64_t)length);
    char *name = ts_sprintf("%s", length ? json_string_value(valid) : "_");
    json_decref(valid);
    for (unsigned char *at = (unsigned char *)name; *at; at++) {
        bool is_first = at == (unsigned char *)name;
        bool parts = strchr(" ,:", *at) && (!may_have_spaces || !at[1]);
        if (*at < 0x80 && (is_first ? !isalnum(*at) : iscntrl(*at) || *at == '/' || parts))
            *at = '_';
    }
    return name;
}

static bool is_taken(const plan *self, const char *name) {
    return json_object_get(self->taken, name) ||
           (self->reserved && ts_choice_position(name, self->reserved) >= 0);
}

/* A name like the one that is wanted, which nothing else has. */
static char *claim(plan *self, const char *wanted, bool may_have_spaces) {
    char *base = legal_name(wanted, may_have_spaces), *name = ts_sprintf("%s", base);
    for (int number = 1; is_taken(self, name); number++) {
        free(name);
        name = ts_sprintf("%s_%d", base, number);
    }
    free(base);
    json_object_set_new(self->taken, name, json_null());
    return name;
}

static void set_text(json_t *attributes, const char *name, const char *text) {
    json_object_set_new(attributes, name, ts_cf_string(text, (int64_t)strlen(text)));
}

/* By these attributes GDAL and CDO know the axes of a map. */
static json_t *grid_attributes(const ts_description *description, int axes, int axis) {
    json_t *attributes = json_object();
    const char *unit = description->axes[axis].unit;
    bool is_x = ts_cf_axis_for(description, axes, 'x') == axis;
    bool is_angle = unit && ts_text_starts(unit, "degree");
    if (unit)
        set_text(attributes, "units", unit);
    if (!is_x && ts_cf_axis_for(description, axes, 'y') != axis)
        return attributes;
    set_text(attributes, "axis", is_x ? "X" : "Y");
    if (is_angle)
        set_text(attributes, "standard_name", is_x ? "longitude" : "latitude");
    else if (ts_cf_projection(description))
        set_text(attributes, "standard_name",
                 is_x ? "projection_x_coordinate" : "projection_y_coordinate");
    return attributes;
}

/* The axes of a rotated map have no coordinates of their own, so GDAL's attribute places it. */
static void spell_out_grids(ts_description *description, const ts_shape *shape) {
    int y = ts_cf_axis_for(description, shape->axes, 'y');
    int x = ts_cf_axis_for(description, shape->axes, 'x');
    ts_axis rows, columns;
    bool is_map = y >= 0 && x >= 0 && ts_cf_grid(description, y, &rows) &&
                  ts_cf_grid(description, x, &columns);
    bool is_rotated = is_map && (rows.skew != 0 || columns.skew != 0);
    if (is_rotated && !ts_cf_projection(description))
        ts_description_add(description, (ts_coordinate){.name = ts_sprintf("spatial_ref")});
    if (is_map && ts_cf_projection(description)) {
        double t[6];
        ts_cf_to_transform(&rows, &columns, t);
        json_object_set_new(ts_cf_projection(description)->attributes, "GeoTransform",
                            json_sprintf("%s %s %s %s %s %s", ts_text_real(t[0]).text,
                                         ts_text_real(t[1]).text, ts_text_real(t[2]).text,
                                         ts_text_real(t[3]).text, ts_text_real(t[4]).text,
                                         ts_text_real(t[5]).text));
    }
    for (int axis = 0; axis < shape->axes; axis++) {
        const ts_axis *grid = &description->axes[axis];
        if (grid->step == 0 || grid->skew != 0 || (is_rotated && (axis == y || axis == x)) ||
            ts_description_find(description, grid->name))
            continue;
        double *values = ts_calloc(shape->size[axis], sizeof *values);
        for (int64_t i = 0; i < shape->size[axis]; i++)
            values[i] = grid->origin + (double)i * grid->step;
        ts_description_add(description, (ts_coordinate){.name = ts_sprintf("%s", grid->name),
                                                        .shape = {1, {shape->size[axis]}},
                                                        .along = {axis},
                                                        .dtype = TS_F64,
                                                        .values = values,
                                                        .attributes = grid_attributes(
                                                            description, shape->axes, axis)});
    }
}

static bool fits(const ts_coordinate *coordinate, const ts_shape *shape) {
    for (int own = 0; own < coordinate->shape.axes; own++) {
        int axis = coordinate->along[own];
        if (axis != TS_OWN_AXIS &&
            (axis >= shape->axes || shape->size[axis] != coordinate->shape.size[own]))
            return false;
    }
    return true;
}

static bool is_bounds(const ts_coordinate *coordinate) {
    int axes = coordinate->shape.axes;
    return axes > 0 && coordinate->along[axes - 1] == TS_OWN_AXIS;
}

static char *own_dimension(plan *self, const ts_coordinate *coordinate, int64_t size) {
    const char *wanted = coordinate->own_axis ? coordinate->own_axis : "bnds";
    char *key = ts_sprintf("%s %lld", wanted, (long long)size);
    const char *known = ts_cf_text(self->own_axes, key);
    char *name = *known ? ts_sprintf("%s", known) : claim(self, wanted, true);
    json_object_set_new(self->own_axes, key, json_string(name));
    free(key);
    return name;
}

/* Takes over the name, and the coordinate's values. */
static ts_cf_stored *store(plan *self, ts_coordinate *coordinate, char *name) {
    ts_cf_stored *stored = &self->layout.variables[self->layout.count++];
    *stored = (ts_cf_stored){.shape = coordinate->shape,
                             .dtype = coordinate->dtype,
                             .values = coordinate->values,
                             .labels = json_incref(coordinate->labels),
                             .attributes = json_incref(coordinate->attributes)};
    stored->name = name;
    coordinate->values = NULL;
    if (!stored->values && !stored->labels) {
        stored->dtype = TS_I32;
        stored->values = ts_calloc(1, sizeof(int32_t));
    }
    for (int own = 0; own < stored->shape.axes; own++) {
        int axis = coordinate->along[own];
        stored->dimensions[own] = axis == TS_OWN_AXIS
                                      ? own_dimension(self, coordinate, stored->shape.size[own])
                                      : ts_sprintf("%s", self->layout.variables->dimensions[axis]);
    }
    return stored;
}

static void store_bounds(plan *self, json_t *attributes, int owner_axes) {
    for (int link = 0; link < TS_LENGTH(BOUNDS_LINKS); link++) {
        ts_coordinate *bounds =
            ts_description_find(self->description, ts_cf_text(attributes, BOUNDS_LINKS[link]));
        json_object_del(attributes, BOUNDS_LINKS[link]);
        if (bounds && bounds->values && is_bounds(bounds) && bounds->shape.axes == owner_axes + 1)
            set_text(attributes, BOUNDS_LINKS[link],
                     store(self, bounds, claim(self, bounds->name, false))->name);
    }
}

static void append_word(json_t *attributes, const char *name, const char *word) {
    const char *before = ts_cf_text(attributes, name);
    json_object_set_new(attributes, name, json_sprintf("%s%s%s", before, *before ? " " : "", word));
}

/* Of a projection that has only a code, GDAL reads `srid`, and rioxarray the array's `crs`. */
static void link_projection(json_t *attributes, const json_t *projection, const char *name) {
    set_text(attributes, "grid_mapping", name);
    if (*ts_cf_text(projection, "srid") && !*ts_cf_text(projection, "crs_wkt"))
        set_text(attributes, "crs", ts_cf_text(projection, "srid"));
}

static void store_coordinates(plan *self) {
    ts_description *description = self->description;
    const ts_cf_stored *array = self->layout.variables;
    const ts_coordinate *projection = ts_cf_projection(description);
    for (int c = 0; c < description->coordinate_count; c++) {
        ts_coordinate *one = &description->coordinates[c];
        if (is_bounds(one))
            continue;
        int axis = one->along[0];
        bool is_index = one->shape.axes == 1 && ts_description_index(description, axis) == one;
        char *name =
            is_index ? ts_sprintf("%s", array->dimensions[axis]) : claim(self, one->name, false);
        store(self, one, name);
        if (one == projection)
            link_projection(array->attributes, one->attributes, name);
        if (!is_index)
            append_word(array->attributes, "coordinates", name);
        store_bounds(self, one->attributes, one->shape.axes);
    }
}

/* It yields its name to an axis or a coordinate. */
static char *name_array(plan *self) {
    const ts_description *description = self->description;
    const char *name = description->name;
    bool is_free = name && ts_description_axis(description, name) < 0 &&
                   !ts_description_find(description, name);
    return claim(self, is_free ? name : "data", true);
}

ts_cf_layout ts_cf_lay_out(const ts_output_file *output, const char *name, const char *reserved) {
    const ts_shape *shape = &output->shape;
    ts_description *description =
        output->description ? ts_description_copy(output->description) : ts_description_create();
    for (int c = description->coordinate_count - 1; c >= 0; c--)
        if (!fits(&description->coordinates[c], shape))
            ts_description_remove(description, c);
    bool names_axes = false;
    for (int axis = 0; axis < shape->axes; axis++) {
        names_axes |= description->axes[axis].name != NULL;
        if (!description->axes[axis].name)
            description->axes[axis].name = ts_sprintf("dim_%d", axis);
    }
    spell_out_grids(description, shape);

    plan self = {{1, ts_calloc(1 + description->coordinate_count, sizeof(ts_cf_stored)),
                  json_incref(description->file_attributes), names_axes},
                 description,
                 reserved,
                 json_object(),
                 json_object()};
    ts_cf_stored *array = self.layout.variables;
    *array = (ts_cf_stored){.name = name ? claim(&self, name, true) : name_array(&self),
                            .shape = *shape,
                            .dtype = output->dtype,
                            .attributes = json_incref(description->attributes)};
    for (int axis = 0; axis < shape->axes; axis++)
        array->dimensions[axis] = claim(&self, description->axes[axis].name, true);
    store_coordinates(&self);
    json_decref(self.taken);
    json_decref(self.own_axes);
    ts_description_free(description);
    return self.layout;
}

void ts_cf_layout_free(ts_cf_layout *layout) {
    for (ts_cf_stored *one = layout->variables; one < layout->variables + layout->count; one++) {
        free(one->name);
        for (int axis = 0; axis < one->shape.axes; axis++)
            free(one->dimensions[axis]);
        free(one->values);
        json_decref(one->labels);
        json_decref(one->attributes);
    }
    free(layout->variables);
    json_decref(layout->attributes);
    *layout = (ts_cf_layout){0};
}
