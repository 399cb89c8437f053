#include "io/images/tiff_axes.h"

#include <string.h>

#include "io/cf/axes.h"

void ts_tiff_stacking_add(ts_tiff_stacking *stacking, char letter, int64_t length) {
    if (length == 1)
        return;
    stacking->letters[stacking->outer.axes] = letter;
    stacking->outer.size[stacking->outer.axes++] = length;
}

int64_t ts_tiff_stacking_planes(const ts_tiff_stacking *stacking) {
    int64_t planes = 1;
    for (int axis = 0; axis < stacking->outer.axes; axis++)
        if (__builtin_mul_overflow(planes, stacking->outer.size[axis], &planes))
            return INT64_MAX;
    return planes;
}

static int append(ts_tiff_axes *axes, char letter, int64_t length) {
    axes->letters[axes->shape.axes] = letter;
    axes->shape.size[axes->shape.axes] = length;
    return axes->shape.axes++;
}

/* If just one axis counts the planes, and its meaning is not known, they are those of a volume. */
static void assume_volume(ts_tiff_axes *axes) {
    bool has_one = axes->rows == 1 || (axes->rows == 2 && axes->samples == 1);
    if (has_one && strchr("qi", *axes->letters) && ts_tiff_axis(axes, 'z') < 0)
        *axes->letters = 'z';
}

ts_tiff_axes ts_tiff_axes_of(const ts_tiff_stacking *stacking, ts_tiff_plane plane) {
    const ts_tiff_stacking none = {0};
    bool is_stack = ts_tiff_stacking_planes(stacking) > 1;
    stacking = is_stack ? stacking : &none;
    ts_tiff_axes axes = {stacking->outer, .samples = -1};
    if (is_stack && plane.is_planar)
        axes.samples = append(&axes, 's', plane.samples);
    axes.rows = append(&axes, 'y', plane.rows);
    append(&axes, 'x', plane.columns);
    if (axes.samples < 0 && plane.samples > 1)
        axes.samples = append(&axes, 's', plane.samples);
    for (int one = 0; one < stacking->trailing_ones; one++)
        append(&axes, one == 0 && axes.samples < 0 ? 's' : 'q', 1);
    memcpy(axes.letters, stacking->letters, strlen(stacking->letters));
    assume_volume(&axes);
    return axes;
}

/* Three axes that start with those of a map or a picture are an image with bands, unless they are
 * a volume's. */
static bool ends_in_samples(const ts_output_file *file, const char *letters) {
    int last = file->shape.axes - 1;
    const char *before = letters + last - 2;
    if (file->description && ts_description_axis(file->description, "z") == last)
        return false;
    return letters[last] == 'c' || file->has_alpha || strncmp(before, "yx", 2) == 0 ||
           (last == 2 && strncmp(before, "xy", 2) == 0) ||
           (letters[last] == 'q' && file->shape.size[last] <= TS_MOST_USUAL_CHANNELS);
}

ts_tiff_axes ts_tiff_axes_for(const ts_output_file *file) {
    int count = file->shape.axes;
    ts_tiff_axes axes = {file->shape, .samples = -1};
    if (count < 3)
        return axes;
    memset(axes.letters, 'q', count);
    for (const char *letter = "tzcyx"; file->description && *letter; letter++) {
        int axis = ts_cf_axis_for(file->description, count, *letter);
        if (axis >= 0)
            axes.letters[axis] = *letter;
    }
    bool has_samples = ends_in_samples(file, axes.letters);
    axes.rows = count - 2 - has_samples;
    if (has_samples) {
        axes.samples = count - 1;
        axes.letters[axes.samples] = 's';
    }
    for (int side = 0; side < 2; side++)
        if (axes.letters[axes.rows + side] == 'q' && ts_tiff_axis(&axes, "yx"[side]) < 0)
            axes.letters[axes.rows + side] = "yx"[side];
    assume_volume(&axes);
    return axes;
}

int64_t ts_tiff_axes_planes(const ts_tiff_axes *axes) {
    int64_t planes = 1;
    for (int axis = 0; axis < axes->rows; axis++)
        planes *= axis == axes->samples ? 1 : axes->shape.size[axis];
    return planes;
}

int ts_tiff_axis(const ts_tiff_axes *axes, char letter) {
    const char *found = strchr(axes->letters, letter);
    return found ? (int)(found - axes->letters) : -1;
}

int64_t ts_tiff_axis_length(const ts_tiff_axes *axes, char letter) {
    int axis = ts_tiff_axis(axes, letter);
    return axis < 0 ? 1 : axes->shape.size[axis];
}

/* Samples are the channels, unless other channels exist. 0 for an axis that gets no name. */
static char name_of(const ts_tiff_axes *axes, int axis) {
    char letter = axes->letters[axis];
    if (strchr("qi", letter) || ts_tiff_axis(axes, letter) != axis)
        return 0;
    return letter == 's' && ts_tiff_axis(axes, 'c') < 0 ? 'c' : letter;
}

void ts_tiff_axes_spell(const ts_tiff_axes *axes, char *letters) {
    memset(letters, 0, TS_MAX_AXES + 1);
    for (int axis = 0; axis < axes->shape.axes; axis++)
        letters[axis] = name_of(axes, axis);
    if (strspn(letters, "tzyxc") < (size_t)axes->shape.axes)
        memset(letters, 0, TS_MAX_AXES + 1);
}

void ts_tiff_axes_name(const ts_tiff_axes *axes, ts_description *description) {
    for (int axis = 0; axis < axes->shape.axes; axis++)
        if (name_of(axes, axis) && !description->axes[axis].name)
            description->axes[axis].name = ts_sprintf("%c", name_of(axes, axis));
}
