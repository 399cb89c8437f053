#include "cpu/fold_loops.h"

#include "kernels/vectorised.h"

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
    TS_VECTORISED static void join_four_##name(const ts_fold_pass *pass, void *restrict nodes,     \
                                               ts_terms a, ts_terms_step near, ts_terms_step far,  \
                                               int count) {                                        \
        ts_term_context context = ts_term_context_of(pass);                                        \
        const void *from = pass->fold.from;                                                        \
        ts_terms b = stepped(a, near), c = stepped(a, far), d = stepped(c, near);                  \
        for (int j = 0; j < count; j++)                                                            \
            ((Node *)nodes)[j] = join_##name(                                                      \
                join_##name(term_##name(context, from, a, j), term_##name(context, from, b, j)),   \
                join_##name(term_##name(context, from, c, j), term_##name(context, from, d, j)));  \
    }

#define DEFINE_HALVE(name, Element, Node, term, monoid)                                            \
    TS_SHARED void join_rows_##name(Node *restrict low, const Node *restrict high, int count) {    \
        for (int j = 0; j < count; j++)                                                            \
            low[j] = join_##name(low[j], high[j]);                                                 \
    }                                                                                              \
    TS_VECTORISED static void halve_##name(const ts_fold_pass *pass, void *nodes, int rows,        \
                                           int width) {                                            \
        (void)pass;                                                                                \
        Node *first = nodes;                                                                       \
        for (int j = 0; rows == 0 && j < width; j++)                                               \
            first[j] = TS_IDENTITY_##monoid(Node, &pass->spec);                                    \
        for (int half = (int)ts_ceil_power_of_two(rows) / 2; half >= 1; rows = half, half /= 2)    \
            join_rows_##name(first, first + half * width, (rows - half) * width);                  \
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
    {sizeof(Node), gather_##name, join_four_##name, halve_##name, store_##name},

/* NOLINTEND(bugprone-macro-parentheses) */

TS_SHARED ts_terms stepped(ts_terms terms, ts_terms_step step) {
    terms.offset += step.offset;
    terms.l += step.l;
    return terms;
}

TS_REDUCERS(DEFINE_TERM)
TS_REDUCERS(DEFINE_GATHER)
TS_REDUCERS(DEFINE_JOIN_FOUR)
TS_REDUCERS(DEFINE_HALVE)
TS_REDUCERS(DEFINE_STORE)

const ts_fold_loops ts_cpu_fold_loops[TS_REDUCER_COUNT] = {TS_REDUCERS(TABLE_ROW)};
