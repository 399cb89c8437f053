#include "dropin/library.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dropin/calls.h"

struct ts_library ts_library;

static void *open_beside_dropin(void) {
    Dl_info found;
    void *own;
    char folder[PATH_MAX], path[2 * PATH_MAX];
    if (!dladdr1(&ts_library, &found, &own, RTLD_DL_LINKMAP) ||
        dlinfo(own, RTLD_DI_ORIGIN, folder) != 0)
        return NULL;
    const char *slash = strrchr(found.dli_fname, '/');
    snprintf(path, sizeof path, "%s/%s", folder, slash ? slash + 1 : found.dli_fname);
    if (!realpath(path, folder)) /* the drop-in may have been named by a link */
        return NULL;
    snprintf(path, sizeof path, "%s/libtessera.so.0", dirname(folder));
    /* Under OMP_PROC_BIND, OpenMP's library binds the thread that loads it to one core. */
    cpu_set_t processors;
    bool are_known = sched_getaffinity(0, sizeof processors, &processors) == 0;
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (are_known)
        sched_setaffinity(0, sizeof processors, &processors);
    return handle;
}

static void load(void) {
    void *handle = open_beside_dropin();
    bool is_whole = handle;
#define BIND(name)                                                                                 \
    is_whole = is_whole && (ts_library.name = (__typeof__(ts_##name) *)dlsym(handle, "ts"          \
                                                                                     "_" #name));
    TS_LIBRARY_FUNCTIONS(BIND)
    if (is_whole)
        ts_library.handle = handle;
    else
        ts_dropin_say("warning: the drop-in takes no call, as it cannot load its library: %s",
                      dlerror());
}

bool ts_library_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return ts_library.handle;
}
