/* Wall-clock time, and where the main thread spends it.
 *
 * The main thread is in exactly one phase at a time, so the phases add up to the total, and work
 * that is hidden behind another phase is not counted twice. */
#pragma once

typedef enum {
    TS_PHASE_SETUP,
    TS_PHASE_READ,
    TS_PHASE_COMPUTE,
    TS_PHASE_EXCHANGE,
    TS_PHASE_WRITE,
    TS_PHASE_CHECK,
    TS_PHASE_COUNT
} ts_phase;

extern const char *const ts_phase_names[TS_PHASE_COUNT];

/* Seconds since the program started. Any thread. */
double ts_clock_elapsed(void);

/* Enters a phase and returns the one it leaves, for the caller to restore. */
ts_phase ts_clock_enter(ts_phase phase);

/* Seconds spent in a phase so far. */
double ts_clock_spent(ts_phase phase);
