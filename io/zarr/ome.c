#include "io/zarr/ome.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "io/cf/axes.h"
#include "io/cf/units.h"
#include "io/files/path.h"

static const char TRANSFORMATIONS[] = "coordinateTransformations";

/* Where an output has them, in its image's free metadata. In "omero" they would need a colour and a
 * range of values each, and viewers would take those in place of their own choice. */
static const char CHANNEL_NAMES[] = "channel_names";

/* Version 0.5 moved them into the attribute "ome". */
static const json_t *attribute_of(const ts_zarr_node *group, const char *name) {
    const json_t *ome = json_object_get(group->attributes, "ome");
    return json_object_get(ome ? ome : group->attributes, name);
}

static const json_t *images_of(const ts_zarr_node *group) {
    return attribute_of(group, "multiscales");
}

const char *ts_ome_first_path(const ts_zarr_node *group) {
    const json_t *levels = json_object_get(json_array_get(images_of(group), 0), "datasets");
    return ts_zarr_text(json_array_get(levels, 0), "path");
}

ts_ome_level ts_ome_find(const ts_zarr_node *group, const char *folder) {
    size_t i, l;
    const json_t *image, *level;
    json_array_foreach(images_of(group), i, image) {
        json_array_foreach(json_object_get(image, "datasets"), l, level) {
            char *path = ts_sprintf("%s/%s", group->folder, ts_zarr_text(level, "path"));
            bool is_found = ts_same_file(path, folder);
            free(path);
            if (is_found)
                return (ts_ome_level){image, level, attribute_of(group, "omero")};
        }
    }
    return (ts_ome_level){0};
}

static const json_t *axis_of(ts_ome_level found, int axes, int axis) {
    const json_t *list = json_object_get(found.image, "axes");
    return json_array_size(list) == (size_t)axes ? json_array_get(list, axis) : NULL;
}

static char letter_by_name(char *name) {
    char letters[2];
    ts_cf_letters(&name, 1, letters);
    return *letters;
}

/* Version 0.3 gives only the names, and those before it always have these five axes. */
void ts_ome_name_axes(ts_ome_level found, ts_cf_variable *variable, char *letters) {
    static const char *const OLDEST[] = {"t", "c", "z", "y", "x"};
    int axes = variable->shape.axes;
    bool is_oldest = axes == TS_LENGTH(OLDEST) && !json_object_get(found.image, "axes");
    const char *spaces = "xyz";
    for (int axis = axes - 1; axis >= 0; axis--) {
        const json_t *given = axis_of(found, axes, axis);
        const char *name = json_is_string(given) ? json_string_value(given)
                           : is_oldest           ? OLDEST[axis]
                                                 : ts_zarr_text(given, "name");
        if (*name) {
            free(variable->dimensions[axis]);
            variable->dimensions[axis] = ts_sprintf("%s", name);
        }
        int type = ts_choice_position(ts_zarr_text(given, "type"), "time|channel|space");
        letters[axis] =
            type == 0 || type == 1 ? "tc"[type] : letter_by_name(variable->dimensions[axis]);
        if (type == 2 && !letters[axis])
            letters[axis] = *spaces;
        spaces += type == 2 && *spaces;
    }
    letters[axes] = '\0';
    for (int axis = 0; axis < axes; axis++)
        if (!letters[axis] || strchr(letters + axis + 1, letters[axis]))
            *letters = '\0';
    free(variable->name);
    variable->name = ts_sprintf("%s", ts_path_name(ts_zarr_text(found.image, "name")));
}

/* Applies each to the axis in turn. Fails for one that is not a list of scales or translations. */
static bool transform(const json_t *transformations, int axes, int axis, ts_axis *grid) {
    size_t t;
    const json_t *one;
    json_array_foreach(transformations, t, one) {
        const char *type = ts_zarr_text(one, "type");
        const json_t *list = json_object_get(one, type), *number = json_array_get(list, axis);
        int kind = ts_choice_position(type, "scale|translation|identity");
        if (kind < 0 ||
            (kind < 2 && (json_array_size(list) != (size_t)axes || !json_is_number(number))))
            return false;
        double factor = kind == 0 ? json_number_value(number) : 1;
        grid->step *= factor;
        grid->origin = grid->origin * factor + (kind == 1 ? json_number_value(number) : 0);
    }
    return isfinite(grid->step) && isfinite(grid->origin);
}

static json_t *channel_names(ts_ome_level found) {
    const json_t *channels = json_object_get(found.display, "channels");
    if (!channels)
        return json_incref(
            json_object_get(json_object_get(found.image, "metadata"), CHANNEL_NAMES));
    json_t *names = json_array();
    for (size_t c = 0; c < json_array_size(channels); c++)
        json_array_append_new(names,
                              json_string(ts_zarr_text(json_array_get(channels, c), "label")));
    return names;
}

void ts_ome_describe(ts_ome_level found, const ts_shape *shape, ts_description *description) {
    int axes = shape->axes, channel = ts_cf_axis_for(description, axes, 'c');
    if (found.level && channel >= 0)
        ts_description_label(description, channel, shape->size[channel], channel_names(found));
    const json_t *own = json_object_get(found.level, TRANSFORMATIONS);
    for (int axis = 0; own && axis < axes; axis++) {
        const json_t *given = axis_of(found, axes, axis);
        ts_axis grid = {description->axes[axis].name, .step = 1};
        if (strcmp(ts_zarr_text(given, "type"), "channel") == 0 ||
            !transform(own, axes, axis, &grid) ||
            !transform(json_object_get(found.image, TRANSFORMATIONS), axes, axis, &grid))
            continue;
        if (*ts_zarr_text(given, "unit"))
            grid.unit = ts_sprintf("%s", ts_zarr_text(given, "unit"));
        free(description->axes[axis].unit);
        description->axes[axis] = grid;
    }
}

void ts_ome_strip(json_t *attributes) {
    static const char *const keys[] = {"ome", "multiscales", "omero", "image-label"};
    for (int k = 0; k < TS_LENGTH(keys); k++)
        json_object_del(attributes, keys[k]);
}

/* OME-Zarr spells its units out. NULL for none. */
static json_t *unit_name(const char *unit) {
    const ts_unit *known = ts_unit_find(unit);
    const char *name = known ? known->zarr : unit;
    return name ? ts_json_text(name) : NULL;
}

bool ts_ome_is_asked_for(const ts_output_file *file) {
    const char *end = strcasestr(ts_path_name(file->name), ".ome.zarr");
    return end && !end[strlen(".ome.zarr")];
}

/* Time comes first, then the channel, and then two or three axes of space. */
static bool has_the_axes(const ts_description *description, int axes, char *letters) {
    char *names[TS_MAX_AXES] = {0};
    for (int axis = 0; axis < axes; axis++)
        names[axis] = description->axes[axis].name;
    ts_cf_letters(names, axes, letters);
    letters += *letters == 't';
    letters += *letters == 'c';
    size_t spaces = strspn(letters, "zyx");
    return !letters[spaces] && spaces >= 2;
}

/* Whether the coordinate is a pixel size as Tessera writes one to HDF5 and NetCDF. */
static bool is_only_a_grid(const ts_output_file *file, int axis, char letter) {
    const ts_coordinate *index = ts_description_index(file->description, axis);
    const ts_unit *unit = ts_unit_find(ts_cf_text(index->attributes, "units"));
    bool is_side = letter == 'y' || letter == 'x';
    size_t usual = (unit != NULL) + is_side;
    ts_axis grid;
    return json_object_size(index->attributes) == usual && index->values &&
           (file->shape.size[axis] == 1 ||
            (ts_cf_grid(file->description, axis, &grid) && grid.step > 0)) &&
           (!is_side || (unit && unit->is_of_images && json_object_get(index->attributes, "axis")));
}

/* Whether OME-Zarr would say something of the pixels, and lose nothing. */
static bool suits(const ts_output_file *file, const char *letters) {
    const ts_description *description = file->description;
    int grids = 0, names = 0;
    bool has_step = false;
    for (int axis = 0; axis < file->shape.axes; axis++) {
        const ts_axis *grid = &description->axes[axis];
        if (grid->step < 0 || grid->skew != 0)
            return false;
        has_step |= grid->step > 0;
        names += letters[axis] == 'c' && ts_description_labels(description, axis);
        grids +=
            ts_description_index(description, axis) && is_only_a_grid(file, axis, letters[axis]);
    }
    return (has_step || grids > 0) && grids + names == description->coordinate_count;
}

/* An axis that is not evenly spaced counts its samples. A scale has no direction. */
static ts_axis grid_of(const ts_description *description, int axis) {
    ts_axis grid;
    if (!ts_cf_grid(description, axis, &grid) || grid.step == 0 || grid.skew != 0)
        return (ts_axis){description->axes[axis].name, .step = 1};
    return grid.step > 0 ? grid : (ts_axis){grid.name, .step = -grid.step, .unit = grid.unit};
}

json_t *ts_ome_attribute(const ts_output_file *file) {
    const ts_description *description = file->description;
    char letters[TS_MAX_AXES + 1];
    if (!description || !has_the_axes(description, file->shape.axes, letters) ||
        !(ts_ome_is_asked_for(file) || suits(file, letters)))
        return NULL;
    json_t *list = json_array(), *scale = json_array(), *translation = json_array();
    for (int axis = 0; axis < file->shape.axes; axis++) {
        ts_axis grid = grid_of(description, axis);
        const char *type = letters[axis] == 't'   ? "time"
                           : letters[axis] == 'c' ? "channel"
                                                  : "space";
        json_array_append_new(list, json_pack("{s:o, s:s, s:o*}", "name", ts_json_text(grid.name),
                                              "type", type, "unit", unit_name(grid.unit)));
        json_array_append_new(scale, ts_json_real(grid.step));
        json_array_append_new(translation, ts_json_real(grid.origin));
    }
    json_t *level =
        json_pack("{s:s, s:[{s:s, s:o}, {s:s, s:o}]}", "path", "0", TRANSFORMATIONS, "type",
                  "scale", "scale", scale, "type", "translation", "translation", translation);
    json_t *names =
        ts_description_labels(description, ts_cf_axis_for(description, file->shape.axes, 'c'));
    return json_pack("{s:s, s:[{s:o*, s:o, s:[o], s:o*}]}", "version", "0.5", "multiscales", "name",
                     description->name ? ts_json_text(description->name) : NULL, "axes", list,
                     "datasets", level, "metadata",
                     names ? json_pack("{s:O}", CHANNEL_NAMES, names) : NULL);
}
