/* Finds the functions that a program would have called without the drop-in. */
#pragma once

#include <stdbool.h>

/* The function of that name which the code at `caller` would reach, or NULL. It is never the
 * drop-in's own. */
void *ts_original_find(const char *name, const void *caller);

typedef struct {
    const void *caller;
    void *function;
    /* Several libraries have the function, and a tail call has hidden which one was meant. */
    bool is_guess;
} ts_original;

/* A program may hold several copies of a library, so originals are remembered by the place that
 * calls them. */
enum { TS_REMEMBERED_CALLERS = 7 };

/* Like ts_original_find, but fast after the first time. Ends the process if there is none. */
ts_original ts_original_of(ts_original remembered[TS_REMEMBERED_CALLERS], const char *name,
                           const void *caller);

/* Declares `original` in an intercepting function. */
#define TS_DECLARE_ORIGINAL(name)                                                                  \
    static _Thread_local ts_original remembered[TS_REMEMBERED_CALLERS];                            \
    ts_original original = ts_original_of(remembered, #name, __builtin_return_address(0))

/* Sets a pointer to the function of that name, as the library with the address `beside` sees it. */
#define TS_FIND_BESIDE(pointer, name, beside)                                                      \
    ((pointer) = (__typeof__(pointer))ts_original_find(name, beside))
