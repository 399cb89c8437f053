/* The attributes of a snapshot's datasets, such as to_cgs and h_scaling, give their units. They are
 * kept in a file in memory, since a long run needs its input only at the start. */
#include <stdlib.h>
#include <string.h>

#include "io/bodies/snapshot.h"
#include "io/bodies/snapshot_library.h"
#include "io/cf/variable.h"

/* A larger attribute would not fit in the header of an object. */
enum { LARGEST_ATTRIBUTE = 60000 };

/* Attributes that describe how the input stores its numbers do not apply to the output. */
static bool describes_storage(const char *name, hid_t type) {
    return ts_cf_is_packing(name) || strstr(name, "ompression") || strcmp(name, "CLASS") == 0 ||
           H5Tdetect_class(type, H5T_REFERENCE) > 0 ||
           (H5Tget_class(type) != H5T_STRING && H5Tdetect_class(type, H5T_VLEN) > 0);
}

static herr_t copy_attribute(hid_t from, const char *name, const H5A_info_t *info, void *to) {
    (void)info;
    hid_t attribute = H5Aopen(from, name, H5P_DEFAULT), stored = H5Aget_type(attribute);
    hid_t type = H5Tcopy(stored), space = H5Aget_space(attribute), copy = H5I_INVALID_HID;
    hssize_t count = H5Sget_simple_extent_npoints(space);
    herr_t result = 0;
    if (count > 0 && count * (hssize_t)H5Tget_size(type) < LARGEST_ATTRIBUTE &&
        !describes_storage(name, type)) {
        void *values = ts_calloc(count, H5Tget_size(type));
        if (H5Aread(attribute, type, values) >= 0) {
            copy = H5Acreate2(*(hid_t *)to, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
            result = H5Awrite(copy, type, values);
            for (hssize_t i = 0; H5Tis_variable_str(type) > 0 && i < count; i++)
                H5free_memory(((char **)values)[i]);
        }
        free(values);
    }
    ts_h5_release(copy);
    ts_h5_release(space);
    ts_h5_release(type);
    ts_h5_release(stored);
    ts_h5_release(attribute);
    return result;
}

static bool copy_attributes(hid_t from, hid_t to) {
    return H5Aiterate2(from, H5_INDEX_NAME, H5_ITER_INC, NULL, copy_attribute, &to) >= 0;
}

static hid_t create_in_memory(const ts_catalogue *catalogue) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_core(access, 1 << 16, false);
    char *name = ts_sprintf("/attributes/%p", (const void *)catalogue); /* names no real file */
    hid_t file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    free(name);
    ts_h5_release(access);
    return file;
}

void ts_snapshot_keep_attributes(ts_catalogue *catalogue, hid_t group, const char *dataset,
                                 int type, const char *written_as) {
    char *key = ts_sprintf("%d %s", type, written_as);
    hid_t from = H5Oopen(group, dataset, H5P_DEFAULT);
    if (from >= 0 && catalogue->attributes <= 0)
        catalogue->attributes = create_in_memory(catalogue);
    if (from >= 0 && H5Lexists(catalogue->attributes, key, H5P_DEFAULT) == 0) {
        hid_t to = H5Gcreate2(catalogue->attributes, key, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        copy_attributes(from, to);
        ts_h5_release(to);
    }
    ts_h5_release(from);
    free(key);
}

bool ts_snapshot_restore_attributes(const ts_catalogue *catalogue, int type, const char *name,
                                    hid_t dataset) {
    char *key = ts_sprintf("%d %s", type, name);
    hid_t from = catalogue->attributes > 0 ? H5Oopen(catalogue->attributes, key, H5P_DEFAULT)
                                           : H5I_INVALID_HID;
    bool written = from < 0 || copy_attributes(from, dataset);
    ts_h5_release(from);
    free(key);
    return written;
}
