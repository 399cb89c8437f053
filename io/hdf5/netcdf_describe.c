/* Gathers the datasets that describe another into a group for io/cf: its dimension scales, and
 * those that its attributes name. The rest of the file, which may be vast, is not listed. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "io/cf/group.h"
#include "io/files/path.h"
#include "io/hdf5/h5_attributes.h"
#include "io/hdf5/netcdf.h"

enum { MOST_VARIABLES = 512, MOST_SCALES = 16 /* of one axis */ };

typedef struct {
    ts_cf_group group; /* the handle of a variable is its path */
    hid_t file;
    const ts_input_file *input;
    json_t *names; /* for the path of each variable or dimension */
    json_t *taken; /* the set of those names */
} survey;

/* It lasts as long as the survey. Datasets of different groups may have one name in the file. */
static const char *name_for(survey *self, const char *path) {
    if (!json_object_get(self->names, path)) {
        json_t *own = ts_cf_string(ts_path_name(path), PATH_MAX), *name = json_incref(own);
        for (int number = 1; json_object_get(self->taken, json_string_value(name)); number++) {
            json_decref(name);
            name = json_sprintf("%s_%d", json_string_value(own), number);
        }
        json_object_set_new(self->taken, json_string_value(name), json_null());
        json_object_set_new_nocheck(self->names, path, name);
        json_decref(own);
    }
    return ts_cf_text(self->names, path);
}

static bool open_numbers(const survey *self, const char *path, ts_reader **reader) {
    ts_input_file input = *self->input;
    input.selector = path;
    input.io = TS_IO_POSIX;
    input.options = (ts_read_options){.as_stored = true};
    return ts_h5_open_alone(&input, reader) == TS_OK;
}

static bool read_numbers(ts_cf_group *group, const ts_cf_variable *variable, void *to) {
    ts_reader *reader;
    if (!open_numbers((survey *)group, variable->handle, &reader))
        return false;
    ts_box whole = ts_box_whole(&variable->shape);
    bool is_read = ts_shape_equal(&reader->shape, &variable->shape) &&
                   reader->encoding.size == variable->encoding.size &&
                   reader->read(reader, &whole, to) == TS_OK;
    reader->close(reader);
    return is_read;
}

/* NetCDF's own strings have a last axis of single characters. */
static json_t *read_labels(ts_cf_group *group, const ts_cf_variable *variable) {
    hid_t dataset = H5Dopen2(((survey *)group)->file, variable->handle, H5P_DEFAULT);
    hid_t space = H5Dget_space(dataset);
    bool joins = H5Sget_simple_extent_ndims(space) > variable->shape.axes;
    json_t *labels = ts_h5_read_strings(dataset, joins ? ts_shape_elements(&variable->shape) : 0);
    ts_h5_release(space);
    ts_h5_release(dataset);
    return labels;
}

static void name_dimensions(survey *self, hid_t dataset, ts_cf_variable *variable) {
    json_t *labels = ts_netcdf_labels(dataset);
    for (int axis = 0; axis < variable->shape.axes; axis++) {
        char *path = ts_netcdf_scale(dataset, axis, 0);
        const char *name =
            path ? name_for(self, path) : json_string_value(json_array_get(labels, axis));
        variable->dimensions[axis] = name && *name ? ts_sprintf("%s", name) : NULL;
        free(path);
    }
    json_decref(labels);
}

static bool is_of_array(const survey *self, const char *dimension) {
    const ts_cf_variable *array = self->group.variables;
    for (int axis = 0; dimension && axis < array->shape.axes; axis++)
        if (array->dimensions[axis] && strcmp(array->dimensions[axis], dimension) == 0)
            return true;
    return false;
}

/* One that cannot be read keeps an encoding of no size. */
static void examine_values(const survey *self, hid_t dataset, ts_cf_variable *variable) {
    hid_t type = H5Dget_type(dataset);
    H5T_class_t kind = H5Tget_class(type);
    int last = variable->shape.axes - 1;
    variable->is_text = kind == H5T_STRING;
    if (variable->is_text && H5Tget_size(type) == 1 && last >= 0 &&
        !is_of_array(self, variable->dimensions[last]))
        variable->shape.axes--;
    ts_h5_release(type);
    ts_reader *reader;
    if ((kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM) &&
        open_numbers(self, variable->handle, &reader)) {
        variable->encoding = reader->encoding;
        reader->close(reader);
    }
}

static bool read_shape(hid_t dataset, ts_shape *shape) {
    hsize_t sizes[H5S_MAX_RANK];
    hid_t space = H5Dget_space(dataset);
    int axes = H5Sget_simple_extent_dims(space, sizes, NULL);
    ts_h5_release(space);
    shape->axes = axes <= TS_MAX_AXES ? axes : -1;
    for (int axis = 0; axis < shape->axes; axis++)
        shape->size[axis] = (int64_t)(sizes[axis] & INT64_MAX);
    return shape->axes >= 0;
}

static void add_variable(survey *self, hid_t dataset, const char *path, const ts_shape *shape) {
    ts_cf_variable variable = {.name = ts_sprintf("%s", name_for(self, path)),
                               .shape = *shape,
                               .handle = ts_sprintf("%s", path)};
    name_dimensions(self, dataset, &variable);
    ts_h5_read_attributes(dataset, NULL, &variable);
    if (self->group.count > 0 || ts_netcdf_is_dimension(dataset))
        examine_values(self, dataset, &variable);
    ts_cf_group_add(&self->group, variable);
}

/* Says whether the path leads to a dataset. */
static bool add_path(survey *self, const char *path) {
    hid_t dataset = H5I_INVALID_HID;
    ts_shape shape;
    bool exists = !ts_h5_open_dataset(self->file, path, self->input, 0, &dataset) && dataset >= 0;
    if (exists && self->group.count < MOST_VARIABLES && !ts_netcdf_is_bare_dimension(dataset) &&
        !ts_cf_find(&self->group, name_for(self, path)) && read_shape(dataset, &shape))
        add_variable(self, dataset, path, &shape);
    ts_h5_release(dataset);
    return exists;
}

/* A name is looked for beside the dataset that gives it, and then in the groups above. */
static void add_named(survey *self, const char *from, const char *name) {
    bool is_found = false;
    for (int end = *name == '/' ? 0 : (int)strlen(from); end >= 0 && !is_found; end--) {
        if (from[end] != '/')
            continue;
        char *path = ts_sprintf("%.*s%s", *name == '/' ? 0 : end + 1, from, name);
        is_found = add_path(self, path);
        free(path);
    }
}

static void add_linked(survey *self, int variable) {
    const ts_cf_variable *one = &self->group.variables[variable];
    const char *from = one->handle, *name;
    json_t *names = json_object(), *unused;
    for (int link = 0; link < TS_LENGTH(ts_cf_links); link++)
        ts_cf_note_names(ts_cf_text(one->attributes, ts_cf_links[link]), names);
    if (variable == 0)
        ts_cf_note_names(ts_cf_text(self->group.attributes, "coordinates"), names);
    int tried = 0;
    json_object_foreach(names, name, unused) {
        if (tried++ < MOST_VARIABLES)
            add_named(self, from, name);
    }
    json_decref(names);
}

/* An axis may have several scales. The first names it, and the others become coordinates. */
static void add_scales(survey *self, hid_t dataset, int axis) {
    char *path;
    for (int s = 0; s < MOST_SCALES && (path = ts_netcdf_scale(dataset, axis, s)); s++) {
        add_path(self, path);
        ts_cf_variable *array = self->group.variables;
        ts_cf_variable *scale = ts_cf_find(&self->group, name_for(self, path));
        if (s > 0 && scale && scale->shape.axes == 1 && !is_of_array(self, scale->name)) {
            free(scale->dimensions[0]);
            scale->dimensions[0] = ts_sprintf("%s", array->dimensions[axis]);
            json_object_set_new(
                array->attributes, "coordinates",
                json_sprintf("%s %s", ts_cf_text(array->attributes, "coordinates"), scale->name));
        }
        free(path);
    }
}

/* Those of the root, and of the dataset's own group. */
static json_t *file_attributes(hid_t file, const char *path) {
    ts_cf_variable holder = {0};
    int lengths[] = {1, (int)(ts_path_name(path) - path)};
    for (int g = 0; g < (lengths[1] > 1 ? 2 : 1); g++) {
        char *name = ts_sprintf("%.*s", lengths[g], path);
        hid_t group = H5Oopen(file, name, H5P_DEFAULT);
        ts_h5_read_attributes(group, NULL, &holder);
        ts_h5_release(group);
        free(name);
    }
    json_decref(holder.singles);
    return holder.attributes;
}

void ts_netcdf_describe(hid_t file, hid_t dataset, const char *path, const ts_shape *shape,
                        const ts_input_file *input) {
    if (!input->description)
        return;
    survey self = {{.attributes = file_attributes(file, path), read_numbers, read_labels},
                   file,
                   input,
                   json_object(),
                   json_object()};
    add_variable(&self, dataset, path, shape);
    for (int axis = 0; axis < shape->axes; axis++)
        add_scales(&self, dataset, axis);
    for (int v = 0; v < self.group.count; v++)
        add_linked(&self, v);
    ts_cf_describe(&self.group, self.group.variables, input);

    const char *name = ts_cf_text(self.group.attributes, TS_H5_VARIABLE);
    if (strcmp(path, "/data") == 0) {
        free(input->description->name);
        input->description->name = *name ? ts_sprintf("%s", name) : NULL;
    }
    for (int v = 0; v < self.group.count; v++)
        free(self.group.variables[v].handle);
    ts_cf_group_free(&self.group);
    json_decref(self.names);
    json_decref(self.taken);
}
