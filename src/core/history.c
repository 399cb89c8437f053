#include "core/history.h"

#include <stdlib.h>

#include "core/bits.h"

int ts_history_width(const ts_history *history) {
    int width = 0;
    for (const ts_history_column *column = history->columns; column && column->name; column++)
        width += column->width;
    return width;
}

void ts_history_resize(ts_history *history, int64_t rows) {
    if (rows > history->capacity) {
        history->capacity = ts_ceil_power_of_two(rows);
        history->values = ts_realloc(history->values, history->capacity,
                                     ts_history_width(history) * sizeof(double));
    }
    history->rows = rows;
}

void ts_history_append(ts_history *history, const double *row) {
    int width = ts_history_width(history);
    ts_history_resize(history, history->rows + 1);
    memcpy(history->values + (history->rows - 1) * width, row, width * sizeof *row);
}

const double *ts_history_row(const ts_history *history, int64_t row) {
    return history->values + row * ts_history_width(history);
}

uint64_t ts_history_digest(const ts_history *history) {
    uint64_t digest = 0;
    for (int64_t i = 0, count = history->rows * ts_history_width(history); i < count; i++)
        digest += ts_digest_term(i, history->values[i]);
    return digest;
}

void ts_history_free(ts_history *history) {
    free(history->values);
}
