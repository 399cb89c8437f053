#include "io/zarr/strided.h"

#include <string.h>

/* A transposition is cut into parts of so many bytes, whose lines stay in the first cache. */
enum { TILE_BYTES = 8192 };

ts_strided ts_strided_dense(const void *data, int64_t size, const ts_box *box,
                            const ts_zarr_order *order) {
    ts_strided buffer = {(char *)data, .box = *box};
    for (int position = box->axes - 1; position >= 0; position--) {
        int axis = order ? order->axis[position] : position;
        buffer.strides[axis] = size;
        size *= box->range[axis].count;
    }
    return buffer;
}

char *ts_strided_at(const ts_strided *buffer, const ts_box *part) {
    char *at = buffer->data;
    for (int axis = 0; axis < part->axes; axis++)
        at += (part->range[axis].start - buffer->box.range[axis].start) * buffer->strides[axis];
    return at;
}

typedef struct {
    const int64_t *to_strides, *from_strides;
    const ts_box *part;
    int outer_axes; /* the others form one run of bytes in both buffers */
    int64_t run;
} copy_plan;

TS_SHARED void copy_runs(const copy_plan *plan, char *to, const char *from, int64_t run) {
    int axis = plan->outer_axes - 1;
    int64_t to_step = plan->to_strides[axis], from_step = plan->from_strides[axis];
    for (int64_t i = 0, count = plan->part->range[axis].count; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, run);
}

static void copy_from_axis(const copy_plan *plan, int axis, char *to, const char *from) {
    if (axis + 1 < plan->outer_axes) {
        for (int64_t i = 0; i < plan->part->range[axis].count; i++)
            copy_from_axis(plan, axis + 1, to + i * plan->to_strides[axis],
                           from + i * plan->from_strides[axis]);
        return;
    }
    switch (plan->run) { /* a constant makes each copy one move */
    case 1: copy_runs(plan, to, from, 1); break;
    case 2: copy_runs(plan, to, from, 2); break;
    case 4: copy_runs(plan, to, from, 4); break;
    case 8: copy_runs(plan, to, from, 8); break;
    default: copy_runs(plan, to, from, plan->run);
    }
}

static void copy_halves(const ts_strided *to, const ts_strided *from, const ts_box *part,
                        int64_t size) {
    int longest = 0;
    for (int axis = 1; axis < part->axes; axis++)
        longest = part->range[axis].count > part->range[longest].count ? axis : longest;
    ts_box half = *part;
    half.range[longest].count /= 2;
    ts_strided_copy(to, from, &half, size);
    half.range[longest] = ts_range_after(part->range[longest], half.range[longest]);
    ts_strided_copy(to, from, &half, size);
}

void ts_strided_copy(const ts_strided *to, const ts_strided *from, const ts_box *part,
                     int64_t size) {
    copy_plan plan = {to->strides, from->strides, part, part->axes, size};
    for (int axis = part->axes - 1; axis >= 0; axis--) {
        int64_t count = part->range[axis].count;
        if (count > 1 && (to->strides[axis] != plan.run || from->strides[axis] != plan.run))
            break;
        plan.outer_axes = axis;
        plan.run *= count;
    }
    if (plan.outer_axes == 0)
        memcpy(ts_strided_at(to, part), ts_strided_at(from, part), plan.run);
    else if (plan.run == size && from->strides[plan.outer_axes - 1] > size &&
             ts_box_elements(part) * size > TILE_BYTES)
        copy_halves(to, from, part, size);
    else
        copy_from_axis(&plan, 0, ts_strided_at(to, part), ts_strided_at(from, part));
}
