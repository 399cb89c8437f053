/* The checkpoint of a filter. Its journal's notes list the boxes of the image that have been read,
 * and those of the result that have been written, and its digests are theirs. A run that resumes
 * verifies both, and leaves out the tiles that the written boxes cover.
 *
 * Unless they say otherwise, functions are collective and return the agreed status. */
#pragma once

#include "image/image_filter.h"
#include "patterns/run.h"

/* Boxes may overlap, and then count twice in the digest. */
typedef struct {
    ts_box *items;
    int64_t count;
} ts_box_list;

typedef struct {
    ts_run *run;
    const ts_image_filter *filter;
    ts_observer check;
    struct {
        ts_shape shape;
        ts_dtype dtype;
        ts_box_list earlier, fresh; /* of earlier runs, and this rank's since the last save */
    } arrays[2];
    int64_t clipped, computed; /* values, in earlier runs */
    int64_t own_computed;      /* by this rank in this run, with the tile in flight */
} ts_filter_resumption;

/* Before ts_run_begin. Does nothing without --checkpoint. */
ts_status ts_filter_open_journal(ts_run *run, const ts_shape *result);

/* Not collective. *check, which may be empty, becomes an observer for the drain that also notes
 * what is written. */
void ts_filter_resumption_init(ts_filter_resumption *self, ts_run *run,
                               const ts_image_filter *filter, ts_observer *check);

/* Before the first tile. Verifies any saved work, which the check sees too. */
ts_status ts_filter_resumption_start(ts_filter_resumption *self);

/* Not collective. Whether earlier runs have written all of a box of the result. */
bool ts_filter_resumption_has(const ts_filter_resumption *self, const ts_box *box);

/* A rank calls it after it puts each tile in the drain. If a save is due, all ranks take part from
 * here or from ts_filter_resumption_finish. After a signal they then halt. */
void ts_filter_resumption_advance(ts_filter_resumption *self);
ts_status ts_filter_resumption_finish(ts_filter_resumption *self);

/* Not collective. Also takes a zeroed one. */
void ts_filter_resumption_free(ts_filter_resumption *self);
