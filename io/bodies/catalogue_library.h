/* The inside of a catalogue, for the files that read and write snapshots. */
#pragma once

#include "io/bodies/catalogue.h"
#include "io/hdf5/h5_library.h"

/* Headers list at least GADGET's six types. */
enum { TS_USUAL_BODY_TYPES = 6 };

/* In cgs; 0 for what a snapshot does not state. */
typedef struct {
    double length, mass, velocity;
    double hubble; /* the h that length and mass are still to be divided by */
} ts_snapshot_units;

typedef struct {
    int64_t count;
    int id_size; /* bytes; 0 stands for 8 */
    bool has_signed_ids;
    ts_softening softening;
} ts_body_type;

struct ts_catalogue {
    double time, gravity;
    bool is_periodic, is_comoving, had_externals;
    ts_snapshot_units units;
    hid_t attributes; /* of its datasets, or 0; see snapshot_attributes.c */
    int type_count;   /* beyond six, only as far as the last that has bodies: yt fails on more */
    ts_body_type types[TS_MOST_BODY_TYPES];
    ts_range held; /* the bodies whose IDs this rank has */
    uint64_t *ids; /* signed ones in two's complement; NULL for 1 to N */
    int path_count;
    char **paths;
};
