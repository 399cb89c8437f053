/* A V-cycle: down the levels from a guess of zero on all but the first, and up again. */
#include "poisson/plain/levels.h"

static void descend_box(void *context, const ts_device *device, const ts_box *box) {
    ts_multigrid_leg *leg = context;
    leg->box = *box;
    device->backend->multigrid->descend(device->compute, leg);
}

static void ascend_box(void *context, const ts_device *device, const ts_box *box) {
    ts_multigrid_leg *leg = context;
    leg->box = *box;
    device->backend->multigrid->ascend(device->compute, leg);
}

static void descend(ts_poisson *self, int index) {
    const ts_laplace_level *level = &self->plain->levels[index];
    ts_multigrid_leg leg = {level->stencil, .to = level->patches.spare,
                            .source = level->patches.source};
    if (index == 0)
        leg.from = level->patches.cells;
    if (index + 1 < self->plain->plan.level_count)
        leg.coarse = level[1].patches.source;
    ts_box inner = ts_halo_inner(&level->restricted, &level->stencil.shape, TS_MULTIGRID_DEPTH);
    ts_halo_step step = {{{&level->routes[index ? TS_LAPLACE_DOWN : TS_LAPLACE_SIDEWAYS],
                           index ? level->patches.source : level->patches.cells}},
                         level->patches.own,
                         ts_box_intersect(&inner, &level->patches.own),
                         descend_box,
                         &leg};
    ts_halo_take(&self->plain->halo, &step);
}

static void ascend(ts_poisson *self, int index) {
    const ts_laplace_level *level = &self->plain->levels[index];
    ts_multigrid_leg leg = {level->stencil, .from = level->patches.spare,
                            .to = level->patches.cells, .source = level->patches.source,
                            .measure = index ? NULL : ts_engine_clear_scalars(&self->run->engine)};
    ts_halo_step step = {
        {{&level->routes[TS_LAPLACE_SIDEWAYS], level->patches.spare}},
        level->patches.own,
        ts_halo_inner(&level->patches.own, &level->stencil.shape, TS_MULTIGRID_DEPTH),
        ascend_box,
        &leg};
    if (index + 1 < self->plain->plan.level_count) {
        const ts_laplace_level *coarse = level + 1;
        leg.coarse = step.transfers[1].patch = coarse->patches.cells;
        step.transfers[1].route = &coarse->routes[TS_LAPLACE_UP];
        if (ts_box_elements(&coarse->patches.own) ==
            0) /* all of the correction comes from elsewhere */
            step.inner = coarse->patches.own;
    }
    ts_halo_take(&self->plain->halo, &step);
}

void ts_plain_cycle(ts_poisson *self) {
    for (int index = 0; index < self->plain->plan.level_count; index++)
        descend(self, index);
    for (int index = self->plain->plan.level_count - 1; index >= 0; index--)
        ascend(self, index);
    ts_laplace_record(self, ++self->progress.iterations);
}
