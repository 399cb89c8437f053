/* Reads the CF conventions: which variables of a group describe another, and what they say. */
#pragma once

#include "io/cf/variable.h"

/* A format's own group may start with this. Start from zeros. */
typedef struct ts_cf_group {
    int count;
    ts_cf_variable *variables;
    json_t *attributes; /* of the file; may be NULL */

    /* Both read a whole variable, and neither is collective. The first gives its numbers as they
     * are stored, in row-major order. The second gives an array of its strings, or NULL, and may
     * be NULL itself. A failure only leaves that coordinate out. */
    bool (*read_numbers)(struct ts_cf_group *group, const ts_cf_variable *variable, void *to);
    json_t *(*read_labels)(struct ts_cf_group *group, const ts_cf_variable *variable);
} ts_cf_group;

/* Takes over the variable. Pointers to the group's others become invalid. */
void ts_cf_group_add(ts_cf_group *group, ts_cf_variable variable);

/* Frees the variables and the attributes. */
void ts_cf_group_free(ts_cf_group *group);

/* NULL if there is none. Of a path, only the last part counts. */
ts_cf_variable *ts_cf_find(const ts_cf_group *group, const char *name);

/* The attributes in which a variable names its coordinates, bounds or map projection. */
extern const char *const ts_cf_links[4];

/* Adds the names in the text of such an attribute to a set. */
void ts_cf_note_names(const char *text, json_t *names);

/* Whether a variable holds numbers, and does more than describe another. */
bool ts_cf_is_data(const ts_cf_group *group, const ts_cf_variable *variable);

/* The only such variable, or else the only one that holds numbers; otherwise NULL. */
ts_cf_variable *ts_cf_only_data(const ts_cf_group *group);

/* ---- describe.c */

/* Fills `input->description`, unless that is NULL, for one variable. It cannot fail: what is
 * damaged or does not fit the variable is left out. */
void ts_cf_describe(ts_cf_group *group, const ts_cf_variable *variable, const ts_input_file *input);

/* Copies the attributes that a description keeps. `is_scaled` is ts_cf_is_scaled of their owner. */
void ts_cf_copy_attributes(json_t *from, bool is_scaled, json_t *to);

/* ---- coordinate.c */

/* Sets the type, and the values or labels, of a coordinate. Scales are applied. */
bool ts_cf_read_coordinate(ts_cf_group *group, const ts_cf_variable *variable,
                           ts_coordinate *coordinate);
