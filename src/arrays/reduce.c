#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "arrays/reducing.h"
#include "core/parse.h"
#include "core/text.h"
#include "data/describing.h"
#include "io/cf/variable.h"
#include "runtime/comm.h"

static const char *const CF_METHODS[] = {"minimum",  "maximum", "sum", "mean", "standard_deviation",
                                         "variance", NULL};

static ts_status refuse_name(const ts_source *source, const char *word) {
    const ts_description *description = source->array->description;
    char *names = ts_sprintf("%s", "");
    for (int axis = 0; description && axis < source->shape.axes; axis++) {
        const char *name = description->axes[axis].name;
        char *more = ts_sprintf("%s%s%s", names, name && *names ? ", " : "", name ? name : "");
        free(names);
        names = more;
    }
    ts_set_error("--axis %s: %s has no axis of that name; give a number from 0%s%s", word,
                 source->text, *names ? ", or one of " : ", as its axes have no names", names);
    free(names);
    return TS_BAD_INPUT;
}

static ts_status find_axis(const ts_source *source, const char *word, int *axis) {
    int64_t number, axes = source->shape.axes;
    if (ts_parse_integer("--axis", word, INT64_MIN, INT64_MAX, &number)) {
        const ts_description *description = source->array->description;
        *axis = description ? ts_description_axis(description, word) : -1;
        return *axis < 0 ? refuse_name(source, word) : TS_OK;
    }
    if (number < -axes || number >= axes)
        return ts_fail(TS_BAD_INPUT,
                       "--axis %s: %s has the shape %s, so it has no such axis; axes count from 0",
                       word, source->text, ts_text_shape(&source->shape).text);
    *axis = (int)(number < 0 ? number + axes : number);
    return TS_OK;
}

/* Rank 0, which has the names. Sets a bit for each axis in the list. */
static ts_status parse_axes(const ts_source *source, const char *list, unsigned *axes) {
    char *words = ts_sprintf("%s", list), *rest = words;
    ts_status status = TS_OK;
    *axes = 0;
    for (char *word; !status && (word = strsep(&rest, ","));) {
        int axis = 0;
        status = find_axis(source, word + strspn(word, " "), &axis);
        if (!status && *axes >> axis & 1)
            status = ts_fail(TS_BAD_INPUT, "--axis %s names axis %d twice", list, axis);
        *axes |= status ? 0 : 1U << axis;
    }
    free(words);
    return status;
}

static ts_status choose_axes(const ts_source *source, const ts_reduce_options *given,
                             unsigned *axes) {
    *axes = (1U << source->shape.axes) - 1;
    if (given->axes && given->axis != TS_UNSET)
        return ts_fail(TS_BAD_INPUT, "give `axis` or `axes`, not both");
    if (!given->axes && given->axis == TS_UNSET)
        return TS_OK;
    ts_text number = ts_text_element(&given->axis, TS_I64, 0);
    const char *list = given->axes ? given->axes : number.text;
    ts_status status = ts_comm_follow(ts_comm_rank() == 0 ? parse_axes(source, list, axes) : TS_OK);
    ts_comm_broadcast(axes, sizeof *axes);
    return status;
}

/* Adds such as "lat: lon: mean" to the attribute in which CF lists what was done to the values. */
static void note_method(ts_description *description, unsigned axes, const char *method) {
    const char *before =
        json_string_value(json_object_get(description->attributes, "cell_methods"));
    char *text = ts_sprintf("%s%s", before ? before : "", before ? " " : "");
    bool are_named = axes;
    for (int axis = 0; are_named && axis < TS_MAX_AXES; axis++) {
        if (!(axes >> axis & 1))
            continue;
        are_named = description->axes[axis].name;
        char *more = ts_sprintf("%s%s: ", text, are_named ? description->axes[axis].name : "");
        free(text);
        text = more;
    }
    if (are_named)
        json_object_set_new(description->attributes, "cell_methods",
                            json_sprintf("%s%s", text, method));
    free(text);
}

static ts_description *describe_result(const ts_source *source, unsigned axes, ts_reduce_op op) {
    ts_description *description = ts_description_copy(source->array->description);
    if (!description)
        return NULL;
    const char *units = ts_description_units(description);
    if (op == TS_REDUCE_COUNT ||
        (ts_cf_epoch(units) && op != TS_REDUCE_MEAN && !ts_fold_is_extreme((ts_fold_op)op)))
        ts_description_set_quantity(description, NULL);
    else if (op == TS_REDUCE_VAR && units)
        json_object_set_new(description->attributes, "units", json_sprintf("(%s)^2", units));
    if (CF_METHODS[op])
        note_method(description, axes, CF_METHODS[op]);
    json_object_del(description->attributes, "actual_range");
    int to[TS_MAX_AXES];
    for (int axis = 0, kept = 0; axis < TS_MAX_AXES; axis++)
        to[axis] = axes >> axis & 1 ? -1 : kept++;
    ts_description_move_axes(description, to);
    return description;
}

static ts_status choose_skip(ts_source *source, const ts_reduce_options *given, ts_dtype dtype) {
    if (given->skip_nan && given->keep_missing)
        return ts_fail(TS_BAD_INPUT, "give --skip-nan or --keep-missing, not both");
    bool counts = given->op == TS_REDUCE_COUNT;
    if (!ts_dtype_is_float(dtype) || (given->keep_missing && !counts))
        source->skip = TS_SKIP_NOTHING;
    else if (given->skip_nan || counts || source->array->nan_is_missing)
        source->skip = TS_SKIP_NAN;
    else if (ts_source_marks_missing(source))
        source->skip = TS_SKIP_MISSING;
    return TS_OK;
}

static void report_skipped(ts_run *run) {
    ts_source *source = run->sources;
    ts_record *record = &run->record;
    int64_t skipped = source->skipped;
    json_object_set_new(record->result, "skipped", json_integer(skipped));
    if (skipped > 0)
        record->outcome = ts_sprintf("skipped %" PRId64 " missing value%s of %" PRId64, skipped,
                                     ts_text_plural(skipped), ts_shape_elements(&source->shape));
}

static ts_status choose_types(const ts_run *run, ts_reduction *reduction) {
    ts_fold_op op = reduction->op;
    ts_dtype own = run->sources->dtype, dtype = ts_run_dtype(run, own);
    bool is_complex = ts_dtype_is_complex(dtype) || ts_dtype_is_complex(own);
    if (is_complex && op != TS_FOLD_SUM && op != TS_FOLD_MEAN)
        return ts_fail(TS_BAD_INPUT, "%s --op takes only sum or mean",
                       ts_fold_is_extreme(op) ? "complex numbers have no order, so"
                                              : "for complex numbers,");
    bool is_real = op == TS_FOLD_MEAN || ts_fold_is_spread(op);
    if (is_real && run->options.dtype >= 0 && !ts_dtype_is_float(dtype))
        return ts_fail(TS_BAD_INPUT, "--dtype %s: a %s is f32 or f64", ts_dtype_name(dtype),
                       op == TS_FOLD_MEAN ? "mean" : "variance");
    reduction->dtype = reduction->result_dtype = dtype;
    if (op == TS_FOLD_COUNT || (!ts_fold_is_extreme(op) && !ts_dtype_is_float(dtype)))
        reduction->result_dtype = is_real ? TS_F64 : TS_I64;
    if (ts_fold_is_spread(op) && !ts_dtype_is_float(dtype)) /* the narrowest that is exact */
        reduction->dtype = ts_dtype_size(dtype) <= 2 ? TS_F32 : TS_F64;
    return TS_OK;
}

static ts_status run_reduce(ts_run *run, const void *arguments) {
    const ts_reduce_options *own = arguments;
    if (ts_count_validate("--op", own->op, 0, TS_REDUCE_COUNT) ||
        ts_optional_count_validate("--ddof", own->ddof, 0, TS_MAX_ELEMENTS))
        return TS_BAD_INPUT;
    ts_source *source = &run->sources[0];
    ts_reduction reduction = {.op = own->op, .source = source, .ddof = ts_max(own->ddof, 0)};
    if (reduction.ddof > 0 && !ts_fold_is_spread(reduction.op))
        return ts_fail(TS_BAD_INPUT, "--ddof is for --op std and --op var");
    unsigned axes;
    ts_status status = choose_axes(source, own, &axes);
    if (!status)
        status = choose_types(run, &reduction);
    if (!status)
        status = choose_skip(source, own, ts_run_dtype(run, source->dtype));
    if (status)
        return status;
    run->description = describe_result(source, axes, own->op);
    reduction.axis = ts_source_merge_axes(source, axes);
    reduction.shape = source->shape;
    if (ts_fold_is_extreme(reduction.op) && source->shape.size[reduction.axis] == 0)
        return ts_fail(TS_BAD_INPUT, "%s has no elements to take the %s of", source->text,
                       CF_METHODS[own->op]);
    status = ts_reducing_run(run, reduction, NULL);
    if (!status && source->skip)
        report_skipped(run);
    return status;
}

ts_reduce_options ts_reduce_defaults(void) {
    return (ts_reduce_options){ts_defaults(), TS_REDUCE_SUM, .axis = TS_UNSET, .ddof = TS_UNSET};
}

ts_status ts_reduce(ts_context *context, const ts_array *a, const ts_reduce_options *options,
                    ts_array *result) {
    ts_reduce_options given = options ? *options : ts_reduce_defaults();
    return ts_run_operation(context,
                            &(ts_operation){"reduce", run_reduce, &given, &given.common, result,
                                            .operands = {{"A", a}}, .takes_complex = true});
}
