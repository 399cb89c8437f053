#include "poisson/solver.h"
#include "runtime/comm.h"

/* The cell updates of one rank between two checks of the clock and for signals. */
static const int64_t CPU_POLL_INTERVAL = (int64_t)1 << 31, GPU_POLL_INTERVAL = (int64_t)1 << 37;
enum { MOST_PASSES_BETWEEN_POLLS = 1000 };

static int64_t sweeps_between_polls(const ts_poisson *self) {
    int64_t work =
        self->run->engine.device->backend->is_host ? CPU_POLL_INTERVAL : GPU_POLL_INTERVAL;
    int64_t block = ts_ceil_div(ts_shape_elements(&self->shape), ts_comm_size());
    return ts_min(ts_ceil_div(work, block * self->most_sweeps), MOST_PASSES_BETWEEN_POLLS) *
           self->most_sweeps;
}

/* A tested sweep is the last of its pass, so the run can end on it as plain sweeps would. */
void ts_laplace_sweep(ts_poisson *self) {
    int64_t done = self->progress.iterations, every = self->stopping.test_every;
    int64_t tested = ts_round_up(done, every);
    int64_t end = ts_min(ts_min(tested + 1, done + sweeps_between_polls(self)),
                         ts_stopping_limit(&self->stopping));
    ts_laplace_patches *finest = self->finest;
    while (done < end) {
        int sweeps = (int)ts_min(end - done, self->most_sweeps);
        done += sweeps;
        self->solver->sweep(self, sweeps, done == tested + 1);
        ts_laplace_swap(finest);
    }
    self->progress.iterations = end;
    if (end == tested + 1)
        ts_laplace_record(self, tested);
    else
        ts_engine_await(&self->run->engine, self->run->engine.device->compute, TS_PHASE_COMPUTE);
}
