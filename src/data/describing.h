/* Derives a result's description from those of its operands. Every function takes NULL for a
 * description, as all ranks but the first have. */
#pragma once

#include "core/description.h"
#include "core/slice.h"

/* Axis a becomes axis to[a]. Where that is negative, the axis goes, and so do the coordinates that
 * run along it. */
void ts_description_move_axes(ts_description *description, const int to[TS_MAX_AXES]);

void ts_description_slice(ts_description *description, const ts_slice *slice);

/* Keeps where the values lie, but forgets what they are: all attributes of the variable, but for
 * `units`, which may be NULL. */
void ts_description_set_quantity(ts_description *description, const char *units);

/* NULL if it has none. */
const char *ts_description_units(const ts_description *description);

/* Two places along an axis are one if they differ by no more than this share of a step. */
#define TS_SAME_PLACE 0.01

/* Whether two coordinates have the same values in the same units: to the precision of the coarser,
 * or along one axis to TS_SAME_PLACE. */
bool ts_coordinates_agree(const ts_coordinate *a, const ts_coordinate *b);

bool ts_axes_have_one_grid(const ts_axis *a, const ts_axis *b);

/* Takes over `count` descriptions that have the result's axes already, and gives one with all that
 * any of them says about the axes and that no other contradicts. It has no attributes of the
 * variable. */
ts_description *ts_description_merge(ts_description *const *parts, int count);

/* Of a product whose axes are one of each factor, or of only the first if `b` is NULL. */
ts_description *ts_description_of_product(const ts_description *a, int axis_of_a,
                                          const ts_description *b, int axis_of_b);
