#include "core/status.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/log.h"
#include "core/system.h"

static _Thread_local char failure[TS_MESSAGE_SIZE];
static void (*abort_hooks[4])(ts_status);
static int abort_hook_count;

void ts_set_failure(const char *format, ...) {
    char message[TS_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(failure, message, sizeof failure);
}

const char *ts_failure(void) {
    return failure;
}

void ts_abort(ts_status status, const char *format, ...) {
    char message[TS_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ts_progress_end();
    fprintf(stderr, "tessera: error: rank %d on %s: %s\n", ts_log_rank(), ts_system_host(),
            message);
    for (int hook = abort_hook_count - 1; hook >= 0; hook--)
        abort_hooks[hook](status);
    /* Not exit(): libraries' exit handlers can hang or crash after a failed call. */
    _exit((int)status);
}

void ts_on_abort(void (*hook)(ts_status)) {
    assert(abort_hook_count < TS_LENGTH(abort_hooks));
    abort_hooks[abort_hook_count++] = hook;
}

void ts_require(ts_status status) {
    if (status)
        ts_abort(status, "%s", failure);
}

static void *require_memory(void *memory) {
    if (!memory)
        ts_abort(TS_FAILED, "out of host memory");
    return memory;
}

void *ts_calloc(size_t count, size_t size) {
    return require_memory(calloc(count ? count : 1, size ? size : 1));
}

void *ts_realloc(void *old, size_t count, size_t size) {
    return require_memory(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *ts_sprintf(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        ts_abort(TS_FAILED, "out of host memory");
    return text;
}
