/* The aligner's plans: the ranks' shares of equal pairs, and the wavefront of a long one. */
#include <stdlib.h>

#include "align/aligner/shares.h"
#include "align/aligner/wavefront_plan.h"
#include "patterns/partition.h"
#include "plans/query.h"

enum { MOST_RAMPS = 32 };

/* The device, as a run record describes it. It is not a parameter, because the functions in a table
 * of kernels take no context. */
static _Thread_local struct {
    int64_t rows_at_once, ramps[MOST_RAMPS]; /* for TS_TILE_GRAIN rows, twice as many, and so on */
    int ramp_count;
} recorded;

/* Between the recorded heights it goes in a straight line. */
static double ramp_of(int64_t rows) {
    int64_t low = 0, at_low = 0;
    for (int k = 0; k < recorded.ramp_count; k++) {
        int64_t high = ts_min((int64_t)TS_TILE_GRAIN << k, recorded.rows_at_once);
        if (rows <= high)
            return (double)at_low + (double)(recorded.ramps[k] - at_low) * (double)(rows - low) /
                                        (double)(high - low);
        low = high;
        at_low = recorded.ramps[k];
    }
    return (double)at_low;
}

static int64_t ramp_columns(int64_t rows) {
    return (int64_t)ramp_of(ts_max(rows, 1));
}

/* A record does not tell a kernel's workspace. So that is taken to be next to nothing, and yet more
 * than is useful, which makes the walk's leaves the smallest. */
static int64_t tile_bytes(int64_t rows, int64_t columns, bool is_wide, bool traces) {
    (void)rows, (void)columns, (void)is_wide, (void)traces;
    return 1;
}

static const ts_alignment_kernels RECORDED = {.ramp_columns = ramp_columns,
                                              .tile_bytes = tile_bytes};

static json_t *describe_wavefront(const ts_wavefront_task *task, int64_t memory) {
    ts_wavefront_plan plan = ts_wavefront_plan_make(&RECORDED, task, memory);
    ts_range rows = {0, task->rows};
    json_t *bands = json_array();
    for (int place = 0; place < task->team; place++)
        json_array_append_new(
            bands, json_integer(ts_partition(rows, plan.granule, task->team, place).count));
    double ramp = ramp_of(ts_partition(rows, plan.granule, task->team, 0).count);
    /* After its walk, a stripe tells the others its traceback and one count; see
     * ts_stripe_write_cigar.
     */
    int traceback_bytes = sizeof(ts_traceback) + sizeof(int64_t);
    return json_pack("{s:o, s:I, s:I, s:f, s:I, s:I, s:i, s:i}", "bands", bands, "chunk",
                     (json_int_t)ts_min(plan.chunk, task->columns), "spacing",
                     (json_int_t)plan.level[0].spacing, "ramp", ramp, "device_bytes",
                     (json_int_t)plan.bytes, "cell_bytes",
                     (json_int_t)ts_edge_bytes(1, task->is_wide), "score_bytes",
                     (int)sizeof(double), "traceback_bytes", traceback_bytes);
}

/* Whether all ranks would align such a pair together, if it were the only one. */
static bool is_joint_alone(int64_t rows, int64_t columns, int ranks) {
    ts_sequences query = {.count = 1, .starts = (int64_t[]){0, rows}};
    ts_sequences target = {.count = 1, .starts = (int64_t[]){0, columns}};
    ts_alignment_problem problem = {&query, &target, .order = {TS_PAIRING_ALL, 1, 1}};
    ts_shares shares = ts_shares_make(&problem, ranks, 0);
    bool is_joint = shares.joint_count > 0;
    ts_shares_free(&shares);
    return is_joint;
}

/* How many of so many equal pairs each rank aligns by itself. Every `ranks` of them give each rank
 * one, whatever their size, so the plan is asked only about the rest, as pairs of one cell. */
static json_t *share_out(int64_t pairs, int ranks) {
    int64_t rest = pairs % ranks, *starts = ts_calloc(ranks + 1, sizeof *starts);
    for (int at = 0; at <= ranks; at++)
        starts[at] = at;
    ts_sequences query = {.count = 1, .starts = starts}, targets = {rest, .starts = starts};
    ts_alignment_problem problem = {&query, &targets, .order = {TS_PAIRING_ALL, 1, rest}};
    json_t *counts = json_array();
    for (int rank = 0; rank < ranks; rank++) {
        ts_shares shares = rest ? ts_shares_make(&problem, ranks, rank) : (ts_shares){0};
        json_array_append_new(counts, json_integer(pairs / ranks + (int64_t)shares.own_cells));
        ts_shares_free(&shares);
    }
    free(starts);
    return counts;
}

json_t *ts_query_alignments(ts_query *query) {
    int64_t pairs = ts_query_integer(query, "pairs", 1, INT64_MAX), sides[2], span[3];
    double cells = ts_query_real(query, "cells");
    ts_query_integers(query, "largest", 0, TS_LONGEST_SEQUENCE, sides, 2, 2);
    ts_query_integers(query, "span", 0, 1 << 30, span, 3, 3);
    bool traces = ts_query_flag(query, "traces");
    recorded.rows_at_once = ts_query_integer(query, "rows_at_once", 1, (int64_t)1 << 32);
    recorded.ramp_count =
        ts_query_integers(query, "ramps", 0, INT32_MAX, recorded.ramps, 1, MOST_RAMPS);
    int64_t memory = json_object_get(query->problem, "memory")
                         ? ts_query_integer(query, "memory", 1, TS_QUERY_MOST_ELEMENTS)
                         : TS_QUERY_MOST_ELEMENTS;
    if (query->status)
        return NULL;
    int64_t rows = sides[0], columns = sides[1];
    bool is_long = (double)(rows * columns) > ts_shares_least_joint(cells, query->ranks);
    bool is_joint = is_long && is_joint_alone(rows, columns, query->ranks);
    ts_score_limits limits = {.gain = span[0], .drift = span[1], .floor = -span[2]};
    ts_wavefront_task task = {rows, columns, is_joint ? query->ranks : 1,
                              ts_score_span(limits, rows, columns) > TS_SPAN_32, traces};
    return json_pack("{s:b, s:o, s:o}", "is_joint", is_joint, "pairs",
                     share_out(is_joint ? 0 : pairs, query->ranks), "wavefront",
                     is_long ? describe_wavefront(&task, memory) : json_null());
}
