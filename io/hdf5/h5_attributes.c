#include "io/hdf5/h5_attributes.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_VALUES = 1 << 20, MOST_TEXT_BYTES = 256 << 20 };

hid_t ts_h5_number_type(hid_t stored, ts_encoding *encoding) {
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

static json_t *read_fixed(hid_t holder, hid_t type, int64_t count) {
    int64_t width = (int64_t)H5Tget_size(type);
    if ((double)count * (double)width > MOST_TEXT_BYTES)
        return NULL;
    char *text = ts_calloc(count, width);
    json_t *strings = read_whole(holder, type, text) ? ts_cf_labels(text, count, width) : NULL;
    free(text);
    return strings;
}

json_t *ts_h5_read_strings(hid_t holder) {
    bool is_attribute = H5Iget_type(holder) == H5I_ATTR;
    hid_t type = is_attribute ? H5Aget_type(holder) : H5Dget_type(holder);
    hid_t space = is_attribute ? H5Aget_space(holder) : H5Dget_space(holder);
    int64_t count = H5Sget_simple_extent_npoints(space);
    json_t *strings = NULL;
    if (H5Tget_class(type) == H5T_STRING && count >= 0 && count <= MOST_TEXT_BYTES / 8)
        strings = count == 0                     ? json_array()
                  : H5Tis_variable_str(type) > 0 ? read_varying(holder, type, count)
                                                 : read_fixed(holder, type, count);
    ts_h5_release(space);
    ts_h5_release(type);
    return strings;
}

static bool read_text(hid_t attribute, const char *name, ts_cf_variable *variable) {
    json_t *strings = ts_h5_read_strings(attribute);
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
    hid_t type = ts_h5_number_type(stored, &encoding);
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
    if (self->is_wanted && !self->is_wanted(name))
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
