/* One rank's box of an array in memory, as an operation reads or writes it. */
#pragma once

#include "data/conversion.h"
#include "io/format.h"
#include "runtime/device.h"

/* Queues a copy between two views of one box that kernels can reach. With a NULL queue, both are on
 * the host and it is done at once. `lost` is as in a ts_conversion. */
void ts_view_copy(const ts_device *device, ts_queue *queue, ts_view to, ts_view from, int *lost);

/* Sees each slab on the host, on its way to or from the device. */
typedef struct {
    void (*see)(void *context, const ts_box *box, const void *elements);
    void *context;
} ts_observer;

/* The reader and the writer take host buffers, as those of a file do. */
typedef struct {
    ts_reader reader;
    ts_writer writer;
    ts_device *device;
    ts_place place;
    ts_view view;
    void *transit; /* on the GPU, for a box on its way to or from the host */
} ts_local_array;

/* It must stay where it is while its reader or writer is in use. Neither needs closing. */
void ts_local_array_init(ts_local_array *local, ts_device *device, const ts_shape *shape,
                         ts_place place, const ts_view *view);

/* Whether the device's kernels can use its memory. */
bool ts_local_array_is_reachable(const ts_local_array *local);

/* Where its memory holds the box just as a device buffer of that type would, or else NULL. A
 * pattern that uses this in place of its own buffer is spared the copy. */
void *ts_local_array_lend(const ts_local_array *local, const ts_box *box, ts_dtype dtype);
