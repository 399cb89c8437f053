/* The drop-in's settings, and its tally of calls. */
#pragma once

#include <stdbool.h>

/* Marks a function that takes the place of another library's. */
#define TS_INTERCEPTS __attribute__((visibility("default")))

typedef enum { TS_DROPIN_AUTO, TS_DROPIN_ALL, TS_DROPIN_OFF } ts_dropin_mode;

/* TESSERA_DROPIN, as it was at the first call. It is "off" in the child of a fork, where neither
 * CUDA nor OpenMP can be trusted. */
ts_dropin_mode ts_dropin_mode_now(void);

/* What became of a call. All but the first mean that it goes to the original function. */
typedef enum {
    TS_CALL_TAKEN,
    TS_CALL_OFF,
    TS_CALL_NO_PRODUCT, /* a wrong argument, an empty matrix, or an alpha of 0 */
    TS_CALL_NO_GAIN,
    TS_CALL_NO_GPU,
    TS_CALL_UNSUPPORTED, /* a type, math mode, stream, CUDA context or MPI */
    TS_CALL_REFUSED,     /* by the library, for its operands or for lack of memory */
    TS_CALL_FATES
} ts_call_fate;

/* Counts a call for TESSERA_REPORT, and returns whether it was taken. */
bool ts_call_is_taken(ts_call_fate fate);

/* Keeps the cause for the report, and returns TS_CALL_REFUSED. */
ts_call_fate ts_call_refuse(const char *cause);

/* Writes a line to standard error. */
__attribute__((format(printf, 1, 2))) void ts_dropin_say(const char *format, ...);
