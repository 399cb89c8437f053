/* Operands meet by position, as in NumPy. Where their descriptions show that this pairs values
 * which do not belong together, they are refused. */
#include "arrays/elementwise.h"
#include "data/describing.h"
#include "data/lining_up.h"
#include "io/cf/axes.h"
#include "io/cf/variable.h"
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

/* Two years are meant to have other times, and two slices of one file other coordinates. */
static bool may_differ(const ts_source *a, const ts_description *of_a, const ts_source *b,
                       int axis) {
    const ts_coordinate *own = ts_description_index(of_a, axis);
    return (own && ts_cf_epoch(ts_cf_units(own->attributes))) ||
           ts_cf_axis_for(of_a, TS_MAX_AXES, 't') == axis ||
           (a->array->drawn_on && json_equal(a->array->drawn_on, b->array->drawn_on));
}

static ts_status require_lined_up(const ts_shape *shape, const ts_source *a,
                                  const ts_description *of_a, const ts_source *b,
                                  const ts_description *of_b) {
    if (ts_require_same_order(of_a, of_b))
        return ts_fail(
            TS_BAD_INPUT,
            "%s and %s do not line up: in the result, %s; add axes with a slice such as [:,None]",
            a->text, b->text, ts_last_error());
    for (int axis = 0; axis < shape->axes; axis++)
        if (shape->size[axis] > 1 && !may_differ(a, of_a, b, axis) &&
            ts_require_same_places(of_a, of_b, axis, shape->size[axis]))
            return ts_fail(
                TS_BAD_INPUT,
                "%s and %s do not line up: %s; slice them to match, as [::-1] reverses an "
                "axis, or convert one to .npy to pair them by position",
                a->text, b->text, ts_last_error());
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
            status = require_lined_up(shape, owners[other], parts[other], source, parts[count]);
        count++;
    }
    run->description = ts_description_merge(parts, count);
    ts_description_set_quantity(run->description, units);
    return ts_comm_follow(status);
}
