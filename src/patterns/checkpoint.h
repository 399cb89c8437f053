/* Saves a long run's state, and resumes it on any number of ranks. docs/design/checkpoints.md
 * has the format. All but the last two functions are collective, and a status is the agreed one. */
#pragma once

#include "io/files/claim.h"
#include "patterns/engine.h"

enum { TS_CHECKPOINT_EVERY = 1800 };

/* The caller sets the first four. Without a `path`, none is ever due and none is resumed. */
typedef struct {
    const char *path, *command;
    double every;        /* seconds */
    ts_history *history; /* is saved and restored too */

    /* For a journal, whose step counts the finished items: their name and their number. */
    const char *item;
    int64_t items;

    /* A rank's state is one box, or an array of so many more. All ranks have as many. */
    int more_pieces;

    const char *output; /* of the run, or NULL */
    ts_claim claim;
    ts_shape shape;  /* of the state */
    ts_array *saved; /* the state to resume, until that is done; else NULL */
    json_t *saved_record, *identity;
    bool is_resumed;
    int64_t step;  /* that the file holds; 0 if there is none */
    json_t *notes; /* the rest of the command's state; NULL while there is no file */
    double written_at;
    bool is_due;
    int stop_signal; /* once the ranks have agreed on one */
} ts_checkpoint;

/* Opens the file if it exists, and reads its step, notes and history. Refuses a file that is
 * anything but a checkpoint of this command, or that is the run's `output` (which may be NULL).
 * Removes the unfinished files that a killed run has left of either. */
ts_status ts_checkpoint_open(ts_checkpoint *checkpoint, ts_context *context, const char *output);

/* `identity` is an object, which this takes over: every setting that affects the results, under the
 * names that a user knows. Refuses a checkpoint that differs in any, one that another run is using,
 * and a place where none can be written. Else, if there is a saved state, fills `state`, which is
 * this rank's box of a matrix of that shape, dense in device memory. */
ts_status ts_checkpoint_resume(ts_checkpoint *checkpoint, ts_engine *engine, json_t *identity,
                               const ts_shape *shape, const ts_view *state);

/* Not collective. Fails with the last error, as the reason why the file cannot be resumed. */
ts_status ts_checkpoint_refuse(const ts_checkpoint *checkpoint);

/* Whether to save now: the interval has passed, or a rank has been interrupted. */
bool ts_checkpoint_is_due(ts_checkpoint *checkpoint);

/* Replaces the file, unless it has that step and `notes` (which this takes over) already; the old
 * one stays whole until the new one is. `state` is as the compute queue leaves it. A failure is
 * only a warning, as the run can go on; but after a signal the status is TS_STOPPED, or that
 * failure. */
ts_status ts_checkpoint_save(ts_checkpoint *checkpoint, ts_engine *engine, int64_t step,
                             json_t *notes, const ts_view *state);

/* In place of that, with the agreed failure to write something that the checkpoint would need. The
 * status is as above. */
ts_status ts_checkpoint_end_save(ts_checkpoint *checkpoint, int64_t step, ts_status status);

/* The digest of an input, for an identity. */
json_t *ts_checkpoint_digest(uint64_t digest);

void ts_checkpoint_close(ts_checkpoint *checkpoint);
