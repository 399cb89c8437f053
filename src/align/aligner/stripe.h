/* One rank's stripe of rows in one pair's matrix, for the forward sweep and the traceback. */
#pragma once

#include "align/aligner/speculation.h"
#include "align/aligner/state.h"

typedef struct {
    ts_aligner *aligner;
    ts_wavefront_task task;
    ts_wavefront_plan plan;
    int place; /* in the team */
    int last;  /* the last place that has rows */
    ts_alignment_tile stripe;
    ts_pair_result result; /* if local, the stripe's peak */
    ts_traceback traceback;
    char *text_end;
    ts_speculation speculation;
    bool is_speculating;
    int64_t leftmost;    /* the column at which a traceback stops */
    int64_t reused_rows; /* rows that the true traceback took from the speculative one */
} ts_stripe;

/* The address in the workspace that lies `cells` edge cells after one of the plan's offsets. */
char *ts_stripe_at(const ts_stripe *self, int64_t offset, int64_t cells);

/* Where a sweep saves a tile's lines at a level, starting at `column`, which is a multiple of the
 * level's spacing. */
ts_tile_edges ts_stripe_lines(const ts_stripe *self, const ts_alignment_tile *tile, int level,
                              int64_t column);

/* Part of a tile, given the whole row and column before that part, or NULL for the border. */
ts_alignment_tile ts_stripe_part(const ts_stripe *self, const ts_alignment_tile *tile,
                                 ts_range rows, ts_range columns, const char *row,
                                 const char *column);

/* Whether this rank runs a speculative traceback while it waits for the true one. */
bool ts_stripe_speculates(const ts_stripe *self);

/* Collective in a team. Broadcasts bytes from the rank at `place`. */
void ts_stripe_broadcast(const ts_stripe *self, int place, void *data, int64_t bytes);

/* Collective in a team, after the sweep. Gives the job its CIGAR, on every rank. */
void ts_stripe_write_cigar(ts_stripe *self, ts_job *job);
