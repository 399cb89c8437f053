/* A speculative traceback through a stripe. It starts from a likely cell of the stripe's last row,
 * before the true entry point is known. Pure.
 *
 * A traceback's next step depends only on its cell and its last operation (align/traceback.h). So
 * once the true traceback reaches a state that the speculative one had, it can copy all the rest. A
 * wrong start costs time, and changes no result. */
#pragma once

#include "align/kernels.h"

/* Makes `traceback` take the steps that another one took between two of its states. The other's
 * text ends at `own_end`. */
void ts_traceback_replay(const char *own_end, const ts_traceback *from, const ts_traceback *last,
                         ts_traceback *traceback, char *text_end);

/* Starts zeroed. */
typedef struct {
    /* The best cell of the last row so far, where the true traceback probably enters. */
    int64_t column, score;
    char *text, *text_end;
    ts_traceback *stops;   /* its state after each leaf tile, in order */
    int64_t count, passed; /* stops in all, and those that the true traceback has passed */
} ts_speculation;

/* Considers a cell of the stripe's last row, in the format of an edge, as the start. */
void ts_speculation_consider(ts_speculation *speculation, const ts_alignment_tile *stripe,
                             int64_t column, const void *cell);

/* Allocates the text for a traceback from `column` up that many rows. */
void ts_speculation_begin(ts_speculation *speculation, int64_t rows);

void ts_speculation_add_stop(ts_speculation *speculation, ts_traceback stop);

/* Call it at each stop of the true traceback, in order. If the speculative one had the same stop,
 * this appends its remaining text and moves `traceback` to its end. Returns the number of rows
 * skipped. */
int64_t ts_speculation_join(ts_speculation *speculation, ts_traceback *traceback, char *text_end);

void ts_speculation_free(ts_speculation *speculation);
