/* The pairs of a run in their order, and their places in the array of scores. */
#pragma once

#include <math.h>

#include "io/sequences/sequences.h"

typedef struct {
    int64_t target;
    double score;
} ts_hit;

typedef struct {
    ts_pairing pairing;
    int64_t queries, targets; /* how many */

    /* NULL, or for TS_PAIRING_ALL a list of `targets` hits for each query. The functions below then
     * know a target by its place in that list: its "column". Each row of the array ends in `spare`
     * places that have no hit. */
    const ts_hit *hits;
    int64_t spare;
} ts_pair_order;

static inline ts_shape ts_order_shape(const ts_pair_order *order) {
    return order->pairing == TS_PAIRING_ZIP
               ? (ts_shape){1, {order->queries}}
               : (ts_shape){2, {order->queries, order->targets + order->spare}};
}

/* For an order of hits. A column past the query's hits has the target -1 and the score NaN. */
static inline ts_hit ts_order_hit(const ts_pair_order *order, int64_t query, int64_t column) {
    return column < order->targets ? order->hits[query * order->targets + column]
                                   : (ts_hit){-1, NAN};
}

/* The index of a column's target among all targets. */
static inline int64_t ts_order_target(const ts_pair_order *order, int64_t query, int64_t column) {
    return order->hits ? ts_order_hit(order, query, column).target : column;
}

/* The targets that a query is paired with. */
static inline ts_range ts_order_targets(const ts_pair_order *order, int64_t query) {
    if (order->pairing == TS_PAIRING_ZIP)
        return (ts_range){query, 1};
    return ts_range_between(order->pairing == TS_PAIRING_WITHIN ? query + 1 : 0, order->targets);
}

/* A pair's flat index in the array. */
static inline int64_t ts_order_place(const ts_pair_order *order, int64_t query, int64_t target) {
    return order->pairing == TS_PAIRING_ZIP ? query
                                            : query * (order->targets + order->spare) + target;
}

/* How many pairs come before this one. */
static inline int64_t ts_order_number(const ts_pair_order *order, int64_t query, int64_t target) {
    int64_t left_out =
        order->pairing == TS_PAIRING_WITHIN ? (query + 1) * (query + 2) / 2 : query * order->spare;
    return ts_order_place(order, query, target) - left_out;
}

static inline int64_t ts_order_count(const ts_pair_order *order) {
    return ts_order_number(order, order->queries - 1, order->targets - 1) + 1;
}

/* The flat index just after that of the previous pair. It may be an index that holds no pair. */
static inline int64_t ts_order_first_free(const ts_pair_order *order, int64_t query,
                                          int64_t target) {
    bool starts_row = order->pairing == TS_PAIRING_WITHIN && target == query + 1;
    return ts_order_place(order, query, starts_row ? 0 : target) -
           (query > 0 && target == 0 ? order->spare : 0);
}

/* A set of pairs is a region of a matrix of this shape. */
static inline ts_shape ts_order_matrix(const ts_pair_order *order) {
    return (ts_shape){2, {order->queries, order->pairing == TS_PAIRING_ZIP ? 1 : order->targets}};
}

/* The columns of that matrix for some targets of some queries, from `query` on. They take in the
 * cells before them that hold no pair, so that finished rows look alike. */
static inline ts_range ts_order_columns(const ts_pair_order *order, int64_t query,
                                        ts_range targets) {
    if (order->pairing == TS_PAIRING_ZIP)
        return (ts_range){0, 1};
    bool starts_row = targets.start <= ts_order_targets(order, query).start;
    return ts_range_between(starts_row ? 0 : targets.start, ts_range_end(targets));
}
