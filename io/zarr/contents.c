#include "io/zarr/contents.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/parse.h"
#include "io/files/file.h"
#include "io/zarr/node.h"

/* Where a walk is. */
typedef struct {
    bool in_array, is_top; /* the latter in the folder that has the metadata */
    int indices;           /* that a chunk's key still lacks there */
} position;

static ts_status examine_node(const char *folder);
static ts_status examine_folder(const char *folder, position at);

/* The indices in a part of a key, such as "c", "c.0.1" or "12"; -1 for any other name. */
static int count_indices(const char *name, bool is_top) {
    if (is_top && strcmp(name, "c") == 0)
        return 0;
    name += is_top && strncmp(name, "c.", 2) == 0 ? 2 : 0;
    for (int count = 1;; count++) {
        size_t digits = strspn(name, "0123456789");
        if (digits == 0 || (digits > 1 && *name == '0') || (name[digits] && name[digits] != '.'))
            return -1;
        if (!name[digits])
            return count;
        name += digits + 1;
    }
}

static ts_status examine_entry(const char *path, const char *name, position at) {
    struct stat entry;
    if (lstat(path, &entry) != 0)
        return ts_file_unreadable(path);
    int indices = at.in_array ? count_indices(name, at.is_top) : -1;
    if (S_ISDIR(entry.st_mode) && !at.in_array && ts_zarr_node_file(path))
        return examine_node(path);
    if (S_ISDIR(entry.st_mode) && indices >= 0 && indices < at.indices)
        return examine_folder(path, (position){true, false, at.indices - indices});
    bool is_metadata =
        at.is_top && ts_choice_position(name, "zarr.json|.zarray|.zgroup|.zattrs|.zmetadata") >= 0;
    bool is_chunk = indices == at.indices || (at.indices == 0 && strcmp(name, "0") == 0);
    if (!S_ISDIR(entry.st_mode) && (is_metadata || (at.in_array && is_chunk)))
        return TS_OK;
    return ts_fail(TS_BAD_INPUT, "%s is no part of the store, and would be lost", path);
}

static ts_status examine_folder(const char *folder, position at) {
    DIR *listing = opendir(folder);
    if (!listing)
        return ts_file_unreadable(folder);
    ts_status status = TS_OK;
    for (const struct dirent *entry; !status && (entry = readdir(listing));) {
        char *path = ts_sprintf("%s/%s", folder, entry->d_name);
        if (ts_choice_position(entry->d_name, ".|..") < 0)
            status = examine_entry(path, entry->d_name, at);
        free(path);
    }
    closedir(listing);
    return status;
}

static ts_status examine_node(const char *folder) {
    ts_zarr_node node;
    ts_status status = ts_zarr_node_load(folder, &node);
    position at = {node.is_array, true,
                   (int)json_array_size(json_object_get(node.document, "shape"))};
    ts_zarr_node_free(&node);
    return status ? status : examine_folder(folder, at);
}

ts_status ts_zarr_require_only_store(const char *path) {
    if (!ts_zarr_node_file(path))
        return ts_fail(
            TS_BAD_INPUT,
            "%s is not a Zarr store, and --force replaces nothing else; give another name", path);
    if (examine_node(path))
        return ts_fail(TS_BAD_INPUT,
                       "%s is not replaced, because %s; move it, or give another name", path,
                       ts_last_error());
    return TS_OK;
}
