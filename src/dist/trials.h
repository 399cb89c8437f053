/* Times a solve once, or --repeat times after a warm-up:
 *
 *     while (ts_trials_next(trials))
 *         solve, and wait for it;
 */
#pragma once

#include "comm/channel.h"
#include "core/record.h"

typedef struct {
    int repeat; /* 0 without --repeat */
    ts_record *record;
    ts_transport *transport;
    int started;
    double began;
} ts_trials;

/* Collective. Ends the running trial, whose sample is the slowest rank's seconds without those
 * spent on --check, and starts the next on all ranks together, if there is one. */
bool ts_trials_next(ts_trials *trials);

/* Collective. Starts the running trial's clock again, after its initial state has been set up. */
void ts_trials_restart(ts_trials *trials);

bool ts_trials_is_last(const ts_trials *trials);

/* Shows progress, given the fraction of the running trial that is done. */
void ts_trials_progress(const ts_trials *trials, double fraction);
