/* Values as text for people and files. Results are returned by value, so a call can stand in a
 * printf argument list: printf("%s", ts_text_bytes(n).text). */
#pragma once

#include "core/box.h"

typedef struct {
    char text[192];
} ts_text;

/* "1.5 GiB" */
ts_text ts_text_bytes(int64_t bytes);

/* "3x4", or "scalar" */
ts_text ts_text_shape(const ts_shape *shape);

/* Element `index` of a host array, in digits that read back to the same bits. */
ts_text ts_text_element(const void *array, ts_dtype dtype, int64_t index);

/* The same for one f64. */
ts_text ts_text_real(double value);

/* Likewise, and with no imaginary part if that is 0. */
ts_text ts_text_complex(ts_complex value);

/* "" for one and "s" for any other count. */
const char *ts_text_plural(int64_t count);

/* The fewest insertions, deletions and substitutions that turn one word into the other. */
int ts_text_distance(const char *a, const char *b);

bool ts_text_starts(const char *text, const char *start);
