/* Writes an HDF5 result. Rank 0 alone touches the metadata, before and after the ranks fill in
 * /data, which is contiguous, allocated early and never filled with zeros first. They do not write
 * through parallel HDF5, whose ranks wait for each other for ever once the disk fails one. */
#include <math.h>

#include "io/hdf5/h5_complex.h"

static ts_status failure(const char *name) {
    return ts_fail(TS_FAILED, "cannot write %s: %s", name, ts_h5_cause());
}

ts_status ts_h5_close_output(hid_t file, const char *name, bool succeeded) {
    ts_status status = succeeded ? TS_OK : failure(name);
    if (file >= 0 && H5Fclose(file) < 0 && succeeded)
        status = failure(name);
    return status;
}

bool ts_h5_create_array(hid_t group, const char *name, const ts_shape *shape, ts_dtype dtype,
                        int64_t *offset) {
    hsize_t sizes[TS_MAX_AXES];
    for (int axis = 0; axis < shape->axes; axis++)
        sizes[axis] = shape->size[axis];
    hid_t space = H5Screate_simple(shape->axes, sizes, NULL);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    hid_t type = ts_h5_element_type(dtype);
    hid_t dataset = H5Dcreate2(group, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    if (dataset >= 0)
        *offset = ts_shape_elements(shape) ? (int64_t)H5Dget_offset(dataset) : 0;
    ts_h5_release(dataset);
    ts_h5_release(type);
    ts_h5_release(creation);
    ts_h5_release(space);
    return dataset >= 0;
}

ts_status ts_h5_lay_out_as(const ts_output_file *output, const char *dataset, int64_t *offset) {
    hid_t file = ts_h5_create_file(output->path, TS_PAGE_BYTES);
    bool made =
        file >= 0 && ts_h5_create_array(file, dataset, &output->shape, output->dtype, offset);
    return ts_h5_close_output(file, output->name, made);
}

ts_status ts_h5_lay_out(const ts_output_file *output, int64_t *offset) {
    return ts_h5_lay_out_as(output, "data", offset);
}

static bool mark_nan_as_missing(hid_t file, ts_dtype dtype) {
    hid_t dataset = H5Dopen2(file, "data", H5P_DEFAULT);
    bool written =
        ts_h5_write_attribute(dataset, "_FillValue", ts_h5_native_type(dtype), &(double){NAN}, 0);
    ts_h5_release(dataset);
    return written;
}

ts_status ts_h5_seal(const ts_output_file *output, const char *record, const ts_history *history) {
    hid_t file = ts_h5_open_path(output->path, H5F_ACC_RDWR, false);
    bool written = file >= 0 && ts_h5_write_run(file, record, history) &&
                   (!output->nan_is_missing || mark_nan_as_missing(file, output->dtype));
    return ts_h5_close_output(file, output->name, written);
}
