/* A variable as the CF conventions see it, whichever format holds it. */
#pragma once

#include "io/arrays/packing.h"

/* It owns all that it points to, but for `handle`. */
typedef struct {
    char *name;
    ts_shape shape;
    char *dimensions[TS_MAX_AXES]; /* NULL for an axis that has no name */
    ts_encoding encoding;          /* of its stored numbers */
    bool is_text;                  /* it holds strings, whose length is no axis of `shape` */

    /* An object, or NULL. A value is a string, a number or an array of those. A number that JSON
     * lacks is a string: "nan", "inf", "-inf", or the digits of a u64. */
    json_t *attributes;
    json_t *singles; /* NULL, or the set of the attributes that the file has in f32 */

    void *handle; /* for the format's own use */
} ts_cf_variable;

void ts_cf_variable_free(ts_cf_variable *variable);

/* Set an attribute from the bytes that a file has. One value is not put in an array. Text ends at
 * its first NUL, if it has one. */
void ts_cf_set_numbers(ts_cf_variable *variable, const char *name, const void *stored,
                       ts_encoding encoding, int64_t count);
void ts_cf_set_text(ts_cf_variable *variable, const char *name, const char *text, int64_t bytes);

/* A JSON string of at most so many bytes. What is not UTF-8 is taken as Latin-1. */
json_t *ts_cf_string(const char *text, int64_t bytes);

/* An array of `count` such strings, each stored in `width` bytes. */
json_t *ts_cf_labels(const char *text, int64_t count, int64_t width);

/* "" unless the attribute is a string. */
const char *ts_cf_text(const json_t *attributes, const char *name);

/* NULL if there are none. */
const char *ts_cf_units(const json_t *attributes);

/* The date in units such as "days since 1850-01-01". NULL for other units, and for NULL. */
const char *ts_cf_epoch(const char *units);

/* Reads a value as numbers, which some writers give as text. Returns their count, or -1 if it is
 * something else or they are more than `most`. */
int ts_cf_numbers(const json_t *value, long double *numbers, int most);

/* ---- packing.c: what a variable's numbers mean. */

/* Adds what the attributes say to `packing`. They may also say that `stored` is unsigned. In a file
 * that `is_netcdf`, that library's default fill value is missing too. `name` is for messages. */
ts_status ts_cf_read_packing(const ts_cf_variable *variable, const char *name, bool is_netcdf,
                             ts_encoding *stored, ts_packing *packing);

/* Whether that function reads the attribute. */
bool ts_cf_is_packing(const char *attribute);

bool ts_cf_is_scaled(const ts_cf_variable *variable);
