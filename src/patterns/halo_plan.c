#include "patterns/halo_plan.h"

#include <math.h>
#include <stdlib.h>

#include "patterns/partition.h"

typedef struct {
    const double *margins;
    ts_blocks tried, best;
    double least;
} cut_search;

/* Tries every way to share `ranks` among the axes from this one on. `cells` is the product of the
 * block's lengths along the earlier ones. */
static void try_cuts(cut_search *search, int axis, int ranks, double cells) {
    const ts_shape *shape = &search->tried.shape;
    if (axis == shape->axes) {
        if (cells < search->least) {
            search->least = cells;
            search->best = search->tried;
        }
        return;
    }
    double margin = search->margins ? search->margins[axis] : 20;
    for (int rest = 1; rest <= (axis + 1 == shape->axes ? 1 : ranks); rest++) {
        if (ranks % rest != 0)
            continue;
        int parts = search->tried.parts[axis] = ranks / rest;
        double length = (double)ts_ceil_div(shape->size[axis], parts) + (parts > 1 ? margin : 0);
        try_cuts(search, axis + 1, rest, cells * length);
    }
}

ts_blocks ts_blocks_make(const ts_shape *shape, int ranks, const double *margins) {
    cut_search search = {margins, .tried.shape = *shape, .least = INFINITY};
    try_cuts(&search, 0, ranks, 1);
    return search.best;
}

int ts_blocks_coordinate(const ts_blocks *blocks, int rank, int axis) {
    for (int later = blocks->shape.axes - 1; later > axis; later--)
        rank /= blocks->parts[later];
    return rank % blocks->parts[axis];
}

ts_range ts_blocks_range(const ts_blocks *blocks, int axis, int coordinate) {
    return ts_partition((ts_range){0, blocks->shape.size[axis]}, 1, blocks->parts[axis],
                        coordinate);
}

ts_box ts_halo_around(const ts_box *box, const ts_shape *shape, int depth) {
    ts_box around = *box;
    for (int axis = 0; ts_box_elements(box) > 0 && axis < box->axes; axis++)
        around.range[axis] = ts_range_grow(box->range[axis], depth, shape->size[axis]);
    return around;
}

ts_box ts_halo_inner(const ts_box *box, const ts_shape *shape, int depth) {
    ts_box inner = *box;
    for (int axis = 0; axis < box->axes; axis++) {
        int64_t start = box->range[axis].start, end = ts_range_end(box->range[axis]);
        inner.range[axis] = ts_range_between(start > 0 ? start + depth : start,
                                             end < shape->size[axis] ? end - depth : end);
    }
    return inner;
}

int ts_halo_boundary_strips(const ts_box *box, const ts_box *inner, ts_box strips[TS_MOST_STRIPS]) {
    if (ts_box_elements(inner) == 0) {
        strips[0] = *box;
        return ts_box_elements(box) > 0;
    }
    int count = 0;
    ts_box rest = *box;
    for (int axis = 0; axis < box->axes; axis++) {
        ts_range whole = box->range[axis], middle = inner->range[axis];
        ts_range sides[] = {ts_range_between(whole.start, middle.start),
                            ts_range_between(ts_range_end(middle), ts_range_end(whole))};
        for (int side = 0; side < TS_LENGTH(sides); side++) {
            rest.range[axis] = sides[side];
            if (sides[side].count > 0)
                strips[count++] = rest;
        }
        rest.range[axis] = middle;
    }
    return count;
}

ts_box ts_halo_storage(const ts_box *box) {
    ts_range columns = box->range[1];
    int64_t unit = columns.count < TS_PATCH_WIDE ? TS_PATCH_ALIGNMENT : TS_PATCH_WIDE_ALIGNMENT;
    return ts_box_matrix(box->range[0], ts_range_between(columns.start / unit * unit,
                                                         ts_round_up(ts_range_end(columns), unit)));
}

static void add_message(ts_route *route, ts_direction direction, int peer, ts_box box) {
    if (ts_box_elements(&box) == 0)
        return;
    int count = ++route->count[direction];
    route->messages[direction] =
        ts_realloc(route->messages[direction], count, sizeof(ts_halo_message));
    route->messages[direction][count - 1] = (ts_halo_message){.peer = peer, .box = box};
}

bool ts_halo_copy(const ts_box *box, const ts_shape *period, int64_t index,
                  int64_t offset[TS_MAX_AXES]) {
    for (int axis = 0; axis < TS_MAX_AXES; axis++)
        offset[axis] = 0;
    if (ts_box_elements(box) == 0)
        return false;
    for (int axis = box->axes - 1; period && axis >= 0; axis--) {
        ts_range copies = ts_range_align(box->range[axis], period->size[axis]);
        int64_t count = copies.count / period->size[axis];
        offset[axis] = copies.start + index % count * period->size[axis];
        index /= count;
    }
    return index == 0;
}

ts_box ts_halo_shift(const ts_box *box, const int64_t *offset, int sign) {
    ts_box shifted = *box;
    for (int axis = 0; axis < box->axes; axis++)
        shifted.range[axis].start += sign * offset[axis];
    return shifted;
}

ts_route ts_route_make(const ts_box *has, const ts_box *wants, int ranks, int rank,
                       const ts_shape *period) {
    ts_route route = {0};
    for (int peer = 0; peer < ranks; peer++) {
        for (ts_direction direction = 0; direction < 2; direction++) {
            bool sends = direction == TS_CHANNEL_SEND;
            const ts_box *wanted = &wants[sends ? peer : rank];
            int64_t offset[TS_MAX_AXES];
            for (int64_t copy = 0; ts_halo_copy(wanted, period, copy, offset); copy++) {
                ts_box held = ts_halo_shift(&has[sends ? rank : peer], offset, 1);
                ts_box part = ts_box_intersect(&held, wanted);
                bool is_own = peer == rank;
                for (int axis = 0; axis < wanted->axes; axis++)
                    is_own &= offset[axis] == 0;
                if (!is_own)
                    add_message(&route, direction, peer,
                                ts_halo_shift(&part, offset, sends ? -1 : 0));
            }
        }
    }
    return route;
}

int64_t ts_route_elements(const ts_route *route) {
    int64_t elements = 0;
    for (int direction = 0; direction < 2; direction++)
        for (int m = 0; m < route->count[direction]; m++)
            elements += ts_box_elements(&route->messages[direction][m].box);
    return elements;
}

void ts_route_free(ts_route *route) {
    free(route->messages[TS_CHANNEL_SEND]);
    free(route->messages[TS_CHANNEL_RECEIVE]);
}
