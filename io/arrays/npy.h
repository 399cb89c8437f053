/* NumPy's .npy, versions 1 to 3. */
#pragma once

#include "io/format.h"

extern const ts_format ts_npy_format;

typedef struct {
    ts_encoding encoding;
    bool fortran_order;
    ts_shape shape;
    int64_t bytes; /* before the first element */
} ts_npy_header;

/* Reads the header of a file of `size` bytes, and refuses it if the elements would not fit. `read`
 * gives the file's next bytes, and says whether it had them. `name` is for messages. */
ts_status ts_npy_read_header(const char *name, int64_t size,
                             bool (*read)(void *file, void *to, int64_t bytes), void *file,
                             ts_npy_header *found);
