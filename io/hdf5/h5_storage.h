/* Where the elements of an HDF5 dataset lie, and reading them from there. Main thread only.
 *
 * The library gives fill values or zeros, and no error, for a virtual source that it cannot open
 * and for the part of a file that has been cut off. So Tessera opens every such file itself. */
#pragma once

#include "io/hdf5/h5_library.h"

typedef struct ts_h5_storage ts_h5_storage;

/* Finds every file that the dataset draws on, and refuses one that is missing, too short, or the
 * run's output. `name` is for messages, and must outlive the storage. Close it also after a
 * failure. */
ts_status ts_h5_storage_open(hid_t dataset, const char *name, const ts_input_file *input,
                             ts_h5_storage **storage);
void ts_h5_storage_close(ts_h5_storage *storage);

/* Whether some elements were never written and have no fill value. A read leaves those as they are
 * in its buffer. */
bool ts_h5_storage_has_holes(const ts_h5_storage *storage);

/* Fails if the dataset's own file has become shorter, after a read that bypassed the next function.
 */
ts_status ts_h5_storage_require_whole(const ts_h5_storage *storage);

/* As H5Dread. */
ts_status ts_h5_storage_read(ts_h5_storage *storage, hid_t dataset, hid_t memory_type,
                             hid_t in_memory, hid_t in_file, void *to);

/* ---- h5_mappings.c */

/* A part of a virtual dataset and its source, with any pattern in the names filled in. */
typedef struct {
    hid_t in_virtual; /* a finite selection */
    hid_t in_source;  /* as the file has it, until ts_h5_mapping_fit */
    char *file, *dataset;
} ts_h5_mapping;

/* Gives each mapping to `take`, which takes over what it holds, until that fails. */
ts_status ts_h5_each_mapping(hid_t dataset, ts_status (*take)(void *context, ts_h5_mapping mapping),
                             void *context);

/* The path at which the library would find the mapping's file, for the caller to free, or NULL.
 * `home` is the file of the virtual dataset. */
char *ts_h5_mapping_locate(const ts_h5_mapping *mapping, const char *home);

/* Makes `in_source` a finite selection of the source's space. Says whether the source has an
 * element for each that is mapped. */
bool ts_h5_mapping_fit(ts_h5_mapping *mapping, hid_t source_space);

void ts_h5_mapping_free(ts_h5_mapping *mapping);
