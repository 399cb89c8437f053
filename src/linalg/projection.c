#include "linalg/projection.h"

#include <float.h>
#include <string.h>

#include "core/random.h"
#include "core/vectorised.h"

enum { MOST_GROUPS = 16, NARROWEST_GROUP = 1024, SEGMENT = 512, PARALLEL_ELEMENTS = 1 << 14 };

/* Arbitrary, and past the seeds that generators take, so x is unrelated to any operand. */
static const uint64_t PROBE_SEED = 0xa3c59ac2f1039e47;

ts_column_groups ts_projection_groups(int64_t n, ts_dtype dtype, int64_t row_bytes) {
    int64_t group_bytes = (1 + ts_dtype_parts(dtype)) * (int64_t)sizeof(double);
    int64_t most = ts_max(ts_min(row_bytes / group_bytes, MOST_GROUPS), 1);
    int64_t width = ts_max(ts_ceil_div(n, most), NARROWEST_GROUP);
    int64_t count = ts_max(ts_ceil_div(n, width), 1);
    return (ts_column_groups){width, count, count * group_bytes};
}

ts_projection ts_projection_make(ts_device *device, int64_t rows, ts_column_groups groups,
                                 ts_dtype dtype, ts_status *status) {
    ts_projection made = {groups.width, groups.count, .parts = ts_dtype_parts(dtype)};
    int64_t bytes = rows * made.groups * (int64_t)sizeof(double);
    made.sums = ts_device_alloc(device, TS_MEMORY_HOST, bytes * made.parts, status);
    made.norms = ts_device_alloc(device, TS_MEMORY_HOST, bytes, status);
    return made;
}

void ts_projection_clear(ts_projection *of, ts_range rows) {
    of->rows = rows;
    memset(of->sums, 0, rows.count * of->groups * of->parts * sizeof(double));
    memset(of->norms, 0, rows.count * of->groups * sizeof(double));
}

void ts_projection_combine(ts_projection *of, const ts_group *ranks, ts_combine norms) {
    ts_group_combine(ranks, TS_COMBINE_SUM, of->sums, of->rows.count * of->groups * of->parts);
    ts_group_combine(ranks, norms, of->norms, of->rows.count * of->groups);
}

/* In `sums`, or for part 0 in `norms`. */
static int64_t place(const ts_projection *of, int64_t row, int64_t group, int part) {
    return (part * of->groups + group) * of->rows.count + row - of->rows.start;
}

ts_projected ts_projection_at(const ts_projection *of, int64_t row, int64_t group) {
    int64_t at = place(of, row, group, 0);
    return (ts_projected){{of->sums[at], of->parts == 2 ? of->sums[place(of, row, group, 1)] : 0},
                          of->norms[at]};
}

/* The real (0) or the imaginary (1) part of a matrix, times a sign. */
typedef struct {
    const ts_view *view;
    int part;
    double sign;
} matrix_part;

static matrix_part part_of(const ts_view *view, int part, bool conjugates) {
    return (matrix_part){view, part, part && conjugates ? -1 : 1};
}

TS_SHARED void widen(const matrix_part *matrix, int64_t row, ts_range columns, double *values) {
    const ts_view *view = matrix->view;
    int64_t parts = ts_dtype_parts(view->dtype), stride = view->strides[1] * parts;
    int64_t first = (row - view->box.range[0].start) * view->strides[0] * parts +
                    (columns.start - view->box.range[1].start) * stride + matrix->part;
    if (ts_real_is_single(view->dtype))
        for (int64_t j = 0; j < columns.count; j++)
            values[j] = matrix->sign * ((const float *)view->data)[first + j * stride];
    else
        for (int64_t j = 0; j < columns.count; j++)
            values[j] = matrix->sign * ((const double *)view->data)[first + j * stride];
}

/* An entry of x. Its sign is random, and its magnitude varies from 3/4 to 1, so that swapped
 * columns cannot cancel. */
static double probe_weight(int64_t column) {
    ts_random_pair draw = ts_random_draw(PROBE_SEED, column);
    return copysign(1 - draw.first / 4, draw.second - 0.5);
}

TS_VECTORISED static void project_segment(const matrix_part *matrix, int64_t row, ts_range columns,
                                          const double *x, double *sum, double *norm) {
    double values[SEGMENT], dot = 0, largest = 0, squares = 0;
    widen(matrix, row, columns, values);
#pragma omp simd reduction(+ : dot) reduction(max : largest)
    for (int64_t j = 0; j < columns.count; j++) {
        dot += values[j] * x[j];
        largest = fabs(values[j]) > largest ? fabs(values[j]) : largest;
    }
    *sum += dot;
    if (largest == 0)
        return;
#pragma omp simd reduction(+ : squares)
    for (int64_t j = 0; j < columns.count; j++)
        squares += (values[j] / largest) * (values[j] / largest);
    /* Below DBL_MIN the test's own products underflow, so the norm is at least DBL_MIN. */
    *norm = hypot(*norm, fmax(largest * sqrt(squares), DBL_MIN));
}

void ts_projection_add(ts_projection *onto, const ts_view *matrix, bool conjugates) {
    ts_range rows = matrix->box.range[0];
    int64_t end = ts_range_end(matrix->box.range[1]);
    for (ts_range columns = {matrix->box.range[1].start, 0};
         (columns.start += columns.count) < end;) {
        int64_t group = columns.start / onto->width;
        columns.count = ts_min(ts_min(end, (group + 1) * onto->width) - columns.start, SEGMENT);
        double x[SEGMENT];
        for (int64_t j = 0; j < columns.count; j++)
            x[j] = probe_weight(columns.start + j);
#pragma omp parallel for if (rows.count * columns.count > PARALLEL_ELEMENTS)
        for (int64_t row = rows.start; row < ts_range_end(rows); row++)
            for (int part = 0; part < onto->parts; part++) {
                matrix_part own = part_of(matrix, part, conjugates);
                project_segment(&own, row, columns, x, &onto->sums[place(onto, row, group, part)],
                                &onto->norms[place(onto, row, group, 0)]);
            }
    }
}

TS_VECTORISED static void apply_segment(ts_projection *onto, const matrix_part *a,
                                        const ts_projection *of_b, int64_t row, ts_range depth) {
    double values[SEGMENT];
    widen(a, row, depth, values);
    for (int64_t group = 0; group < onto->groups; group++)
        for (int part = 0; part < onto->parts; part++) {
            const double *y = &of_b->sums[place(of_b, depth.start, group, part)];
            const double *norms = &of_b->norms[place(of_b, depth.start, group, 0)];
            double dot = 0, scale = 0;
#pragma omp simd reduction(+ : dot, scale)
            for (int64_t l = 0; l < depth.count; l++) {
                dot += values[l] * y[l];
                scale += fabs(values[l]) * norms[l];
            }
            onto->sums[place(onto, row, group, a->part ^ part)] += a->part && part ? -dot : dot;
            onto->norms[place(onto, row, group, 0)] += part ? 0 : scale;
        }
}

void ts_projection_apply(ts_projection *onto, const ts_view *a, bool conjugates,
                         const ts_projection *of_b) {
    ts_range rows = a->box.range[0], columns = a->box.range[1];
    for (int64_t segment = 0; segment < ts_ceil_div(columns.count, SEGMENT); segment++) {
        ts_range depth = ts_range_piece(columns, SEGMENT, segment);
#pragma omp parallel for if (rows.count * depth.count > PARALLEL_ELEMENTS)
        for (int64_t row = rows.start; row < ts_range_end(rows); row++)
            for (int part = 0; part < onto->parts; part++) {
                matrix_part own = part_of(a, part, conjugates);
                apply_segment(onto, &own, of_b, row, depth);
            }
    }
}
