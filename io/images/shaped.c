#include "io/images/shaped.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "io/images/tiff_tags.h"

/* The text is not parsed whole, since the user's own entries may have NaN, which is not JSON. */
static json_t *entry(const char *notes, const char *key) {
    char *start = ts_sprintf("\"%s\":", key);
    const char *value = *notes == '{' ? ts_text_after(notes, start) : NULL;
    free(start);
    return value ? json_loads(value, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL) : NULL;
}

/* Early versions wrote shape=(5,2,2). */
static json_t *shape_in(const char *notes) {
    if (!ts_text_starts(notes, "shape=("))
        return entry(notes, "shape");
    const char *sizes = strchr(notes, '(') + 1;
    char *list = ts_sprintf("[%.*s]", (int)strcspn(sizes, ")"), sizes);
    json_t *shape = json_loads(list, 0, NULL);
    free(list);
    return shape;
}

/* 0 if it is missing, or no number. */
static int64_t size_at(const json_t *shape, int axis) {
    return axis < 0 ? 0 : json_integer_value(json_array_get(shape, axis));
}

/* The first of the plane's axes, if they end before axis `end`; else -1. */
static int match_plane(const json_t *shape, int end, ts_tiff_plane plane) {
    int first = end - 2 - (plane.samples > 1), rows = first + plane.is_planar;
    bool matches =
        size_at(shape, rows) == plane.rows && size_at(shape, rows + 1) == plane.columns &&
        (plane.samples == 1 || size_at(shape, plane.is_planar ? first : end - 1) == plane.samples);
    for (int axis = 0; axis < first; axis++)
        matches &= size_at(shape, axis) >= 1;
    return matches ? first : -1;
}

static void read_letters(const char *notes, int axes, char *letters) {
    json_t *given = entry(notes, "axes");
    const char *text = json_string_value(given);
    for (int axis = 0; text && strlen(text) == (size_t)axes && axis < axes; axis++)
        letters[axis] = (char)(isalpha((unsigned char)text[axis]) ? tolower(text[axis]) : 'q');
    json_decref(given);
}

ts_status ts_shaped_stacking(const char *name, const char *notes, ts_tiff_plane plane,
                             ts_tiff_stacking *stacking) {
    json_t *shape = shape_in(notes);
    int axes = (int)json_array_size(shape), end = axes, first;
    while ((first = match_plane(shape, end, plane)) < 0 && size_at(shape, end - 1) == 1)
        end--;
    if (first > 0 && axes <= TS_MAX_AXES) {
        *stacking = (ts_tiff_stacking){.outer.axes = first, .trailing_ones = axes - end};
        for (int axis = 0; axis < first; axis++)
            stacking->outer.size[axis] = size_at(shape, axis);
        memset(stacking->letters, 'q', first);
        read_letters(notes, axes, stacking->letters);
    }
    json_decref(shape);
    if (first > 0 && axes > TS_MAX_AXES)
        return ts_fail(TS_BAD_INPUT, "%s has %d axes, and the limit is %d; save it with fewer",
                       name, axes, TS_MAX_AXES);
    return TS_OK;
}

void ts_shaped_read_grids(const char *notes, const ts_shape *shape, ts_description *description) {
    json_t *stated = shape_in(notes), *own = ts_json_shape(shape);
    json_t *steps = entry(notes, "axis_steps"), *units = entry(notes, "axis_units");
    for (int axis = 0; json_equal(stated, own) && axis < shape->axes; axis++) {
        ts_axis *grid = &description->axes[axis];
        double step = json_number_value(json_array_get(steps, axis));
        const char *unit = json_string_value(json_array_get(units, axis));
        if (step > 0 && unit && grid->name) {
            free(grid->unit);
            *grid = (ts_axis){grid->name, .step = step, .unit = ts_sprintf("%s", unit)};
        }
    }
    json_decref(stated);
    json_decref(own);
    json_decref(steps);
    json_decref(units);
}

char *ts_shaped_compose(const ts_tiff_axes *axes, const ts_axis *grids) {
    char letters[TS_MAX_AXES + 1] = "";
    json_t *steps = json_array(), *units = json_array();
    for (int axis = 0; axis < axes->shape.axes; axis++) {
        bool is_known = grids[axis].step != 0;
        letters[axis] = (char)toupper(axes->letters[axis]);
        json_array_append_new(steps, is_known ? json_real(grids[axis].step) : json_null());
        json_array_append_new(units, is_known ? ts_json_text(grids[axis].unit) : json_null());
    }
    json_t *all = json_pack("{s:o, s:s, s:o, s:o}", "shape", ts_json_shape(&axes->shape), "axes",
                            letters, "axis_steps", steps, "axis_units", units);
    char *text = json_dumps(all, JSON_ENSURE_ASCII);
    json_decref(all);
    return text;
}
