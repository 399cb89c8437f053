/* Which elements of a symmetric product are computed; the others are their mirror images.
 *
 * The matrix is cut into square cells with the side `period`, and the upper triangle of every cell
 * is computed. The lower triangle of one cell is then the mirror image of the upper triangle of
 * another. With cells no larger than the ranks' blocks, every rank has half of its usual work. */
#pragma once

#include "core/box.h"

/* All zeros stand for the whole matrix. A symmetric matrix has fewer than 2^24 rows. */
typedef struct {
    int period;
    int row, column; /* where index (0, 0) of the functions below lies in the matrix */
} ts_triangle;

TS_SHARED bool ts_triangle_has(ts_triangle triangle, int64_t row, int64_t column) {
    if (triangle.period == 0)
        return true;
    int i = triangle.row + (int)row, j = triangle.column + (int)column;
    int above = j % triangle.period - i % triangle.period;
    return above > 0 || (above == 0 && i <= j);
}

/* False only if it has no element of those rows and columns, which are not empty. */
TS_SHARED bool ts_triangle_meets(ts_triangle triangle, ts_range rows, ts_range columns) {
    if (triangle.period == 0)
        return true;
    int top = (triangle.row + (int)rows.start) % triangle.period;
    int left = (triangle.column + (int)columns.start) % triangle.period;
    return top + rows.count > triangle.period || top < left + columns.count;
}

/* A rectangle of a tile, for one call of BLAS. */
typedef struct {
    ts_range rows, columns;
} ts_strip;

/* The triangle's part of an m x n tile is covered by strips of at most `height` rows. Returns the
 * one after `strip`, or the first after one of zeros. Past the last, it has no rows. */
static inline ts_strip ts_triangle_next(ts_triangle triangle, int64_t m, int64_t n, int64_t height,
                                        ts_strip strip) {
    int64_t period = triangle.period ? triangle.period : INT64_MAX / 2;
    do {
        int64_t column = ts_range_end(strip.columns);
        if (column == n || strip.rows.count == 0) {
            int64_t row = ts_range_end(strip.rows), room = period - (triangle.row + row) % period;
            strip.rows = ts_range_between(row, ts_min(row + ts_min(height, room), m));
            column = 0;
        }
        int64_t cell = column - (triangle.column + column) % period;
        int64_t diagonal = triangle.period ? cell + (triangle.row + strip.rows.start) % period : 0;
        int64_t end = ts_min(cell + period, n);
        strip.columns = ts_range_between(ts_min(ts_max(column, diagonal), end), end);
    } while (strip.rows.count > 0 && strip.columns.count == 0);
    return strip;
}

/* Loops over those strips. */
#define TS_EACH_STRIP(strip, triangle, m, n, height)                                               \
    for (ts_strip strip = {{0, 0}, {0, 0}};                                                        \
         ((strip) = ts_triangle_next(triangle, m, n, height, strip)).rows.count > 0;)
