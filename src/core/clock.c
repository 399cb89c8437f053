#include "core/clock.h"

#include <time.h>

const char *const ts_phase_names[TS_PHASE_COUNT] = {"setup",    "read",  "compute",
                                                    "exchange", "write", "check"};

static struct timespec origin;
static ts_phase current = TS_PHASE_SETUP;
static double entered_at;
static double spent[TS_PHASE_COUNT];

__attribute__((constructor)) static void start_clock(void) {
    clock_gettime(CLOCK_MONOTONIC, &origin);
}

double ts_clock_elapsed(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)(now.tv_sec - origin.tv_sec) + 1e-9 * (double)(now.tv_nsec - origin.tv_nsec);
}

ts_phase ts_clock_enter(ts_phase phase) {
    ts_phase left = current;
    double now = ts_clock_elapsed();
    spent[left] += now - entered_at;
    entered_at = now;
    current = phase;
    return left;
}

double ts_clock_spent(ts_phase phase) {
    ts_clock_enter(current);
    return spent[phase];
}
