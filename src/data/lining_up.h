/* Arrays are paired and joined by position. Their descriptions may show that this brings values
 * together which belong to different places. */
#pragma once

#include "core/description.h"

/* The first two fail with only the cause as their message, for the caller to complete. */

/* Of two descriptions with the same axes: refuses an axis that they have in different places. */
ts_status ts_require_same_order(const ts_description *a, const ts_description *b);

/* Refuses other coordinates along an axis of that length, or another grid or projection of a map.
 */
ts_status ts_require_same_places(const ts_description *a, const ts_description *b, int axis,
                                 int64_t length);

/* Whether both have the axis under one name, or as the x, y or time that names stand for. */
bool ts_is_same_axis(const ts_description *a, const ts_description *b, int axis);
