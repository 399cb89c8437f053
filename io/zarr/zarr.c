#include "io/zarr/zarr.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/files/path.h"

bool ts_zarr_recognise(const char *path) {
    static const char *const names[] = {"zarr.json", ".zarray", ".zgroup"};
    struct stat folder;
    if (stat(path, &folder) != 0 || !S_ISDIR(folder.st_mode))
        return false;
    bool found = ts_path_has_extension(path, ts_zarr_format.extensions);
    for (int n = 0; !found && n < TS_LENGTH(names); n++) {
        char *file = ts_sprintf("%s/%s", path, names[n]);
        found = access(file, F_OK) == 0;
        free(file);
    }
    return found;
}

static ts_status open_store(const ts_input_file *input, ts_reader **reader) {
    (void)reader;
    return ts_fail(TS_BAD_INPUT, "%s is a Zarr store, which is not read yet", input->path);
}

const ts_format ts_zarr_format = {.extensions = "zarr", .open = open_store};
