/* How a file stores its numbers, and their conversion to an element type. */
#pragma once

#include "core/narrow.h"

typedef enum { TS_UNSIGNED, TS_SIGNED, TS_FLOATING, TS_COMPLEX } ts_number_kind;

typedef struct {
    ts_number_kind kind;
    int size;     /* bytes: 1, 2, 4 or 8; for floats 2, 4 or 8; for complex numbers 8 or 16 */
    bool swapped; /* the byte order is not the host's */
} ts_encoding;

ts_encoding ts_encoding_of(ts_dtype dtype);

/* The narrowest element type that holds every value of the encoding. For u64, which no type holds,
 * it is i64. */
ts_dtype ts_encoding_dtype(ts_encoding encoding);

/* Whether the stored bytes are already elements of that type. */
bool ts_encoding_is(ts_encoding encoding, ts_dtype dtype);

/* Converts as core/narrow.h does, with one rounding, on all the rank's threads. Returns the
 * TS_LOST_* flags. Complex numbers need a complex type. `to` may be `from` if the sizes are equal.
 */
int ts_decode(void *to, ts_dtype dtype, const void *from, ts_encoding encoding, int64_t count);
