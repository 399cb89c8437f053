/* Carries the bodies from their first state or their checkpoint to the end of the schedule. */
#include <inttypes.h>
#include <stdlib.h>

#include "nbody/kernels.h"
#include "nbody/system.h"
#include "runtime/halt.h"

/* A checkpoint holds a row of doubles for each body. */
enum { STATE_WIDTH = sizeof(ts_body) / sizeof(double) };

static ts_view state_of(const ts_simulation *self) {
    ts_box box = ts_box_matrix(self->own, (ts_range){0, STATE_WIDTH});
    return ts_view_dense(ts_nbody_own(self), TS_F64, &box);
}

/* Its name, and with it any tree or external potentials, so that a checkpoint differs in those too.
 */
static json_t *integrator_of(const ts_simulation *self) {
    char *text = self->forces == &ts_tree_code
                     ? ts_sprintf("%s with a tree of --accuracy %s", self->integrator->name,
                                  ts_text_real(self->accuracy).text)
                     : ts_sprintf("%s", self->integrator->name);
    for (size_t e = 0; e < json_array_size(self->external_texts); e++) {
        char *longer = ts_sprintf("%s --external %s", text,
                                  json_string_value(json_array_get(self->external_texts, e)));
        free(text);
        text = longer;
    }
    json_t *described = json_string(text);
    free(text);
    return described;
}

static json_t *identity_of(const ts_simulation *self) {
    return json_pack("{s:I, s:o, s:f, s:o, s:f, s:o, s:o, s:f, s:s}", "number of bodies",
                     (json_int_t)self->count, "bodies' digest", ts_checkpoint_digest(self->digest),
                     "first time", self->schedule.start, "--integrator", integrator_of(self),
                     "--dt", self->schedule.dt, "--eta",
                     self->integrator->has_block_steps ? json_real(self->eta) : json_null(),
                     "--softening", ts_nbody_softening_json(self), "--G", self->G, "--dtype",
                     ts_dtype_name(self->dtype));
}

static ts_status save(ts_simulation *self) {
    if (self->run->checkpoint.path)
        ts_nbody_bring_home(self);
    ts_view state = state_of(self);
    json_t *notes = json_pack("{s:I, s:f, s:I, s:I}", "tick", (json_int_t)self->tick, "span",
                              self->tick ? ts_schedule_step_length(&self->schedule, self->step) : 0,
                              "snapshots", (json_int_t)self->snapshots, "snapshot_step",
                              (json_int_t)self->snapshot_step);
    if (self->forces == &ts_tree_code)
        json_object_update_new(notes,
                               json_pack("{s:f, s:b}", "leniency", self->calibration.leniency,
                                         "needs_f64", self->calibration.needs_f64));
    return ts_checkpoint_save(&self->run->checkpoint, &self->run->engine, self->step, notes,
                              &state);
}

static ts_status take_notes(ts_simulation *self) {
    const ts_checkpoint *checkpoint = &self->run->checkpoint;
    const json_t *notes = checkpoint->notes;
    self->step = checkpoint->step;
    self->meets_earlier_run = true;
    self->tick = json_integer_value(json_object_get(notes, "tick"));
    self->snapshots = json_integer_value(json_object_get(notes, "snapshots"));
    self->snapshot_step = json_integer_value(json_object_get(notes, "snapshot_step"));
    self->calibration = (ts_calibration){json_real_value(json_object_get(notes, "leniency")),
                                         json_is_true(json_object_get(notes, "needs_f64"))};
    double span = json_real_value(json_object_get(notes, "span"));
    if (self->step > self->schedule.whole_steps ||
        (self->tick > 0 && span != ts_schedule_step_length(&self->schedule, self->step)))
        return ts_fail(TS_BAD_INPUT,
                       "%s is %s step %" PRId64
                       ", which this run does not take; %s, or give --checkpoint another name",
                       checkpoint->path, self->tick ? "within" : "at",
                       self->step + (self->tick > 0),
                       self->tick && span != self->schedule.dt
                           ? "give the same --until as before and go on from its output"
                           : "end the run later");
    json_object_set_new(self->run->record.result, "resumed_from", json_integer(self->step));
    return TS_OK;
}

static bool is_logged(const ts_simulation *self) {
    const ts_history *history = &self->run->record.history;
    return history->rows > 0 &&
           ts_history_row(history, history->rows - 1)[TS_LOG_STEP] == (double)self->step;
}

/* Logs and writes what falls on the present step and is not yet done. */
static ts_status log_and_snapshot(ts_simulation *self) {
    ts_checkpoint *checkpoint = &self->run->checkpoint;
    if (self->tick > 0 || self->step > self->schedule.whole_steps)
        return TS_OK;
    bool logs = self->step % self->log_every == 0 && !is_logged(self);
    bool writes = self->snapshot_every && self->step % self->snapshot_every == 0 &&
                  self->step > self->snapshot_step;
    double row[TS_LOG_WIDTH];
    ts_status status = logs || writes ? ts_nbody_observe(self, writes, row) : TS_OK;
    if (!status && logs)
        ts_history_append(&self->run->record.history, row);
    if (status || !writes)
        return status;
    /* A run may overwrite its snapshots only when it resumes, so a checkpoint is saved before the
     * first snapshot. */
    if (!checkpoint->notes)
        save(self);
    status = ts_series_write(self, row);
    if (status) { /* so that the run can go on from here once the cause is gone */
        char *cause = ts_sprintf("%s", ts_last_error());
        save(self);
        ts_set_error("%s", cause);
        free(cause);
    }
    return status;
}

static ts_status start(ts_simulation *self) {
    ts_run *run = self->run;
    ts_view state = state_of(self);
    self->step = self->tick = self->snapshots = 0;
    self->snapshot_step = self->potential_step = -1;
    self->calibration = (ts_calibration){1, false};
    bool resumes = run->checkpoint.is_resumed;
    ts_status status = resumes ? take_notes(self) : TS_OK;
    if (status)
        return status;
    json_t *identity = identity_of(self);
    self->lineage = ts_json_digest(identity);
    status = ts_checkpoint_resume(&run->checkpoint, &run->engine, identity,
                                  &(ts_shape){2, {self->count, STATE_WIDTH}}, &state);
    if (!status)
        status = ts_series_examine(self);
    if (status)
        return status;
    if (resumes)
        ts_nbody_download(self, ts_nbody_own(self));
    else
        ts_history_resize(&run->record.history, 0);
    ts_nbody_upload(self);
    ts_trials_restart(&run->engine.trials);
    bool is_sound = self->integrator->begin(self, resumes);
    status = ts_halt_agree();
    if (status)
        return status;
    return is_sound ? ts_series_clear(self) : ts_nbody_explain(self, ts_nbody_own(self));
}

static int64_t next_multiple(int64_t step, int64_t every) {
    return every ? (step / every + 1) * every : INT64_MAX;
}

static ts_status take_steps(ts_simulation *self) {
    const ts_schedule *schedule = &self->schedule;
    ts_checkpoint *checkpoint = &self->run->checkpoint;
    ts_trials *trials = &self->run->engine.trials;
    ts_status status = log_and_snapshot(self);
    ts_trials_restart(trials);
    self->work = 0;
    while (!status && self->step < schedule->steps) {
        /* A later run that goes further starts from the last whole step, so only a signal may put
         * a later state in its place. */
        bool is_last_whole = self->step == schedule->whole_steps && self->tick == 0;
        bool has_advanced = self->work > 0;
        bool is_due = has_advanced && ts_checkpoint_is_due(checkpoint);
        if (is_last_whole ||
            (is_due && (self->step < schedule->whole_steps || checkpoint->stop_signal)))
            status = save(self);
        if (status)
            break;
        int64_t until = ts_min(next_multiple(self->step, self->log_every),
                               next_multiple(self->step, self->snapshot_every));
        until = ts_min(until, ts_max(schedule->whole_steps, self->step + 1));
        bool is_sound = self->integrator->advance(self, until);
        status = ts_halt_agree();
        if (!status)
            status = is_sound ? log_and_snapshot(self) : ts_nbody_explain(self, ts_nbody_own(self));
        ts_trials_progress(trials, ((double)self->step + (double)self->tick / TS_HERMITE_TICKS) /
                                       (double)schedule->steps);
    }
    return status;
}

static ts_status finish(ts_simulation *self) {
    ts_history *history = &self->run->record.history;
    ts_status status = log_and_snapshot(self);
    if (!status && self->step == self->schedule.whole_steps)
        status = save(self);
    double row[TS_LOG_WIDTH];
    if (!status)
        status = ts_nbody_observe(self, true, row);
    if (status)
        return status;
    if (is_logged(self))
        ts_history_resize(history, history->rows - 1);
    ts_history_append(history, row);
    ts_nbody_report(self, row);
    return TS_OK;
}

/* A trial times the steps, or the first force evaluation if there are no steps. */
ts_status ts_nbody_evolve(ts_simulation *self) {
    ts_phase before = ts_clock_enter(TS_PHASE_COMPUTE);
    ts_status status = TS_OK;
    self->units = ts_nbody_units(self);
    while (!status && ts_trials_next(&self->run->engine.trials)) {
        status = start(self);
        self->work = self->forces->work(self);
        if (!status && self->schedule.steps > 0)
            status = take_steps(self);
    }
    self->run->record.work = self->work;
    if (!status)
        status = finish(self);
    ts_clock_enter(before);
    return status;
}
