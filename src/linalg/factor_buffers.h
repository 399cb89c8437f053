/* One rank's buffers for one factor of a product, and the broadcast of that factor's panels round a
 * ring of ranks. */
#pragma once

#include "linalg/product.h"

/* Parts and panels are double-buffered. The caller must ensure that the device has finished with a
 * slot before it is used again. */
typedef struct {
    ts_engine *engine;
    const ts_panels *product;
    int side, ring_size, position;
    ts_channel *from_previous, *to_next;
    void *parts[2], *panels[2];
    int64_t sent[2]; /* the ticket of each panel buffer's last send */
    ts_event *packed;
} ts_factor_buffers;

/* The smallest box of the stored array that holds all that this rank loads of a factor. */
ts_box ts_factor_local_box(const ts_panels *product, int side);

/* Whether the factor's part is not read, but taken from the ranks' parts of the other factor. */
bool ts_factor_is_copied(const ts_panels *product, int side);

/* *status works as in ts_device_alloc. */
ts_factor_buffers ts_factor_buffers_open(ts_engine *engine, const ts_panels *product, int side,
                                         ts_status *status);

/* The part of a tile's chunk that this rank loads. */
typedef struct {
    ts_range outer, depth;
    ts_box box; /* the same two ranges, in the factor's storage order */
    void *data;
} ts_factor_part;

ts_factor_part ts_factor_part_at(const ts_factor_buffers *buffers, ts_range outer, ts_range chunk,
                                 int slot);

/* Loads the part, in the upload queue. */
void ts_factor_part_load(const ts_factor_buffers *buffers, const ts_factor_part *part);

/* Then conjugates it there, if that is not left to the kernels. */
void ts_factor_part_conjugate(const ts_factor_buffers *buffers, const ts_factor_part *part);

/* The part as the kernels take it, with the factor's axes. */
ts_view ts_factor_part_view(const ts_factor_buffers *buffers, const ts_factor_part *part);

/* A panel on its way to this rank. */
typedef struct {
    const ts_factor_part *part; /* of the same chunk */
    ts_box box;
    int slot, hops; /* `hops` is the distance from the panel's owner */
    int64_t bytes, ticket;
} ts_panel_transfer;

/* All ranks of the ring call these three in order for each panel. ts_panel_request starts to
 * receive and relay the panel, or on its owner to pack it. ts_panel_send sends it from the owner.
 * ts_panel_receive waits for it, and returns where the kernel finds it. */
ts_panel_transfer ts_panel_request(ts_factor_buffers *buffers, const ts_factor_part *part,
                                   const ts_panel *panel, int slot);
void ts_panel_send(ts_factor_buffers *buffers, const ts_panel_transfer *transfer);
ts_view ts_panel_receive(const ts_factor_buffers *buffers, const ts_panel_transfer *transfer);
