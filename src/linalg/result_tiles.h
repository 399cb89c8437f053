/* Makes the result from the tiles of A B: mirrors those of a Gram matrix, applies alpha and beta,
 * and drains them. `outer` is a tile's rows and columns, as the plan numbers them. */
#pragma once

#include "linalg/product.h"
#include "patterns/redistribution.h"

typedef struct {
    ts_engine *engine;
    const ts_panels *product;
    void *c, *addend, *piece;  /* each has room for a tile, if the plan needs it */
    ts_mover mover;            /* for a Gram matrix that the ranks mirror together */
    ts_source mirrored_addend; /* of an addend in memory: the mirror image of this rank's block */
    ts_source kept;            /* this rank's block of a result that is mirrored at the end */
    ts_event *spare;
} ts_result_tiles;

/* Collective; returns the agreed status. Claims this rank's block. `tiles` must stay where it is.
 */
ts_status ts_result_open(ts_result_tiles *tiles, ts_engine *engine, const ts_panels *product);

/* The elements of a tile that the kernels must compute. */
ts_triangle ts_result_triangle(const ts_panels *product, const ts_range outer[TS_SIDES]);

/* Whether there are any. */
bool ts_result_wants(const ts_panels *product, const ts_range outer[TS_SIDES]);

/* For a resident plan: queues the loading of the addend, completes the block once the product is in
 * the compute queue (collective), and drains it once that queue is done. */
void ts_result_load_block(const ts_result_tiles *tiles);
void ts_result_complete_block(const ts_result_tiles *tiles);
void ts_result_store_block(const ts_result_tiles *tiles);

/* For a streamed plan: all three for one tile, which is not collective. */
void ts_result_store_tile(ts_result_tiles *tiles, const ts_range outer[TS_SIDES]);

/* A rank cannot write a mirror image into another rank's memory. So the tiles of such a streamed
 * Gram matrix are first kept in the result as they are. Then the ranks mirror it (collective), and
 * each tile is loaded again to be stored as usual. */
bool ts_result_is_mirrored_at_end(const ts_panels *product);
void ts_result_keep_tile(ts_result_tiles *tiles, const ts_range outer[TS_SIDES]);
void ts_result_mirror_kept(const ts_result_tiles *tiles);
void ts_result_load_kept(ts_result_tiles *tiles, const ts_range outer[TS_SIDES]);
