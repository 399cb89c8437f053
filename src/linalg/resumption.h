/* The checkpoint of a streamed product, on a journal of C's finished tiles.
 *
 * What a stopped run leaves is a few smaller products: some rows of A by some columns of B, neither
 * of them contiguous. The next run computes each on all its ranks, so their number may change.
 *
 * A pass over the operands for their digests would slow every run. So the digests cover just the
 * rows of A and the columns of B that finished tiles have used, and are taken on the device as
 * those pass. The addend's covers the finished elements. Functions are collective unless they say
 * otherwise, and a status is the agreed one.
 */
#pragma once

#include "linalg/factor_buffers.h"
#include "patterns/journal.h"

typedef struct ts_resumption {
    ts_journal *journal;
    ts_panels *product;
    ts_panels_plan whole;
    ts_ranges digested[TS_SIDES];
    uint64_t *digests; /* of the current tile, on the device */

    ts_region pending; /* complete in the rows whose product has been started */
    ts_ranges chosen[TS_SIDES];
} ts_resumption;

/* Installs the checkpoint in a product whose plan is made, and verifies any saved work. */
ts_status ts_resumption_attach(ts_resumption *self, ts_journal *journal, ts_engine *engine,
                               ts_output *output, ts_panels *product);

/* Not collective. Also takes a zeroed one. */
void ts_resumption_free(ts_resumption *self);

/* Once the method is prepared. Refuses saved work for which it chose otherwise. */
ts_status ts_resumption_start(ts_resumption *self);

/* Not collective. Narrows the product to the next of those that are left, if there is one. */
bool ts_resumption_next(ts_resumption *self);

/* Not collective. For each tile in turn: its start, each part of a factor that is in the compute
 * queue's hands, each box of the result that is, and its end. The box lies in buffers of the result
 * and of any addend that hold `held`. `tile` counts a rank's tiles. */
void ts_resumption_begin_tile(ts_resumption *self);
void ts_resumption_see_part(ts_resumption *self, int side, const ts_factor_part *part);
void ts_resumption_see_result(ts_resumption *self, const void *result, const void *addend,
                              const ts_box *box, const ts_box *held);
void ts_resumption_end_tile(ts_resumption *self, const int64_t tile[TS_SIDES]);

/* Between two chunks, with no message in flight. Saves if it is time, and returns TS_STOPPED after
 * a signal, which gives up a tile that is not finished. */
ts_status ts_resumption_pause(ts_resumption *self, bool is_between_tiles);

/* After the last tile. A run that resumed makes its --check here, from the file. */
ts_status ts_resumption_finish(ts_resumption *self);
