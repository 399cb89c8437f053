#include "core/log.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"

static const double BAR_INTERVAL = 0.2;
static const double SHORTEST_LINE_INTERVAL = 10;
static const double LONGEST_LINE_INTERVAL = 600;

static int own_rank;
static bool silenced;
static bool bar_is_drawn;

void ts_log_set_rank(int rank) {
    own_rank = rank;
}

int ts_log_rank(void) {
    return own_rank;
}

void ts_log_set_quiet(bool quiet) {
    silenced = quiet;
}

static void print_line(const char *kind, const char *format, va_list arguments) {
    if (own_rank != 0)
        return;
    char message[TS_MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, arguments);
    ts_progress_end();
    fprintf(stderr, "tessera: %s%s\n", kind, message);
}

void ts_log_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!silenced)
        print_line("", format, arguments);
    va_end(arguments);
}

void ts_log_warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line("warning: ", format, arguments);
    va_end(arguments);
}

void ts_log_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line("error: ", format, arguments);
    va_end(arguments);
}

void ts_progress(const char *activity, double fraction) {
    static double last_shown;
    if (own_rank != 0 || silenced)
        return;
    double now = ts_clock_elapsed();
    if (now - last_shown < BAR_INTERVAL)
        return;
    if (isatty(STDERR_FILENO)) {
        static const char full[] = "##############################";
        int width = (int)sizeof full - 1;
        fprintf(stderr, "\r%s [%-*.*s] %3.0f%%  %.0f s\033[K", activity, width,
                (int)(fraction * width), full, 100 * fraction, now);
        bar_is_drawn = true;
    } else {
        /* Lines thin out as a run gets older, so that a day's log stays short. */
        if (now - last_shown < fmin(fmax(now / 10, SHORTEST_LINE_INTERVAL), LONGEST_LINE_INTERVAL))
            return;
        ts_log_note("%s: %.0f%% after %.0f s", activity, 100 * fraction, now);
    }
    last_shown = now;
}

void ts_progress_end(void) {
    if (bar_is_drawn)
        fputs("\r\033[K", stderr);
    bar_is_drawn = false;
}
