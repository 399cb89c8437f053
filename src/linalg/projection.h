/* The product M x of some rows of a matrix with a fixed random vector x of reals, for Freivalds'
 * test. It is computed on the host, in f64.
 *
 * Rounding noise grows with the number of columns that one product with x covers, and an error in
 * one element does not. So the columns are taken in groups, each with a sum of its own. */
#pragma once

#include "core/complex.h"
#include "core/view.h"
#include "runtime/comm.h"
#include "runtime/device.h"

typedef struct {
    int64_t width, groups; /* of columns */
    int parts;
    ts_range rows;
    double *sums, *norms; /* [part][group][row], and [group][row] */
} ts_projection;

/* For one row and one group: the sum, and a norm that scales its error. */
typedef struct {
    ts_c128 sum;
    double norm;
} ts_projected;

typedef struct {
    int64_t width, count, row_bytes;
} ts_column_groups;

/* For a matrix of n columns: as many as are useful and fit in `row_bytes`, and at least one. */
ts_column_groups ts_projection_groups(int64_t n, ts_dtype dtype, int64_t row_bytes);

/* With room for so many rows. *status works as in ts_device_alloc. */
ts_projection ts_projection_make(ts_device *device, int64_t rows, ts_column_groups groups,
                                 ts_dtype dtype, ts_status *status);

/* Starts anew, for those rows. */
void ts_projection_clear(ts_projection *of, ts_range rows);

/* Adds M x for a part of M, and the 2-norms of its rows. */
void ts_projection_add(ts_projection *onto, const ts_view *matrix, bool conjugates);

/* Adds A (B x) for a part of A, and |A| times the norms of B's rows. */
void ts_projection_apply(ts_projection *onto, const ts_view *a, bool conjugates,
                         const ts_projection *of_b);

/* Collective over the ranks. Adds their sums, and combines their norms that way. */
void ts_projection_combine(ts_projection *of, const ts_group *ranks, ts_combine norms);

ts_projected ts_projection_at(const ts_projection *of, int64_t row, int64_t group);
