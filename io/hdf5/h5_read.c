/* Reads boxes of one HDF5 dataset. Each rank opens the file for itself, so no read is collective,
 * and a file that one node cannot see fails there without hanging the others. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "core/tiling.h"
#include "io/arrays/mat5.h"
#include "io/arrays/netcdf3.h"
#include "io/arrays/wrapper.h"
#include "io/files/path.h"
#include "io/files/raw.h"
#include "io/files/signature.h"
#include "io/hdf5/h5_chunks.h"
#include "io/hdf5/h5_complex.h"
#include "io/hdf5/h5_filters.h"
#include "io/hdf5/h5_storage.h"
#include "io/hdf5/matlab.h"
#include "io/hdf5/netcdf.h"
#include "runtime/comm.h"
#include "runtime/log.h"

enum {
    CACHED_CHUNKS = 2,
    CHUNKS_PER_CALL = 1024, /* the library takes some kilobytes for each chunk of one read */
};

typedef struct {
    ts_reader reader;
    char *path, *name; /* /dataset, and FILE:/dataset */
    hid_t file, dataset, memory_type;
    ts_h5_storage *storage;
    ts_h5_chunks *chunks; /* NULL unless Tessera undoes the filters */
    ts_box stored;        /* a NetCDF variable may have more records than its dataset */
    ts_raw_array raw;     /* its descriptor is -1 unless pread can serve */
    bool is_chunked, is_compressed, has_warned;
    double decompressed, delivered; /* elements */
} h5_reader;

/* Warns once if reads cut across compressed chunks, and so throw most of their cost away. A slice
 * that takes a little of each chunk, once, is no such case. */
static void weigh_waste(h5_reader *self, const ts_box *box, int64_t chunks) {
    const double tolerated_ratio = 4, noticeable_elements = 1e8;
    if (self->has_warned)
        return;
    self->decompressed += (double)chunks * (double)ts_shape_elements(&self->reader.block);
    self->delivered += (double)ts_box_elements(box);
    self->has_warned =
        self->decompressed > tolerated_ratio * self->delivered + noticeable_elements &&
        self->decompressed > 2 * (double)ts_box_elements(&self->stored);
    if (self->has_warned)
        ts_log_warning("%s: its chunks are decompressed many times, as this command reads across "
                       "them; give more --memory, or convert it first",
                       self->name);
}

/* How many chunks the library decompresses for a box, if its cache does not hold them all. */
static int64_t chunks_beyond_cache(const h5_reader *self, const ts_box *box) {
    int64_t chunks = 1;
    for (int axis = 0; axis < box->axes; axis++) {
        int64_t size = self->reader.block.size[axis];
        chunks *= ts_ceil_div(ts_range_end(box->range[axis]), size) - box->range[axis].start / size;
    }
    return chunks > CACHED_CHUNKS ? chunks : 0;
}

static ts_status read_part(void *reader, const ts_box *part, void *to, const ts_box *held) {
    h5_reader *self = reader;
    hid_t in_file, in_memory;
    ts_status status = ts_h5_select_box(self->dataset, part, held, &in_file, &in_memory)
                           ? ts_h5_storage_read(self->storage, self->dataset, self->memory_type,
                                                in_memory, in_file, to)
                           : ts_fail(TS_BAD_INPUT, "cannot read %s: %s", self->name, ts_h5_cause());
    ts_h5_release(in_memory);
    ts_h5_release(in_file);
    return status;
}

/* Leaves the elements that were never written, and have no fill value, as they are in `to`. */
static ts_status read_written(h5_reader *self, const ts_box *box, void *to) {
    ts_box written = ts_box_intersect(box, &self->stored);
    if (self->chunks) {
        int64_t decoded = 0;
        ts_status status = ts_h5_chunks_read(self->chunks, &written, to, box, &decoded);
        weigh_waste(self, box, decoded);
        return ts_h5_storage_require_whole(self->storage) ? TS_BAD_INPUT : status;
    }
    if (self->is_compressed)
        weigh_waste(self, box, chunks_beyond_cache(self, box));
    int64_t limit = self->is_chunked ? CHUNKS_PER_CALL : TS_MAX_ELEMENTS;
    for (int axis = 0; axis < box->axes; axis++)
        limit *= ts_min(self->reader.block.size[axis], box->range[axis].count);
    ts_tiling parts = ts_tiling_make(&written, &self->reader.block, limit);
    ts_status status = TS_OK;
    for (int64_t index = 0; !status && index < parts.count; index++) {
        ts_box part = ts_tiling_tile(&parts, index);
        if (ts_box_elements(&part) > 0)
            status = read_part(self, &part, to, box);
    }
    return status;
}

static bool has_holes(const h5_reader *self) {
    return ts_h5_storage_has_holes(self->storage) ||
           ts_box_elements(&self->stored) < ts_shape_elements(&self->reader.shape);
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    h5_reader *self = (h5_reader *)reader;
    if (self->raw.descriptor >= 0)
        return ts_raw_read(&self->raw, box, to);
    if (has_holes(self))
        memset(to, 0, ts_box_elements(box) * reader->encoding.size);
    return read_written(self, box, to);
}

/* Gives 0 for the elements that were never written. They are found by reading twice into buffers
 * with different contents, and comparing. */
static ts_status read_mask(ts_reader *mask, const ts_box *box, void *to) {
    h5_reader *self = (h5_reader *)((ts_wrapper *)mask)->inner;
    int64_t count = ts_box_elements(box), size = self->reader.encoding.size;
    uint8_t *zeros = ts_calloc(2 * count, size), *ones = zeros + count * size;
    memset(ones, UINT8_MAX, count * size);
    ts_status status = read_written(self, box, zeros);
    if (!status)
        status = read_written(self, box, ones);
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)to)[i] = zeros[i * size] == ones[i * size];
    free(zeros);
    return status;
}

static void close_mask(ts_reader *mask) {
    free(mask);
}

/* It borrows the reader. */
static ts_reader *mask_of_holes(h5_reader *self) {
    ts_wrapper *mask = ts_calloc(1, sizeof *mask);
    *mask = ts_wrapper_make(&self->reader, read_mask);
    mask->reader.encoding = ts_encoding_of(TS_U8);
    mask->reader.close = close_mask;
    return &mask->reader;
}

static void close_reader(ts_reader *reader) {
    h5_reader *self = (h5_reader *)reader;
    ts_h5_chunks_close(self->chunks);
    ts_h5_storage_close(self->storage);
    ts_h5_release(self->memory_type);
    ts_h5_release(self->dataset);
    ts_h5_release(self->file);
    free(self->path);
    free(self->name);
    free(self);
}

ts_status ts_h5_open_file(const ts_input_file *input, hid_t *file) {
    ts_h5_register_filters();
    *file = ts_h5_open_path(input->path, H5F_ACC_RDONLY, false);
    if (*file >= 0)
        return TS_OK;
    const char *cause = ts_h5_cause();
    bool is_other = strstr(cause, "signature not found");
    if (is_other && ts_path_has_extension(input->path, "mat"))
        return ts_fail(
            TS_BAD_INPUT,
            "%s is not a whole MATLAB file of version 5 or later; in MATLAB, load it and "
            "save it again",
            input->path);
    if (is_other)
        return ts_signature_refuse(input->path, "an HDF5 file",
                                   "see docs/reference/formats.md for what is read");
    if (strstr(cause, "truncated"))
        return ts_fail(TS_BAD_INPUT, "%s: %s; copy or write it again", input->path, cause);
    return ts_fail(TS_BAD_INPUT, "%s: cannot open as HDF5: %s", input->path, cause);
}

static ts_status read_shape(h5_reader *self, bool as_stored) {
    hid_t space = H5Dget_space(self->dataset);
    hsize_t sizes[H5S_MAX_RANK];
    int axes = H5Sget_simple_extent_dims(space, sizes, NULL);
    bool is_null = H5Sget_simple_extent_type(space) == H5S_NULL;
    ts_h5_release(space);
    if (axes < 0 || is_null)
        return ts_fail(TS_BAD_INPUT, "%s: the dataset has no shape and no values", self->name);
    hid_t type = H5Dget_type(self->dataset);
    bool is_too_wide = H5Tget_class(type) == H5T_INTEGER && H5Tget_precision(type) > 64;
    ts_h5_release(type);
    if (is_too_wide)
        return ts_fail(TS_BAD_INPUT, "%s: its integers have more than 64 bits", self->name);
    if (axes > TS_MAX_AXES)
        return ts_fail(TS_BAD_INPUT, "%s: it has %d axes, and an array has at most %d", self->name,
                       axes, TS_MAX_AXES);
    self->reader.shape.axes = axes;
    for (int axis = 0; axis < axes; axis++)
        self->reader.shape.size[axis] = (int64_t)sizes[axis];
    self->reader.block = ts_shape_ones(axes);
    self->stored = ts_box_whole(&self->reader.shape);
    ts_netcdf_name_axes(self->dataset, axes, self->reader.axes);
    if (!as_stored)
        ts_netcdf_add_records(self->dataset, &self->reader.shape);
    return ts_shape_validate(&self->reader.shape, self->name);
}

/* The usual types arrive as stored, for ts_decode to convert on all threads; the library widens
 * any other (half, long double, 24 bits, ...). Says whether the bytes arrive as stored. */
static bool choose_encoding(h5_reader *self) {
    hid_t stored = H5Dget_type(self->dataset);
    hid_t number = H5Tget_class(stored) == H5T_ENUM ? H5Tget_super(stored) : H5Tcopy(stored);
    size_t size = H5Tget_size(number);
    ts_encoding encoding = {.size = (int)size};
    encoding.kind = H5Tget_class(number) == H5T_FLOAT     ? TS_FLOATING
                    : H5Tget_sign(number) == H5T_SGN_NONE ? TS_UNSIGNED
                                                          : TS_SIGNED;
    encoding.swapped = size > 1 && H5Tget_order(number) != H5Tget_order(H5T_NATIVE_INT);

    hid_t native = H5Tget_native_type(number, H5T_DIR_ASCEND);
    H5Tset_order(number, H5Tget_order(native));
    bool as_stored = size <= 8 && H5Tequal(number, native) > 0 &&
                     (encoding.kind != TS_FLOATING || size >= sizeof(float));
    ts_dtype widened = ts_encoding_dtype(encoding);
    self->reader.encoding = as_stored ? encoding : ts_encoding_of(widened);
    self->memory_type = H5Tcopy(as_stored ? stored : ts_h5_native_type(widened));
    ts_h5_release(native);
    ts_h5_release(number);
    ts_h5_release(stored);
    return as_stored;
}

static bool choose_complex_encoding(h5_reader *self) {
    ts_dtype dtype;
    self->memory_type = ts_h5_complex_memory_type(self->dataset, &dtype);
    self->reader.encoding = ts_encoding_of(dtype);
    hid_t stored = H5Dget_type(self->dataset);
    bool as_stored = H5Tequal(stored, self->memory_type) > 0;
    ts_h5_release(stored);
    return as_stored;
}

/* A chunk is decompressed whole, so the cache must hold one while its pieces are read. Its size is
 * fixed when a dataset is first opened. */
static ts_status adopt_chunks(h5_reader *self, hid_t creation, const ts_input_file *input) {
    hsize_t chunk[H5S_MAX_RANK];
    size_t bytes = H5Tget_size(self->memory_type);
    int axes = self->reader.shape.axes;
    if (H5Pget_chunk(creation, axes, chunk) != axes)
        return ts_fail(TS_BAD_INPUT, "%s: its chunk layout is damaged", self->name);
    for (int axis = 0; axis < axes; axis++) {
        self->reader.block.size[axis] = ts_max((int64_t)chunk[axis], 1);
        bytes *= chunk[axis];
    }
    self->is_chunked = true;
    if (H5Pget_nfilters(creation) == 0)
        return TS_OK;
    self->is_compressed = true;
    ts_h5_release(self->dataset);
    return ts_h5_open_dataset(self->file, self->path, input, CACHED_CHUNKS * bytes, &self->dataset);
}

static ts_h5_chunks *open_chunks(h5_reader *self, hid_t creation, const ts_input_file *input) {
    return ts_h5_chunks_open(
        &(ts_h5_chunked){self->dataset, self->name, ts_box_shape(&self->stored), self->reader.block,
                         self->reader.encoding.size, input->memory, read_part, self},
        creation);
}

static void find_raw_array(h5_reader *self) {
    haddr_t offset = H5Dget_offset(self->dataset);
    hid_t home = H5Iget_file_id(self->dataset);
    int *descriptor;
    if (offset != HADDR_UNDEF && H5Dget_storage_size(self->dataset) > 0 &&
        H5Fget_vfd_handle(home, H5P_DEFAULT, (void **)&descriptor) >= 0)
        self->raw = (ts_raw_array){self->name, *descriptor, (int64_t)offset,
                                   self->reader.encoding.size, self->reader.shape};
    ts_h5_release(home);
}

/* Reading never requires MPI-IO, so it is not used where it would fail: for a virtual dataset, or
 * for a path that it would misread, which any external link may have. */
static bool suits_mpi(const h5_reader *self, H5D_layout_t layout, const char *file_path) {
    char home[PATH_MAX] = "";
    H5Fget_name(self->dataset, home, sizeof home);
    return layout != H5D_VIRTUAL && strcmp(home, file_path) == 0 && ts_raw_mpi_takes(file_path);
}

static ts_status reopen_through_mpi(h5_reader *self, const char *file_path) {
    ts_h5_release(self->dataset);
    ts_h5_release(self->file);
    self->file = ts_h5_open_path(file_path, H5F_ACC_RDONLY, true);
    self->dataset = self->file < 0 ? self->file : H5Dopen2(self->file, self->path, H5P_DEFAULT);
    if (self->dataset < 0)
        return ts_fail(TS_BAD_INPUT, "%s: cannot open through MPI-IO: %s", self->name,
                       ts_h5_cause());
    return TS_OK;
}

static ts_status open_dataset(h5_reader *self, const ts_input_file *input) {
    self->reader.dataset = self->path;
    self->name = ts_sprintf("%s:%s", input->path, self->path);
    ts_status status = ts_h5_open_dataset(self->file, self->path, input, 0, &self->dataset);
    if (!status)
        status = read_shape(self, input->options.as_stored);
    if (!status)
        status = ts_h5_storage_open(self->dataset, self->name, input, &self->storage);
    if (status)
        return status;
    bool as_stored =
        ts_h5_is_complex(self->dataset) ? choose_complex_encoding(self) : choose_encoding(self);
    hid_t creation = H5Dget_create_plist(self->dataset);
    H5D_layout_t layout = H5Pget_layout(creation);
    bool through_mpi = input->io == TS_IO_MPI && suits_mpi(self, layout, input->path);
    if (through_mpi)
        status = reopen_through_mpi(self, input->path);
    if (!status && layout == H5D_CHUNKED)
        status = adopt_chunks(self, creation, input);
    else if (layout == H5D_CONTIGUOUS && as_stored && !through_mpi && !has_holes(self))
        find_raw_array(self);
    if (!status && self->is_compressed && as_stored)
        self->chunks = open_chunks(self, creation, input);
    ts_h5_release(creation);
    return status;
}

/* Gives the reader of the stored numbers, and their packing. The caller closes the reader and frees
 * the packing, also after a failure. */
static ts_status open_stored(const ts_input_file *input, ts_reader **reader, ts_packing *packing) {
    h5_reader *self = ts_calloc(1, sizeof *self);
    *self = (h5_reader){.reader = {.read = read_box, .close = close_reader}, .raw.descriptor = -1};
    *reader = &self->reader;
    *packing = ts_packing_none();
    ts_status status = ts_h5_open_file(input, &self->file);
    if (!status)
        status = ts_h5_find_dataset(self->file, input, &self->path);
    if (!status)
        status = open_dataset(self, input);
    if (status)
        return status;
    if (ts_matlab_is_variable(self->dataset))
        return ts_matlab_adapt(self->dataset, self->name, reader);
    ts_netcdf_describe(self->file, self->dataset, self->path, &self->reader.shape, input);
    if (self->reader.encoding.kind == TS_COMPLEX && has_holes(self))
        return ts_fail(TS_BAD_INPUT,
                       "%s: some of its complex elements were never written, and it has no fill "
                       "value for them",
                       self->name);
    if (self->reader.encoding.kind == TS_COMPLEX)
        return input->options.as_stored ? TS_OK
                                        : ts_h5_complex_require_plain(self->dataset, self->name);
    if (has_holes(self))
        packing->mask = mask_of_holes(self);
    return input->options.as_stored
               ? TS_OK
               : ts_netcdf_read_packing(self->dataset, self->name, &self->reader.encoding, packing);
}

/* The older formats of NetCDF and MATLAB have the same extensions as those that are HDF5. */
ts_status ts_h5_open(const ts_input_file *input, ts_reader **reader) {
    if (ts_comm_any(ts_netcdf3_recognise(input->path)))
        return ts_netcdf3_open(input, reader);
    if (ts_comm_any(ts_mat5_recognise(input->path)))
        return ts_mat5_open(input, reader);
    ts_reader *stored;
    ts_packing packing;
    ts_status status = ts_comm_agree(open_stored(input, &stored, &packing));
    return ts_unpack(input, status, stored, &packing, reader);
}

ts_status ts_h5_open_alone(const ts_input_file *input, ts_reader **reader) {
    ts_input_file part = *input;
    part.description = NULL;
    ts_reader *stored;
    ts_packing packing;
    ts_status status = open_stored(&part, &stored, &packing);
    if (status)
        stored->close(stored);
    else
        *reader = ts_unpacking_reader(stored, &packing);
    ts_packing_free(&packing);
    return status;
}
