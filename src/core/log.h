/* Messages and progress on standard error. Every rank may call these; rank 0 alone prints. */
#pragma once

#include <stdbool.h>

#include "core/status.h"

void ts_log_set_rank(int rank);
int ts_log_rank(void);

/* Silences notes and progress. Warnings and errors always print. */
void ts_log_set_quiet(bool quiet);

void ts_log_note(const char *format, ...) TS_PRINTF(1);
void ts_log_warning(const char *format, ...) TS_PRINTF(1);
void ts_log_error(const char *format, ...) TS_PRINTF(1);

/* Draws a bar on a terminal, or a line now and then in a log. Cheap enough to call per slab. */
void ts_progress(const char *activity, double fraction);
void ts_progress_end(void);
