#include <inttypes.h>

#include "arrays/reducing.h"
#include "core/parse.h"
#include "core/text.h"
#include "runtime/comm.h"

static ts_status choose_axis(ts_source *source, int64_t given, int *axis) {
    if (given == TS_UNSET) {
        ts_source_flatten(source);
        *axis = 0;
        return TS_OK;
    }
    int axes = source->shape.axes;
    if (given < -axes || given >= axes)
        return ts_fail(TS_BAD_INPUT,
                       "--axis %" PRId64
                       ": %s has the shape %s, so it has no such axis; axes count from 0",
                       given, source->text, ts_text_shape(&source->shape).text);
    *axis = (int)(given < 0 ? given + axes : given);
    return TS_OK;
}

static ts_status choose_skip(ts_source *source, const ts_reduce_options *given, ts_dtype dtype) {
    if (given->skip_nan && given->keep_missing)
        return ts_fail(TS_BAD_INPUT, "give --skip-nan or --keep-missing, not both");
    if (!ts_dtype_is_float(dtype) || given->keep_missing)
        source->skip = TS_SKIP_NOTHING;
    else if (given->skip_nan)
        source->skip = TS_SKIP_NAN;
    else if (ts_source_marks_missing(source))
        source->skip = TS_SKIP_MISSING;
    return TS_OK;
}

static void report_skipped(ts_run *run) {
    ts_source *source = run->sources;
    ts_record *record = &run->record;
    ts_loader_settle(&run->engine.loader, source);
    int64_t skipped = ts_comm_total(source->skipped);
    json_object_set_new(record->result, "skipped", json_integer(skipped));
    if (skipped > 0)
        record->outcome = ts_sprintf("skipped %" PRId64 " missing value%s of %" PRId64, skipped,
                                     ts_text_plural(skipped), ts_shape_elements(&source->shape));
}

static ts_status run_reduce(ts_run *run, const void *arguments) {
    const ts_reduce_options *own = arguments;
    if (ts_count_validate("--op", own->op, 0, TS_REDUCE_MEAN))
        return TS_BAD_INPUT;
    ts_source *source = &run->sources[0];
    ts_dtype dtype = ts_run_dtype(run, source->dtype);
    ts_reduction reduction = {
        .op = own->op, .dtype = dtype, .result_dtype = dtype, .source = source};
    ts_status status = choose_axis(source, own->axis, &reduction.axis);
    reduction.shape = source->shape;
    if (!status)
        status = choose_skip(source, own, dtype);
    if (status)
        return status;
    bool is_extreme = ts_fold_is_extreme(reduction.op);
    if (reduction.op == TS_FOLD_MEAN && run->options.dtype >= 0 && !ts_dtype_is_float(dtype))
        return ts_fail(TS_BAD_INPUT, "--dtype %s: a mean is f32 or f64", ts_dtype_name(dtype));
    if (!is_extreme && !ts_dtype_is_float(dtype))
        reduction.result_dtype = reduction.op == TS_FOLD_SUM ? TS_I64 : TS_F64;
    if (is_extreme && (ts_dtype_is_complex(dtype) || ts_dtype_is_complex(source->dtype)))
        return ts_fail(TS_BAD_INPUT,
                       "complex numbers have no order, so --op takes only sum or mean");
    if (is_extreme && source->shape.size[reduction.axis] == 0)
        return ts_fail(TS_BAD_INPUT, "%s has no elements to take the %s of", source->text,
                       reduction.op == TS_FOLD_MIN ? "minimum" : "maximum");
    status = ts_reducing_run(run, reduction, NULL);
    if (!status && source->skip)
        report_skipped(run);
    return status;
}

ts_reduce_options ts_reduce_defaults(void) {
    return (ts_reduce_options){ts_defaults(), TS_REDUCE_SUM, .axis = TS_UNSET};
}

ts_status ts_reduce(ts_context *context, const ts_array *a, const ts_reduce_options *options,
                    ts_array *result) {
    ts_reduce_options given = options ? *options : ts_reduce_defaults();
    return ts_run_operation(context,
                            &(ts_operation){"reduce", run_reduce, &given, &given.common, result,
                                            .operands = {{"A", a}}, .takes_complex = true});
}
