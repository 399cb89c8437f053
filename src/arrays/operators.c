#include <string.h>
#include <tgmath.h>

#include "arrays/expression.h"

bool ts_operator_find(const char *name, ts_operator *op, int *operand_count) {
#define ENTRY(name, operands, value) {#name, TS_OP_##name, operands},
    static const struct {
        const char *name;
        ts_operator op;
        int operand_count;
    } known[] = {
        {"where", TS_OP_WHERE, 3},   {"absolute", TS_OP_abs, 1},    {"rint", TS_OP_round, 1},
        {"mod", TS_OP_remainder, 2}, {"radians", TS_OP_deg2rad, 1}, {"degrees", TS_OP_rad2deg, 1},
        TS_OPERATORS(ENTRY)};
    for (int k = 0; k < TS_LENGTH(known); k++) {
        if (strcmp(name, known[k].name) == 0) {
            *op = known[k].op;
            *operand_count = known[k].operand_count;
            return true;
        }
    }
    return false;
}

double ts_operator_apply(ts_operator op, const double *values) {
    typedef double Real;
    Real a = values[0], b = values[1];
#define CASE(name, operands, value)                                                                \
    case TS_OP_##name: return (Real)(value);
    switch (op) {
        TS_OPERATORS(CASE)
    case TS_OP_WHERE: return a != 0 ? b : values[2];
    default: return a;
    }
}
