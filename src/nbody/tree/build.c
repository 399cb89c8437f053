/* Builds the part of the tree that lies on this rank. */
#include <stdlib.h>

#include "nbody/tree/state.h"
#include "runtime/comm.h"

/* A rank describes its groups to the others by about so many zones. */
enum { ZONES = 512 };

typedef struct {
    int64_t count;
    ts_key ends[2];
} stretch;

/* Finds where the rank's bodies lie on the curve, and the levels of its two boundaries. */
static void meet_neighbours(ts_tree_state *self) {
    ts_tree *tree = &self->tree;
    ts_tree_read_findings(self);
    stretch own = {tree->count, {self->findings.ends[0], self->findings.ends[1]}};
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    stretch *all = ts_group_gather(ts_comm_world(), &own, sizeof own);
    ts_clock_enter(before);
    tree->first = 0;
    tree->end_levels[0] = tree->end_levels[1] = 0;
    for (int rank = 0; rank < ts_comm_rank(); rank++) {
        tree->first += (uint32_t)all[rank].count;
        if (all[rank].count > 0)
            tree->end_levels[0] = (uint8_t)ts_key_level(all[rank].ends[1], own.ends[0]);
    }
    for (int rank = ts_comm_size() - 1; rank > ts_comm_rank(); rank--)
        if (all[rank].count > 0)
            tree->end_levels[1] = (uint8_t)ts_key_level(own.ends[1], all[rank].ends[0]);
    free(all);
}

static void cut_into_pieces(ts_tree_state *self) {
    ts_tree *tree = &self->tree;
    bool has_zones = ts_comm_size() > 1;
    tree->most[TS_LEAVES] = TS_LEAF_BODIES;
    tree->most[TS_GROUPS] = TS_GROUP_BODIES;
    tree->most[TS_ZONES] = (int32_t)ts_max(TS_GROUP_BODIES, has_zones ? tree->count / ZONES : 0);
    ts_tree_each(self, TS_STAGE_mark, tree->count);
    for (int cut = 0; cut < (has_zones ? TS_CUTS : TS_ZONES); cut++)
        self->kernels->cut(self->engine->device->compute, tree, cut, self->scratch);
    ts_tree_read_findings(self);
    memcpy(tree->pieces, self->findings.pieces, sizeof tree->pieces);
}

ts_status ts_tree_build(ts_tree_state *self) {
    const ts_device *device = self->engine->device;
    ts_tree *tree = &self->tree;
    device->backend->clear(device->compute, tree->findings, sizeof *tree->findings);
    ts_tree_sort(self);
    ts_tree_each(self, TS_STAGE_gather, tree->count);
    if (ts_comm_size() > 1)
        meet_neighbours(self);
    cut_into_pieces(self);

    int64_t splits = tree->pieces[TS_LEAVES] + 1, meetings = splits * (int64_t)sizeof(int32_t);
    ts_status status = TS_OK;
    /* With room for the top of a lone rank's tree. */
    tree->nodes = ts_tree_reserve(self, TS_ROOM_NODES, 2 * (splits + 2) * (int64_t)sizeof(ts_node),
                                  0, &status);
    tree->meetings = ts_tree_reserve(self, TS_ROOM_MEETINGS, meetings, 0, &status);
    tree->groups = ts_tree_reserve(
        self, TS_ROOM_GROUPS, tree->pieces[TS_GROUPS] * (int64_t)sizeof(ts_targets), 0, &status);
    tree->zones = ts_tree_reserve(self, TS_ROOM_ZONES,
                                  tree->pieces[TS_ZONES] * (int64_t)sizeof(ts_targets), 0, &status);
    status = ts_comm_agree(status);
    if (status)
        return status;
    device->backend->clear(device->compute, tree->meetings, meetings);
    ts_tree_each(self, TS_STAGE_leaf, tree->pieces[TS_LEAVES]);
    ts_tree_each(self, TS_STAGE_branch, splits);
    ts_tree_each(self, TS_STAGE_group, tree->pieces[TS_GROUPS]);
    ts_tree_read_findings(self);
    return TS_OK;
}
