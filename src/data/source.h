/* An operand, as one operation reads it. The array itself does not change. */
#pragma once

#include "data/array.h"
#include "data/memory.h"
#include "io/sequences/sequence_set.h"

typedef struct {
    const ts_array *array; /* NULL for sequences */
    const char *text;      /* for messages */
    ts_shape given_shape;
    ts_shape shape;  /* in which boxes are asked for: the given one, unless axes are merged */
    ts_shape block;  /* the grain that slabs should follow */
    ts_dtype dtype;  /* its own, before any conversion */
    unsigned merged; /* a bit for each given axis that is merged; 0 if none is */

    ts_reader *reader;    /* NULL for a generator */
    ts_local_array local; /* of an array in memory: what this rank has, or has fetched */

    int lost;              /* by this rank, in converting it; flags of core/narrow.h */
    bool becomes_integers; /* later, if it is loaded as reals; a missing value is then lost too */

    /* If not 0, ts_loader_fill_within notes any finite magnitude above it. Only for reals. */
    double most;

    /* Unless a reduction sets this, missing values are loaded as plain NaN. */
    ts_skip skip;
    int64_t skipped; /* by the reduction, on all ranks */

    /* What the device has yet to add to `lost`; see ts_loader_settle. */
    int *lost_on_device;

    /* In place of an array; `given_shape` then counts them, and `shape` their residues. */
    ts_sequence_set *sequences;
    const char *sequences_path; /* NULL unless they are from a file */
} ts_source;

/* `name` stands for an array in memory in messages. The source must stay where it is. */
void ts_source_init(ts_source *source, const ts_array *array, const char *name);

bool ts_source_is_in_memory(const ts_source *source);
bool ts_source_marks_missing(const ts_source *source);

/* Collective; returns the agreed status. Reads a small operand into host memory on every rank. */
ts_status ts_source_read_whole(ts_source *source, double *to);

/* From now on those axes are one, in row-major order, which stands where the last of them did.
 * `axes` has a bit for each. Returns the new axis. */
int ts_source_merge_axes(ts_source *source, unsigned axes);

/* Merges all its axes. */
void ts_source_flatten(ts_source *source);

/* Whether it has its elements in another order than the array. */
bool ts_source_is_permuted(const ts_source *source);

/* A box of a source with merged axes is a few boxes of the given shape. Gives the next of them, as
 * a view into `buffer`, which holds `box`. Start with `*done` at 0. False after the last. */
bool ts_source_next_given(const ts_source *source, const ts_box *box, ts_dtype dtype, void *buffer,
                          int64_t *done, ts_view *given);

/* The least box of the given shape that holds a box of the source. */
ts_box ts_source_given_box(const ts_source *source, const ts_box *box);
