#include "arrays/cpu/fold_loops.h"

#include "core/vectorised.h"

enum { LANES = TS_FOLD_MOST_LANES, CACHE_LINE = 64, PREFETCH_BYTES = 2048 };

/* Term j is of the element at `offset` + j `stride`, and has the index `l` + j along the axis if
 * `along`, else `l`. */
typedef struct {
    int64_t offset, stride, l;
    bool along;
} series;

TS_SHARED series later(series terms, int rows, int64_t inner) {
    terms.offset += rows * inner;
    terms.l += rows;
    return terms;
}

/* Keeps memory busy while a leaf is halved and stored. */
TS_SHARED void prefetch(const void *from, int64_t offset, int64_t count, int64_t element_size) {
    for (int64_t byte = 0; byte < count * element_size; byte += CACHE_LINE)
        __builtin_prefetch((const char *)from + offset * element_size + byte + PREFETCH_BYTES);
}

static void add_skipped(const ts_fold_pass *pass, int64_t skipped) {
    if (skipped > 0) {
#pragma omp atomic
        pass->spec.findings->skipped += skipped;
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): arguments are types and parts of names. */

/* Inlined into the table's functions, where constant arguments simplify them. */
#define DEFINE_PARTS(name, Element, Node, term, monoid)                                            \
    TS_SHARED Node term_##name(ts_term_context context, const void *from, series terms, int j) {   \
        (void)context, (void)from;                                                                 \
        return TS_TERM_##term(Element, context,                                                    \
                              ((const Element *)from)[terms.offset + j * terms.stride], terms.l,   \
                              terms.along ? j : 0);                                                \
    }                                                                                              \
    TS_SHARED Node join_##name(Node a, Node b) {                                                   \
        return TS_JOIN_##monoid(Node, a, b);                                                       \
    }                                                                                              \
    TS_SHARED void take_##name(ts_term_context context, const void *from, Node *restrict nodes,    \
                               series terms, int count, bool adds) {                               \
        _Pragma("omp simd") for (int j = 0; j < count; j++) {                                      \
            Node value = term_##name(context, from, terms, j);                                     \
            nodes[j] = adds ? join_##name(nodes[j], value) : value;                                \
        }                                                                                          \
    }                                                                                              \
    /* Not restrict: GCC applies that across the rounds of a loop that this is inlined in. */      \
    TS_SHARED void join_halves_##name(Node *low, const Node *high, int count) {                    \
        _Pragma("omp simd") for (int j = 0; j < count; j++) low[j] = join_##name(low[j], high[j]); \
    }                                                                                              \
    /* Returns how many terms a root has left out. */                                              \
    TS_SHARED int64_t put_##name(const ts_fold_spec *spec, bool finishes, void *to, int64_t index, \
                                 Node node) {                                                      \
        if (finishes)                                                                              \
            TS_FINISH_##monoid(Node, spec, to, index, node);                                       \
        else                                                                                       \
            ((Node *)to)[index] = node;                                                            \
        return finishes * TS_SKIPPED_##monoid(spec, node);                                         \
    }

#define DEFINE_GATHER(name, Element, Node, term, monoid)                                           \
    TS_VECTORISED static void gather_##name(const ts_fold_pass *pass, void *nodes, int64_t offset, \
                                            int64_t stride, int64_t l, int count, bool adds) {     \
        ts_term_context context = ts_term_context_of(pass);                                        \
        series terms = {offset, stride, l, false};                                                 \
        if (adds)                                                                                  \
            take_##name(context, pass->fold.from, nodes, terms, count, true);                      \
        else                                                                                       \
            take_##name(context, pass->fold.from, nodes, terms, count, false);                     \
    }

#define DEFINE_JOIN_FOUR(name, Element, Node, term, monoid)                                        \
    TS_VECTORISED static void join_four_##name(const ts_fold_pass *pass, void *restrict nodes,     \
                                               int64_t offset, int64_t l, int count) {             \
        ts_term_context context = ts_term_context_of(pass);                                        \
        const void *from = pass->fold.from;                                                        \
        int64_t inner = pass->fold.inner;                                                          \
        series a = {offset, 1, l, false}, b = later(a, 1, inner), c = later(a, 2, inner),          \
               d = later(a, 3, inner);                                                             \
        for (int j = 0; j < count; j++)                                                            \
            ((Node *)nodes)[j] = join_##name(                                                      \
                join_##name(term_##name(context, from, a, j), term_##name(context, from, b, j)),   \
                join_##name(term_##name(context, from, c, j), term_##name(context, from, d, j)));  \
    }

#define DEFINE_RUN_LANES(name, Element, Node, term, monoid)                                        \
    TS_SHARED void run_##name(const ts_fold_pass *pass, Node *restrict nodes, series terms,        \
                              int64_t inner, int lanes, int rows, int width) {                     \
        ts_term_context context = ts_term_context_of(pass);                                        \
        const void *from = pass->fold.from;                                                        \
        take_##name(context, from, nodes, terms, (int)ts_min(lanes, rows) * width, false);         \
        for (int row = lanes; row < rows; row += lanes) {                                          \
            int count = (int)ts_min(lanes, rows - row) * width;                                    \
            prefetch(from, terms.offset + row * inner, count, sizeof(Element));                    \
            take_##name(context, from, nodes, later(terms, row, inner), count, true);              \
        }                                                                                          \
    }                                                                                              \
    TS_VECTORISED static void run_lanes_##name(const ts_fold_pass *pass, void *nodes,              \
                                               int64_t offset, int64_t l, int rows, int width) {   \
        int64_t inner = pass->fold.inner;                                                          \
        if (width == inner)                                                                        \
            run_##name(pass, nodes, (series){offset, 1, l, true}, inner, pass->lanes, rows,        \
                       width);                                                                     \
        else                                                                                       \
            run_##name(pass, nodes, (series){offset, inner, l, true}, inner, pass->lanes, rows,    \
                       1);                                                                         \
    }

#define DEFINE_JOIN_LINE(name, Element, Node, term, monoid)                                        \
    TS_VECTORISED static void join_line_##name(const ts_fold_pass *pass, int64_t offset,           \
                                               int64_t l, int64_t index, int leaves) {             \
        ts_term_context context = ts_term_context_of(pass);                                        \
        const void *from = pass->fold.from;                                                        \
        int64_t skipped = 0;                                                                       \
        for (int leaf = 0; leaf < leaves; leaf++) {                                                \
            series terms = later((series){offset, 1, l, true}, leaf * TS_FOLD_NARROW_LEAF, 1);     \
            Node sums[LANES];                                                                      \
            take_##name(context, from, sums, terms, LANES, false);                                 \
            for (int row = LANES; row < TS_FOLD_NARROW_LEAF; row += LANES) {                       \
                prefetch(from, terms.offset + row, LANES, sizeof(Element));                        \
                take_##name(context, from, sums, later(terms, row, 1), LANES, true);               \
            }                                                                                      \
            _Pragma("GCC unroll 8") for (int level = 1; LANES >> level; level++)                   \
                join_halves_##name(sums, sums + (LANES >> level), LANES >> level);                 \
            skipped += put_##name(&pass->spec, pass->fold.finishes, pass->fold.to, index + leaf,   \
                                  sums[0]);                                                        \
        }                                                                                          \
        add_skipped(pass, skipped);                                                                \
    }

#define DEFINE_HALVE(name, Element, Node, term, monoid)                                            \
    TS_VECTORISED static void halve_##name(const ts_fold_pass *pass, void *nodes, int rows,        \
                                           int width) {                                            \
        (void)pass;                                                                                \
        Node *first = nodes;                                                                       \
        for (int j = 0; rows == 0 && j < width; j++)                                               \
            first[j] = TS_IDENTITY_##monoid(Node, &pass->spec);                                    \
        for (int half = (int)ts_ceil_power_of_two(rows) / 2; half >= 1; rows = half, half /= 2)    \
            join_halves_##name(first, first + half * width, (rows - half) * width);                \
    }

#define DEFINE_STORE(name, Element, Node, term, monoid)                                            \
    TS_VECTORISED static void store_##name(const ts_fold_pass *pass, const void *restrict nodes,   \
                                           int64_t index, int64_t stride, int count) {             \
        ts_fold_spec spec = pass->spec;                                                            \
        ts_fold fold = pass->fold;                                                                 \
        int64_t skipped = 0;                                                                       \
        for (int j = 0; j < count; j++)                                                            \
            skipped += put_##name(&spec, fold.finishes, fold.to, index + j * stride,               \
                                  ((const Node *)nodes)[j]);                                       \
        add_skipped(pass, skipped);                                                                \
    }

#define TABLE_ROW(name, Element, Node, term, monoid)                                               \
    {sizeof(Node),     gather_##name, join_four_##name, run_lanes_##name,                          \
     join_line_##name, halve_##name,  store_##name},

/* NOLINTEND(bugprone-macro-parentheses) */

TS_REDUCERS(DEFINE_PARTS)
TS_REDUCERS(DEFINE_GATHER)
TS_REDUCERS(DEFINE_JOIN_FOUR)
TS_REDUCERS(DEFINE_RUN_LANES)
TS_REDUCERS(DEFINE_JOIN_LINE)
TS_REDUCERS(DEFINE_HALVE)
TS_REDUCERS(DEFINE_STORE)

const ts_fold_loops ts_cpu_fold_loops[TS_REDUCER_COUNT] = {TS_REDUCERS(TABLE_ROW)};
