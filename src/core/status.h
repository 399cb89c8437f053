/* The two kinds of failure.
 *
 * An expected failure (input, options, memory) is returned as a status, which the ranks then
 * agree on with ts_comm_agree. A failure in mid-flight ends the whole job with ts_abort. */
#pragma once

#include <stddef.h>

#define TS_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define TS_NORETURN __attribute__((noreturn))
#define TS_LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* The values are the program's exit codes. */
typedef enum {
    TS_OK = 0,
    TS_FAILED = 1,
    TS_BAD_INPUT = 2,
    TS_CHECK_FAILED = 3, /* or a tolerance was missed; the output is written */
    TS_STOPPED = 75      /* on a signal, with a checkpoint */
} ts_status;

enum { TS_MESSAGE_SIZE = 4096 };

/* Keeps the message for the calling thread. The arguments may include ts_failure(). */
void ts_set_failure(const char *format, ...) TS_PRINTF(1);
const char *ts_failure(void);

/* An expression: keeps a printf-style message and has the value `status`. */
#define ts_fail(status, ...) (ts_set_failure(__VA_ARGS__), (status))

/* Prints rank, host and cause, runs the abort hooks (newest first) and exits. Any thread. */
TS_NORETURN void ts_abort(ts_status status, const char *format, ...) TS_PRINTF(2);
void ts_on_abort(void (*hook)(ts_status));

/* Aborts with the kept message unless `status` is TS_OK. */
void ts_require(ts_status status);

/* Small bookkeeping allocations, which abort on failure. Release them with free(). Buffers that
 * grow with the problem come from ts_device_alloc instead. */
void *ts_calloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *ts_realloc(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *ts_sprintf(const char *format, ...) TS_PRINTF(1) __attribute__((returns_nonnull));
