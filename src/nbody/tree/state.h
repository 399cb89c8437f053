/* What the tree code's host files share. Functions are collective unless they say otherwise, and a
 * status is the agreed one. */
#pragma once

#include "nbody/system.h"
#include "nbody/tree/kernels.h"

/* Device memory whose size depends on where the bodies are. */
typedef enum {
    TS_ROOM_POINTS,
    TS_ROOM_NODES,
    TS_ROOM_MEETINGS,
    TS_ROOM_GROUPS,
    TS_ROOM_ZONES,
    TS_ROOM_BRANCHES,
    TS_ROOM_THEIR_ZONES,
    TS_ROOM_EXPORTS,
    TS_ROOM_PACKED_NODES,
    TS_ROOM_PACKED_POINTS,
    TS_ROOMS
} ts_room;

/* A round of the search for the ranks' boundaries takes so many bits of each. */
enum { TS_PROBE_BITS = 4, TS_PROBES = (1 << TS_PROBE_BITS) - 1 };

typedef struct ts_tree_state {
    ts_engine *engine;
    const ts_tree_kernels *kernels;
    ts_tree tree;
    int64_t all, capacity; /* the bodies of all ranks, and the most of one */
    bool is_home;

    /* `work_space` holds the items to sort, and after them `scratch`. Once the items are used up,
     * it takes the bodies that arrive from other ranks, or the starts of the pieces. */
    char *work_space;
    ts_scratch scratch, rooms[TS_ROOMS];
    int64_t spare_bytes; /* of the budget, for the rooms */

    ts_scratch staging; /* on the host, for all small copies */
    ts_tree_findings findings;
    ts_channel *channels[2]; /* by ts_direction */
} ts_tree_state;

/* ---- buffers.c; only the last is collective. */

/* Makes a room hold so many bytes, of which the first `kept` stay as they are, and returns it.
 * *status works as in ts_device_alloc. */
void *ts_tree_reserve(ts_tree_state *self, ts_room room, int64_t bytes, int64_t kept,
                      ts_status *status);

/* Both follow the work in the compute queue, and wait for the copy. */
void ts_tree_put(ts_tree_state *self, void *to, const void *from, int64_t bytes);
void ts_tree_get(ts_tree_state *self, void *to, const void *from, int64_t bytes);

/* Queues a stage for the items from 0 to `count`. */
void ts_tree_each(ts_tree_state *self, ts_tree_stage stage, int64_t count);

/* Updates the host's copy of the findings. */
void ts_tree_read_findings(ts_tree_state *self);

/* Items of `size` bytes on the device, with a range of them for each rank. */
typedef struct {
    void *items;
    const ts_range *ranges;
} ts_parcels;

void ts_tree_exchange(ts_tree_state *self, ts_parcels out, ts_parcels in, int size);

/* ---- domains.c */

/* Not collective. Sorts the rank's items. */
void ts_tree_sort(ts_tree_state *self);

/* Gives each rank one stretch of the curve, with about the same work as the others. */
void ts_tree_balance(ts_tree_state *self);

/* Gives each rank those bodies, in their order. */
void ts_tree_return(ts_tree_state *self, ts_range own);

/* ---- build.c */

/* Builds the rank's own part of the tree, and its groups. */
ts_status ts_tree_build(ts_tree_state *self);

/* ---- imports.c */

/* Adds all that the groups with a tolerance may need of the other ranks' parts, and the top. */
ts_status ts_tree_complete(ts_tree_state *state);

/* ---- accuracy.c */

/* Finds the forces or the potentials, as the tree's goal says. For forces it may change the
 * calibration. */
ts_status ts_tree_evaluate(ts_tree_state *self, int64_t step, ts_calibration *calibration);

/* ---- check.c */

void ts_tree_check(ts_simulation *self);
