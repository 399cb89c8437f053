#include "align/aligner/speculation.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/dtype.h"

void ts_speculation_consider(ts_speculation *speculation, const ts_alignment_tile *stripe,
                             int64_t column, const void *cell) {
    int64_t lifted = ts_element_integer(cell, stripe->is_wide ? TS_I64 : TS_I32, 0);
    int64_t score = lifted - stripe->scoring->extend * column;
    if (speculation->column == 0 || score > speculation->score) {
        speculation->column = column;
        speculation->score = score;
    }
}

void ts_speculation_begin(ts_speculation *speculation, int64_t rows) {
    int64_t room = ts_traceback_bytes(rows, speculation->column);
    speculation->text = ts_calloc(room, 1);
    speculation->text_end = speculation->text + room;
}

void ts_speculation_add_stop(ts_speculation *speculation, ts_traceback stop) {
    speculation->stops = ts_realloc(speculation->stops, speculation->count + 1, sizeof stop);
    speculation->stops[speculation->count++] = stop;
}

/* Copies the text one CIGAR run at a time, because the two tracebacks may have arrived with pending
 * runs of different lengths. */
void ts_traceback_replay(const char *own_end, const ts_traceback *from, const ts_traceback *last,
                         ts_traceback *traceback, char *text_end) {
    const char *at = own_end - from->written, *first = own_end - last->written;
    int64_t taken = from->run;
    for (; at > first; taken = 0) {
        int operation = (unsigned char)*--at;
        int64_t run = 0;
        for (int64_t unit = 1; at > first && isdigit((unsigned char)at[-1]); unit *= 10)
            run += unit * (*--at - '0');
        ts_traceback_add(traceback, text_end, operation, run - taken);
    }
    ts_traceback_add(traceback, text_end, last->operation, last->run - taken);
}

int64_t ts_speculation_join(ts_speculation *speculation, ts_traceback *traceback, char *text_end) {
    int64_t row = traceback->row;
    for (; speculation->passed < speculation->count; speculation->passed++) {
        const ts_traceback *stop = &speculation->stops[speculation->passed];
        if (stop->row + stop->column < traceback->row + traceback->column)
            break;
        if (stop->row == traceback->row && stop->column == traceback->column &&
            stop->operation == traceback->operation)
            ts_traceback_replay(speculation->text_end, stop,
                                &speculation->stops[speculation->count - 1], traceback, text_end);
    }
    return row - traceback->row;
}

void ts_speculation_free(ts_speculation *speculation) {
    free(speculation->text);
    free(speculation->stops);
}
