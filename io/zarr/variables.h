/* A group's arrays as variables of the CF conventions, in the way that xarray stores them. */
#pragma once

#include "io/cf/group.h"
#include "io/zarr/node.h"

/* Its handle is the node. In version 2, xarray keeps _FillValue as the array's fill_value; an
 * array that `is_image` has no such meaning for it. */
ts_cf_variable ts_zarr_variable(ts_zarr_node *array, const char *name, bool is_image);

/* _FillValue = NaN, as xarray spells it in version 3. */
json_t *ts_zarr_nan_mark(void);

/* The members of a group, in the order of their names. */
typedef struct {
    ts_cf_group arrays;
    json_t *groups; /* an array of names */
    ts_zarr_node *nodes;
    int node_count;
} ts_zarr_members;

/* Fails for a member whose metadata is damaged, but lists all the others. The caller frees them,
 * also then. */
ts_status ts_zarr_members_load(const ts_zarr_node *group, ts_zarr_members *members);
void ts_zarr_members_free(ts_zarr_members *members);
