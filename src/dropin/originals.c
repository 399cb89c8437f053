#include "dropin/originals.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dropin/calls.h"
#include "dropin/library.h"

static bool is_own(const void *function) {
    Dl_info own, other;
    return dladdr((void *)is_own, &own) && dladdr(function, &other) &&
           own.dli_fbase == other.dli_fbase;
}

/* In a loaded library or its dependencies. One that has the function then stays loaded. */
static void *find_through(const char *library, const char *name) {
    void *handle = library && *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = handle ? dlsym(handle, name) : NULL;
    if (function && !is_own(function))
        return function;
    if (handle)
        dlclose(handle);
    return NULL;
}

typedef struct {
    int to_skip;
    char *name;
} library_search;

static int copy_name(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    library_search *search = context;
    if (search->to_skip-- > 0)
        return 0;
    search->name = strdup(library->dlpi_name);
    return 1;
}

/* dlopen must not be called during dl_iterate_phdr, so that fetches one name at a time. */
static void find_anywhere(const char *name, ts_original *found) {
    for (int index = 0; !found->is_guess; index++) {
        library_search search = {index, NULL};
        if (!dl_iterate_phdr(copy_name, &search))
            break;
        void *function = find_through(search.name, name);
        if (!found->function)
            found->function = function;
        found->is_guess = function && function != found->function;
        free(search.name);
    }
}

/* Python loads the libraries of an extension privately, where RTLD_NEXT does not look. And the
 * caller's address may belong to a go-between, such as libffi. */
static ts_original find(const char *name, const void *caller) {
    ts_original found = {caller, dlsym(RTLD_NEXT, name), false};
    Dl_info place;
    if (!found.function && dladdr(caller, &place))
        found.function = find_through(place.dli_fname, name);
    if (!found.function)
        find_anywhere(name, &found);
    return found;
}

void *ts_original_find(const char *name, const void *caller) {
    return find(name, caller).function;
}

ts_original ts_original_of(ts_original remembered[TS_REMEMBERED_CALLERS], const char *name,
                           const void *caller) {
    ts_original *known = &remembered[(uintptr_t)caller % TS_REMEMBERED_CALLERS];
    if (known->caller == caller)
        return *known;
    ts_original found = find(name, caller);
    /* A linker drops a BLAS of which the program calls only what the drop-in has too. */
    if (!found.function && ts_library_load())
        found.function = dlsym(ts_library.handle, name);
    if (!found.function) {
        ts_dropin_say("error: the drop-in finds no other %s to pass calls on to; link its library "
                      "after -ltessera-dropin, with -Wl,--no-as-needed",
                      name);
        _exit(TS_FAILED);
    }
    return *known = found;
}
