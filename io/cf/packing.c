/* The attributes that say what a variable's numbers mean, by the NetCDF User's Guide and CF.
 * HDF-EOS has the same ones under other names. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "io/cf/variable.h"

enum { MOST_MISSING_VALUES = 16 };

enum { FACTOR, OFFSET, FILL, MISSING, RANGE, LEAST, MOST, KINDS };

/* Each kind's names, of which the first that a variable has counts. */
static const char *const NAMES[KINDS][3] = {
    [FACTOR] = {"scale_factor", "ScaleFactor"},
    [OFFSET] = {"add_offset", "Offset"},
    [FILL] = {"_FillValue", "FillValue"},
    [MISSING] = {"missing_value", "MissingValue"},
    [RANGE] = {"valid_range", "ValidRange"},
    [LEAST] = {"valid_min"},
    [MOST] = {"valid_max"},
};

static const char UNSIGNED[] = "_Unsigned";

typedef struct {
    long double values[MOST_MISSING_VALUES];
    int count;
    bool is_real, is_single; /* the attribute's own type */
} attribute;

bool ts_cf_is_packing(const char *name) {
    for (int kind = 0; kind < KINDS; kind++)
        for (const char *const *known = NAMES[kind]; *known; known++)
            if (strcmp(name, *known) == 0)
                return true;
    return strcmp(name, UNSIGNED) == 0;
}

static bool has(const ts_cf_variable *variable, const char *name) {
    const json_t *value = json_object_get(variable->attributes, name);
    return value && !json_is_null(value);
}

bool ts_cf_is_scaled(const ts_cf_variable *variable) {
    return has(variable, NAMES[FACTOR][0]) || has(variable, NAMES[FACTOR][1]) ||
           has(variable, NAMES[OFFSET][0]);
}

static ts_status read_attribute(const ts_cf_variable *variable, const char *variable_name, int kind,
                                attribute *found) {
    const char *const *name = NAMES[kind];
    while (*name && !has(variable, *name))
        name++;
    /* Without "ScaleFactor", "Offset" more often gives a position than an offset of the values. */
    if (!*name || (name == &NAMES[OFFSET][1] && !has(variable, NAMES[FACTOR][1])))
        return TS_OK;
    int most = kind == MISSING ? MOST_MISSING_VALUES : kind == RANGE ? 2 : 1;
    const json_t *value = json_object_get(variable->attributes, *name);
    found->count = ts_cf_numbers(value, found->values, most);
    found->is_real = json_is_real(value);
    for (int n = 0; n < found->count; n++)
        found->is_real |= json_is_real(json_array_get(value, n)) || !isfinite(found->values[n]);
    found->is_single = json_object_get(variable->singles, *name);
    if (found->count < 0 || (kind == RANGE && found->count == 1))
        return ts_fail(TS_BAD_INPUT, "%s: its attribute %s is not %s; correct it, " TS_OR_AS_STORED,
                       variable_name, *name, kind == RANGE ? "two numbers" : "a number");
    return TS_OK;
}

/* What the NetCDF library leaves where nothing was written. Bytes may use all their values. */
static void add_default_fill(ts_encoding stored, ts_packing *packing) {
    long double span = ldexpl(1, 8 * stored.size);
    int margin = stored.size == sizeof(int64_t) ? 2 : 1;
    if (stored.size > 1)
        packing->marks[packing->mark_count++] = stored.kind == TS_FLOATING ? 0x1.ep122
                                                : stored.kind == TS_SIGNED ? margin - span / 2
                                                                           : span - margin;
}

/* An attribute of a signed type gives the upper half of the unsigned values as negative ones. */
static void make_unsigned(attribute *numbers, int size) {
    for (int n = 0; n < numbers->count; n++)
        if (numbers->values[n] < 0 && !numbers->is_real)
            numbers->values[n] += ldexpl(1, 8 * size);
}

/* A range applies to the stored numbers, unless they are packed integers and it is given in reals.
 */
static void set_range(const attribute *given, ts_encoding stored, ts_packing *packing) {
    bool has_pair = given[RANGE].count > 0;
    for (int end = 0; end < 2; end++) {
        const attribute *bound = &given[has_pair ? RANGE : LEAST + end];
        if (bound->count == 0)
            continue;
        long double value = bound->values[has_pair ? end : 0];
        bool is_upper = end == 1;
        if (packing->scales && stored.kind != TS_FLOATING && bound->is_real) {
            value = rintl((value - packing->scales->offset) / packing->scales->factor);
            is_upper ^= packing->scales->factor < 0;
        }
        *(is_upper ? &packing->most : &packing->least) = value;
    }
}

static void set_scale(const attribute *factor, const attribute *offset, ts_packing *packing) {
    if (factor->count + offset->count == 0)
        return;
    *ts_packing_scales(packing, 1) = (ts_linear_scale){factor->count ? (double)*factor->values : 1,
                                                       offset->count ? (double)*offset->values : 0};
    packing->has_single_scale =
        (!factor->count || factor->is_single) && (!offset->count || offset->is_single);
}

/* Before there was _Unsigned, bytes were marked as unsigned by a range that passes 127. */
static bool is_unsigned(const ts_cf_variable *variable, const attribute *given,
                        ts_encoding stored) {
    const attribute *range = given[RANGE].count ? &given[RANGE] : &given[MOST];
    bool has_high_bytes = stored.size == 1 && range->count && !range->is_real &&
                          range->values[0] >= 0 && range->values[range->count - 1] > INT8_MAX;
    bool is_marked = strncasecmp(ts_cf_text(variable->attributes, UNSIGNED), "true", 4) == 0 ||
                     json_is_true(json_object_get(variable->attributes, UNSIGNED));
    return stored.kind == TS_SIGNED && (has_high_bytes || is_marked);
}

ts_status ts_cf_read_packing(const ts_cf_variable *variable, const char *name, bool is_netcdf,
                             ts_encoding *stored, ts_packing *packing) {
    attribute given[KINDS] = {0};
    for (int kind = 0; kind < KINDS; kind++)
        if (read_attribute(variable, name, kind, &given[kind]))
            return TS_BAD_INPUT;
    if (is_unsigned(variable, given, *stored)) {
        stored->kind = TS_UNSIGNED;
        for (int kind = FILL; kind < KINDS; kind++)
            make_unsigned(&given[kind], stored->size);
    } else if (given[FILL].count == 0 && is_netcdf) {
        add_default_fill(*stored, packing);
    }
    for (int kind = FILL; kind <= MISSING; kind++)
        for (int n = 0; n < given[kind].count; n++)
            packing->marks[packing->mark_count++] = given[kind].values[n];
    /* The least integer is R's NA, and NumPy's NaT in the times and durations that xarray writes.
     */
    bool may_be_time = stored->size == sizeof(int64_t) && is_netcdf && has(variable, "units");
    if (stored->kind == TS_SIGNED && (may_be_time || has(variable, "rhdf5-NA.OK")))
        packing->marks[packing->mark_count++] = -ldexpl(1, 8 * stored->size - 1);
    set_scale(&given[FACTOR], &given[OFFSET], packing);
    set_range(given, *stored, packing);
    if (packing->least > packing->most)
        return ts_fail(
            TS_BAD_INPUT,
            "%s: its valid range, from %Lg to %Lg, is empty; correct it, " TS_OR_AS_STORED, name,
            packing->least, packing->most);
    return TS_OK;
}
