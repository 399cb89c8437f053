/* What the files of nbody share. Functions are collective, and a status is the agreed one. */
#pragma once

#include "io/bodies/snapshot.h"
#include "nbody/kernels.h"
#include "nbody/schedule.h"
#include "patterns/run.h"

typedef struct ts_simulation ts_simulation;

typedef struct {
    const char *name;
    int64_t log_every; /* the default, at which the energy costs a few per cent */

    /* Every rank has and moves all bodies, and a step leaves no forces at their last positions. */
    bool has_block_steps;

    /* Optional. The device memory that `open` takes; *status works as in ts_device_alloc. */
    int64_t (*bytes)(const ts_simulation *self);
    void (*open)(ts_simulation *self, ts_status *status);

    /* Starts from the bodies as given, or as restored from a checkpoint; the host has a copy in
     * either case. This and `advance` return false if any body has a fault. */
    bool (*begin)(ts_simulation *self, bool resumes);

    /* Advances towards step `until` for a limited time, and waits for the device. */
    bool (*advance)(ts_simulation *self, int64_t until);

    /* With block steps: sets the accelerations and jerks of the bodies as `seen`. */
    void (*observe)(ts_simulation *self);
} ts_integrator;

extern const ts_integrator ts_leapfrog, ts_euler, ts_hermite;

typedef struct {
    ts_range own;     /* the bodies that this rank reads and writes, in whole groups */
    int64_t most_own; /* of any rank */
    int64_t room;     /* for so many bodies on the device */
    int64_t bytes;    /* that `open` takes there */
} ts_force_needs;

/* How the bodies' pull on each other is found. */
typedef struct {
    const char *name;
    int64_t most_bodies;

    /* The work of one evaluation, in what the rate's `unit` counts. One of those takes as long as
     * about `cost` interactions of pairs. */
    const char *unit;
    double cost;
    double (*work)(const ts_simulation *self);

    /* `needs` and `close` are not collective. *status works as in ts_device_alloc. */
    ts_force_needs (*needs)(const ts_simulation *self);
    void (*open)(ts_simulation *self, ts_status *status);
    void (*close)(ts_simulation *self);

    /* Not collective. Sets the range of an update, and the buffers and the count of its field. */
    void (*aim)(const ts_simulation *self, ts_body_update *update);

    /* Between an update that stages the bodies and one that collects. It may move bodies to other
     * ranks, and then aims the update anew. A failure halts the run. */
    void (*evaluate)(ts_simulation *self, ts_body_update *update);

    /* Optional. Gives each rank its `own` bodies back, in their order. */
    void (*bring_home)(ts_simulation *self);

    /* After ts_nbody_observe with `in_full`. */
    void (*check)(ts_simulation *self);
} ts_force_method;

extern const ts_force_method ts_direct, ts_tree_code;

/* What the tree's audits have found; see nbody/tree/accuracy.c. A run starts with {1, false}. */
typedef struct {
    double leniency;
    bool needs_f64;
} ts_calibration;

struct ts_simulation {
    ts_run *run;
    const ts_integrator *integrator;
    const ts_force_method *forces;
    ts_dtype dtype; /* of pair forces */
    double G, eta, accuracy, max_drift;
    ts_externals externals;
    json_t *external_texts;

    /* The softening lengths: of each type, or NaN if it has no bodies; and of each run of bodies.
     */
    double type_lengths[TS_MOST_BODY_TYPES], lengths[TS_MOST_SOFTENINGS];
    int64_t run_ends[TS_MOST_SOFTENINGS];
    int runs;

    ts_schedule schedule;
    int64_t log_every, snapshot_every; /* snapshot_every is 0 for none */

    int64_t count;
    int columns[TS_BODY_COLUMNS]; /* of the operand */
    bool table_has_units;
    bool assumes_G; /* G is 1, because neither the operand nor an option gives it */
    const ts_catalogue *catalogue;
    ts_catalogue *plain_catalogue; /* where the operand has none */
    uint64_t digest;               /* of the bodies as given */
    ts_units units;
    ts_snapshot_content content;

    struct ts_pairs *pairs;
    struct ts_tree_state *tree;
    ts_range own;
    ts_body *host;     /* those bodies: as given, or as last downloaded */
    ts_body *everyone; /* with block steps: all bodies on the host, of which `host` is a part */
    ts_body *bodies;   /* on the device: this rank's, or all with block steps */
    ts_body *seen;     /* on the device: this rank's, as last observed */
    int64_t potential_step; /* of which `seen` has the potentials, or -1 */
    ts_totals *totals, *host_totals;
    struct ts_block_steps *blocks;

    int64_t step, tick; /* `tick` is within the step; see nbody/kernels.h */
    ts_calibration calibration;
    int64_t snapshots, snapshot_step; /* how many are written, and the last one's step or -1 */
    bool meets_earlier_run; /* the last snapshot was there already, or the run has just resumed */
    double work;            /* in the timed part */
    uint64_t lineage;       /* the same for all runs of the same bodies and physics */
};

/* ---- bodies.c: the bodies in memory. */

/* Not collective. What a rank takes of the device's budget at the start. */
int64_t ts_nbody_device_bytes(const ts_simulation *self);

/* Refuses what does not fit. */
ts_status ts_nbody_require_fit(const ts_simulation *self);

/* Takes the memory, reads the bodies onto the host, and refuses impossible ones. */
ts_status ts_nbody_load(ts_simulation *self);

/* Not collective. This rank's bodies on the device. */
ts_body *ts_nbody_own(const ts_simulation *self);

/* From the host to the device, where a rank then has its `own` bodies; and back from `own`, which
 * is the same as `bodies` if the force method moves them. */
void ts_nbody_upload(ts_simulation *self);
void ts_nbody_download(ts_simulation *self, const ts_body *own);

/* Gives every rank some bodies from the hosts of their owners. The indices ascend. */
void ts_nbody_fetch(const ts_simulation *self, const int64_t *indices, int64_t count, ts_body *to);
ts_text ts_nbody_id_text(const ts_simulation *self, int64_t index);

/* ---- settings.c; none is collective. */

/* Sets G, the softening and the external potentials. Options overrule the snapshot, and must give
 * what it leaves open. */
ts_status ts_nbody_take_constants(ts_simulation *self, const ts_nbody_options *given);

double ts_nbody_softening_of(const ts_simulation *self, int64_t body);

/* A number, or an object with one for each type. */
json_t *ts_nbody_softening_json(const ts_simulation *self);

/* ---- units.c */

/* From the bodies on the hosts. */
ts_units ts_nbody_units(const ts_simulation *self);

/* ---- forces.c */

/* Not collective. Returns an update of this rank's bodies for accelerations, with no stage enabled
 * yet. It flags faults in the engine's scalars, which this clears. */
ts_body_update ts_nbody_update(ts_simulation *self, ts_body *own);

/* Waits for the device, and says whether those updates have left every body without a fault. */
bool ts_nbody_is_sound(ts_simulation *self);

/* Sets the accelerations of the own bodies, or else their potentials. */
bool ts_nbody_evaluate(ts_simulation *self, ts_body *own, bool potentials);

/* Gives each rank its `own` bodies back, if the force method has moved them. */
void ts_nbody_bring_home(ts_simulation *self);

/* Not collective. The work that all ranks do between two checks of the clock and for signals. */
double ts_nbody_poll_interval(const ts_simulation *self);

/* ---- splitting.c: for kick-drift-kick integrators; the first kick takes `opening_share` of the
 * step. */

bool ts_splitting_begin(ts_simulation *self, bool resumes);
bool ts_splitting_advance(ts_simulation *self, int64_t until, double opening_share);

/* ---- faults.c */

/* Names the first fault among the ranks' `own` bodies. */
ts_status ts_nbody_explain(ts_simulation *self, const ts_body *own);

/* ---- observe.c */

enum {
    TS_LOG_STEP,
    TS_LOG_TIME,
    TS_LOG_ENERGY,
    TS_LOG_KINETIC,
    TS_LOG_POTENTIAL,
    TS_LOG_MOMENTUM,
    TS_LOG_ANGULAR_MOMENTUM = TS_LOG_MOMENTUM + 3,
    TS_LOG_WIDTH = TS_LOG_ANGULAR_MOMENTUM + 3
};
extern const ts_history_column ts_nbody_columns[];

/* Between steps. Fills a row of the history. `in_full` also brings the bodies to their hosts, with
 * their accelerations and potentials, and sets the content of a snapshot. */
ts_status ts_nbody_observe(ts_simulation *self, bool in_full, double row[TS_LOG_WIDTH]);

/* Not collective. Sets the record's result and outcome from such a row. */
void ts_nbody_report(ts_simulation *self, const double row[TS_LOG_WIDTH]);

/* ---- series.c: the numbered snapshots beside the output. */

int64_t ts_nbody_snapshot_bytes(const ts_simulation *self);

/* Refuses to start if another run's snapshots have the same names, unless --force may remove
 * them. */
ts_status ts_series_examine(const ts_simulation *self);

/* Removes those snapshots, once the run is sure to start. */
ts_status ts_series_clear(const ts_simulation *self);

/* Writes the next snapshot, after ts_nbody_observe with `in_full`. */
ts_status ts_series_write(ts_simulation *self, double row[TS_LOG_WIDTH]);

/* ---- evolve.c */

/* Runs the trials, and leaves the result observed in full. */
ts_status ts_nbody_evolve(ts_simulation *self);

/* ---- check.c */

/* For direct summation. */
void ts_nbody_check_sums(ts_simulation *self);
