/* Reads the operands, slab by slab, and scales the matrix. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/text.h"
#include "linalg/solve/solver.h"
#include "runtime/comm.h"

static bool is_finite(const ts_vector_summary *summary) {
    return isfinite(ts_real_from_bits(summary->largest));
}

/* `row` is the first that is not finite on this rank, or INT64_MAX. */
static ts_status require_finite(ts_solver *self, ts_source *source, int64_t row) {
    int64_t first = ts_comm_least(row),
            columns = source->shape.axes == 2 ? source->shape.size[1] : 1;
    ts_status status = ts_run_judge_operands(self->run);
    if (status || first == INT64_MAX)
        return status;
    for (int64_t column = 0; row == first && !status && column < columns; column++) {
        ts_box box = ts_solver_box(&source->shape, (ts_range){row, 1}, (ts_range){column, 1});
        ts_c128 value;
        ts_loader_read(&self->engine->loader, source, &box, TS_C128, &value);
        if (!isfinite(value.real) || !isfinite(value.imag))
            status = ts_fail(TS_BAD_INPUT,
                             "%s has %s at row %" PRId64 ", column %" PRId64
                             " (from 0); every entry must be finite",
                             source->text,
                             ts_text_real(isfinite(value.real) ? value.imag : value.real).text, row,
                             column);
    }
    return ts_comm_agree(status);
}

ts_status ts_solver_survey_sides(ts_solver *self) {
    const ts_solve_plan *plan = &self->plan;
    ts_range band = ts_solve_band(plan, ts_comm_rank()), sides = {0, plan->problem.sides};
    int64_t bad = INT64_MAX;
    for (int64_t slab = 0; slab * plan->slab < band.count; slab++) {
        ts_range rows = ts_range_piece(band, plan->slab, slab);
        for (int64_t chunk = 0; chunk * plan->chunk < sides.count; chunk++) {
            ts_dense read = ts_solver_read(self, self->b, rows,
                                           ts_range_piece(sides, plan->chunk, chunk), self->small);
            const ts_vector_summary *found =
                ts_solver_survey(self, (ts_dense_survey){.matrix = read});
            for (int64_t row = 0; row < rows.count; row++)
                bad = is_finite(&found[row]) ? bad : ts_min(bad, rows.start + row);
        }
    }
    return require_finite(self, self->b, bad);
}

static void transpose_into(const void *context, ts_queue *queue, const ts_view *to,
                           const ts_view *from) {
    (void)queue;
    ts_solver_copy(context, *to, *from);
}

/* In each round, every rank gets the ranks' slabs of one of its blocks. */
static void distribute(ts_solver *self, const ts_dense *read, ts_range rows) {
    const ts_solve_plan *plan = &self->plan;
    ts_box box = ts_box_matrix(rows, (ts_range){0, plan->problem.columns});
    ts_view slab = ts_view_dense(read->data, read->dtype, &box);
    self->mover.put = transpose_into;
    self->mover.context = self;
    for (int64_t round = 0; round < plan->most_blocks; round++) {
        int64_t block = round * plan->problem.ranks + ts_comm_rank();
        ts_dense own = ts_solver_block(self, block);
        ts_view to = ts_dense_view(&own, 0, ts_solve_block(plan, block).start);
        ts_mover_move(&self->mover, &to, &slab);
    }
}

/* Leaves each row's largest magnitude and its diagonal element in place of the scales. */
ts_status ts_solver_load(ts_solver *self) {
    const ts_solve_plan *plan = &self->plan;
    ts_range band = ts_solve_band(plan, ts_comm_rank()), columns = {0, plan->problem.columns};
    bool is_square = plan->problem.rows == columns.count, is_positive = true;
    ts_vector_summary all = {0};
    int64_t bad = INT64_MAX;
    self->norm = 0;
    for (int64_t slab = 0; slab * plan->slab < ts_solve_band(plan, 0).count; slab++) {
        ts_range rows = ts_range_piece(band, plan->slab, slab);
        ts_phase before = ts_clock_enter(TS_PHASE_READ);
        ts_dense read = ts_solver_read(self, self->a, rows, columns, self->buffers[1]);
        ts_clock_enter(before);
        const ts_vector_summary *found =
            ts_solver_survey(self, (ts_dense_survey){read, .finds_digests = true, rows.start});
        for (int64_t row = rows.start; row < ts_range_end(rows); row++, found++) {
            bad = is_finite(found) ? bad : ts_min(bad, row);
            is_positive &= found->diagonal > 0;
            self->norm = fmax(self->norm, found->sum);
            self->host_scales[0][row] = ts_real_from_bits(found->largest);
            if (is_square)
                self->host_scales[1][row] = found->diagonal;
            ts_summary_merge(&all, found);
        }
        distribute(self, &read, rows);
    }
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, &self->norm, 1);
    for (int index = 0; is_square && index < 2; index++)
        ts_comm_share(self->host_scales[index], sizeof(double), band);
    self->digest = ts_comm_total_digest(all.digest);
    self->is_hermitian = is_square && self->digest == ts_comm_total_digest(all.mirror_digest);
    self->has_positive_diagonal = !ts_comm_any(!is_positive);
    return require_finite(self, self->a, bad);
}

/* The power of two that brings a positive size to between 1 and 2, as far as f64 can. */
static double scale_for(double size) {
    return size > 0 ? ts_power_of_two((int)ts_min(ts_max(-ilogb(size), -1022), 1022)) : 1;
}

static void upload_scales(const ts_solver *self, int index, ts_range range) {
    ts_solver_transfer(self, self->scales[index] + range.start,
                       self->host_scales[index] + range.start,
                       range.count * (int64_t)sizeof(double));
}

/* Powers of two round nothing. Cholesky must stay symmetric, and the rows of a least-squares
 * problem must keep their weights. */
void ts_solver_equilibrate(ts_solver *self) {
    const ts_solve_plan *plan = &self->plan;
    const ts_solve_problem *problem = &plan->problem;
    double *rows = self->host_scales[0], *columns = self->host_scales[1];
    bool is_symmetric = self->method == TS_SOLVE_CHOLESKY;
    for (int64_t row = 0; row < problem->rows; row++)
        rows[row] = is_symmetric                        ? scale_for(sqrt(fmax(columns[row], 0)))
                    : problem->rows == problem->columns ? scale_for(rows[row])
                                                        : 1;
    upload_scales(self, 0, (ts_range){0, problem->rows});
    memset(columns, 0, problem->columns * sizeof *columns);
    self->scaled_norm = 0;
    for (int64_t block = ts_comm_rank(); block < plan->blocks; block += problem->ranks) {
        ts_range range = ts_solve_block(plan, block);
        ts_dense own = ts_solver_block(self, block);
        const ts_vector_summary *found =
            ts_solver_survey(self, (ts_dense_survey){own, .scales = self->scales[0]});
        for (int64_t column = range.start; column < ts_range_end(range); column++, found++) {
            columns[column] =
                is_symmetric ? rows[column] : scale_for(ts_real_from_bits(found->largest));
            self->scaled_norm = fmax(self->scaled_norm, found->sum * columns[column]);
        }
        upload_scales(self, 1, range);
        self->kernels->change(&self->work,
                              &(ts_dense_change){TS_SCALE, own, .row_scales = self->scales[0],
                                                 .column_scales = self->scales[1] + range.start});
    }
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, &self->scaled_norm, 1);
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, columns, problem->columns);
    upload_scales(self, 1, (ts_range){0, problem->columns});
}
