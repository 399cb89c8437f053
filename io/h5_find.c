/* Which dataset of an HDF5 file an operand means. */
#include <stdio.h>
#include <stdlib.h>

#include "io/h5_library.h"
#include "io/matlab.h"
#include "io/netcdf.h"

enum { MOST_LISTED = 20 };

typedef struct {
    int count;
    char *first; /* the path of the first numeric dataset */
    char list[TS_MESSAGE_SIZE / 2];
    size_t used;
    int data_count; /* without NetCDF's coordinates */
    char *first_data;
    char *helpers; /* as ts_netcdf_note_helpers keeps them */
} survey;

/* h5py keeps booleans as an enumeration. */
static bool is_numeric(hid_t dataset) {
    hid_t type = H5Dget_type(dataset);
    H5T_class_t kind = H5Tget_class(type);
    ts_h5_release(type);
    return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM;
}

static bool is_array(hid_t object) {
    return H5Iget_type(object) == H5I_DATASET && is_numeric(object) &&
           !ts_netcdf_is_bare_dimension(object);
}

static hid_t open_linked(hid_t root, const char *name, const H5L_info_t *link) {
    return link->type == H5L_TYPE_HARD ? H5Oopen(root, name, H5P_DEFAULT) : -1;
}

static herr_t note_helpers(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    hid_t object = open_linked(root, name, link);
    if (object >= 0)
        ts_netcdf_note_helpers(object, &((survey *)context)->helpers);
    ts_h5_release(object);
    return 0;
}

static void add_candidate(survey *found, hid_t object, const char *name) {
    if (found->count++ == 0)
        found->first = ts_sprintf("/%s", name);
    if (!ts_netcdf_is_coordinate(object, name, found->helpers) && found->data_count++ == 0)
        found->first_data = ts_sprintf("/%s", name);
    if (found->count <= MOST_LISTED && found->used < sizeof found->list)
        found->used += snprintf(found->list + found->used, sizeof found->list - found->used,
                                "%s/%s", found->used ? ", " : "", name);
}

/* MATLAB's sparse and complex arrays count, though unread: else another would stand in for them. */
static herr_t note_dataset(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    hid_t object = ts_matlab_is_internal(root, name) ? -1 : open_linked(root, name, link);
    if (object >= 0 &&
        (ts_matlab_is_variable(object) ? ts_matlab_is_numeric(object) : is_array(object)))
        add_candidate(context, object, name);
    ts_h5_release(object);
    return 0;
}

static ts_status refuse(const ts_input_file *input, const survey *found, const char *problem) {
    if (found->count == 0)
        return ts_fail(TS_BAD_INPUT, "%s: %s; the file holds no integer or real dataset",
                       input->path, problem);
    return ts_fail(TS_BAD_INPUT, "%s: %s; choose one as in %s:%s, from: %s%s", input->path, problem,
                   input->path, found->data_count ? found->first_data : found->first, found->list,
                   found->count > MOST_LISTED ? ", ..." : "");
}

/* Says what keeps `wanted` from being read. */
static ts_status examine(hid_t file, const char *wanted) {
    hid_t object = H5Oopen(file, wanted, H5P_DEFAULT);
    if (object < 0)
        return ts_fail(TS_BAD_INPUT, "there is no dataset %s", wanted);
    ts_status status = TS_OK;
    if (ts_matlab_is_variable(object))
        status = ts_matlab_require_readable(object, wanted);
    if (!status && !is_array(object))
        status = ts_fail(TS_BAD_INPUT, "%s %s", wanted,
                         H5Iget_type(object) != H5I_DATASET ? "is not a dataset"
                         : is_numeric(object)               ? "is a dimension without values"
                                                            : "holds neither integers nor reals");
    ts_h5_release(object);
    return status;
}

static ts_status take(hid_t file, const ts_input_file *input, const char *chosen, char **path) {
    if (examine(file, chosen))
        return ts_fail(TS_BAD_INPUT, "%s: %s", input->path, ts_failure());
    *path = ts_sprintf("%s", chosen);
    return TS_OK;
}

/* Takes the only candidate if `may_choose`; else lists them all after the problem. */
static ts_status search(hid_t file, const ts_input_file *input, const char *problem,
                        bool may_choose, char **path) {
    survey found = {0};
    ts_status status;
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note_helpers, &found) < 0 ||
        H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note_dataset, &found) < 0)
        status = ts_fail(TS_BAD_INPUT, "%s: the file is damaged (%s)", input->path, ts_h5_cause());
    else if (found.count == 1 && may_choose)
        status = take(file, input, found.first, path);
    else if (found.data_count == 1 && may_choose)
        status = take(file, input, found.first_data, path);
    else
        status = refuse(input, &found, problem);
    free(found.first);
    free(found.first_data);
    free(found.helpers);
    return status;
}

ts_status ts_h5_find_dataset(hid_t file, const ts_input_file *input, char **path) {
    const char *wanted = input->selector ? input->selector : "/data";
    hid_t object = H5Oopen(file, wanted, H5P_DEFAULT);
    if (object < 0 && H5Lexists(file, wanted, H5P_DEFAULT) > 0)
        return ts_fail(TS_BAD_INPUT, "%s: cannot open %s (%s); it is damaged, or a broken link",
                       input->path, wanted, ts_h5_cause());
    bool is_dataset =
        object >= 0 && H5Iget_type(object) == H5I_DATASET && !ts_netcdf_is_bare_dimension(object);
    bool is_matlab_array = object >= 0 && ts_matlab_is_numeric(object);
    ts_h5_release(object);
    if (is_matlab_array || examine(file, wanted) == TS_OK)
        return take(file, input, wanted, path);
    char *problem = ts_sprintf("%s", ts_failure());
    ts_status status = search(file, input, problem, !input->selector && !is_dataset, path);
    free(problem);
    return status;
}
