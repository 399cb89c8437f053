/* Stores a description as NetCDF-4 does: each dimension is a dataset that is a dimension scale,
 * and refers to the axes that have it, as they do to it. */
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/h5_attributes.h"
#include "io/hdf5/netcdf.h"

typedef struct {
    hid_t file;
    const ts_cf_layout *layout;
    bool is_netcdf;
} writing;

static bool is_index(const ts_cf_stored *variable) {
    return variable->shape.axes == 1 && strcmp(variable->name, variable->dimensions[0]) == 0;
}

/* It takes no room until it is written. */
static hid_t create_dataset(hid_t file, const char *name, const ts_shape *shape, hid_t type) {
    hid_t space = ts_h5_space(shape), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_attr_creation_order(creation, TS_H5_IN_ORDER);
    hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    ts_h5_release(creation);
    ts_h5_release(space);
    return dataset;
}

static bool write_coordinate(hid_t file, const ts_cf_stored *variable) {
    hid_t type = variable->labels ? ts_h5_text_type() : H5Tcopy(ts_h5_native_type(variable->dtype));
    hid_t dataset = create_dataset(file, variable->name, &variable->shape, type);
    const char **labels = ts_h5_list_strings(variable->labels);
    bool written =
        dataset >= 0 && (ts_shape_elements(&variable->shape) == 0 ||
                         H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                                  variable->labels ? (const void *)labels : variable->values) >= 0);
    free((void *)labels);
    ts_h5_release(type);
    return dataset >= 0 && H5Dclose(dataset) >= 0 && written;
}

/* The size of a scale's text counts its NUL. */
static bool put_scale_text(hid_t scale, const char *name, const char *text) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, strlen(text) + 1);
    bool written = ts_h5_put_attribute(scale, name, type, -1, text);
    ts_h5_release(type);
    return written;
}

static bool list_uses(const writing *self, hid_t scale, const char *dimension) {
    const ts_cf_layout *layout = self->layout;
    ts_netcdf_use *uses = ts_calloc(layout->count, TS_MAX_AXES * sizeof *uses);
    int count = 0;
    bool written = true;
    for (const ts_cf_stored *one = layout->variables; one < layout->variables + layout->count;
         one++)
        for (int axis = 0; axis < one->shape.axes && !is_index(one); axis++)
            if (strcmp(one->dimensions[axis], dimension) == 0) {
                uses[count].axis = axis;
                written &=
                    H5Rcreate(&uses[count++].variable, self->file, one->name, H5R_OBJECT, -1) >= 0;
            }
    hid_t type = ts_netcdf_use_type();
    written = written && ts_h5_put_attribute(scale, "REFERENCE_LIST", type, count, uses);
    ts_h5_release(type);
    free(uses);
    return written;
}

static bool write_dimension(const writing *self, const char *name, int64_t size, int number) {
    bool is_bare = H5Lexists(self->file, name, H5P_DEFAULT) <= 0;
    hid_t scale = is_bare ? create_dataset(self->file, name, &(ts_shape){1, {size}}, H5T_IEEE_F32BE)
                          : H5Dopen2(self->file, name, H5P_DEFAULT);
    char *bare_name = ts_sprintf(TS_NETCDF_BARE " a netCDF variable.%10lld", (long long)size);
    bool written = scale >= 0 && put_scale_text(scale, "CLASS", "DIMENSION_SCALE") &&
                   put_scale_text(scale, "NAME", is_bare ? bare_name : name) &&
                   ts_h5_put_attribute(scale, "_Netcdf4Dimid", H5T_NATIVE_INT, -1, &number) &&
                   list_uses(self, scale, name);
    free(bare_name);
    ts_h5_release(scale);
    return written;
}

static bool write_dimensions(const writing *self) {
    const ts_cf_layout *layout = self->layout;
    json_t *done = json_object();
    bool written = true;
    for (const ts_cf_stored *one = layout->variables; one < layout->variables + layout->count;
         one++)
        for (int axis = 0; written && axis < one->shape.axes; axis++) {
            const char *name = one->dimensions[axis];
            if (!json_object_get(done, name))
                written =
                    write_dimension(self, name, one->shape.size[axis], (int)json_object_size(done));
            json_object_set_new(done, name, json_null());
        }
    json_decref(done);
    return written;
}

static bool list_dimensions(hid_t file, hid_t dataset, const ts_cf_stored *variable) {
    hobj_ref_t scales[TS_MAX_AXES];
    hvl_t lists[TS_MAX_AXES];
    for (int axis = 0; axis < variable->shape.axes; axis++) {
        lists[axis] = (hvl_t){1, &scales[axis]};
        if (H5Rcreate(&scales[axis], file, variable->dimensions[axis], H5R_OBJECT, -1) < 0)
            return false;
    }
    hid_t type = H5Tvlen_create(H5T_STD_REF_OBJ);
    bool written =
        ts_h5_put_attribute(dataset, "DIMENSION_LIST", type, variable->shape.axes, lists);
    ts_h5_release(type);
    return written;
}

static bool annotate(const writing *self, const ts_cf_stored *variable, bool has_dimensions) {
    hid_t dataset = H5Dopen2(self->file, variable->name, H5P_DEFAULT);
    bool written = dataset >= 0 &&
                   (!has_dimensions || variable->shape.axes == 0 || is_index(variable) ||
                    list_dimensions(self->file, dataset, variable)) &&
                   ts_h5_write_attributes(dataset, variable->attributes, self->is_netcdf);
    ts_h5_release(dataset);
    return written;
}

bool ts_netcdf_write_layout(hid_t file, const ts_cf_layout *layout, bool is_netcdf) {
    writing self = {file, layout, is_netcdf};
    bool has_dimensions = is_netcdf || layout->count > 1 || layout->names_axes, written = true;
    for (int v = 1; written && v < layout->count; v++)
        written = write_coordinate(file, &layout->variables[v]);
    written = written && (!has_dimensions || write_dimensions(&self));
    for (int v = 0; written && v < layout->count; v++)
        written = annotate(&self, &layout->variables[v], has_dimensions);
    return written && ts_h5_write_attributes(file, layout->attributes, is_netcdf);
}
