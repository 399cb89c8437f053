/* A pass of the tree of arrays/kernels.h. Each thread has BATCH loads in flight at once, and
 * neighbouring threads read neighbouring elements whatever the shape, so no alignment is needed. */
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <type_traits>

#include "cuda/runtime/common.cuh"

extern "C" {
#include "arrays/reducers.h"
}

enum { BATCH = TS_FOLD_NARROW_LEAF / TS_FOLD_MOST_LANES };
enum { FEW_TERMS = 4, FEW_OUTPUTS = BATCH / FEW_TERMS };
enum { MOST_LEAF_THREADS = TS_FOLD_MOST_LANES * TS_FOLD_NARROW_INNER };

/* Atomic additions queue up, so the lanes that come here together make only one. */
static __device__ __noinline__ void add_skipped(ts_fold_findings *findings, int64_t skipped) {
    namespace groups = cooperative_groups;
    groups::coalesced_group lanes = groups::coalesced_threads();
    skipped = groups::reduce(lanes, skipped, groups::plus<int64_t>());
    if (lanes.thread_rank() == 0)
        atomicAdd((unsigned long long *)&findings->skipped, skipped);
}

#define DEFINE_REDUCER(name, ElementType, NodeType, term, monoid)                                  \
    struct name {                                                                                  \
        using Element = ElementType;                                                               \
        using Node = NodeType;                                                                     \
        static __device__ Node term_of([[maybe_unused]] const ts_term_context &context,            \
                                       [[maybe_unused]] Element x, [[maybe_unused]] int64_t l,     \
                                       [[maybe_unused]] int j) {                                   \
            return TS_TERM_##term(ElementType, context, x, l, j);                                  \
        }                                                                                          \
        static __device__ Node identity([[maybe_unused]] const ts_fold_spec *spec) {               \
            return TS_IDENTITY_##monoid(NodeType, spec);                                           \
        }                                                                                          \
        static __device__ Node join(Node a, Node b) {                                              \
            return TS_JOIN_##monoid(NodeType, a, b);                                               \
        }                                                                                          \
        static __device__ void store(const ts_fold_pass &pass, int64_t index, Node node) {         \
            if (!pass.fold.finishes) {                                                             \
                ((Node *)pass.fold.to)[index] = node;                                              \
                return;                                                                            \
            }                                                                                      \
            TS_FINISH_##monoid(NodeType, &pass.spec, pass.fold.to, index, node);                   \
            if (int64_t skipped = TS_SKIPPED_##monoid(&pass.spec, node))                           \
                add_skipped(pass.spec.findings, skipped);                                          \
        }                                                                                          \
    };

TS_REDUCERS(DEFINE_REDUCER)

/* Loads elements with the evict-first cache policy, so that the weights stay cached. */
template <typename R> static __device__ typename R::Element load(const typename R::Element *x) {
    if constexpr (std::is_same_v<R, pi>)
        return 0;
    else if constexpr (std::is_arithmetic_v<typename R::Element> && sizeof *x <= 8)
        return __ldcs(x);
    else
        return *x;
}

template <typename R>
constexpr bool FINDS_MOMENTS = std::is_same_v<R, moments_f32> || std::is_same_v<R, moments_f64>;

/* Of nodes that have at most `count` terms together. */
template <typename R, int count>
static __device__ typename R::Node join_near(typename R::Node a, typename R::Node b) {
    if constexpr (FINDS_MOMENTS<R>) {
        if (count < 4 || (count > 4 && __builtin_expect(ts_moments_keep_centre(a, b), true)))
            return ts_moments_append(a, b);
    }
    return R::join(a, b);
}

/* The node of `count` terms from `first` on: a running sum in a leaf, else neighbours in pairs. A
 * template keeps every index constant, and so the batch in registers. */
template <typename R, bool in_leaf, int count, int first = 0, typename Term>
static __device__ __forceinline__ typename R::Node join_terms(Term term) {
    if constexpr (count == 1) {
        return term(first);
    } else {
        constexpr int left = in_leaf ? count - 1 : count / 2;
        return join_near<R, count>(join_terms<R, in_leaf, left, first>(term),
                                   join_terms<R, in_leaf, count - left, first + left>(term));
    }
}

/* Term u of a batch is of the element at `offset` + u `stride`, and has the index l + u `step`.
 * Those from `valid` on are past the end. */
template <typename R, bool in_leaf>
static __device__ __forceinline__ typename R::Node join_batch(const ts_fold_pass &pass,
                                                              int64_t offset, int64_t stride,
                                                              int64_t l, int step, int valid) {
    const typename R::Element *from = (const typename R::Element *)pass.fold.from + offset;
    ts_term_context context = ts_term_context_of(&pass);
    typename R::Element x[BATCH];
    if (valid >= BATCH) {
#pragma unroll
        for (int u = 0; u < BATCH; u++, from += stride)
            x[u] = load<R>(from);
        if constexpr (FINDS_MOMENTS<R>) { /* without NaN, the counts are constants */
            bool has_nan = false;
#pragma unroll
            for (int u = 0; u < BATCH; u++)
                has_nan |= x[u] != x[u];
            if (!has_nan)
                return join_terms<R, in_leaf, BATCH>(
                    [&](int u) { return ts_moments_term(false, x[u]); });
        }
        return join_terms<R, in_leaf, BATCH>(
            [&](int u) { return R::term_of(context, x[u], l, u * step); });
    }
#pragma unroll
    for (int u = 0; u < BATCH; u++, from += stride)
        x[u] = u < valid ? load<R>(from) : typename R::Element{};
    return join_terms<R, in_leaf, BATCH>([&](int u) {
        return u < valid ? R::term_of(context, x[u], l, u * step) : R::identity(&pass.spec);
    });
}

/* A thread is one lane of one column of a leaf. A block has
 * `leaves` leaves, and its threads run through columns, then lanes, then leaves. */
template <typename R>
static __global__ void __launch_bounds__(MOST_LEAF_THREADS, 2)
    join_leaves(const __grid_constant__ ts_fold_pass pass, int leaves) {
    __shared__ typename R::Node shared[MOST_LEAF_THREADS];
    const ts_fold &fold = pass.fold;
    unsigned inner = fold.inner;
    unsigned row = threadIdx.x / inner, column = threadIdx.x - row * inner;
    int lanes = pass.lanes, lane_bits = __ffs(lanes) - 1, lane = row & (lanes - 1);
    int64_t leaf = (int64_t)blockIdx.x * leaves + (row >> lane_bits);
    bool exists = leaf < fold.outer * pass.groups;
    int64_t outer = fold.outer == 1 ? 0 : leaf / pass.groups;
    int64_t l = (leaf - outer * pass.groups) * TS_FOLD_NARROW_LEAF + lane;
    int rows = exists ? (int)ts_min(fold.length - l, TS_FOLD_NARROW_LEAF) : 0;
    typename R::Node node =
        join_batch<R, true>(pass, (outer * fold.length + l) * inner + column, lanes * inner, l,
                            lanes, (rows + lanes - 1) >> lane_bits);

    for (int half = lanes / 2; half >= 1; half /= 2) {
        if (lane >= half && lane < 2 * half)
            shared[threadIdx.x] = node;
        __syncthreads();
        if (lane < half)
            node = R::join(node, shared[threadIdx.x + half * inner]);
    }
    if (exists && lane == 0)
        R::store(pass, leaf * inner + column, node);
}

/* The node of the 2^level batches from row `l` of a column on. */
template <typename R, int level>
static __device__ __forceinline__ typename R::Node join_batches(const ts_fold_pass &pass,
                                                                int64_t column_offset, int64_t l) {
    const ts_fold &fold = pass.fold;
    if constexpr (level == 0) {
        return join_batch<R, false>(pass, column_offset + l * fold.inner, fold.inner, l, 1,
                                    (int)ts_min(fold.length - l, BATCH));
    } else {
        /* A loop, so that the code has one batch and not sixteen. */
        const int half = BATCH << (level - 1);
        typename R::Node node = R::identity(&pass.spec);
#pragma unroll 1
        for (int row = 0; row < 2 * half && row < pass.span && l + row < fold.length; row += half)
            node = R::join(node, join_batches<R, level - 1>(pass, column_offset, l + row));
        return node;
    }
}

/* A thread joins one column of one group, above the leaves. */
template <typename R>
static __global__ void __launch_bounds__(TS_CUDA_BLOCK, sizeof(typename R::Node) < 32 ? 3 : 2)
    join_columns(const __grid_constant__ ts_fold_pass pass) {
    const int levels = 4;
    static_assert(BATCH << levels == TS_FOLD_WIDEST_SPAN);
    const ts_fold &fold = pass.fold;
    int64_t index = ts_cuda_thread(), group = index / fold.inner, outer = group / pass.groups;
    if (outer >= fold.outer)
        return;
    int64_t column_offset = outer * fold.length * fold.inner + (index - group * fold.inner);
    int64_t l = (group - outer * pass.groups) * pass.span;
    R::store(pass, index, join_batches<R, levels>(pass, column_offset, l));
}

/* Along an axis of a few terms, a thread fills its batch from several outputs. */
template <typename R, bool in_leaf>
static __global__ void __launch_bounds__(TS_CUDA_BLOCK, 4)
    join_few(const __grid_constant__ ts_fold_pass pass) {
    const ts_fold &fold = pass.fold;
    int64_t first = (int64_t)blockIdx.x * FEW_OUTPUTS * TS_CUDA_BLOCK + threadIdx.x;
    int64_t outputs = fold.outer * fold.inner;
    int length = (int)fold.length;
    typename R::Element x[FEW_OUTPUTS][FEW_TERMS];
#pragma unroll
    for (int k = 0; k < FEW_OUTPUTS; k++) {
        int64_t index = ts_min(first + k * TS_CUDA_BLOCK, outputs - 1);
        int64_t outer = fold.outer == 1 ? 0 : fold.inner == 1 ? index : index / fold.inner;
        auto from =
            (const typename R::Element *)fold.from + outer * (length - 1) * fold.inner + index;
#pragma unroll
        for (int u = 0; u < FEW_TERMS; u++, from += fold.inner)
            x[k][u] = u < length ? load<R>(from) : typename R::Element{};
    }
    ts_term_context context = ts_term_context_of(&pass);
#pragma unroll
    for (int k = 0; k < FEW_OUTPUTS; k++) {
        typename R::Node node = join_terms<R, in_leaf, FEW_TERMS>([&](int u) {
            return u < length ? R::term_of(context, x[k][u], 0, u) : R::identity(&pass.spec);
        });
        if (first + k * TS_CUDA_BLOCK < outputs)
            R::store(pass, first + k * TS_CUDA_BLOCK, node);
    }
}

template <typename R> static void launch(ts_queue *queue, const ts_fold_pass *pass) {
    const char *doing = "starting a reduction";
    const ts_fold *fold = &pass->fold;
    int64_t groups = fold->outer * pass->groups;
    if (fold->length <= FEW_TERMS && pass->lanes <= 1) {
        ts_cuda_launch_each(pass->lanes ? join_few<R, true> : join_few<R, false>,
                            ts_ceil_div(groups * fold->inner, FEW_OUTPUTS), queue, doing, *pass);
    } else if (!pass->lanes) {
        ts_cuda_launch_each(join_columns<R>, groups * fold->inner, queue, doing, *pass);
    } else {
        int threads = pass->lanes * (int)fold->inner;
        int leaves = (int)ts_max(TS_CUDA_BLOCK / threads, 1);
        ts_cuda_launch(join_leaves<R>, {(unsigned)ts_ceil_div(groups, leaves), leaves * threads},
                       queue, doing, *pass, leaves);
    }
}

static void queue_pass(ts_queue *queue, const ts_fold_pass *pass) {
#define LAUNCHER(name, Element, Node, term, monoid) launch<name>,
    static void (*const launchers[])(ts_queue *, const ts_fold_pass *) = {TS_REDUCERS(LAUNCHER)};
    launchers[pass->reducer](queue, pass);
}

const ts_fold_kernels ts_cuda_fold = {.pass = queue_pass};
