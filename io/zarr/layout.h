/* How an array lies in its files, in one form for both versions.
 *
 * A chunk is the unit of compression. A file holds one chunk, or else it is a shard: several
 * chunks and an index of their positions. Both have their full shape also at the array's edges. */
#pragma once

#include "core/text.h"
#include "io/zarr/codecs.h"
#include "io/zarr/elements.h"
#include "io/zarr/node.h"

/* Axes from the slowest to the fastest. */
typedef struct {
    int axis[TS_MAX_AXES];
} ts_zarr_order;

typedef struct {
    ts_shape shape, chunk, file;
    ts_zarr_type type;
    char fill[16]; /* the element of a chunk that is absent, as it would be stored */
    ts_zarr_order order;
    ts_zarr_codecs codecs;
    bool key_has_prefix;
    char separator;

    bool is_sharded;
    struct {
        bool is_first, is_swapped;
        ts_zarr_order order;
        ts_zarr_codecs codecs; /* only checksums */
    } index;
} ts_zarr_layout;

/* Refuses, by name, whatever it cannot decode. The shape and the type are set even then, if they
 * are sound, and else are zero. */
ts_status ts_zarr_layout_parse(const ts_zarr_node *array, ts_zarr_layout *layout);

int64_t ts_zarr_chunk_bytes(const ts_zarr_layout *layout);
int64_t ts_zarr_chunks_per_file(const ts_zarr_layout *layout);

/* ---- A grid of cells, such as chunks or files, starts at the array's origin. Its cells are
 * numbered in row-major order. */

int64_t ts_zarr_cell_count(const ts_shape *shape, const ts_shape *cell);
ts_box ts_zarr_cell_box(const ts_shape *shape, const ts_shape *cell, int64_t number);

/* The cell that has a box's first element. */
int64_t ts_zarr_cell_of(const ts_shape *shape, const ts_shape *cell, const ts_box *box);

/* The name, within the array's folder, of the file that has a box's first element. */
ts_text ts_zarr_key(const ts_zarr_layout *layout, const ts_box *box);

/* The place of a chunk in the index of its shard. */
int64_t ts_zarr_index_entry(const ts_zarr_layout *layout, const ts_box *chunk);
