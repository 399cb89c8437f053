/* Parses and validates the values that users give. Each function fails with TS_BAD_INPUT, in a
 * message that starts with `subject`. A parser takes the whole text. */
#pragma once

#include "core/box.h"

ts_status ts_parse_integer(const char *subject, const char *text, int64_t least, int64_t most,
                           int64_t *value);
ts_status ts_parse_real(const char *subject, const char *text, double *value);

/* A real number, or one like "2j" or "1.5-2j". The unit may also be written i. */
ts_status ts_parse_complex(const char *subject, const char *text, ts_complex *value);

/* Bytes, with K, M, G or T for powers of 1024: "64M", "1.5G", "40GiB". */
ts_status ts_parse_size(const char *subject, const char *text, int64_t *bytes);

/* "N", "RxC", "KxRxC", ... */
ts_status ts_parse_shape(const char *subject, const char *text, ts_shape *shape);

/* The position of `text` among `choices`, which reads "first|second|third". */
ts_status ts_parse_choice(const char *subject, const char *text, const char *choices, int *index);

/* The same where no match is no failure, but -1. */
int ts_choice_position(const char *text, const char *choices);

/* Refuses a shape past TS_MAX_ELEMENTS, in a message about `subject`. Other functions take
 * shapes that have passed this test. */
ts_status ts_shape_validate(const ts_shape *shape, const char *subject);

typedef enum { TS_REALS_ANY, TS_REALS_FINITE, TS_REALS_NOT_NEGATIVE, TS_REALS_POSITIVE } ts_reals;

/* Refuses a number that is not of that kind. */
ts_status ts_real_validate(const char *subject, double value, ts_reals kind);

/* Refuses a number outside the range from `least` to `most`. */
ts_status ts_count_validate(const char *subject, int64_t value, int64_t least, int64_t most);

/* The same two for an option that need not be given, and is then NaN or TS_UNSET. */
ts_status ts_optional_real_validate(const char *subject, double value, ts_reals kind);
ts_status ts_optional_count_validate(const char *subject, int64_t value, int64_t least,
                                     int64_t most);
