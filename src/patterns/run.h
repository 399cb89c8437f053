/* The life of one operation, which is the same for all of them:
 *
 * 1. Its public function describes it in a ts_operation, and calls ts_run_operation.
 * 2. That validates the common arguments, and calls the operation's driver.
 * 3. The driver validates the rest, calls ts_run_begin once it knows the result's shape and type,
 *    and runs a pattern on the engine.
 * 4. ts_run_operation publishes or discards the result, and leaves the record in the context.
 *
 * Functions that return a status are collective, and return the agreed one. */
#pragma once

#include <stdio.h>

#include "io/output.h"
#include "patterns/journal.h"

enum { TS_MAX_OPERANDS = 2, TS_MAX_SOURCES = TS_MAX_OPERANDS + TS_MAX_KERNELS };
_Static_assert(TS_MAX_SOURCES >= (int)TS_MAX_VARIABLES, "eval has a source for each variable");

typedef struct {
    ts_context *context;
    ts_options options;
    ts_record record;

    ts_source sources[TS_MAX_SOURCES];
    int source_count;
    ts_array *opened[TS_MAX_SOURCES]; /* those of them that the run opened itself */
    json_t *drawn_on;                 /* every file that they read; see ts_inputs_include */
    bool uses_files, takes_complex;

    ts_array *result;            /* the caller's, or NULL */
    ts_output_target target;     /* of a file; the driver may change it before ts_run_begin */
    ts_description *description; /* of the result, for the driver to set likewise; may be NULL */
    ts_output *output;
    ts_writer *preview; /* in place of a result that is not kept */
    FILE *preview_text; /* see ts_run_preview */
    size_t preview_bytes;
    bool may_saturate; /* converting is the purpose, so values may pass the range of --dtype */

    void *kept; /* what the target's content needs until the output is whole */
    void (*free_kept)(void *kept);

    ts_checkpoint checkpoint; /* zeroed without --checkpoint */
    ts_journal journal;       /* zeroed unless the checkpoint is one */
    ts_engine engine;
} ts_run;

typedef struct {
    const char *name;

    /* `arguments` is the operation's own. */
    ts_status (*drive)(ts_run *run, const void *arguments);
    const void *arguments;

    const ts_options *options; /* NULL for the defaults */
    ts_array *result;

    /* They become the run's first sources, up to the first without a name. */
    struct {
        const char *name;
        const ts_array *array;
    } operands[TS_MAX_OPERANDS];

    bool takes_checkpoint, takes_complex;
    bool leaves_no_record; /* so that the context keeps the one that it has */
} ts_operation;

/* The body of an operation's public function. */
ts_status ts_run_operation(ts_context *context, const ts_operation *operation);

/* ---- For a driver, before ts_run_begin. */

/* Adds an operand that an option gives, as an array or as a text to open. */
ts_status ts_run_add_source(ts_run *run, const char *name, const ts_array *array,
                            ts_source **source);
ts_status ts_run_open_source(ts_run *run, const char *operand, ts_read_options options,
                             ts_source **source);

/* The record's history must have its columns by now, if it is to have any. */
ts_status ts_run_open_checkpoint(ts_run *run);

/* In place of that, for a result that is filled piece by piece: a matrix of that shape, with so
 * many items of that name. */
ts_status ts_run_open_journal(ts_run *run, const ts_shape *shape, const char *item, int64_t items);

/* Call it before touching a file that is no operand, result or checkpoint. */
void ts_run_use_files(ts_run *run);

/* --dtype, or `otherwise` where it is not given. */
ts_dtype ts_run_dtype(const ts_run *run, ts_dtype otherwise);

/* The type for floating-point arithmetic: --dtype, which must not be one of integers. Otherwise it
 * is single if every operand is, and complex if any operand is or `is_complex` says so. */
ts_status ts_run_float_dtype(const ts_run *run, bool is_complex, ts_dtype *dtype);

/* Rounds a factor to that type, and refuses one that it cannot hold. */
ts_status ts_run_narrow_factor(ts_complex *factor, ts_dtype dtype);

/* Opens the device and sets its budget ahead of ts_run_begin, for a driver that must first know
 * whether its problem fits. */
ts_status ts_run_place(ts_run *run, const ts_shape *shape);

/* Creates the output, or tests that the caller's memory suits the result, and opens the engine. */
ts_status ts_run_begin(ts_run *run, const ts_shape *shape, ts_dtype dtype);

/* ---- After it. */

/* Fails if the operation has halted, or if an operand's values have not come through their
 * conversion whole. Every run ends with this, and a long one also calls it once they are loaded. */
ts_status ts_run_judge_operands(ts_run *run);

/* A stream for rank 0 to write ts_context_preview's text to, in place of the result's start. */
FILE *ts_run_preview(ts_run *run);

/* Not collective. Brings the record's inputs, times and memory up to date. */
void ts_run_measure(ts_run *run);
