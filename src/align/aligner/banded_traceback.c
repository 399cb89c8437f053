/* Traces a long pair back through the slabs of its band; see banded.h.
 *
 * Once the cell is known at which the path leaves a slab, few cells of the line above can lead
 * there, so the slab's own band is only as wide as its own differences make it. That cell is known
 * only after the slabs below are traced. So it is guessed for each, and a batch of slabs is traced
 * at once. A slab with a wrong guess is traced again. */
#include <stdlib.h>
#include <string.h>

#include "align/aligner/banded.h"
#include "align/aligner/speculation.h"
#include "runtime/halt.h"

enum { MOST_SLABS_ON_GPU = 512 };

/* Slabs that are traced together, from the lowest up. */
typedef struct {
    int32_t count, tasks;
    int64_t text_bytes, work_bytes;
    ts_alignment_pair *pairs;
    ts_traced_tile *tiles;
    char *text;
} slabs;

static int most_slabs(const ts_banded *self) {
    const ts_device *device = self->aligner->engine->device;
    return device->backend->is_host ? device->threads : MOST_SLABS_ON_GPU;
}

static int64_t in_units(int64_t bytes) {
    return ts_round_up(bytes, TS_ALIGNMENT_UNIT);
}

static int64_t list_bytes(int64_t count) {
    return in_units(count * (int64_t)(sizeof(ts_alignment_pair) + sizeof(ts_traced_tile)));
}

int64_t ts_banded_slab_bytes(const ts_banded *self, int64_t diagonals) {
    const ts_alignment_kernels *kernels = self->aligner->kernels;
    int64_t columns = ts_band_width(diagonals, self->spacing, self->matrix.columns);
    int64_t one = list_bytes(1) + in_units(ts_traceback_bytes(self->spacing, columns)) +
                  kernels->pair_needs(self->spacing, columns, diagonals, true).bytes;
    const ts_device *device = self->aligner->engine->device;
    return ts_max(one + TS_ALIGNMENT_UNIT,
                  kernels->useful_trace_bytes * (device->backend->is_host ? device->threads : 1));
}

/* Gives the band of the best paths to `last` from the line above it, which is empty if there are
 * none, and a guess at the cell of that line which they pass. Before the path's cell the line's
 * values rise by about the gain, and after it they are level. */
static ts_range find_band(const ts_banded *self, ts_scored_cell last, ts_scored_cell *guess) {
    const ts_band_matrix *matrix = &self->matrix;
    int64_t row = (last.row - 1) / self->spacing * self->spacing, highest = INT64_MIN;
    ts_range swept = self->bands[row / self->stage_rows], band = {0, 0};
    ts_range columns = ts_banded_read_line(self, row);
    *guess = (ts_scored_cell){0};
    for (int64_t column = columns.start; column < ts_range_end(columns); column++) {
        ts_scored_cell cell = ts_banded_cell(self, row, column, false);
        if (ts_band_admit_paths(&band, matrix->gain, cell, last) &&
            2 * cell.value - matrix->gain * column > highest) {
            highest = 2 * cell.value - matrix->gain * column;
            *guess = cell;
        }
    }
    bool may_have_free_gap =
        matrix->scoring->free_ends &&
        (row + swept.start <= 0 || last.row == matrix->rows || last.column == matrix->columns);
    return may_have_free_gap ? swept : ts_range_overlap(band, swept);
}

/* Says whether the slab fits. */
static bool add_slab(const ts_banded *self, slabs *group, ts_traceback from, ts_range band) {
    ts_range rows = ts_range_between((from.row - 1) / self->spacing * self->spacing, from.row);
    ts_alignment_tile tile = ts_banded_tile(self, rows, band, from.column);
    ts_pair_needs needs =
        self->aligner->kernels->pair_needs(rows.count, tile.columns.count, band.count, true);
    int64_t text_end =
        group->text_bytes + in_units(ts_traceback_bytes(rows.count, tile.columns.count));
    if (list_bytes(group->count + 1) + text_end + group->work_bytes + needs.bytes +
                TS_ALIGNMENT_UNIT >
            self->work_bytes ||
        text_end > INT32_MAX)
        return false;
    group->pairs[group->count] = (ts_alignment_pair){.rows = (int32_t)rows.count,
                                                     .columns = (int32_t)tile.columns.count,
                                                     .first_task = group->tasks,
                                                     .text_end = (int32_t)text_end,
                                                     .work = group->work_bytes};
    group->tiles[group->count++] = (ts_traced_tile){tile, from};
    group->tasks += (int32_t)needs.tasks;
    group->text_bytes = text_end;
    group->work_bytes += needs.bytes;
    return true;
}

/* Chooses up to `most` slabs, of which the first goes on from the true traceback. */
static void choose_slabs(const ts_banded *self, slabs *group, const ts_traceback *traceback,
                         int64_t last_value, int most) {
    *group = (slabs){.pairs = group->pairs, .tiles = group->tiles, .text = group->text};
    ts_scored_cell last = {traceback->row, traceback->column, last_value};
    if (last.row < self->matrix.rows) {
        ts_banded_read_line(self, last.row);
        last = ts_banded_cell(self, last.row, last.column, traceback->operation == 'I');
    }
    for (int32_t operation = traceback->operation;
         group->count < most && last.row > 0 && last.column > 0; operation = 0) {
        ts_traceback from = {last.row, last.column, .operation = operation};
        ts_range band = find_band(self, last, &last);
        if (!ts_range_has(ts_range_widen(band, -1), from.column - from.row) ||
            !add_slab(self, group, from, band))
            return;
    }
}

static void trace_slabs(const ts_banded *self, slabs *group) {
    ts_aligner *aligner = self->aligner;
    int64_t pair_bytes = group->count * (int64_t)sizeof *group->pairs;
    int64_t tile_bytes = group->count * (int64_t)sizeof *group->tiles;
    char *text = self->work + list_bytes(group->count);
    ts_alignment_batch batch = {.scoring = self->matrix.scoring,
                                .pairs = (ts_alignment_pair *)self->work,
                                .count = group->count,
                                .tasks = group->tasks,
                                .text = text,
                                .work = text + group->text_bytes,
                                .work_bytes = group->work_bytes + TS_ALIGNMENT_UNIT,
                                .tiles = (ts_traced_tile *)(self->work + pair_bytes)};
    ts_aligner_upload(aligner, self->work, group->pairs, pair_bytes);
    ts_aligner_upload(aligner, batch.tiles, group->tiles, tile_bytes);
    aligner->kernels->align_batch(aligner->engine->device->compute, &batch);
    ts_aligner_download(aligner, group->tiles, batch.tiles, tile_bytes);
    group->text = ts_realloc(group->text, group->text_bytes, 1);
    ts_aligner_download(aligner, group->text, text, group->text_bytes);
    ts_aligner_advance(aligner, 0);
}

static void follow(const slabs *group, int slab, ts_traceback *traceback, char *text_end) {
    ts_traceback_replay(group->text + group->pairs[slab].text_end, &(ts_traceback){0},
                        &group->tiles[slab].traceback, traceback, text_end);
}

/* Continues the traceback through up to `most` slabs. Says whether they fit. */
static bool continue_through(const ts_banded *self, int most, int64_t last_value,
                             ts_traceback *traceback, char *text_end) {
    slabs both[2] = {0}, *group = &both[0], *again = &both[1];
    for (int g = 0; g < 2; g++) {
        both[g].pairs = ts_calloc(g ? 1 : most, sizeof *group->pairs);
        both[g].tiles = ts_calloc(g ? 1 : most, sizeof *group->tiles);
    }
    choose_slabs(self, group, traceback, last_value, most);
    bool fits = group->count > 0;
    if (fits)
        trace_slabs(self, group);
    for (int slab = 0; fits && slab < group->count && traceback->column > 0; slab++) {
        const ts_alignment_tile *tile = &group->tiles[slab].tile;
        /* Only a gap that is open makes the next step differ from a first one. */
        if (slab == 0 ||
            (traceback->column == ts_range_end(tile->columns) && traceback->operation != 'I')) {
            follow(group, slab, traceback, text_end);
            continue;
        }
        choose_slabs(self, again, traceback, last_value, 1);
        fits = again->count > 0;
        if (fits) {
            trace_slabs(self, again);
            follow(again, 0, traceback, text_end);
        }
    }
    for (int g = 0; g < 2; g++) {
        free(both[g].pairs);
        free(both[g].tiles);
        free(both[g].text);
    }
    return fits;
}

bool ts_banded_trace(const ts_banded *self, ts_job *job) {
    const ts_band_matrix *matrix = &self->matrix;
    int64_t last_value = ts_band_last_cell(matrix, job->result.score).value;
    int64_t room = ts_traceback_bytes(matrix->rows, matrix->columns);
    char *text = ts_calloc(room, 1);
    ts_traceback traceback = {.row = matrix->rows, .column = matrix->columns};
    while (traceback.row > 0 && traceback.column > 0)
        if (ts_halted() ||
            !continue_through(self, most_slabs(self), last_value, &traceback, text + room)) {
            free(text);
            return false;
        }
    ts_job_take_cigar(job, &traceback, text, room);
    return true;
}
