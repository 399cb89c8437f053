/* The frame around an operation's driver. run_begin.c has what the driver calls. */
#include "patterns/run.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "data/preview.h"
#include "io/formats.h"
#include "patterns/redistribution.h"
#include "patterns/report.h"
#include "runtime/comm.h"
#include "runtime/halt.h"
#include "runtime/log.h"

enum { MOST_REPEATS = 1000000 };

ts_options ts_defaults(void) {
    return (ts_options){.dtype = TS_AUTO, .repeat = TS_UNSET, .checkpoint_every = NAN};
}

static ts_status validate(const ts_run *run, const ts_operation *operation) {
    const ts_options *options = &run->options;
    const ts_array *result = run->result;
    if (options->checkpoint && !operation->takes_checkpoint)
        return ts_fail(TS_BAD_INPUT, "%s takes no --checkpoint", operation->name);
    if (!run->takes_complex && (options->dtype == TS_C64 || options->dtype == TS_C128))
        return ts_fail(TS_BAD_INPUT, "--dtype %s: %s takes no complex numbers",
                       ts_dtype_name(options->dtype), operation->name);
    if (result && result->context != run->context)
        return ts_fail(TS_BAD_INPUT, "the result belongs to another context");
    if (result && (result->kind == TS_ARRAY_FILE || result->kind == TS_ARRAY_GENERATOR))
        return ts_fail(TS_BAD_INPUT, "%s is open for reading, and cannot take the result",
                       result->text);
    bool is_wrong = ts_count_validate("--dtype", options->dtype, TS_AUTO, TS_DTYPE_COUNT - 1) ||
                    ts_optional_count_validate("--repeat", options->repeat, 0, MOST_REPEATS) ||
                    ts_optional_real_validate("--checkpoint-every", options->checkpoint_every,
                                              TS_REALS_NOT_NEGATIVE);
    return is_wrong ? TS_BAD_INPUT : TS_OK;
}

static ts_status start(ts_run *run, const ts_operation *operation) {
    ts_status status = ts_comm_agree(validate(run, operation));
    if (!status && run->result && run->result->kind == TS_ARRAY_OUTPUT) {
        ts_run_use_files(run);
        run->target = (ts_output_target){run->result->path, .replace = run->result->replace,
                                         .io = ts_current()->options.io};
    }
    ts_source *source;
    for (int o = 0; !status && o < TS_MAX_OPERANDS && operation->operands[o].name; o++)
        status = ts_run_add_source(run, operation->operands[o].name, operation->operands[o].array,
                                   &source);
    /* If the device is closed, no array of the caller's can be on a GPU. */
    const ts_backend *backend = run->context->device.backend;
    if (backend && !backend->is_host)
        backend->queue_finish(run->context->stream);
    return status;
}

static ts_status judge_operand(const ts_run *run, const ts_source *source) {
    int dtype = run->options.dtype;
    if (ts_comm_any(source->lost & TS_LOST_MISSING))
        return ts_fail(TS_BAD_INPUT,
                       "%s has missing values, which %s cannot hold; give --dtype f32 or f64%s",
                       source->text, ts_dtype_name(dtype),
                       source->reader->heading ? "" : ", " TS_OR_AS_STORED);
    if (ts_comm_any(source->lost & TS_LOST_HEADROOM))
        return ts_fail(TS_BAD_INPUT,
                       "%s has values beyond %.3g in magnitude, whose sums could overflow; if they "
                       "stand for missing data, make them NaN, as with eval 'where(abs(x) > %.0e, "
                       "nan, x)'; else %s",
                       source->text, source->most, source->most / 10,
                       source->most <= FLT_MAX && source->dtype == TS_F32 && dtype != TS_F64
                           ? "give --dtype f64"
                           : "scale them down");
    bool may_round = dtype >= 0 && ts_dtype_is_float(dtype);
    if (ts_comm_any(source->lost & TS_LOST_DIGITS) && !may_round)
        return ts_fail(TS_BAD_INPUT,
                       "%s has integers beyond 2^53, which this run would round; give --dtype %s "
                       "to allow that",
                       source->text, ts_dtype_is_complex(run->record.dtype) ? "c128" : "f64");
    if (!ts_comm_any(source->lost & TS_LOST_RANGE))
        return TS_OK;
    if (dtype < 0) /* then only a u64 can pass its type's range */
        return ts_fail(TS_BAD_INPUT,
                       "%s has values past the range of i64; give --dtype f64 to round them",
                       source->text);
    if (!run->may_saturate)
        return ts_fail(TS_BAD_INPUT, "%s has values that %s cannot hold; give --dtype %s",
                       source->text, ts_dtype_name(dtype),
                       ts_dtype_is_complex(dtype) ? "c128" : "f64");
    ts_log_warning("%s has values that %s cannot hold; they became %s", source->text,
                   ts_dtype_name(dtype),
                   may_round ? "infinite" : "its nearest value, or 0 for NaN");
    return TS_OK;
}

ts_status ts_run_judge_operands(ts_run *run) {
    ts_status status = ts_halt_agree();
    for (int s = 0; !status && s < run->source_count; s++) {
        ts_loader_settle(&run->engine.loader, &run->sources[s]);
        status = judge_operand(run, &run->sources[s]);
    }
    return status;
}

FILE *ts_run_preview(ts_run *run) {
    if (!run->preview_text)
        run->preview_text = open_memstream(&run->context->preview, &run->preview_bytes);
    if (!run->preview_text)
        ts_abort(TS_FAILED, "out of host memory");
    return run->preview_text;
}

void ts_run_measure(ts_run *run) {
    ts_record *record = &run->record;
    if (!record->inputs)
        ts_report_keep_inputs(record, run->sources, run->source_count);
    ts_clock_enter(ts_current()->phase);
    memcpy(record->seconds, ts_current()->spent, sizeof record->seconds);
    record->peak_bytes = run->engine.device->peak_bytes;
    record->peak_host_bytes = run->engine.device->peak_host_bytes;
}

static void merge_checks(ts_record *record) {
    ts_check *all = ts_group_gather(ts_comm_world(), &record->check, sizeof record->check);
    record->check = (ts_check){0};
    for (int rank = 0; rank < ts_comm_size(); rank++)
        ts_check_merge(&record->check, &all[rank]);
    free(all);
}

/* Publishes or discards the result. */
static ts_status conclude(ts_run *run, ts_status status) {
    ts_progress_end();
    ts_clock_enter(TS_PHASE_WRITE);
    /* What goes wrong after a halt is only its effect. */
    ts_status halt = ts_halt_agree();
    status = halt ? halt : status ? status : ts_run_judge_operands(run);
    if (!status)
        status = ts_deliver_result(&run->engine);
    if (!status && run->output)
        status = ts_output_sync(run->output);
    if (!status && run->options.check)
        merge_checks(&run->record);
    if (!status)
        ts_run_measure(run);
    if (run->output) {
        char *text = status ? NULL : ts_report_text(run->context, &run->record);
        status = ts_output_end(run->output, status, text, &run->record.history);
        run->context->record_text = text;
    }
    for (const ts_source *source = run->sources; source < run->sources + run->source_count;
         source++)
        if (!status && source->reader && source->reader->dataset)
            ts_log_note("read %s:%s", source->array->path, source->reader->dataset);
    /* The context has a record still if this operation is to leave none. */
    if (!status && run->preview && !run->preview_text && !run->context->record.command) {
        if (run->target.name)
            ts_preview_note(run->preview);
        else
            ts_preview_print(run->preview, ts_run_preview(run));
    }
    return status;
}

/* Of a result that is complete. */
static ts_status judge_result(const ts_record *record) {
    const ts_check *check = &record->check;
    const char *cause = record->unverifiable ? record->unverifiable
                                             : "the operands hold NaN or infinity, or overflow";
    if (record->is_doubtful && !record->missed)
        ts_log_warning("%s", record->outcome);
    if (!ts_check_is_empty(check) && record->checked) {
        if (check->compared == 0)
            return ts_fail(TS_CHECK_FAILED, "--check could verify nothing, because %s", cause);
        if (!ts_check_passed(check))
            return ts_fail(TS_CHECK_FAILED, "--check failed: the error %.3g exceeds its bound %.3g",
                           check->error, check->bound);
        if (check->unverified > 0)
            ts_log_warning("--check skipped %" PRId64 " of its %" PRId64 " comparisons, where %s",
                           check->unverified, check->unverified + check->compared, cause);
    }
    return record->missed ? ts_fail(TS_CHECK_FAILED, "%s", record->outcome) : TS_OK;
}

static void release(ts_run *run, ts_status status) {
    ts_drain_close(&run->engine.drain);
    ts_device_reclaim(&run->context->device);
    ts_transport_free(run->engine.transport);
    if (run->preview)
        run->preview->close(run->preview);
    if (run->preview_text)
        fclose(run->preview_text);
    if (run->free_kept)
        run->free_kept(run->kept);
    for (int s = 0; s < TS_MAX_SOURCES; s++)
        ts_array_release(run->opened[s]);
    if (!status && run->engine.result) {
        ts_description_free(run->result->description);
        run->result->description = run->description;
        run->result->nan_is_missing =
            run->target.nan_is_missing && ts_dtype_is_float(run->result->dtype);
    } else {
        ts_description_free(run->description);
    }
    ts_journal_close(&run->journal, status == TS_OK);
    ts_checkpoint_close(&run->checkpoint);
    json_decref(run->drawn_on);
    if (run->uses_files)
        ts_format_leave();
}

ts_status ts_run_operation(ts_context *context, const ts_operation *operation) {
    ts_context_enter(context);
    if (!operation->leaves_no_record)
        ts_context_forget(context);
    ts_run run = {context,
                  operation->options ? *operation->options : ts_defaults(),
                  {operation->name, .result = json_object(), .counts = json_object()},
                  .takes_complex = operation->takes_complex,
                  .result = operation->result};
    run.record.checked = run.options.check;
    bool was_empty = run.result && run.result->kind == TS_ARRAY_EMPTY;
    ts_halt_arm(!run.options.checkpoint);

    ts_status status = start(&run, operation);
    if (!status)
        status = operation->drive(&run, operation->arguments);
    status = conclude(&run, status);
    release(&run, status);

    if (status && was_empty)
        ts_array_empty(run.result);
    if (status || operation->leaves_no_record) {
        ts_record_free(&run.record);
    } else {
        context->record = run.record;
        status = ts_comm_follow(judge_result(&context->record));
    }
    ts_halt_disarm();
    ts_context_leave(context);
    memset(context->environment.spent, 0, sizeof context->environment.spent);
    return status;
}
