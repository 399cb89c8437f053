/* Reads the files that a pattern matches as one array, joined along their first axis. Images of one
 * plane, and scalars, are stacked along a new one. */
#pragma once

#include "io/format.h"

/* Collective. The names that match, in natural order, as a JSON array; it may be empty. */
json_t *ts_joined_match(const char *pattern);

/* Collective; returns the agreed status. `input->path` is the pattern. Takes over the names. */
ts_status ts_joined_open(const ts_input_file *input, json_t *names, ts_reader **reader);
