#include "data/part.h"

#include <stdlib.h>
#include <string.h>

#include "core/tiling.h"
#include "data/memory.h"
#include "io/arrays/wrapper.h"
#include "runtime/current.h"

/* A read of its own costs about as much as so many bytes that are read and thrown away. */
enum { GAP_BYTES = 4096 };

enum { MOST_SCRATCH_BYTES = 32 << 20, SHARE_OF_MEMORY = 8 };

typedef struct {
    ts_wrapper wrapper;
    ts_slice slice;
    int64_t scratch_elements;

    /* For each axis of the array: its selected indices lie so far apart that each is read by
     * itself. On the others, what lies between them is read too. */
    bool is_sparse[TS_MAX_AXES];
    ts_heading *heading;
} part;

/* A box of the part with the array's axes: one index where the slice has taken an axis away. */
static ts_box on_array_axes(const ts_slice *slice, const ts_box *box) {
    ts_box selected = {.axes = slice->array_axes};
    for (int axis = 0; axis < selected.axes; axis++) {
        int own = ts_slice_axis(slice, axis);
        selected.range[axis] = own < 0 ? (ts_range){0, 1} : box->range[own];
    }
    return selected;
}

/* The least box of the array that holds those elements of the part. */
static ts_box hull_of(const ts_slice *slice, const ts_box *selected) {
    ts_box hull = *selected;
    for (int axis = 0; axis < hull.axes; axis++) {
        ts_range own = selected->range[axis];
        int64_t first = slice->start[axis] + own.start * slice->step[axis];
        int64_t last = first + (own.count - 1) * slice->step[axis];
        hull.range[axis] = ts_range_between(ts_min(first, last), ts_max(first, last) + 1);
    }
    return hull;
}

/* The elements of the part that lie in a box of the array, which is within their hull. */
static ts_box selected_in(const ts_slice *slice, const ts_box *box) {
    ts_box selected = *box;
    for (int axis = 0; axis < box->axes; axis++) {
        ts_range range = box->range[axis];
        int64_t start = slice->start[axis], step = slice->step[axis];
        int64_t nearest = step > 0 ? range.start - start : start - (ts_range_end(range) - 1);
        selected.range[axis] = ts_range_between(ts_ceil_div(nearest, llabs(step)),
                                                ts_ceil_div(nearest + range.count, llabs(step)));
    }
    return selected;
}

/* Reads the hull of those elements, and copies them to their places. */
static ts_status pick(part *self, const ts_box *selected, const ts_view *to) {
    ts_box hull = hull_of(&self->slice, selected), first = *selected;
    ts_status status = ts_wrapper_fetch(&self->wrapper, &hull);
    for (int axis = 0; axis < first.axes; axis++)
        first.range[axis].count = 1;
    first = hull_of(&self->slice, &first);
    ts_view read = ts_view_dense(self->wrapper.scratch, to->dtype, &hull);
    ts_view from = ts_view_part(&read, &first);
    from.box = *selected;
    for (int axis = 0; axis < hull.axes; axis++)
        from.strides[axis] *= self->slice.step[axis];
    if (!status)
        ts_view_copy(NULL, NULL, ts_view_part(to, selected), from, NULL);
    return status;
}

static ts_status read_densely(part *self, const ts_box *selected, const ts_view *to) {
    ts_reader *whole = self->wrapper.inner;
    ts_box hull = hull_of(&self->slice, selected);
    ts_view target = ts_view_part(to, selected);
    bool is_as_stored = ts_view_is_dense(&target);
    for (int axis = 0; axis < hull.axes; axis++)
        is_as_stored &= selected->range[axis].count == 1 || self->slice.step[axis] == 1;
    if (is_as_stored)
        return whole->read(whole, &hull, target.data);

    ts_tiling tiles = ts_tiling_make(&hull, &whole->block, self->scratch_elements);
    ts_status status = TS_OK;
    for (int64_t index = 0; !status && index < tiles.count; index++) {
        ts_box tile = ts_tiling_tile(&tiles, index), within = selected_in(&self->slice, &tile);
        if (ts_box_elements(&within) > 0)
            status = pick(self, &within, to);
    }
    return status;
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    part *self = (part *)reader;
    if (ts_box_elements(box) == 0)
        return TS_OK;
    ts_box selected = on_array_axes(&self->slice, box), sparse = selected;
    ts_view target = ts_view_dense(to, ts_dtype_carrier(reader->encoding.size), &selected);
    for (int axis = 0; axis < sparse.axes; axis++)
        sparse.range[axis].count = self->is_sparse[axis] ? sparse.range[axis].count : 1;
    ts_shape no_grain = ts_shape_ones(sparse.axes);
    ts_tiling reads = ts_tiling_make(&sparse, &no_grain, 1);
    ts_status status = TS_OK;
    for (int64_t index = 0; !status && index < reads.count; index++) {
        ts_box one = ts_tiling_tile(&reads, index);
        for (int axis = 0; axis < one.axes; axis++)
            one.range[axis] = self->is_sparse[axis] ? one.range[axis] : selected.range[axis];
        status = read_densely(self, &one, &target);
    }
    reader->has_rounded = self->wrapper.inner->has_rounded;
    return status;
}

static void close_part(ts_reader *reader) {
    free(((part *)reader)->heading);
    ts_wrapper_close(reader);
}

/* A table's header goes on naming the columns that remain, if they keep their order. */
static ts_heading *heading_of_part(const ts_heading *whole, const ts_slice *slice,
                                   int64_t columns) {
    if (!whole || slice->shape.axes != 2 || slice->from[1] != 1 || slice->step[1] < 0 ||
        whole->left_out_count + columns - slice->shape.size[1] > TS_LENGTH(whole->left_out))
        return NULL;
    ts_heading *heading = memcpy(ts_calloc(1, sizeof *heading), whole, sizeof *heading);
    heading->left_out_count = 0;
    for (int position = 0, omitted = 0; position < columns + whole->left_out_count; position++) {
        int64_t offset = position - omitted - slice->start[1];
        bool was_omitted = omitted < whole->left_out_count && whole->left_out[omitted] == position;
        omitted += was_omitted;
        if (was_omitted || offset < 0 || offset % slice->step[1] != 0 ||
            offset / slice->step[1] >= slice->shape.size[1])
            heading->left_out[heading->left_out_count++] = position;
    }
    return heading;
}

static void describe_part(part *self) {
    const ts_slice *slice = &self->slice;
    const ts_reader *whole = self->wrapper.inner;
    ts_reader *reader = &self->wrapper.reader;
    reader->shape = slice->shape;
    reader->chunk.axes = 0;
    reader->block = ts_shape_ones(slice->shape.axes);
    memset(reader->axes, 0, sizeof reader->axes);
    for (int axis = 0; axis < slice->shape.axes; axis++) {
        int from = slice->from[axis];
        if (from == TS_NEW_AXIS)
            continue;
        reader->block.size[axis] = ts_ceil_div(whole->block.size[from], llabs(slice->step[from]));
        reader->axes[axis] = whole->axes[from];
    }
    if (strlen(reader->axes) < (size_t)slice->shape.axes)
        memset(reader->axes, 0, sizeof reader->axes);

    int own = ts_reader_channel_axis(reader), channels = ts_reader_channel_axis(whole);
    reader->has_alpha =
        whole->has_alpha && slice->shape.axes > 0 && slice->from[own] == channels &&
        slice->shape.size[own] > 1 &&
        slice->start[channels] + (slice->shape.size[own] - 1) * slice->step[channels] ==
            whole->shape.size[channels] - 1;
    reader->heading = self->heading = heading_of_part(whole->heading, slice, whole->shape.size[1]);
}

ts_reader *ts_part_reader(ts_reader *whole, const ts_slice *slice, int64_t memory) {
    int64_t size = whole->encoding.size;
    int64_t bytes =
        memory ? ts_min(memory / SHARE_OF_MEMORY, MOST_SCRATCH_BYTES) : MOST_SCRATCH_BYTES;
    part *self = ts_calloc(1, sizeof *self);
    *self = (part){ts_wrapper_make(whole, read_box), *slice, .scratch_elements = bytes / size};
    self->wrapper.reader.close = close_part;
    describe_part(self);
    ts_box all = ts_box_whole(&whole->shape);
    const ts_shape *chunk = whole->chunk.axes ? &whole->chunk : &whole->block;
    for (int axis = 0; axis < all.axes; axis++) {
        int64_t step = llabs(slice->step[axis]), block = chunk->size[axis];
        double gap =
            (double)(step - block) * (double)size *
            (double)ts_max(ts_box_elements_from(&all, axis + 1), ts_shape_elements(chunk) / block);
        self->is_sparse[axis] = gap >= GAP_BYTES;
    }
    return &self->wrapper.reader;
}

ts_reader *ts_part_open(ts_reader *whole, const char *text) {
    ts_slice slice;
    bool fits = ts_slice_parse("", text, &whole->shape, &slice) == TS_OK;
    return fits ? ts_part_reader(whole, &slice, ts_current()->options.memory) : NULL;
}

typedef struct {
    ts_reader reader;
    const ts_generator *generator;
} generated;

static ts_status generate_box(ts_reader *reader, const ts_box *box, void *to) {
    const ts_generator *generator = ((generated *)reader)->generator;
    ts_cpu_backend.generator->generate(
        NULL, &(ts_generation){*generator, *box, generator->dtype, .to = to});
    return TS_OK;
}

static void close_generated(ts_reader *reader) {
    free(reader);
}

ts_reader *ts_generator_reader(const ts_generator *generator) {
    generated *self = ts_calloc(1, sizeof *self);
    *self = (generated){{generator->shape, ts_shape_ones(generator->shape.axes),
                         ts_encoding_of(generator->dtype), .read = generate_box,
                         .close = close_generated},
                        generator};
    return &self->reader;
}
