/* A table that gains a row now and then, the same on every rank. Each column is stored as the
 * dataset /history/NAME. */
#pragma once

#include "core/box.h"

typedef struct {
    const char *name;
    ts_dtype dtype; /* as stored; in memory all are f64 */
    int width;      /* numbers in a row: 1, or a vector's length */
} ts_history_column;

typedef struct {
    const ts_history_column *columns; /* they end with an empty one; NULL for no history */
    int64_t rows, capacity;
    double *values;
} ts_history;

/* The numbers in one row. */
int ts_history_width(const ts_history *history);

/* Keeps the first `rows` rows, or adds some whose values are not set. */
void ts_history_resize(ts_history *history, int64_t rows);

void ts_history_append(ts_history *history, const double *row);
const double *ts_history_row(const ts_history *history, int64_t row);
uint64_t ts_history_digest(const ts_history *history);
void ts_history_free(ts_history *history);
