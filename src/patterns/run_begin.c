/* What a driver calls to set its run up. run.c has the frame around the driver. */
#include <math.h>

#include "core/narrow.h"
#include "core/parse.h"
#include "data/preview.h"
#include "io/files/path.h"
#include "io/formats.h"
#include "patterns/run.h"
#include "runtime/comm.h"
#include "runtime/log.h"

void ts_run_use_files(ts_run *run) {
    if (!run->uses_files)
        ts_format_enter();
    run->uses_files = true;
}

static ts_status validate_operand(const ts_run *run, const char *name, const ts_array *array) {
    if (!array)
        return ts_fail(TS_BAD_INPUT, "%s is NULL", name);
    if (array->context != run->context)
        return ts_fail(TS_BAD_INPUT, "%s belongs to another context", name);
    if (array->kind == TS_ARRAY_EMPTY)
        return ts_fail(TS_BAD_INPUT, "%s is an empty result, which no operation has filled", name);
    if (array->kind == TS_ARRAY_OUTPUT)
        return ts_fail(TS_BAD_INPUT, "%s is a file to write; open %s to read it", name,
                       array->path);
    if (ts_dtype_is_complex(array->dtype) && !run->takes_complex)
        return ts_fail(TS_BAD_INPUT, "%s is complex, and %s takes only real numbers",
                       array->text ? array->text : name, run->record.command);
    if (array->drawn_on && run->target.name && ts_inputs_include(array->drawn_on, run->target.name))
        return ts_fail(TS_BAD_INPUT,
                       "%s is an input, which is never replaced; give -o another name",
                       run->target.name);
    return TS_OK;
}

ts_status ts_run_add_source(ts_run *run, const char *name, const ts_array *array,
                            ts_source **source) {
    ts_status status = ts_comm_agree(validate_operand(run, name, array));
    if (status)
        return status;
    *source = &run->sources[run->source_count++];
    ts_source_init(*source, array, name);
    if (array->kind == TS_ARRAY_FILE) {
        ts_run_use_files(run);
        run->drawn_on = run->drawn_on ? run->drawn_on : json_object();
        json_object_update(run->drawn_on, array->drawn_on);
    }
    return TS_OK;
}

ts_status ts_run_open_source(ts_run *run, const char *operand, ts_read_options options,
                             ts_source **source) {
    ts_array **array = &run->opened[run->source_count];
    options.result = run->result;
    ts_status status = ts_array_open_as(run->context, operand, &options, NULL, array);
    return status ? status : ts_run_add_source(run, operand, *array, source);
}

ts_status ts_run_open_checkpoint(ts_run *run) {
    const ts_options *options = &run->options;
    if (!options->checkpoint && !isnan(options->checkpoint_every))
        ts_log_warning("--checkpoint-every does nothing without --checkpoint FILE");
    if (!options->checkpoint)
        return TS_OK;
    if (options->repeat > 0)
        return ts_fail(TS_BAD_INPUT, "--repeat times complete runs, so it cannot be combined with "
                                     "--checkpoint; give only one of them");
    ts_run_use_files(run);
    run->checkpoint = (ts_checkpoint){
        .path = options->checkpoint,
        .every = isnan(options->checkpoint_every) ? TS_CHECKPOINT_EVERY : options->checkpoint_every,
        .command = run->record.command,
        .history = &run->record.history};
    return ts_checkpoint_open(&run->checkpoint, run->context, run->target.name);
}

ts_status ts_run_open_journal(ts_run *run, const ts_shape *shape, const char *item, int64_t items) {
    static const char NEEDS[] = "--checkpoint of %s keeps the finished work in the output file, "
                                "and reads the operands again; %s";
    const char *command = run->record.command;
    if (run->options.checkpoint && !run->target.name)
        return ts_fail(TS_BAD_INPUT, NEEDS, command, "give -o FILE");
    for (int s = 0; run->options.checkpoint && s < run->source_count; s++)
        if (ts_source_is_in_memory(&run->sources[s]))
            return ts_fail(TS_BAD_INPUT, NEEDS, command, "give them as files");
    ts_status status = ts_run_open_checkpoint(run);
    if (status || !run->checkpoint.path)
        return status;
    run->checkpoint.item = item;
    run->checkpoint.items = items;
    run->target.is_resumed = run->checkpoint.is_resumed;
    ts_journal_open(&run->journal, &run->checkpoint, shape);
    return TS_OK;
}

ts_dtype ts_run_dtype(const ts_run *run, ts_dtype otherwise) {
    return run->options.dtype >= 0 ? (ts_dtype)run->options.dtype : otherwise;
}

ts_status ts_run_float_dtype(const ts_run *run, bool is_complex, ts_dtype *dtype) {
    static const ts_dtype types[2][2] = {{TS_F64, TS_F32}, {TS_C128, TS_C64}};
    bool all_single = run->source_count > 0;
    for (int s = 0; s < run->source_count; s++) {
        all_single &= ts_real_is_single(run->sources[s].dtype);
        is_complex |= ts_dtype_is_complex(run->sources[s].dtype);
    }
    *dtype = ts_run_dtype(run, types[is_complex][all_single]);
    if (!ts_dtype_is_float(*dtype))
        return ts_fail(TS_BAD_INPUT, "--dtype %s: %s computes in f32 or f64%s",
                       ts_dtype_name(*dtype), run->record.command,
                       run->takes_complex ? ", or in c64 or c128" : "");
    return TS_OK;
}

ts_status ts_run_narrow_factor(ts_complex *factor, ts_dtype dtype) {
    ts_complex given = *factor;
    *factor = (ts_complex){ts_narrow(given.real, dtype), ts_narrow(given.imag, dtype)};
    if (given.imag != 0 && !ts_dtype_is_complex(dtype))
        return ts_fail(TS_BAD_INPUT, "the factor %s is complex; give --dtype c64 or c128",
                       ts_text_complex(given).text);
    bool vanishes = factor->real == 0 && factor->imag == 0 && (given.real != 0 || given.imag != 0);
    if (vanishes || ts_overflows(given.real, dtype) || ts_overflows(given.imag, dtype))
        return ts_fail(TS_BAD_INPUT, "the factor %s is outside the range of %s; give --dtype %s",
                       ts_text_complex(given).text, ts_dtype_name(dtype),
                       ts_dtype_is_complex(dtype) ? "c128" : "f64");
    return TS_OK;
}

/* To measure the free memory takes longer than a small operation does, and cannot change its plan.
 * Sequences may be few and still need much. */
static bool may_trust_last_measure(const ts_run *run, int64_t largest_array) {
    const int64_t small = 32 << 20, ample = (int64_t)2 << 30;
    const ts_free_memory *last = &run->context->free_memory;
    return largest_array <= small && ts_min(last->host, last->device) >= ample &&
           !run->sources->sequences;
}

/* Sets aside a rank's share of an array in memory, which the result or a redistribution will take
 * beside the plan's buffers. */
static void set_aside(ts_free_memory *free_memory, const ts_array *array, int64_t bytes) {
    int64_t *from = array->place == TS_GPU && !array->context->device.backend->is_host
                        ? &free_memory->device
                        : &free_memory->host;
    *from = ts_max(*from - bytes / ts_comm_size(), TS_LEAST_MEMORY);
}

ts_status ts_run_place(ts_run *run, const ts_shape *shape) {
    ts_context *context = run->context;
    int64_t widest = ts_dtype_size(ts_dtype_is_complex(run->record.dtype) ? TS_C128 : TS_F64);
    int64_t result_bytes = ts_shape_elements(shape) * widest;
    ts_memory_needs needs = {ts_current()->options.memory, result_bytes, run->options.check};
    for (int s = 0; s < run->source_count; s++)
        needs.largest_array =
            ts_max(needs.largest_array, ts_shape_elements(&run->sources[s].shape) * widest);
    ts_status status = ts_context_open_device(context);
    if (!status && !may_trust_last_measure(run, needs.largest_array))
        status = ts_place_memory(&context->device, &context->free_memory);
    if (status)
        return status;

    ts_free_memory left = context->free_memory;
    if (run->result && !run->target.name)
        set_aside(&left, run->result, result_bytes);
    for (const ts_source *source = run->sources; source < run->sources + run->source_count;
         source++)
        if (ts_source_is_in_memory(source) && ts_comm_size() > 1)
            set_aside(&left, source->array,
                      ts_shape_elements(&source->shape) * ts_dtype_size(source->dtype));
    run->engine.device = &context->device;
    context->device.budget =
        ts_budget_divide(left.host, left.device, context->device.backend->is_host, needs);
    return TS_OK;
}

static ts_status require_room_for_result(const ts_run *run) {
    const ts_record *record = &run->record;
    int64_t bytes = ts_shape_elements(&record->shape) * ts_dtype_size(record->dtype);
    int64_t capacity = run->context->free_memory.total;
    if ((!run->result || run->result->kind == TS_ARRAY_EMPTY) && bytes > capacity)
        return ts_fail(TS_BAD_INPUT,
                       "the result, %s %s, needs %s, and the ranks have %s of memory in all; "
                       "give -o FILE on a disk that holds it",
                       ts_text_shape(&record->shape).text, ts_dtype_name(record->dtype),
                       ts_text_bytes(bytes).text, ts_text_bytes(capacity).text);
    return TS_OK;
}

static ts_status require_fitting_memory(const ts_array *result, const ts_record *record) {
    if (!ts_shape_equal(&result->shape, &record->shape) || result->dtype != record->dtype)
        return ts_fail(TS_BAD_INPUT, "the result is %s %s, but the array for it is %s %s",
                       ts_text_shape(&record->shape).text, ts_dtype_name(record->dtype),
                       ts_text_shape(&result->shape).text, ts_dtype_name(result->dtype));
    const ts_view *view = &result->local;
    for (int axis = 0; ts_box_elements(&view->box) > 0 && axis < view->box.axes; axis++)
        if (view->strides[axis] == 0 && view->box.range[axis].count > 1)
            return ts_fail(TS_BAD_INPUT, "the array for the result has a stride of 0 on axis %d",
                           axis);
    return TS_OK;
}

static ts_status connect_engine(ts_run *run, ts_writer *writer) {
    ts_engine *engine = &run->engine;
    const ts_options *options = &run->options;
    engine->transport = ts_transport_create(engine->device);
    run->record.transport = ts_transport_name(engine->transport);
    engine->trials = (ts_trials){.repeat = (int)ts_max(options->repeat, 0),
                                 .record = &run->record,
                                 .transport = engine->transport};

    bool uploads = run->checkpoint.saved, is_on_device = run->source_count > 0;
    for (const ts_source *source = run->sources; source < run->sources + run->source_count;
         source++) {
        bool is_reachable = ts_local_array_is_reachable(&source->local);
        uploads |= source->reader && !is_reachable;
        is_on_device &= is_reachable;
        engine->result_overlaps_operand |=
            engine->result && engine->result->kind == TS_ARRAY_MEMORY &&
            ts_source_is_in_memory(source) &&
            ts_views_overlap(&engine->result->local, &source->local.view);
    }
    engine->prefers_resident = options->repeat > 0 || is_on_device;

    /* A scalar goes into the record too. */
    bool downloads = !engine->result || options->check || options->checkpoint ||
                     run->record.shape.axes == 0 ||
                     (engine->result->place == TS_HOST && !engine->device->backend->is_host);
    ts_status status = ts_loader_init(&engine->loader, engine->device, engine->transport, uploads);
    if (!status)
        status = ts_drain_init(&engine->drain, engine->device, engine->transport, writer,
                               run->record.dtype, downloads);
    return ts_comm_agree(status);
}

ts_status ts_run_begin(ts_run *run, const ts_shape *shape, ts_dtype dtype) {
    run->record.shape = *shape;
    run->record.dtype = dtype;
    for (int s = 0; s < run->source_count; s++)
        run->target.nan_is_missing |= ts_source_marks_missing(&run->sources[s]);
    run->target.description = run->description;
    ts_status status = ts_shape_validate(shape, "the result");
    for (int s = 0; !status && s < run->source_count; s++)
        if (ts_dtype_is_complex(run->sources[s].dtype) && !ts_dtype_is_complex(dtype))
            status = ts_fail(TS_BAD_INPUT,
                             "%s is complex, and %s would lose its imaginary parts; give --dtype "
                             "c64 or c128",
                             run->sources[s].text, ts_dtype_name(dtype));
    /* The output comes first: it is refused sooner, and its space is reserved while CUDA starts. */
    if (!status && run->target.name)
        status = ts_output_create(&run->target, shape, dtype, &run->output);
    if (!status && run->result && run->result->kind == TS_ARRAY_MEMORY)
        status = ts_comm_agree(require_fitting_memory(run->result, &run->record));
    if (!status && !run->engine.device)
        status = ts_run_place(run, shape);
    if (!status)
        status = require_room_for_result(run);
    if (status)
        return status;

    ts_writer *writer = &run->engine.drain.local.writer;
    if (run->output)
        status = ts_output_attach(run->output, &writer);
    else if (run->result)
        run->engine.result = run->result;
    else
        run->preview = ts_preview_create(shape, dtype);
    if (!status && run->output)
        run->preview = ts_preview_before(writer, shape, dtype);
    return status ? status : connect_engine(run, run->preview ? run->preview : writer);
}
