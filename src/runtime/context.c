#include "runtime/context.h"

#include <omp.h>
#include <stdlib.h>

#include "core/parse.h"
#include "runtime/channel.h"
#include "runtime/comm.h"

enum { MOST_THREADS = 1 << 16 };

const char *ts_version(void) {
    return TS_VERSION;
}

ts_context_options ts_context_defaults(void) {
    return (ts_context_options){.gpu = TS_AUTO, .threads = TS_AUTO, .kept_memory = TS_AUTO};
}

void ts_context_enter(ts_context *context) {
    context->outside.environment = ts_make_current(&context->environment);
    context->outside.locale = uselocale(context->numbers);
    context->outside.threads = omp_get_max_threads();
    omp_set_num_threads(context->threads ? context->threads : context->outside.threads);
    context->environment.caller = pthread_self();
    context->environment.entered_at = ts_clock_now();
    ts_device_enter(&context->device);
}

void ts_context_leave(ts_context *context) {
    ts_device_leave(&context->device);
    ts_clock_enter(TS_PHASE_SETUP);
    omp_set_num_threads(context->outside.threads);
    uselocale(context->outside.locale);
    ts_make_current(context->outside.environment);
}

static ts_status validate(const ts_context_options *options) {
    if (options->memory != 0 && options->memory < TS_LEAST_MEMORY)
        return ts_fail(TS_BAD_INPUT, "--memory: give at least %s",
                       ts_text_bytes(TS_LEAST_MEMORY).text);
    bool is_wrong = ts_count_validate("--device", options->device, 0, TS_DEVICE_CPU) ||
                    ts_count_validate("--io", options->io, 0, TS_IO_MPI) ||
                    ts_count_validate("--transport", options->transport, 0, TS_TRANSPORT_NCCL) ||
                    ts_count_validate("kept_memory", options->kept_memory, TS_AUTO, INT64_MAX) ||
                    ts_count_validate("gpu", options->gpu, TS_AUTO, INT32_MAX) ||
                    ts_count_validate("threads", options->threads, TS_AUTO, MOST_THREADS);
    return is_wrong ? TS_BAD_INPUT : TS_OK;
}

/* `communicator` is NULL for one rank without MPI. */
static ts_status create(const int *communicator, const ts_context_options *given,
                        ts_context **created) {
    ts_context *context = ts_calloc(1, sizeof *context);
    ts_environment *environment = &context->environment;
    ts_context_options *options = &environment->options;
    *options = given ? *given : ts_context_defaults();
    environment->spent[TS_PHASE_SETUP] = options->startup_seconds;
    context->numbers = newlocale(LC_ALL_MASK, "C", (locale_t)0);

    ts_context_enter(context);
    ts_status status = communicator ? ts_comm_join(*communicator) : TS_OK;
    if (!status)
        status = ts_comm_agree(validate(options));
    if (!status) {
        int share = ts_place_threads();
        context->threads = options->threads > 0 ? options->threads : share;
        environment->may_be_interrupted = ts_comm_any(options->interrupted);
        options->io = communicator ? options->io : TS_IO_POSIX;
    }
    ts_context_leave(context);
    if (status)
        ts_context_free(context);
    *created = status ? NULL : context;
    return status;
}

ts_status ts_context_create(const ts_context_options *options, ts_context **context) {
    return create(NULL, options, context);
}

ts_status ts_context_create_mpi(int communicator, const ts_context_options *options,
                                ts_context **context) {
    return create(&communicator, options, context);
}

void ts_context_forget(ts_context *context) {
    ts_record_free(&context->record);
    free(context->record_text);
    free(context->preview);
    context->record_text = context->preview = NULL;
}

void ts_context_free(ts_context *context) {
    if (!context)
        return;
    ts_context_enter(context);
    ts_context_forget(context);
    ts_device_close(&context->device);
    ts_comm_leave();
    ts_context_leave(context);
    freelocale(context->numbers);
    free(context);
}

ts_status ts_context_open_device(ts_context *context) {
    const ts_context_options *options = &context->environment.options;
    if (context->device.backend)
        return TS_OK;
    ts_status status =
        ts_place_device(&context->device, options->device, options->gpu, context->threads);
    if (!status && (status = ts_transport_prepare(&context->device)))
        ts_device_close(&context->device);
    context->device.pool.cap = options->memory;
    context->device.pool.most_kept =
        options->kept_memory == TS_AUTO ? INT64_MAX : options->kept_memory;
    return status;
}

void ts_context_set_stream(ts_context *context, void *stream) {
    context->stream = stream;
}

void ts_context_trim(ts_context *context) {
    ts_context_enter(context);
    ts_pool_trim(&context->device.pool);
    ts_context_leave(context);
}

int64_t ts_context_free_host_bytes(ts_context *context) {
    ts_context_enter(context);
    int64_t bytes = ts_place_host_share();
    ts_context_leave(context);
    return bytes;
}

const char *ts_context_outcome(const ts_context *context) {
    const ts_record *record = &context->record;
    return record->is_doubtful || record->missed ? NULL : record->outcome;
}

const char *ts_context_preview(const ts_context *context) {
    return !context->record.command ? NULL : context->preview ? context->preview : "";
}

ts_history_view ts_context_history(const ts_context *context, int index) {
    const ts_history *history = &context->record.history;
    const ts_history_column *column = history->columns;
    int first = 0;
    for (; column && column->name && index != 0; index--)
        first += column++->width;
    if (!column || !column->name)
        return (ts_history_view){0};
    return (ts_history_view){column->name, history->rows ? history->values + first : NULL,
                             history->rows, column->width, ts_history_width(history)};
}
