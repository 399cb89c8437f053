/* An array on its way to a file, in one of the formats. */
#pragma once

#include "io/format.h"

typedef struct ts_output ts_output;

typedef struct {
    const char *name;
    const ts_format *format; /* NULL for the one that the name asks for */
    bool replace;
    ts_io_mode io;
    const void *content;               /* see ts_output_file */
    int64_t content_bytes;             /* the room that it needs, in place of the array's */
    bool has_alpha, nan_is_missing;    /* see ts_output_file */
    const ts_description *description; /* likewise; it must outlive the output */
    bool is_resumed;                   /* it needs no room, as ts_output_adopt will follow */
} ts_output_target;

/* A copy of an output's name, without the slashes that may end that of a folder. */
char *ts_output_name(const char *given);

/* Rank 0. Refuses, as ts_output_create would, a name that may not be replaced. */
ts_status ts_output_examine(const ts_format *format, const char *name, bool replace);

/* Collective. Refuses what cannot be written, lays the file out under a temporary name and starts
 * to reserve its space in the background. */
ts_status ts_output_create(const ts_output_target *target, const ts_shape *shape, ts_dtype dtype,
                           ts_output **created);

/* Collective. Waits for the space, and gives this rank's writer, which the output owns. */
ts_status ts_output_attach(ts_output *output, ts_writer **writer);

/* ---- An unfinished output can outlive its run under a name of the caller's, which must outlive it
 * too. These are collective, return the agreed status, and want no write in progress. */

/* Makes what was written durable, and the first time gives the file that name. */
ts_status ts_output_keep(ts_output *output, const char *kept);

/* Goes on writing to a file that an earlier run has kept. */
ts_status ts_output_adopt(ts_output *output, const char *kept);

/* A reader of the file, once it is kept, for the boxes that were written. `shape` has the array's
 * elements. */
ts_status ts_output_read_back(const ts_output *output, const ts_shape *shape, ts_reader **reader);

/* ---- The end. */

/* Collective. Closes the writers, so that what they wrote is durable. Then a format appends what
 * it must, rank 0 encodes a sequential one, or all ranks fill a folder. */
ts_status ts_output_sync(ts_output *output);

/* Collective. If `status`, which all ranks agree on, is TS_OK, adds rank 0's record and history,
 * and publishes the synced file; else removes it, unless it is kept. Frees the output and returns
 * the agreed status.
 */
ts_status ts_output_end(ts_output *output, ts_status status, const char *record,
                        const ts_history *history);
