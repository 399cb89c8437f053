/* Which dataset of an HDF5 file an operand means. */
#include <stdio.h>
#include <stdlib.h>

#include "io/h5_library.h"

enum { MOST_LISTED = 20 };

typedef struct {
    int count;
    char *first; /* the path of the first numeric dataset */
    char list[TS_MESSAGE_SIZE / 2];
    size_t used;
} survey;

/* h5py keeps booleans as an enumeration. */
static bool is_numeric(hid_t dataset) {
    hid_t type = H5Dget_type(dataset);
    H5T_class_t kind = H5Tget_class(type);
    ts_h5_release(type);
    return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM;
}

static herr_t note_dataset(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    survey *found = context;
    hid_t object = link->type == H5L_TYPE_HARD ? H5Oopen(root, name, H5P_DEFAULT) : -1;
    if (object >= 0 && H5Iget_type(object) == H5I_DATASET && is_numeric(object)) {
        if (found->count++ == 0)
            found->first = ts_sprintf("/%s", name);
        if (found->count <= MOST_LISTED && found->used < sizeof found->list)
            found->used += snprintf(found->list + found->used, sizeof found->list - found->used,
                                    "%s/%s", found->used ? ", " : "", name);
    }
    ts_h5_release(object);
    return 0;
}

static ts_status refuse(const ts_input_file *input, const survey *found, const char *problem) {
    if (found->count == 0)
        return ts_fail(TS_BAD_INPUT, "%s: %s; the file holds no integer or real dataset",
                       input->path, problem);
    return ts_fail(TS_BAD_INPUT, "%s: %s; choose one as in %s:%s, from: %s%s", input->path, problem,
                   input->path, found->first, found->list,
                   found->count > MOST_LISTED ? ", ..." : "");
}

ts_status ts_h5_find_dataset(hid_t file, const ts_input_file *input, char **path) {
    const char *wanted = input->selector ? input->selector : "/data";
    hid_t object = H5Oopen(file, wanted, H5P_DEFAULT);
    bool is_dataset = object >= 0 && H5Iget_type(object) == H5I_DATASET;
    bool suits = is_dataset && is_numeric(object);
    ts_h5_release(object);
    if (suits) {
        *path = ts_sprintf("%s", wanted);
        return TS_OK;
    }
    if (object < 0 && H5Lexists(file, wanted, H5P_DEFAULT) > 0)
        return ts_fail(TS_BAD_INPUT, "%s: cannot open %s (%s); it is damaged, or a broken link",
                       input->path, wanted, ts_h5_cause());

    survey found = {0};
    ts_status status = TS_OK;
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note_dataset, &found) < 0) {
        status = ts_fail(TS_BAD_INPUT, "%s: the file is damaged (%s)", input->path, ts_h5_cause());
    } else if (input->selector || is_dataset) {
        char *problem = ts_sprintf(is_dataset    ? "%s holds neither integers nor reals"
                                   : object >= 0 ? "%s is not a dataset"
                                                 : "there is no dataset %s",
                                   wanted);
        status = refuse(input, &found, problem);
        free(problem);
    } else if (found.count == 1) {
        *path = ts_sprintf("%s", found.first);
    } else {
        status = refuse(input, &found, "there is no dataset /data");
    }
    free(found.first);
    return status;
}
