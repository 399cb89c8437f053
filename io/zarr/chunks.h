/* Finds an array's chunks in their files, and decodes them. */
#pragma once

#include "io/zarr/layout.h"

/* An array whose folder is open. */
typedef struct {
    ts_zarr_layout layout;
    char *name;     /* the folder, for messages */
    char *metadata; /* the full path of its metadata */
    int folder;
} ts_zarr_array;

/* The caller closes the array, also after a failure. */
ts_status ts_zarr_array_open(const ts_zarr_node *node, ts_zarr_array *array);
void ts_zarr_array_close(ts_zarr_array *array);

/* Fails if the array has been removed or replaced, which makes all its chunks seem absent. */
ts_status ts_zarr_array_require_present(const ts_zarr_array *array);

/* One thread's place in an array: the file of the chunk that it found last. It starts zeroed but
 * for the array. The functions below may run on any thread. */
typedef struct {
    const ts_zarr_array *array;
    ts_zarr_decoder decoder;
    ts_zarr_buffer index;

    bool has_file;
    int64_t file, file_bytes; /* its number and size */
    int descriptor;           /* -1 if the file is absent */
    ts_text key;

    bool is_absent; /* the chunk */
    ts_range bytes; /* where it lies in the file */
} ts_zarr_cursor;

/* Moves to the chunk that has this box. */
ts_status ts_zarr_seek(ts_zarr_cursor *cursor, const ts_box *chunk);

/* Decodes that chunk, which must fill `to` unless it holds strings. Sets `to->bytes` to its size.
 */
ts_status ts_zarr_fetch(ts_zarr_cursor *cursor, ts_zarr_buffer *to);

/* Of a chunk without codecs, reads only a part, whose axes lie as they do in the chunk. */
ts_status ts_zarr_fetch_part(ts_zarr_cursor *cursor, const ts_box *chunk, const ts_box *part,
                             void *to);

/* Closes its file, and keeps its buffers. */
void ts_zarr_cursor_rest(ts_zarr_cursor *cursor);
void ts_zarr_cursor_free(ts_zarr_cursor *cursor);
