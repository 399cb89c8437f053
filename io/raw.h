/* A row-major array that lies contiguous in a file, moved by pread and pwrite. Any thread. */
#pragma once

#include "io/format.h"

typedef struct {
    const char *name; /* for messages */
    int descriptor;
    int64_t offset; /* of the first element, in bytes */
    int64_t element_size;
    ts_shape shape;
} ts_raw_array;

/* The bytes that each system call for this box would move. */
int64_t ts_raw_run_bytes(const ts_raw_array *array, const ts_box *box);

/* On all the rank's threads. */
ts_status ts_raw_read(const ts_raw_array *array, const ts_box *box, void *to);

/* A writer for a laid-out file whose elements start at `offset`. */
ts_status ts_raw_attach(const ts_output_file *file, int64_t offset, ts_writer **writer);
