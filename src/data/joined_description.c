#include "data/joined_description.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/narrow.h"
#include "data/calendar.h"
#include "data/describing.h"
#include "data/lining_up.h"
#include "runtime/log.h"

static bool is_per_file(const ts_coordinate *coordinate) {
    return coordinate->shape.axes > 0 && coordinate->along[0] == 0;
}

/* Adds a first axis of length 1, or takes one away. */
static void shift_axes(ts_coordinate *coordinate, int by) {
    int moved = coordinate->shape.axes + (by < 0 ? by : 0), to = by > 0, from = by < 0;
    memmove(coordinate->along + to, coordinate->along + from, moved * sizeof *coordinate->along);
    memmove(coordinate->shape.size + to, coordinate->shape.size + from, moved * sizeof(int64_t));
    coordinate->shape.axes += by;
    if (by > 0) {
        coordinate->along[0] = 0;
        coordinate->shape.size[0] = 1;
    }
}

void ts_description_add_first_axis(ts_description *description) {
    int to[TS_MAX_AXES];
    for (int axis = 0; axis < TS_MAX_AXES; axis++)
        to[axis] = axis + 1 < TS_MAX_AXES ? axis + 1 : -1;
    ts_description_move_axes(description, to);
    for (int c = 0; c < description->coordinate_count; c++) {
        ts_coordinate *own = &description->coordinates[c];
        bool is_single =
            own->shape.axes == 0 || (own->shape.axes == 1 && own->along[0] == TS_OWN_AXIS);
        if (is_single && (own->values || own->labels))
            shift_axes(own, 1);
    }
}

static long double value_at(const ts_coordinate *coordinate, int64_t index) {
    return coordinate->dtype == TS_I64
               ? (long double)((const int64_t *)coordinate->values)[index]
               : ts_element_real(coordinate->values, coordinate->dtype, index);
}

/* Changes the values, and keeps their type if it holds them exactly; else they become i64 or f64.
 */
static void recount(ts_coordinate *coordinate, ts_time_change change, ts_dtype dtype) {
    int64_t count = ts_shape_elements(&coordinate->shape);
    long double *changed = ts_calloc(count, sizeof *changed);
    for (int64_t index = 0; index < count; index++) {
        long double value = changed[index] =
            value_at(coordinate, index) * change.factor + change.offset;
        bool is_whole = value == rintl(value) && fabsl(value) < 0x1p63L;
        if (dtype != TS_F64 && ts_narrow((double)value, dtype) != (double)value)
            dtype = is_whole && !ts_dtype_is_float(dtype) ? TS_I64 : TS_F64;
    }
    coordinate->dtype = dtype;
    coordinate->values = ts_realloc(coordinate->values, ts_max(count, 1), ts_dtype_size(dtype));
    for (int64_t index = 0; index < count; index++)
        if (ts_dtype_is_float(dtype))
            ts_element_set_real(coordinate->values, dtype, index, (double)changed[index]);
        else
            ts_element_set_integer(coordinate->values, dtype, index, (int64_t)changed[index]);
    free(changed);
}

/* The bounds of cells need not repeat the units of the axis that they run along. */
static const json_t *scale_of(const ts_description *description, const ts_coordinate *coordinate) {
    if (!coordinate->own_axis || json_object_get(coordinate->attributes, "units"))
        return coordinate->attributes;
    for (int c = 0; c < description->coordinate_count; c++) {
        const ts_coordinate *other = &description->coordinates[c];
        const char *bounds = json_string_value(json_object_get(other->attributes, "bounds"));
        if (bounds && strcmp(bounds, coordinate->name) == 0)
            return other->attributes;
    }
    return coordinate->attributes;
}

static bool have_the_same(const json_t *a, const json_t *b, const char *attribute) {
    const json_t *x = json_object_get(a, attribute), *y = json_object_get(b, attribute);
    return x == y || json_equal(x, y);
}

/* False if the two do not go together. Files often count their times each from its own start. */
static bool extend(ts_coordinate *joined, const json_t *scale, ts_coordinate *next,
                   const json_t *next_scale) {
    ts_shape rest = next->shape;
    rest.size[0] = joined->shape.size[0];
    ts_time_change change = {1, 0}, none = change;
    if (!ts_shape_equal(&rest, &joined->shape) || !joined->values != !next->values ||
        ts_dtype_is_complex(joined->dtype) || ts_dtype_is_complex(next->dtype) ||
        memcmp(joined->along, next->along, rest.axes * sizeof *next->along) != 0 ||
        (!(have_the_same(scale, next_scale, "units") &&
           have_the_same(scale, next_scale, "calendar")) &&
         !ts_time_change_between(next_scale, scale, &change)))
        return false;
    if (joined->values) {
        recount(next, change, joined->dtype);
        if (next->dtype != joined->dtype)
            recount(joined, none, next->dtype);
        int64_t size = ts_dtype_size(joined->dtype), before = ts_shape_elements(&joined->shape);
        int64_t added = ts_shape_elements(&next->shape);
        joined->values = ts_realloc(joined->values, ts_max(before + added, 1), size);
        memcpy((char *)joined->values + before * size, next->values, added * size);
    } else {
        json_array_extend(joined->labels, next->labels);
    }
    joined->shape.size[0] += next->shape.size[0];
    json_object_del(joined->attributes, "actual_range");
    return true;
}

static void keep_what_is_shared(json_t *attributes, const json_t *other) {
    const char *name;
    json_t *value;
    void *rest;
    json_object_foreach_safe(attributes, rest, name, value) {
        if (!json_equal(value, json_object_get(other, name)))
            json_object_del(attributes, name);
    }
}

static ts_status require_one_quantity(const ts_description *joined, const ts_description *next,
                                      const ts_shape *shape) {
    const char *units = ts_description_units(joined), *next_units = ts_description_units(next);
    const char *name = joined->axes[0].name, *next_name = next->axes[0].name;
    if (units && next_units && strcmp(units, next_units) != 0)
        return ts_fail(TS_BAD_INPUT, "its units are %s, and theirs are %s", next_units, units);
    if (name && next_name && !ts_is_same_axis(joined, next, 0))
        return ts_fail(TS_BAD_INPUT, "its first axis is %s, and theirs is %s", next_name, name);
    ts_status status = ts_require_same_order(joined, next);
    for (int axis = 1; !status && axis < shape->axes; axis++)
        status = ts_require_same_places(joined, next, axis, shape->size[axis]);
    for (int c = 0; !status && c < joined->coordinate_count; c++) {
        const ts_coordinate *own = &joined->coordinates[c],
                            *other = ts_description_find(next, own->name);
        bool is_of_the_grid = own->shape.axes == 2 && own->along[0] > 0 && own->along[1] > 0;
        if (other && is_of_the_grid && !ts_coordinates_agree(own, other))
            return ts_fail(TS_BAD_INPUT, "its coordinate %s has other values", own->name);
    }
    return status;
}

ts_status ts_description_append(ts_description *joined, ts_description *next, const ts_shape *shape,
                                const char *file) {
    ts_status status = require_one_quantity(joined, next, shape);
    for (int c = joined->coordinate_count - 1; !status && c >= 0; c--) {
        ts_coordinate *own = &joined->coordinates[c], *other = ts_description_find(next, own->name);
        bool remains = other && (is_per_file(own) ? extend(own, scale_of(joined, own), other,
                                                           scale_of(next, other))
                                                  : ts_coordinates_agree(own, other));
        for (int axis = 1; axis < own->shape.axes; axis++)
            remains &= own->along[axis] != 0;
        if (remains)
            continue;
        ts_log_warning("%s: its coordinate %s %s, so results will lack that", file, own->name,
                       other ? "cannot be joined with that of the files before it" : "is missing");
        ts_description_remove(joined, c);
    }
    for (int axis = 0; axis < TS_MAX_AXES; axis++) {
        ts_axis *own = &joined->axes[axis], moved = next->axes[axis];
        moved.origin = axis == 0 ? own->origin : moved.origin; /* it follows the files before it */
        if (!ts_axes_have_one_grid(own, &moved))
            own->origin = own->step = own->skew = 0;
    }
    /* A file that states no units is taken to have those of the others. */
    json_t *units = json_object_get(joined->attributes, "units");
    units = json_incref(units ? units : json_object_get(next->attributes, "units"));
    keep_what_is_shared(joined->attributes, next->attributes);
    if (units)
        json_object_set_new(joined->attributes, "units", units);
    keep_what_is_shared(joined->file_attributes, next->file_attributes);
    ts_description_free(next);
    return status;
}

static bool varies(const ts_coordinate *coordinate) {
    int64_t count = ts_shape_elements(&coordinate->shape), each = count / coordinate->shape.size[0];
    int64_t size = ts_dtype_size(coordinate->dtype);
    const char *values = coordinate->values;
    if (values)
        return memcmp(values, values + each * size, (count - each) * size) != 0;
    for (int64_t index = each; index < count; index++)
        if (!json_equal(json_array_get(coordinate->labels, index),
                        json_array_get(coordinate->labels, index - each)))
            return true;
    return false;
}

void ts_description_finish_stack(ts_description *stack) {
    const char *name = NULL;
    for (int c = 0; c < stack->coordinate_count; c++) {
        ts_coordinate *own = &stack->coordinates[c];
        if (is_per_file(own) && !varies(own)) {
            shift_axes(own, -1);
            while (json_array_remove(own->labels, ts_shape_elements(&own->shape)) == 0)
                continue;
        }
        if (is_per_file(own) && own->shape.axes == 1 && (!name || strcmp(own->name, "time") == 0))
            name = own->name;
    }
    stack->axes[0].name = name ? ts_sprintf("%s", name) : NULL;
}
