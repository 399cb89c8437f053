#include "io/arrays/loading.h"

#include <dlfcn.h>
#include <string.h>

ts_status ts_load_library(const ts_loadable *library, const ts_function *functions, int count,
                          const char *path) {
    if (!library->soname)
        return ts_fail(TS_BAD_INPUT,
                       "%s is %s, and Tessera was built without %s; install it (%s) and run make",
                       path, library->kind, library->name, library->packages);
    void *handle = dlopen(library->soname, RTLD_LAZY | RTLD_LOCAL), *found = handle;
    for (int f = 0; found && f < count; f++) {
        found = dlsym(handle, functions[f].name);
        memcpy(functions[f].pointer, &found, sizeof found);
    }
    if (!found)
        return ts_fail(TS_BAD_INPUT, "%s is %s, and %s cannot be loaded (%s); install it (%s)",
                       path, library->kind, library->name, dlerror(), library->packages);
    return TS_OK;
}
