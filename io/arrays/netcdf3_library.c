#include "io/arrays/netcdf3_library.h"

#include <math.h>
#include <stdlib.h>

#include "io/arrays/loading.h"

#ifndef TS_NETCDF_SONAME
#define TS_NETCDF_SONAME NULL
#define IS_ABSENT
#endif

static const ts_loadable NETCDF = {TS_NETCDF_SONAME, "a NetCDF-3 file", "libnetcdf",
                                   "libnetcdf-dev with apt, or libnetcdf with conda"};

#ifdef IS_ABSENT

ts_status ts_netcdf3_list(const char *path, int descriptor, ts_cf_group *group, int64_t *records) {
    (void)descriptor, (void)group;
    *records = 0;
    return ts_load_library(&NETCDF, NULL, 0, path);
}

#else

#include <netcdf.h>

#define FUNCTIONS(each)                                                                            \
    each(nc_open) each(nc_close) each(nc_strerror) each(nc_inq) each(nc_inq_dim) each(nc_inq_var)  \
        each(nc_inq_attname) each(nc_inq_att) each(nc_get_att)

static struct {
    FUNCTIONS(TS_FUNCTION_MEMBER)
} library;

/* In the host's byte order. The library opens no NetCDF-3 file with another type. */
static ts_encoding encoding_of_type(nc_type type) {
    switch (type) {
    case NC_BYTE: return (ts_encoding){TS_SIGNED, 1, false};
    case NC_SHORT: return (ts_encoding){TS_SIGNED, 2, false};
    case NC_USHORT: return ts_encoding_of(TS_U16);
    case NC_INT: return ts_encoding_of(TS_I32);
    case NC_UINT: return (ts_encoding){TS_UNSIGNED, 4, false};
    case NC_INT64: return ts_encoding_of(TS_I64);
    case NC_UINT64: return (ts_encoding){TS_UNSIGNED, 8, false};
    case NC_FLOAT: return ts_encoding_of(TS_F32);
    case NC_DOUBLE: return ts_encoding_of(TS_F64);
    default: return ts_encoding_of(TS_U8);
    }
}

/* These return the library's code. */
static int read_attribute(int file, int id, int number, ts_cf_variable *to) {
    char name[NC_MAX_NAME + 1];
    nc_type type;
    size_t count;
    int code = library.nc_inq_attname(file, id, number, name);
    if (code)
        return code;
    if (library.nc_inq_att(file, id, name, &type, &count))
        return NC_NOERR; /* it finds only names in normal UTF-8, as all that have a meaning are */
    ts_encoding encoding = encoding_of_type(type);
    char *values = ts_calloc(count + 1, encoding.size);
    code = library.nc_get_att(file, id, name, values);
    if (!code && type == NC_CHAR)
        ts_cf_set_text(to, name, values, (int64_t)count);
    else if (!code)
        ts_cf_set_numbers(to, name, values, encoding, (int64_t)count);
    free(values);
    return code;
}

static int read_attributes(int file, int id, int count, ts_cf_variable *to) {
    int code = NC_NOERR;
    for (int number = 0; !code && number < count; number++)
        code = read_attribute(file, id, number, to);
    return code;
}

/* The last axis of a variable of characters is the length of its strings. */
static int read_axes(int file, const int *dimensions, int count, int unlimited,
                     ts_cf_variable *to) {
    ts_netcdf3_storage *storage = to->handle;
    storage->has_records = count > 0 && dimensions[0] == unlimited;
    int axes = count - (to->is_text && count > storage->has_records);
    storage->has_many_axes = axes > TS_MAX_AXES;
    double bytes = to->encoding.size;
    for (int axis = 0; axis < count; axis++) {
        char name[NC_MAX_NAME + 1];
        size_t size;
        int code = library.nc_inq_dim(file, dimensions[axis], name, &size);
        if (code)
            return code;
        if (axis > 0 || !storage->has_records)
            bytes = fmin(bytes * (double)size, 0x1p50);
        if (axis == axes) {
            storage->width = (int64_t)size;
        } else if (!storage->has_many_axes) {
            to->dimensions[to->shape.axes] = ts_sprintf("%s", name);
            to->shape.size[to->shape.axes++] = (int64_t)size;
        }
    }
    storage->bytes = (int64_t)bytes;
    return NC_NOERR;
}

static int read_variable(int file, int id, int unlimited, ts_cf_group *group) {
    char name[NC_MAX_NAME + 1];
    nc_type type;
    int axes, dimensions[NC_MAX_VAR_DIMS], attributes;
    int code = library.nc_inq_var(file, id, name, &type, &axes, dimensions, &attributes);
    if (code)
        return code;
    ts_netcdf3_storage *storage = ts_calloc(1, sizeof *storage);
    storage->width = 1;
    ts_cf_variable variable = {.name = ts_sprintf("%s", name),
                               .encoding = encoding_of_type(type),
                               .is_text = type == NC_CHAR,
                               .handle = storage};
    variable.encoding.swapped =
        variable.encoding.size > 1 && __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__;
    code = read_axes(file, dimensions, axes, unlimited, &variable);
    if (!code)
        code = read_attributes(file, id, attributes, &variable);
    ts_cf_group_add(group, variable);
    return code;
}

static int read_file(int file, ts_cf_group *group, int64_t *records) {
    int variables = 0, attributes = 0, unlimited = -1;
    size_t length = 0;
    int code = library.nc_inq(file, NULL, &variables, &attributes, &unlimited);
    if (!code && unlimited >= 0)
        code = library.nc_inq_dim(file, unlimited, NULL, &length);
    *records = length > INT64_MAX ? INT64_MAX : (int64_t)length;
    for (int id = 0; !code && id < variables; id++)
        code = read_variable(file, id, unlimited, group);
    ts_cf_variable whole = {0};
    if (!code)
        code = read_attributes(file, NC_GLOBAL, attributes, &whole);
    group->attributes = json_incref(whole.attributes);
    ts_cf_variable_free(&whole);
    return code;
}

ts_status ts_netcdf3_list(const char *path, int descriptor, ts_cf_group *group, int64_t *records) {
    static const ts_function functions[] = {FUNCTIONS(TS_FUNCTION_ENTRY)};
    ts_status status = ts_load_library(&NETCDF, functions, TS_LENGTH(functions), path);
    if (status)
        return status;
    /* The library would take some paths for URLs, so it never sees the user's. */
    char *own_path = ts_sprintf("/proc/self/fd/%d", descriptor);
    int file, code = library.nc_open(own_path, NC_NOWRITE, &file);
    free(own_path);
    if (!code) {
        code = read_file(file, group, records);
        library.nc_close(file);
    }
    if (code)
        return ts_fail(TS_BAD_INPUT, "%s: its header is damaged (%s); copy or write it again", path,
                       library.nc_strerror(code));
    return TS_OK;
}

#endif
