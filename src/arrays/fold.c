#include "arrays/kernels.h"

#include "arrays/reducers.h"

/* One lane reduces a whole span, so small passes use a short span to keep many lanes busy. Large
 * passes use the widest, so that they write few nodes compared with the elements that they read. */
enum { SHORT_SPAN = 16, MOST_SHORT_NODES = 1 << 22 };

int64_t ts_fold_leaf(int64_t inner) {
    return inner <= TS_FOLD_NARROW_INNER ? TS_FOLD_NARROW_LEAF : 1;
}

static int reducer_for(ts_fold_op op, ts_skip skip, ts_dtype dtype, bool from_nodes) {
    static const int least[TS_DTYPE_COUNT] = {TS_REDUCER_least_u8,  TS_REDUCER_least_u16,
                                              TS_REDUCER_least_i32, TS_REDUCER_least_i64,
                                              TS_REDUCER_least_f32, TS_REDUCER_least_f64};
    static const int sum[TS_DTYPE_COUNT][2] = {
        [TS_U8] = {TS_REDUCER_sum_u8, TS_REDUCER_sum_small_nodes},
        [TS_U16] = {TS_REDUCER_sum_u16, TS_REDUCER_sum_small_nodes},
        [TS_I32] = {TS_REDUCER_sum_i32, TS_REDUCER_sum_wide_nodes},
        [TS_I64] = {TS_REDUCER_sum_i64, TS_REDUCER_sum_wide_nodes},
        [TS_F32] = {TS_REDUCER_sum_f32, TS_REDUCER_sum_f64},
        [TS_F64] = {TS_REDUCER_sum_f64, TS_REDUCER_sum_f64},
        [TS_C64] = {TS_REDUCER_sum_c64, TS_REDUCER_sum_c128},
        [TS_C128] = {TS_REDUCER_sum_c128, TS_REDUCER_sum_c128},
    };
    static const int skipping[3][3] = {
        {TS_REDUCER_kept_sum_f64, TS_REDUCER_kept_sum_f32, TS_REDUCER_kept_sum_nodes},
        {TS_REDUCER_kept_least_f64, TS_REDUCER_kept_least_f32, TS_REDUCER_kept_least_nodes},
        {TS_REDUCER_kept_sum_c128, TS_REDUCER_kept_sum_c64, TS_REDUCER_kept_complex_nodes},
    };
    static const int dot[TS_DTYPE_COUNT] = {[TS_F32] = TS_REDUCER_dot_f32,
                                            [TS_F64] = TS_REDUCER_dot_f64,
                                            [TS_C64] = TS_REDUCER_dot_c64,
                                            [TS_C128] = TS_REDUCER_dot_c128};
    if (ts_fold_is_spread(op))
        return from_nodes                 ? TS_REDUCER_moments_nodes
               : ts_real_is_single(dtype) ? TS_REDUCER_moments_f32
                                          : TS_REDUCER_moments_f64;
    if (skip)
        return skipping[ts_dtype_is_complex(dtype) ? 2 : ts_fold_is_extreme(op)]
                       [from_nodes ? 2 : ts_real_is_single(dtype)];
    if (ts_fold_is_extreme(op))
        return least[dtype];
    if (op == TS_FOLD_DOT && !from_nodes)
        return dot[dtype];
    if (op == TS_FOLD_PI && !from_nodes)
        return TS_REDUCER_pi;
    return sum[dtype][from_nodes];
}

int64_t ts_fold_node_size(ts_fold_op op, ts_skip skip, ts_dtype dtype) {
#define NODE_SIZE(name, Element, Node, term, monoid) sizeof(Node),
    static const int64_t sizes[TS_REDUCER_COUNT] = {TS_REDUCERS(NODE_SIZE)};
    return sizes[reducer_for(op, skip, dtype, false)];
}

/* Passes write the two parts of the workspace in turn. The second leaves at most half the nodes. */
int64_t ts_fold_workspace(int64_t outputs, int64_t length) {
    if (length <= SHORT_SPAN)
        return 0;
    int64_t nodes = ts_max(outputs * ts_ceil_div(length, TS_FOLD_WIDEST_SPAN),
                           ts_min(outputs * ts_ceil_div(length, SHORT_SPAN), MOST_SHORT_NODES));
    return nodes + nodes / 2;
}

/* A short axis gets fewer lanes, so that each lane still has several terms to load at once. */
static int lanes_for(int64_t length) {
    return (int)ts_min(ts_max(ts_ceil_power_of_two(length) / 8, 1), TS_FOLD_MOST_LANES);
}

static ts_fold_pass plan_pass(const ts_fold_spec *spec, const ts_fold *fold) {
    ts_fold_pass pass = {
        .spec = *spec,
        .fold = *fold,
        .reducer = reducer_for(spec->op, spec->skip, spec->dtype, fold->from_nodes),
        .lanes = spec->leaf > 1 && !fold->from_nodes ? lanes_for(spec->length) : 0};
    int64_t short_nodes = fold->outer * fold->inner * ts_ceil_div(fold->length, SHORT_SPAN);
    pass.span = pass.lanes                       ? spec->leaf
                : short_nodes > MOST_SHORT_NODES ? TS_FOLD_WIDEST_SPAN
                                                 : SHORT_SPAN;
    pass.groups = ts_max(ts_ceil_div(fold->length, pass.span), 1);
    return pass;
}

void ts_fold_run(const ts_backend *backend, ts_queue *queue, const ts_fold_spec *spec,
                 const ts_fold *fold) {
    int64_t outputs = fold->outer * fold->inner;
    if (outputs == 0)
        return;
    ts_fold_pass pass = plan_pass(spec, fold);
    int64_t first_part =
        outputs * pass.groups * ts_fold_node_size(spec->op, spec->skip, spec->dtype);
    for (int turn = 0; pass.groups > 1; turn ^= 1) {
        ts_fold rest = *fold;
        pass.fold.to = (char *)fold->workspace + turn * first_part;
        pass.fold.finishes = false;
        backend->fold->pass(queue, &pass);
        rest.length = pass.groups;
        rest.from = pass.fold.to;
        rest.from_nodes = true;
        pass = plan_pass(spec, &rest);
    }
    backend->fold->pass(queue, &pass);
}
