/* Traces back through the tiles of a pair, level by level. See wavefront_plan.h. */
#include <stdlib.h>

#include "align/aligner/stripe.h"

/* A speculative traceback gives up after this many times the columns that a straight path would
 * cross in the stripe. */
enum { LONGEST_SPECULATION = 4 };

static void trace_leaf(ts_stripe *self, const ts_alignment_tile *tile) {
    int64_t before = self->traceback.written;
    char *scalars = ts_stripe_at(self, self->plan.scalars, 0),
         *end = ts_stripe_at(self, self->plan.text_end, 0);
    self->traceback.written = 0;
    self->aligner->kernels->trace(self->aligner->engine->device->compute, tile, self->traceback,
                                  (ts_traceback *)scalars, end);
    ts_aligner_download(self->aligner, &self->traceback, scalars, sizeof self->traceback);
    int64_t written = self->traceback.written;
    self->traceback.written += before;
    ts_aligner_download(self->aligner, self->text_end - self->traceback.written, end - written,
                        written);
    if (self->is_speculating)
        ts_speculation_add_stop(&self->speculation, self->traceback);
    else
        self->reused_rows +=
            ts_speculation_join(&self->speculation, &self->traceback, self->text_end);
}

/* Continues the traceback until it leaves a tile, whose saved lines are those of `level`. */
static void trace_back(ts_stripe *self, const ts_alignment_tile *tile, int level) {
    while (self->traceback.row > tile->rows.start &&
           self->traceback.column > ts_max(tile->columns.start, self->leftmost)) {
        ts_aligner_advance(self->aligner, 0);
        int64_t rows = self->traceback.row - tile->rows.start;
        int64_t columns = self->traceback.column - tile->columns.start;
        int64_t above = 0, before = 0, spacing = 0;
        const char *row = tile->top, *column = tile->left;
        if (level < self->plan.levels) {
            const ts_line_level *lines = &self->plan.level[level];
            spacing = lines->spacing;
            above = (rows - 1) / spacing;
            before = (columns - 1) / spacing;
            row = above ? ts_stripe_at(self, lines->row_lines, (above - 1) * tile->columns.count)
                        : row;
            column = before
                         ? ts_stripe_at(self, lines->column_lines, (before - 1) * tile->rows.count)
                         : column;
        }
        ts_alignment_tile part =
            ts_stripe_part(self, tile, ts_range_between(above * spacing, rows),
                           ts_range_between(before * spacing, columns), row, column);
        if (level + 1 >= self->plan.levels) {
            trace_leaf(self, &part);
            continue;
        }
        ts_tile_edges edges = ts_stripe_lines(self, &part, level + 1, 0);
        if (ts_max(part.rows.count, part.columns.count) > edges.spacing)
            self->aligner->kernels->sweep(self->aligner->engine->device->compute, &part, &edges);
        trace_back(self, &part, level + 1);
    }
}

static void speculate_from_peak(ts_stripe *self) {
    ts_range rows = self->stripe.rows;
    int64_t straight = ts_max(rows.count, self->task.columns / (self->last + 1));
    ts_speculation_begin(&self->speculation, rows.count);
    self->text_end = self->speculation.text_end;
    self->traceback = (ts_traceback){.row = ts_range_end(rows), .column = self->speculation.column};
    self->leftmost = self->speculation.column - LONGEST_SPECULATION * straight;
    self->is_speculating = true;
    trace_back(self, &self->stripe, 0);
    self->is_speculating = false;
    self->leftmost = 0;
}

/* The true traceback goes up the stripes, one rank at a time. While the other ranks wait for it,
 * each traces its own stripe speculatively. */
void ts_stripe_write_cigar(ts_stripe *self, ts_job *job) {
    const ts_trials *trials = &self->aligner->engine->trials;
    if (ts_stripe_speculates(self))
        speculate_from_peak(self);
    int64_t room = ts_traceback_bytes(self->task.rows, self->task.columns);
    char *text = ts_calloc(room, 1);
    self->text_end = text + room;
    self->traceback = (ts_traceback){.row = self->task.rows, .column = self->task.columns};
    for (int place = self->last; place >= 0; place--) {
        int64_t before = self->traceback.written;
        if (place == self->place)
            trace_back(self, &self->stripe, 0);
        struct {
            ts_traceback traceback;
            int64_t reused_rows;
        } news = {self->traceback, self->reused_rows};
        ts_stripe_broadcast(self, place, &news, sizeof news);
        self->traceback = news.traceback;
        ts_stripe_broadcast(self, place, self->text_end - self->traceback.written,
                            self->traceback.written - before);
        if (self->task.team > 1) {
            ts_trials_count_for(trials, "band_text", place, self->traceback.written - before);
            ts_trials_count(trials, "guessed_rows", news.reused_rows);
        }
    }
    ts_speculation_free(&self->speculation);
    ts_job_take_cigar(job, &self->traceback, text, room);
}
