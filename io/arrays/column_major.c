#include "io/arrays/column_major.h"

#include <string.h>

#include "io/arrays/wrapper.h"

/* A square of TILE by TILE elements and its image fit the first-level cache together. */
enum { TILE = 32, PARALLEL_ELEMENTS = 1 << 16 };

/* Near the side of a square slab, so that runs are long both in this file and in the output. */
enum { RUN_ELEMENTS = 1024 };

ts_shape ts_column_major_reverse(const ts_shape *shape) {
    ts_shape reversed = {.axes = shape->axes};
    for (int axis = 0; axis < shape->axes; axis++)
        reversed.size[axis] = shape->size[shape->axes - 1 - axis];
    return reversed;
}

/* Pitches are in elements. Inlined for each size, which turns memcpy into one move. */
TS_SHARED void copy_tile(char *restrict to, int64_t to_pitch, const char *restrict from,
                         int64_t from_pitch, int64_t rows, int64_t columns, int size) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            memcpy(to + (i * to_pitch + j) * size, from + (j * from_pitch + i) * size, size);
}

static void transpose_tile(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                           int64_t rows, int64_t columns, int size) {
    switch (size) {
    case 1: copy_tile(to, to_pitch, from, from_pitch, rows, columns, 1); break;
    case 2: copy_tile(to, to_pitch, from, from_pitch, rows, columns, 2); break;
    case 4: copy_tile(to, to_pitch, from, from_pitch, rows, columns, 4); break;
    case 8: copy_tile(to, to_pitch, from, from_pitch, rows, columns, 8); break;
    default: copy_tile(to, to_pitch, from, from_pitch, rows, columns, 16); break;
    }
}

/* Turns a row-major index over the axes between the first and the last into a column-major one. */
static int64_t stored_plane(const ts_shape *shape, int64_t plane) {
    int64_t stored = 0;
    for (int axis = shape->axes - 2; axis > 0; axis--) {
        stored = stored * shape->size[axis] + plane % shape->size[axis];
        plane /= shape->size[axis];
    }
    return stored;
}

/* The first axis is contiguous in `from` and the last in `to`, so tiles span those two. */
static void transpose(char *to, const char *from, const ts_shape *shape, int size) {
    int64_t rows = shape->size[0], columns = shape->size[shape->axes - 1];
    int64_t elements = ts_shape_elements(shape), planes = elements / (rows * columns);
#pragma omp parallel for collapse(3) if (elements > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < rows; i += TILE)
        for (int64_t plane = 0; plane < planes; plane++)
            for (int64_t j = 0; j < columns; j += TILE)
                transpose_tile(to + ((i * planes + plane) * columns + j) * size, planes * columns,
                               from + ((j * planes + stored_plane(shape, plane)) * rows + i) * size,
                               planes * rows, ts_min(TILE, rows - i), ts_min(TILE, columns - j),
                               size);
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    ts_wrapper *self = (ts_wrapper *)reader;
    ts_box stored = {.axes = box->axes};
    ts_shape long_axes = {0}; /* an axis with one index has no bearing on the order */
    for (int axis = 0; axis < box->axes; axis++) {
        stored.range[box->axes - 1 - axis] = box->range[axis];
        if (box->range[axis].count > 1)
            long_axes.size[long_axes.axes++] = box->range[axis].count;
    }
    if (long_axes.axes < 2 || ts_box_elements(box) == 0)
        return self->inner->read(self->inner, &stored, to);
    ts_status status = ts_wrapper_fetch(self, &stored);
    if (!status)
        transpose(to, self->scratch, &long_axes, reader->encoding.size);
    return status;
}

/* A block that is one run of the file. */
static ts_shape run_block(const ts_shape *shape) {
    ts_shape block = ts_shape_ones(shape->axes);
    int64_t run = 1;
    for (int axis = 0; axis < shape->axes && run < RUN_ELEMENTS; axis++) {
        block.size[axis] = ts_max(ts_min(shape->size[axis], ts_ceil_div(RUN_ELEMENTS, run)), 1);
        run *= block.size[axis];
    }
    return block;
}

ts_reader *ts_column_major_reader(ts_reader *stored) {
    ts_wrapper *self = ts_calloc(1, sizeof *self);
    *self = ts_wrapper_make(stored, read_box);
    self->reader.shape = ts_column_major_reverse(&stored->shape);
    self->reader.block = ts_shape_elements(&stored->block) > 1
                             ? ts_column_major_reverse(&stored->block)
                             : run_block(&self->reader.shape);
    return &self->reader;
}
