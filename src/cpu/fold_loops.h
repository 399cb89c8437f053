/* The typed, vectorised loops from which fold.c builds the tree for every reducer. */
#pragma once

#include "kernels/reducers.h"

/* A series of terms: term j is of the element at `offset` + j `stride`, and has the index
 * `l` + j along the axis if `along`, else `l`. */
typedef struct {
    int64_t offset, stride, l;
    bool along;
} ts_terms;

/* The rows that remain of a leaf after four halvings. */
enum { TS_STARTED_LEAF = TS_FOLD_NARROW_LEAF / 16 };

/* `nodes` is always the caller's own buffer, apart from the pass's arrays. */
typedef struct {
    int64_t node_size;

    /* nodes[j] = term j. */
    void (*gather)(const ts_fold_pass *pass, void *nodes, ts_terms terms, int count);

    /* Joins four neighbouring rows of `count` columns, from the element at `offset` in row `l`. */
    void (*join_four)(const ts_fold_pass *pass, void *nodes, int64_t offset, int64_t l, int count);

    /* Halves a full leaf down to TS_STARTED_LEAF rows: one column of it, or all. */
    void (*start_leaf)(const ts_fold_pass *pass, void *nodes, int64_t offset, int64_t l, int width);

    /* Joins `rows` rows of `width` nodes into the first, by halving; no rows give the identity. */
    void (*halve)(const ts_fold_pass *pass, void *nodes, int rows, int width);

    /* Element `index` + j `stride` of the pass's output is nodes[j], finished if it is the root. */
    void (*store)(const ts_fold_pass *pass, const void *nodes, int64_t index, int64_t stride,
                  int count);
} ts_fold_loops;

extern const ts_fold_loops ts_cpu_fold_loops[TS_REDUCER_COUNT];
