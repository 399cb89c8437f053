#include "align/aligner/shares.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "align/kernels.h"

enum {
    LEAST_TARGETS = 16, /* a rank's part of divided targets has room for so many of the longest */
    OVERHEAD = 16,      /* a pair's fixed cost, as extra residues in each sequence */
    JOINT_SHARE = 4,    /* a pair of more than a quarter of a rank's cells is joint */
    LEAST_JOINT_CELLS = 1 << 22 /* a smaller one takes no longer than its messages would */
};

/* The cells of a query's pairs with some targets, with `extra` more residues in each sequence. */
static double cells_of(const ts_alignment_problem *problem, int64_t query, ts_range targets,
                       int extra) {
    const int64_t *starts = problem->targets->starts;
    int64_t residues =
        problem->order.hits ? 0 : starts[ts_range_end(targets)] - starts[targets.start];
    if (problem->skips_self && ts_range_has(targets, query))
        residues -= ts_sequence_length(problem->targets, query);
    for (int64_t k = 0; problem->order.hits && k < targets.count; k++)
        residues += ts_pair_columns(problem, (ts_pair_index){query, targets.start + k});
    return (double)(ts_sequence_length(problem->queries, query) + extra) *
           (double)(residues + extra * targets.count);
}

static int compare_pairs(const void *left, const void *right) {
    const ts_pair_index *a = left, *b = right;
    int64_t order = a->query != b->query ? a->query - b->query : a->target - b->target;
    return (order > 0) - (order < 0);
}

ts_range ts_shares_next(const ts_shares *shares, const ts_alignment_problem *problem, int64_t query,
                        ts_range targets) {
    const ts_ranges *skipped = &ts_region_at(&shares->skipped, query)->columns;
    if (problem->order.pairing == TS_PAIRING_ZIP)
        return (ts_range){targets.start, skipped->count ? 0 : targets.count};
    return ts_ranges_gap(skipped, targets);
}

/* As cells_of, for the pairs that are not skipped. */
static double cells_left(const ts_alignment_problem *problem, const ts_shares *shares,
                         int64_t query, ts_range targets, int extra) {
    double cells = 0;
    TS_EACH_TARGET_RUN (run, shares, problem, query, targets)
        cells += cells_of(problem, query, run, extra);
    return cells;
}

/* Counts the cells and finds the largest pair. Queries are taken last to first, as each then has
 * all the targets of the one before, except with TS_PAIRING_ZIP or hits. */
static void count_cells(const ts_alignment_problem *problem, ts_shares *shares) {
    int64_t seen = problem->order.targets, longest = -1, most_cells = -1;
    for (int64_t query = problem->queries->count - 1; query >= 0; query--) {
        ts_range met = ts_order_targets(&problem->order, query);
        for (seen = problem->order.hits ? met.count : seen; seen > met.start; seen--)
            if (!ts_range_has(met, longest) ||
                ts_pair_columns(problem, (ts_pair_index){query, seen - 1}) >=
                    ts_pair_columns(problem, (ts_pair_index){query, longest}))
                longest = seen - 1;
        if (met.count == 0)
            continue;
        shares->cells += cells_of(problem, query, met, 0);
        shares->cells_left += cells_left(problem, shares, query, met, 0);
        ts_pair_index pair = {query, longest};
        if (ts_pair_cells(problem, pair) >= most_cells) {
            most_cells = ts_pair_cells(problem, pair);
            shares->largest = pair;
        }
    }
}

/* Each rank needs a stripe of rows, and the pipeline as many chunks of columns. */
static bool employs(const ts_alignment_problem *problem, ts_pair_index pair, int ranks) {
    return ts_min(ts_pair_rows(problem, pair), ts_pair_columns(problem, pair)) >=
           (int64_t)ranks * TS_TILE_GRAIN;
}

double ts_shares_least_joint(double cells, int ranks) {
    return fmax(cells / ranks / JOINT_SHARE, LEAST_JOINT_CELLS);
}

static void find_joint(const ts_alignment_problem *problem, int ranks, ts_shares *shares) {
    double least = ts_shares_least_joint(shares->cells_left, ranks);
    shares->joint = ts_calloc((size_t)ranks * JOINT_SHARE, sizeof *shares->joint);
    for (int64_t query = 0;
         ranks > 1 && !problem->keeps_pairs_whole && query < problem->queries->count; query++) {
        ts_range met = ts_order_targets(&problem->order, query);
        if (cells_of(problem, query, met, 0) <= least)
            continue;
        TS_EACH_TARGET_RUN (run, shares, problem, query, met)
            for (ts_pair_index pair = {query, run.start}; pair.target < ts_range_end(run);
                 pair.target++)
                if ((double)ts_pair_cells(problem, pair) > least && employs(problem, pair, ranks) &&
                    shares->joint_count < ranks * JOINT_SHARE)
                    shares->joint[shares->joint_count++] = pair;
    }
    for (const ts_pair_index *pair = shares->joint; pair < shares->joint + shares->joint_count;
         pair++)
        ts_region_add(&shares->skipped, (ts_range){pair->query, 1},
                      ts_order_columns(&problem->order, pair->query, (ts_range){pair->target, 1}));
}

/* The cost of a query's pairs before a target. */
static double cost_before(const ts_alignment_problem *problem, const ts_shares *shares,
                          ts_pair_index end) {
    ts_range targets =
        ts_range_between(ts_order_targets(&problem->order, end.query).start, end.target);
    return cells_left(problem, shares, end.query, targets, OVERHEAD);
}

/* The first pair with a cost of at least `goal` before it. If there is none, returns the end of the
 * pairs and sets *reached to their total cost. */
static ts_pair_index cut(const ts_alignment_problem *problem, const ts_shares *shares, double goal,
                         double *reached) {
    *reached = 0;
    for (int64_t query = 0; query < problem->queries->count; query++) {
        ts_range met = ts_order_targets(&problem->order, query);
        int64_t low = met.start, high = ts_range_end(met);
        double whole = cost_before(problem, shares, (ts_pair_index){query, high});
        if (*reached + whole < goal) {
            *reached += whole;
            continue;
        }
        while (low < high) {
            ts_pair_index middle = {query, (low + high) / 2};
            if (*reached + cost_before(problem, shares, middle) < goal)
                low = middle.target + 1;
            else
                high = middle.target;
        }
        return (ts_pair_index){query, low};
    }
    return (ts_pair_index){problem->queries->count, 0};
}

static bool divides_targets(const ts_alignment_problem *problem, const ts_shares *shares,
                            int ranks) {
    const ts_sequences *queries = problem->queries, *targets = problem->targets;
    int64_t residues = targets->starts[targets->count];
    return ranks > 1 && !problem->traces && problem->order.pairing == TS_PAIRING_ALL &&
           !problem->order.hits && residues > queries->starts[queries->count] &&
           ts_pair_columns(problem, shares->largest) <= residues / ranks / LEAST_TARGETS;
}

/* The cost of all queries' pairs with the targets before one. */
static double cost_of_targets(const ts_alignment_problem *problem, const ts_shares *shares,
                              int64_t end) {
    const int64_t *queries = problem->queries->starts, *targets = problem->targets->starts;
    double cost = 0;
    for (int64_t b = 0; b < shares->skipped.count; b++) {
        ts_range rows = shares->skipped.bands[b].rows;
        int64_t height = queries[ts_range_end(rows)] - queries[rows.start] + OVERHEAD * rows.count;
        TS_EACH_TARGET_RUN (run, shares, problem, rows.start, ts_range_between(0, end))
            cost += (double)height * (double)(targets[ts_range_end(run)] - targets[run.start] +
                                              OVERHEAD * run.count);
    }
    return cost;
}

/* The first target of a rank. */
static int64_t cut_targets(const ts_alignment_problem *problem, const ts_shares *shares, int ranks,
                           int rank) {
    int64_t high = problem->order.targets, low = rank < ranks ? 0 : high;
    double goal = cost_of_targets(problem, shares, high) * rank / ranks;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (cost_of_targets(problem, shares, middle) < goal)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void divide_pairs(const ts_alignment_problem *problem, ts_shares *shares, int ranks,
                         int rank) {
    double total, reached;
    cut(problem, shares, INFINITY, &total);
    shares->begin = cut(problem, shares, total * rank / ranks, &reached);
    if (rank + 1 < ranks)
        shares->end = cut(problem, shares, total * (rank + 1) / ranks, &reached);
}

ts_shares ts_shares_make(const ts_alignment_problem *problem, int ranks, int rank) {
    ts_shares shares = {.pairs = ts_order_count(&problem->order),
                        .skipped = problem->finished ? ts_region_copy(problem->finished)
                                                     : ts_region_make(problem->order.queries)};
    count_cells(problem, &shares);
    find_joint(problem, ranks, &shares);
    shares.end = (ts_pair_index){problem->queries->count, 0};
    shares.targets = (ts_range){0, problem->order.targets};
    if (divides_targets(problem, &shares, ranks))
        shares.targets = ts_range_between(cut_targets(problem, &shares, ranks, rank),
                                          cut_targets(problem, &shares, ranks, rank + 1));
    else
        divide_pairs(problem, &shares, ranks, rank);

    ts_range queries = ts_shares_queries(&shares, problem);
    for (int64_t query = queries.start; query < ts_range_end(queries); query++)
        shares.own_cells +=
            cells_left(problem, &shares, query, ts_shares_targets(&shares, problem, query), 0);
    for (int joint = 0; joint < shares.joint_count; joint++)
        shares.own_cells += (double)ts_pair_cells(problem, shares.joint[joint]) / ranks;
    return shares;
}

void ts_shares_free(ts_shares *shares) {
    free(shares->joint);
    ts_region_free(&shares->skipped);
}

ts_range ts_shares_queries(const ts_shares *shares, const ts_alignment_problem *problem) {
    return ts_range_between(shares->begin.query,
                            ts_min(shares->end.query + 1, problem->queries->count));
}

ts_range ts_shares_targets(const ts_shares *shares, const ts_alignment_problem *problem,
                           int64_t query) {
    ts_range met = ts_order_targets(&problem->order, query);
    int64_t first =
        query == shares->begin.query ? ts_max(shares->begin.target, met.start) : met.start;
    int64_t end = query == shares->end.query ? shares->end.target : ts_range_end(met);
    return ts_range_overlap(ts_range_between(first, end), shares->targets);
}

bool ts_shares_owns(const ts_shares *shares, ts_pair_index pair) {
    return compare_pairs(&shares->begin, &pair) <= 0 && compare_pairs(&pair, &shares->end) < 0 &&
           ts_range_has(shares->targets, pair.target);
}

ts_text ts_pair_text(const ts_alignment_problem *problem, ts_pair_index pair) {
    ts_text text;
    snprintf(text.text, sizeof text.text,
             "query %" PRId64 " and target %" PRId64 " (%" PRId64 " by %" PRId64 " residues)",
             pair.query + 1, pair.target + 1, ts_pair_rows(problem, pair),
             ts_pair_columns(problem, pair));
    return text;
}
