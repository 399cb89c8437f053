/* What a file format provides. Each format is one constant descriptor, listed in formats.c. */
#pragma once

#include <stdio.h>

#include "core/description.h"
#include "core/history.h"
#include "io/encoding.h"

/* The last lines above a table's numbers, comments included: one of them may name the columns. */
typedef struct {
    char separator;     /* of the table, as ts_cells_of takes it */
    char text[1 << 16]; /* each line ends in a newline */
    bool is_disowned;   /* the user says that the table has no header */
    int left_out_count;
    int left_out[256]; /* the first header columns that the array omits, in rising order */
} ts_heading;

/* An open array. A format's own reader starts with this. Reads are never collective. */
typedef struct ts_reader {
    ts_shape shape;
    ts_shape block; /* reads are cheapest in whole blocks of this shape */
    ts_encoding encoding;

    /* Fills a buffer that holds the box, in `encoding`. */
    ts_status (*read)(struct ts_reader *reader, const ts_box *box, void *to);
    void (*close)(struct ts_reader *reader);

    const char *dataset;        /* its path in an HDF5 file, or NULL */
    const ts_heading *heading;  /* NULL unless the file is a table */
    char axes[TS_MAX_AXES + 1]; /* a letter of "tzyxc" for each, or "" if the file does not say */
    bool has_alpha;             /* the last channel is an image file's alpha */
    bool marks_missing;         /* its values are reals, and may be missing (core/missing.h) */
    ts_shape chunk;   /* the least that a read touches, if that is not a block; else of no axes */
    bool has_rounded; /* an integer of the file was rounded when read as a real */
} ts_reader;

/* The axis c, or else the last. */
static inline int ts_reader_channel_axis(const ts_reader *reader) {
    int axis = 0;
    while (axis < reader->shape.axes - 1 && reader->axes[axis] != 'c')
        axis++;
    return axis;
}

/* An array being written. A format's own writer starts with this. */
typedef struct ts_writer {
    bool any_thread; /* `write` may run off the main thread, one call at a time */

    /* Independent. Takes a buffer that holds the box. */
    ts_status (*write)(struct ts_writer *writer, const ts_box *box, const void *from);

    /* Collective. Makes this rank's writes durable and frees the writer. */
    ts_status (*close)(struct ts_writer *writer);

    ts_shape block;  /* writes are cheapest in whole blocks of this shape; no axes if any will do */
    bool is_scratch; /* the file goes before the run ends, so `close` need not make it durable */
} ts_writer;

/* The end of a message about metadata that cannot be applied. */
#define TS_OR_AS_STORED "or give --as-stored to read the numbers as they are stored"

/* The part of an array that will be read. `open` gives a ts_wrapper of it, or NULL. */
typedef struct {
    ts_reader *(*open)(ts_reader *whole, const char *slice);
    const char *slice;
} ts_wanted_part;

typedef struct {
    const char *path;
    const char *selector; /* what followed the colon, or NULL */
    ts_io_mode io;
    const char *output;         /* of the run, or NULL */
    const char *output_refusal; /* on rank 0: why the output cannot be written, or NULL */
    int64_t memory; /* the user's cap, or 0; it sizes what a reader keeps beside the budget */
    ts_read_options options;
    json_t *drawn_on; /* NULL, or the set of files that the run reads; see ts_input_spare */
    ts_description *description; /* NULL, or on rank 0 an empty one for the format to fill */
    bool is_one_of_many; /* many such are open at once, so it keeps no decoded copy in memory */
    ts_wanted_part part; /* zeros for all of it */
} ts_input_file;

typedef struct {
    const char *path; /* of the temporary file, which exists */
    const char *name; /* the user's, for messages */
    ts_shape shape;
    ts_dtype dtype;
    const void *content; /* for a format that holds more than an array */

    /* For a format that can record them. */
    bool has_alpha;                    /* the last channel is alpha */
    bool nan_is_missing;               /* a NaN stands for a missing value */
    const ts_description *description; /* may be NULL, and is on every rank but 0 */
} ts_output_file;

/* Elements start at a multiple of this in an output, so that ranks with whole pages share none. */
enum { TS_PAGE_BYTES = 4096 };

/* A format with no `lay_out`, `append`, `encode` or `fill_folder` is only read. */
typedef struct ts_format {
    const char *extensions; /* "h5|hdf5" */
    bool holds_only_integers, holds_complex;

    /* Collective, but its status is each rank's own. `file->path` must outlive the reader. */
    ts_status (*open)(const ts_input_file *file, ts_reader **reader);

    /* Optional. Collective. NULL, or the format that writes this array in its place. */
    const struct ts_format *(*variant)(const ts_output_file *file);

    /* Optional. Refuses a type or shape that the format cannot hold. */
    ts_status (*admit)(const ts_output_file *file);

    /* For a format that all ranks write at once. Rank 0. Writes what comes before the elements,
     * and says at which byte they start. */
    ts_status (*lay_out)(const ts_output_file *file, int64_t *offset);

    /* For a format whose elements are not in row-major order. `arranged_bytes` says how many bytes
     * follow the offset. `arrange` gives the array's writer, which takes over a writer of those
     * bytes as one axis of u8. */
    int64_t (*arranged_bytes)(const ts_output_file *file);
    ts_writer *(*arrange)(const ts_output_file *file, ts_writer *bytes);

    /* Optional. Collective, once all writers have closed, but its status is each rank's own. Adds
     * the parts of `content` whose size was not known before. `offset` is that of `lay_out`. */
    ts_status (*append)(const ts_output_file *file, int64_t offset, bool through_mpi);

    /* Optional. Rank 0, once all writers have closed. Adds the run record and the history. */
    ts_status (*seal)(const ts_output_file *file, const char *record, const ts_history *history);

    /* For a sequential format; without `admit` it is text, and holds at most two axes. Rank 0.
     * Writes the finished array, and closes its reader. The caller tests the stream for errors. */
    ts_status (*encode)(const ts_output_file *file, ts_reader *array, FILE *to);

    /* For a format whose outputs are folders. Collective; returns the agreed status. Writes the
     * finished array, durably, into the empty folder at `file->path`. */
    ts_status (*fill_folder)(const ts_output_file *file, ts_reader *array);

    /* For the same formats. Rank 0. Refuses what exists at the path, unless --force may remove it.
     */
    ts_status (*require_replaceable)(const char *path);
} ts_format;

/* Adds `path` to the files that the run reads, and refuses it if it is the output under any name,
 * or a folder in which the output would lie. */
ts_status ts_input_spare(const ts_input_file *input, const char *path);

/* Whether `path` leads to a file of that set, or into a folder of it. */
bool ts_inputs_include(const json_t *drawn_on, const char *path);

/* Collective; returns the agreed status. Refuses a reader that differs from rank 0's, since all
 * ranks plan from its description, and differing plans would hang. */
ts_status ts_input_require_alike(const ts_input_file *input, const ts_reader *reader);

/* Rank 0. Refuses the run's output by its name, since decoding may take long and comes before the
 * output is made. */
ts_status ts_input_examine_output(const ts_input_file *input);

/* Refuses a selector, for a format whose files hold one array. */
ts_status ts_input_require_whole(const ts_input_file *input);
