#include "core/slice.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"

enum { MOST_ITEMS = 2 * TS_MAX_AXES + 1 };

/* What stands between two commas. */
typedef struct {
    enum { INDEX, RANGE, NEW_AXIS, ELLIPSIS } kind;
    int64_t start, stop, step; /* TS_UNSET where they are left out */
} item;

static const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t");
}

static bool take(const char **at, const char *word) {
    bool is_there = ts_text_starts(*at, word);
    if (is_there)
        *at = skip_blanks(*at + strlen(word));
    return is_there;
}

/* No axis is as long as the limit, so a number beyond it selects the same as the limit does. */
static int64_t take_number(const char **at) {
    if (!isdigit((unsigned char)(*at)[**at == '-' || **at == '+']))
        return TS_UNSET;
    char *end;
    int64_t number = strtoll(*at, &end, 10), limit = 2 * TS_MAX_ELEMENTS;
    *at = skip_blanks(end);
    return ts_max(ts_min(number, limit), -limit);
}

static bool take_item(const char **at, item *found) {
    *found = (item){INDEX, take_number(at), TS_UNSET, TS_UNSET};
    if (take(at, ":")) {
        found->kind = RANGE;
        found->stop = take_number(at);
        found->step = take(at, ":") ? take_number(at) : TS_UNSET;
    } else if (found->start == TS_UNSET) {
        found->kind = take(at, "None") ? NEW_AXIS : take(at, "...") ? ELLIPSIS : INDEX;
        return found->kind != INDEX;
    }
    return true;
}

static ts_status parse_items(const char *subject, const char *text, item *items, int *count) {
    const char *at = text;
    bool goes_on = take(&at, "[");
    for (*count = 0; goes_on && *count < MOST_ITEMS && take_item(&at, &items[*count]); ++*count)
        goes_on = take(&at, ",");
    if (*count == MOST_ITEMS && goes_on)
        return ts_fail(TS_BAD_INPUT, "%s: an array has at most %d axes", subject, TS_MAX_AXES);
    if (*count == 0 || strcmp(at, "]") != 0)
        return ts_fail(TS_BAD_INPUT,
                       "%s: cannot read the slice from '%s' on; give indices, START:STOP:STEP, "
                       "... or None, with commas between them",
                       subject, at);
    return TS_OK;
}

/* Counts a negative bound from the end, and moves one that lies outside to the axis's edge. */
static int64_t bound_on(int64_t size, int64_t given, int64_t step, bool is_start) {
    int64_t least = step < 0 ? -1 : 0, most = least + size;
    if (given == TS_UNSET)
        return is_start == (step > 0) ? least : most;
    return ts_max(ts_min(given < 0 ? given + size : given, most), least);
}

static ts_status add_axis(const char *subject, ts_slice *slice, int from, int64_t size) {
    if (slice->shape.axes == TS_MAX_AXES)
        return ts_fail(TS_BAD_INPUT, "%s: an array has at most %d axes", subject, TS_MAX_AXES);
    slice->from[slice->shape.axes] = from;
    slice->shape.size[slice->shape.axes++] = size;
    return TS_OK;
}

/* Applies an index or a range to the array's next axis. */
static ts_status select_on_axis(const char *subject, const ts_shape *shape, item given,
                                ts_slice *slice) {
    int axis = slice->array_axes++;
    int64_t size = shape->size[axis], step = given.step == TS_UNSET ? 1 : given.step;
    slice->step[axis] = 1;
    if (given.kind == INDEX) {
        slice->start[axis] = given.start < 0 ? given.start + size : given.start;
        if (given.start < -size || given.start >= size)
            return ts_fail(TS_BAD_INPUT,
                           "%s: there is no index %" PRId64
                           " on axis %d of the shape %s; indices count from 0",
                           subject, given.start, axis, ts_text_shape(shape).text);
        return TS_OK;
    }
    if (step == 0)
        return ts_fail(TS_BAD_INPUT, "%s: a step cannot be 0", subject);
    int64_t start = bound_on(size, given.start, step, true);
    int64_t stop = bound_on(size, given.stop, step, false);
    int64_t count = ts_ceil_div(ts_max(step > 0 ? stop - start : start - stop, 0), llabs(step));
    slice->start[axis] = count > 0 ? start : 0;
    slice->step[axis] = count > 1 ? step : 1;
    return add_axis(subject, slice, axis, count);
}

ts_status ts_slice_parse(const char *subject, const char *text, const ts_shape *shape,
                         ts_slice *slice) {
    item items[MOST_ITEMS + 1];
    int count, indexed = 0, ellipses = 0;
    ts_status status = parse_items(subject, text, items, &count);
    if (status)
        return status;
    for (int i = 0; i < count; i++) {
        indexed += items[i].kind == INDEX || items[i].kind == RANGE;
        ellipses += items[i].kind == ELLIPSIS;
    }
    if (ellipses > 1)
        return ts_fail(TS_BAD_INPUT, "%s: a slice may have only one '...'", subject);
    if (indexed > shape->axes)
        return ts_fail(TS_BAD_INPUT, "%s: the slice is for %d axes, but the shape is %s", subject,
                       indexed, ts_text_shape(shape).text);
    if (ellipses == 0)
        items[count++].kind = ELLIPSIS;

    const item everything = {RANGE, TS_UNSET, TS_UNSET, TS_UNSET};
    *slice = (ts_slice){0};
    for (const item *next = items; !status && next < items + count; next++) {
        if (next->kind == NEW_AXIS)
            status = add_axis(subject, slice, TS_NEW_AXIS, 1);
        else if (next->kind != ELLIPSIS)
            status = select_on_axis(subject, shape, *next, slice);
        else
            for (int rest = shape->axes - indexed; !status && rest > 0; rest--)
                status = select_on_axis(subject, shape, everything, slice);
    }
    return status;
}

int ts_slice_axis(const ts_slice *slice, int array_axis) {
    for (int axis = 0; axis < slice->shape.axes; axis++)
        if (slice->from[axis] == array_axis)
            return axis;
    return -1;
}
