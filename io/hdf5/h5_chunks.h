/* Reads boxes of a compressed HDF5 dataset. The calling thread fetches the chunks as they are
 * stored, and all threads decode them. Main thread only. */
#pragma once

#include "io/hdf5/h5_library.h"

typedef struct {
    hid_t dataset;
    const char *name; /* for messages */
    ts_shape shape, chunk;
    int64_t element_size;
    int64_t memory; /* the user's cap, or 0 */

    /* Reads a part through the library, into a buffer that holds the box `held`. It gets the chunks
     * that were never written, and any others that are not stored in the usual way. */
    ts_status (*read_part)(void *context, const ts_box *part, void *to, const ts_box *held);
    void *context;
} ts_h5_chunked;

typedef struct ts_h5_chunks ts_h5_chunks;

/* NULL if only the library can undo the dataset's filters. What `dataset` points to must outlive
 * the result. */
ts_h5_chunks *ts_h5_chunks_open(const ts_h5_chunked *dataset, hid_t creation);

/* Takes NULL. */
void ts_h5_chunks_close(ts_h5_chunks *chunks);

/* Reads the stored bytes of a box into a buffer that holds the box `held`. Adds the number of its
 * chunks that had to be decoded to `decoded`. */
ts_status ts_h5_chunks_read(ts_h5_chunks *chunks, const ts_box *box, void *to, const ts_box *held,
                            int64_t *decoded);
