/* Reductions along the middle axis of a dense (outer, length, inner) array.
 *
 * A sum follows one tree, which the shape of the whole array fixes. Its leaves are `leaf`
 * consecutive indices. In a leaf, term j joins running sum j mod `lanes`; those are then halved:
 * sum j + sum j + lanes/2, and likewise on the half that remains. Above the leaves, neighbours are
 * added in pairs. Terms past the end count as -0. So any aligned power-of-two run of leaves is a
 * "node", whose value is the same whoever computes it, and a term takes at most
 * ceil(log2 length) + 11 roundings. */
#pragma once

#include "arrays/program.h"
#include "core/complex.h"
#include "core/missing.h"
#include "runtime/backend.h"

typedef enum {
    TS_FOLD_MIN, /* the first seven are those of ts_reduce_op */
    TS_FOLD_MAX,
    TS_FOLD_SUM,
    TS_FOLD_MEAN,
    TS_FOLD_STD,
    TS_FOLD_VAR,
    TS_FOLD_COUNT,
    TS_FOLD_DOT, /* the sum of element times weight */
    TS_FOLD_PI   /* the mean of 4 / (1 + x^2) at the midpoints of [0, 1]; it reads no data */
} ts_fold_op;

static inline bool ts_fold_is_extreme(ts_fold_op op) {
    return op == TS_FOLD_MIN || op == TS_FOLD_MAX;
}

static inline bool ts_fold_is_spread(ts_fold_op op) {
    return op == TS_FOLD_STD || op == TS_FOLD_VAR;
}

/* Where `inner` is too short to fill a SIMD vector or a warp, the lanes run along the reduced axis
 * instead, so that memory is read in order. */
enum { TS_FOLD_NARROW_INNER = 16, TS_FOLD_NARROW_LEAF = 512, TS_FOLD_MOST_LANES = 32 };

/* What the roots of a reduction add up, beside its result. */
typedef struct {
    int64_t skipped;    /* terms that were left out */
    int64_t overflowed; /* 1 if an integer sum does not fit i64 */
} ts_fold_findings;

/* The settings of a whole reduction. */
typedef struct {
    ts_fold_op op;
    ts_skip skip; /* only of floats; a term that is left out counts as one past the end */
    ts_dtype dtype, result_dtype;
    int64_t length;             /* of the whole axis */
    int64_t ddof;               /* of a variance */
    int64_t leaf;               /* ts_fold_leaf of the whole array's inner extent */
    ts_fold_findings *findings; /* on the device */
} ts_fold_spec;

/* One node for each of outer x inner outputs. */
typedef struct {
    int64_t outer, length, inner;
    int64_t first;    /* the index, on the whole axis, of the first term */
    const void *from; /* elements, or with `from_nodes` equal nodes (the last may be smaller) */
    bool from_nodes;
    const void *weights; /* `length` of them, for TS_FOLD_DOT */
    void *to;            /* nodes, or with `finishes` the results; may be `from` for two nodes */
    bool finishes;       /* this node is the root */
    void *workspace;
} ts_fold;

int64_t ts_fold_leaf(int64_t inner);
int64_t ts_fold_node_size(ts_fold_op op, ts_skip skip, ts_dtype dtype);

/* The nodes of workspace that serve any fold of at most that many outputs and that length. */
int64_t ts_fold_workspace(int64_t outputs, int64_t length);

/* Queues the fold, as a series of passes. */
void ts_fold_run(const ts_backend *backend, ts_queue *queue, const ts_fold_spec *spec,
                 const ts_fold *fold);

/* The most that one pass joins above the leaves. */
enum { TS_FOLD_WIDEST_SPAN = 256 };

/* Joins each `span` terms, and leaves (outer, ceil(length / span), inner) nodes: at least one
 * along the axis. The span is a leaf if there are `lanes`, else a power of two. */
typedef struct {
    ts_fold_spec spec;
    ts_fold fold;
    int reducer; /* its position in TS_REDUCERS */
    int64_t span, groups;
    int lanes; /* 0 above the leaves */
} ts_fold_pass;

typedef struct ts_fold_kernels {
    void (*pass)(ts_queue *queue, const ts_fold_pass *pass);
} ts_fold_kernels;

/* ---- Element-wise arithmetic on dense buffers. Each product and each sum is rounded, as in NumPy.
 */

typedef enum { TS_LINEAR_ADD, TS_LINEAR_SCALE, TS_LINEAR_AXPY, TS_LINEAR_AXPBY } ts_linear_op;

/* x + y, alpha x, alpha x + y, or alpha x + beta y. The buffers are aligned to 16 bytes, and `to`
 * may be one of the others. */
typedef struct {
    ts_linear_op op;
    ts_dtype dtype;         /* of floats */
    ts_complex alpha, beta; /* values of that type */
    int64_t count;
    const void *x, *y;
    void *to;
} ts_linear;

/* Real factors scale each part of a complex number by itself, so that an infinite part leaves the
 * other as it is. Returns the same operation on reals then. */
static inline ts_linear ts_linear_simplify(ts_linear linear) {
    if (linear.alpha.imag == 0 && linear.beta.imag == 0) {
        linear.count *= ts_dtype_parts(linear.dtype);
        linear.dtype = ts_dtype_part(linear.dtype);
    }
    return linear;
}

/* For the host and the GPU, in the type of its arguments. It does not evaluate y for a scale. */
#define TS_LINEAR_VALUE(op, alpha, x, beta, y)                                                     \
    ((op) == TS_LINEAR_ADD     ? (x) + (y)                                                         \
     : (op) == TS_LINEAR_SCALE ? (alpha) * (x)                                                     \
     : (op) == TS_LINEAR_AXPY  ? (alpha) * (x) + (y)                                               \
                               : (alpha) * (x) + (beta) * (y))

/* Element `i` of an operation that has a complex factor. */
#define TS_DEFINE_COMPLEX_LINEAR(Element, Real)                                                    \
    TS_SHARED Element Element##_times(ts_complex factor, Element z) {                              \
        Real real = (Real)factor.real, imag = (Real)factor.imag;                                   \
        Element product = {real * z.real + (Real)ts_hidden_negative(factor.imag) * z.imag,         \
                           real * z.imag + imag * z.real};                                         \
        return product;                                                                            \
    }                                                                                              \
    TS_SHARED void Element##_linear(const ts_linear *linear, int64_t i) {                          \
        Element sum = Element##_times(linear->alpha, ((const Element *)linear->x)[i]);             \
        if (linear->op != TS_LINEAR_SCALE) {                                                       \
            Element y = ((const Element *)linear->y)[i];                                           \
            y = linear->op == TS_LINEAR_AXPBY ? Element##_times(linear->beta, y) : y;              \
            sum.real += y.real;                                                                    \
            sum.imag += y.imag;                                                                    \
        }                                                                                          \
        ((Element *)linear->to)[i] = sum;                                                          \
    }
TS_DEFINE_COMPLEX_LINEAR(ts_c64, float)
TS_DEFINE_COMPLEX_LINEAR(ts_c128, double)

typedef struct ts_elementwise_kernels {
    void (*linear)(ts_queue *queue, const ts_linear *linear);
    void (*evaluate)(ts_queue *queue, const ts_evaluation *evaluation);
} ts_elementwise_kernels;
