/* Compresses an array into its files. Each has one writer, which uses all its threads. */
#pragma once

#include "io/format.h"
#include "io/zarr/layout.h"

typedef struct {
    const ts_zarr_layout *layout; /* from io/zarr/metadata.h */
    const char *folder;
    const char *name; /* the store's, for messages */
    ts_reader *array;
    int writer, writers; /* this one takes its turn of the files */
} ts_zarr_shards;

/* Durably. After an interrupt it stops early and still succeeds; see ts_halt_agree. */
ts_status ts_zarr_write_shards(const ts_zarr_shards *job);

/* Writes a file of the array whole and durably. */
ts_status ts_zarr_write_file(const ts_zarr_shards *job, int64_t file, void *contents,
                             int64_t bytes);
