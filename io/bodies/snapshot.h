/* GADGET-style snapshots of bodies, read from HDF5 or binary files and written as HDF5. Main thread
 * only. */
#pragma once

#include "io/bodies/catalogue.h"
#include "io/format.h"

/* The columns of a table of bodies: m x y z vx vy vz. */
enum { TS_BODY_COLUMNS = 7 };

/* An output has four more: the acceleration and the potential. */
enum { TS_SNAPSHOT_COLUMNS = TS_BODY_COLUMNS + 4 };

/* `open` takes no selector, and gives the table in f64. An output is written from the
 * file's `content`. */
extern const ts_format ts_snapshot_format;

/* Whether the file is meant as a snapshot, valid or not. */
bool ts_snapshot_recognise(const char *path);

/* The catalogue of a reader that this format opened. The reader owns it. */
const ts_catalogue *ts_snapshot_catalogue(const ts_reader *reader);

/* Collective; returns the agreed status. Gives the catalogue the IDs of this rank's bodies. The
 * ranks' ranges must cover all. */
ts_status ts_snapshot_load_ids(ts_reader *reader, ts_range own);

typedef struct {
    const ts_catalogue *catalogue;
    double time, gravity;
    int externals;           /* the number of external potentials */
    const double *softening; /* for each type; NaN if it has no bodies */

    /* This rank's bodies, which follow those of the ranks before it. Each has a row of
     * TS_SNAPSHOT_COLUMNS, and the next row lies `stride` doubles further. */
    ts_range own;
    const double *rows;
    int64_t stride;
} ts_snapshot_content;

/* Finds the columns m x y z vx vy vz in a plain array: by name if it has a header, else in that
 * order. Refuses an array that is no table of bodies; `name` is for that message. *has_units says
 * whether a name has a unit in brackets. */
ts_status ts_body_columns(const ts_reader *reader, const char *name, int columns[TS_BODY_COLUMNS],
                          bool *has_units);
