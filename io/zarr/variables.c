#include "io/zarr/variables.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "core/bits.h"
#include "io/files/file.h"
#include "io/zarr/labels.h"
#include "io/zarr/layout.h"
#include "io/zarr/reader.h"
#include "runtime/current.h"

static const char FILL[] = "_FillValue";

json_t *ts_zarr_nan_mark(void) {
    return json_string("AAAAAAAA+H8=");
}

/* In version 3, xarray gives a real as its 8 little-endian bytes in base 64. Any other value is
 * returned as it is. */
static json_t *decode_mark(json_t *value) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { LENGTH = 11 };
    if (json_is_array(value)) {
        json_t *parts = json_array();
        for (size_t p = 0; p < json_array_size(value); p++)
            json_array_append_new(parts, decode_mark(json_array_get(value, p)));
        return parts;
    }
    const char *text = json_string_value(value);
    if (!text || strspn(text, DIGITS) != LENGTH || strcmp(text + LENGTH, "=") != 0)
        return json_incref(value);
    uint64_t bits = 0;
    for (int d = 0; d < LENGTH; d++) {
        uint64_t digit = strchr(DIGITS, text[d]) - DIGITS;
        bits = d + 1 < LENGTH ? bits << 6 | digit : bits << 4 | digit >> 2;
    }
    return ts_json_real(ts_real_from_bits(__builtin_bswap64(bits)));
}

ts_cf_variable ts_zarr_variable(ts_zarr_node *array, const char *name, bool is_image) {
    const json_t *document = array->document;
    bool is_old = array->version == 2;
    ts_cf_variable variable = {ts_sprintf("%s", name), .attributes = json_copy(array->attributes),
                               .handle = array};
    ts_zarr_layout layout;
    if (!ts_zarr_layout_parse(array, &layout)) /* or else it has no encoding, and is not read */
        variable.encoding = layout.type.encoding;
    variable.shape = layout.shape;
    variable.is_text = layout.type.kind != TS_ZARR_NUMBER;

    const json_t *names = json_object_get(document, "dimension_names");
    if (!json_is_array(names))
        names = json_object_get(array->attributes, "_ARRAY_DIMENSIONS");
    for (int axis = 0; axis < variable.shape.axes; axis++) {
        const char *dimension = json_string_value(json_array_get(names, axis));
        if (dimension && json_array_size(names) == (size_t)variable.shape.axes)
            variable.dimensions[axis] = ts_sprintf("%s", dimension);
    }

    json_t *fill = json_object_get(document, "fill_value");
    json_t *mark = json_object_get(array->attributes, FILL);
    if (mark)
        json_object_set_new(variable.attributes, FILL, decode_mark(mark));
    else if (is_old && names && !is_image && fill)
        json_object_set(variable.attributes, FILL, fill);
    if (json_is_boolean(json_object_get(variable.attributes, FILL)))
        json_object_del(variable.attributes, FILL);
    return variable;
}

static bool read_numbers(ts_cf_group *group, const ts_cf_variable *variable, void *to) {
    (void)group;
    ts_reader *reader;
    if (ts_zarr_reader_open(variable->handle, NULL, ts_current()->options.memory, &reader))
        return false;
    ts_box whole = ts_box_whole(&reader->shape);
    bool is_read = !reader->read(reader, &whole, to);
    reader->close(reader);
    return is_read;
}

static json_t *read_labels(ts_cf_group *group, const ts_cf_variable *variable) {
    (void)group;
    return ts_zarr_labels_read(variable->handle);
}

static ts_status add_member(ts_zarr_members *members, const char *folder, const char *name) {
    ts_zarr_node *node = &members->nodes[members->node_count++];
    ts_status status = ts_zarr_node_load(folder, node);
    if (!status && node->is_array)
        ts_cf_group_add(&members->arrays, ts_zarr_variable(node, name, false));
    else if (!status)
        json_array_append_new(members->groups, ts_json_text(name));
    return status;
}

ts_status ts_zarr_members_load(const ts_zarr_node *group, ts_zarr_members *members) {
    struct dirent **entries = NULL;
    int count = scandir(group->folder, &entries, NULL, versionsort);
    ts_status status = count < 0 ? ts_file_unreadable(group->folder) : TS_OK;
    *members = (ts_zarr_members){{.attributes = json_incref(group->attributes),
                                  .read_numbers = read_numbers,
                                  .read_labels = read_labels},
                                 json_array(),
                                 .nodes = ts_calloc(ts_max(count, 0), sizeof(ts_zarr_node))};
    char *cause = status ? ts_sprintf("%s", ts_last_error()) : NULL;
    for (int e = 0; e < count; e++) {
        const char *name = entries[e]->d_name;
        char *folder = ts_sprintf("%s/%s", group->folder, name);
        if (*name != '.' && ts_zarr_node_file(folder) && add_member(members, folder, name) &&
            !cause)
            cause = ts_sprintf("%s", ts_last_error());
        free(folder);
        free(entries[e]);
    }
    free(entries);
    status = cause ? ts_fail(TS_BAD_INPUT, "%s", cause) : TS_OK;
    free(cause);
    return status;
}

void ts_zarr_members_free(ts_zarr_members *members) {
    ts_cf_group_free(&members->arrays);
    json_decref(members->groups);
    for (int n = 0; n < members->node_count; n++)
        ts_zarr_node_free(&members->nodes[n]);
    free(members->nodes);
    *members = (ts_zarr_members){0};
}
