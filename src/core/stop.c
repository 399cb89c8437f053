#include "core/stop.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static bool catching;
static atomic_int received;

static void note_signal(int number) {
    received = number;
}

void ts_stop_catch_signals(void) {
    struct sigaction note = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &note, NULL);
    sigaction(SIGTERM, &note, NULL);
    catching = true;
}

bool ts_stop_catches(int signal_number) {
    return catching && (signal_number == SIGUSR1 || signal_number == SIGTERM);
}

int ts_stop_signal(void) {
    return received;
}
