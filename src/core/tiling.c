#include "core/tiling.h"

/* The box along one axis, widened to start on a block's edge. */
static ts_range aligned_range(const ts_tiling *tiling, int axis) {
    ts_range range = tiling->box.range[axis];
    int64_t lead = range.start % tiling->block.size[axis];
    return (ts_range){range.start - lead, range.count + lead};
}

static int64_t groups_along(const ts_tiling *tiling, int axis) {
    return ts_ceil_div(aligned_range(tiling, axis).count, tiling->group.size[axis]);
}

/* The most indices of the box that one group has along an axis. */
static int64_t group_extent(const ts_tiling *tiling, int axis) {
    return ts_min(tiling->group.size[axis], tiling->box.range[axis].count);
}

static int64_t pieces_along(const ts_tiling *tiling, int axis) {
    return ts_ceil_div(group_extent(tiling, axis), tiling->piece.size[axis]);
}

/* Grows the group from one block, last axis first, while it stays within the limit. */
static void grow_group(ts_tiling *tiling, int64_t limit) {
    int64_t elements = 1;
    for (int axis = 0; axis < tiling->box.axes; axis++)
        elements *= group_extent(tiling, axis);
    for (int axis = tiling->box.axes - 1; axis >= 0; axis--) {
        int64_t others = elements / group_extent(tiling, axis);
        int64_t room = limit / others, block = tiling->block.size[axis];
        if (room < tiling->box.range[axis].count) {
            tiling->group.size[axis] = ts_max(room / block, 1) * block;
            return;
        }
        tiling->group.size[axis] = aligned_range(tiling, axis).count;
        elements = others * group_extent(tiling, axis);
    }
}

ts_tiling ts_tiling_make(const ts_box *box, const ts_shape *block, int64_t limit) {
    ts_tiling tiling = {.box = *box, .block = *block, .group = *block, .piece = *block};
    if (ts_box_elements(box) == 0)
        return tiling;
    grow_group(&tiling, limit);
    tiling.count = tiling.elements = 1;
    for (int axis = box->axes - 1; axis >= 0; axis--) {
        tiling.piece.size[axis] = ts_min(group_extent(&tiling, axis), limit / tiling.elements);
        tiling.elements *= tiling.piece.size[axis];
        tiling.count *= groups_along(&tiling, axis) * pieces_along(&tiling, axis);
    }
    return tiling;
}

ts_box ts_tiling_tile(const ts_tiling *tiling, int64_t index) {
    ts_box tile = {.axes = tiling->box.axes};
    int64_t piece[TS_MAX_AXES] = {0};
    for (int axis = tile.axes - 1; axis >= 0; axis--) {
        piece[axis] = index % pieces_along(tiling, axis);
        index /= pieces_along(tiling, axis);
    }
    for (int axis = tile.axes - 1; axis >= 0; axis--) {
        ts_range group = ts_range_piece(aligned_range(tiling, axis), tiling->group.size[axis],
                                        index % groups_along(tiling, axis));
        index /= groups_along(tiling, axis);
        int64_t start = ts_max(group.start, tiling->box.range[axis].start);
        group = (ts_range){start, ts_range_end(group) - start};
        tile.range[axis] = ts_range_piece(group, tiling->piece.size[axis], piece[axis]);
    }
    return tile;
}
