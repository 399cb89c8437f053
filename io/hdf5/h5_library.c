#include "io/hdf5/h5_library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const ts_format ts_h5_format = {
    .extensions = "h5|hdf5|hdf|he5",
    .holds_complex = true,
    .open = ts_h5_open,
    .lay_out = ts_h5_lay_out,
    .seal = ts_h5_seal,
};

/* Attributes, not the extension, say which conventions a dataset follows. */
const ts_format ts_matlab_format = {.extensions = "mat", .open = ts_h5_open};
const ts_format ts_netcdf_format = {.extensions = "nc|nc4",
                                    .open = ts_h5_open,
                                    .lay_out = ts_h5_lay_out,
                                    .seal = ts_h5_seal_netcdf};

/* HDF5 would silently end a virtual dataset's series of source files at the first missing one. It
 * is told to look across gaps of up to this many files, which are then refused as missing. */
enum { LONGEST_GAP = 1000 };

static char cause[512];

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *unused) {
    (void)unused;
    if (depth == 0) {
        /* A failed system call comes with a long list of details, of which only one is a readable
         * message. */
        static const char marker[] = "error message = '";
        const char *quoted = strstr(error->desc, marker);
        const char *text = quoted ? quoted + strlen(marker) : error->desc;
        snprintf(cause, sizeof cause, "%.*s", (int)strcspn(text, quoted ? "'" : "\n"), text);
    }
    return 0;
}

static herr_t on_error(hid_t stack, void *unused) {
    return H5Ewalk2(stack, H5E_WALK_UPWARD, keep_innermost, unused);
}

static struct {
    H5E_auto2_t function;
    void *data;
} callers_handler;

void ts_h5_enter(void) {
    H5Eget_auto2(H5E_DEFAULT, &callers_handler.function, &callers_handler.data);
    H5Eset_auto2(H5E_DEFAULT, on_error, NULL);
}

void ts_h5_leave(void) {
    H5Eset_auto2(H5E_DEFAULT, callers_handler.function, callers_handler.data);
}

void ts_h5_prepare_process(void) {
    /* This also reaches the files that a virtual dataset draws on; see file_access. */
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
    /* The library's shutdown crashes on a file that failed to close. It would run at exit, and in
     * MPI_Finalize if MPI had started first. */
    H5dont_atexit();
    H5open();
}

ts_text ts_h5_version(void) {
    ts_text version;
    unsigned major, minor, release;
    H5get_libversion(&major, &minor, &release);
    snprintf(version.text, sizeof version.text, "%u.%u.%u", major, minor, release);
    return version;
}

const char *ts_h5_cause(void) {
    return cause;
}

void ts_h5_release(hid_t id) {
    if (id > 0)
        H5Idec_ref(id);
}

static hid_t file_access(bool through_mpi) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    if (through_mpi)
        H5Pset_fapl_mpio(access, MPI_COMM_SELF, MPI_INFO_NULL);
    else
        H5Pset_fapl_sec2(access);
    /* Lustre and NFS may lack locks, and none is needed: an output is private until it is whole. */
    H5Pset_file_locking(access, false, true);
    return access;
}

hid_t ts_h5_open_path(const char *path, unsigned mode, bool through_mpi) {
    hid_t access = file_access(through_mpi), file = H5Fopen(path, mode, access);
    ts_h5_release(access);
    return file;
}

static hid_t create_file(const char *path, hsize_t alignment, unsigned order) {
    hid_t access = file_access(false), creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_alignment(access, alignment, alignment);
    H5Pset_link_creation_order(creation, order);
    H5Pset_attr_creation_order(creation, order);
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
    ts_h5_release(creation);
    ts_h5_release(access);
    return file;
}

hid_t ts_h5_create_file(const char *path, hsize_t alignment) {
    return create_file(path, alignment, 0);
}

hid_t ts_h5_create_ordered_file(const char *path, hsize_t alignment) {
    return create_file(path, alignment, TS_H5_IN_ORDER);
}

hid_t ts_h5_space(const ts_shape *shape) {
    hsize_t sizes[TS_MAX_AXES];
    for (int axis = 0; axis < shape->axes; axis++)
        sizes[axis] = shape->size[axis];
    return H5Screate_simple(shape->axes, sizes, NULL);
}

hid_t ts_h5_native_type(ts_dtype dtype) {
    switch (dtype) {
    case TS_U8: return H5T_NATIVE_UINT8;
    case TS_U16: return H5T_NATIVE_UINT16;
    case TS_I32: return H5T_NATIVE_INT32;
    case TS_I64: return H5T_NATIVE_INT64;
    case TS_F32:
    case TS_C64: return H5T_NATIVE_FLOAT;
    case TS_F64:
    case TS_C128: break;
    }
    return H5T_NATIVE_DOUBLE;
}

hid_t ts_h5_text_type(void) {
    hid_t text = H5Tcopy(H5T_C_S1);
    H5Tset_size(text, H5T_VARIABLE);
    H5Tset_cset(text, H5T_CSET_UTF8);
    return text;
}

bool ts_h5_has_attribute(hid_t object, const char *name) {
    return H5Aexists(object, name) > 0;
}

int ts_h5_attribute_length(hid_t object, const char *name) {
    if (!ts_h5_has_attribute(object, name))
        return 0;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    ts_h5_release(space);
    ts_h5_release(attribute);
    return (int)ts_min(ts_max(count, 0), INT32_MAX);
}

int ts_h5_read_attribute(hid_t object, const char *name, hid_t type, void *values, int most) {
    if (!ts_h5_has_attribute(object, name))
        return 0;
    int count = ts_h5_attribute_length(object, name);
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    bool is_read = count <= most && H5Aread(attribute, type, values) >= 0;
    ts_h5_release(attribute);
    return is_read ? count : -1;
}

int ts_h5_number_attribute(hid_t object, const char *name, double *values, int most) {
    return ts_h5_read_attribute(object, name, H5T_NATIVE_DOUBLE, values, most);
}

char *ts_h5_text_attribute(hid_t object, const char *name) {
    if (!ts_h5_has_attribute(object, name))
        return ts_calloc(1, 1);
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
    bool is_text = H5Tget_class(type) == H5T_STRING && H5Sget_simple_extent_npoints(space) == 1;
    char *text, *held = NULL;
    if (is_text && H5Tis_variable_str(type) > 0) {
        text = ts_sprintf("%s", H5Aread(attribute, type, &held) >= 0 && held ? held : "");
        H5free_memory(held);
    } else {
        text = ts_calloc(is_text ? H5Tget_size(type) + 1 : 1, 1);
        if (is_text)
            H5Aread(attribute, type, text);
    }
    ts_h5_release(space);
    ts_h5_release(type);
    ts_h5_release(attribute);
    return text;
}

bool ts_h5_attribute_starts(hid_t object, const char *name, const char *prefix) {
    char *text = ts_h5_text_attribute(object, name);
    bool starts = strncasecmp(text, prefix, strlen(prefix)) == 0;
    free(text);
    return starts;
}

bool ts_h5_write_attribute(hid_t object, const char *name, hid_t type, const double *values,
                           int length) {
    hid_t space = length ? H5Screate_simple(1, &(hsize_t){length}, NULL) : H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = attribute >= 0 && H5Awrite(attribute, H5T_NATIVE_DOUBLE, values) >= 0;
    ts_h5_release(attribute);
    ts_h5_release(space);
    return written;
}

/* Selects a box in a space whose first element has the indices of `origin`'s. */
static herr_t select_box(hid_t space, const ts_box *box, const ts_box *origin) {
    hsize_t start[TS_MAX_AXES], count[TS_MAX_AXES];
    for (int axis = 0; axis < box->axes; axis++) {
        start[axis] = box->range[axis].start - origin->range[axis].start;
        count[axis] = box->range[axis].count;
    }
    return box->axes ? H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL) : 0;
}

bool ts_h5_select_box(hid_t dataset, const ts_box *box, const ts_box *held, hid_t *in_file,
                      hid_t *in_memory) {
    hsize_t sizes[TS_MAX_AXES];
    for (int axis = 0; axis < held->axes; axis++)
        sizes[axis] = held->range[axis].count;
    *in_file = H5Dget_space(dataset);
    *in_memory = H5Screate_simple(held->axes, sizes, NULL);
    return select_box(*in_file, box, &(ts_box){0}) >= 0 && select_box(*in_memory, box, held) >= 0;
}

bool ts_h5_write_box(hid_t dataset, hid_t memory_type, const ts_box *box, const void *from) {
    hid_t in_file, in_memory;
    bool written = ts_h5_select_box(dataset, box, box, &in_file, &in_memory) &&
                   H5Dwrite(dataset, memory_type, in_memory, in_file, H5P_DEFAULT, from) >= 0;
    ts_h5_release(in_memory);
    ts_h5_release(in_file);
    return written;
}

typedef struct {
    const ts_input_file *input;
    ts_status status;
} link_walk;

/* NOLINTBEGIN(readability-non-const-parameter): the library gives the signature. */
static herr_t spare_linking_file(const char *file, const char *group, const char *linked_file,
                                 const char *linked_object, unsigned *flags, hid_t access,
                                 void *context) {
    (void)group, (void)linked_file, (void)linked_object, (void)flags, (void)access;
    link_walk *walk = context;
    if (!walk->status)
        walk->status = ts_input_spare(walk->input, file);
    return 0;
}
/* NOLINTEND(readability-non-const-parameter) */

ts_status ts_h5_open_dataset(hid_t file, const char *path, const ts_input_file *input,
                             size_t cache_bytes, hid_t *dataset) {
    link_walk walk = {input, TS_OK};
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_elink_cb(access, spare_linking_file, &walk);
    H5Pset_virtual_printf_gap(access, LONGEST_GAP);
    if (cache_bytes)
        H5Pset_chunk_cache(access, H5D_CHUNK_CACHE_NSLOTS_DEFAULT, cache_bytes,
                           H5D_CHUNK_CACHE_W0_DEFAULT);
    *dataset = H5Dopen2(file, path, access);
    ts_h5_release(access);
    return walk.status;
}

ts_status ts_h5_require_filters(hid_t creation) {
    for (int index = 0; index < H5Pget_nfilters(creation); index++) {
        char name[64] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(creation, index, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return ts_fail(TS_BAD_INPUT,
                           "it needs the HDF5 filter '%s' (number %d), which is not installed; "
                           "set HDF5_PLUGIN_PATH to the folder of its plugin, or save the data "
                           "with gzip or no compression",
                           name, filter);
    }
    return TS_OK;
}
