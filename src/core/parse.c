#include "core/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/text.h"

ts_status ts_parse_integer(const char *subject, const char *text, int64_t least, int64_t most,
                           int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    bool whole = end != text && !*end && !errno;
    if (!whole) { /* counts such as 1e9 */
        double real = strtod(text, &end);
        whole = end != text && !*end && fabs(real) <= 0x1p53 && real == rint(real);
        *value = whole ? (int64_t)real : 0;
    }
    if (!whole || *value < least || *value > most)
        return ts_fail(TS_BAD_INPUT, "%s: '%s' is not a whole number from %" PRId64 " to %" PRId64,
                       subject, text, least, most);
    return TS_OK;
}

ts_status ts_parse_real(const char *subject, const char *text, double *value) {
    char *end;
    errno = 0;
    *value = strtod(text, &end);
    if (end == text || *end)
        return ts_fail(TS_BAD_INPUT, "%s: '%s' is not a number; write it like 2.5 or 1e-3", subject,
                       text);
    if (errno == ERANGE && (isinf(*value) || *value == 0))
        return ts_fail(TS_BAD_INPUT, "%s: '%s' is outside the range of f64", subject, text);
    return TS_OK;
}

ts_status ts_parse_complex(const char *subject, const char *text, ts_complex *value) {
    *value = (ts_complex){0, 0};
    size_t length = strlen(text);
    if (length == 0 || !strchr("ijJ", text[length - 1]))
        return ts_parse_real(subject, text, &value->real);
    char *copy = ts_sprintf("%.*s", (int)length - 1, text), *second;
    (void)strtod(copy, &second);
    bool has_two = second != copy && (*second == '+' || *second == '-');
    ts_status status = ts_parse_real(subject, has_two ? second : copy, &value->imag);
    *second = '\0';
    if (!status && has_two)
        status = ts_parse_real(subject, copy, &value->real);
    free(copy);
    return status ? ts_fail(status, "%s: '%s' is not a number; write it like 2.5, 1j or 1.5-2j",
                            subject, text)
                  : TS_OK;
}

ts_status ts_parse_size(const char *subject, const char *text, int64_t *bytes) {
    static const char prefixes[] = "KMGT";
    char *unit;
    double value = strtod(text, &unit);
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        value = ldexp(value, 10 * (int)(prefix - prefixes + 1));
        unit += strcasecmp(unit + 1, "iB") == 0 ? 2 : 1;
    }
    if ((*unit && strcasecmp(unit, "B") != 0) || !(value >= 1 && value < 0x1p62))
        return ts_fail(TS_BAD_INPUT, "%s: '%s' is not a size; write it like 64M or 40G", subject,
                       text);
    *bytes = (int64_t)value;
    return TS_OK;
}

ts_status ts_shape_validate(const ts_shape *shape, const char *subject) {
    if (shape->axes < 0 || shape->axes > TS_MAX_AXES)
        return ts_fail(TS_BAD_INPUT, "%s: an array has from 0 to %d axes, not %d", subject,
                       TS_MAX_AXES, shape->axes);
    int64_t room = TS_MAX_ELEMENTS;
    for (int axis = 0; axis < shape->axes; axis++) {
        if (shape->size[axis] < 0)
            return ts_fail(TS_BAD_INPUT, "%s: axis %d has a negative size", subject, axis);
        if (shape->size[axis] > room)
            return ts_fail(TS_BAD_INPUT,
                           "%s: the shape %s is too large; an array has at most 2^47 elements",
                           subject, ts_text_shape(shape).text);
        room /= ts_max(shape->size[axis], 1);
    }
    return TS_OK;
}

ts_status ts_parse_shape(const char *subject, const char *text, ts_shape *shape) {
    *shape = (ts_shape){0};
    for (const char *next = text; isdigit((unsigned char)*next);) {
        if (shape->axes == TS_MAX_AXES)
            return ts_fail(TS_BAD_INPUT, "%s: an array has at most %d axes", subject, TS_MAX_AXES);
        char *end;
        shape->size[shape->axes++] = strtoll(next, &end, 10);
        if (!*end)
            return ts_shape_validate(shape, subject);
        if (*end != 'x' && *end != 'X')
            break;
        next = end + 1;
    }
    return ts_fail(TS_BAD_INPUT, "%s: '%s' is not a shape; write it like 1000 or 300x200", subject,
                   text);
}

int ts_choice_position(const char *text, const char *choices) {
    for (int position = 0; *choices; position++) {
        size_t length = strcspn(choices, "|");
        if (strlen(text) == length && strncmp(text, choices, length) == 0)
            return position;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

ts_status ts_parse_choice(const char *subject, const char *text, const char *choices, int *index) {
    int position = ts_choice_position(text, choices);
    if (position < 0)
        return ts_fail(TS_BAD_INPUT, "%s: '%s' is not one of %s", subject, text, choices);
    *index = position;
    return TS_OK;
}

ts_status ts_real_validate(const char *subject, double value, ts_reals kind) {
    static const char *const demands[] = {[TS_REALS_FINITE] = "",
                                          [TS_REALS_NOT_NEGATIVE] = " of 0 or more",
                                          [TS_REALS_POSITIVE] = " above 0"};
    bool is_too_low =
        (kind == TS_REALS_NOT_NEGATIVE && value < 0) || (kind == TS_REALS_POSITIVE && value <= 0);
    if (kind != TS_REALS_ANY && (is_too_low || !isfinite(value)))
        return ts_fail(TS_BAD_INPUT, "%s: '%s' is not a finite number%s", subject,
                       ts_text_real(value).text, demands[kind]);
    return TS_OK;
}

ts_status ts_count_validate(const char *subject, int64_t value, int64_t least, int64_t most) {
    if (value < least || value > most)
        return ts_fail(TS_BAD_INPUT, "%s: %" PRId64 " is not from %" PRId64 " to %" PRId64, subject,
                       value, least, most);
    return TS_OK;
}

ts_status ts_optional_real_validate(const char *subject, double value, ts_reals kind) {
    return isnan(value) ? TS_OK : ts_real_validate(subject, value, kind);
}

ts_status ts_optional_count_validate(const char *subject, int64_t value, int64_t least,
                                     int64_t most) {
    return value == TS_UNSET ? TS_OK : ts_count_validate(subject, value, least, most);
}
