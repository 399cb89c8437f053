#include "io/zarr/elements.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "io/zarr/node.h"

enum { LONGEST_TEXT = 1 << 16 };

/* By ts_number_kind. */
static const char KIND_LETTERS[] = "uifc";
static const char *const KIND_NAMES[] = {"uint", "int", "float", "complex"};

static bool is_read(ts_encoding encoding) {
    int least = encoding.kind == TS_COMPLEX ? 8 : encoding.kind == TS_FLOATING ? 2 : 1;
    return encoding.size >= least && encoding.size <= (encoding.kind == TS_COMPLEX ? 16 : 8) &&
           encoding.size == ts_floor_power_of_two(encoding.size);
}

static ts_text name_of(ts_encoding encoding) {
    ts_text name;
    snprintf(name.text, sizeof name.text, "%s%d", KIND_NAMES[encoding.kind], 8 * encoding.size);
    return name;
}

ts_text ts_zarr_type_name(ts_dtype dtype) {
    return name_of(ts_encoding_of(dtype));
}

/* Such as "<f4". */
static bool parse_numpy_type(const char *name, ts_zarr_type *type) {
    if (strcmp(name, "|O") == 0) {
        *type = (ts_zarr_type){TS_ZARR_STRING, {.size = 1}};
        return true;
    }
    if (strlen(name) < 3 || !strchr("<>|", name[0]))
        return false;
    char *end;
    long size = strtol(name + 2, &end, 10);
    if (*end || size < 1 || size > LONGEST_TEXT)
        return false;
    const char *letter = strchr(KIND_LETTERS, name[1] == 'b' && size == 1 ? 'u' : name[1]);
    type->kind = letter ? TS_ZARR_NUMBER : name[1] == 'U' ? TS_ZARR_WIDE_TEXT : TS_ZARR_BYTE_TEXT;
    type->encoding.kind = letter ? (ts_number_kind)(letter - KIND_LETTERS) : TS_UNSIGNED;
    type->encoding.size = (int)size * (name[1] == 'U' ? 4 : 1);
    type->encoding.swapped =
        type->encoding.size > 1 && name[0] == (BYTE_ORDER == LITTLE_ENDIAN ? '>' : '<');
    return letter ? is_read(type->encoding) : name[1] == 'U' || name[1] == 'S';
}

static bool parse_named_type(const char *name, const json_t *settings, ts_zarr_type *type) {
    for (ts_number_kind kind = TS_UNSIGNED; kind <= TS_COMPLEX; kind++) {
        for (int size = 1; size <= 16; size *= 2) {
            *type = (ts_zarr_type){TS_ZARR_NUMBER, {kind, .size = size}};
            if (is_read(type->encoding) && strcmp(name_of(type->encoding).text, name) == 0)
                return true;
        }
    }
    *type = (ts_zarr_type){TS_ZARR_NUMBER, {TS_UNSIGNED, .size = 1}};
    int text = ts_choice_position(name, "null_terminated_bytes|fixed_length_utf32|string");
    if (text < 0)
        return strcmp(name, "bool") == 0;
    type->kind = TS_ZARR_BYTE_TEXT + text;
    json_int_t width = json_integer_value(json_object_get(settings, "length_bytes"));
    if (type->kind != TS_ZARR_STRING)
        type->encoding.size = width > 0 && width <= LONGEST_TEXT ? (int)width : 0;
    return type->encoding.size > 0;
}

ts_status ts_zarr_type_parse(const json_t *name, int version, ts_zarr_type *type) {
    const char *text = json_is_string(name) ? json_string_value(name) : ts_zarr_text(name, "name");
    if (version == 2 ? parse_numpy_type(text, type)
                     : parse_named_type(text, json_object_get(name, "configuration"), type))
        return TS_OK;
    *type = (ts_zarr_type){0};
    return ts_fail(TS_BAD_INPUT, "its type '%.60s' is not read; store it as plain numbers",
                   json_is_array(name) ? "structured" : text);
}

/* IEEE binary16, rounded to nearest. A carry out of the fraction raises the exponent. */
static uint64_t half_bits(double value) {
    double size = fabs(value);
    uint64_t sign = signbit(value) ? 0x8000 : 0;
    if (!(size < 65520))
        return sign | (isnan(value) ? 0x7E00 : 0x7C00);
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    return sign | (((uint64_t)(exponent + 14) << 10) + llrint(ldexp(size, 10 - exponent)));
}

static bool parse_real(const json_t *value, int size, uint64_t *bits) {
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    char *end = NULL;
    if (ts_text_starts(text, "0x")) {
        *bits = strtoull(text, &end, 16);
        return !*end && end - text == 2 + 2 * size;
    }
    double real = *text ? strtod(text, &end) : json_number_value(value);
    float single = (float)real;
    uint32_t single_bits;
    memcpy(&single_bits, &single, sizeof single);
    memcpy(bits, &real, sizeof real);
    *bits = size == 8 ? *bits : size == 4 ? single_bits : half_bits(real);
    return json_is_number(value) || (end && !*end);
}

static bool parse_integer(const json_t *value, ts_encoding encoding, uint64_t *bits) {
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    long double number = json_is_integer(value) ? (long double)json_integer_value(value)
                                                : json_real_value(value) + json_is_true(value);
    char *end = NULL;
    if (*text)
        number = strtold(text, &end);
    if (end ? *end : !json_is_number(value) && !json_is_boolean(value))
        return false;
    long double span = ldexpl(1, 8 * encoding.size);
    long double least = encoding.kind == TS_SIGNED ? -span / 2 : 0;
    if (!(number >= least && number < least + span) || number != floorl(number))
        return false;
    *bits = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
    return true;
}

ts_status ts_zarr_fill_parse(const json_t *value, ts_encoding encoding, char stored[16]) {
    int parts = encoding.kind == TS_COMPLEX ? 2 : 1, size = encoding.size / parts;
    bool is_big_endian = encoding.swapped == (BYTE_ORDER == LITTLE_ENDIAN);
    memset(stored, 0, 16);
    for (int p = 0; p < parts; p++) {
        const json_t *part = parts > 1 && json_is_array(value) ? json_array_get(value, p)
                             : p == 0                          ? value
                                                               : NULL;
        uint64_t bits = 0;
        if (part && !json_is_null(part) &&
            !(encoding.kind >= TS_FLOATING ? parse_real(part, size, &bits)
                                           : parse_integer(part, encoding, &bits)))
            return ts_fail(TS_BAD_INPUT, "its fill_value is not a value of %s",
                           name_of(encoding).text);
        for (int byte = 0; byte < size; byte++)
            stored[p * size + (is_big_endian ? size - 1 - byte : byte)] = (char)(bits >> 8 * byte);
    }
    return TS_OK;
}
