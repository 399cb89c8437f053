/* Which rank aligns which pairs. Pure. */
#pragma once

#include "align/aligner.h"
#include "core/text.h"

/* A place in the order of pairs. For hits, `target` is a column; see io/sequences/pair_order.h. */
typedef struct {
    int64_t query, target;
} ts_pair_index;

typedef struct {
    int64_t pairs;
    double cells, cells_left; /* of all pairs, and of those that are not finished */
    ts_pair_index largest;    /* the first pair with the most cells */

    /* The pairs, in order, that all ranks align together. Each also lies in the range of one rank,
     * which owns its result. */
    ts_pair_index *joint;
    int joint_count;

    ts_region skipped; /* the finished and the joint pairs */

    /* This rank has the pairs of a range whose targets are among its own. Scores alone may come in
     * any order, so the ranks then divide a large set of targets, and each reads only its part. */
    ts_pair_index begin, end;
    ts_range targets;
    double own_cells; /* with its part of the joint pairs */
} ts_shares;

ts_shares ts_shares_make(const ts_alignment_problem *problem, int ranks, int rank);
void ts_shares_free(ts_shares *shares);

/* The size above which one pair is worth sharing among all ranks, given the cells of all pairs. */
double ts_shares_least_joint(double cells, int ranks);

/* The targets that are paired with a query within this rank's range. */
ts_range ts_shares_targets(const ts_shares *shares, const ts_alignment_problem *problem,
                           int64_t query);

/* The queries that may have pairs in this rank's range. */
ts_range ts_shares_queries(const ts_shares *shares, const ts_alignment_problem *problem);

bool ts_shares_owns(const ts_shares *shares, ts_pair_index pair);

/* The first run of a query's `targets` that is not skipped; empty if there is none. */
ts_range ts_shares_next(const ts_shares *shares, const ts_alignment_problem *problem, int64_t query,
                        ts_range targets);

/* Loops over those runs. */
#define TS_EACH_TARGET_RUN(run, shares, problem, query, targets)                                   \
    for (ts_range run = ts_shares_next(shares, problem, query, targets); (run).count > 0;          \
         (run) = ts_shares_next(shares, problem, query, ts_range_after(targets, run)))

/* For a message: "query 1 and target 2 (30 by 40 residues)". */
ts_text ts_pair_text(const ts_alignment_problem *problem, ts_pair_index pair);

static inline int64_t ts_pair_rows(const ts_alignment_problem *problem, ts_pair_index pair) {
    return ts_sequence_length(problem->queries, pair.query);
}

static inline int64_t ts_pair_columns(const ts_alignment_problem *problem, ts_pair_index pair) {
    if (problem->skips_self && pair.query == pair.target)
        return 0;
    return ts_sequence_length(problem->targets,
                              ts_order_target(&problem->order, pair.query, pair.target));
}

static inline int64_t ts_pair_cells(const ts_alignment_problem *problem, ts_pair_index pair) {
    return ts_pair_rows(problem, pair) * ts_pair_columns(problem, pair);
}
