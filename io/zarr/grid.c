/* The arithmetic of a layout's chunks and files. */
#include <inttypes.h>
#include <stdio.h>

#include "io/zarr/layout.h"

int64_t ts_zarr_chunk_bytes(const ts_zarr_layout *layout) {
    return ts_shape_elements(&layout->chunk) * layout->type.encoding.size;
}

int64_t ts_zarr_chunks_per_file(const ts_zarr_layout *layout) {
    return ts_zarr_cell_count(&layout->file, &layout->chunk);
}

int64_t ts_zarr_cell_count(const ts_shape *shape, const ts_shape *cell) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->axes; axis++)
        count *= ts_ceil_div(shape->size[axis], cell->size[axis]);
    return count;
}

ts_box ts_zarr_cell_box(const ts_shape *shape, const ts_shape *cell, int64_t number) {
    ts_box box = {.axes = shape->axes};
    for (int axis = shape->axes - 1; axis >= 0; axis--) {
        int64_t size = cell->size[axis], along = ts_ceil_div(shape->size[axis], size);
        box.range[axis] = (ts_range){number % along * size, size};
        number /= along;
    }
    return box;
}

int64_t ts_zarr_cell_of(const ts_shape *shape, const ts_shape *cell, const ts_box *box) {
    int64_t number = 0;
    for (int axis = 0; axis < shape->axes; axis++)
        number = number * ts_ceil_div(shape->size[axis], cell->size[axis]) +
                 box->range[axis].start / cell->size[axis];
    return number;
}

ts_text ts_zarr_key(const ts_zarr_layout *layout, const ts_box *box) {
    ts_text key;
    int used = snprintf(key.text, sizeof key.text, "%s",
                        layout->key_has_prefix ? "c"
                        : box->axes == 0       ? "0"
                                               : "");
    for (int axis = 0; axis < box->axes; axis++)
        used += snprintf(key.text + used, sizeof key.text - used, "%.*s%" PRId64, used > 0,
                         &layout->separator, box->range[axis].start / layout->file.size[axis]);
    return key;
}

int64_t ts_zarr_index_entry(const ts_zarr_layout *layout, const ts_box *chunk) {
    int64_t entry = 0;
    for (int position = 0; position < chunk->axes; position++) {
        int axis = layout->index.order.axis[position];
        int64_t file = layout->file.size[axis], size = layout->chunk.size[axis];
        entry = entry * (file / size) + chunk->range[axis].start % file / size;
    }
    return entry;
}
