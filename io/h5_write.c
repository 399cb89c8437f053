/* Writes an HDF5 result. Rank 0 alone touches the metadata, before and after the ranks fill in
 * /data, which is contiguous, allocated early and never filled with zeros first. */
#include <stdlib.h>

#include "io/h5_library.h"

static ts_status failure(const char *name) {
    return ts_fail(TS_FAILED, "cannot write %s: %s", name, ts_h5_cause());
}

hid_t ts_h5_open_output(const char *path, MPI_Comm comm) {
    hid_t access = ts_h5_access(comm);
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, access);
    ts_h5_release(access);
    return file;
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
    hid_t dataset = H5Dcreate2(group, name, ts_h5_native_type(dtype), space, H5P_DEFAULT, creation,
                               H5P_DEFAULT);
    if (dataset >= 0)
        *offset = ts_shape_elements(shape) ? (int64_t)H5Dget_offset(dataset) : 0;
    ts_h5_release(dataset);
    ts_h5_release(creation);
    ts_h5_release(space);
    return dataset >= 0;
}

ts_status ts_h5_lay_out_as(const ts_output_file *output, const char *dataset, int64_t *offset) {
    /* On a page boundary, ranks with whole pages of the array share none. */
    const hsize_t page = 4096;
    hid_t access = ts_h5_access(MPI_COMM_NULL);
    H5Pset_alignment(access, page, page);
    hid_t file = H5Fcreate(output->path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    ts_h5_release(access);
    bool made =
        file >= 0 && ts_h5_create_array(file, dataset, &output->shape, output->dtype, offset);
    return ts_h5_close_output(file, output->name, made);
}

ts_status ts_h5_lay_out(const ts_output_file *output, int64_t *offset) {
    return ts_h5_lay_out_as(output, "data", offset);
}

ts_status ts_h5_seal(const ts_output_file *output, const char *record, const ts_history *history) {
    hid_t file = ts_h5_open_output(output->path, MPI_COMM_NULL);
    return ts_h5_close_output(file, output->name,
                              file >= 0 && ts_h5_write_run(file, record, history));
}

typedef struct {
    ts_writer writer;
    const char *name;
    hid_t file, dataset, type;
} parallel_writer;

static ts_status write_box(ts_writer *writer, const ts_box *box, const void *from) {
    parallel_writer *self = (parallel_writer *)writer;
    bool written = ts_h5_move_box(self->dataset, self->type, box, (void *)from, box, true);
    return written ? TS_OK : failure(self->name);
}

static ts_status close_writer(ts_writer *writer) {
    parallel_writer *self = (parallel_writer *)writer;
    ts_h5_release(self->dataset);
    ts_status status =
        ts_h5_close_output(self->file, self->name, H5Fflush(self->file, H5F_SCOPE_LOCAL) >= 0);
    free(self);
    return status;
}

ts_status ts_h5_attach_mpi(const ts_output_file *output, ts_writer **writer) {
    hid_t file = ts_h5_open_output(output->path, MPI_COMM_WORLD);
    hid_t dataset = file < 0 ? file : H5Dopen2(file, "data", H5P_DEFAULT);
    if (dataset < 0)
        return failure(output->name);
    parallel_writer *self = ts_calloc(1, sizeof *self);
    *self = (parallel_writer){{.write = write_box, .close = close_writer},
                              output->name,
                              file,
                              dataset,
                              ts_h5_native_type(output->dtype)};
    *writer = &self->writer;
    return TS_OK;
}
