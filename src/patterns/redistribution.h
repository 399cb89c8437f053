/* Moves arrays in memory between the caller's boxes and those that a pattern wants.
 *
 * Loading and storing are independent, so before a pattern starts it names the box that it will
 * read of each operand, and the box of the result that it will write. For files and generators that
 * does nothing. All functions are collective, and a status is the agreed one. */
#pragma once

#include "patterns/engine.h"

/* Gives this rank a copy of a box of the source, unless its own box contains that. */
ts_status ts_fetch_operand(ts_engine *engine, ts_source *source, const ts_box *box);

/* The ranks' boxes cover the result without overlap, and rank 0 writes a scalar. An empty array
 * gets these boxes as its own. */
ts_status ts_claim_result(ts_engine *engine, const ts_box *box);

/* Once the drain is flushed: moves what was written into the result's own boxes. */
ts_status ts_deliver_result(ts_engine *engine);

/* ---- For a pattern that moves its own buffers, perhaps many times. */

/* How many slabs of the budget one takes at most. */
enum { TS_MOVER_SLABS = 4 };

typedef struct {
    ts_engine *engine;
    ts_queue *queue;         /* NULL for host memory beside a GPU, which MPI is given directly */
    void *buffers[2];        /* by ts_direction, of a slab each */
    ts_channel *channels[2]; /* with a queue */

    /* May be NULL. Takes the place of a plain copy into the target, in that queue. */
    void (*put)(const void *context, ts_queue *queue, const ts_view *to, const ts_view *from);
    const void *context;
} ts_mover;

/* For memory that the device's kernels can reach, or else for the host's. */
ts_status ts_mover_open(ts_mover *mover, ts_engine *engine, bool is_reachable);

/* Fills each rank's `to` with what the ranks' `from` have of it, after the work that is in the
 * compute queue. No other message may be in flight. */
void ts_mover_move(const ts_mover *mover, const ts_view *to, const ts_view *from);
