/* Runs the kernels on a level's band. */
#include "poisson/general/levels.h"
#include "poisson/general/node_stages.h"
#include "runtime/comm.h"

static void queue_stencil(const ts_general *self, void *context, ts_range elements) {
    const ts_device *device = self->engine->device;
    ts_stencil_job *job = context;
    int64_t plane = job->lattice.rows * job->lattice.pitch;
    job->planes = (ts_range){elements.start / plane, elements.count / plane};
    device->backend->elliptic->stencil(device->compute, job);
}

/* A direction reads the one before, whose ghosts came for the last advance. */
void ts_general_stencil(ts_general *self, int level, ts_stencil_job job) {
    job.lattice = self->levels[level].lattice;
    job.change = self->levels[level].change;
    job.sums = self->sums[0];
    ts_band_vector read[] = {
        {(void *)job.from,
         ts_stencil_is_on_iterate(job.kind) ? (int)sizeof(double) : self->work_size},
        {job.kind == TS_STENCIL_ADVANCE ? (void *)job.second : NULL, self->work_size}};
    ts_bands_step(self, &self->levels[level].band, read, queue_stencil, &job);
}

double ts_general_sum(ts_general *self) {
    const ts_device *device = self->engine->device;
    const ts_general_level *finest = self->levels;
    ts_range planes = self->patches.own.range[0];
    int64_t count = ts_lattice_groups(&finest->lattice);
    void *from = self->sums[0], *to = self->sums[1];
    for (; count > 1; count = ts_ceil_div(count, TS_SUMMED_RUN)) {
        int64_t runs = ts_ceil_div(count, TS_SUMMED_RUN);
        ts_general_nodes(self, 0,
                         (ts_node_job){TS_NODES_add_runs, .to = to, .from = from, .count = count},
                         (ts_range){(planes.start - finest->origin) * runs, planes.count * runs});
        ts_general_swap(&from, &to);
    }
    ts_device_copy(device, device->compute, self->staged_sums + planes.start,
                   (double *)from + (planes.start - finest->origin),
                   planes.count * (int64_t)sizeof(double));
    ts_transport_await_queue(self->engine->transport, device->compute);
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    ts_comm_share(self->staged_sums, sizeof(double), planes);
    ts_clock_enter(before);
    double sum = 0;
    for (int64_t plane = 0; plane < self->laplace->shape.size[0]; plane++)
        sum += self->staged_sums[plane];
    return sum;
}

static void queue_nodes(const ts_general *self, void *context, ts_range items) {
    const ts_device *device = self->engine->device;
    ts_node_job *job = context;
    job->items = items;
    if (items.count > 0)
        device->backend->elliptic->nodes(device->compute, job);
}

void ts_general_nodes(const ts_general *self, int level, ts_node_job job, ts_range items) {
    job.graph = self->levels[level].graph;
    job.coarse = self->levels[level + 1].graph;
    queue_nodes(self, &job, items);
}

void ts_general_step_nodes(ts_general *self, int level, ts_node_job job) {
    job.graph = self->levels[level].graph;
    job.change = self->levels[level].change;
    ts_bands_step(self, &self->levels[level].band, (ts_band_vector[2]){{job.from, sizeof(double)}},
                  queue_nodes, &job);
}
