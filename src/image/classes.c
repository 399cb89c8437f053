#include "image/classes.h"

#include <stdlib.h>
#include <string.h>

#include "core/tiling.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

static int row_axis(const ts_classes *self) {
    return self->axes.filtered[TS_Y];
}

static int64_t row_bytes(const ts_classes *self) {
    return ts_box_elements_from(&self->box, row_axis(self) + 1);
}

/* The number of indices of the axes before y. */
static int64_t plane_count(const ts_classes *self) {
    return ts_box_elements(&self->box) / ts_box_elements_from(&self->box, row_axis(self));
}

static ts_status open_file(ts_classes *self, const char *output) {
    ts_device *device = self->engine->device;
    ts_shape shape = ts_box_shape(&self->box);
    ts_comm_go_alone(true);
    ts_status status = ts_spool_create(
        &(ts_input_file){"the map of canny's edges", .output = output, .is_one_of_many = true},
        &shape, TS_U8, &self->file);
    ts_comm_go_alone(false);
    self->band_rows = ts_max(device->budget.slab / row_bytes(self), 2);
    self->bands = ts_max(ts_ceil_div(shape.size[row_axis(self)] - 1, self->band_rows - 1), 1);
    self->has_changed = ts_calloc(plane_count(self) * self->bands, sizeof(bool));
    self->staging_bytes = self->band_rows * row_bytes(self);
    self->staging = ts_device_alloc(device, TS_MEMORY_STAGING, self->staging_bytes, &status);
    if (device->backend->is_host)
        device->budget.device = ts_max(device->budget.device - self->staging_bytes, 0);
    return status;
}

ts_status ts_classes_open(ts_classes *classes, ts_engine *engine, const ts_image_axes *axes,
                          const ts_box *box, const char *output) {
    *classes = (ts_classes){.engine = engine, .axes = *axes, .box = *box};
    ts_device *device = engine->device;
    int64_t bytes = ts_box_elements(box);
    if (bytes > device->budget.device / 2)
        return open_file(classes, output);
    ts_status status = TS_OK;
    classes->memory =
        ts_view_dense(ts_device_alloc(device, TS_MEMORY_DEVICE, bytes, &status), TS_U8, box);
    device->budget.device -= bytes;
    return status;
}

void ts_classes_close(ts_classes *classes) {
    if (classes->file)
        ts_spool_discard(classes->file);
    free(classes->has_changed);
}

static void move_file(const ts_classes *self, uint8_t *buffer, const ts_box *box, bool stores) {
    ts_runs runs = ts_box_runs(box, &self->box);
    for (int64_t run = 0; run < runs.count && !ts_halted(); run++)
        ts_halt_on_failure(ts_spool_move(self->file,
                                         (ts_range){ts_runs_offset(&runs, run), runs.length},
                                         buffer + run * runs.length, stores));
}

/* Marks the bands that have any of a box's rows. */
static void mark_changed(const ts_classes *self, const ts_box *box) {
    ts_range rows = box->range[row_axis(self)];
    int64_t first = rows.start - self->box.range[row_axis(self)].start, step = self->band_rows - 1;
    int64_t low = ts_max(first - 1, 0) / step,
            high = ts_min((first + rows.count - 1) / step, self->bands - 1);
    ts_box planes = *box, all = self->box;
    planes.axes = all.axes = row_axis(self);
    ts_runs runs = ts_box_runs(&planes, &all);
    for (int64_t plane = 0; plane < ts_box_elements(&planes); plane++)
        memset(self->has_changed + ts_runs_element(&runs, plane) * self->bands + low, true,
               high - low + 1);
}

static void cross_bus(const ts_classes *self, const ts_view *on_device, uint8_t *on_host,
                      const ts_box *box, bool uploads) {
    const ts_device *device = self->engine->device;
    if (uploads)
        ts_device_scatter(device, device->compute, on_device->data, &on_device->box, on_host, box,
                          TS_U8);
    else
        ts_device_gather(device, device->compute, on_host, box, on_device->data, &on_device->box,
                         TS_U8);
    ts_engine_await(self->engine, device->compute, TS_PHASE_COMPUTE);
}

void ts_classes_move_host(ts_classes *classes, uint8_t *buffer, const ts_box *box, bool stores) {
    if (!classes->file) {
        cross_bus(classes, &classes->memory, buffer, box, stores);
        return;
    }
    move_file(classes, buffer, box, stores);
    if (stores)
        mark_changed(classes, box);
}

void ts_classes_move(ts_classes *classes, const ts_view *buffer, const ts_box *box, bool stores) {
    const ts_device *device = classes->engine->device;
    if (!classes->file) {
        ts_view own = ts_view_part(&classes->memory, box), other = ts_view_part(buffer, box);
        ts_view_copy(device, device->compute, stores ? own : other, stores ? other : own, NULL);
        return;
    }
    ts_shape no_grain = ts_shape_ones(box->axes);
    ts_tiling pieces = ts_tiling_make(box, &no_grain, classes->staging_bytes);
    for (int64_t index = 0; index < pieces.count; index++) {
        ts_box piece = ts_tiling_tile(&pieces, index);
        if (ts_box_elements(&piece) == 0)
            continue;
        if (stores)
            cross_bus(classes, buffer, classes->staging, &piece, false);
        ts_classes_move_host(classes, classes->staging, &piece, stores);
        if (!stores)
            cross_bus(classes, buffer, classes->staging, &piece, true);
    }
}

static ts_flood flood_of(const ts_classes *self, const ts_view *view, int64_t *is_unfinished) {
    return (ts_flood){ts_image_cells_of(&self->axes, view),
                      ts_image_box_of(&self->axes, &view->box), is_unfinished};
}

/* On the host, where the band is anyway. A change in its first or last row goes on in the band that
 * shares that. */
static void flood_band(ts_classes *self, int64_t number, uint8_t *ends) {
    int axis = row_axis(self);
    int64_t band = number % self->bands, width = row_bytes(self);
    ts_box box = self->box;
    box.range[axis] = ts_range_overlap(
        box.range[axis],
        (ts_range){box.range[axis].start + band * (self->band_rows - 1), self->band_rows});
    for (int64_t plane = number / self->bands, before = axis - 1; before >= 0; before--) {
        ts_range all = box.range[before];
        box.range[before] = (ts_range){all.start + plane % all.count, 1};
        plane /= all.count;
    }
    uint8_t *first = self->staging, *last = first + (box.range[axis].count - 1) * width;
    move_file(self, first, &box, false);
    memcpy(ends, first, width);
    memcpy(ends + width, last, width);
    ts_view view = ts_view_dense(first, TS_U8, &box);
    for (int64_t is_unfinished = 1; is_unfinished && !ts_halted();) {
        is_unfinished = 0;
        ts_flood job = flood_of(self, &view, &is_unfinished);
        ts_cpu_backend.image->flood(NULL, &job);
    }
    move_file(self, first, &box, true);
    self->has_changed[number] = false;
    if (band > 0 && memcmp(ends, first, width) != 0)
        self->has_changed[number - 1] = true;
    if (band + 1 < self->bands && memcmp(ends + width, last, width) != 0)
        self->has_changed[number + 1] = true;
}

/* Sweeps down and up in turn. */
static void flood_file(ts_classes *self) {
    int64_t count = plane_count(self) * self->bands;
    uint8_t *ends = ts_calloc(2, row_bytes(self));
    for (bool goes_down = true; memchr(self->has_changed, true, count) && !ts_halted();
         goes_down = !goes_down) {
        for (int64_t turn = 0; turn < count && !ts_halted(); turn++) {
            int64_t number = goes_down ? turn : count - 1 - turn;
            if (self->has_changed[number])
                flood_band(self, number, ends);
            ts_poll_interrupt();
        }
    }
    free(ends);
}

void ts_classes_flood(ts_classes *classes) {
    const ts_device *device = classes->engine->device;
    if (classes->file)
        flood_file(classes);
    for (int64_t is_unfinished = !classes->file && ts_box_elements(&classes->box) > 0;
         is_unfinished && !ts_halted();) {
        ts_flood job =
            flood_of(classes, &classes->memory, ts_engine_clear_scalars(classes->engine));
        device->backend->image->flood(device->compute, &job);
        ts_engine_read_scalars(classes->engine, &is_unfinished, sizeof is_unfinished);
    }
}
