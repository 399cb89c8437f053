#include "patterns/checkpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/files/commit.h"
#include "io/files/leftovers.h"
#include "io/files/path.h"
#include "io/files/temporary.h"
#include "io/hdf5/h5.h"
#include "io/output.h"
#include "runtime/comm.h"
#include "runtime/halt.h"
#include "runtime/log.h"

json_t *ts_checkpoint_digest(uint64_t digest) {
    return json_sprintf("%016" PRIx64, digest);
}

static ts_status refuse_saved(const ts_checkpoint *checkpoint, bool is_checkpoint) {
    return ts_fail(TS_BAD_INPUT,
                   "cannot resume from %s: %s; to start afresh, %sgive --checkpoint another name",
                   checkpoint->path, ts_last_error(),
                   is_checkpoint ? "remove the checkpoint or " : "");
}

ts_status ts_checkpoint_refuse(const ts_checkpoint *checkpoint) {
    return refuse_saved(checkpoint, true);
}

static ts_text step_text(const ts_checkpoint *checkpoint, int64_t step) {
    ts_text text;
    if (checkpoint->item)
        snprintf(text.text, sizeof text.text, "%s %" PRId64 " of %" PRId64, checkpoint->item, step,
                 checkpoint->items);
    else
        snprintf(text.text, sizeof text.text, "step %" PRId64, step);
    return text;
}

static ts_status read_saved(ts_checkpoint *checkpoint) {
    char *text;
    ts_status status = ts_h5_read_record(checkpoint->path, &text);
    if (status)
        return status;
    checkpoint->saved_record = json_loads(text, 0, NULL);
    free(text);
    const char *command;
    json_int_t step;
    if (json_unpack(checkpoint->saved_record, "{s:s, s:{s:I, s:O}}", "command", &command,
                    "checkpoint", "step", &step, "notes", &checkpoint->notes) != 0)
        return ts_fail(TS_BAD_INPUT, "it is not a checkpoint");
    if (strcmp(command, checkpoint->command) != 0)
        return ts_fail(TS_BAD_INPUT, "it is a checkpoint of %s", command);
    checkpoint->step = step;
    checkpoint->is_resumed = true;
    return ts_h5_read_history(checkpoint->path, checkpoint->history);
}

/* Only a file that is surely absent lets a run start afresh, since it will write there. */
static ts_status look_for_file(const ts_checkpoint *checkpoint, const char *output, bool *exists) {
    const char *path = checkpoint->path;
    struct stat file;
    *exists = stat(path, &file) == 0;
    if (!*exists && errno != ENOENT)
        return ts_fail(TS_BAD_INPUT, "--checkpoint %s: %s", path, strerror(errno));
    if (!*path || (*exists && !S_ISREG(file.st_mode)))
        return ts_fail(TS_BAD_INPUT, "--checkpoint '%s' is not a regular file; give another name",
                       path);
    if (output && ts_same_file(path, output))
        return ts_fail(TS_BAD_INPUT,
                       "%s is both the checkpoint and the output; give them different names", path);
    return TS_OK;
}

static json_t *saved_field(const ts_checkpoint *checkpoint, const char *key) {
    return json_object_get(json_object_get(checkpoint->saved_record, "checkpoint"), key);
}

/* A checkpoint has one writer at a time, but another job may be writing an output of that name. */
static void remove_leftovers(const ts_checkpoint *checkpoint, const char *output) {
    ts_leftovers_take_over(checkpoint->path, NULL);
    const char *writer = json_string_value(saved_field(checkpoint, "writer"));
    if (output && writer)
        ts_leftovers_take_over(output, writer);
}

ts_status ts_checkpoint_open(ts_checkpoint *checkpoint, ts_context *context, const char *output) {
    bool exists = false;
    checkpoint->output = output;
    ts_status status =
        ts_comm_follow(ts_comm_rank() == 0 ? look_for_file(checkpoint, output, &exists) : TS_OK);
    if (status)
        return status;
    if (ts_comm_any(exists) &&
        (ts_comm_agree(read_saved(checkpoint)) ||
         ts_array_open_as(context, checkpoint->path, NULL, &ts_h5_format, &checkpoint->saved)))
        return refuse_saved(checkpoint, false);
    if (ts_comm_rank() == 0)
        remove_leftovers(checkpoint, output);
    return TS_OK;
}

static ts_status compare_identity(const ts_checkpoint *checkpoint) {
    const char *key;
    json_t *own;
    json_object_foreach(checkpoint->identity, key, own) {
        json_t *saved = json_object_get(saved_field(checkpoint, "identity"), key);
        if (!saved || json_equal(own, saved))
            continue;
        const size_t style = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
        char *then = json_dumps(saved, style), *now = json_dumps(own, style);
        ts_set_error("it belongs to another run, whose %s is %s and not %s", key, then, now);
        free(then);
        free(now);
        return TS_BAD_INPUT;
    }
    return TS_OK;
}

/* The digest of all that a checkpoint holds. Collective. */
static json_t *seal_of(const ts_checkpoint *checkpoint, ts_engine *engine, int64_t step,
                       const json_t *notes, const ts_view *state) {
    ts_shape shape = checkpoint->shape;
    shape.size[1] *= ts_dtype_parts(state->dtype);
    uint64_t digest = 0;
    for (int piece = 0; ts_shape_elements(&shape) > 0 && piece <= checkpoint->more_pieces;
         piece++) {
        ts_view reals = ts_survey_as_reals(&state[piece]);
        digest += ts_engine_survey(engine, &shape, &reals).digest;
    }
    return ts_checkpoint_digest(digest + ts_history_digest(checkpoint->history) +
                                ts_json_digest(notes) + ts_digest_term(-1, (double)step));
}

static ts_status restore(ts_checkpoint *checkpoint, ts_engine *engine, const ts_view *state) {
    ts_status status = compare_identity(checkpoint);
    if (status)
        return status;
    if (!ts_shape_equal(&checkpoint->saved->shape, &checkpoint->shape) ||
        ts_dtype_parts(checkpoint->saved->dtype) != ts_dtype_parts(state->dtype))
        return ts_fail(TS_BAD_INPUT, "its /data is damaged");
    ts_engine_await(engine, engine->device->compute, TS_PHASE_READ);
    ts_source saved;
    ts_source_init(&saved, checkpoint->saved, NULL);
    for (const ts_view *piece = state; piece <= state + checkpoint->more_pieces; piece++)
        ts_loader_fill(&engine->loader, &saved, &piece->box, piece->dtype, piece->data);
    ts_engine_await(engine, engine->device->upload, TS_PHASE_READ);
    json_t *seal = seal_of(checkpoint, engine, checkpoint->step, checkpoint->notes, state);
    if (!json_equal(seal, saved_field(checkpoint, "digest")))
        status = ts_fail(TS_BAD_INPUT, "its numbers have changed since it was written");
    json_decref(seal);
    return status;
}

/* Begins a checkpoint and drops it, so that a run learns before its work that it cannot save. */
static ts_status require_room(const ts_checkpoint *checkpoint, const ts_view *state) {
    ts_commit trial;
    ts_status status =
        ts_commit_begin(&trial, checkpoint->path, true,
                        ts_shape_elements(&checkpoint->shape) * ts_dtype_size(state->dtype));
    if (!status)
        ts_commit_end(&trial, TS_FAILED);
    return status;
}

/* Runs with one identity and one output are the same run, such as a job and its successor. */
static ts_status claim(ts_checkpoint *checkpoint) {
    const char *output = checkpoint->output ? checkpoint->output : "";
    json_t *run = json_pack("[O, o]", checkpoint->identity, ts_json_text(output));
    ts_status status = ts_claim_take(&checkpoint->claim, checkpoint->path, ts_json_digest(run));
    json_decref(run);
    return status ? ts_fail(status, "--checkpoint %s: %s; give each run a checkpoint of its own",
                            checkpoint->path, ts_last_error())
                  : TS_OK;
}

ts_status ts_checkpoint_resume(ts_checkpoint *checkpoint, ts_engine *engine, json_t *identity,
                               const ts_shape *shape, const ts_view *state) {
    json_decref(checkpoint->identity);
    checkpoint->identity = identity;
    checkpoint->shape = *shape;
    if (!checkpoint->path)
        return TS_OK;
    bool resumes = checkpoint->is_resumed;
    if (resumes && ts_comm_agree(restore(checkpoint, engine, state)))
        return refuse_saved(checkpoint, true);
    /* A file that stays open keeps its disk space after it is replaced. */
    ts_array_release(checkpoint->saved);
    checkpoint->saved = NULL;
    checkpoint->written_at = ts_clock_now();
    ts_status status = ts_comm_follow(ts_comm_rank() == 0 ? claim(checkpoint) : TS_OK);
    if (!status)
        status = require_room(checkpoint, state);
    if (!status && resumes && !checkpoint->item)
        ts_log_note("resuming from step %" PRId64 " of %s", checkpoint->step, checkpoint->path);
    return status;
}

bool ts_checkpoint_is_due(ts_checkpoint *checkpoint) {
    if (!checkpoint->path)
        return false;
    double most[] = {ts_interrupt(), ts_clock_now() - checkpoint->written_at};
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, most, TS_LENGTH(most));
    ts_clock_enter(before);
    checkpoint->stop_signal = (int)most[0];
    checkpoint->is_due = checkpoint->stop_signal || most[1] >= checkpoint->every;
    return checkpoint->is_due;
}

/* A drain ends the operation when a write fails. This keeps the failure for later instead. */
typedef struct {
    ts_writer writer;
    ts_writer *file;
    char *failure;
} patient_writer;

static ts_status write_patiently(ts_writer *writer, const ts_box *box, const void *from) {
    patient_writer *self = (patient_writer *)writer;
    if (!self->failure && self->file->write(self->file, box, from))
        self->failure = ts_sprintf("%s", ts_last_error());
    return TS_OK;
}

static ts_status write_state(ts_drain *drain, ts_writer *file, const ts_view *state,
                             int more_pieces) {
    patient_writer patient = {
        {.any_thread = file->any_thread, .write = write_patiently}, file, NULL};
    ts_drain own = *drain;
    drain->writer = &patient.writer;
    drain->dtype = state->dtype;
    drain->observer = (ts_observer){0};
    for (const ts_view *piece = state; piece <= state + more_pieces; piece++)
        ts_drain_put(drain, &piece->box, piece->data);
    ts_drain_flush(drain);
    drain->writer = own.writer;
    drain->dtype = own.dtype;
    drain->observer = own.observer;
    ts_status status = patient.failure ? ts_fail(TS_FAILED, "%s", patient.failure) : TS_OK;
    free(patient.failure);
    return ts_comm_agree(status);
}

/* A claim lapses while its job is suspended, and another run may then have taken the file. */
static ts_status require_own_file(const ts_checkpoint *checkpoint) {
    char *text;
    if (ts_h5_read_record(checkpoint->path, &text))
        return TS_OK;
    ts_checkpoint found = {.saved_record = json_loads(text, 0, NULL),
                           .identity = checkpoint->identity};
    ts_status status = compare_identity(&found);
    json_decref(found.saved_record);
    free(text);
    return status ? ts_fail(status, "%s is kept, because %s", checkpoint->path, ts_last_error())
                  : TS_OK;
}

static ts_status write_file(const ts_checkpoint *checkpoint, ts_engine *engine, int64_t step,
                            json_t *notes, const ts_view *state) {
    ts_output_target target = {checkpoint->path, &ts_h5_format, true,
                               .io = ts_current()->options.io};
    ts_output *output;
    ts_status status = ts_comm_follow(ts_comm_rank() == 0 ? require_own_file(checkpoint) : TS_OK);
    if (!status)
        status = ts_output_create(&target, &checkpoint->shape, state->dtype, &output);
    if (status)
        return status;
    json_t *record = json_pack("{s:s, s:s, s:{s:I, s:O, s:O, s:o, s:o}}", "command",
                               checkpoint->command, "version", TS_VERSION, "checkpoint", "step",
                               (json_int_t)step, "notes", notes, "identity", checkpoint->identity,
                               "digest", seal_of(checkpoint, engine, step, notes, state), "writer",
                               ts_json_text(ts_temporary_owner().text));
    char *text = json_dumps(record, 0);
    ts_writer *writer;
    status = ts_output_attach(output, &writer);
    if (!status)
        status = write_state(&engine->drain, writer, state, checkpoint->more_pieces);
    if (!status)
        status = ts_output_sync(output);
    status = ts_output_end(output, status, text, checkpoint->history);
    free(text);
    json_decref(record);
    return status;
}

ts_status ts_checkpoint_save(ts_checkpoint *checkpoint, ts_engine *engine, int64_t step,
                             json_t *notes, const ts_view *state) {
    ts_status status = TS_OK;
    if (checkpoint->path && (step != checkpoint->step || !json_equal(notes, checkpoint->notes))) {
        ts_phase before = ts_clock_enter(TS_PHASE_WRITE);
        status = write_file(checkpoint, engine, step, notes, state);
        ts_clock_enter(before);
        if (!status) {
            json_decref(checkpoint->notes);
            checkpoint->notes = json_incref(notes);
            checkpoint->step = step;
        }
    }
    json_decref(notes);
    return ts_checkpoint_end_save(checkpoint, step, status);
}

ts_status ts_checkpoint_end_save(ts_checkpoint *checkpoint, int64_t step, ts_status status) {
    /* A signal that came meanwhile needs no second checkpoint. */
    if (checkpoint->is_due && !status)
        ts_checkpoint_is_due(checkpoint);
    checkpoint->is_due = false;
    checkpoint->written_at = ts_clock_now();
    if (status)
        ts_set_error("cannot save the checkpoint of %s: %s%s", step_text(checkpoint, step).text,
                     ts_last_error(),
                     checkpoint->notes ? "; the previous checkpoint is intact" : "");
    if (status && checkpoint->stop_signal)
        return TS_FAILED;
    if (status)
        ts_log_warning("%s", ts_last_error());
    if (!checkpoint->stop_signal)
        return TS_OK;
    return ts_fail(TS_STOPPED,
                   "stopped by %s at %s, which is saved in %s%s; run the same command to resume",
                   ts_interrupt_name(checkpoint->stop_signal), step_text(checkpoint, step).text,
                   checkpoint->path,
                   checkpoint->item ? " and in the .unfinished-* files beside the output" : "");
}

void ts_checkpoint_close(ts_checkpoint *checkpoint) {
    ts_claim_release(&checkpoint->claim);
    ts_array_release(checkpoint->saved);
    json_decref(checkpoint->saved_record);
    json_decref(checkpoint->notes);
    json_decref(checkpoint->identity);
}
