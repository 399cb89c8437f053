#include "nbody/system.h"

enum { MOST_STEPS_BETWEEN_POLLS = 1000 };

bool ts_splitting_begin(ts_simulation *self, bool resumes) {
    return resumes || ts_nbody_evaluate(self, self->bodies, false);
}

/* One kernel ends a step and starts the next, with the same arithmetic as two would. */
bool ts_splitting_advance(ts_simulation *self, int64_t until, double opening_share) {
    const ts_device *device = self->run->engine.device;
    double work = self->forces->work(self);
    double steps_between_polls = ceil(ts_nbody_poll_interval(self) / work);
    until =
        ts_min(until, self->step + (int64_t)fmin(steps_between_polls, MOST_STEPS_BETWEEN_POLLS));
    ts_body_update update = ts_nbody_update(self, self->bodies);
    update.moves = update.stages = true;
    while (self->step < until) {
        double span = ts_schedule_step_length(&self->schedule, self->step);
        update.opening_kick = opening_share * span;
        update.drift = span;
        update.elapsed = ts_schedule_elapsed(&self->schedule, self->step + 1);
        device->backend->gravity->update(device->compute, &update);
        self->forces->evaluate(self, &update);
        self->work += work;
        update.collects = true;
        update.step = ++self->step;
        update.closing_kick = (1 - opening_share) * span;
    }
    update.moves = update.stages = false;
    device->backend->gravity->update(device->compute, &update);
    return ts_nbody_is_sound(self);
}
