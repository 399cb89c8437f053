#include "core/description.h"

#include <stdlib.h>
#include <string.h>

static char *copy_of(const char *text) {
    return text ? ts_sprintf("%s", text) : NULL;
}

ts_axis ts_axis_copy(const ts_axis *axis) {
    return (ts_axis){copy_of(axis->name), axis->origin, axis->step, axis->skew,
                     copy_of(axis->unit)};
}

void ts_axis_clear(ts_axis *axis) {
    free(axis->name);
    free(axis->unit);
    *axis = (ts_axis){0};
}

ts_coordinate ts_coordinate_copy(const ts_coordinate *coordinate) {
    ts_coordinate copy = *coordinate;
    copy.name = copy_of(coordinate->name);
    copy.own_axis = copy_of(coordinate->own_axis);
    copy.labels = json_deep_copy(coordinate->labels);
    copy.attributes = json_deep_copy(coordinate->attributes);
    if (coordinate->values) {
        int64_t bytes = ts_shape_elements(&copy.shape) * ts_dtype_size(copy.dtype);
        copy.values = memcpy(ts_calloc(bytes, 1), coordinate->values, bytes);
    }
    return copy;
}

void ts_coordinate_free(ts_coordinate *coordinate) {
    free(coordinate->name);
    free(coordinate->own_axis);
    free(coordinate->values);
    json_decref(coordinate->labels);
    json_decref(coordinate->attributes);
}

ts_description *ts_description_create(void) {
    ts_description *description = ts_calloc(1, sizeof *description);
    description->attributes = json_object();
    description->file_attributes = json_object();
    return description;
}

ts_description *ts_description_copy(const ts_description *description) {
    if (!description)
        return NULL;
    ts_description *copy = ts_calloc(1, sizeof *copy);
    copy->name = copy_of(description->name);
    for (int axis = 0; axis < TS_MAX_AXES; axis++)
        copy->axes[axis] = ts_axis_copy(&description->axes[axis]);
    for (int c = 0; c < description->coordinate_count; c++)
        ts_description_add(copy, ts_coordinate_copy(&description->coordinates[c]));
    copy->attributes = json_deep_copy(description->attributes);
    copy->file_attributes = json_deep_copy(description->file_attributes);
    return copy;
}

void ts_description_free(ts_description *description) {
    if (!description)
        return;
    free(description->name);
    for (int axis = 0; axis < TS_MAX_AXES; axis++)
        ts_axis_clear(&description->axes[axis]);
    for (int c = 0; c < description->coordinate_count; c++)
        ts_coordinate_free(&description->coordinates[c]);
    free(description->coordinates);
    json_decref(description->attributes);
    json_decref(description->file_attributes);
    free(description);
}

void ts_description_add(ts_description *description, ts_coordinate coordinate) {
    int count = ++description->coordinate_count;
    coordinate.attributes = coordinate.attributes ? coordinate.attributes : json_object();
    description->coordinates = ts_realloc(description->coordinates, count, sizeof coordinate);
    description->coordinates[count - 1] = coordinate;
}

void ts_description_remove(ts_description *description, int coordinate) {
    ts_coordinate *gone = &description->coordinates[coordinate];
    ts_coordinate_free(gone);
    memmove(gone, gone + 1, (--description->coordinate_count - coordinate) * sizeof *gone);
}

ts_coordinate *ts_description_find(const ts_description *description, const char *name) {
    for (int c = 0; name && c < description->coordinate_count; c++)
        if (strcmp(description->coordinates[c].name, name) == 0)
            return &description->coordinates[c];
    return NULL;
}

ts_coordinate *ts_description_index(const ts_description *description, int axis) {
    ts_coordinate *found = ts_description_find(description, description->axes[axis].name);
    return found && found->shape.axes == 1 && found->along[0] == axis ? found : NULL;
}

int ts_description_axis(const ts_description *description, const char *name) {
    for (int axis = 0; axis < TS_MAX_AXES; axis++)
        if (description->axes[axis].name && strcmp(description->axes[axis].name, name) == 0)
            return axis;
    return -1;
}

json_t *ts_description_labels(const ts_description *description, int axis) {
    const ts_coordinate *index =
        description && axis >= 0 ? ts_description_index(description, axis) : NULL;
    return index ? index->labels : NULL;
}

void ts_description_label(ts_description *description, int axis, int64_t count, json_t *labels) {
    int64_t strings = 0, letters = 0;
    for (size_t i = 0; i < json_array_size(labels); i++) {
        strings += json_is_string(json_array_get(labels, i));
        letters += (int64_t)json_string_length(json_array_get(labels, i));
    }
    if (axis >= 0 && description->axes[axis].name && letters > 0 && strings == count &&
        (int64_t)json_array_size(labels) == count)
        ts_description_add(description,
                           (ts_coordinate){.name = ts_sprintf("%s", description->axes[axis].name),
                                           .shape = {1, {count}},
                                           .along = {axis},
                                           .labels = json_incref(labels)});
    json_decref(labels);
}
