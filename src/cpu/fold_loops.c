#include "cpu/fold_loops.h"

#include "kernels/vectorised.h"

enum { CACHE_LINE = 64, LANES = 8 };

/* From one series to another. */
typedef struct {
    int64_t offset, l;
} ts_terms_step;

/* NOLINTBEGIN(bugprone-macro-parentheses): arguments are types and parts of names. */

#define DEFINE_TERM(name, Element, Node, term, monoid)                                             \
    TS_SHARED Node term_##name(ts_term_context context, const void *from, ts_terms terms, int j) { \
        (void)context, (void)from;                                                                 \
        return TS_TERM_##term(Element, context,                                                    \
                              ((const Element *)from)[terms.offset + j * terms.stride], terms.l,   \
                              terms.along ? j : 0);                                                \
    }                                                                                              \
    TS_SHARED Node join_##name(Node a, Node b) {                                                   \
        return TS_JOIN_##monoid(Node, a, b);                                                       \
    }

#define DEFINE_GATHER(name, Element, Node, term, monoid)                                           \
    TS_VECTORISED static void gather_##name(const ts_fold_pass *pass, void *restrict nodes,        \
                                            ts_terms terms, int count) {                           \
        ts_term_context context = ts_term_context_of(pass);                                        \
        const void *from = pass->fold.from;                                                        \
        for (int j = 0; j < count; j++)                                                            \
            ((Node *)nodes)[j] = term_##name(context, from, terms, j);                             \
    }

#define DEFINE_JOIN_FOUR(name, Element, Node, term, monoid)                                        \
    TS_SHARED Node four_##name(ts_term_context context, const void *from, ts_terms a,              \
                               ts_terms_step row, int near, int far, int j) {                      \
        ts_terms b = stepped(a, row, near), c = stepped(a, row, far), d = stepped(c, row, near);   \
        return join_##name(                                                                        \
            join_##name(term_##name(context, from, a, j), term_##name(context, from, b, j)),       \
            join_##name(term_##name(context, from, c, j), term_##name(context, from, d, j)));      \
    }                                                                                              \
    TS_VECTORISED static void join_four_##name(const ts_fold_pass *pass, void *restrict nodes,     \
                                               int64_t offset, int64_t l, int count) {             \
        ts_term_context context = ts_term_context_of(pass);                                        \
        const void *from = pass->fold.from;                                                        \
        ts_terms a = {offset, 1, l, false};                                                        \
        ts_terms_step row = {pass->fold.inner, 1};                                                 \
        for (int j = 0; j < count; j++)                                                            \
            ((Node *)nodes)[j] = four_##name(context, from, a, row, 1, 2, j);                      \
    }

/* The processor's prefetcher cannot follow sixteen short series, and prefetch instructions do not
 * train it. So this also touches the next leaf in order, which is a third faster. */
#define DEFINE_START_LEAF(name, Element, Node, term, monoid)                                       \
    TS_SHARED void sixteen_##name(const ts_fold_pass *pass, Node *restrict nodes, ts_terms a,      \
                                  int64_t inner, int count) {                                      \
        ts_term_context context = ts_term_context_of(pass);                                        \
        const Element *from = pass->fold.from;                                                     \
        const char *next = next_leaf(pass, a.offset, sizeof(Element));                             \
        ts_terms_step row = {TS_STARTED_LEAF * inner, TS_STARTED_LEAF};                            \
        ts_terms b = stepped(a, row, 2), c = stepped(a, row, 1), d = stepped(a, row, 3);           \
        for (int first = 0; first < count; first += LANES) {                                       \
            for (size_t byte = 0; next && byte < sizeof(Element[16 * LANES]); byte += CACHE_LINE)  \
                (void)*(const volatile char *)(next + 16 * first * sizeof(Element) + byte);        \
            _Pragma("omp simd") for (int j = first; j < first + LANES; j++) nodes[j] =             \
                join_##name(join_##name(four_##name(context, from, a, row, 8, 4, j),               \
                                        four_##name(context, from, b, row, 8, 4, j)),              \
                            join_##name(four_##name(context, from, c, row, 8, 4, j),               \
                                        four_##name(context, from, d, row, 8, 4, j)));             \
        }                                                                                          \
    }                                                                                              \
    TS_VECTORISED static void start_leaf_##name(const ts_fold_pass *pass, void *restrict nodes,    \
                                                int64_t offset, int64_t l, int width) {            \
        int64_t inner = pass->fold.inner;                                                          \
        if (inner == 1)                                                                            \
            sixteen_##name(pass, nodes, (ts_terms){offset, 1, l, true}, 1, TS_STARTED_LEAF);       \
        else if (width == 1)                                                                       \
            sixteen_##name(pass, nodes, (ts_terms){offset, inner, l, true}, inner,                 \
                           TS_STARTED_LEAF);                                                       \
        else                                                                                       \
            sixteen_##name(pass, nodes, (ts_terms){offset, 1, l, true}, inner,                     \
                           TS_STARTED_LEAF *width);                                                \
    }

#define DEFINE_HALVE(name, Element, Node, term, monoid)                                            \
    TS_SHARED void join_halves_##name(Node *restrict low, const Node *restrict high, int count) {  \
        _Pragma("omp simd") for (int j = 0; j < count; j++) low[j] = join_##name(low[j], high[j]); \
    }                                                                                              \
    TS_VECTORISED static void halve_##name(const ts_fold_pass *pass, void *nodes, int rows,        \
                                           int width) {                                            \
        (void)pass;                                                                                \
        Node *first = nodes;                                                                       \
        if (rows == TS_STARTED_LEAF && width == 1) { /* the commonest case, with constant loops */ \
            _Pragma("GCC unroll 8") for (int level = 1; TS_STARTED_LEAF >> level; level++)         \
                join_halves_##name(first, first + (TS_STARTED_LEAF >> level),                      \
                                   TS_STARTED_LEAF >> level);                                      \
            return;                                                                                \
        }                                                                                          \
        for (int j = 0; rows == 0 && j < width; j++)                                               \
            first[j] = TS_IDENTITY_##monoid(Node, &pass->spec);                                    \
        for (int half = (int)ts_ceil_power_of_two(rows) / 2; half >= 1; rows = half, half /= 2)    \
            join_halves_##name(first, first + half * width, (rows - half) * width);                \
    }

#define DEFINE_STORE(name, Element, Node, term, monoid)                                            \
    TS_VECTORISED static void store_##name(const ts_fold_pass *pass, const void *restrict nodes,   \
                                           int64_t index, int64_t stride, int count) {             \
        ts_fold_spec spec = pass->spec;                                                            \
        void *to = pass->fold.to;                                                                  \
        if (pass->fold.finishes)                                                                   \
            for (int j = 0; j < count; j++)                                                        \
                TS_FINISH_##monoid(Node, &spec, to, index + j * stride, ((const Node *)nodes)[j]); \
        else                                                                                       \
            for (int j = 0; j < count; j++)                                                        \
                ((Node *)to)[index + j * stride] = ((const Node *)nodes)[j];                       \
    }

#define TABLE_ROW(name, Element, Node, term, monoid)                                               \
    {sizeof(Node), gather_##name, join_four_##name, start_leaf_##name, halve_##name, store_##name},

/* NOLINTEND(bugprone-macro-parentheses) */

TS_SHARED ts_terms stepped(ts_terms terms, ts_terms_step step, int times) {
    terms.offset += times * step.offset;
    terms.l += times * step.l;
    return terms;
}

/* NULL unless a whole leaf follows the one at `offset`. */
TS_SHARED const char *next_leaf(const ts_fold_pass *pass, int64_t offset, int64_t element_size) {
    const ts_fold *fold = &pass->fold;
    int64_t leaf = TS_FOLD_NARROW_LEAF * fold->inner;
    bool exists = pass->spec.op != TS_FOLD_PI &&
                  offset + 2 * leaf <= fold->outer * fold->length * fold->inner;
    return exists ? (const char *)fold->from + (offset + leaf) * element_size : NULL;
}

TS_REDUCERS(DEFINE_TERM)
TS_REDUCERS(DEFINE_GATHER)
TS_REDUCERS(DEFINE_JOIN_FOUR)
TS_REDUCERS(DEFINE_START_LEAF)
TS_REDUCERS(DEFINE_HALVE)
TS_REDUCERS(DEFINE_STORE)

const ts_fold_loops ts_cpu_fold_loops[TS_REDUCER_COUNT] = {TS_REDUCERS(TABLE_ROW)};
