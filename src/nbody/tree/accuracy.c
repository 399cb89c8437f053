/* Walks the tree as often as it takes to meet the accuracy.
 *
 * A node may add an error of `node_share` times the least acceleration in the group. Neither is
 * known in advance. The accelerations are guessed from the last step, and groups walk again where
 * they prove smaller. How the nodes' errors add up depends on the system, so from time to time an
 * audit measures that, and lowers that share by a factor, the leniency, if need be. */
#include <stdlib.h>

#include "nbody/tree/nodes.h"
#include "nbody/tree/state.h"
#include "runtime/comm.h"

/* A walk is repeated while more than one body in so many is short, up to a number of walks. */
enum { SHORT_SHARE = 500, MOST_WALKS = 8 };

/* An audit takes about so many bodies, is so many times stricter, and computes in f64. */
enum { AUDIT_BODIES = 100000, AUDIT_STRICTER = 32 };
enum { STEPS_BETWEEN_AUDITS = 16, MOST_AUDITS = 16 };

/* In multiples of the accuracy: the 99th percentile that audits aim at, and the most that they let
 * pass. */
static const double AIM = 0.65, MOST_ERROR = 0.8;

/* The formula suits most systems. At a fine accuracy the errors of many nodes add up, and their
 * total goes as the 2/3 power of the share. Potentials are held more strictly, since their
 * errors tend to have one sign, and would show as a drift of the energy. */
static double share_for(const ts_tree *tree, double leniency) {
    double usual = tree->accuracy * fmin(0.11, 5 * sqrt(tree->accuracy));
    return tree->goal == TS_WALK_POTENTIALS ? usual * leniency / 3
           : tree->goal == TS_WALK_AUDIT    ? usual * leniency / AUDIT_STRICTER
                                            : usual * leniency;
}

/* With the groups that have a tolerance. The counts are those of all ranks. */
static ts_status walk(ts_tree_state *self, ts_walk_counts *counts) {
    const ts_device *device = self->engine->device;
    ts_tree *tree = &self->tree;
    ts_status status = ts_tree_complete(self);
    if (status)
        return status;
    device->backend->clear(device->compute, &tree->findings->counts, sizeof *counts);
    self->kernels->walk(device->compute, tree);
    if (tree->goal != TS_WALK_AUDIT)
        ts_tree_each(self, TS_STAGE_review, tree->pieces[TS_GROUPS]);
    ts_tree_get(self, counts, &tree->findings->counts, sizeof *counts);
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    int64_t *work = ts_group_gather(ts_comm_world(), &counts->work, sizeof *work);
    ts_comm_add((int64_t *)counts, sizeof *counts / sizeof *work);
    ts_clock_enter(before);
    ts_trials_count(&self->engine->trials, "walks", 1);
    for (int rank = 0; rank < ts_comm_size(); rank++)
        ts_trials_count_for(&self->engine->trials, "work", rank, work[rank]);
    free(work);
    return TS_OK;
}

/* For the first forces and for potentials there is no guess, so a rough walk comes first. */
static ts_status walk_until_settled(ts_tree_state *self, int *walks) {
    ts_walk_counts counts;
    ts_status status;
    *walks = 0;
    do
        status = walk(self, &counts);
    while (!status && ++*walks < MOST_WALKS && counts.short_bodies * SHORT_SHARE > self->all);
    return status;
}

static void set_goal(ts_tree_state *self, ts_walk_goal goal, double leniency) {
    self->tree.goal = goal;
    self->tree.node_share = share_for(&self->tree, leniency);
    ts_tree_each(self, TS_STAGE_retry, self->tree.pieces[TS_GROUPS]);
}

/* Gives the 99th percentile of the errors, in multiples of the accuracy. */
static ts_status try_stricter(ts_tree_state *self, double leniency, double *error) {
    ts_walk_counts counts;
    self->tree.audit_share = ts_max(self->all / AUDIT_BODIES, 1);
    set_goal(self, TS_WALK_AUDIT, leniency);
    ts_status status = walk(self, &counts);
    if (status)
        return status;
    int64_t all = 0;
    for (int bin = 0; bin < TS_ERROR_BINS; bin++)
        all += counts.errors[bin];
    int bin = TS_ERROR_BINS - 1;
    for (int64_t above = counts.errors[bin]; bin > 0 && above <= all / 100;)
        above += counts.errors[--bin];
    *error = ts_error_of_bin(bin);
    return TS_OK;
}

/* A greater leniency serves only later steps, and so errs on the safe side of the 2/3 power. It
 * never exceeds 1: a lopsided node can reach four times its estimated error, and may come to be
 * taken whole at any step, so a small error in one audit says too little.
 *
 * If two stricter walks in f32 still miss, forces cancel too far for that type, and the run goes on
 * in f64. There the error must fall, as in the end both walks are the same direct sum. */
static ts_status calibrate(ts_tree_state *self, ts_calibration *found) {
    ts_tree *tree = &self->tree;
    ts_dtype dtype = tree->dtype;
    double first = found->leniency;
    ts_status status = TS_OK;
    for (int audit = 0, walks; !status && audit < MOST_AUDITS; audit++) {
        double error = AIM;
        tree->dtype = TS_F64;
        status = try_stricter(self, found->leniency, &error);
        double factor = AIM / error * fmin(sqrt(AIM / error), 1);
        found->leniency =
            fmin(found->leniency * (error > MOST_ERROR ? fmin(factor, 0.5) : factor), 1);
        if (status || error <= MOST_ERROR)
            break;
        if (audit > 1 && dtype != TS_F64) {
            *found = (ts_calibration){first, true};
            dtype = TS_F64;
        }
        tree->dtype = dtype;
        set_goal(self, TS_WALK_FORCES, found->leniency);
        status = walk_until_settled(self, &walks);
    }
    return status;
}

/* A second walk shows that the system has changed much, and so calls for an audit too. */
ts_status ts_tree_evaluate(ts_tree_state *self, int64_t step, ts_calibration *calibration) {
    int walks = 0;
    self->tree.node_share = share_for(&self->tree, calibration->leniency);
    if (ts_comm_size() > 1)
        ts_tree_balance(self);
    ts_status status = ts_tree_build(self);
    if (!status)
        status = walk_until_settled(self, &walks);
    bool is_due = step % STEPS_BETWEEN_AUDITS == 0 || walks > 1;
    return !status && is_due && self->tree.goal == TS_WALK_FORCES ? calibrate(self, calibration)
                                                                  : status;
}
