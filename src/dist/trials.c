#include "dist/trials.h"

#include "comm/comm.h"
#include "core/log.h"

static double solving_clock(void) {
    return ts_clock_elapsed() - ts_clock_spent(TS_PHASE_CHECK);
}

static void start_clock(ts_trials *trials) {
    ts_transport_reset_count(trials->transport);
    trials->began = solving_clock();
}

bool ts_trials_next(ts_trials *trials) {
    ts_record *record = trials->record;
    double seconds = solving_clock() - trials->began;
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, &seconds, 1); /* also the barrier */
    ts_clock_enter(before);
    if (trials->started == 0)
        record->samples = ts_calloc(trials->repeat, sizeof *record->samples);
    else if (trials->started > 1 || trials->repeat == 0)
        record->samples[record->sample_count++] = seconds;
    if (ts_trials_is_last(trials))
        return false;
    trials->started++;
    start_clock(trials);
    return true;
}

void ts_trials_restart(ts_trials *trials) {
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    ts_comm_barrier();
    ts_clock_enter(before);
    start_clock(trials);
}

bool ts_trials_is_last(const ts_trials *trials) {
    return trials->started == trials->repeat + 1;
}

void ts_trials_progress(const ts_trials *trials, double fraction) {
    ts_progress("solving", (trials->started - 1 + fraction) / (trials->repeat + 1));
}
