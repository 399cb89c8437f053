#include "dropin/calls.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_SIZE = 1024 };

static pthread_once_t settings_read = PTHREAD_ONCE_INIT;
static ts_dropin_mode mode;
static bool reports, is_forked;

static atomic_llong counts[TS_CALL_FATES];
static pthread_mutex_t refusal_lock = PTHREAD_MUTEX_INITIALIZER;
static char last_refusal[LINE_SIZE / 2];

/* In one write, so that the lines of several ranks do not mix. */
void ts_dropin_say(const char *format, ...) {
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "tessera: %s\n", line);
}

static void read_settings(void) {
    const char *report = getenv("TESSERA_REPORT"), *choice = getenv("TESSERA_DROPIN");
    reports = report && *report && strcmp(report, "0") != 0;
    if (!choice || !*choice || strcmp(choice, "auto") == 0)
        return;
    mode = strcmp(choice, "all") == 0 ? TS_DROPIN_ALL : TS_DROPIN_OFF;
    if (mode == TS_DROPIN_OFF && strcmp(choice, "off") != 0)
        ts_dropin_say("warning: TESSERA_DROPIN is '%.40s', not auto, all or off; no call is taken",
                      choice);
}

ts_dropin_mode ts_dropin_mode_now(void) {
    pthread_once(&settings_read, read_settings);
    return is_forked ? TS_DROPIN_OFF : mode;
}

bool ts_call_is_taken(ts_call_fate fate) {
    if (reports)
        atomic_fetch_add_explicit(&counts[fate], 1, memory_order_relaxed);
    return fate == TS_CALL_TAKEN;
}

ts_call_fate ts_call_refuse(const char *cause) {
    pthread_mutex_lock(&refusal_lock);
    int without_advice = (int)strcspn(cause, ";"); /* which names options of tessera */
    snprintf(last_refusal, sizeof last_refusal, " (the last because %.*s)", without_advice, cause);
    pthread_mutex_unlock(&refusal_lock);
    return TS_CALL_REFUSED;
}

static void note_fork(void) {
    is_forked = true;
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

__attribute__((destructor)) static void report(void) {
    static const char *const reasons[TS_CALL_FATES] = {
        [TS_CALL_OFF] = "with the drop-in off",
        [TS_CALL_NO_PRODUCT] = "empty or with a wrong argument",
        [TS_CALL_NO_GAIN] = "that would not gain",
        [TS_CALL_NO_GPU] = "for want of a GPU",
        [TS_CALL_UNSUPPORTED] = "of an unsupported kind",
        [TS_CALL_REFUSED] = "refused"};
    pthread_once(&settings_read, read_settings);
    if (!reports || is_forked)
        return;
    char passed[LINE_SIZE / 2] = "";
    long long all = counts[TS_CALL_TAKEN];
    for (int fate = TS_CALL_TAKEN + 1, length = 0; fate < TS_CALL_FATES; fate++) {
        long long count = counts[fate];
        all += count;
        if (count > 0)
            length += snprintf(passed + length, sizeof passed - length, "%s %lld %s",
                               length ? "," : "; passed on", count, reasons[fate]);
    }
    ts_dropin_say("took %lld of %lld calls%s%s", (long long)counts[TS_CALL_TAKEN], all, passed,
                  last_refusal);
}
