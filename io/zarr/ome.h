/* OME-Zarr: a group that holds an image at several resolutions, with its axes and pixel size. */
#pragma once

#include "io/cf/variable.h"
#include "io/zarr/node.h"

/* One resolution of an image. It borrows from its group. */
typedef struct {
    const json_t *image, *level; /* NULL if there is none */
    const json_t *display;       /* the attribute "omero", or NULL */
} ts_ome_level;

/* The path, within the group, of the first image's finest level; "" if the group has no image. */
const char *ts_ome_first_path(const ts_zarr_node *group);

/* The level of any of the group's images that is stored in that folder. */
ts_ome_level ts_ome_find(const ts_zarr_node *group, const char *folder);

/* Gives the variable the image's name and axes, and sets a letter of "tzyxc" for each axis, or "".
 */
void ts_ome_name_axes(ts_ome_level found, ts_cf_variable *variable, char *letters);

/* Sets the step, origin and unit of each axis, and the names of the channels. */
void ts_ome_describe(ts_ome_level found, const ts_shape *shape, ts_description *description);

/* Removes OME's own attributes of a group, which no other array could keep. */
void ts_ome_strip(json_t *attributes);

/* Whether the output's name ends in .ome.zarr. */
bool ts_ome_is_asked_for(const ts_output_file *file);

/* The attribute "ome" of a group whose array "0" is the output, or NULL if its axes are not OME's.
 * Unless it is asked for, also NULL if OME-Zarr cannot hold all of the description, or would say
 * nothing about its pixels. */
json_t *ts_ome_attribute(const ts_output_file *file);
