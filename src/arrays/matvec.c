#include <inttypes.h>

#include "arrays/reducing.h"
#include "core/text.h"
#include "data/describing.h"

/* Tables and MATLAB have no arrays of one axis, so a single row or column counts too. */
static bool is_vector(const ts_shape *shape) {
    return shape->axes == 1 || (shape->axes == 2 && (shape->size[0] == 1 || shape->size[1] == 1));
}

static ts_status run_matvec(ts_run *run, const void *arguments) {
    bool transposed = ((const ts_matvec_options *)arguments)->transpose;
    ts_source *matrix = &run->sources[0], *vector = &run->sources[1];
    ts_reduction reduction = {.op = TS_FOLD_DOT,
                              .source = matrix,
                              .weights = vector,
                              .shape = matrix->shape,
                              .axis = transposed ? 0 : 1};
    if (matrix->shape.axes != 2)
        return ts_fail(TS_BAD_INPUT, "%s has the shape %s, but A needs two axes", matrix->text,
                       ts_text_shape(&matrix->shape).text);
    int64_t length = matrix->shape.size[reduction.axis];
    if (!is_vector(&vector->shape) || ts_shape_elements(&vector->shape) != length)
        return ts_fail(TS_BAD_INPUT,
                       "the shapes do not fit: %s is %s and %s is %s, but X must be a vector with "
                       "one element for each of A's %" PRId64 " %s; see --transpose",
                       matrix->text, ts_text_shape(&matrix->shape).text, vector->text,
                       ts_text_shape(&vector->shape).text, length, transposed ? "rows" : "columns");
    run->description =
        ts_description_of_product(matrix->array->description, !reduction.axis, NULL, 0);
    ts_source_flatten(vector);
    ts_status status = ts_run_float_dtype(run, false, &reduction.dtype);
    reduction.result_dtype = reduction.dtype;
    return status ? status : ts_reducing_run(run, reduction, NULL);
}

ts_matvec_options ts_matvec_defaults(void) {
    return (ts_matvec_options){.common = ts_defaults()};
}

ts_status ts_matvec(ts_context *context, const ts_array *a, const ts_array *x,
                    const ts_matvec_options *options, ts_array *result) {
    ts_matvec_options given = options ? *options : ts_matvec_defaults();
    return ts_run_operation(context, &(ts_operation){"matvec", run_matvec, &given, &given.common,
                                                     result, .operands = {{"A", a}, {"X", x}},
                                                     .takes_complex = true});
}
