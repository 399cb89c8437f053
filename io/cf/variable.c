#include "io/cf/variable.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void ts_cf_variable_free(ts_cf_variable *variable) {
    free(variable->name);
    for (int axis = 0; axis < TS_MAX_AXES; axis++)
        free(variable->dimensions[axis]);
    json_decref(variable->attributes);
    json_decref(variable->singles);
    *variable = (ts_cf_variable){0};
}

static void put(json_t **object, const char *name, json_t *value) {
    *object = *object ? *object : json_object();
    json_object_set_new(*object, name, value);
}

static json_t *number_at(const char *stored, ts_encoding encoding) {
    uint64_t aligned = 0;
    memcpy(&aligned, stored, encoding.size);
    if (encoding.kind == TS_FLOATING) {
        double real;
        ts_decode(&real, TS_F64, &aligned, encoding, 1);
        return ts_json_real(real);
    }
    int64_t integer;
    if (ts_decode(&integer, TS_I64, &aligned, encoding, 1) == 0)
        return json_integer(integer);
    return json_sprintf("%" PRIu64, encoding.swapped ? __builtin_bswap64(aligned) : aligned);
}

void ts_cf_set_numbers(ts_cf_variable *variable, const char *name, const void *stored,
                       ts_encoding encoding, int64_t count) {
    json_t *value = count == 1 ? number_at(stored, encoding) : json_array();
    for (int64_t i = 0; count > 1 && i < count; i++)
        json_array_append_new(value, number_at((const char *)stored + i * encoding.size, encoding));
    put(&variable->attributes, name, value);
    if (encoding.kind == TS_FLOATING && encoding.size == sizeof(float))
        put(&variable->singles, name, json_null());
}

void ts_cf_set_text(ts_cf_variable *variable, const char *name, const char *text, int64_t bytes) {
    put(&variable->attributes, name, ts_cf_string(text, bytes));
}

json_t *ts_cf_string(const char *text, int64_t bytes) {
    size_t length = bytes ? strnlen(text, bytes) : 0;
    json_t *string = json_stringn(length ? text : "", length);
    if (string)
        return string;
    unsigned char *wide = ts_calloc(length, 2), *end = wide;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = text[i];
        if (byte >= 0x80)
            *end++ = 0xc0 | byte >> 6;
        *end++ = byte >= 0x80 ? byte & 0xbf : byte;
    }
    string = json_stringn((char *)wide, end - wide);
    free(wide);
    return string;
}

json_t *ts_cf_labels(const char *text, int64_t count, int64_t width) {
    json_t *labels = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(labels, ts_cf_string(text + i * width, width));
    return labels;
}

const char *ts_cf_text(const json_t *attributes, const char *name) {
    const char *text = json_string_value(json_object_get(attributes, name));
    return text ? text : "";
}

const char *ts_cf_units(const json_t *attributes) {
    return json_string_value(json_object_get(attributes, "units"));
}

const char *ts_cf_epoch(const char *units) {
    const char *since = units ? strstr(units, " since ") : NULL;
    return since ? since + strlen(" since ") : NULL;
}

static int parse_numbers(const char *text, long double *numbers, int most) {
    int count = 0;
    for (char *end; *text; text = end + strspn(end, ", ")) {
        if (count == most)
            return -1;
        numbers[count] = strtod(text, &end);
        if (end == text)
            return -1;
        if (end == text + strspn(text, "-0123456789")) /* f64 would round a long integer */
            numbers[count] = strtold(text, NULL);
        count++;
    }
    return count ? count : -1;
}

static int numbers_of_one(const json_t *value, long double *numbers, int most) {
    if (json_is_string(value))
        return parse_numbers(json_string_value(value), numbers, most);
    if (!json_is_number(value) || most == 0)
        return -1;
    *numbers =
        json_is_real(value) ? json_real_value(value) : (long double)json_integer_value(value);
    return 1;
}

int ts_cf_numbers(const json_t *value, long double *numbers, int most) {
    if (!json_is_array(value))
        return numbers_of_one(value, numbers, most);
    int count = 0;
    for (size_t i = 0; i < json_array_size(value); i++) {
        int more = numbers_of_one(json_array_get(value, i), numbers + count, most - count);
        if (more < 0)
            return -1;
        count += more;
    }
    return count;
}
