/* How a text format is read: rank 0 surveys the file, then decodes it into a spool for all. */
#pragma once

#include "io/files/spool.h"
#include "io/text/cells.h"
#include "io/text/lines.h"

typedef struct {
    ts_shape shape;
    ts_dtype dtype;    /* i64, f64 or c128 */
    bool column_major; /* the order of the elements in the spool */
    bool has_rounded;  /* f64 does not hold one of its integers */
} ts_contents;

/* Both steps run on rank 0 alone, and share `state`. */
typedef struct {
    /* Reads from the first line as far as it needs to. A size that the file only claims must be
     * one that it could hold. */
    ts_status (*survey)(void *state, ts_lines *lines, ts_contents *contents);

    /* Starts at the line where the survey stopped. */
    ts_status (*decode)(void *state, ts_lines *lines, ts_spool *spool);
} ts_decoder;

/* Collective. A format's `open`. */
ts_status ts_decoder_open(const ts_decoder *decoder, void *state, const ts_input_file *input,
                          ts_reader **reader);

/* Fails with what is wrong with a cell of the current line that is no number. */
ts_status ts_decoder_refuse(const ts_lines *lines, ts_cell cell);

/* The value of a cell of the current line, which must be a number with a decimal point if any. */
ts_status ts_decoder_number(const ts_lines *lines, ts_cell cell, ts_dtype dtype, ts_number *value);

/* Appends a cell of the current line that is known to be a number. */
ts_status ts_decoder_append(const ts_lines *lines, ts_cell cell, ts_spool *spool);
