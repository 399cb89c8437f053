/* Completes a rank's tree with what it needs of the others: the "locally essential tree".
 *
 * Each rank tells all others its zones. It then sends each of them its branches, and below those
 * all that one of their zones would open. Every rank builds the top of the tree from the branches.
 */
#include <stdlib.h>

#include "nbody/tree/stages.h"
#include "nbody/tree/state.h"
#include "runtime/comm.h"

enum { NODES, POINTS, KINDS };
static const int SIZES[KINDS] = {sizeof(ts_node), sizeof(ts_point)};

/* What one rank sends another, or where that puts it. */
typedef struct {
    int64_t of[KINDS];
} amounts;

typedef struct {
    ts_tree_state *state;
    ts_tree *tree;
    int ranks;
    ts_peer *peers;
    ts_range *leaving[KINDS], *arriving[KINDS]; /* for each rank */
    int32_t export_count;
    int64_t ends[KINDS]; /* of this rank's nodes and points, with those that arrive */
} trade;

static void *collect(const void *own, int size, int64_t *count) {
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    void *all = ts_comm_collect(own, size, count);
    ts_clock_enter(before);
    return all;
}

/* Puts a copy of some host memory into a room. */
static void *place(trade *self, ts_room room, const void *items, int64_t bytes, ts_status *status) {
    void *placed = ts_tree_reserve(self->state, room, bytes, 0, status);
    if (!*status)
        ts_tree_put(self->state, placed, items, bytes);
    return placed;
}

/* Leaves out the zones without a tolerance. Returns how many it has made. */
static int64_t bundle(const ts_targets *zones, int count, ts_targets *bundled) {
    int64_t made = 0, cover = 0;
    for (const ts_targets *zone = zones; zone < zones + count; zone++) {
        if (zone->tolerance < 0)
            continue;
        if (made % (TS_BUNDLE + 1) == 0)
            bundled[cover = made++] = ts_no_targets();
        ts_targets_cover(&bundled[cover], zone);
        bundled[made++] = *zone;
    }
    return made;
}

static void share_zones(trade *self, ts_status *status) {
    int own = self->tree->pieces[TS_ZONES];
    ts_targets *zones = ts_calloc(3 * own, sizeof *zones);
    ts_tree_each(self->state, TS_STAGE_zone, own);
    ts_tree_get(self->state, zones, self->tree->zones, own * (int64_t)sizeof *zones);
    int64_t count = bundle(zones, own, zones + own), ranks = 1;
    int64_t *counts = collect(&count, sizeof count, &ranks);
    ts_targets *all = collect(zones + own, sizeof *all, &count);
    for (int32_t rank = 0, first = 0; rank < ranks; first += self->peers[rank++].zone_count)
        self->peers[rank] = (ts_peer){.first_zone = first, .zone_count = (int32_t)counts[rank]};
    self->tree->their_zones =
        place(self, TS_ROOM_THEIR_ZONES, all, count * (int64_t)sizeof *all, status);
    free(all);
    free(counts);
    free(zones);
}

/* Not collective. Goes down from the branches, level by level, for all peers at once. */
static void list_exports(trade *self, const ts_branch *branches, int count, ts_status *status) {
    ts_tree_state *state = self->state;
    ts_tree *tree = self->tree;
    const int64_t size = sizeof(ts_export);
    ts_export *first = ts_calloc(self->ranks * count, size);
    int32_t listed = 0;
    for (int rank = 0; rank < self->ranks; rank++)
        for (int b = 0; rank != ts_comm_rank() && b < count; b++)
            first[listed++] = (ts_export){branches[b].slot, rank, self->peers[rank].nodes++, 0};
    tree->exports = place(self, TS_ROOM_EXPORTS, first, listed * size, status);
    free(first);
    ts_tree_put(state, tree->peers, self->peers, self->ranks * (int64_t)sizeof(ts_peer));
    ts_tree_put(state, &tree->findings->export_count, &listed, sizeof listed);
    for (ts_range level = {0, listed}; !*status && level.count > 0;) {
        tree->exports = ts_tree_reserve(state, TS_ROOM_EXPORTS, (listed + 2 * level.count) * size,
                                        listed * size, status);
        if (!*status)
            state->kernels->each(state->engine->device->compute, tree, TS_STAGE_examine, level);
        ts_tree_get(state, &listed, &tree->findings->export_count, sizeof listed);
        level = ts_range_between(ts_range_end(level), listed);
    }
    ts_tree_get(state, self->peers, tree->peers, self->ranks * (int64_t)sizeof(ts_peer));
    self->export_count = listed;
}

/* The ranks tell each other how much they will send, and then where that will lie. */
static void agree_on_places(trade *self, int64_t packed[KINDS]) {
    amounts *own = ts_calloc(self->ranks, sizeof *own);
    for (int rank = 0; rank < self->ranks; rank++)
        own[rank] = (amounts){{self->peers[rank].nodes, self->peers[rank].points}};
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    amounts *theirs = ts_comm_transpose(own, sizeof *own);
    for (int rank = 0; rank < self->ranks; rank++) {
        for (int kind = 0; kind < KINDS; kind++) {
            self->leaving[kind][rank] = (ts_range){packed[kind], own[rank].of[kind]};
            self->arriving[kind][rank] = (ts_range){self->ends[kind], theirs[rank].of[kind]};
            packed[kind] += own[rank].of[kind];
            self->ends[kind] += theirs[rank].of[kind];
            own[rank].of[kind] = self->arriving[kind][rank].start;
        }
    }
    free(theirs);
    theirs = ts_comm_transpose(own, sizeof *own);
    ts_clock_enter(before);
    for (int rank = 0; rank < self->ranks; rank++) {
        ts_peer *peer = &self->peers[rank];
        peer->first_node = (int32_t)self->leaving[NODES][rank].start;
        peer->first_point = (int32_t)self->leaving[POINTS][rank].start;
        peer->node_base = (int32_t)theirs[rank].of[NODES];
        peer->point_base = (int32_t)theirs[rank].of[POINTS];
    }
    free(theirs);
    free(own);
}

/* `top_nodes` will follow those that arrive. */
static ts_status swap_nodes(trade *self, const ts_branch *branches, int count, int64_t top_nodes) {
    ts_tree_state *state = self->state;
    ts_tree *tree = self->tree;
    ts_status status = TS_OK;
    share_zones(self, &status);
    list_exports(self, branches, count, &status);
    amounts own = {{self->ends[NODES], self->ends[POINTS]}}, packed = {{0}};
    agree_on_places(self, packed.of);
    tree->packed_nodes =
        ts_tree_reserve(state, TS_ROOM_PACKED_NODES, packed.of[NODES] * SIZES[NODES], 0, &status);
    tree->packed_points = ts_tree_reserve(state, TS_ROOM_PACKED_POINTS,
                                          packed.of[POINTS] * SIZES[POINTS], 0, &status);
    tree->nodes =
        ts_tree_reserve(state, TS_ROOM_NODES, (self->ends[NODES] + top_nodes) * SIZES[NODES],
                        own.of[NODES] * SIZES[NODES], &status);
    tree->points = ts_tree_reserve(state, TS_ROOM_POINTS, self->ends[POINTS] * SIZES[POINTS],
                                   own.of[POINTS] * SIZES[POINTS], &status);
    status = ts_comm_agree(status);
    if (status)
        return status;
    ts_tree_put(state, tree->peers, self->peers, self->ranks * (int64_t)sizeof(ts_peer));
    ts_tree_each(state, TS_STAGE_pack, self->export_count);
    ts_tree_exchange(state, (ts_parcels){tree->packed_nodes, self->leaving[NODES]},
                     (ts_parcels){tree->nodes, self->arriving[NODES]}, SIZES[NODES]);
    ts_tree_exchange(state, (ts_parcels){tree->packed_points, self->leaving[POINTS]},
                     (ts_parcels){tree->points, self->arriving[POINTS]}, SIZES[POINTS]);
    return TS_OK;
}

/* Another rank's branches are the first of the nodes that it has sent. */
static ts_status build_top(trade *self, ts_branch *all, int64_t count, const int64_t *counts) {
    const ts_device *device = self->state->engine->device;
    ts_tree *tree = self->tree;
    ts_branch *branch = all;
    for (int rank = 0; rank < self->ranks; branch += counts[rank++])
        for (int b = 0; rank != ts_comm_rank() && b < counts[rank]; b++)
            branch[b].slot = (int32_t)self->arriving[NODES][rank].start + b;
    int64_t meetings = (count + 1) * (int64_t)sizeof(int32_t);
    ts_status status = TS_OK;
    tree->top = (int32_t)self->ends[NODES];
    tree->branch_count = (int32_t)count;
    tree->branches = place(self, TS_ROOM_BRANCHES, all, count * (int64_t)sizeof *all, &status);
    tree->meetings = ts_tree_reserve(self->state, TS_ROOM_MEETINGS, meetings, 0, &status);
    if (!status) {
        device->backend->clear(device->compute, tree->meetings, meetings);
        ts_tree_each(self->state, TS_STAGE_top, count);
    }
    return ts_comm_agree(status);
}

static int by_slot(const void *a, const void *b) {
    return ((const ts_branch *)a)->slot - ((const ts_branch *)b)->slot;
}

ts_status ts_tree_complete(ts_tree_state *state) {
    int ranks = ts_comm_size(), own = state->findings.branch_count;
    ts_tree *tree = &state->tree;
    ts_range *ranges = ts_calloc(2 * KINDS * ranks, sizeof *ranges);
    trade self = {state,
                  tree,
                  ranks,
                  ts_calloc(ranks, sizeof(ts_peer)),
                  {ranges, ranges + ranks},
                  {ranges + 2 * ranks, ranges + 3 * ranks},
                  .ends = {2 * (tree->pieces[TS_LEAVES] + 1), tree->count}};
    ts_branch *branches = state->findings.branches;
    qsort(branches, own, sizeof *branches, by_slot); /* which is their order along the curve */
    int64_t count = own, one = 1;
    int64_t *counts = collect(&count, sizeof count, &one);
    ts_branch *all = collect(branches, sizeof *all, &count);
    ts_status status = ranks > 1 ? swap_nodes(&self, branches, own, 2 * (count + 1)) : TS_OK;
    if (!status)
        status = build_top(&self, all, count, counts);
    free(all);
    free(counts);
    free(self.peers);
    free(ranges);
    return status;
}
