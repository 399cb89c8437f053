/* What every HDF5 file of Tessera's says of its run: the format's version, /run and /history. */

#include "io/hdf5/h5_attributes.h"

enum { FORMAT_VERSION = 1 };
static const char VERSION_NAME[] = "tessera_format";

static bool write_record(hid_t file, const char *record) {
    hid_t text = ts_h5_text_type(), scalar = H5Screate(H5S_SCALAR);
    hid_t dataset = H5Dcreate2(file, "run", text, scalar, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written =
        dataset >= 0 && H5Dwrite(dataset, text, H5S_ALL, H5S_ALL, H5P_DEFAULT, &record) >= 0;
    written = written && H5Dclose(dataset) >= 0;
    ts_h5_release(scalar);
    ts_h5_release(text);
    return written;
}

/* The `width` numbers from `first` of each of the history's rows. */
static hid_t select_column(const ts_history *history, int first, int width) {
    hid_t space = H5Screate_simple(2, (hsize_t[]){history->rows, ts_history_width(history)}, NULL);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, first}, NULL,
                        (hsize_t[]){history->rows, width}, NULL);
    return space;
}

static bool write_history(hid_t file, const ts_history *history) {
    hid_t creation = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_link_creation_order(creation, TS_H5_IN_ORDER);
    hid_t group = H5Gcreate2(file, "history", H5P_DEFAULT, creation, H5P_DEFAULT);
    ts_h5_release(creation);
    bool written = group >= 0;
    int first = 0;
    for (const ts_history_column *column = history->columns; written && column->name; column++) {
        hsize_t sizes[] = {history->rows, column->width};
        hid_t stored = H5Screate_simple(column->width > 1 ? 2 : 1, sizes, NULL);
        hid_t held = select_column(history, first, column->width);
        hid_t dataset = H5Dcreate2(group, column->name, ts_h5_native_type(column->dtype), stored,
                                   H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        written = dataset >= 0 && H5Dwrite(dataset, H5T_NATIVE_DOUBLE, held, H5S_ALL, H5P_DEFAULT,
                                           history->values) >= 0;
        written = written && H5Dclose(dataset) >= 0;
        ts_h5_release(held);
        ts_h5_release(stored);
        first += column->width;
    }
    ts_h5_release(group);
    return written;
}

static bool write_version_and_history(hid_t file, const ts_history *history) {
    return ts_h5_write_attribute(file, VERSION_NAME, H5T_STD_I32LE, &(double){FORMAT_VERSION}, 0) &&
           (!history->columns || write_history(file, history));
}

bool ts_h5_write_run(hid_t file, const char *record, const ts_history *history) {
    return write_record(file, record) && write_version_and_history(file, history);
}

bool ts_h5_write_netcdf_run(hid_t file, const char *record, const ts_history *history) {
    return write_version_and_history(file, history) &&
           ts_h5_put_text(file, TS_H5_RECORD, record, true);
}

static ts_status open_own(const char *path, hid_t *file) {
    *file = ts_h5_open_path(path, H5F_ACC_RDONLY, false);
    double version;
    if (*file < 0)
        return ts_fail(TS_BAD_INPUT, "%s", ts_h5_cause());
    if (ts_h5_number_attribute(*file, VERSION_NAME, &version, 1) != 1)
        return ts_fail(TS_BAD_INPUT, "Tessera did not write it");
    if (version > FORMAT_VERSION)
        return ts_fail(TS_BAD_INPUT, "a later Tessera wrote it, in format %g", version);
    return TS_OK;
}

ts_status ts_h5_read_record(const char *path, char **record) {
    hid_t file;
    ts_status status = open_own(path, &file);
    hid_t dataset = status ? H5I_INVALID_HID : H5Dopen2(file, "run", H5P_DEFAULT);
    hid_t text = ts_h5_text_type(), scalar = H5Screate(H5S_SCALAR);
    char *held = NULL;
    if (!status && (H5Dread(dataset, text, scalar, H5S_ALL, H5P_DEFAULT, &held) < 0 || !held))
        status = ts_fail(TS_BAD_INPUT, "its /run is damaged");
    *record = status ? NULL : ts_sprintf("%s", held);
    H5free_memory(held);
    ts_h5_release(scalar);
    ts_h5_release(text);
    ts_h5_release(dataset);
    ts_h5_release(file);
    return status;
}

static bool read_column(hid_t group, const ts_history_column *column, int first,
                        ts_history *history) {
    hid_t dataset = H5Dopen2(group, column->name, H5P_DEFAULT), stored = H5Dget_space(dataset);
    hssize_t count = H5Sget_simple_extent_npoints(stored);
    bool is_sound = count > 0 && (hsize_t)count <= H5Dget_storage_size(dataset);
    if (is_sound && first == 0)
        ts_history_resize(history, count / column->width);
    hid_t held = select_column(history, first, column->width);
    is_sound = is_sound && H5Dread(dataset, H5T_NATIVE_DOUBLE, held, H5S_ALL, H5P_DEFAULT,
                                   history->values) >= 0;
    ts_h5_release(held);
    ts_h5_release(stored);
    ts_h5_release(dataset);
    return is_sound;
}

ts_status ts_h5_read_history(const char *path, ts_history *history) {
    hid_t file;
    ts_status status = open_own(path, &file);
    hid_t group = status ? H5I_INVALID_HID : H5Gopen2(file, "history", H5P_DEFAULT);
    int first = 0;
    for (const ts_history_column *column = history->columns; !status && column && column->name;
         column++) {
        if (!read_column(group, column, first, history))
            status = ts_fail(TS_BAD_INPUT, "its /history/%s is damaged", column->name);
        first += column->width;
    }
    ts_h5_release(group);
    ts_h5_release(file);
    return status;
}
