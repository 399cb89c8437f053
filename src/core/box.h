/* Shapes of row-major arrays, and boxes within them. All counts and indices are 64-bit. A buffer
 * that "holds a box" has the box's elements alone, dense and row-major. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dtype.h"
#include "core/status.h"

/* 2^47 elements are 1 PiB in f64, and leave sizes in bytes far from overflow. */
#define TS_MAX_ELEMENTS ((int64_t)1 << 47)

TS_SHARED int64_t ts_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

TS_SHARED int64_t ts_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

TS_SHARED int64_t ts_ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

/* To a multiple of `unit`. */
TS_SHARED int64_t ts_round_up(int64_t count, int64_t unit) {
    return ts_ceil_div(count, unit) * unit;
}

/* Both give 1 for n below 1. */
static inline int64_t ts_floor_power_of_two(int64_t n) {
    return n <= 1 ? 1 : (int64_t)1 << (63 - __builtin_clzll(n));
}

static inline int64_t ts_ceil_power_of_two(int64_t n) {
    return n <= 1 ? 1 : 2 * ts_floor_power_of_two(n - 1);
}

TS_SHARED int64_t ts_range_end(ts_range range) {
    return range.start + range.count;
}

TS_SHARED bool ts_range_has(ts_range range, int64_t index) {
    return index >= range.start && index < ts_range_end(range);
}

/* Indices [start, end), or none at `start`. */
TS_SHARED ts_range ts_range_between(int64_t start, int64_t end) {
    ts_range range = {start, ts_max(end - start, 0)};
    return range;
}

/* What is left of `whole` after a part of it. */
TS_SHARED ts_range ts_range_after(ts_range whole, ts_range part) {
    return ts_range_between(ts_range_end(part), ts_range_end(whole));
}

/* With `margin` more at either end, within [0, size). */
TS_SHARED ts_range ts_range_grow(ts_range range, int64_t margin, int64_t size) {
    return ts_range_between(ts_max(range.start - margin, 0),
                            ts_min(ts_range_end(range) + margin, size));
}

TS_SHARED ts_range ts_range_widen(ts_range range, int64_t margin) {
    ts_range wider = {range.start - margin, range.count + 2 * margin};
    return wider;
}

/* What two ranges share; possibly empty. */
TS_SHARED ts_range ts_range_overlap(ts_range a, ts_range b) {
    return ts_range_between(ts_max(a.start, b.start), ts_min(ts_range_end(a), ts_range_end(b)));
}

/* Widened to multiples of `unit`. Its ends may be negative. */
TS_SHARED ts_range ts_range_align(ts_range range, int64_t unit) {
    int64_t start = range.start - (range.start % unit + unit) % unit;
    ts_range aligned = {start, ts_round_up(ts_range_end(range) - start, unit)};
    return aligned;
}

/* Piece `index` of `whole` when cut every `stride` indices; empty past the end. */
ts_range ts_range_piece(ts_range whole, int64_t stride, int64_t index);

int64_t ts_shape_elements(const ts_shape *shape);
bool ts_shape_equal(const ts_shape *a, const ts_shape *b);

/* A shape of the same axes with every size 1: the block of a format that has no preferred block. */
ts_shape ts_shape_ones(int axes);

ts_box ts_box_whole(const ts_shape *shape);
ts_box ts_box_matrix(ts_range rows, ts_range columns);
int64_t ts_box_elements(const ts_box *box);

/* The product of the counts from that axis on. */
int64_t ts_box_elements_from(const ts_box *box, int axis);

/* What two boxes share; possibly empty. */
ts_box ts_box_intersect(const ts_box *a, const ts_box *b);

/* Whether every element of `inner` is in `outer`. */
bool ts_box_contains(const ts_box *outer, const ts_box *inner);

ts_shape ts_box_shape(const ts_box *box);

/* The least box that holds both. An empty box adds nothing. */
ts_box ts_box_hull(const ts_box *a, const ts_box *b);

/* The box of an array of that shape that NumPy's broadcasting stretches over `box`. */
ts_box ts_box_before_broadcast(const ts_box *box, const ts_shape *shape);

ts_box ts_box_without_axis(const ts_box *box, int axis);
ts_box ts_box_with_axis(const ts_box *box, int axis, ts_range range);

/* The longest prefix of a nonempty range of flat indices that forms a box of the shape. */
ts_box ts_box_at_flat(const ts_shape *shape, ts_range flat);

/* How a box lies in the buffer of a larger one: as `count` contiguous runs of `length` elements.
 * Each `stack` consecutive runs are `pitch` elements apart, so one 2-D copy moves them. */
typedef struct {
    int64_t count, length, stack, pitch;
    ts_box inner, outer;
    int axis; /* the first axis inside a run */
} ts_runs;

ts_runs ts_box_runs(const ts_box *inner, const ts_box *outer);

/* Where a run starts in the outer buffer, in elements. */
int64_t ts_runs_offset(const ts_runs *runs, int64_t run);

/* Where the inner box's element `index` lies in the outer buffer. */
int64_t ts_runs_element(const ts_runs *runs, int64_t index);
