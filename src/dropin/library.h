/* libtessera, which is loaded when a call first needs it. */
#pragma once

#include "tessera.h"

#define TS_LIBRARY_FUNCTIONS(EACH)                                                                 \
    EACH(last_error)                                                                               \
    EACH(context_defaults)                                                                         \
    EACH(context_create)                                                                           \
    EACH(context_create_mpi)                                                                       \
    EACH(context_free)                                                                             \
    EACH(context_set_stream)                                                                       \
    EACH(context_free_host_bytes)                                                                  \
    EACH(array_wrap)                                                                               \
    EACH(array_free)                                                                               \
    EACH(matmul_defaults)                                                                          \
    EACH(matmul_forecast)                                                                          \
    EACH(matmul)

/* ts_library.NAME is ts_NAME. */
#define TS_LIBRARY_FIELD(name) __typeof__(ts_##name) *(name);
extern struct ts_library {
    void *handle;
    TS_LIBRARY_FUNCTIONS(TS_LIBRARY_FIELD)
} ts_library;

/* Returns whether ts_library is filled. The first failure is a warning. */
bool ts_library_load(void);
