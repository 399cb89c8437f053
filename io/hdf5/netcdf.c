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
           ts_path_has_extension(home, ts_netcdf_format.extensions);
}

bool ts_netcdf_is_dimension(hid_t object) {
    return ts_h5_attribute_starts(object, "CLASS", "DIMENSION_SCALE");
}

bool ts_netcdf_is_bare_dimension(hid_t dataset) {
    return ts_h5_attribute_starts(dataset, "NAME", "This is a netCDF dimension but not");
}

void ts_netcdf_note_helpers(hid_t object, json_t *helpers) {
    for (int link = 0; link < TS_LENGTH(ts_cf_links); link++) {
        char *names = ts_h5_text_attribute(object, ts_cf_links[link]);
        ts_cf_note_names(names, helpers);
        free(names);
    }
}

/* The dimension of an axis, for the caller to release. A coordinate variable is its own. */
static hid_t open_dimension(hid_t dataset, int axis) {
    if (axis == 0 && ts_netcdf_is_dimension(dataset))
        return H5Oopen(dataset, ".", H5P_DEFAULT);
    hvl_t lists[TS_MAX_AXES] = {0};
    hid_t type = H5Tvlen_create(H5T_STD_REF_OBJ), dimension = H5I_INVALID_HID;
    int count = ts_h5_read_attribute(dataset, "DIMENSION_LIST", type, lists, TS_MAX_AXES);
    if (axis < count && lists[axis].len > 0)
        dimension = H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, lists[axis].p);
    for (int list = 0; list < count; list++)
        H5free_memory(lists[list].p);
    ts_h5_release(type);
    return dimension;
}

/* 0 unless the axis can grow. */
static int64_t records_of(hid_t dataset, int axis) {
    hsize_t sizes[H5S_MAX_RANK], limits[H5S_MAX_RANK];
    hid_t space = H5Dget_space(dataset);
    int axes = H5Sget_simple_extent_dims(space, sizes, limits);
    ts_h5_release(space);
    return axis >= 0 && axis < axes && limits[axis] == H5S_UNLIMITED ? (int64_t)sizes[axis] : 0;
}

/* An entry of a dimension's REFERENCE_LIST: an axis of a variable that has this dimension. */
typedef struct {
    hobj_ref_t variable;
    int axis;
} dimension_use;

/* The most records that any of its variables has. */
static int64_t length_of(hid_t dimension) {
    static const char USES[] = "REFERENCE_LIST";
    hid_t type = H5Tcreate(H5T_COMPOUND, sizeof(dimension_use));
    H5Tinsert(type, "dataset", offsetof(dimension_use, variable), H5T_STD_REF_OBJ);
    H5Tinsert(type, "dimension", offsetof(dimension_use, axis), H5T_NATIVE_INT);
    int most = ts_h5_attribute_length(dimension, USES);
    dimension_use *uses = ts_calloc(most, sizeof *uses);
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
        hid_t dimension = open_dimension(dataset, axis);
        if (dimension >= 0)
            shape->size[axis] = ts_max(shape->size[axis], length_of(dimension));
        ts_h5_release(dimension);
    }
}

void ts_netcdf_name_axes(hid_t dataset, int axes, char *letters) {
    char *labels[TS_MAX_AXES] = {0}, *names[TS_MAX_AXES];
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    ts_h5_read_attribute(dataset, "DIMENSION_LABELS", type, labels, TS_MAX_AXES);
    ts_h5_release(type);
    for (int axis = 0; axis < axes; axis++) {
        char path[PATH_MAX] = "";
        hid_t dimension = open_dimension(dataset, axis);
        if (dimension >= 0)
            H5Iget_name(dimension, path, sizeof path);
        ts_h5_release(dimension);
        names[axis] =
            ts_sprintf("%s", labels[axis] && *labels[axis] ? labels[axis] : ts_path_name(path));
    }
    ts_cf_letters(names, axes, letters);
    for (int axis = 0; axis < axes; axis++)
        free(names[axis]);
    for (int axis = 0; axis < TS_MAX_AXES; axis++)
        H5free_memory(labels[axis]);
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
