/* The pairs that are too large for one rank's share. A band is too narrow to divide, so the ranks
 * first take one pair each, and try to finish it in a band. They align the others together. */
#include <stdlib.h>
#include <string.h>

#include "align/aligner/state.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

typedef struct {
    bool is_finished;
    ts_alignment pair; /* which owns its CIGAR */
} attempt;

static void keep_pair(void *context, const ts_alignment *pair) {
    attempt *own = context;
    *own = (attempt){true, *pair};
    if (pair->cigar)
        own->pair.cigar = memcpy(ts_calloc(pair->cigar_bytes, 1), pair->cigar, pair->cigar_bytes);
}

static void align_as(ts_aligner *self, ts_joint_role role, ts_pair_index pair,
                     const ts_alignment_sink *sink) {
    const ts_alignment_sink *usual = self->sink;
    self->sink = sink;
    self->role = role;
    ts_rounds_add(self, pair, 1);
    ts_rounds_finish(self);
    self->role = (ts_joint_role){0};
    self->sink = usual;
}

void ts_joint_align(ts_aligner *self, ts_pair_index pair, const ts_alignment_sink *sink) {
    align_as(self, (ts_joint_role){ts_comm_size(), .is_together = true}, pair, sink);
}

/* Gives every rank the attempt of one. */
static attempt share_attempt(const ts_aligner *self, int rank, attempt *own) {
    attempt shared = *own;
    ts_comm_broadcast_from(rank, &shared, sizeof shared);
    if (rank == ts_comm_rank())
        *own = (attempt){0};
    else if (shared.pair.cigar)
        shared.pair.cigar = ts_calloc(shared.pair.cigar_bytes, 1);
    if (shared.pair.cigar)
        ts_aligner_broadcast(self, rank, (char *)shared.pair.cigar, shared.pair.cigar_bytes);
    return shared;
}

void ts_joint_align_all(ts_aligner *self) {
    const ts_shares *shares = &self->shares;
    int ranks = ts_comm_size(), rank = ts_comm_rank();
    attempt own = {0};
    for (int joint = 0; joint < shares->joint_count && !ts_halt_agree(); joint++) {
        ts_pair_index pair = shares->joint[joint];
        const ts_alignment_sink *sink =
            ts_shares_owns(shares, pair) ? self->sink : &ts_sink_nowhere;
        ts_aligner_pause_at(self, TS_PAUSE_BEFORE_JOINT);
        int at_once = (int)ts_min(shares->joint_count - joint, ranks);
        if (joint % ranks == 0 && rank < at_once)
            align_as(self, (ts_joint_role){.ranks = ranks / at_once}, shares->joint[joint + rank],
                     &(ts_alignment_sink){&own, .put_pair = keep_pair});
        bool has_halted = ts_halt_agree();
        attempt tried = share_attempt(self, joint % ranks, &own);
        if (!has_halted && tried.is_finished)
            sink->put_pair(sink->context, &tried.pair);
        else if (!has_halted)
            align_as(self, (ts_joint_role){ranks, .is_together = true, .has_had_trials = true},
                     pair, sink);
        free((char *)tried.pair.cigar);
        ts_halt_agree();
        ts_aligner_pause_at(self, TS_PAUSE_AFTER_JOINT);
    }
    free((char *)own.pair.cigar);
}
