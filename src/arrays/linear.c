/* add, scale and axpy. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "arrays/elementwise.h"
#include "arrays/kernels.h"
#include "core/narrow.h"
#include "core/text.h"
#include "data/describing.h"
#include "io/cf/variable.h"

static void compute_tile(void *context, const ts_device *device, const ts_box *box,
                         void *const *inputs, void *output) {
    ts_linear linear = *(const ts_linear *)context;
    linear.count = ts_box_elements(box);
    linear.x = inputs[0];
    linear.y = inputs[1];
    linear.to = output;
    device->backend->elementwise->linear(device->compute, &linear);
}

/* In extended precision, unless the type overflows. */
static long double product_of(double factor, long double value, ts_dtype dtype) {
    double rounded = ts_narrow((double)(factor * value), dtype);
    return isinf(rounded) ? rounded : factor * value;
}

/* Within one rounding of each product and of each sum. */
static long double expect(const void *context, const ts_exact *operands, int part, double *bound) {
    const ts_linear *linear = context;
    bool single = ts_real_is_single(linear->dtype);
    long double product = product_of(linear->alpha.real, operands[0].part[part], linear->dtype);
    long double sizes = fabsl(product);
    if (linear->alpha.imag != 0) {
        long double other = product_of(linear->alpha.imag, operands[0].part[!part], linear->dtype);
        product = product_of(1, part ? product + other : product - other, linear->dtype);
        sizes += fabsl(other) + fabsl(product);
    }
    long double sum = linear->op == TS_LINEAR_SCALE ? product : product + operands[1].part[part];
    *bound = (double)((single ? FLT_EPSILON : DBL_EPSILON) * (sizes + fabsl(sum))) +
             (single ? FLT_TRUE_MIN : DBL_TRUE_MIN) * ts_dtype_parts(linear->dtype);
    return sum;
}

static const char *shared_units(const ts_source *x, const ts_source *y) {
    const char *own = ts_description_units(x->array->description),
               *other = ts_description_units(y->array->description);
    return own && other && strcmp(own, other) == 0 && !ts_cf_epoch(own) ? own : NULL;
}

static ts_status run_linear(ts_run *run, const void *arguments) {
    ts_linear linear = *(const ts_linear *)arguments;
    const ts_source *x = &run->sources[0], *y = &run->sources[1];
    if (linear.op != TS_LINEAR_SCALE && !ts_shape_equal(&x->shape, &y->shape))
        return ts_fail(TS_BAD_INPUT,
                       "the shapes do not fit: %s is %s and %s is %s, but %s needs "
                       "them equal",
                       x->text, ts_text_shape(&x->shape).text, y->text,
                       ts_text_shape(&y->shape).text, run->record.command);
    ts_status status = ts_run_float_dtype(run, linear.alpha.imag != 0, &linear.dtype);
    if (!status)
        status = ts_run_narrow_factor(&linear.alpha, linear.dtype);
    if (!status)
        status = ts_elementwise_describe(run, &x->shape,
                                         linear.op == TS_LINEAR_ADD ? shared_units(x, y) : NULL);
    if (status)
        return status;
    return ts_elementwise_run(run, &(ts_elementwise){.shape = x->shape,
                                                     .dtype = linear.dtype,
                                                     .result_dtype = linear.dtype,
                                                     .kernel = compute_tile,
                                                     .expect = expect,
                                                     .check_dtype = linear.dtype,
                                                     .context = &linear});
}

ts_status ts_add(ts_context *context, const ts_array *a, const ts_array *b,
                 const ts_options *options, ts_array *result) {
    ts_linear linear = {TS_LINEAR_ADD, .alpha = {1, 0}};
    return ts_run_operation(context, &(ts_operation){"add", run_linear, &linear, options, result,
                                                     .operands = {{"A", a}, {"B", b}},
                                                     .takes_complex = true});
}

ts_status ts_scale(ts_context *context, const ts_array *a, ts_complex by, const ts_options *options,
                   ts_array *result) {
    ts_linear linear = {TS_LINEAR_SCALE, .alpha = by};
    return ts_run_operation(context,
                            &(ts_operation){"scale", run_linear, &linear, options, result,
                                            .operands = {{"A", a}}, .takes_complex = true});
}

ts_status ts_axpy(ts_context *context, const ts_array *x, const ts_array *y, ts_complex alpha,
                  const ts_options *options, ts_array *result) {
    ts_linear linear = {TS_LINEAR_AXPY, .alpha = alpha};
    return ts_run_operation(context, &(ts_operation){"axpy", run_linear, &linear, options, result,
                                                     .operands = {{"X", x}, {"Y", y}},
                                                     .takes_complex = true});
}
