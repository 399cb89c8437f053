#include "io/zarr/ome_output.h"

#include <stdlib.h>

#include "core/text.h"
#include "io/arrays/wrapper.h"
#include "io/cf/axes.h"
#include "io/zarr/contents.h"
#include "io/zarr/ome.h"
#include "io/zarr/store.h"
#include "io/zarr/strided.h"
#include "runtime/comm.h"

/* Rank 0. Finds the output's axis for each of the result's, if all of them have one. */
static bool find_order(const ts_output_file *file, ts_zarr_order *order) {
    int placed = 0, spaces = 0;
    for (int kind = 0; file->description && kind < 5; kind++) {
        int axis = ts_cf_axis_for(file->description, file->shape.axes, "tczyx"[kind]);
        if (axis >= 0) {
            order->axis[axis] = placed++;
            spaces += kind >= 2;
        }
    }
    return placed == file->shape.axes && spaces >= 2;
}

static ts_status admit(const ts_output_file *file) {
    ts_zarr_order order;
    return ts_comm_follow(
        find_order(file, &order)
            ? TS_OK
            : ts_fail(TS_BAD_INPUT,
                      "%s: OME-Zarr has two or three of the axes z, y and x, and perhaps t and c; "
                      "those of the result, %s, are not named so. Write it as plain .zarr",
                      file->name, ts_text_shape(&file->shape).text));
}

typedef struct {
    ts_wrapper wrapper;
    ts_zarr_order order;
} reordered;

static ts_status read_reordered(ts_reader *reader, const ts_box *box, void *to) {
    reordered *self = (reordered *)reader;
    ts_box own = *box;
    for (int axis = 0; axis < box->axes; axis++)
        own.range[axis] = box->range[self->order.axis[axis]];
    ts_status status = ts_wrapper_fetch(&self->wrapper, &own);
    if (status)
        return status;
    int64_t size = reader->encoding.size;
    ts_strided from = ts_strided_dense(self->wrapper.scratch, size, box, &self->order);
    ts_strided target = ts_strided_dense(to, size, box, NULL);
    ts_strided_copy(&target, &from, box, size);
    return TS_OK;
}

/* Its axes get OME's names, and their coordinates become grids. It borrows its parts, and
 * `channels` is room for its only coordinate. */
static ts_description in_order(const ts_output_file *file, const ts_zarr_order *order,
                               ts_coordinate *channels) {
    static char names[][2] = {"t", "c", "z", "y", "x"};
    ts_description description = *file->description;
    description.coordinate_count = 0;
    description.coordinates = channels;
    for (int kind = 0; kind < TS_LENGTH(names); kind++) {
        int axis = ts_cf_axis_for(file->description, file->shape.axes, *names[kind]);
        if (axis < 0)
            continue;
        ts_axis *grid = &description.axes[order->axis[axis]];
        ts_cf_grid(file->description, axis, grid);
        grid->name = names[kind];
        if (*names[kind] == 'c' && ts_description_labels(file->description, axis)) {
            *channels = *ts_description_index(file->description, axis);
            channels->name = names[kind];
            channels->along[0] = order->axis[axis];
            description.coordinate_count = 1;
        }
    }
    return description;
}

static ts_status fill_folder(const ts_output_file *file, ts_reader *array) {
    reordered self = {.wrapper = ts_wrapper_make(array, read_reordered)};
    ts_output_file image = *file;
    ts_description description;
    ts_coordinate channels;
    if (find_order(file, &self.order)) {
        description = in_order(file, &self.order, &channels);
        image.description = &description;
    }
    ts_comm_broadcast(&self.order, sizeof self.order);
    bool is_moved = false;
    for (int axis = 0; axis < file->shape.axes; axis++) {
        image.shape.size[self.order.axis[axis]] = file->shape.size[axis];
        is_moved |= self.order.axis[axis] != axis;
    }
    self.wrapper.reader.shape = image.shape;
    ts_status status = ts_zarr_fill_folder(&image, is_moved ? &self.wrapper.reader : array);
    free(self.wrapper.scratch);
    return status;
}

const ts_format *ts_ome_variant(const ts_output_file *file) {
    static const ts_format of_images = {.admit = admit,
                                        .seal = ts_zarr_seal,
                                        .fill_folder = fill_folder,
                                        .require_replaceable = ts_zarr_require_only_store};
    return ts_ome_is_asked_for(file) ? &of_images : NULL;
}
