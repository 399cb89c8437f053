/* The metadata of an array or a group, as JSON. Each has a folder of its own. */
#pragma once

#include "core/json.h"

typedef struct {
    char *folder;
    int version;
    bool is_array;
    json_t *document;   /* zarr.json, .zarray or .zgroup */
    json_t *attributes; /* an object */
} ts_zarr_node;

/* The name of the file that makes the folder an array or a group, or NULL if it has none. */
const char *ts_zarr_node_file(const char *folder);

/* Python writes numbers that JSON or Jansson lacks. Those that are not finite read as
 * ts_json_real gives them, and integers beyond i64 as strings of digits. The caller frees the node,
 * also after a failure. */
ts_status ts_zarr_node_load(const char *folder, ts_zarr_node *node);
void ts_zarr_node_free(ts_zarr_node *node);

/* Durably writes the zarr.json of a folder. `name` is the store's, for messages. */
ts_status ts_zarr_node_save(const char *folder, const json_t *document, const char *name);

/* An object's string, or "" if it has none under that key. */
const char *ts_zarr_text(const json_t *object, const char *key);
