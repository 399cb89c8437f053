#include "align/aligner/banded.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/halt.h"

enum {
    STAGES = 16,
    GRAIN = 4 * TS_TILE_GRAIN, /* a GPU's tallest strips */
    LEAST_SPACING = 2048,
    MOST_SPACING = 32768,
    PAYING_SHARE = 3 /* a band pays if it has no more than a third of the cells */
};

static ts_range band_of_row(const ts_banded *self, int64_t row) {
    return self->bands[ts_max(row - 1, 0) / self->stage_rows];
}

/* Without a traceback, two lines take turns. */
static char *line_at(const ts_banded *self, int64_t row) {
    int64_t line = row / self->spacing - 1;
    return self->lines + ts_edge_bytes((self->traces ? line : line % 2) * self->pitch, false);
}

/* Where a line has the cell of that column. */
static int64_t place_in_line(const ts_banded *self, int64_t row, int64_t column) {
    return column - row - band_of_row(self, row).start;
}

ts_alignment_tile ts_banded_tile(const ts_banded *self, ts_range rows, ts_range band,
                                 int64_t last_column) {
    ts_range columns = ts_band_columns(band, rows, last_column);
    ts_alignment_tile tile = {.scoring = self->matrix.scoring,
                              .query_length = self->matrix.rows,
                              .target_length = self->matrix.columns,
                              .rows = rows,
                              .columns = columns,
                              .query = (const uint8_t *)self->query + rows.start,
                              .target = (const uint8_t *)self->target + columns.start,
                              .work = self->work,
                              .band = {band.start + rows.start - columns.start, band.count}};
    if (rows.start == 0)
        return tile;
    const char *top = line_at(self, rows.start) +
                      ts_edge_bytes(place_in_line(self, rows.start, columns.start + 1), false);
    tile.top = top;
    tile.corner = columns.start ? top - ts_edge_bytes(1, false) : NULL;
    return tile;
}

ts_range ts_banded_read_line(const ts_banded *self, int64_t row) {
    if (row == 0)
        return (ts_range){0, 1};
    ts_range band = band_of_row(self, row);
    ts_aligner_download(self->aligner, self->cells, line_at(self, row),
                        ts_edge_bytes(band.count, false));
    return ts_range_overlap((ts_range){row + band.start, band.count},
                            (ts_range){0, self->matrix.columns + 1});
}

ts_scored_cell ts_banded_cell(const ts_banded *self, int64_t row, int64_t column, bool is_gap) {
    return (ts_scored_cell){row, column,
                            column ? self->cells[2 * place_in_line(self, row, column) + is_gap]
                                   : ts_border_best(self->matrix.scoring, row)};
}

/* ---- The plan */

/* Close lines take memory and time to read, and tall slabs take more of both to trace. */
static int64_t choose_spacing(const ts_banded *self, int64_t diagonals) {
    int64_t rows = self->matrix.rows, budget = self->aligner->work_budget;
    if (!self->traces)
        return ts_round_up(ts_ceil_div(rows, STAGES), GRAIN);
    int64_t spacing = ts_min(ts_max(diagonals / 2, LEAST_SPACING), MOST_SPACING);
    while (spacing > GRAIN && spacing * (spacing * diagonals / rows + GRAIN) > budget / 2)
        spacing /= 2;
    return ts_round_up(spacing, GRAIN);
}

/* Takes the memory for a sweep and uploads the sequences, if the budget allows. */
static bool prepare(ts_banded *self, const ts_job *job, ts_range band) {
    ts_aligner *aligner = self->aligner;
    int64_t rows = self->matrix.rows, columns = self->matrix.columns;
    self->pitch = band.count;
    self->spacing = choose_spacing(self, band.count);
    self->stage_rows = ts_round_up(ts_ceil_div(rows, STAGES), self->spacing);
    int64_t lines = self->traces ? (rows - 1) / self->spacing : 2;
    int64_t sizes[] = {rows, columns, sizeof(ts_pair_result),
                       ts_edge_bytes(lines * band.count, false)};
    int64_t offsets[TS_LENGTH(sizes) + 1] = {0};
    for (int part = 0; part < TS_LENGTH(sizes); part++)
        offsets[part + 1] = offsets[part] + ts_round_up(sizes[part], TS_ALIGNMENT_UNIT);
    int64_t fixed = offsets[TS_LENGTH(sizes)];
    int64_t least = aligner->kernels->tile_bytes(
        self->stage_rows, ts_band_width(band.count, self->stage_rows, columns), false, false);
    int64_t wanted = self->traces ? ts_max(least, ts_banded_slab_bytes(self, band.count)) : least;
    self->work_bytes = ts_min(wanted, aligner->work_budget - fixed);
    if (self->work_bytes < least || !ts_aligner_reserve(aligner, fixed + self->work_bytes))
        return false;
    char **parts[] = {&self->query, &self->target, &self->result, &self->lines, &self->work};
    for (int part = 0; part < TS_LENGTH(parts); part++)
        *parts[part] = aligner->work + offsets[part];
    self->cells = ts_realloc(self->cells, band.count, 2 * sizeof *self->cells);
    ts_aligner_upload_span(aligner, self->query, job->query);
    ts_aligner_upload_span(aligner, self->target, job->target);
    return true;
}

/* ---- The sweep */

static double cost_of(const ts_banded *self, ts_range band) {
    double cells = ts_band_cells(&self->matrix, band, self->aligner->kernels->band_overhead);
    return band.count ? cells : cells / (double)ts_max(self->aligner->role.ranks, 1);
}

static bool pays(const ts_banded *self, ts_range band) {
    return band.count > 0 && ts_band_cells(&self->matrix, band, 0) * PAYING_SHARE *
                                     (double)ts_max(self->aligner->role.ranks, 1) <=
                                 ts_band_cells(&self->matrix, (ts_range){0, 0}, 0);
}

/* The band of the paths from a line that can still score `least`; empty if there is none. */
static ts_range narrow(const ts_banded *self, int64_t row, double least) {
    const ts_band_matrix *matrix = &self->matrix;
    ts_scored_cell end = ts_band_last_cell(matrix, least);
    ts_range columns = ts_banded_read_line(self, row), band = {0, 0};
    for (int64_t column = columns.start; column < ts_range_end(columns); column++)
        ts_band_admit_paths(&band, matrix->gain, ts_banded_cell(self, row, column, false), end);
    return ts_range_overlap(band, band_of_row(self, row));
}

/* Whether a band would pay if the pair went on as it has down to a line. */
static bool is_promising(const ts_banded *self, int64_t row) {
    const ts_scoring *scoring = self->matrix.scoring;
    ts_range columns = ts_banded_read_line(self, row);
    int64_t best = INT64_MIN;
    for (int64_t column = columns.start; column < ts_range_end(columns); column++)
        best = ts_max(best, ts_banded_cell(self, row, column, false).value -
                                scoring->extend * (row + column));
    double times = (double)ts_min(self->matrix.rows, self->matrix.columns) / (double)row;
    return pays(self,
                ts_band_proven(&self->matrix, rint(ts_final_score(scoring, best, 0) * times)));
}

static void sweep_stage(ts_banded *self, ts_range rows, ts_range band, ts_pair_result *result) {
    ts_aligner *aligner = self->aligner;
    ts_alignment_tile tile = ts_banded_tile(self, rows, band, self->matrix.columns);
    bool is_last = ts_range_end(rows) == self->matrix.rows, is_local = tile.scoring->is_local;
    ts_tile_edges edges = {.bottom = is_last ? NULL : line_at(self, ts_range_end(rows)),
                           .result = is_last || is_local ? (ts_pair_result *)self->result : NULL,
                           .spacing = self->spacing,
                           .row_pitch = self->pitch,
                           .row_lines = line_at(self, rows.start + self->spacing),
                           .halt = ts_halt_flag()};
    aligner->kernels->sweep(aligner->engine->device->compute, &tile, &edges);
    ts_pair_result own;
    ts_aligner_download(aligner, &own, self->result, sizeof own);
    if (is_local ? ts_peak_outranks(own, *result) : is_last)
        *result = own;
    aligner->cells_computed += (double)rows.count * (double)ts_min(band.count, tile.columns.count);
    ts_aligner_advance(aligner, 0);
}

/* Says whether it came to a result. It gives up before it costs more than `allowance`, unless the
 * pair is promising. */
static bool sweep(ts_banded *self, ts_job *job, ts_range band, double allowance) {
    if (!prepare(self, job, band))
        return false;
    ts_range all = {0, self->matrix.rows};
    bool narrows = !ts_starts_freely(self->matrix.scoring) && !isinf(job->least);
    job->result = (ts_pair_result){.score = -INFINITY};
    for (int64_t stage = 0; band.count > 0 && !ts_halted(); stage++) {
        ts_range rows = ts_range_piece(all, self->stage_rows, stage);
        self->bands[stage] = band;
        sweep_stage(self, rows, band, &job->result);
        double cost = cost_of(self, band) * (double)rows.count / (double)all.count;
        allowance -= cost;
        if (ts_range_end(rows) == all.count || ts_halted())
            break;
        if (allowance < cost && !is_promising(self, ts_range_end(rows)))
            return false;
        if (narrows)
            band = narrow(self, ts_range_end(rows), job->least);
    }
    return !ts_halted();
}

/* After a sweep that is exact. */
static void complete(const ts_banded *self, ts_job *job) {
    job->is_done = !self->traces || (isfinite(job->result.score) && ts_banded_trace(self, job));
}

static void try_bands(ts_banded *self, ts_job *job) {
    const ts_band_matrix *matrix = &self->matrix;
    /* Diagonals cost little while they are few beside the overhead, and the stages' ramps few
     * beside the rows. */
    int64_t first = ts_min(self->aligner->kernels->band_overhead / 8, matrix->rows / (8 * STAGES));
    first = ts_max(first, TS_LEAST_MARGIN);
    double spent = 0;
    ts_range proven = ts_band_proven(matrix, job->least);
    while (first > TS_LEAST_MARGIN && !pays(self, ts_band_trial(matrix, first)))
        first /= 2;
    for (int64_t margin = first;; margin *= TS_TRIAL_GROWTH) {
        ts_range trial = ts_band_trial(matrix, margin);
        /* Once a band is sure to pay, wider trials risk only a part of that gain. */
        double cost = cost_of(self, trial), least = job->least;
        double all = cost_of(self, proven) /
                     (pays(self, proven) && spent > 0 ? PAYING_SHARE : TS_TRIAL_SHARE);
        /* With nothing proven, the first may cost more in the end, but not before it can give up.
         */
        bool may_give_up = margin == first && proven.count == 0;
        if (!pays(self, trial) || ts_band_holds(trial, proven) ||
            (may_give_up ? cost / STAGES : spent + cost) > all ||
            !sweep(self, job, trial, may_give_up ? all / 4 : INFINITY))
            return;
        spent += cost;
        job->least = fmax(least, job->result.score);
        proven = ts_band_proven(matrix, job->least);
        if (ts_band_holds(trial, proven)) {
            complete(self, job);
            return;
        }
        if (job->result.score == least) /* the trial before had the best path, it seems */
            return;
    }
}

static void align_in_proven_band(ts_banded *self, ts_job *job) {
    ts_range band = ts_band_proven(&self->matrix, job->least);
    if (pays(self, band) && sweep(self, job, band, INFINITY))
        complete(self, job);
}

static void run(ts_aligner *aligner, ts_job *job, const ts_stage *stage,
                void (*work)(ts_banded *self, ts_job *job)) {
    ts_range bands[STAGES];
    ts_banded self = {aligner, ts_job_matrix(aligner, job, stage), stage->traces, .bands = bands};
    if (!job->is_done &&
        ts_score_span(aligner->limits, self.matrix.rows, self.matrix.columns) <= TS_SPAN_32)
        work(&self, job);
    free(self.cells);
}

void ts_banded_try(ts_aligner *self, ts_job *job, const ts_stage *stage) {
    if (job->needs_trials)
        run(self, job, stage, try_bands);
    job->needs_trials = false;
}

void ts_banded_align(ts_aligner *self, ts_job *job, const ts_stage *stage) {
    run(self, job, stage, align_in_proven_band);
}
