#include "data/lining_up.h"

#include <float.h>
#include <math.h>

#include "data/describing.h"
#include "io/cf/axes.h"
#include "io/images/crs.h"

/* Where `b` has that axis of `a`, or -1. */
static int counterpart(const ts_description *a, const ts_description *b, int axis) {
    const char *name = a->axes[axis].name;
    int place = name ? ts_description_axis(b, name) : -1;
    for (const char *letter = "txy"; place < 0 && *letter; letter++)
        if (ts_cf_axis_for(a, TS_MAX_AXES, *letter) == axis)
            place = ts_cf_axis_for(b, TS_MAX_AXES, *letter);
    return place;
}

bool ts_is_same_axis(const ts_description *a, const ts_description *b, int axis) {
    return counterpart(a, b, axis) == axis;
}

ts_status ts_require_same_order(const ts_description *a, const ts_description *b) {
    for (int axis = 0; axis < TS_MAX_AXES; axis++) {
        int place = counterpart(a, b, axis);
        if (place >= 0 && place != axis)
            return ts_fail(TS_BAD_INPUT, "%s is axis %d of one, and axis %d of the other",
                           a->axes[axis].name, axis, place);
    }
    return TS_OK;
}

/* False if it is not known. The pixel size of an image that is no map says nothing of its place. */
static bool find_place(const ts_description *description, int axis, int64_t index, double *place,
                       double *rounding) {
    const ts_coordinate *own = ts_description_index(description, axis);
    const ts_axis *grid = &description->axes[axis];
    if (own && own->values)
        *place = ts_element_real(own->values, own->dtype, index);
    else if (grid->step != 0 && ts_cf_projection(description))
        *place = grid->origin + (double)index * grid->step;
    else
        return false;
    *rounding = fabs(*place) * (own && ts_real_is_single(own->dtype) ? 4 * FLT_EPSILON : 1e-12);
    return true;
}

/* They may be off by a hundredth of the distance to a neighbour. */
static bool have_other_places(const ts_description *a, const ts_description *b, int axis,
                              int64_t length) {
    for (int64_t index = 0; index < length; index++) {
        double own, other, neighbour, roundings[3];
        if (!find_place(a, axis, index, &own, roundings) ||
            !find_place(b, axis, index, &other, roundings + 1) ||
            !find_place(a, axis, index > 0 ? index - 1 : length > 1, &neighbour, roundings + 2))
            return false;
        if (fabs(own - other) > roundings[0] + roundings[1] + TS_SAME_PLACE * fabs(own - neighbour))
            return true;
    }
    return fabs(a->axes[axis].skew - b->axes[axis].skew) > 1e-6 * fabs(a->axes[axis].step);
}

ts_status ts_require_same_places(const ts_description *a, const ts_description *b, int axis,
                                 int64_t length) {
    const ts_coordinate *own = ts_cf_projection(a), *other = ts_cf_projection(b);
    if (!ts_is_same_axis(a, b, axis))
        return TS_OK;
    if (own && other && ts_crs_differ(own->attributes, other->attributes))
        return ts_fail(TS_BAD_INPUT, "they have different map projections");
    own = ts_description_index(a, axis);
    other = ts_description_index(b, axis);
    if (own && other && own->labels ? !ts_coordinates_agree(own, other)
                                    : have_other_places(a, b, axis, length))
        return ts_fail(TS_BAD_INPUT, "they have different coordinates along %s",
                       a->axes[axis].name);
    return TS_OK;
}
