#include "data/describing.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/view.h"
#include "io/cf/axes.h"
#include "io/cf/variable.h"

static bool is_same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void forget_grid(ts_axis *axis) {
    free(axis->unit);
    *axis = (ts_axis){.name = axis->name};
}

/* The other axis of a rotated map, or -1. */
static int skewed_partner(const ts_description *description, int axis) {
    for (int other = 0; description->axes[axis].skew != 0 && other < TS_MAX_AXES; other++)
        if (other != axis && description->axes[other].skew != 0)
            return other;
    for (int other = TS_MAX_AXES - 1; description->axes[axis].skew != 0 && other >= 0; other--)
        if (other != axis && description->axes[other].step != 0)
            return other;
    return -1;
}

void ts_description_move_axes(ts_description *description, const int to[TS_MAX_AXES]) {
    if (!description)
        return;
    for (int axis = 0; axis < TS_MAX_AXES; axis++) {
        int partner = skewed_partner(description, axis);
        if (partner >= 0 && (to[axis] < 0 || to[partner] < 0)) {
            forget_grid(&description->axes[axis]);
            forget_grid(&description->axes[partner]);
        }
    }
    ts_axis moved[TS_MAX_AXES] = {0};
    for (int axis = 0; axis < TS_MAX_AXES; axis++) {
        if (to[axis] < 0)
            ts_axis_clear(&description->axes[axis]);
        else
            moved[to[axis]] = description->axes[axis];
    }
    memcpy(description->axes, moved, sizeof moved);
    for (int c = description->coordinate_count - 1; c >= 0; c--) {
        ts_coordinate *coordinate = &description->coordinates[c];
        bool remains = true;
        for (int *along = coordinate->along; along < coordinate->along + coordinate->shape.axes;
             along++) {
            if (*along != TS_OWN_AXIS) {
                *along = to[*along];
                remains &= *along >= 0;
            }
        }
        if (!remains)
            ts_description_remove(description, c);
    }
}

/* It loses the axes that an index has taken away, and still counts the others as the array does. */
static void slice_coordinate(ts_coordinate *coordinate, const ts_slice *slice) {
    ts_box whole = ts_box_whole(&coordinate->shape);
    ts_view picked = {0};
    int64_t first = 0, size = ts_dtype_size(coordinate->dtype);
    for (int axis = 0; axis < whole.axes; axis++) {
        int along = coordinate->along[axis];
        bool is_own = along == TS_OWN_AXIS;
        int64_t stride = ts_box_elements_from(&whole, axis + 1);
        first += is_own ? 0 : slice->start[along] * stride;
        if (!is_own && ts_slice_axis(slice, along) < 0)
            continue;
        int kept = picked.box.axes++;
        coordinate->along[kept] = along;
        picked.strides[kept] = is_own ? stride : stride * slice->step[along];
        picked.box.range[kept].count =
            is_own ? whole.range[axis].count : slice->shape.size[ts_slice_axis(slice, along)];
    }
    coordinate->shape = ts_box_shape(&picked.box);
    int64_t count = ts_box_elements(&picked.box);
    char *values = coordinate->values ? ts_calloc(count, size) : NULL;
    json_t *labels = coordinate->labels ? json_array() : NULL;
    for (int64_t index = 0; index < count; index++) {
        int64_t from = first + ts_view_offset(&picked, index);
        if (values)
            memcpy(values + index * size, (char *)coordinate->values + from * size, size);
        if (labels)
            json_array_append(labels, json_array_get(coordinate->labels, from));
    }
    free(coordinate->values);
    json_decref(coordinate->labels);
    coordinate->values = values;
    coordinate->labels = labels;
}

void ts_description_slice(ts_description *description, const ts_slice *slice) {
    if (!description)
        return;
    for (int c = 0; c < description->coordinate_count; c++)
        slice_coordinate(&description->coordinates[c], slice);
    int to[TS_MAX_AXES];
    for (int axis = 0; axis < TS_MAX_AXES; axis++) {
        to[axis] = ts_slice_axis(slice, axis);
        ts_axis *grid = &description->axes[axis];
        int partner = skewed_partner(description, axis);
        if (partner >= 0)
            description->axes[partner].origin += (double)slice->start[axis] * grid->skew;
        grid->origin += (double)slice->start[axis] * grid->step;
        grid->step *= (double)slice->step[axis];
        grid->skew *= (double)slice->step[axis];
    }
    ts_description_move_axes(description, to);
    json_object_del(description->attributes, "actual_range");
}

void ts_description_set_quantity(ts_description *description, const char *units) {
    if (!description)
        return;
    json_t *attributes = units ? json_pack("{s:s}", "units", units) : json_object();
    json_decref(description->attributes);
    description->attributes = attributes;
}

const char *ts_description_units(const ts_description *description) {
    return description ? ts_cf_units(description->attributes) : NULL;
}

static bool runs_along_the_same(const ts_coordinate *a, const ts_coordinate *b) {
    return ts_shape_equal(&a->shape, &b->shape) &&
           memcmp(a->along, b->along, a->shape.axes * sizeof *a->along) == 0;
}

bool ts_coordinates_agree(const ts_coordinate *a, const ts_coordinate *b) {
    if (!runs_along_the_same(a, b))
        return false;
    if (!a->values || !b->values)
        return a->labels == b->labels || json_equal(a->labels, b->labels);
    const char *units = ts_cf_units(a->attributes);
    if (ts_cf_epoch(units) && !is_same_text(units, ts_cf_units(b->attributes)))
        return false;
    int64_t count = ts_shape_elements(&a->shape);
    double largest = 0, furthest = 0;
    for (int64_t index = 0; index < count; index++) {
        double x = ts_element_real(a->values, a->dtype, index);
        double neighbour = ts_element_real(a->values, a->dtype, index > 0 ? index - 1 : count > 1);
        largest = fmax(largest, fabs(x));
        furthest =
            fmax(furthest, fabs(x - ts_element_real(b->values, b->dtype, index)) -
                               (a->shape.axes == 1 ? TS_SAME_PLACE * fabs(x - neighbour) : 0));
    }
    bool is_single = ts_real_is_single(a->dtype) || ts_real_is_single(b->dtype);
    return furthest <= largest * (is_single ? 4 * FLT_EPSILON : 1e-12);
}

bool ts_axes_have_one_grid(const ts_axis *a, const ts_axis *b) {
    double step = fabs(a->step) + fabs(a->skew);
    return fabs(a->step - b->step) + fabs(a->skew - b->skew) <= 1e-6 * step &&
           fabs(a->origin - b->origin) <= TS_SAME_PLACE * step && is_same_text(a->unit, b->unit);
}

static void merge_axis(ts_description *merged, ts_description *const *parts, int count, int axis) {
    ts_axis *into = &merged->axes[axis];
    const ts_axis *grid = NULL;
    bool grids_differ = false;
    for (int p = 0; p < count; p++) {
        const ts_axis *own = &parts[p]->axes[axis];
        if (own->name && !into->name && ts_description_axis(merged, own->name) < 0)
            into->name = ts_sprintf("%s", own->name);
        if ((own->step == 0 && own->skew == 0) || !is_same_text(own->name, into->name))
            continue;
        grids_differ |= grid && !ts_axes_have_one_grid(grid, own);
        grid = grid ? grid : own;
    }
    if (grid && !grids_differ) {
        char *name = into->name;
        *into = ts_axis_copy(&(ts_axis){NULL, grid->origin, grid->step, grid->skew, grid->unit});
        into->name = name;
    }
}

/* One with more axes overrules one of the same name, as a time axis does the time of one map. */
static bool holds_for_all(const ts_coordinate *coordinate, const ts_description *own,
                          const ts_description *merged, ts_description *const *parts, int count) {
    int axes = coordinate->shape.axes, named = ts_description_axis(merged, coordinate->name);
    bool holds = named < 0 || (axes > 0 && coordinate->along[0] == named);
    holds &= coordinate->values || coordinate->labels || !ts_cf_projection(merged);
    for (const int *along = coordinate->along; along < coordinate->along + axes; along++)
        holds &= *along == TS_OWN_AXIS ||
                 is_same_text(own->axes[*along].name, merged->axes[*along].name);
    for (int p = 0; holds && p < count; p++) {
        const ts_coordinate *other = ts_description_find(parts[p], coordinate->name);
        holds = !other || other == coordinate || other->shape.axes < axes ||
                ts_coordinates_agree(coordinate, other);
    }
    return holds;
}

ts_description *ts_description_merge(ts_description *const *parts, int count) {
    if (count == 0)
        return NULL;
    ts_description *merged = ts_description_create();
    for (int axis = 0; axis < TS_MAX_AXES; axis++)
        merge_axis(merged, parts, count, axis);
    const char *name = NULL;
    bool names_differ = false;
    for (int p = 0; p < count; p++) {
        const ts_description *own = parts[p];
        for (const ts_coordinate *next = own->coordinates;
             next && next < own->coordinates + own->coordinate_count; next++)
            if (!ts_description_find(merged, next->name) &&
                holds_for_all(next, own, merged, parts, count))
                ts_description_add(merged, ts_coordinate_copy(next));
        if (json_object_size(merged->file_attributes) == 0)
            json_object_update(merged->file_attributes, own->file_attributes);
        names_differ |= name && own->name && !is_same_text(name, own->name);
        name = name ? name : own->name;
    }
    merged->name = name && !names_differ ? ts_sprintf("%s", name) : NULL;
    for (int p = 0; p < count; p++)
        ts_description_free(parts[p]);
    return merged;
}

static void mark_as_second(char **name) {
    char *marked = ts_sprintf("%s_2", *name);
    free(*name);
    *name = marked;
}

static ts_description *one_axis_of(const ts_description *factor, int axis, int place) {
    ts_description *kept = factor ? ts_description_copy(factor) : ts_description_create();
    int to[TS_MAX_AXES];
    for (int other = 0; other < TS_MAX_AXES; other++)
        to[other] = other == axis ? place : -1;
    ts_description_move_axes(kept, to);
    free(kept->name);
    kept->name = NULL;
    return kept;
}

/* The two axes of a covariance have one name, which a file cannot hold twice. */
ts_description *ts_description_of_product(const ts_description *a, int axis_of_a,
                                          const ts_description *b, int axis_of_b) {
    if (!a && !b)
        return NULL;
    ts_description *rows = one_axis_of(a, axis_of_a, 0), *columns = one_axis_of(b, axis_of_b, 1);
    if (rows->axes[0].name && is_same_text(rows->axes[0].name, columns->axes[1].name))
        mark_as_second(&columns->axes[1].name);
    for (int c = 0; c < columns->coordinate_count; c++) {
        ts_coordinate *own = &columns->coordinates[c];
        if (own->shape.axes > 0 && ts_description_find(rows, own->name))
            mark_as_second(&own->name);
    }
    return ts_description_merge((ts_description *[]){rows, columns}, 2);
}
