/* An expression as both back ends run it: a list of steps that change one accumulator. Each step
 * works on many elements at once, so interpreting it costs little. */
#pragma once

#include <math.h>

#include "core/box.h"

/* NumPy's remainder has the sign of the divisor, where fmod's has that of the dividend. */
#define TS_WRAPS(a, b) (fmod(a, b) != 0 && (fmod(a, b) < 0) != ((b) < 0))
#define TS_BITS(a) (fabs(a) < 0x1p63 ? (int64_t)(a) : 0)

/* X(NumPy's name, operands, value), where `a` and `b` are of the type `Real`. C needs <tgmath.h>
 * for them. Those of the first list are short, and round exactly, so both back ends agree. */
#define TS_SHORT_OPERATORS(X)                                                                      \
    X(add, 2, a + b)                                                                               \
    X(subtract, 2, a - b)                                                                          \
    X(multiply, 2, (a) * (b))                                                                      \
    X(divide, 2, a / b)                                                                            \
    X(minimum, 2, a < b || a != a ? a : b)                                                         \
    X(maximum, 2, a > b || a != a ? a : b)                                                         \
    X(fmin, 2, a < b || b != b ? a : b)                                                            \
    X(fmax, 2, a > b || b != b ? a : b)                                                            \
    X(less, 2, a < b)                                                                              \
    X(less_equal, 2, a <= b)                                                                       \
    X(greater, 2, a > b)                                                                           \
    X(greater_equal, 2, a >= b)                                                                    \
    X(equal, 2, a == b)                                                                            \
    X(not_equal, 2, a != b)                                                                        \
    X(logical_and, 2, a != 0 && b != 0)                                                            \
    X(logical_or, 2, a != 0 || b != 0)                                                             \
    X(logical_xor, 2, (a != 0) != (b != 0))                                                        \
    X(logical_not, 1, a == 0)                                                                      \
    X(isnan, 1, a != a)                                                                            \
    X(isinf, 1, fabs(a) == (Real)INFINITY)                                                         \
    X(isfinite, 1, fabs(a) < (Real)INFINITY)                                                       \
    X(negative, 1, -a)                                                                             \
    X(abs, 1, fabs(a))                                                                             \
    X(sign, 1, a != a ? a : (Real)((a > 0) - (a < 0)))                                             \
    X(square, 1, (a) * (a))                                                                        \
    X(sqrt, 1, sqrt(a))                                                                            \
    X(floor, 1, floor(a))                                                                          \
    X(ceil, 1, ceil(a))                                                                            \
    X(trunc, 1, trunc(a))                                                                          \
    X(round, 1, rint(a))                                                                           \
    X(deg2rad, 1, (a) * (Real)(M_PI / 180))                                                        \
    X(rad2deg, 1, (a) * (Real)(180 / M_PI))

/* These round exactly too. */
#define TS_LONG_OPERATORS(X)                                                                       \
    X(bitwise_and, 2, TS_BITS(a) & TS_BITS(b))                                                     \
    X(bitwise_or, 2, TS_BITS(a) | TS_BITS(b))                                                      \
    X(bitwise_xor, 2, TS_BITS(a) ^ TS_BITS(b))                                                     \
    X(remainder, 2, TS_WRAPS(a, b) ? fmod(a, b) + b : copysign(fmod(a, b), b))                     \
    X(floor_divide, 2, b == 0 ? a / b : rint((a - fmod(a, b)) / b) - TS_WRAPS(a, b))

/* Each back end takes these from its own library, so their last bits differ. */
#define TS_LIBRARY_OPERATORS(X)                                                                    \
    X(power, 2, pow(a, b))                                                                         \
    X(hypot, 2, hypot(a, b))                                                                       \
    X(arctan2, 2, atan2(a, b))                                                                     \
    X(cbrt, 1, cbrt(a))                                                                            \
    X(exp, 1, exp(a))                                                                              \
    X(exp2, 1, exp2(a))                                                                            \
    X(expm1, 1, expm1(a))                                                                          \
    X(log, 1, log(a))                                                                              \
    X(log2, 1, log2(a))                                                                            \
    X(log10, 1, log10(a))                                                                          \
    X(log1p, 1, log1p(a))                                                                          \
    X(sin, 1, sin(a))                                                                              \
    X(cos, 1, cos(a))                                                                              \
    X(tan, 1, tan(a))                                                                              \
    X(arcsin, 1, asin(a))                                                                          \
    X(arccos, 1, acos(a))                                                                          \
    X(arctan, 1, atan(a))                                                                          \
    X(sinh, 1, sinh(a))                                                                            \
    X(cosh, 1, cosh(a))                                                                            \
    X(tanh, 1, tanh(a))                                                                            \
    X(arcsinh, 1, asinh(a))                                                                        \
    X(arccosh, 1, acosh(a))                                                                        \
    X(arctanh, 1, atanh(a))                                                                        \
    X(erf, 1, erf(a))                                                                              \
    X(erfc, 1, erfc(a))

#define TS_OPERATORS(X) TS_SHORT_OPERATORS(X) TS_LONG_OPERATORS(X) TS_LIBRARY_OPERATORS(X)

/* In a step, `a` is the accumulator and `b` the step's operand. */
#define TS_OPERATOR_CODE(name, operands, value) TS_OP_##name,
typedef enum {
    TS_OP_LOAD,  /* a = b */
    TS_OP_SAVE,  /* into a slot */
    TS_OP_WHERE, /* notes where a is not 0; then a = b */
    TS_OP_ELSE,  /* a = b, but for those places */
    TS_OPERATORS(TS_OPERATOR_CODE) TS_OP_COUNT,
    TS_OP_FIRST_LONG = TS_OP_bitwise_and,
    TS_OP_FIRST_OF_LIBRARY = TS_OP_power
} ts_operator;

typedef enum { TS_FROM_NOWHERE, TS_FROM_ARRAY, TS_FROM_CONSTANT, TS_FROM_SLOT } ts_step_source;

typedef struct {
    uint8_t op;       /* a ts_operator */
    uint8_t from;     /* a ts_step_source */
    uint8_t index;    /* of the array, constant or slot */
    bool is_reversed; /* the operator takes b and a */
} ts_step;

/* With the operands, a program fits the 4 KiB that a kernel's arguments may have. */
enum { TS_MOST_STEPS = 256, TS_MOST_CONSTANTS = 64, TS_MOST_SLOTS = 8 };

typedef struct {
    int step_count;
    ts_step steps[TS_MOST_STEPS];
    double constants[TS_MOST_CONSTANTS];
} ts_program;

/* An operand's axes form up to four groups of neighbours, between those along which it is
 * broadcast. Element i of the result has the index i / below % size in a group. */
typedef struct {
    const void *data; /* aligned to 16 bytes */
    int group_count;
    struct {
        int64_t below, size;
    } groups[TS_MAX_AXES / 2]; /* from the last axis to the first */
} ts_broadcast;

/* After so many elements of the result, the operand starts again. */
static inline int64_t ts_broadcast_period(const ts_broadcast *array) {
    int last = array->group_count - 1;
    return last < 0 ? 1 : array->groups[last].below * array->groups[last].size;
}

typedef struct {
    const ts_program *program; /* in host memory, until the queue has run it */
    ts_dtype dtype;            /* of the operands: f32 or f64 */
    ts_dtype result_dtype;     /* that, or u8 */
    int64_t count;
    int array_count;
    ts_broadcast arrays[TS_MAX_VARIABLES];
    void *to;
} ts_evaluation;
