/* Aligns one pair in tiles, on one rank or down all of them. See wavefront_plan.h. */
#include <stdlib.h>
#include <string.h>

#include "comm/comm.h"
#include "dist/aligner/aligner.h"
#include "dist/aligner/guess.h"
#include "dist/partition.h"

/* A guess ends after so many times the columns that a band has of a straight path. */
enum { LONGEST_GUESS = 4 };

typedef struct {
    ts_aligner *aligner;
    ts_wavefront_task task;
    ts_wavefront_plan plan;
    int place; /* in the team */
    int last;  /* the last place that has rows */
    ts_alignment_tile band;
    ts_trail trail;
    char *text_end;
    ts_guess guess;
    bool is_guessing;
    int64_t leftmost; /* the column at which a walk stops */
    int64_t spared;   /* rows that the true walk took from the guess */
} wavefront;

ts_wavefront_task ts_wavefront_task_of(const ts_aligner *self, ts_pair_index pair, bool is_joint,
                                       bool traces) {
    int64_t rows = ts_pair_rows(&self->problem, pair);
    int64_t columns = ts_pair_columns(&self->problem, pair);
    return (ts_wavefront_task){rows, columns, is_joint ? ts_comm_size() : 1,
                               ts_score_span(self->limits, rows, columns) > TS_SPAN_32, traces};
}

static char *at(const wavefront *self, int64_t offset, int64_t cells) {
    return self->aligner->work + offset + ts_edge_bytes(cells, self->task.is_wide);
}

/* Copies between the device and ordinary memory, after the compute queue's work. */
static void ferry(const wavefront *self, char *to, const char *from, int64_t bytes, bool is_up) {
    ts_engine *engine = self->aligner->engine;
    char *staging = self->aligner->ferry;
    int64_t most = self->aligner->ferry_bytes;
    for (int64_t done = 0; done < bytes; done += most) {
        int64_t piece = ts_min(bytes - done, most);
        if (is_up)
            memcpy(staging, from + done, piece);
        ts_device_copy(&engine->device, engine->device.compute, is_up ? to + done : staging,
                       is_up ? staging : from + done, piece);
        ts_engine_await(engine, engine->device.compute, TS_PHASE_COMPUTE);
        if (!is_up)
            memcpy(to + done, staging, piece);
    }
}

/* The lines of a tile at a level, from a column on that is one of them. */
static ts_tile_edges lines_of(const wavefront *self, const ts_alignment_tile *tile, int level,
                              int64_t column) {
    const ts_line_level *lines = &self->plan.level[level];
    return (ts_tile_edges){
        .spacing = lines->spacing,
        .row_pitch = tile->columns.count,
        .row_lines = at(self, lines->row_lines, column),
        .column_lines = at(self, lines->column_lines, column / lines->spacing * tile->rows.count)};
}

/* Part of a tile, given the whole row and column before that part, or NULL for the border. */
static ts_alignment_tile part_of(const wavefront *self, const ts_alignment_tile *tile,
                                 ts_range rows, ts_range columns, const char *row,
                                 const char *column) {
    int64_t cell = ts_edge_bytes(1, self->task.is_wide);
    ts_alignment_tile part = *tile;
    part.rows = (ts_range){tile->rows.start + rows.start, rows.count};
    part.columns = (ts_range){tile->columns.start + columns.start, columns.count};
    part.query += rows.start;
    part.target += columns.start;
    part.top = row ? row + columns.start * cell : NULL;
    part.left = column ? column + rows.start * cell : NULL;
    part.corner = !row || !column ? NULL
                  : columns.start ? row + (columns.start - 1) * cell
                  : rows.start    ? column + (rows.start - 1) * cell
                                  : tile->corner;
    return part;
}

static void sweep_chunk(const wavefront *self, int64_t index, ts_range columns, void *bottom) {
    const ts_alignment_tile *band = &self->band;
    const ts_wavefront_plan *plan = &self->plan;
    bool ends = ts_range_end(columns) == band->columns.count;
    ts_tile_edges edges = {.right = ends ? NULL : at(self, plan->sides[index % 2], 0)};
    const char *left = at(self, plan->sides[(index + 1) % 2], 0);
    if (plan->levels) {
        edges = lines_of(self, band, 0, columns.start);
        left = (char *)edges.column_lines -
               (index ? ts_edge_bytes(band->rows.count, band->is_wide) : 0);
    }
    edges.bottom = bottom;
    edges.score = ends && self->place == self->last ? (double *)at(self, plan->figures, 0) : NULL;
    ts_alignment_tile tile = part_of(self, band, (ts_range){0, band->rows.count}, columns,
                                     band->top, index ? left : NULL);
    self->aligner->kernels->sweep(self->aligner->engine->device.compute, &tile, &edges);
}

static bool guesses(const wavefront *self) {
    return self->plan.levels > 0 && self->place < self->last;
}

/* Waits for a chunk's last row. Neighbours score nearly alike, so it looks at a few cells only. */
static void seek_peak(wavefront *self, ts_range columns, const char *row) {
    const ts_aligner *aligner = self->aligner;
    const ts_device *device = &aligner->engine->device;
    int64_t cell = ts_edge_bytes(1, self->task.is_wide);
    int64_t stride =
        ts_max(TS_TILE_GRAIN / 4, ts_ceil_div(columns.count, aligner->ferry_bytes / cell));
    int64_t count = ts_ceil_div(columns.count, stride);
    device->backend->copy(device->compute,
                          &(ts_copy){aligner->ferry, row, cell, count, cell, stride * cell});
    ts_engine_await(aligner->engine, device->compute, TS_PHASE_COMPUTE);
    for (int64_t k = 0; k < count; k++)
        ts_guess_consider(&self->guess, &self->band, columns.start + k * stride + 1,
                          aligner->ferry + k * cell);
}

/* A chunk's last row travels while the next is swept, so there is room for two. */
static void sweep_band(wavefront *self) {
    ts_aligner *aligner = self->aligner;
    const ts_wavefront_plan *plan = &self->plan;
    ts_range whole = self->band.columns;
    ts_channel *from = NULL, *to = NULL;
    if (self->place > 0)
        from = aligner->links.channels[TS_CHANNEL_RECEIVE][self->place - 1];
    if (self->place < self->last)
        to = aligner->links.channels[TS_CHANNEL_SEND][self->place + 1];
    int64_t chunks = ts_ceil_div(whole.count, plan->chunk), sent[2] = {0, 0};
    int64_t *received = ts_calloc(chunks, sizeof *received);
    for (int64_t index = 0; from && index < chunks; index++) {
        ts_range columns = ts_range_piece(whole, plan->chunk, index);
        received[index] = ts_channel_post(from, at(self, plan->top, columns.start),
                                          ts_edge_bytes(columns.count, self->task.is_wide));
    }
    for (int64_t index = 0; index < chunks; index++) {
        ts_range columns = ts_range_piece(whole, plan->chunk, index);
        char *bottom = to ? at(self, plan->bottom, index % 2 * plan->chunk) : NULL;
        if (from)
            ts_channel_wait(from, received[index]);
        if (to)
            ts_channel_wait(to, sent[index % 2]);
        sweep_chunk(self, index, columns, bottom);
        if (guesses(self))
            seek_peak(self, columns, bottom);
        else
            ts_engine_await(aligner->engine, aligner->engine->device.compute, TS_PHASE_COMPUTE);
        if (to)
            sent[index % 2] =
                ts_channel_post(to, bottom, ts_edge_bytes(columns.count, self->task.is_wide));
        ts_aligner_advance(aligner, (double)self->band.rows.count * (double)columns.count);
    }
    ts_transport_finish(aligner->engine->transport);
    free(received);
}

static void trace_leaf(wavefront *self, const ts_alignment_tile *tile) {
    int64_t before = self->trail.written;
    char *figures = at(self, self->plan.figures, 0), *end = at(self, self->plan.text_end, 0);
    self->trail.written = 0;
    self->aligner->kernels->trace(self->aligner->engine->device.compute, tile, self->trail,
                                  (ts_trail *)figures, end);
    ferry(self, (char *)&self->trail, figures, sizeof self->trail, false);
    int64_t written = self->trail.written;
    self->trail.written += before;
    ferry(self, self->text_end - self->trail.written, end - written, written, false);
    if (self->is_guessing)
        ts_guess_note(&self->guess, self->trail);
    else
        self->spared += ts_guess_follow(&self->guess, &self->trail, self->text_end);
}

/* Walks from where the trail stands in a tile, whose lines are at `level`, until it leaves it. */
static void walk(wavefront *self, const ts_alignment_tile *tile, int level) {
    while (self->trail.row > tile->rows.start &&
           self->trail.column > ts_max(tile->columns.start, self->leftmost)) {
        int64_t rows = self->trail.row - tile->rows.start;
        int64_t columns = self->trail.column - tile->columns.start;
        int64_t above = 0, before = 0, spacing = 0;
        const char *row = tile->top, *column = tile->left;
        if (level < self->plan.levels) {
            const ts_line_level *lines = &self->plan.level[level];
            spacing = lines->spacing;
            above = (rows - 1) / spacing;
            before = (columns - 1) / spacing;
            row = above ? at(self, lines->row_lines, (above - 1) * tile->columns.count) : row;
            column =
                before ? at(self, lines->column_lines, (before - 1) * tile->rows.count) : column;
        }
        ts_alignment_tile part = part_of(self, tile, ts_range_between(above * spacing, rows),
                                         ts_range_between(before * spacing, columns), row, column);
        if (level + 1 >= self->plan.levels) {
            trace_leaf(self, &part);
            continue;
        }
        ts_tile_edges edges = lines_of(self, &part, level + 1, 0);
        if (ts_max(part.rows.count, part.columns.count) > edges.spacing)
            self->aligner->kernels->sweep(self->aligner->engine->device.compute, &part, &edges);
        walk(self, &part, level + 1);
    }
}

/* Collective in a team. Gives all the bytes that one of them has. */
static void tell(const wavefront *self, int place, void *data, int64_t bytes) {
    const int64_t most = 1 << 30;
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    for (int64_t done = 0; self->task.team > 1 && done < bytes; done += most)
        ts_comm_broadcast_from(place, (char *)data + done, (int)ts_min(bytes - done, most));
    ts_transport_count(self->aligner->engine->transport, place == self->place ? 0 : bytes);
    ts_clock_enter(before);
}

static void walk_from_peak(wavefront *self) {
    ts_range rows = self->band.rows;
    int64_t straight = ts_max(rows.count, self->task.columns / (self->last + 1));
    ts_guess_begin(&self->guess, rows.count);
    self->text_end = self->guess.text_end;
    self->trail = (ts_trail){.row = ts_range_end(rows), .column = self->guess.column};
    self->leftmost = self->guess.column - LONGEST_GUESS * straight;
    self->is_guessing = true;
    walk(self, &self->band, 0);
    self->is_guessing = false;
    self->leftmost = 0;
}

/* The walk goes up the bands, a rank at a time. While they wait, all walk their own from a guess.
 */
static void write_cigar(wavefront *self, ts_aligned_pair *result) {
    const ts_trials *trials = &self->aligner->engine->trials;
    if (guesses(self))
        walk_from_peak(self);
    int64_t room = ts_trail_bytes(self->task.rows, self->task.columns);
    char *text = ts_calloc(room, 1);
    self->text_end = text + room;
    self->trail = (ts_trail){.row = self->task.rows, .column = self->task.columns};
    for (int place = self->last; place >= 0; place--) {
        int64_t before = self->trail.written;
        if (place == self->place)
            walk(self, &self->band, 0);
        struct {
            ts_trail trail;
            int64_t spared;
        } news = {self->trail, self->spared};
        tell(self, place, &news, sizeof news);
        self->trail = news.trail;
        tell(self, place, self->text_end - self->trail.written, self->trail.written - before);
        if (self->task.team > 1) {
            ts_trials_count_for(trials, "band_text", place, self->trail.written - before);
            ts_trials_count(trials, "guessed_rows", news.spared);
        }
    }
    ts_guess_free(&self->guess);
    ts_trail_finish(&self->trail, self->text_end);
    result->cigar_bytes = self->trail.written;
    memmove(text, self->text_end - result->cigar_bytes, result->cigar_bytes);
    result->cigar = ts_realloc(text, result->cigar_bytes, 1);
}

ts_aligned_pair ts_wavefront_align(ts_aligner *aligner, ts_pair_index pair, bool is_joint,
                                   bool traces) {
    const ts_alignment_problem *problem = &aligner->problem;
    wavefront self = {.aligner = aligner,
                      .task = ts_wavefront_task_of(aligner, pair, is_joint, traces),
                      .place = is_joint ? ts_comm_rank() : 0};
    self.plan = ts_wavefront_plan_make(aligner->kernels, &self.task, aligner->work_budget);
    ts_range whole = {0, self.task.rows};
    ts_range rows = ts_partition(whole, self.plan.granule, self.task.team, self.place);
    self.last = ts_partition_owner(whole, self.plan.granule, self.task.team, whole.count - 1);
    char *query = at(&self, self.plan.query, 0), *target = at(&self, self.plan.target, 0);
    self.band = (ts_alignment_tile){.scoring = problem->scoring,
                                    .is_wide = self.task.is_wide,
                                    .query_length = self.task.rows,
                                    .target_length = self.task.columns,
                                    .rows = rows,
                                    .columns = {0, self.task.columns},
                                    .query = (uint8_t *)query,
                                    .target = (uint8_t *)target,
                                    .top = self.place ? at(&self, self.plan.top, 0) : NULL,
                                    .work = at(&self, self.plan.work, 0)};
    if (rows.count) {
        ferry(&self, query,
              (const char *)ts_sequence_residues(problem->queries, pair.query) + rows.start,
              rows.count, true);
        ferry(&self, target, (const char *)ts_sequence_residues(problem->targets, pair.target),
              self.task.columns, true);
        sweep_band(&self);
    }
    ts_aligned_pair result = {.query = pair.query, .target = pair.target};
    if (self.place == self.last)
        ferry(&self, (char *)&result.score, at(&self, self.plan.figures, 0), sizeof(double), false);
    tell(&self, self.last, &result.score, sizeof result.score);
    if (traces)
        write_cigar(&self, &result);
    return result;
}
