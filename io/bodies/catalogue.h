/* A snapshot's metadata: all but the table of masses, positions and velocities. Bodies are numbered
 * in the order of their types, and within a type in the order of the files. */
#pragma once

#include "core/text.h"

enum { TS_MOST_BODY_TYPES = 256 };

typedef struct ts_catalogue ts_catalogue;

/* For bodies from a table: of type 1, at time 0, with no units, and so with G = 1. */
ts_catalogue *ts_catalogue_plain(int64_t count);
void ts_catalogue_free(ts_catalogue *catalogue);

int64_t ts_catalogue_count(const ts_catalogue *catalogue, int type);

double ts_catalogue_time(const ts_catalogue *catalogue);

/* The gravitational constant in the snapshot's units; NaN if it states none. */
double ts_catalogue_gravity(const ts_catalogue *catalogue);

/* The range of the softening lengths that the snapshot states for a type with bodies; NaN if it
 * states none. */
typedef struct {
    double least, most;
} ts_softening;

ts_softening ts_catalogue_softening(const ts_catalogue *catalogue, int type);

/* Whether it is the output of a run that had external potentials. */
bool ts_catalogue_had_externals(const ts_catalogue *catalogue);

/* "periodic", "comoving", "periodic and comoving", or NULL for an isolated system. */
const char *ts_catalogue_cosmology(const ts_catalogue *catalogue);

/* Of a body in the range of ts_snapshot_load_ids. */
uint64_t ts_catalogue_id(const ts_catalogue *catalogue, int64_t body);

/* The same for a message, with a sign if the body's type has signed IDs. */
ts_text ts_catalogue_id_text(const ts_catalogue *catalogue, int64_t body);
