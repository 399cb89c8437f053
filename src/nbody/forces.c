/* What the integrators ask of any force method. */
#include "nbody/system.h"
#include "runtime/comm.h"

ts_body_update ts_nbody_update(ts_simulation *self, ts_body *own) {
    ts_body_update update = {
        .field = {self->dtype, .sums.quantities = 3, .softenings = self->units.softenings},
        .units = self->units,
        .externals = self->externals,
        .bodies = own,
        .faults = ts_engine_clear_scalars(&self->run->engine),
        .step = self->step,
        .elapsed = ts_schedule_elapsed(&self->schedule, self->step)};
    self->forces->aim(self, &update);
    return update;
}

bool ts_nbody_is_sound(ts_simulation *self) {
    int64_t faults;
    ts_engine_read_scalars(&self->run->engine, &faults, sizeof faults);
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    bool is_sound = !ts_comm_any(faults);
    ts_clock_enter(before);
    return is_sound;
}

bool ts_nbody_evaluate(ts_simulation *self, ts_body *own, bool potentials) {
    const ts_device *device = self->run->engine.device;
    ts_body_update update = ts_nbody_update(self, own);
    if (potentials) {
        update.field.dtype = TS_F64;
        update.field.sums.quantities = 1;
    }
    update.stages = true;
    if (update.field.sources)
        device->backend->gravity->update(device->compute, &update);
    self->forces->evaluate(self, &update);
    update.stages = false;
    update.collects = true;
    device->backend->gravity->update(device->compute, &update);
    return ts_nbody_is_sound(self);
}

void ts_nbody_bring_home(ts_simulation *self) {
    if (self->forces->bring_home)
        self->forces->bring_home(self);
}

double ts_nbody_poll_interval(const ts_simulation *self) {
    return (self->run->engine.device->backend->is_host ? 0x1p29 : 0x1p37) * ts_comm_size() /
           self->forces->cost;
}
