/* Finds the array that an operand means, and the groups around it. */
#pragma once

#include "io/format.h"
#include "io/zarr/node.h"

enum { TS_ZARR_DEEPEST = 32 };

typedef struct {
    ts_zarr_node array;
    char *dataset; /* its path from the operand's folder, or NULL if that is the array */
    char *name;    /* of its folder */
    int depth;
    ts_zarr_node groups[TS_ZARR_DEEPEST]; /* that hold it, from the nearest */
} ts_zarr_place;

/* Names all their folders as inputs. The caller frees the place, also after a failure. */
ts_status ts_zarr_find(const ts_input_file *input, ts_zarr_place *place);
void ts_zarr_place_free(ts_zarr_place *place);
