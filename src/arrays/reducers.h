/* The arithmetic of folds, for the host and the GPU. Each back end makes its loops once for each
 * line of TS_REDUCERS: X(name, type of an element, type of a node, term, monoid). */
#pragma once

#include <string.h>

#include "arrays/kernels.h"
#include "arrays/moments.h"
#include "core/narrow.h"

/* Holds any sum of 2^47 values of i64. */
typedef __int128 ts_int128;

/* The node of a fold that skips some terms: the sum or the least of those that it kept, and how
 * many they are. */
typedef struct __attribute__((aligned(16))) {
    double value, count;
} ts_kept;

typedef struct {
    ts_c128 value;
    double count;
} ts_kept_complex;

#define TS_REDUCERS(X)                                                                             \
    X(sum_f32, float, double, PLAIN, REAL_SUM)                                                     \
    X(sum_f64, double, double, PLAIN, REAL_SUM)                                                    \
    X(dot_f32, float, double, WEIGHTED, REAL_SUM)                                                  \
    X(dot_f64, double, double, WEIGHTED, REAL_SUM)                                                 \
    X(pi, double, double, MIDPOINT, REAL_SUM)                                                      \
    X(sum_u8, uint8_t, int64_t, PLAIN, WHOLE_SUM)                                                  \
    X(sum_u16, uint16_t, int64_t, PLAIN, WHOLE_SUM)                                                \
    X(sum_small_nodes, int64_t, int64_t, PLAIN, WHOLE_SUM)                                         \
    X(sum_i32, int32_t, ts_int128, PLAIN, WHOLE_SUM)                                               \
    X(sum_i64, int64_t, ts_int128, PLAIN, WHOLE_SUM)                                               \
    X(sum_wide_nodes, ts_int128, ts_int128, PLAIN, WHOLE_SUM)                                      \
    X(least_u8, uint8_t, uint8_t, WHOLE_MIRRORED, WHOLE_LEAST)                                     \
    X(least_u16, uint16_t, uint16_t, WHOLE_MIRRORED, WHOLE_LEAST)                                  \
    X(least_i32, int32_t, int32_t, WHOLE_MIRRORED, WHOLE_LEAST)                                    \
    X(least_i64, int64_t, int64_t, WHOLE_MIRRORED, WHOLE_LEAST)                                    \
    X(least_f32, float, float, REAL_MIRRORED, REAL_LEAST)                                          \
    X(least_f64, double, double, REAL_MIRRORED, REAL_LEAST)                                        \
    X(kept_sum_f32, float, ts_kept, KEPT, KEPT_SUM)                                                \
    X(kept_sum_f64, double, ts_kept, KEPT, KEPT_SUM)                                               \
    X(kept_sum_nodes, ts_kept, ts_kept, PLAIN, KEPT_SUM)                                           \
    X(kept_least_f32, float, ts_kept, KEPT_MIRRORED, KEPT_LEAST)                                   \
    X(kept_least_f64, double, ts_kept, KEPT_MIRRORED, KEPT_LEAST)                                  \
    X(kept_least_nodes, ts_kept, ts_kept, PLAIN, KEPT_LEAST)                                       \
    X(moments_f32, float, ts_moments, MOMENTS, MOMENTS)                                            \
    X(moments_f64, double, ts_moments, MOMENTS, MOMENTS)                                           \
    X(moments_nodes, ts_moments, ts_moments, PLAIN, MOMENTS)                                       \
    X(sum_c64, ts_c64, ts_c128, COMPLEX, COMPLEX_SUM)                                              \
    X(sum_c128, ts_c128, ts_c128, COMPLEX, COMPLEX_SUM)                                            \
    X(dot_c64, ts_c64, ts_c128, COMPLEX_WEIGHTED, COMPLEX_SUM)                                     \
    X(dot_c128, ts_c128, ts_c128, COMPLEX_WEIGHTED, COMPLEX_SUM)                                   \
    X(kept_sum_c64, ts_c64, ts_kept_complex, KEPT_COMPLEX, KEPT_COMPLEX_SUM)                       \
    X(kept_sum_c128, ts_c128, ts_kept_complex, KEPT_COMPLEX, KEPT_COMPLEX_SUM)                     \
    X(kept_complex_nodes, ts_kept_complex, ts_kept_complex, PLAIN, KEPT_COMPLEX_SUM)

#define TS_REDUCER_POSITION(name, Element, Node, term, monoid) TS_REDUCER_##name,
enum { TS_REDUCERS(TS_REDUCER_POSITION) TS_REDUCER_COUNT };

/* What terms need of a pass, in a form that a loop keeps in registers. */
typedef struct {
    const void *weights;
    int sign;     /* a maximum is the minimum of mirrored values, mirrored back: then -1, else 1 */
    double first; /* the midpoint of the first interval, in steps */
    double step;
    ts_skip skip;
} ts_term_context;

TS_SHARED ts_term_context ts_term_context_of(const ts_fold_pass *pass) {
    bool mirrors = pass->spec.op == TS_FOLD_MAX && !pass->fold.from_nodes;
    ts_term_context context = {pass->fold.weights, mirrors ? -1 : 1, 0, 0, pass->spec.skip};
    if (pass->spec.op == TS_FOLD_PI) {
        context.first = (double)pass->fold.first + 0.5;
        context.step = 1 / (double)pass->spec.length;
    }
    return context;
}

TS_SHARED double ts_pi_integrand(double x) {
    return 4 / (1 + x * x);
}

TS_SHARED ts_kept ts_kept_of(double value, double count) {
    ts_kept node = {value, count};
    return node;
}

TS_SHARED ts_kept ts_kept_term(bool is_skipped, double value, double identity) {
    return ts_kept_of(is_skipped ? identity : value, ts_count_unless(is_skipped));
}

TS_SHARED ts_kept_complex ts_kept_complex_of(ts_c128 value, double count) {
    ts_kept_complex node = {value, count};
    return node;
}

TS_SHARED ts_kept_complex ts_kept_complex_term(ts_skip skip, ts_c128 value) {
    bool is_skipped = ts_skips_double(skip, value.real) || ts_skips_double(skip, value.imag);
    return ts_kept_complex_of(is_skipped ? ts_c128_of(-0.0, -0.0) : value,
                              ts_count_unless(is_skipped));
}

/* The term of the element `x`, at index l + j along the axis. j is an int, which vector units
 * convert to a real more readily than 64 bits. */
#define TS_TERM_PLAIN(Element, c, x, l, j) (x)
#define TS_TERM_WEIGHTED(Element, c, x, l, j)                                                      \
    ((double)(x) * ((const Element *)(c).weights)[(l) + (j)])
#define TS_TERM_MIDPOINT(Element, c, x, l, j)                                                      \
    ts_pi_integrand(((c).first + (double)(l) + (j)) * (c).step)
#define TS_TERM_WHOLE_MIRRORED(Element, c, x, l, j) ((Element)((x) ^ (Element)((c).sign >> 1)))
#define TS_TERM_REAL_MIRRORED(Element, c, x, l, j) ((x) * (Element)(c).sign)
#define TS_TERM_KEPT(Element, c, x, l, j) ts_kept_term(ts_skips_##Element((c).skip, x), x, -0.0)
#define TS_TERM_KEPT_MIRRORED(Element, c, x, l, j)                                                 \
    ts_kept_term(ts_skips_##Element((c).skip, x), (x) * (Element)(c).sign, INFINITY)
#define TS_TERM_MOMENTS(Element, c, x, l, j) ts_moments_term(ts_skips_##Element((c).skip, x), x)
#define TS_TERM_COMPLEX(Element, c, x, l, j) TS_AS_C128(x)
#define TS_TERM_COMPLEX_WEIGHTED(Element, c, x, l, j)                                              \
    ts_c128_product(TS_AS_C128(x), TS_AS_C128(((const Element *)(c).weights)[(l) + (j)]))
#define TS_TERM_KEPT_COMPLEX(Element, c, x, l, j) ts_kept_complex_term((c).skip, TS_AS_C128(x))

/* The minimum of two reals. Where `<` cannot decide, the two comparisons return one operand each.
 * OR-ing their bits then keeps a NaN, and gives -0 for -0 and +0. */
#define TS_DEFINE_LEAST(Real, Bits)                                                                \
    TS_SHARED Real ts_least_##Real(Real a, Real b) {                                               \
        Real one = a < b ? a : b, other = b < a ? b : a;                                           \
        Bits bits, other_bits;                                                                     \
        memcpy(&bits, &one, sizeof bits);                                                          \
        memcpy(&other_bits, &other, sizeof bits);                                                  \
        bits |= other_bits;                                                                        \
        memcpy(&one, &bits, sizeof bits);                                                          \
        return one;                                                                                \
    }
TS_DEFINE_LEAST(float, uint32_t)
TS_DEFINE_LEAST(double, uint64_t)

/* Every NaN is stored as the same NaN, so the result does not depend on its source or on the order
 * of the terms. */
TS_SHARED void ts_store_canonical(void *to, ts_dtype dtype, int64_t index, double value) {
    if (ts_real_is_single(dtype))
        ((float *)to)[index] = value == value ? (float)value : NAN;
    else
        ((double *)to)[index] = value == value ? value : (double)NAN;
}

TS_SHARED void ts_finish_real_sum(const ts_fold_spec *spec, void *to, int64_t index, double sum,
                                  double terms) {
    if (spec->op == TS_FOLD_COUNT) {
        ((int64_t *)to)[index] = (int64_t)terms;
        return;
    }
    if (terms == 0)
        sum = 0;
    if (spec->op == TS_FOLD_MEAN || spec->op == TS_FOLD_PI)
        sum /= terms;
    ts_store_canonical(to, spec->result_dtype, index, sum);
}

TS_SHARED void ts_finish_complex_sum(const ts_fold_spec *spec, void *to, int64_t index, ts_c128 sum,
                                     double terms) {
    ts_finish_real_sum(spec, to, 2 * index, sum.real, terms);
    ts_finish_real_sum(spec, to, 2 * index + 1, sum.imag, terms);
}

TS_SHARED void ts_finish_whole_sum(const ts_fold_spec *spec, void *to, int64_t index,
                                   ts_int128 sum) {
    if (spec->op != TS_FOLD_SUM) {
        ts_finish_real_sum(spec, to, index, (double)sum, (double)spec->length);
        return;
    }
    ((int64_t *)to)[index] = (int64_t)sum;
    if ((int64_t)sum != sum)
        spec->findings->overflowed = 1;
}

TS_SHARED void ts_finish_moments(const ts_fold_spec *spec, void *to, int64_t index,
                                 ts_moments root) {
    double variance = ts_moments_variance(root, (double)spec->ddof);
    ts_store_canonical(to, spec->result_dtype, index,
                       spec->op == TS_FOLD_STD ? sqrt(variance) : variance);
}

/* Each monoid's identity, its operation, how its root becomes element `i` of the result, and how
 * many terms that root has left out. */
#define TS_IDENTITY_REAL_SUM(Node, spec) (-0.0)
#define TS_JOIN_REAL_SUM(Node, a, b) ((a) + (b))
#define TS_FINISH_REAL_SUM(Node, spec, to, i, root)                                                \
    ts_finish_real_sum(spec, to, i, root, (double)(spec)->length)
#define TS_SKIPPED_REAL_SUM(spec, root) 0

#define TS_IDENTITY_WHOLE_SUM(Node, spec) 0
#define TS_JOIN_WHOLE_SUM(Node, a, b) ((a) + (b))
#define TS_FINISH_WHOLE_SUM(Node, spec, to, i, root) ts_finish_whole_sum(spec, to, i, root)
#define TS_SKIPPED_WHOLE_SUM(spec, root) 0

#define TS_IDENTITY_WHOLE_LEAST(Node, spec) ((Node)ts_integer_most((spec)->dtype))
#define TS_JOIN_WHOLE_LEAST(Node, a, b) ((a) < (b) ? (a) : (b))
#define TS_FINISH_WHOLE_LEAST(Node, spec, to, i, root)                                             \
    (((Node *)(to))[i] = (spec)->op == TS_FOLD_MAX ? (Node) ~(root) : (root))
#define TS_SKIPPED_WHOLE_LEAST(spec, root) 0

#define TS_IDENTITY_REAL_LEAST(Node, spec) INFINITY
#define TS_JOIN_REAL_LEAST(Node, a, b) ts_least_##Node(a, b)
#define TS_FINISH_REAL_LEAST(Node, spec, to, i, root)                                              \
    ts_store_canonical(to, (spec)->result_dtype, i, (spec)->op == TS_FOLD_MAX ? -(root) : (root))
#define TS_SKIPPED_REAL_LEAST(spec, root) 0

#define TS_IDENTITY_KEPT_SUM(Node, spec) ts_kept_of(-0.0, 0)
#define TS_JOIN_KEPT_SUM(Node, a, b) ts_kept_of((a).value + (b).value, (a).count + (b).count)
#define TS_FINISH_KEPT_SUM(Node, spec, to, i, root)                                                \
    ts_finish_real_sum(spec, to, i, (root).value, (root).count)
#define TS_SKIPPED_KEPT_SUM(spec, root) ((spec)->length - (int64_t)(root).count)

#define TS_IDENTITY_KEPT_LEAST(Node, spec) ts_kept_of(INFINITY, 0)
#define TS_JOIN_KEPT_LEAST(Node, a, b)                                                             \
    ts_kept_of(ts_least_double((a).value, (b).value), (a).count + (b).count)
#define TS_FINISH_KEPT_LEAST(Node, spec, to, i, root)                                              \
    TS_FINISH_REAL_LEAST(Node, spec, to, i, (root).count > 0 ? (root).value : (double)NAN)
#define TS_SKIPPED_KEPT_LEAST(spec, root) ((spec)->length - (int64_t)(root).count)

#define TS_IDENTITY_MOMENTS(Node, spec) ts_moments_term(true, 0)
#define TS_JOIN_MOMENTS(Node, a, b) ts_moments_join(a, b)
#define TS_FINISH_MOMENTS(Node, spec, to, i, root) ts_finish_moments(spec, to, i, root)
#define TS_SKIPPED_MOMENTS(spec, root) ((spec)->length - (int64_t)(root).count)

#define TS_IDENTITY_COMPLEX_SUM(Node, spec) ts_c128_of(-0.0, -0.0)
#define TS_JOIN_COMPLEX_SUM(Node, a, b) ts_c128_sum(a, b)
#define TS_FINISH_COMPLEX_SUM(Node, spec, to, i, root)                                             \
    ts_finish_complex_sum(spec, to, i, root, (double)(spec)->length)
#define TS_SKIPPED_COMPLEX_SUM(spec, root) 0

#define TS_IDENTITY_KEPT_COMPLEX_SUM(Node, spec) ts_kept_complex_of(ts_c128_of(-0.0, -0.0), 0)
#define TS_JOIN_KEPT_COMPLEX_SUM(Node, a, b)                                                       \
    ts_kept_complex_of(ts_c128_sum((a).value, (b).value), (a).count + (b).count)
#define TS_FINISH_KEPT_COMPLEX_SUM(Node, spec, to, i, root)                                        \
    ts_finish_complex_sum(spec, to, i, (root).value, (root).count)
#define TS_SKIPPED_KEPT_COMPLEX_SUM(spec, root) ((spec)->length - (int64_t)(root).count)
