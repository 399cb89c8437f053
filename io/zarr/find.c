#include "io/zarr/find.h"

#include <stdlib.h>
#include <string.h>

#include "io/files/file.h"
#include "io/files/path.h"
#include "io/zarr/ome.h"
#include "io/zarr/variables.h"

enum { MOST_LISTED = 20 };

static void list_name(char **list, int *count, const ts_zarr_place *place, const char *name,
                      const char *ending) {
    if (++*count > MOST_LISTED + 1)
        return;
    char *longer = *count > MOST_LISTED
                       ? ts_sprintf("%s, and more", *list)
                       : ts_sprintf("%s%s%s/%s%s", *list, *count > 1 ? ", " : "",
                                    place->dataset ? place->dataset : "", name, ending);
    free(*list);
    *list = longer;
}

/* Lists the members of the group that the search has reached. `absent` may be NULL. */
static ts_status refuse_choice(const ts_input_file *input, const ts_zarr_place *place,
                               const ts_zarr_members *members, const char *absent) {
    char *list = ts_sprintf("%s", "");
    int count = 0;
    for (int v = 0; v < members->arrays.count; v++)
        if (!members->arrays.variables[v].is_text)
            list_name(&list, &count, place, members->arrays.variables[v].name, "");
    for (size_t g = 0; g < json_array_size(members->groups); g++)
        list_name(&list, &count, place, json_string_value(json_array_get(members->groups, g)), "/");
    if (absent)
        ts_set_error("%s has no array or group '%s'; it has %s", place->array.folder, absent,
                     count ? list : "none");
    else if (count)
        ts_set_error("%s holds several arrays or groups; write %s:/NAME for one of %s",
                     place->array.folder, input->path, list);
    else
        ts_set_error("%s holds no array of numbers", place->array.folder);
    free(list);
    return TS_BAD_INPUT;
}

static ts_status enter_member(const ts_input_file *input, ts_zarr_place *place, const char *name) {
    if (place->array.is_array)
        return ts_fail(TS_BAD_INPUT, "%s holds one array, and has no '%s'", place->array.folder,
                       name);
    char *folder = ts_sprintf("%s/%s", place->array.folder, name);
    ts_status status;
    if (strcmp(name, "..") != 0 && ts_zarr_node_file(folder)) {
        char *dataset = ts_sprintf("%s/%s", place->dataset ? place->dataset : "", name);
        free(place->dataset);
        place->dataset = dataset;
        ts_zarr_node_free(&place->array);
        status = ts_zarr_node_load(folder, &place->array);
        status = status ? status : ts_input_spare(input, folder);
    } else {
        ts_zarr_members members;
        ts_zarr_members_load(&place->array, &members);
        status = refuse_choice(input, place, &members, name);
        ts_zarr_members_free(&members);
    }
    free(folder);
    return status;
}

static ts_status follow(const ts_input_file *input, ts_zarr_place *place, const char *path) {
    char *copy = ts_sprintf("%s", path), *rest = copy;
    ts_status status = TS_OK;
    for (const char *name; !status && (name = strsep(&rest, "/"));)
        if (*name && strcmp(name, ".") != 0)
            status = enter_member(input, place, name);
    free(copy);
    return status;
}

/* bioformats2raw puts a group "OME", which has no arrays, beside the images. */
static const char *only_member(const ts_zarr_members *members) {
    size_t groups = json_array_size(members->groups);
    const char *last = json_string_value(json_array_get(members->groups, groups - 1));
    if (members->arrays.count == 0 && (groups == 1 || (groups == 2 && strcmp(last, "OME") == 0)))
        return json_string_value(json_array_get(members->groups, 0));
    const ts_cf_variable *data = groups == 0 ? ts_cf_only_data(&members->arrays) : NULL;
    return data ? data->name : NULL;
}

static ts_status enter_default(const ts_input_file *input, ts_zarr_place *place) {
    if (*ts_ome_first_path(&place->array))
        return follow(input, place, ts_ome_first_path(&place->array));
    ts_zarr_members members;
    ts_status status = ts_zarr_members_load(&place->array, &members);
    const char *name = status ? NULL : only_member(&members);
    if (!status)
        status =
            name ? enter_member(input, place, name) : refuse_choice(input, place, &members, NULL);
    ts_zarr_members_free(&members);
    return status;
}

/* The full path of an array. If its folder is a link, that is followed unless it lies in a group.
 */
static char *full_path(const char *folder) {
    const char *name = ts_path_name(folder);
    char *above = ts_path_folder(folder);
    char *group = *name != '.' && ts_zarr_node_file(above) ? realpath(above, NULL) : NULL;
    char *path = group ? ts_sprintf("%s/%s", group, name) : realpath(folder, NULL);
    free(group);
    free(above);
    return path;
}

static ts_status find_groups(const ts_input_file *input, ts_zarr_place *place) {
    char *path = full_path(place->array.folder);
    if (!path)
        return ts_file_unreadable(place->array.folder);
    place->name = ts_sprintf("%s", ts_path_name(path));
    ts_status status = TS_OK;
    for (char *slash; !status && place->depth < TS_ZARR_DEEPEST && (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (!*path || !ts_zarr_node_file(path))
            break;
        status = ts_zarr_node_load(path, &place->groups[place->depth++]);
        status = status ? status : ts_input_spare(input, path);
    }
    free(path);
    return status;
}

ts_status ts_zarr_find(const ts_input_file *input, ts_zarr_place *place) {
    *place = (ts_zarr_place){0};
    char *folder = ts_sprintf("%s", input->path);
    for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
        folder[--length] = '\0';
    ts_status status = ts_zarr_node_load(folder, &place->array);
    free(folder);
    if (!status && input->selector)
        status = follow(input, place, input->selector);
    for (int depth = 0; !status && !place->array.is_array; depth++)
        status = depth < TS_ZARR_DEEPEST
                     ? enter_default(input, place)
                     : ts_fail(TS_BAD_INPUT, "%s: its groups lead to no array", input->path);
    return status ? status : find_groups(input, place);
}

void ts_zarr_place_free(ts_zarr_place *place) {
    ts_zarr_node_free(&place->array);
    for (int g = 0; g < place->depth; g++)
        ts_zarr_node_free(&place->groups[g]);
    free(place->dataset);
    free(place->name);
}
