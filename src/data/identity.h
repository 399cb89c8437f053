/* Whether two operands are one. */
#pragma once

#include "data/array.h"

/* Collective. Whether `b` is the same dataset, generator or memory as `a`. With `is_transposed`,
 * whether it is the same memory, seen as a matrix with its axes exchanged. */
bool ts_arrays_are_one(const ts_array *a, const ts_array *b, bool is_transposed);
