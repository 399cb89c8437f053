#include "core/box.h"

ts_range ts_range_piece(ts_range whole, int64_t stride, int64_t index) {
    int64_t skipped = ts_min(index * stride, whole.count);
    return (ts_range){whole.start + skipped, ts_min(stride, whole.count - skipped)};
}

int64_t ts_shape_elements(const ts_shape *shape) {
    ts_box whole = ts_box_whole(shape);
    return ts_box_elements(&whole);
}

bool ts_shape_equal(const ts_shape *a, const ts_shape *b) {
    bool equal = a->axes == b->axes;
    for (int axis = 0; equal && axis < a->axes; axis++)
        equal = a->size[axis] == b->size[axis];
    return equal;
}

ts_shape ts_shape_ones(int axes) {
    ts_shape shape = {.axes = axes};
    for (int axis = 0; axis < axes; axis++)
        shape.size[axis] = 1;
    return shape;
}

ts_box ts_box_whole(const ts_shape *shape) {
    ts_box box = {.axes = shape->axes};
    for (int axis = 0; axis < shape->axes; axis++)
        box.range[axis].count = shape->size[axis];
    return box;
}

ts_box ts_box_matrix(ts_range rows, ts_range columns) {
    return (ts_box){.axes = 2, .range = {rows, columns}};
}

int64_t ts_box_elements(const ts_box *box) {
    return ts_box_elements_from(box, 0);
}

int64_t ts_box_elements_from(const ts_box *box, int axis) {
    int64_t elements = 1;
    for (; axis < box->axes; axis++)
        elements *= box->range[axis].count;
    return elements;
}

ts_box ts_box_intersect(const ts_box *a, const ts_box *b) {
    ts_box shared = {.axes = a->axes};
    for (int axis = 0; axis < a->axes; axis++)
        shared.range[axis] = ts_range_overlap(a->range[axis], b->range[axis]);
    return shared;
}

bool ts_box_contains(const ts_box *outer, const ts_box *inner) {
    ts_box shared = ts_box_intersect(outer, inner);
    return ts_box_elements(&shared) == ts_box_elements(inner);
}

ts_shape ts_box_shape(const ts_box *box) {
    ts_shape shape = {.axes = box->axes};
    for (int axis = 0; axis < box->axes; axis++)
        shape.size[axis] = box->range[axis].count;
    return shape;
}

ts_box ts_box_hull(const ts_box *a, const ts_box *b) {
    if (ts_box_elements(a) == 0 || ts_box_elements(b) == 0)
        return ts_box_elements(a) ? *a : *b;
    ts_box hull = {.axes = a->axes};
    for (int axis = 0; axis < a->axes; axis++) {
        ts_range x = a->range[axis], y = b->range[axis];
        hull.range[axis] =
            ts_range_between(ts_min(x.start, y.start), ts_max(ts_range_end(x), ts_range_end(y)));
    }
    return hull;
}

ts_box ts_box_before_broadcast(const ts_box *box, const ts_shape *shape) {
    ts_box own = {.axes = shape->axes};
    for (int axis = 0; axis < own.axes; axis++) {
        ts_range range = box->range[axis + box->axes - own.axes];
        own.range[axis] = shape->size[axis] == 1 ? (ts_range){0, ts_min(range.count, 1)} : range;
    }
    return own;
}

ts_box ts_box_without_axis(const ts_box *box, int axis) {
    ts_box rest = {.axes = box->axes - 1};
    for (int other = 0; other < rest.axes; other++)
        rest.range[other] = box->range[other + (other >= axis)];
    return rest;
}

ts_box ts_box_with_axis(const ts_box *box, int axis, ts_range range) {
    ts_box more = {.axes = box->axes + 1};
    for (int other = 0; other < box->axes; other++)
        more.range[other + (other >= axis)] = box->range[other];
    more.range[axis] = range;
    return more;
}

ts_box ts_box_at_flat(const ts_shape *shape, ts_range flat) {
    ts_box box = {.axes = shape->axes};
    bool is_whole = true; /* along all later axes */
    for (int axis = shape->axes - 1; axis >= 0; axis--) {
        int64_t size = shape->size[axis], start = flat.start % size;
        box.range[axis] = (ts_range){start, is_whole ? ts_min(flat.count, size - start) : 1};
        is_whole &= start == 0 && flat.count >= size;
        flat = (ts_range){flat.start / size, flat.count / size};
    }
    return box;
}

ts_runs ts_box_runs(const ts_box *inner, const ts_box *outer) {
    ts_runs runs = {.length = 1, .stack = 1, .pitch = 1, .inner = *inner, .outer = *outer};
    runs.axis = inner->axes;
    while (runs.axis > 0 && runs.length == runs.pitch) {
        runs.axis--;
        runs.length *= inner->range[runs.axis].count;
        runs.pitch *= outer->range[runs.axis].count;
    }
    int64_t elements = ts_box_elements(inner);
    runs.count = elements ? elements / runs.length : 0;
    if (runs.axis > 0)
        runs.stack = inner->range[runs.axis - 1].count;
    return runs;
}

int64_t ts_runs_offset(const ts_runs *runs, int64_t run) {
    int64_t offset = 0, stride = 1;
    for (int axis = runs->inner.axes - 1; axis >= 0; axis--) {
        ts_range inner = runs->inner.range[axis], outer = runs->outer.range[axis];
        int64_t index = inner.start - outer.start;
        if (axis < runs->axis) {
            index += run % inner.count;
            run /= inner.count;
        }
        offset += index * stride;
        stride *= outer.count;
    }
    return offset;
}

int64_t ts_runs_element(const ts_runs *runs, int64_t index) {
    return ts_runs_offset(runs, index / runs->length) + index % runs->length;
}
