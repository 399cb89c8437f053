/* What the files that read and write snapshots share. Main thread only. */
#pragma once

#include "io/bodies/catalogue_library.h"
#include "io/hdf5/h5_library.h"

enum { TS_MOST_SNAPSHOT_FILES = 1 << 20 };

/* What one file says of its bodies. A list that it lacks has the length 0. */
typedef struct {
    double time;
    int files;
    int count_length, total_length;
    double count[TS_MOST_BODY_TYPES], total[TS_MOST_BODY_TYPES], mass[TS_MOST_BODY_TYPES];
    bool has_group[TS_MOST_BODY_TYPES];
} ts_snapshot_header;

bool ts_snapshot_recognise_h5(const char *path);

/* Counts come back as whole numbers below TS_MAX_ELEMENTS. */
ts_status ts_snapshot_read_header(hid_t file, const char *path, ts_snapshot_header *header);

/* Sets the units and G, and whether there is a box or an expansion. */
void ts_snapshot_read_physics(hid_t file, ts_catalogue *catalogue);

/* Guesses whether a snapshot is comoving, for one that has no flag to say so. */
bool ts_snapshot_seems_comoving(double time, double redshift, double omega);

/* A number from the header or from the code's parameters; NaN if there is none. */
double ts_snapshot_setting(hid_t file, const char *name);

/* SWIFT's unit of length for its parameters, in that of its snapshot. */
double ts_snapshot_swift_length(hid_t file);

/* The header attributes in which Tessera's outputs state their softening lengths, and the number of
 * their external potentials. */
#define TS_EXTERNALS_ATTRIBUTE "ExternalPotentials"
#define TS_SOFTENING_ATTRIBUTE "Softening"

/* Saves the attributes of a group's dataset, if it exists, under the body type and the name of the
 * output's dataset. ts_snapshot_restore_attributes writes them to that dataset. */
void ts_snapshot_keep_attributes(ts_catalogue *catalogue, hid_t group, const char *dataset,
                                 int type, const char *written_as);
bool ts_snapshot_restore_attributes(const ts_catalogue *catalogue, int type, const char *name,
                                    hid_t dataset);

typedef enum {
    TS_MASSES,
    TS_POSITIONS,
    TS_VELOCITIES,
    TS_IDS,
    TS_SOFTENINGS,
    TS_BODY_FIELDS
} ts_body_field;

static inline int ts_body_field_width(ts_body_field field) {
    return field == TS_POSITIONS || field == TS_VELOCITIES ? 3 : 1;
}

/* Where a field's values lie in a binary snapshot. */
typedef struct {
    int64_t offset;
    ts_encoding encoding;
} ts_binary_field;

/* The bodies of one type in one file. */
typedef struct {
    int part, type;
    ts_range bodies;
    const char *datasets[TS_BODY_FIELDS]; /* names in the file; NULL for those that it lacks */
    double mass;                          /* of each body, if there is no dataset of masses */
    ts_binary_field binary[TS_BODY_FIELDS];
} ts_segment;

/* Where a snapshot's bodies lie. */
typedef struct {
    ts_input_file input;
    const struct ts_snapshot_container *container;
    ts_catalogue *catalogue;
    int64_t bodies;
    int segment_count;
    ts_segment *segments; /* in the order of the bodies; none is empty */
} ts_snapshot_index;

/* How snapshots are kept in one kind of file. */
typedef struct ts_snapshot_container {
    ts_status (*read_header)(const ts_input_file *input, ts_snapshot_header *header);

    /* Passes each type that has bodies in that part to ts_snapshot_add_segment. */
    ts_status (*find_segments)(ts_snapshot_index *index, int part,
                               const ts_snapshot_header *header);

    /* The reader has a row for each body of the segment. */
    ts_status (*open_field)(const ts_snapshot_index *index, const ts_segment *segment,
                            ts_body_field field, ts_reader **reader);

    /* Sets the catalogue's units, G, cosmology and softening from one part. */
    ts_status (*read_settings)(const ts_snapshot_index *index, const ts_input_file *input);
} ts_snapshot_container;

extern const ts_snapshot_container ts_h5_snapshots, ts_binary_snapshots;

/* Given `input`, `container` and an empty catalogue, finds and checks all files, and fills in all
 * but the IDs.
 */
ts_status ts_snapshot_survey(ts_snapshot_index *index);

ts_input_file ts_snapshot_part(const ts_snapshot_index *index, int part);

/* Refuses the segment if its masses contradict the header's. */
ts_status ts_snapshot_add_segment(ts_snapshot_index *index, ts_segment *segment);

/* Passes all values of a scalar field to `see`, in batches. */
ts_status ts_snapshot_visit_field(const ts_snapshot_index *index, const ts_segment *segment,
                                  ts_body_field field,
                                  void (*see)(void *context, const double *values, int64_t count),
                                  void *context);

/* `expansion` is the scale factor of a comoving snapshot, and else NaN. */
ts_status ts_snapshot_read_softening(const ts_snapshot_index *index, hid_t file, double expansion);

/* Collective. Fills in the catalogue's IDs for some bodies, and their types. */
ts_status ts_snapshot_read_ids(const ts_snapshot_index *index, ts_range own);

/* The format's `append`. */
ts_status ts_snapshot_write(const ts_output_file *output, int64_t offset, bool through_mpi);
