/* What a description's axes are, and where its array lies on a map. */
#pragma once

#include "core/description.h"

/* Sets a letter of "tzyxc" for each axis if all their names are known and of different kinds,
 * else "". A name may be NULL. */
void ts_cf_letters(char *const *names, int axes, char *letters);

/* The one axis that has a letter of "tzyxc", by its name or its coordinate's attributes; else -1.
 */
int ts_cf_axis_for(const ts_description *description, int axes, char letter);

/* Whether the axis is evenly spaced: by its own step, or by the values of its coordinate, as far as
 * their type can tell. `grid` borrows its strings. */
bool ts_cf_grid(const ts_description *description, int axis, ts_axis *grid);

/* A map projection is a coordinate that has neither values nor labels. NULL if there is none. */
ts_coordinate *ts_cf_projection(const ts_description *description);

/* GDAL's six numbers, which place the corner of the first pixel. */
void ts_cf_to_transform(const ts_axis *y, const ts_axis *x, double transform[6]);
void ts_cf_from_transform(const double transform[6], ts_axis *y, ts_axis *x);
