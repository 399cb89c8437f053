/* ImageJ's ImageDescription, which has a line "key=value" for each setting. */
#pragma once

#include "io/images/tiff_axes.h"

bool ts_imagej_wrote(const char *notes);

/* `absent` if the text lacks the key, or is not ImageJ's. */
double ts_imagej_number(const char *notes, const char *key, double absent);

/* Likewise NULL. The caller frees it. */
char *ts_imagej_text(const char *notes, const char *key);

/* The axes of a hyperstack, in a file that lists so many pages. Refuses counts that contradict each
 * other. */
ts_status ts_imagej_stacking(const char *name, const char *notes, ts_tiff_plane plane,
                             int64_t pages, ts_tiff_stacking *stacking);

/* ImageJ has one order of the axes. Its pixels are u8, u16, f32, or RGB in u8. */
bool ts_imagej_holds(const ts_tiff_axes *axes, const ts_output_file *file);

/* `grids` has one for each axis, with a step of 0 where that is not known. The caller frees the
 * text. */
char *ts_imagej_compose(const ts_tiff_axes *axes, const ts_axis *grids);
