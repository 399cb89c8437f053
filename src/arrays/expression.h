/* An element-wise expression as a tree. Pure. */
#pragma once

#include "arrays/program.h"

/* What is known of a value, each within the next. */
typedef enum { TS_VALUE_TRUTH, TS_VALUE_BYTE, TS_VALUE_WHOLE, TS_VALUE_REAL } ts_value_kind;

/* What a name stands for. */
typedef struct {
    const char *name;
    int array;          /* its number, or -1 for `value` */
    ts_value_kind kind; /* of the array */
    double value;
} ts_symbol;

typedef struct {
    ts_operator op; /* TS_OP_LOAD for a leaf; TS_OP_WHERE has three operands */
    ts_value_kind kind;
    int operand_count, operands[3]; /* earlier nodes */
    int array;                      /* of a leaf, as in ts_symbol */
    double value;
} ts_node;

enum { TS_MOST_NODES = 512 };

/* The last node is the root. Parts that have no array in them are constants already. */
typedef struct {
    int node_count;
    ts_node nodes[TS_MOST_NODES];
} ts_expression;

/* A message gives the position of the mistake. Sets a bit of `*used` for each symbol that occurs.
 */
ts_status ts_expression_parse(const char *text, const ts_symbol *symbols, int symbol_count,
                              ts_expression *expression, unsigned *used);

/* Whether the text is a name: a letter or _, and then digits too. */
bool ts_expression_is_name(const char *text);

/* ---- operators.c */

/* By its name in NumPy. False if there is none. */
bool ts_operator_find(const char *name, ts_operator *op, int *operand_count);

/* In f64, on the host. `values` has as many as the operator takes. */
double ts_operator_apply(ts_operator op, const double *values);

/* ---- compile.c */

/* Fails if the expression is too long, or has a constant that `dtype` cannot hold. */
ts_status ts_program_compile(const ts_expression *expression, ts_dtype dtype, ts_program *program);

/* Of an operand that holds the box `own`, for a result that holds `box`. Their last axes match. */
ts_broadcast ts_broadcast_make(const void *data, const ts_box *own, const ts_box *box);
