/* Arithmetic rounds exactly, so the check repeats it bit for bit. A library's function may be a few
 * units in the last place off. From there on each value carries a radius, which an operation finds
 * by trying the ends of its operands' intervals. */
#include "arrays/eval_check.h"

#include <float.h>

#include "core/narrow.h"

/* CUDA's worst are 5 units in the last place, and glibc's 7. */
enum { LIBRARY_ULPS = 12 };

typedef struct {
    double value, radius;
} estimate;

/* Where the ends of the intervals say nothing of what lies between them. */
static bool may_jump_inside(ts_operator op, const estimate *of) {
    double reach = of[0].radius + of[1].radius;
    switch (op) {
    case TS_OP_equal:
    case TS_OP_not_equal: return fabs(of[0].value - of[1].value) <= reach;
    case TS_OP_divide:
    case TS_OP_floor_divide:
    case TS_OP_remainder: return of[1].radius > 0 && fabs(of[1].value) <= of[1].radius;
    case TS_OP_sin:
    case TS_OP_cos:
    case TS_OP_tan: return reach > 0.1 * (op == TS_OP_tan ? fabs(cos(of[0].value)) : 1);
    case TS_OP_WHERE:
    case TS_OP_power:
    case TS_OP_logical_not: return of[0].radius > 0 && fabs(of[0].value) <= of[0].radius;
    default: return false;
    }
}

static double apply(ts_operator op, const double *values, ts_dtype dtype) {
    if (op == TS_OP_deg2rad || op == TS_OP_rad2deg) /* their factor is rounded too */
        return ts_narrow(values[0] * ts_narrow(ts_operator_apply(op, (double[3]){1}), dtype),
                         dtype);
    return ts_narrow(ts_operator_apply(op, values), dtype);
}

static estimate estimate_node(const ts_node *node, const estimate *of, ts_dtype dtype) {
    double values[3] = {of[0].value, of[1].value, of[2].value};
    estimate own = {apply(node->op, values, dtype), 0};
    bool is_exact = of[0].radius + of[1].radius + of[2].radius == 0;
    for (int corner = 0; !is_exact && corner < 1 << node->operand_count; corner++) {
        for (int o = 0; o < node->operand_count; o++)
            values[o] = of[o].value + (corner >> o & 1 ? of[o].radius : -of[o].radius);
        double other = apply(node->op, values, dtype);
        if (other != own.value && !(isnan(other) && isnan(own.value)))
            own.radius =
                isfinite(other - own.value) ? fmax(own.radius, fabs(other - own.value)) : INFINITY;
    }
    if (!is_exact &&
        (may_jump_inside(node->op, of) || isinf(of[0].radius + of[1].radius + of[2].radius)))
        own.radius = INFINITY;
    bool single = ts_real_is_single(dtype);
    bool is_rough = node->op >= TS_OP_FIRST_OF_LIBRARY ||
                    (single && node->op == TS_OP_floor_divide && fabs(own.value) > 0x1p22);
    bool may_underflow = node->op == TS_OP_exp || node->op == TS_OP_exp2 ||
                         node->op == TS_OP_erfc || node->op == TS_OP_arctan2 ||
                         (node->op == TS_OP_power && of[0].value != 0);
    is_rough &= own.value != 0 || may_underflow;
    if ((is_rough || own.radius > 0) && isfinite(own.value))
        own.radius += (is_rough ? LIBRARY_ULPS : 1) *
                      ((fabs(own.value) + own.radius) * (single ? FLT_EPSILON : DBL_EPSILON) +
                       (single ? FLT_TRUE_MIN : DBL_TRUE_MIN));
    return own;
}

long double ts_expression_expect(const void *context, const ts_exact *operands, int part,
                                 double *bound) {
    (void)part;
    const ts_checked_expression *self = context;
    estimate found[TS_MOST_NODES], last = {0};
    for (int n = 0; n < self->expression.node_count; n++) {
        const ts_node *node = &self->expression.nodes[n];
        estimate of[3] = {{0}};
        for (int o = 0; o < node->operand_count; o++)
            of[o] = found[node->operands[o]];
        found[n] = last = node->op != TS_OP_LOAD ? estimate_node(node, of, self->dtype)
                          : node->array < 0 ? (estimate){ts_narrow(node->value, self->dtype), 0}
                                            : (estimate){(double)operands[node->array].part[0], 0};
    }
    *bound = last.radius;
    return last.value;
}
