#include <float.h>
#include <math.h>

#include "arrays/elementwise.h"
#include "core/narrow.h"

/* Operands are converted as they are read or generated, which leaves a copy to do. */
static void copy_tile(void *context, const ts_device *device, const ts_box *box,
                      void *const *inputs, void *output) {
    const ts_dtype *dtype = context;
    ts_device_copy(device, device->compute, output, inputs[0],
                   ts_box_elements(box) * ts_dtype_size(*dtype));
}

/* Within half a step of the type, or at the end of an integer's range. */
static long double expect_copy(const void *context, const ts_exact *operands, int part,
                               double *bound) {
    ts_dtype dtype = *(const ts_dtype *)context;
    long double value = operands[0].part[part];
    if (ts_dtype_is_float(dtype)) {
        *bound = ts_real_is_single(dtype)
                     ? fmax((double)fabsl(value) * FLT_EPSILON, FLT_TRUE_MIN) / 2
                     : 0;
        return value;
    }
    *bound = 0.5;
    return isnan(value) ? 0 : fminl(fmaxl(value, ts_integer_least(dtype)), ts_integer_most(dtype));
}

static ts_status run_convert(ts_run *run, const void *arguments) {
    (void)arguments;
    ts_dtype own = run->sources[0].dtype;
    bool has_type = run->result && run->result->kind == TS_ARRAY_MEMORY;
    ts_dtype dtype = ts_run_dtype(run, has_type ? run->result->dtype : own);
    run->options.dtype = dtype == own ? run->options.dtype : (int)dtype;
    const ts_reader *file = run->sources[0].reader;
    run->target.has_alpha =
        file && file->has_alpha && ts_reader_channel_axis(file) == file->shape.axes - 1;
    run->description = ts_description_copy(run->sources[0].array->description);
    run->may_saturate = true;
    return ts_elementwise_run(run,
                              &(ts_elementwise){.shape = run->sources[0].shape,
                                                .dtype = dtype,
                                                .result_dtype = dtype,
                                                .kernel = copy_tile,
                                                .expect = expect_copy,
                                                .check_dtype = ts_dtype_is_complex(dtype) ? TS_C128
                                                               : ts_dtype_is_float(dtype) ? TS_F64
                                                                                          : own,
                                                .context = &dtype});
}

ts_status ts_convert(ts_context *context, const ts_array *a, const ts_options *options,
                     ts_array *result) {
    return ts_run_operation(context,
                            &(ts_operation){"convert", run_convert, NULL, options, result,
                                            .operands = {{"A", a}}, .takes_complex = true});
}
