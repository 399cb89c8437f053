/* Which dataset of an HDF5 file an operand means.
 *
 * Without a name, that is /data, the variable of a NetCDF result, or else the only dataset. Every
 * dataset that may hold numbers counts, readable or not, so that a readable one is never silently
 * chosen in place of the one that the user means. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/json.h"
#include "io/files/file.h"
#include "io/files/path.h"
#include "io/hdf5/h5_complex.h"
#include "io/hdf5/matlab.h"
#include "io/hdf5/netcdf.h"

enum { MOST_LISTED = 20, DEEPEST_GROUP = 100 };

typedef struct {
    char *path;
    bool is_scale; /* of a dimension */
} candidate;

typedef struct {
    hid_t file;
    json_t *seen; /* a set of objects, as several links may lead to one */
    int depth;
    const char *group; /* the path of the one being listed */
    int64_t count;
    candidate *candidates;
    json_t *helpers; /* the set of the names that others give as their coordinates */
} survey;

static H5T_class_t class_of(hid_t dataset) {
    hid_t type = H5Dget_type(dataset);
    H5T_class_t kind = H5Tget_class(type);
    ts_h5_release(type);
    return kind;
}

/* h5py keeps booleans as an enumeration. */
static bool is_numeric(hid_t dataset) {
    H5T_class_t kind = class_of(dataset);
    return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM;
}

static bool may_hold_numbers(hid_t object) {
    if (ts_matlab_is_variable(object))
        return ts_matlab_may_hold_numbers(object);
    return H5Iget_type(object) == H5I_DATASET && class_of(object) != H5T_STRING &&
           !ts_netcdf_is_bare_dimension(object);
}

static bool is_first_visit(survey *self, hid_t object) {
    H5O_info_t info = {0};
#if H5_VERSION_GE(1, 12, 0)
    H5Oget_info3(object, &info, H5O_INFO_BASIC);
    const void *place = &info.token;
    size_t place_bytes = sizeof info.token;
#else
    H5Oget_info2(object, &info, H5O_INFO_BASIC);
    const void *place = &info.addr;
    size_t place_bytes = sizeof info.addr;
#endif
    uint64_t words[2] = {0};
    memcpy(words, place, place_bytes);
    char home[PATH_MAX] = "";
    H5Fget_name(object, home, sizeof home);
    char *key =
        ts_sprintf("%s %" PRIx64 " %" PRIx64, ts_file_identity(home).text, words[0], words[1]);
    bool is_new = !json_object_get(self->seen, key);
    json_object_set_new(self->seen, key, json_null());
    free(key);
    return is_new;
}

static void add_candidate(survey *self, const char *path, hid_t object) {
    if (self->count == 0 || self->count == ts_floor_power_of_two(self->count))
        self->candidates = ts_realloc(self->candidates, 2 * self->count + 1, sizeof(candidate));
    self->candidates[self->count++] =
        (candidate){ts_sprintf("%s", path), object >= 0 && ts_netcdf_is_dimension(object)};
}

static herr_t list_group(survey *self, hid_t group, const char *path);

static herr_t note_link(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    (void)link;
    survey *self = context;
    if (ts_matlab_is_internal(name))
        return 0;
    char *path = ts_sprintf("%s/%s", self->group, name);
    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    herr_t result = 0;
    if (object < 0) {
        add_candidate(self, path, object);
    } else if (is_first_visit(self, object)) {
        ts_netcdf_note_helpers(object, self->helpers);
        if (may_hold_numbers(object) || self->depth == DEEPEST_GROUP)
            add_candidate(self, path, object);
        else if (H5Iget_type(object) == H5I_GROUP)
            result = list_group(self, object, path);
    }
    ts_h5_release(object);
    free(path);
    return result;
}

static herr_t list_group(survey *self, hid_t group, const char *path) {
    const char *parent = self->group;
    self->group = path;
    self->depth++;
    herr_t result = H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, note_link, self);
    self->depth--;
    self->group = parent;
    return result;
}

static ts_status refuse_unopened(hid_t file, const char *path) {
    char *cause = ts_sprintf("%s", ts_h5_cause());
    H5L_info_t link;
    if (H5Lexists(file, path, H5P_DEFAULT) <= 0 || H5Lget_info(file, path, &link, H5P_DEFAULT) < 0)
        ts_set_error("there is no dataset %s", path);
    else if (link.type == H5L_TYPE_HARD || strstr(cause, "version"))
        ts_set_error("%s is in a newer HDF5 format than this build's library, %s, or is damaged "
                     "(%s); write it without libver='latest', or build with a newer HDF5",
                     path, ts_h5_version().text, cause);
    else
        ts_set_error("%s is a broken link (%s)", path, cause);
    free(cause);
    return TS_BAD_INPUT;
}

static const char *objection_to(hid_t object) {
    if (H5Iget_type(object) != H5I_DATASET)
        return "is not a dataset";
    if (ts_netcdf_is_bare_dimension(object))
        return "is a dimension without values";
    if (class_of(object) == H5T_COMPOUND)
        return ts_h5_is_complex(object)
                   ? NULL
                   : "is of a compound type that is not a complex number; save one field of it";
    return is_numeric(object) ? NULL : "is of a type that holds neither integers nor reals";
}

/* Says what keeps `path` from being read. */
static ts_status examine(hid_t file, const char *path) {
    hid_t object = H5Oopen(file, path, H5P_DEFAULT);
    if (object < 0)
        return refuse_unopened(file, path);
    ts_status status = TS_OK;
    if (ts_matlab_is_variable(object))
        status = ts_matlab_require_readable(object, path);
    const char *objection = status ? NULL : objection_to(object);
    ts_h5_release(object);
    return objection ? ts_fail(TS_BAD_INPUT, "%s %s", path, objection) : status;
}

static ts_status take(hid_t file, const ts_input_file *input, const char *chosen, char **path) {
    if (examine(file, chosen))
        return ts_fail(TS_BAD_INPUT, "%s: %s", input->path, ts_last_error());
    *path = ts_sprintf("%s%s", *chosen == '/' ? "" : "/", chosen);
    return TS_OK;
}

/* NetCDF's coordinates only describe the data. */
static bool is_data(const survey *self, const candidate *one) {
    return !one->is_scale && !json_object_get(self->helpers, ts_path_name(one->path));
}

static const char *only_candidate(const survey *self) {
    const char *found = NULL;
    for (const candidate *one = self->candidates; one < self->candidates + self->count; one++) {
        if (self->count > 1 && !is_data(self, one))
            continue;
        if (found)
            return NULL;
        found = one->path;
    }
    return found;
}

/* Lists the candidates after the problem, with the cause of the first that cannot be read. */
static ts_status refuse(const survey *self, const ts_input_file *input, const char *problem) {
    if (self->count == 0)
        return ts_fail(TS_BAD_INPUT, "%s: %s; the file holds no integer or real dataset",
                       input->path, problem);
    char list[TS_MESSAGE_SIZE / 2] = "", *cause = NULL;
    const char *example = NULL;
    for (int64_t c = 0; c < ts_min(self->count, MOST_LISTED); c++) {
        const candidate *one = &self->candidates[c];
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s%s", c ? ", " : "", one->path,
                 is_data(self, one) ? "" : " (a coordinate)");
        if (examine(self->file, one->path) == TS_OK)
            example = !example && is_data(self, one) ? one->path : example;
        else if (!cause && !input->selector)
            cause = ts_sprintf(", and %s", ts_last_error());
    }
    ts_set_error("%s: %s%s; choose one as in %s:%s, from: %s%s", input->path, problem,
                 cause ? cause : "", input->path, example ? example : self->candidates->path, list,
                 self->count > MOST_LISTED ? ", ..." : "");
    free(cause);
    return TS_BAD_INPUT;
}

/* Takes the only candidate if `may_choose`; else lists them all after the problem. */
static ts_status search(hid_t file, const ts_input_file *input, const char *problem,
                        bool may_choose, char **path) {
    survey self = {.file = file, .seen = json_object(), .helpers = json_object()};
    hid_t root = H5Oopen(file, "/", H5P_DEFAULT);
    ts_status status;
    if (root < 0 || !is_first_visit(&self, root) || list_group(&self, root, "") < 0)
        status = ts_fail(TS_BAD_INPUT, "%s: the file is damaged (%s)", input->path, ts_h5_cause());
    else if (may_choose && only_candidate(&self))
        status = take(file, input, only_candidate(&self), path);
    else
        status = refuse(&self, input, problem);
    ts_h5_release(root);
    for (int64_t c = 0; c < self.count; c++)
        free(self.candidates[c].path);
    free(self.candidates);
    json_decref(self.helpers);
    json_decref(self.seen);
    return status;
}

static ts_status find_path(hid_t file, const ts_input_file *input, const char *wanted,
                           char **path) {
    hid_t object = H5Oopen(file, wanted, H5P_DEFAULT);
    bool is_meant = object < 0 ? H5Lexists(file, wanted, H5P_DEFAULT) > 0
                               : ts_matlab_is_numeric(object) || !examine(file, wanted);
    bool is_dataset =
        object >= 0 && H5Iget_type(object) == H5I_DATASET && !ts_netcdf_is_bare_dimension(object);
    bool is_scale = !input->selector && is_dataset && ts_netcdf_is_dimension(object);
    ts_h5_release(object);
    if (is_scale)
        return search(file, input, "/data is a coordinate", true, path);
    if (is_meant)
        return take(file, input, wanted, path);
    examine(file, wanted);
    char *problem = ts_sprintf("%s", ts_last_error());
    ts_status status = search(file, input, problem, !input->selector && !is_dataset, path);
    free(problem);
    return status;
}

/* Other programs copy the attribute that names a result's variable, and those files are searched.
 */
ts_status ts_h5_find_dataset(hid_t file, const ts_input_file *input, char **path) {
    char *own = ts_h5_text_attribute(file, TS_H5_VARIABLE);
    bool is_own = *own && ts_h5_has_attribute(file, TS_H5_RECORD) &&
                  !ts_h5_has_attribute(file, "_NCProperties");
    ts_status status = find_path(file, input,
                                 input->selector ? input->selector
                                 : is_own        ? own
                                                 : "/data",
                                 path);
    free(own);
    return status;
}
