#include <inttypes.h>
#include <stdlib.h>

#include "core/text.h"
#include "nbody/system.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

const ts_history_column ts_nbody_columns[] = {{"step", TS_I64, 1},
                                              {"time", TS_F64, 1},
                                              {"energy", TS_F64, 1},
                                              {"kinetic_energy", TS_F64, 1},
                                              {"potential_energy", TS_F64, 1},
                                              {"momentum", TS_F64, 3},
                                              {"angular_momentum", TS_F64, 3},
                                              {0}};

static const double WORTH_A_WARNING = 0.01;
enum { WORTH_A_TREE = 100000 }; /* bodies */

/* Groups are summed in the order of their indices, whichever ranks made them. */
static void add_up(ts_simulation *self, double row[TS_LOG_WIDTH]) {
    enum { SCALARS = sizeof(ts_totals) / sizeof(double) };
    ts_engine *engine = &self->run->engine;
    const ts_device *device = engine->device;
    int64_t groups = ts_ceil_div(self->own.count, TS_GROUP);
    device->backend->gravity->total(
        device->compute,
        &(ts_totalling){self->seen, self->own.count, self->externals, self->totals});
    ts_device_copy(device, device->compute, self->host_totals, self->totals,
                   groups * (int64_t)sizeof(ts_totals));
    ts_transport_await_queue(engine->transport, device->compute);
    ts_trials_count(&engine->trials, "energies", 1);
    long double sums[SCALARS];
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    ts_comm_await_turn(sums, sizeof sums);
    for (int64_t group = 0; group < groups; group++)
        for (int f = 0; f < SCALARS; f++)
            sums[f] += ((const double *)&self->host_totals[group])[f];
    ts_comm_end_turn(sums, sizeof sums);
    ts_clock_enter(before);
    row[TS_LOG_STEP] = (double)self->step;
    row[TS_LOG_TIME] = ts_schedule_time(&self->schedule, self->step);
    /* The totals are the columns from the kinetic energy on, in their order. */
    row[TS_LOG_ENERGY] = (double)(sums[0] + sums[1]);
    for (int f = 0; f < SCALARS; f++)
        row[TS_LOG_KINETIC + f] = (double)sums[f];
}

/* With block steps it works on a copy, so that observing does not change the trajectory. */
ts_status ts_nbody_observe(ts_simulation *self, bool in_full, double row[TS_LOG_WIDTH]) {
    const ts_device *device = self->run->engine.device;
    if (self->integrator->has_block_steps) {
        ts_device_copy(device, device->compute, self->seen, ts_nbody_own(self),
                       self->own.count * (int64_t)sizeof(ts_body));
        self->potential_step = -1;
        if (in_full)
            self->integrator->observe(self);
    }
    bool is_sound = self->potential_step == self->step || ts_nbody_evaluate(self, self->seen, true);
    ts_status status = ts_halt_agree();
    if (status || !is_sound)
        return status ? status : ts_nbody_explain(self, self->seen);
    self->potential_step = self->step;
    ts_nbody_bring_home(self);
    add_up(self, row);
    if (!in_full)
        return TS_OK;
    ts_nbody_download(self, self->seen);
    _Static_assert(offsetof(ts_body, potential) == (TS_SNAPSHOT_COLUMNS - 1) * sizeof(double),
                   "a body starts with its row of a snapshot");
    self->content = (ts_snapshot_content){self->catalogue,
                                          row[TS_LOG_TIME],
                                          self->G,
                                          self->externals.count,
                                          self->type_lengths,
                                          self->own,
                                          (const double *)self->host,
                                          sizeof(ts_body) / sizeof(double)};
    return TS_OK;
}

/* As --softening takes it, as far as there is room. */
static ts_text softening_text(const ts_simulation *self) {
    ts_text out = {""};
    if (self->runs == 1)
        snprintf(out.text, sizeof out.text, "%.9g", self->lengths[0]);
    for (int type = 0; self->runs > 1 && type < TS_MOST_BODY_TYPES; type++) {
        size_t used = strlen(out.text);
        if (!isnan(self->type_lengths[type]))
            snprintf(out.text + used, sizeof out.text - used, "%s%d=%.9g", used ? "," : "", type,
                     self->type_lengths[type]);
    }
    return out;
}

void ts_nbody_report(ts_simulation *self, const double row[TS_LOG_WIDTH]) {
    ts_record *record = &self->run->record;
    const double *first = ts_history_row(&record->history, 0);
    double change = row[TS_LOG_ENERGY] - first[TS_LOG_ENERGY];
    double scale = first[TS_LOG_ENERGY] != 0 ? fabs(first[TS_LOG_ENERGY]) : first[TS_LOG_KINETIC];
    double drift = change != 0 ? change / scale : 0;
    json_object_update_new(
        record->result,
        json_pack(
            "{s:I, s:I, s:f, s:f, s:s, s:O, s:o, s:o, s:o, s:o, s:o, s:I, s:o}", "bodies",
            (json_int_t)self->count, "steps", (json_int_t)self->step, "time", row[TS_LOG_TIME], "G",
            self->G, "gravity", self->forces->name, "external", self->external_texts, "softening",
            ts_nbody_softening_json(self), "energy", ts_json_real(row[TS_LOG_ENERGY]),
            "kinetic_energy", ts_json_real(row[TS_LOG_KINETIC]), "potential_energy",
            ts_json_real(row[TS_LOG_POTENTIAL]), "energy_drift", ts_json_real(drift), "snapshots",
            (json_int_t)self->snapshots, "lineage", ts_checkpoint_digest(self->lineage)));
    if (self->forces == &ts_tree_code)
        json_object_update_new(
            record->result,
            json_pack("{s:f, s:s}", "accuracy", self->accuracy, "arithmetic",
                      ts_dtype_name(self->calibration.needs_f64 ? TS_F64 : self->dtype)));
    /* The kinetic energy of the centre of mass is left out, as it would make any drift look small.
     * In an external potential it takes part in the motion, and counts. */
    double bulk = 0;
    for (int axis = 0; self->externals.count == 0 && axis < 3; axis++)
        bulk += first[TS_LOG_MOMENTUM + axis] * self->units.drift[axis] / 2;
    double inner = fmax(fabs(first[TS_LOG_ENERGY] - bulk), first[TS_LOG_KINETIC] - bulk);
    double rounding = 1e-12 * bulk;
    record->is_doubtful = !(fabs(change) <= WORTH_A_WARNING * inner + rounding);
    record->missed = inner > rounding && isfinite(self->max_drift) &&
                     !(fabs(change) <= self->max_drift * inner + rounding);
    bool is_tree = self->forces == &ts_tree_code;
    char advice[256] = "";
    if (record->missed || record->is_doubtful)
        snprintf(advice, sizeof advice,
                 "; the drift is over %g%% of the energy%s%s, so give a "
                 "smaller %s, or more --softening%s",
                 100 * (record->missed ? self->max_drift : WORTH_A_WARNING),
                 self->externals.count ? "" : " about the centre of mass",
                 record->missed ? " (--max-drift)" : "",
                 self->integrator->has_block_steps ? "--dt or --eta"
                 : is_tree                         ? "--dt or --accuracy"
                                                   : "--dt",
                 self->assumes_G ? ", or --G if it is not 1 in the units of the bodies" : "");
    else if (self->calibration.needs_f64)
        snprintf(advice, sizeof advice, "; the tree went on in f64, as f32 missed the accuracy");
    else if (!is_tree && !self->integrator->has_block_steps && self->count >= WORTH_A_TREE)
        snprintf(advice, sizeof advice, "; for so many bodies, --gravity tree is far faster");
    free(record->outcome);
    record->outcome =
        ts_sprintf("time %.9g after %" PRId64 " %s step%s with G = %.9g and softening %s: "
                   "energy %.10g, drift %.2g%s",
                   row[TS_LOG_TIME], self->step, self->integrator->name, ts_text_plural(self->step),
                   self->G, softening_text(self).text, row[TS_LOG_ENERGY], drift, advice);
}
