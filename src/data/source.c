#include "data/source.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/comm.h"

void ts_source_init(ts_source *source, const ts_array *array, const char *name) {
    *source = (ts_source){array,
                          array->text ? array->text : name,
                          array->shape,
                          array->shape,
                          array->reader ? array->reader->block : ts_shape_ones(array->shape.axes),
                          array->dtype,
                          .reader = array->reader};
    if (array->kind == TS_ARRAY_MEMORY) {
        ts_local_array_init(&source->local, &array->context->device, &array->shape, array->place,
                            &array->local);
        source->reader = &source->local.reader;
    }
}

bool ts_source_is_in_memory(const ts_source *source) {
    return source->array && source->array->kind == TS_ARRAY_MEMORY;
}

bool ts_source_marks_missing(const ts_source *source) {
    return (source->reader && source->reader->marks_missing) ||
           (source->array && source->array->nan_is_missing);
}

ts_status ts_source_read_whole(ts_source *source, double *to) {
    ts_reader *reader = source->reader;
    ts_box whole = ts_box_whole(&source->given_shape);
    if (!reader) {
        ts_cpu_backend.generator->generate(
            NULL, &(ts_generation){source->array->generator, whole, TS_F64, .to = to});
        return TS_OK;
    }
    bool is_spread = ts_source_is_in_memory(source);
    ts_box own = is_spread ? source->local.view.box : whole;
    int64_t count = ts_box_elements(&own);
    void *stored = ts_calloc(count, reader->encoding.size);
    double *values = ts_calloc(count, sizeof *values);
    ts_status status = ts_comm_agree(reader->read(reader, &own, stored));
    source->lost |= ts_decode(values, TS_F64, stored, reader->encoding, count);
    memset(to, 0, ts_box_elements(&whole) * sizeof *to);
    ts_view all = ts_view_dense(to, TS_F64, &whole);
    ts_view_copy(NULL, NULL, ts_view_part(&all, &own), ts_view_dense(values, TS_F64, &own), NULL);
    if (is_spread) /* every other rank adds zeros to an element's bits */
        ts_comm_add((int64_t *)to, ts_box_elements(&whole));
    free(values);
    free(stored);
    return status;
}

static bool is_merged(const ts_source *source, int axis) {
    return source->merged >> axis & 1;
}

/* Among the source's axes. */
static int merged_axis(const ts_source *source) {
    return 32 - __builtin_clz(source->merged) - __builtin_popcount(source->merged);
}

/* A scalar counts as an axis of one element. */
int ts_source_merge_axes(ts_source *source, unsigned axes) {
    const ts_shape given = source->shape, block = source->block;
    source->merged = axes ? axes : 1;
    source->shape.axes = source->block.axes = 0;
    int64_t length = 1, spread = 1;
    for (int axis = given.axes - 1; axis >= 0; axis--) {
        if (!is_merged(source, axis))
            continue;
        /* A block's elements are spread over all that lies between its first and its last. */
        int64_t extent = ts_min(block.size[axis], given.size[axis]);
        spread = extent > 1 ? ts_max(extent * length, 1) : spread;
        length *= given.size[axis];
    }
    for (int axis = 0; axis < ts_max(given.axes, 1); axis++) {
        if (is_merged(source, axis) && source->merged >> (axis + 1))
            continue;
        source->shape.size[source->shape.axes++] =
            is_merged(source, axis) ? length : given.size[axis];
        source->block.size[source->block.axes++] =
            is_merged(source, axis) ? spread : block.size[axis];
    }
    int merged = merged_axis(source);
    source->merged = source->shape.axes == given.axes ? 0 : source->merged;
    return merged;
}

void ts_source_flatten(ts_source *source) {
    ts_source_merge_axes(source, (1U << source->shape.axes) - 1);
}

bool ts_source_is_permuted(const ts_source *source) {
    unsigned lowest = source->merged & -source->merged;
    return (source->merged + lowest) & source->merged;
}

bool ts_source_next_given(const ts_source *source, const ts_box *box, ts_dtype dtype, void *buffer,
                          int64_t *done, ts_view *given) {
    int along = merged_axis(source);
    ts_range range = box->range[along];
    if (*done >= range.count || ts_box_elements(box) == 0)
        return false;
    ts_shape merged = {0};
    for (int axis = 0; axis < source->given_shape.axes; axis++)
        if (is_merged(source, axis))
            merged.size[merged.axes++] = source->given_shape.size[axis];
    ts_box run = ts_box_at_flat(&merged, (ts_range){range.start + *done, range.count - *done});
    ts_view held = ts_view_dense(buffer, dtype, box);
    *given = (ts_view){.dtype = dtype, .box.axes = source->given_shape.axes};
    if (buffer)
        given->data = (char *)buffer + *done * held.strides[along] * ts_dtype_size(dtype);
    for (int axis = 0, of_run = 0, own = 0; axis < given->box.axes; axis++) {
        if (is_merged(source, axis)) {
            given->box.range[axis] = run.range[of_run++];
            given->strides[axis] = ts_box_elements_from(&run, of_run) * held.strides[along];
            own += of_run == run.axes;
        } else {
            given->box.range[axis] = box->range[own];
            given->strides[axis] = held.strides[own++];
        }
    }
    *done += ts_box_elements(&run);
    return true;
}

ts_box ts_source_given_box(const ts_source *source, const ts_box *box) {
    if (!source->merged)
        return *box;
    ts_box hull = {.axes = source->given_shape.axes};
    ts_view given;
    for (int64_t done = 0; ts_source_next_given(source, box, TS_U8, NULL, &done, &given);)
        hull = ts_box_hull(&hull, &given.box);
    return hull;
}
