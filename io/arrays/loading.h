/* Libraries that are loaded when the first file needs them. Main thread only. */
#pragma once

#include "core/status.h"

typedef struct {
    const char *soname;   /* NULL if the build did not find the library */
    const char *kind;     /* of file that needs it: "a NetCDF-3 file" */
    const char *name;     /* "libnetcdf" */
    const char *packages; /* that provide it */
} ts_loadable;

typedef struct {
    const char *name;
    void *pointer; /* to a pointer to the function */
} ts_function;

/* For a list of functions, in a struct `library` that has a member for each. */
#define TS_FUNCTION_MEMBER(name) __typeof__(name) *(name);
#define TS_FUNCTION_ENTRY(name) {#name, &library.name},

/* Sets the pointers of the functions, or refuses the file at `path`. The library stays loaded. */
ts_status ts_load_library(const ts_loadable *library, const ts_function *functions, int count,
                          const char *path);
