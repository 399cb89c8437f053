#include "io/hdf5/h5_attributes.h"

#include <stdlib.h>
#include <string.h>

#include "core/parse.h"

enum { MOST_VALUES = 1 << 20, MOST_TEXT_BYTES = 256 << 20 };

enum { LONGEST_NAME = 255 }; /* that NetCDF reads */

/* These tell a library what an object is, and would mislead it on another. */
static bool is_structural(const char *name) {
    return ts_choice_position(name, "CLASS|NAME|DIMENSION_LIST|DIMENSION_LABELS|REFERENCE_LIST|"
                                    "DimensionNames") >= 0 ||
           ts_text_starts(name, "MATLAB_");
}

/* The host's type that holds the numbers of a stored one; invalid if they are not numbers. */
static hid_t number_type(hid_t stored, ts_encoding *encoding) {
    H5T_class_t kind = H5Tget_class(stored);
    size_t size = H5Tget_size(stored);
    if (kind == H5T_FLOAT) {
        *encoding = ts_encoding_of(size == sizeof(float) ? TS_F32 : TS_F64);
        return size == sizeof(float) ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    }
    if (kind != H5T_INTEGER && kind != H5T_ENUM)
        return H5I_INVALID_HID;
    bool is_signed = H5Tget_sign(stored) != H5T_SGN_NONE;
    const hid_t types[][2] = {{H5T_NATIVE_UINT8, H5T_NATIVE_INT8},
                              {H5T_NATIVE_UINT16, H5T_NATIVE_INT16},
                              {H5T_NATIVE_UINT32, H5T_NATIVE_INT32},
                              {H5T_NATIVE_UINT64, H5T_NATIVE_INT64}};
    int row = (size > 1) + (size > 2) + (size > 4);
    *encoding = (ts_encoding){is_signed ? TS_SIGNED : TS_UNSIGNED, 1 << row, false};
    return types[row][is_signed];
}

static bool read_whole(hid_t holder, hid_t type, void *to) {
    return (H5Iget_type(holder) == H5I_ATTR
                ? H5Aread(holder, type, to)
                : H5Dread(holder, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to)) >= 0;
}

static json_t *read_varying(hid_t holder, hid_t type, int64_t count) {
    char **texts = (char **)ts_calloc(count, sizeof *texts);
    json_t *strings = read_whole(holder, type, (void *)texts) ? json_array() : NULL;
    for (int64_t i = 0; strings && i < count; i++) {
        json_array_append_new(strings, ts_cf_string(texts[i], texts[i] ? MOST_TEXT_BYTES : 0));
        H5free_memory(texts[i]);
    }
    free((void *)texts);
    return strings;
}

static json_t *read_fixed(hid_t holder, hid_t type, int64_t count, int64_t joined) {
    int64_t width = (int64_t)H5Tget_size(type);
    if ((double)count * (double)width > MOST_TEXT_BYTES)
        return NULL;
    char *text = ts_calloc(count, width);
    json_t *strings = NULL;
    if (read_whole(holder, type, text))
        strings =
            joined ? ts_cf_labels(text, joined, count / joined) : ts_cf_labels(text, count, width);
    free(text);
    return strings;
}

json_t *ts_h5_read_strings(hid_t holder, int64_t joined) {
    bool is_attribute = H5Iget_type(holder) == H5I_ATTR;
    hid_t type = is_attribute ? H5Aget_type(holder) : H5Dget_type(holder);
    hid_t space = is_attribute ? H5Aget_space(holder) : H5Dget_space(holder);
    int64_t count = H5Sget_simple_extent_npoints(space);
    json_t *strings = NULL;
    if (H5Tget_class(type) == H5T_STRING && count >= 0 && count <= MOST_TEXT_BYTES / 8)
        strings = count == 0                     ? json_array()
                  : H5Tis_variable_str(type) > 0 ? read_varying(holder, type, count)
                                                 : read_fixed(holder, type, count, joined);
    ts_h5_release(space);
    ts_h5_release(type);
    return strings;
}

static bool read_text(hid_t attribute, const char *name, ts_cf_variable *variable) {
    json_t *strings = ts_h5_read_strings(attribute, 0);
    if (!strings)
        return false;
    if (json_array_size(strings) == 0)
        ts_cf_set_text(variable, name, "", 0);
    else
        json_object_set(variable->attributes, name,
                        json_array_size(strings) == 1 ? json_array_get(strings, 0) : strings);
    json_decref(strings);
    return true;
}

static bool read_value(hid_t attribute, const char *name, ts_cf_variable *variable) {
    hid_t stored = H5Aget_type(attribute), space = H5Aget_space(attribute);
    int64_t count = H5Sget_simple_extent_npoints(space);
    ts_encoding encoding;
    hid_t type = number_type(stored, &encoding);
    ts_h5_release(space);
    ts_h5_release(stored);
    if (count < 0 || count > MOST_VALUES)
        return false;
    if (type < 0)
        return read_text(attribute, name, variable);
    void *numbers = ts_calloc(count, encoding.size);
    bool is_read = count == 0 || read_whole(attribute, type, numbers);
    if (is_read)
        ts_cf_set_numbers(variable, name, numbers, encoding, count);
    free(numbers);
    return is_read;
}

typedef struct {
    bool (*is_wanted)(const char *name);
    ts_cf_variable *variable;
} gathering;

static herr_t gather(hid_t object, const char *name, const H5A_info_t *info, void *context) {
    (void)info;
    const gathering *self = context;
    if (self->is_wanted ? !self->is_wanted(name) : is_structural(name))
        return 0;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    if (!read_value(attribute, name, self->variable) && self->is_wanted)
        json_object_set_new(self->variable->attributes, name, json_false());
    ts_h5_release(attribute);
    return 0;
}

void ts_h5_read_attributes(hid_t object, bool (*is_wanted)(const char *name),
                           ts_cf_variable *variable) {
    gathering self = {is_wanted, variable};
    variable->attributes = variable->attributes ? variable->attributes : json_object();
    /* They keep their order where the file has one. */
    if (H5Aiterate2(object, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, gather, &self) < 0)
        H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, gather, &self);
}

const char **ts_h5_list_strings(const json_t *strings) {
    const char **list = (const char **)ts_calloc(json_array_size(strings), sizeof *list);
    for (size_t i = 0; i < json_array_size(strings); i++)
        list[i] = json_string_value(json_array_get(strings, i));
    return list;
}

/* With a `count` of 0 it has no space at all, which is NetCDF's empty attribute. */
static bool put_as(hid_t object, const char *name, hid_t stored, hid_t held, int64_t count,
                   const void *values) {
    hid_t space = count > 0 ? H5Screate_simple(1, &(hsize_t){count}, NULL)
                            : H5Screate(count ? H5S_SCALAR : H5S_NULL);
    hid_t attribute = H5Acreate2(object, name, stored, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = attribute >= 0 && (count == 0 || H5Awrite(attribute, held, values) >= 0);
    ts_h5_release(attribute);
    ts_h5_release(space);
    return written;
}

bool ts_h5_put_attribute(hid_t object, const char *name, hid_t type, int64_t count,
                         const void *values) {
    return put_as(object, name, type, type, count, values);
}

bool ts_h5_put_text(hid_t object, const char *name, const char *text, bool is_netcdf) {
    hid_t type = is_netcdf ? H5Tcopy(H5T_C_S1) : ts_h5_text_type();
    if (is_netcdf) {
        H5Tset_size(type, *text ? strlen(text) : 1);
        H5Tset_cset(type, H5T_CSET_UTF8);
    }
    bool written = put_as(object, name, type, type, -1, is_netcdf ? text : (const void *)&text);
    ts_h5_release(type);
    return written;
}

/* What can hold a value. Each holds those before it, but for TEXTS. */
typedef enum { SHORT_INTEGERS, LONG_INTEGERS, REALS, TEXTS, ANYTHING } holder_kind;

static holder_kind kind_of(const json_t *value) {
    json_int_t integer = json_integer_value(value);
    if (json_is_string(value))
        return ts_choice_position(json_string_value(value), "nan|inf|-inf") >= 0 ? REALS : TEXTS;
    if (json_is_integer(value) || json_is_boolean(value))
        return integer >= INT32_MIN && integer <= INT32_MAX ? SHORT_INTEGERS : LONG_INTEGERS;
    return json_is_real(value) ? REALS : ANYTHING;
}

static holder_kind kind_of_all(const json_t *values) {
    holder_kind widest = SHORT_INTEGERS;
    bool are_strings = true;
    for (size_t i = 0; i < json_array_size(values); i++) {
        holder_kind kind = kind_of(json_array_get(values, i));
        widest = kind > widest ? kind : widest;
        are_strings &= json_is_string(json_array_get(values, i));
    }
    return widest == TEXTS && !are_strings ? ANYTHING : widest;
}

static bool put_numbers(hid_t object, const char *name, const json_t *values, holder_kind kind,
                        bool is_scalar) {
    int64_t count = (int64_t)json_array_size(values);
    union {
        int64_t integer;
        double real;
    } *numbers = ts_calloc(count, sizeof *numbers);
    for (int64_t i = 0; i < count; i++) {
        long double number = json_is_true(json_array_get(values, i));
        ts_cf_numbers(json_array_get(values, i), &number, 1);
        if (kind == REALS)
            numbers[i].real = (double)number;
        else
            numbers[i].integer = (int64_t)number;
    }
    hid_t held = kind == REALS ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64;
    bool written = put_as(object, name, kind == SHORT_INTEGERS ? H5T_NATIVE_INT32 : held, held,
                          is_scalar ? -1 : count, numbers);
    free(numbers);
    return written;
}

static bool put_strings(hid_t object, const char *name, const json_t *strings) {
    const char **list = ts_h5_list_strings(strings);
    hid_t type = ts_h5_text_type();
    bool written =
        put_as(object, name, type, type, (int64_t)json_array_size(strings), (const void *)list);
    ts_h5_release(type);
    free((void *)list);
    return written;
}

static bool put_value(hid_t object, const char *name, json_t *value, bool is_netcdf) {
    json_t *values = json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
    holder_kind kind = kind_of_all(values);
    char *dumped = kind == ANYTHING ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
    bool written;
    if (kind <= REALS)
        written = put_numbers(object, name, values, kind, values != value && !is_netcdf);
    else if (kind == TEXTS && values == value)
        written = put_strings(object, name, values);
    else
        written =
            ts_h5_put_text(object, name, dumped ? dumped : json_string_value(value), is_netcdf);
    free(dumped);
    json_decref(values);
    return written;
}

bool ts_h5_write_attributes(hid_t object, json_t *attributes, bool is_netcdf) {
    const char *name;
    json_t *value;
    json_object_foreach(attributes, name, value) {
        bool is_legal = *name && strlen(name) <= LONGEST_NAME && !is_structural(name) &&
                        !ts_h5_has_attribute(object, name);
        if (is_legal && !put_value(object, name, value, is_netcdf))
            return false;
    }
    return true;
}
