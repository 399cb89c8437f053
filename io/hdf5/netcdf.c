#include "io/hdf5/netcdf.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "io/cf/axes.h"
#include "io/cf/group.h"
#include "io/files/path.h"
#include "io/hdf5/h5_attributes.h"

bool ts_netcdf_holds(hid_t dataset) {
    char home[PATH_MAX] = "";
    H5Fget_name(dataset, home, sizeof home);
    return H5Aexists_by_name(dataset, "/", "_NCProperties", H5P_DEFAULT) > 0 ||
           (ts_path_has_extension(home, ts_netcdf_format.extensions) &&
            H5Aexists_by_name(dataset, "/", TS_H5_RECORD, H5P_DEFAULT) <= 0);
}

bool ts_netcdf_is_dimension(hid_t object) {
    return ts_h5_attribute_starts(object, "CLASS", "DIMENSION_SCALE");
}

bool ts_netcdf_is_bare_dimension(hid_t dataset) {
    return ts_h5_attribute_starts(dataset, "NAME", TS_NETCDF_BARE);
}

void ts_netcdf_note_helpers(hid_t object, json_t *helpers) {
    for (int link = 0; link < TS_LENGTH(ts_cf_links); link++) {
        char *names = ts_h5_text_attribute(object, ts_cf_links[link]);
        ts_cf_note_names(names, helpers);
        free(names);
    }
}

/* For the caller to release. A coordinate variable is its own dimension. */
static hid_t open_scale(hid_t dataset, int axis, int scale) {
    if (axis == 0 && ts_netcdf_is_dimension(dataset))
        return scale == 0 ? H5Oopen(dataset, ".", H5P_DEFAULT) : H5I_INVALID_HID;
    hvl_t lists[TS_MAX_AXES] = {0};
    hid_t type = H5Tvlen_create(H5T_STD_REF_OBJ), dimension = H5I_INVALID_HID;
    int count = ts_h5_read_attribute(dataset, "DIMENSION_LIST", type, lists, TS_MAX_AXES);
    if (axis < count && lists[axis].len > (size_t)scale)
        dimension =
            H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, (hobj_ref_t *)lists[axis].p + scale);
    for (int list = 0; list < count; list++)
        H5free_memory(lists[list].p);
    ts_h5_release(type);
    return dimension;
}

char *ts_netcdf_scale(hid_t dataset, int axis, int scale) {
    char path[PATH_MAX] = "";
    hid_t opened = open_scale(dataset, axis, scale);
    if (opened >= 0)
        H5Iget_name(opened, path, sizeof path);
    ts_h5_release(opened);
    size_t length = strlen(path);
    if (length > 2 && strcmp(path + length - 2, "/.") == 0)
        path[length - 2] = '\0';
    return *path ? ts_sprintf("%s", path) : NULL;
}

json_t *ts_netcdf_labels(hid_t dataset) {
    static const char LABELS[] = "DIMENSION_LABELS";
    if (!ts_h5_has_attribute(dataset, LABELS))
        return NULL;
    hid_t attribute = H5Aopen(dataset, LABELS, H5P_DEFAULT);
    json_t *labels = ts_h5_read_strings(attribute, 0);
    ts_h5_release(attribute);
    return labels;
}

/* 0 unless the axis can grow. */
static int64_t records_of(hid_t dataset, int axis) {
    hsize_t sizes[H5S_MAX_RANK], limits[H5S_MAX_RANK];
    hid_t space = H5Dget_space(dataset);
    int axes = H5Sget_simple_extent_dims(space, sizes, limits);
    ts_h5_release(space);
    return axis >= 0 && axis < axes && limits[axis] == H5S_UNLIMITED ? (int64_t)sizes[axis] : 0;
}

hid_t ts_netcdf_use_type(void) {
    hid_t type = H5Tcreate(H5T_COMPOUND, sizeof(ts_netcdf_use));
    H5Tinsert(type, "dataset", offsetof(ts_netcdf_use, variable), H5T_STD_REF_OBJ);
    H5Tinsert(type, "dimension", offsetof(ts_netcdf_use, axis), H5T_NATIVE_INT);
    return type;
}

/* The most records that any of its variables has. */
static int64_t length_of(hid_t dimension) {
    static const char USES[] = "REFERENCE_LIST";
    hid_t type = ts_netcdf_use_type();
    int most = ts_h5_attribute_length(dimension, USES);
    ts_netcdf_use *uses = ts_calloc(most, sizeof *uses);
    int count = ts_h5_read_attribute(dimension, USES, type, uses, most);
    int64_t length = records_of(dimension, 0);
    for (int u = 0; u < count; u++) {
        hid_t variable = H5Rdereference2(dimension, H5P_DEFAULT, H5R_OBJECT, &uses[u].variable);
        length = ts_max(length, records_of(variable, uses[u].axis));
        ts_h5_release(variable);
    }
    free(uses);
    ts_h5_release(type);
    return length;
}

void ts_netcdf_add_records(hid_t dataset, ts_shape *shape) {
    for (int axis = 0; axis < shape->axes && ts_netcdf_holds(dataset); axis++) {
        hid_t dimension = open_scale(dataset, axis, 0);
        if (dimension >= 0)
            shape->size[axis] = ts_max(shape->size[axis], length_of(dimension));
        ts_h5_release(dimension);
    }
}

void ts_netcdf_name_axes(hid_t dataset, int axes, char *letters) {
    json_t *labels = ts_netcdf_labels(dataset);
    char *paths[TS_MAX_AXES] = {0}, *names[TS_MAX_AXES];
    for (int axis = 0; axis < axes; axis++) {
        const char *name = json_string_value(json_array_get(labels, axis));
        if ((!name || !*name) && (paths[axis] = ts_netcdf_scale(dataset, axis, 0)))
            name = ts_path_name(paths[axis]);
        names[axis] = (char *)name;
    }
    ts_cf_letters(names, axes, letters);
    for (int axis = 0; axis < axes; axis++)
        free(paths[axis]);
    json_decref(labels);
}

static bool bears_on_packing(const char *name) {
    return ts_cf_is_packing(name) || strcmp(name, "units") == 0 || strcmp(name, "rhdf5-NA.OK") == 0;
}

ts_status ts_netcdf_read_packing(hid_t dataset, const char *name, ts_encoding *stored,
                                 ts_packing *packing) {
    ts_cf_variable variable = {0};
    ts_h5_read_attributes(dataset, bears_on_packing, &variable);
    ts_status status =
        ts_cf_read_packing(&variable, name, ts_netcdf_holds(dataset), stored, packing);
    ts_cf_variable_free(&variable);
    return status;
}
