/* A rank's alignments, spooled to a file beside the output until their offsets in it are known.
 * They may come in any order, and go out in the order of the pairs. A failure after opening is in
 * mid-flight, as in runtime/halt.h. */
#pragma once

#include "io/sequences/pair_order.h"

/* Consecutive pairs, in the file of one rank of one run. */
typedef struct {
    int64_t run, rank;
    int64_t query, target, pairs; /* the first pair, and their number */
    int64_t offset, bytes;
    uint64_t digest;
} ts_spool_extent;

typedef struct ts_alignment_spool ts_alignment_spool;

typedef struct {
    const char *output;
    ts_pair_order order;
    int64_t buffer_bytes;

    /* NULL, or for a checkpoint the start of the paths of kept files: KEPT-RUN-RANK. */
    const char *kept;
} ts_spool_settings;

/* The settings' texts outlive the spool. */
ts_status ts_alignment_spool_open(const ts_spool_settings *settings, ts_alignment_spool **opened);

void ts_alignment_spool_add(ts_alignment_spool *spool, const ts_alignment *pair);

/* The sum of the entries' `cigar_bytes`. */
int64_t ts_alignment_spool_cigar_bytes(const ts_alignment_spool *spool);

/* Goes to before the first entry. Adding may go on once the last has been read. */
void ts_alignment_spool_rewind(ts_alignment_spool *spool);

/* Gives the next entry, whose CIGAR lasts until the next call; false at the end. */
bool ts_alignment_spool_next(ts_alignment_spool *spool, ts_alignment *pair);

/* Makes the added entries durable, in the kept file of that run. Returns all the spool's extents,
 * which last until it next changes. */
const ts_spool_extent *ts_alignment_spool_keep(ts_alignment_spool *spool, int64_t run,
                                               int64_t *count);

/* Takes in an extent that an earlier run has kept, if it is as it was written. */
ts_status ts_alignment_spool_adopt(ts_alignment_spool *spool, const ts_spool_extent *extent);

/* Takes NULL. */
void ts_alignment_spool_close(ts_alignment_spool *spool);
