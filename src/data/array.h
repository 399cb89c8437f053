/* The inside of an array. Its public functions are in tessera.h. */
#pragma once

#include "core/view.h"
#include "data/generator.h"
#include "io/format.h"
#include "runtime/context.h"

typedef enum {
    TS_ARRAY_FILE,
    TS_ARRAY_GENERATOR,
    TS_ARRAY_MEMORY,
    TS_ARRAY_EMPTY, /* becomes one in memory when an operation fills it */
    TS_ARRAY_OUTPUT /* a file to write */
} ts_array_kind;

struct ts_array {
    ts_context *context;
    ts_array_kind kind;
    ts_shape shape;
    ts_dtype dtype;
    ts_description *description; /* may be NULL, and is on every rank but 0 */

    char *text;     /* the operand as the user wrote it; NULL for memory */
    char *path;     /* of a file or an output */
    char *selector; /* what follows the path and its colon; may be NULL */
    char *slices;   /* with their brackets; may be NULL */
    bool replace;

    const ts_format *format; /* NULL for a pattern */
    ts_reader *reader;       /* a generator has one only if it is sliced */
    ts_read_options reading;
    json_t *drawn_on; /* every file that the reader uses; see ts_inputs_include */

    ts_generator generator;

    ts_place place;
    ts_view local;
    ts_box *boxes; /* of all ranks */
    ts_allocator *allocator;
    void *allocator_data;
    bool owns_memory;
    bool nan_is_missing; /* it was computed from an array with missing values */
};

/* Collective; returns the agreed status. As ts_array_open, for a context that has been entered. A
 * `format` overrules the name's, and makes the whole operand the path. Free *opened whatever the
 * status. */
ts_status ts_array_open_as(ts_context *context, const char *operand, const ts_read_options *options,
                           const ts_format *format, ts_array **opened);

/* As ts_array_free, likewise. */
void ts_array_release(ts_array *array);

/* Refuses a block that is not a box of the shape, or whose memory the context cannot use. */
ts_status ts_block_validate(const ts_context *context, const ts_shape *shape,
                            const ts_block *block);

ts_view ts_block_view(const ts_block *block);

/* Collective; returns the agreed status. Gives an empty array its memory, for this rank's box. */
ts_status ts_array_allocate(ts_array *array, const ts_shape *shape, ts_dtype dtype,
                            const ts_box *box);

/* Makes such an array empty again. */
void ts_array_empty(ts_array *array);
