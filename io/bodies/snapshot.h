/* GADGET-style snapshots of bodies, read from HDF5 or binary files and written as HDF5. Main thread
 * only. */
#pragma once

#include "io/bodies/catalogue.h"
#include "io/format.h"

/* The columns of a table of bodies: m x y z vx vy vz. */
enum { TS_BODY_COLUMNS = 7 };

/* The fixed-point sums of forces (nbody/wide.h) have room for this many bodies. */
enum { TS_MOST_BODIES = 1 << 26 };

/* `open` takes no selector, and gives the table in f64. `seal` writes a whole snapshot, of the
 * file's `content`. */
extern const ts_format ts_snapshot_format;

/* Whether the file is meant as a snapshot, valid or not. */
bool ts_snapshot_recognise(const char *path);

/* The catalogue of a reader that this format opened. The reader owns it. */
const ts_catalogue *ts_snapshot_catalogue(const ts_reader *reader);

/* Each field points at the first body's values; the next body's lie `stride` doubles further. */
typedef struct {
    const ts_catalogue *catalogue;
    double time, gravity, softening;
    int64_t stride;
    const double *mass, *position, *velocity, *acceleration, *potential;
} ts_snapshot_content;

/* Finds the columns m x y z vx vy vz in a plain array: by name if it has a header, else in that
 * order. Refuses an array that is no table of bodies; `name` is for that message. *has_units says
 * whether a name has a unit in brackets. */
ts_status ts_body_columns(const ts_reader *reader, const char *name, int columns[TS_BODY_COLUMNS],
                          bool *has_units);
