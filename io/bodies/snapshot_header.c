/* The counts, masses and time in the header of one HDF5 file of a snapshot. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "io/bodies/snapshot.h"
#include "io/bodies/snapshot_library.h"

/* K for the name PartTypeK, else -1. */
static long type_of_group(const char *name) {
    static const char prefix[] = "PartType";
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0 || !isdigit((unsigned char)name[length]))
        return -1;
    char *end;
    long type = strtol(name + length, &end, 10);
    return *end ? -1 : type;
}

/* Stops at a type that is too high. */
static herr_t note_group(hid_t root, const char *name, const H5L_info_t *link, void *has_group) {
    (void)root, (void)link;
    long type = type_of_group(name);
    if (type >= 0 && type < TS_MOST_BODY_TYPES)
        ((bool *)has_group)[type] = true;
    return type >= TS_MOST_BODY_TYPES;
}

static herr_t find_groups(hid_t file, bool has_group[TS_MOST_BODY_TYPES]) {
    return H5Literate(file, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, note_group, has_group);
}

bool ts_snapshot_recognise_h5(const char *path) {
    hid_t file = ts_h5_open_path(path, H5F_ACC_RDONLY, false);
    bool has_group[TS_MOST_BODY_TYPES] = {0};
    bool is_snapshot =
        file >= 0 &&
        (find_groups(file, has_group) > 0 || memchr(has_group, true, sizeof has_group) ||
         H5Aexists_by_name(file, "Header", "NumPart_ThisFile", H5P_DEFAULT) > 0 ||
         H5Aexists_by_name(file, "Header", "NumPart_Total", H5P_DEFAULT) > 0);
    ts_h5_release(file);
    return is_snapshot;
}

static ts_status read_numbers(hid_t group, const char *name, double *values, int most,
                              int *length) {
    *length = ts_h5_number_attribute(group, name, values, most);
    if (*length < 0)
        return most == 1
                   ? ts_fail(TS_BAD_INPUT, "%s is not one number", name)
                   : ts_fail(TS_BAD_INPUT, "%s is not a list of at most %d numbers", name, most);
    for (int i = 0; i < *length; i++)
        if (!isfinite(values[i]))
            return ts_fail(TS_BAD_INPUT, "%s holds %g", name, values[i]);
    return TS_OK;
}

static ts_status read_counts(hid_t group, const char *name, double *values, int most, int64_t limit,
                             int *length) {
    ts_status status = read_numbers(group, name, values, most, length);
    for (int i = 0; !status && i < *length; i++)
        if (values[i] < 0 || values[i] >= (double)limit || values[i] != floor(values[i]))
            status = ts_fail(TS_BAD_INPUT, "%s holds %s, which is not a valid count", name,
                             ts_text_real(values[i]).text);
    return status;
}

static ts_status read_attributes(hid_t group, ts_snapshot_header *header) {
    const int most = TS_MOST_BODY_TYPES;
    const int64_t word = (int64_t)1 << 32;
    double files = 1, high[TS_MOST_BODY_TYPES] = {0};
    int length;
    ts_status status = read_numbers(group, "Time", &header->time, 1, &length);
    if (!status)
        status = read_numbers(group, "MassTable", header->mass, most, &length);
    if (!status)
        status =
            read_counts(group, "NumFilesPerSnapshot", &files, 1, TS_MOST_SNAPSHOT_FILES, &length);
    if (!status)
        status = read_counts(group, "NumPart_ThisFile", header->count, most, TS_MAX_ELEMENTS,
                             &header->count_length);
    if (!status)
        status = read_counts(group, "NumPart_Total", header->total, most, TS_MAX_ELEMENTS,
                             &header->total_length);
    if (!status)
        status = read_counts(group, "NumPart_Total_HighWord", high, most, TS_MAX_ELEMENTS / word,
                             &length);
    if (status)
        return status;
    header->files = (int)fmax(files, 1); /* writers of initial conditions may leave it 0 */
    for (int type = 0; type < header->total_length; type++)
        if (header->total[type] < (double)word) /* else it has its high word already */
            header->total[type] += high[type] * (double)word;
    return TS_OK;
}

ts_status ts_snapshot_read_header(hid_t file, const char *path, ts_snapshot_header *header) {
    *header = (ts_snapshot_header){0};
    herr_t found = find_groups(file, header->has_group);
    if (found < 0)
        return ts_fail(TS_BAD_INPUT, "%s: the file is damaged (%s); copy or write it again", path,
                       ts_h5_cause());
    if (found > 0)
        return ts_fail(TS_BAD_INPUT, "%s: it has a particle type above %d; number them from 0",
                       path, TS_MOST_BODY_TYPES - 1);
    hid_t group = H5Gopen2(file, "Header", H5P_DEFAULT);
    if (group < 0)
        return ts_fail(TS_BAD_INPUT,
                       "%s: it has no group /Header, so it may be part of a snapshot; add one, "
                       "which may be empty if the file is whole",
                       path);
    ts_status status = read_attributes(group, header);
    ts_h5_release(group);
    return status ? ts_fail(status, "%s: the header's %s; correct it", path, ts_last_error())
                  : TS_OK;
}
