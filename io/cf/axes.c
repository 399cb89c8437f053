#include "io/cf/axes.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/parse.h"
#include "io/cf/variable.h"

static const struct {
    const char *names; /* the first is the letter */
    const char *standard_names, *units;
} KINDS[] = {
    {"t|T|time", "time", NULL},
    {"z|Z|depth|level|lev|height", NULL, NULL},
    {"y|Y|lat|latitude", "latitude|grid_latitude|projection_y_coordinate",
     "degrees_north|degree_north|degrees_N|degree_N|degreesN|degreeN"},
    {"x|X|lon|longitude", "longitude|grid_longitude|projection_x_coordinate",
     "degrees_east|degree_east|degrees_E|degree_E|degreesE|degreeE"},
    {"c|C|channel|channels|band|bands", NULL, NULL},
};

static bool is_among(const char *word, const char *choices) {
    return word && *word && choices && ts_choice_position(word, choices) >= 0;
}

/* 0 if neither says what the axis is. */
static char letter_for(const char *name, const json_t *attributes) {
    for (int k = 0; k < TS_LENGTH(KINDS); k++)
        if (is_among(ts_cf_text(attributes, "standard_name"), KINDS[k].standard_names) ||
            is_among(ts_cf_text(attributes, "units"), KINDS[k].units))
            return *KINDS[k].names;
    for (int k = 0; k < TS_LENGTH(KINDS); k++)
        if (is_among(name, KINDS[k].names) ||
            is_among(ts_cf_text(attributes, "axis"), KINDS[k].names))
            return *KINDS[k].names;
    return 0;
}

void ts_cf_letters(char *const *names, int axes, char *letters) {
    for (int axis = 0; axis < axes; axis++)
        letters[axis] = letter_for(names[axis], NULL);
    letters[axes] = '\0';
    for (int axis = 0; axis < axes; axis++)
        if (!letters[axis] || strchr(letters + axis + 1, letters[axis]))
            *letters = '\0';
}

int ts_cf_axis_for(const ts_description *description, int axes, char letter) {
    int found = -1;
    for (int axis = 0; axis < axes; axis++) {
        const ts_coordinate *index = ts_description_index(description, axis);
        if (letter_for(description->axes[axis].name, index ? index->attributes : NULL) != letter)
            continue;
        if (found >= 0)
            return -1;
        found = axis;
    }
    return found;
}

/* Whether the values lie on a line, to within `rounding` or a thousandth of a step. */
static bool lies_on(const ts_coordinate *index, double origin, double step, double rounding) {
    double tolerance = fmin(fmax(rounding, 1e-3 * fabs(step)), 0.25 * fabs(step));
    for (int64_t i = 0; i < index->shape.size[0]; i++)
        if (!(fabs(ts_element_real(index->values, index->dtype, i) - (origin + (double)i * step)) <=
              tolerance))
            return false;
    return step != 0;
}

/* The number of fewest digits that is so near, since 0.1 is likelier meant than 0.10000001. */
static double simplest(double value, double within) {
    double scale = 1;
    for (int digits = 0; digits < DBL_DIG; digits++) {
        double rounded = round(value * scale) / scale;
        if (fabs(rounded - value) <= within)
            return rounded + 0;
        scale *= 10;
    }
    return value;
}

bool ts_cf_grid(const ts_description *description, int axis, ts_axis *grid) {
    *grid = description->axes[axis];
    const ts_coordinate *index = ts_description_index(description, axis);
    if (grid->step != 0 || grid->skew != 0)
        return true;
    if (!index || !index->values || index->shape.size[0] < 2)
        return false;
    int64_t steps = index->shape.size[0] - 1;
    double first = ts_element_real(index->values, index->dtype, 0);
    double last = ts_element_real(index->values, index->dtype, steps);
    double rounding = (ts_real_is_single(index->dtype) ? FLT_EPSILON : DBL_EPSILON) *
                      fmax(fabs(first), fabs(last));
    double step = simplest((last - first) / (double)steps, rounding / (double)steps);
    double origin = simplest(first, rounding / 2);
    if (!lies_on(index, origin, step, 4 * rounding))
        return false;
    *grid = (ts_axis){grid->name, origin, step, 0, (char *)ts_cf_units(index->attributes)};
    return true;
}

ts_coordinate *ts_cf_projection(const ts_description *description) {
    for (int c = 0; c < description->coordinate_count; c++)
        if (!description->coordinates[c].values && !description->coordinates[c].labels)
            return &description->coordinates[c];
    return NULL;
}

/* A round number if that leads to the same centre, so that a corner survives the way there and
 * back.
 */
static double corner_of(double centre, double half) {
    double rounded = simplest(centre - half, 2 * DBL_EPSILON * fmax(fabs(centre), fabs(half)));
    return rounded + half == centre ? rounded : centre - half;
}

void ts_cf_to_transform(const ts_axis *y, const ts_axis *x, double transform[6]) {
    transform[0] = corner_of(x->origin, (x->step + y->skew) / 2);
    transform[1] = x->step;
    transform[2] = y->skew;
    transform[3] = corner_of(y->origin, (x->skew + y->step) / 2);
    transform[4] = x->skew;
    transform[5] = y->step;
}

void ts_cf_from_transform(const double transform[6], ts_axis *y, ts_axis *x) {
    x->step = transform[1];
    y->skew = transform[2];
    x->skew = transform[4];
    y->step = transform[5];
    x->origin = transform[0] + (x->step + y->skew) / 2;
    y->origin = transform[3] + (x->skew + y->step) / 2;
}
