#include "io/cf/group.h"

#include <stdlib.h>
#include <string.h>

#include "io/files/path.h"

const char *const ts_cf_links[] = {"coordinates", "bounds", "climatology", "grid_mapping"};

void ts_cf_group_add(ts_cf_group *group, ts_cf_variable variable) {
    if (group->count == 0 || group->count == ts_floor_power_of_two(group->count))
        group->variables = ts_realloc(group->variables, 2 * group->count + 1, sizeof variable);
    group->variables[group->count++] = variable;
}

void ts_cf_group_free(ts_cf_group *group) {
    for (int v = 0; v < group->count; v++)
        ts_cf_variable_free(&group->variables[v]);
    free(group->variables);
    json_decref(group->attributes);
    group->count = 0;
    group->variables = NULL;
    group->attributes = NULL;
}

ts_cf_variable *ts_cf_find(const ts_cf_group *group, const char *name) {
    for (int v = 0; name && v < group->count; v++)
        if (strcmp(group->variables[v].name, ts_path_name(name)) == 0)
            return &group->variables[v];
    return NULL;
}

/* A colon ends the name of a map projection, as in "crs: x y". */
void ts_cf_note_names(const char *text, json_t *names) {
    static const char BETWEEN[] = " \t\n,:";
    for (text += strspn(text, BETWEEN); *text; text += strspn(text, BETWEEN)) {
        int length = (int)strcspn(text, BETWEEN);
        char *name = ts_sprintf("%.*s", length, text);
        json_object_set_new(names, name, json_null());
        free(name);
        text += length;
    }
}

static json_t *linked_names(const ts_cf_group *group) {
    json_t *names = json_object();
    ts_cf_note_names(ts_cf_text(group->attributes, "coordinates"), names);
    for (int v = 0; v < group->count; v++)
        for (int link = 0; link < TS_LENGTH(ts_cf_links); link++)
            ts_cf_note_names(ts_cf_text(group->variables[v].attributes, ts_cf_links[link]), names);
    return names;
}

static bool is_data(const ts_cf_variable *variable, const json_t *linked) {
    const char *first = variable->dimensions[0];
    bool is_index = variable->shape.axes == 1 && first && strcmp(first, variable->name) == 0;
    return !variable->is_text && !is_index && !json_object_get(linked, variable->name);
}

bool ts_cf_is_data(const ts_cf_group *group, const ts_cf_variable *variable) {
    json_t *linked = linked_names(group);
    bool result = is_data(variable, linked);
    json_decref(linked);
    return result;
}

ts_cf_variable *ts_cf_only_data(const ts_cf_group *group) {
    json_t *linked = linked_names(group);
    ts_cf_variable *data = NULL, *numeric = NULL;
    int data_count = 0, numeric_count = 0;
    for (int v = 0; v < group->count; v++) {
        ts_cf_variable *one = &group->variables[v];
        if (!one->is_text && ++numeric_count)
            numeric = one;
        if (is_data(one, linked) && ++data_count)
            data = one;
    }
    json_decref(linked);
    return data_count == 1 ? data : numeric_count == 1 ? numeric : NULL;
}
