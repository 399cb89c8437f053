/* One product as the panels pattern takes it: its factors, its plan, its check and its method. */
#pragma once

#include "core/region.h"
#include "linalg/panels_plan.h"
#include "patterns/engine.h"

typedef struct {
    ts_source *source;
    bool k_first;       /* k is the stored array's first axis: B as it is, or A transposed */
    bool is_conjugated; /* never for reals */

    /* NULL, or the only rows of C (or columns) to compute. The plan then numbers those from 0. */
    const ts_ranges *chosen;
} ts_panels_factor;

/* Kernels conjugate only a factor that is stored transposed, as BLAS does. Any other is conjugated
 * when it is loaded. */
static inline bool ts_panels_conjugates_on_load(const ts_panels_factor *factor, int side) {
    return factor->is_conjugated && factor->k_first != (side == TS_SIDE_A);
}

/* A run of the indices that the plan numbers `outer`, as they lie in the array. */
typedef struct {
    ts_range run;
    ts_range held; /* all of `outer`, shifted as the run is */
    ts_range rest; /* of `outer` */
} ts_index_run;

/* The next run, for `rest` from `outer` down to nothing. */
static inline ts_index_run ts_panels_next_run(const ts_panels_factor *factor, ts_range outer,
                                              ts_range rest) {
    ts_range run = rest.count ? ts_ranges_select(factor->chosen, rest) : rest;
    return (ts_index_run){run,
                          {outer.start + run.start - rest.start, outer.count},
                          {rest.start + run.count, rest.count - run.count}};
}

/* Loops over those runs. */
#define TS_EACH_RUN(at, factor, outer)                                                             \
    for (ts_index_run at = ts_panels_next_run(factor, outer, outer); (at).run.count > 0;           \
         (at) = ts_panels_next_run(factor, outer, (at).rest))

/* The stored box for some of a factor's rows of C (or columns) and some of k. */
static inline ts_box ts_panels_factor_box(const ts_panels_factor *factor, ts_range outer,
                                          ts_range depth) {
    return factor->k_first ? ts_box_matrix(depth, outer) : ts_box_matrix(outer, depth);
}

/* Both callbacks are collective; between them, `observer` sees this rank's part of those rows. They
 * are a band, which is one row of tiles. That is the same on all ranks of a grid row, and may be
 * empty. Where tiles are written with their mirror images, the one band is all rows. */
typedef struct {
    ts_observer observer;
    void (*begin_band)(void *context, ts_range rows);
    void (*end_band)(void *context);
} ts_panels_check;

typedef struct ts_summa ts_summa;

/* One pass over k for a tile. */
typedef struct {
    const ts_pass_kernels *kernels;

    /* What a layer sends to another: its partial sums, or without `merge` all that the pass needs
     * to go on. */
    void *partial;
    int64_t partial_bytes;
} ts_pass;

/* Callbacks for a method that must inspect both factors before it multiplies them. */
typedef struct {
    void *context;
    bool may_use_blas;

    int64_t most_partial_bytes; /* of a pass that merges */

    /* Collective, at the start of each trial; returns the agreed status. */
    ts_status (*prepare)(void *context, ts_summa *summa);

    /* Collective, after `prepare`, each time that the factors' `chosen` and the plan have changed.
     */
    void (*narrow)(void *context, ts_summa *summa);

    /* Collective, and only when streaming. Called before anything of a tile is loaded, once all
     * work on the previous tile is in the compute queue. `tile` counts a rank's tiles along each
     * side. */
    void (*approach_tile)(void *context, ts_summa *summa, const int64_t tile[TS_SIDES]);

    /* Sets the state of a tile's accumulator, and its first pass. Both default to those of BLAS. */
    void (*begin_tile)(void *context, const ts_range outer[TS_SIDES], ts_accumulator *sum,
                       ts_pass *pass);

    /* Collective, once a pass's `finish` is in the compute queue. Sets the next one, if the tile of
     * any rank needs it. */
    bool (*next_pass)(void *context, const ts_accumulator *sum, ts_pass *pass);

    /* After `prepare`: all that it chose and that decides the bits, for a checkpoint. */
    json_t *(*choices)(void *context);
} ts_panels_method;

typedef struct {
    ts_panels_factor factors[TS_SIDES];
    ts_dtype dtype;
    ts_panels_plan plan;

    /* The result is alpha A B + beta `addend`, which may be NULL. */
    ts_complex alpha, beta;
    ts_source *addend;

    /* Set for a streamed Gram matrix whose tiles above the diagonal are computed, and written both
     * as they are and as their mirror images. */
    bool writes_mirrors;

    const ts_panels_check *check;     /* may be NULL */
    const ts_panels_method *method;   /* NULL for BLAS */
    struct ts_resumption *resumption; /* NULL without a checkpoint; see linalg/resumption.h */
} ts_panels;

/* Of a Gram matrix. */
static inline bool ts_panels_is_hermitian(const ts_panels *product) {
    return product->factors[TS_SIDE_A].is_conjugated != product->factors[TS_SIDE_B].is_conjugated;
}
