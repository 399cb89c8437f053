/* tifffile's "shaped" ImageDescription, such as {"shape": [5, 2, 2], "axes": "ZYX"}. It holds any
 * axes. Tessera adds their grids, as "axis_steps" and "axis_units". */
#pragma once

#include "io/images/tiff_axes.h"

/* Leaves `stacking` as it is unless the text has a shape that ends in that of the plane. A program
 * that crops a file may keep its old description. */
ts_status ts_shaped_stacking(const char *name, const char *notes, ts_tiff_plane plane,
                             ts_tiff_stacking *stacking);

/* Sets the steps and units that the text has for an array of that shape. */
void ts_shaped_read_grids(const char *notes, const ts_shape *shape, ts_description *description);

/* As ts_imagej_compose. */
char *ts_shaped_compose(const ts_tiff_axes *axes, const ts_axis *grids);
