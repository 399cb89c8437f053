#include "data/generator_spec.h"

#include <stdlib.h>
#include <string.h>

#include "core/narrow.h"
#include "core/parse.h"
#include "data/generator_bodies.h"
#include "io/sequences/sequences.h"

static const char PREFIX[] = "gen:";

/* In the order of ts_generator_kind. */
static const char KINDS[] =
    "uniform|normal|constant|identity|indexsum|sparse|definite|plummer|cube|dna|protein";

#define COMMON_KEYS "shape|dtype|seed"
static const struct {
    const char *keys, *required;
} KIND_KEYS[] = {
    [TS_GENERATE_UNIFORM] = {COMMON_KEYS "|low|high", NULL},
    [TS_GENERATE_NORMAL] = {COMMON_KEYS, NULL},
    [TS_GENERATE_CONSTANT] = {COMMON_KEYS "|value", "value"},
    [TS_GENERATE_IDENTITY] = {COMMON_KEYS, NULL},
    [TS_GENERATE_INDEXSUM] = {COMMON_KEYS, NULL},
    [TS_GENERATE_SPARSE] = {COMMON_KEYS "|density|low|high", "density"},
    [TS_GENERATE_DEFINITE] = {COMMON_KEYS, NULL},
    [TS_GENERATE_PLUMMER] = {"n|seed", "n"},
    [TS_GENERATE_CUBE] = {"n|seed", "n"},
    [TS_GENERATE_DNA] = {"n|length|seed", "length"},
    [TS_GENERATE_PROTEIN] = {"n|length|seed", "length"},
};

typedef struct {
    ts_generator *generator;
    double high;
    unsigned seen; /* a bit for each of the kind's keys */
} draft;

static bool has_key(const draft *spec, const char *key) {
    int position = ts_choice_position(key, KIND_KEYS[spec->generator->kind].keys);
    return position >= 0 && (spec->seen >> position & 1);
}

static ts_status parse_value(draft *spec, const char *key, const char *text) {
    ts_generator *generator = spec->generator;
    if (strcmp(key, "shape") == 0)
        return ts_parse_shape(key, text, &generator->shape);
    if (strcmp(key, "length") == 0)
        return ts_parse_integer(key, text, 0, TS_LONGEST_SEQUENCE, &generator->shape.size[1]);
    if (strcmp(key, "n") == 0)
        return ts_parse_integer(key, text, 1, TS_MAX_ELEMENTS / TS_GENERATED_BODY_COLUMNS,
                                generator->shape.size);
    if (strcmp(key, "dtype") == 0)
        return ts_parse_choice(key, text, TS_DTYPE_CHOICES, (int *)&generator->dtype);
    if (strcmp(key, "seed") == 0)
        return ts_parse_integer(key, text, 0, INT64_MAX, (int64_t *)&generator->seed);
    if (strcmp(key, "low") == 0)
        return ts_parse_real(key, text, &generator->low);
    if (strcmp(key, "value") == 0)
        return ts_parse_complex(key, text, &generator->value);
    return ts_parse_real(key, text, strcmp(key, "high") == 0 ? &spec->high : &generator->density);
}

static ts_status parse_field(draft *spec, char *field) {
    const char *key = strsep(&field, "=");
    if (!field)
        return ts_fail(TS_BAD_INPUT, "'%s' is not key=value", key);
    int position;
    ts_status status =
        ts_parse_choice("key", key, KIND_KEYS[spec->generator->kind].keys, &position);
    if (status)
        return status;
    if (has_key(spec, key))
        return ts_fail(TS_BAD_INPUT, "%s is given twice", key);
    spec->seen |= 1U << position;
    return parse_value(spec, key, field);
}

/* Generators compute in f64, which holds every whole number below 2^53. */
static ts_status require_held(const char *key, double value, ts_dtype dtype) {
    bool held = ts_dtype_is_float(dtype) ? !ts_overflows(value, dtype)
                                         : value == rint(value) && fabs(value) < 0x1p53 &&
                                               ts_integer_holds(dtype, value);
    if (!held)
        return ts_fail(TS_BAD_INPUT, "%s=%.17g is not a value of %s%s", key, value,
                       ts_dtype_name(dtype), dtype == TS_I64 ? " below 2^53" : "");
    return TS_OK;
}

/* Reals fill [low, high). Integers fill low to high inclusive: they are rounded from an interval
 * that reaches half a step past each end. */
static ts_status set_interval(ts_generator *generator, double high) {
    double low = generator->low;
    if (!(low < high) || !isfinite(high - low))
        return ts_fail(TS_BAD_INPUT, "low must be below high, by a finite amount");
    ts_status status = require_held("low", low, generator->dtype);
    if (!status)
        status = require_held("high", high, generator->dtype);
    generator->span = high - low;
    if (ts_dtype_part(generator->dtype) == TS_F64) {
        generator->top = nextafter(high, low);
    } else if (ts_real_is_single(generator->dtype)) {
        generator->top = (float)high < high ? (float)high : nextafterf((float)high, -INFINITY);
    } else {
        generator->low = nextafter(low - 0.5, high);
        generator->span += 1;
        generator->top = high;
    }
    return status;
}

static ts_status validate_constant(draft *spec) {
    ts_generator *generator = spec->generator;
    if (generator->value.imag != 0 && !has_key(spec, "dtype"))
        generator->dtype = TS_C128;
    if (generator->value.imag != 0 && !ts_dtype_is_complex(generator->dtype))
        return ts_fail(TS_BAD_INPUT, "a complex value needs dtype=c64 or dtype=c128");
    ts_status status = require_held("value", generator->value.real, generator->dtype);
    return status ? status : require_held("value", generator->value.imag, generator->dtype);
}

static ts_status validate(draft *spec) {
    ts_generator *generator = spec->generator;
    const char *required = KIND_KEYS[generator->kind].required;
    if (generator->kind < TS_GENERATE_PLUMMER && !has_key(spec, "shape"))
        return ts_fail(TS_BAD_INPUT, "it needs a shape, such as shape=300x200");
    if (required && !has_key(spec, required))
        return ts_fail(TS_BAD_INPUT, "it needs %s=NUMBER", required);
    if (generator->kind == TS_GENERATE_CONSTANT)
        return validate_constant(spec);
    if (generator->kind == TS_GENERATE_IDENTITY && generator->shape.axes < 2)
        return ts_fail(TS_BAD_INPUT, "an identity has at least two axes, as in shape=4x4");
    if (generator->kind == TS_GENERATE_DEFINITE &&
        (generator->shape.axes != 2 || generator->shape.size[0] != generator->shape.size[1] ||
         !ts_dtype_is_float(generator->dtype)))
        return ts_fail(TS_BAD_INPUT, "a definite matrix is square and of floats, as in shape=4x4");
    if (generator->kind == TS_GENERATE_SPARSE &&
        !(generator->density >= 0 && generator->density <= 1))
        return ts_fail(TS_BAD_INPUT, "density must lie from 0 to 1");
    return set_interval(generator, spec->high);
}

bool ts_generator_is_named(const char *text) {
    return strncmp(text, PREFIX, strlen(PREFIX)) == 0;
}

ts_status ts_generator_parse(const char *text, ts_generator *generator) {
    *generator = (ts_generator){.dtype = TS_F64};
    draft spec = {.generator = generator, .high = 1};
    char *copy = ts_sprintf("%s", text + strlen(PREFIX)), *rest = copy;
    ts_status status = ts_parse_choice("kind", strsep(&rest, ","), KINDS, (int *)&generator->kind);
    if (generator->kind >= TS_GENERATE_PLUMMER) /* a row for each of n, which is 1 by default */
        generator->shape = (ts_shape){2, {1, TS_GENERATED_BODY_COLUMNS}};
    while (!status && rest)
        status = parse_field(&spec, strsep(&rest, ","));
    if (!status)
        status = validate(&spec);
    free(copy);
    return status ? ts_fail(status, "%s: %s", text, ts_last_error()) : TS_OK;
}
