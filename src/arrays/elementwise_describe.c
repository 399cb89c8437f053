/* Operands meet by position, as in NumPy. Where their descriptions show that this pairs values
 * which do not belong together, they are refused. */
#include <string.h>

#include "arrays/elementwise.h"
#include "data/describing.h"
#include "runtime/comm.h"

/* With the result's axes, and nothing about those along which it is broadcast. */
static ts_description *broadcast(const ts_source *source, const ts_shape *shape) {
    ts_description *description = ts_description_copy(source->array->description);
    int to[TS_MAX_AXES];
    for (int axis = 0; axis < TS_MAX_AXES; axis++) {
        int place = axis + shape->axes - source->shape.axes;
        to[axis] =
            place < shape->axes && source->shape.size[axis] == shape->size[place] ? place : -1;
    }
    ts_description_move_axes(description, to);
    return description;
}

/* Two years are meant to have other times, and two slices other coordinates. */
static bool may_differ(const ts_coordinate *coordinate, const ts_source *a, const ts_source *b) {
    const char *units = json_string_value(json_object_get(coordinate->attributes, "units"));
    return coordinate->shape.size[0] == 1 || (units && strstr(units, " since ")) ||
           (a->array->slices && b->array->slices) ||
           (a->array->drawn_on && json_equal(a->array->drawn_on, b->array->drawn_on));
}

static ts_status require_aligned(const ts_source *a, const ts_description *of_a, const ts_source *b,
                                 const ts_description *of_b) {
    for (int axis = 0; axis < TS_MAX_AXES; axis++) {
        const char *name = of_a->axes[axis].name, *other_name = of_b->axes[axis].name;
        int place = name ? ts_description_axis(of_b, name) : -1;
        const ts_coordinate *own = ts_description_index(of_a, axis),
                            *other = ts_description_index(of_b, axis);
        if (place >= 0 && !(other_name && strcmp(name, other_name) == 0))
            return ts_fail(
                TS_BAD_INPUT,
                "the axis %s of %s would be axis %d of the result, and that of %s axis %d; "
                "add axes with a slice such as [:,None]",
                name, a->text, axis, b->text, place);
        if (place >= 0 && own && other && !may_differ(own, a, b) &&
            !ts_coordinates_agree(own, other))
            return ts_fail(
                TS_BAD_INPUT,
                "%s and %s have other values of the coordinate %s; slice them to match, as "
                "[::-1] reverses an axis, or convert one to .npy to pair them by position",
                a->text, b->text, name);
    }
    return TS_OK;
}

ts_status ts_elementwise_describe(ts_run *run, const ts_shape *shape, const char *units) {
    const ts_source *owners[TS_STREAM_MAX_SOURCES];
    ts_description *parts[TS_STREAM_MAX_SOURCES];
    int count = 0;
    ts_status status = TS_OK;
    for (const ts_source *source = run->sources; source < run->sources + run->source_count;
         source++) {
        if (!source->array->description)
            continue;
        owners[count] = source;
        parts[count] = broadcast(source, shape);
        for (int other = 0; !status && other < count; other++)
            status = require_aligned(owners[other], parts[other], source, parts[count]);
        count++;
    }
    run->description = ts_description_merge(parts, count);
    ts_description_set_quantity(run->description, units);
    return ts_comm_follow(status);
}
