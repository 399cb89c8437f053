/* Writes an HDF5 or NetCDF-4 result. Rank 0 alone touches the metadata, before and after the ranks
 * fill in /data, which is contiguous, allocated early and never filled with zeros first. They do
 * not write through parallel HDF5, whose ranks wait for each other for ever once the disk fails
 * one.
 *
 * The description comes last, so that it has no bearing on where the elements lie: a run may resume
 * in the file that another has begun. */
#include <math.h>
#include <string.h>

#include "io/hdf5/h5_attributes.h"
#include "io/hdf5/h5_complex.h"
#include "io/hdf5/netcdf.h"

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
    hid_t space = ts_h5_space(shape);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_attr_creation_order(creation, TS_H5_IN_ORDER);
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
    hid_t file = ts_h5_create_ordered_file(output->path, TS_PAGE_BYTES);
    bool made =
        file >= 0 && ts_h5_create_array(file, dataset, &output->shape, output->dtype, offset);
    return ts_h5_close_output(file, output->name, made);
}

ts_status ts_h5_lay_out(const ts_output_file *output, int64_t *offset) {
    return ts_h5_lay_out_as(output, "data", offset);
}

static bool mark_nan_as_missing(hid_t file, ts_dtype dtype, bool is_netcdf) {
    hid_t dataset = H5Dopen2(file, "data", H5P_DEFAULT);
    bool written = ts_h5_write_attribute(dataset, "_FillValue", ts_h5_native_type(dtype),
                                         &(double){NAN}, is_netcdf ? 1 : 0);
    ts_h5_release(dataset);
    return written;
}

static bool describe(hid_t file, const ts_output_file *output, bool is_netcdf) {
    ts_cf_layout layout = is_netcdf ? ts_cf_lay_out(output, NULL, "history")
                                    : ts_cf_lay_out(output, "data", "run|history");
    const char *stored = layout.variables->name, *name = stored;
    if (!is_netcdf)
        name = output->description ? output->description->name : NULL;
    bool written =
        (!output->nan_is_missing || mark_nan_as_missing(file, output->dtype, is_netcdf)) &&
        (strcmp(stored, "data") == 0 ||
         H5Lmove(file, "data", file, stored, H5P_DEFAULT, H5P_DEFAULT) >= 0) &&
        ts_netcdf_write_layout(file, &layout, is_netcdf) &&
        (!name || ts_h5_put_text(file, TS_H5_VARIABLE, name, is_netcdf));
    ts_cf_layout_free(&layout);
    return written;
}

ts_status ts_h5_seal(const ts_output_file *output, const char *record, const ts_history *history) {
    hid_t file = ts_h5_open_path(output->path, H5F_ACC_RDWR, false);
    bool written = file >= 0 && (output->content || describe(file, output, false)) &&
                   ts_h5_write_run(file, record, history);
    return ts_h5_close_output(file, output->name, written);
}

ts_status ts_h5_seal_netcdf(const ts_output_file *output, const char *record,
                            const ts_history *history) {
    hid_t file = ts_h5_open_path(output->path, H5F_ACC_RDWR, false);
    bool written =
        file >= 0 && describe(file, output, true) && ts_h5_write_netcdf_run(file, record, history);
    return ts_h5_close_output(file, output->name, written);
}
