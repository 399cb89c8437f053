/* SIGUSR1 and SIGTERM as requests to stop, for a run that can save its state. */
#pragma once

#include <stdbool.h>

/* From now on those signals only leave a note. */
void ts_stop_catch_signals(void);
bool ts_stop_catches(int signal_number);

/* The signal that this process has had, or 0. */
int ts_stop_signal(void);
