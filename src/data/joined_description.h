/* The description of files that are joined along their first axis. */
#pragma once

#include "core/description.h"

/* Gives the description of one file a first axis of length 1, for files that are stacked. Its
 * coordinates of one value, such as the time of a map, then run along that axis. */
void ts_description_add_first_axis(ts_description *description);

/* Appends the next file's description, and frees that. `shape` is that of the files, but for the
 * first axis. Refuses one that shows other units or another grid, in a message that leaves the
 * files' names to the caller. */
ts_status ts_description_append(ts_description *joined, ts_description *next, const ts_shape *shape,
                                const char *file);

/* After the last file of a stack: a coordinate that all files share has one value again, and a time
 * or else the first that varies names the new axis. */
void ts_description_finish_stack(ts_description *stack);
