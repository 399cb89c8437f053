/* A stencil along one row, for core/each_real.h. `kind` and `conducts` are constants. */
#include "poisson/general/star.h"

/* What the first two axes give to every point of a row. */
typedef struct {
    int64_t start, around[4]; /* where the row and its four neighbours start */
    Real links[4], anchor, area, inflow;
    const Real *table; /* of the last axis */
} NAMED(row_frame);

TS_SHARED NAMED(row_frame) NAMED(frame_of)(const ts_lattice *lattice, int64_t plane, int64_t row) {
    const Real *const *tables =
        sizeof(Real) == 4 ? (const void *)lattice->single_tables : (const void *)lattice->tables;
    const int64_t at[] = {plane, row}, size[] = {lattice->planes, lattice->rows};
    const int64_t stride[] = {lattice->rows * lattice->pitch, lattice->pitch};
    NAMED(row_frame)
    frame = {.start = plane * stride[0] + row * stride[1], .area = 1, .table = tables[2]};
    for (int axis = 0; axis < 2; axis++) {
        const Real *entry = tables[axis] + at[axis];
        frame.around[2 * axis] = frame.start + (at[axis] ? -1 : size[axis] - 1) * stride[axis];
        frame.around[2 * axis + 1] =
            frame.start + (at[axis] + 1 < size[axis] ? 1 : 1 - size[axis]) * stride[axis];
        frame.links[2 * axis] = entry[TS_TABLE_BEFORE * size[axis]];
        frame.links[2 * axis + 1] = entry[TS_TABLE_AFTER * size[axis]];
        frame.anchor += entry[TS_TABLE_ANCHOR * size[axis]];
        frame.area *= entry[TS_TABLE_WIDTH * size[axis]];
        frame.inflow += entry[TS_TABLE_INFLOW * size[axis]];
    }
    return frame;
}

TS_SHARED Real NAMED(value_at)(const ts_stencil_job *job, ts_stencil_kind kind, bool conducts,
                               int64_t index) {
    Real value = ((const Real *)job->from)[index];
    if (!ts_stencil_has_second(kind))
        return ts_stencil_is_on_iterate(kind) ? value : (Real)job->scale * value;
    Real second = conducts ? (Real)((const double *)job->second)[index]
                           : (Real)((const float *)job->second)[index];
    return value + (Real)job->second_scale * second;
}

/* `loads` is the row's, or zeros. Returns the term. */
TS_SHARED Real NAMED(take_point)(const ts_stencil_job *job, ts_stencil_kind kind, bool conducts,
                                 const NAMED(row_frame) *frame, const double *loads, int64_t x,
                                 int64_t west, int64_t east) {
    int64_t own = frame->start + x, pitch = job->lattice.pitch;
    const Real *entry = frame->table + x;
    NAMED(ts_star)
    star = {.centre = NAMED(value_at)(job, kind, conducts, own),
            .links = {frame->links[0], frame->links[1], frame->links[2], frame->links[3],
                      entry[TS_TABLE_BEFORE * pitch], entry[TS_TABLE_AFTER * pitch]},
            .volume = frame->area * entry[TS_TABLE_WIDTH * pitch]};
    if (sizeof(Real) == 4) /* only such a grid can be a coarse one */
        star.anchor = frame->anchor + entry[TS_TABLE_ANCHOR * pitch];
    double around[TS_GRID_LINKS];
    TS_UNROLLED for (int link = 0; link < TS_GRID_LINKS; link++) {
        int64_t other =
            link < 4 ? frame->around[link] + x : frame->start + (link == 4 ? west : east);
        star.around[link] = NAMED(value_at)(job, kind, conducts, other);
        around[link] = conducts ? job->lattice.conductivity[other] : 1;
    }
    if (conducts)
        NAMED(ts_star_conduct)(&star, job->lattice.conductivity[own], around);
    if (ts_stencil_is_on_iterate(kind))
        star.given = (Real)loads[x] + (frame->inflow + entry[TS_TABLE_INFLOW * pitch]);
    else if (kind != TS_STENCIL_DIRECTION)
        star.given = ((const Real *)job->change)[own];
    NAMED(ts_outcome) outcome = NAMED(ts_star_apply)(&star, kind, (Real)job->weight);
    ((Real *)job->to)[own] = outcome.to;
    if (kind == TS_STENCIL_ADVANCE && conducts)
        ((double *)job->change)[own] = job->weight * outcome.term;
    else if (kind == TS_STENCIL_ADVANCE)
        ((float *)job->change)[own] = (float)(job->weight * outcome.term);
    return outcome.term;
}

TS_SHARED ts_magnitude NAMED(largest_of)(const Real *values, int64_t count) {
    Real largest = 0, sum = 0; /* which keeps a NaN */
#pragma omp simd reduction(max : largest) reduction(+ : sum)
    for (int64_t x = 0; x < count; x++) {
        Real size = values[x] < 0 ? -values[x] : values[x];
        largest = size > largest ? size : largest;
        sum += size;
    }
    return ts_magnitude_of(sum == sum ? largest : sum);
}

/* The vector loop takes the ends of the neighbouring rows for those of its own. That does no harm
 * at a wall, so only periodic rows need their ends again. */
TS_SHARED void NAMED(take_row)(const ts_stencil_job *given, ts_stencil_kind kind, bool conducts,
                               row_task *task) {
    const ts_stencil_job job = *given;
    const ts_lattice *lattice = &job.lattice;
    const NAMED(row_frame) frame = NAMED(frame_of)(lattice, task->plane, task->row);
    const double *loads = job.load ? job.load + frame.start : task->zeros;
    Real *terms = (Real *)task->terms + task->waiting;
    bool keeps_terms = ts_stencil_has_sum(kind) || ts_stencil_is_on_iterate(kind);
    int64_t pitch = lattice->pitch, last = lattice->columns - 1;
    int64_t first = frame.start == 0;
    int64_t end = pitch - (frame.start + pitch == lattice->planes * lattice->rows * pitch);
#pragma GCC ivdep
    for (int64_t x = first; x < end; x++) {
        Real term = NAMED(take_point)(&job, kind, conducts, &frame, loads, x, x - 1, x + 1);
        if (keeps_terms)
            terms[x] = term;
    }
    bool wraps = frame.table[TS_TABLE_BEFORE * pitch] > 0;
    const int64_t ends[] = {first || wraps ? 0 : -1, wraps ? last : -1,
                            end < pitch && !(wraps && end == last) ? end : -1};
#pragma GCC unroll 1
    for (int e = 0; e < TS_LENGTH(ends); e++) {
        int64_t x = ends[e];
        if (x >= 0)
            terms[x] = NAMED(take_point)(&job, kind, conducts, &frame, loads, x, x ? x - 1 : last,
                                         x < last ? x + 1 : 0);
    }
    ts_multigrid_measure *measure = &task->measure;
    if (ts_stencil_measures(kind))
        measure->largest =
            ts_max(measure->largest, NAMED(largest_of)((Real *)job.to + frame.start, pitch));
    if (ts_stencil_is_on_iterate(kind))
        measure->residual = ts_max(measure->residual, NAMED(largest_of)(terms, pitch));
}

/* In the order in which a warp of the GPU adds them. */
TS_SHARED double NAMED(sum_of_group)(const Real *terms) {
    Real sums[TS_PACKETS_IN_GROUP];
    for (int p = 0; p < TS_PACKETS_IN_GROUP; p++)
        sums[p] = (terms[4 * p] + terms[4 * p + 1]) + (terms[4 * p + 2] + terms[4 * p + 3]);
    TS_UNROLLED for (int half = TS_PACKETS_IN_GROUP / 2; half > 0;
                     half /= 2) for (int p = 0; p < half; p++) sums[p] += sums[p + half];
    return sums[0];
}

/* The rows start on a group, and end on one or with their plane. */
TS_SHARED void NAMED(take_rows)(const ts_stencil_job *job, ts_stencil_kind kind, bool conducts,
                                ts_range rows, row_task *task) {
    int64_t pitch = job->lattice.pitch;
    int64_t group =
        task->plane * ts_lattice_groups(&job->lattice) + rows.start * pitch / TS_POINTS_IN_GROUP;
    Real *terms = task->terms;
    task->waiting = 0;
    for (task->row = rows.start; task->row < ts_range_end(rows); task->row++) {
        NAMED(take_row)(job, kind, conducts, task);
        if (!ts_stencil_has_sum(kind))
            continue;
        int64_t count = task->waiting + pitch, done = 0;
        while (task->row + 1 == ts_range_end(rows) && count % TS_POINTS_IN_GROUP)
            terms[count++] = 0;
        for (; done + TS_POINTS_IN_GROUP <= count; done += TS_POINTS_IN_GROUP)
            job->sums[group++] = NAMED(sum_of_group)(terms + done);
        task->waiting = count - done;
        memmove(terms, terms + done, task->waiting * sizeof *terms);
    }
}
