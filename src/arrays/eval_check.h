/* --check of eval walks the expression's tree for each element, and so shares neither the program
 * nor the broadcasting with the kernels. */
#pragma once

#include "arrays/elementwise.h"
#include "arrays/expression.h"

typedef struct {
    ts_expression expression;
    ts_dtype dtype; /* to which each operation is rounded */
} ts_checked_expression;

/* The `expect` of a ts_elementwise whose context starts with a ts_checked_expression. */
long double ts_expression_expect(const void *context, const ts_exact *operands, int part,
                                 double *bound);
