#include "io/hdf5/matlab.h"

#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "io/arrays/column_major.h"

static const char CLASS[] = "MATLAB_class", SPARSE[] = "MATLAB_sparse";
static const char NUMERIC_CLASSES[] =
    "double|single|logical|int8|int16|int32|int64|uint8|uint16|uint32|uint64";

bool ts_matlab_is_variable(hid_t object) {
    return ts_h5_has_attribute(object, CLASS);
}

static bool is_among(hid_t object, const char *classes) {
    char *class = ts_h5_text_attribute(object, CLASS);
    bool found = ts_choice_position(class, classes) >= 0;
    free(class);
    return found;
}

bool ts_matlab_is_numeric(hid_t object) {
    return is_among(object, NUMERIC_CLASSES);
}

bool ts_matlab_may_hold_numbers(hid_t object) {
    return !is_among(object, "char|string|categorical|datetime|duration|function_handle|struct");
}

bool ts_matlab_is_internal(const char *name) {
    return ts_choice_position(name, "#refs#|#subsystem#") >= 0;
}

ts_status ts_matlab_require_readable(hid_t object, const char *path) {
    if (ts_h5_has_attribute(object, SPARSE))
        return ts_fail(TS_BAD_INPUT, "%s is sparse; save full() of it, or write it as .mtx", path);
    if (ts_matlab_is_numeric(object))
        return TS_OK;
    char *class = ts_h5_text_attribute(object, CLASS);
    ts_set_error("%s is a MATLAB %s, not an array of numbers", path, class);
    free(class);
    return TS_BAD_INPUT;
}

static ts_encoding encoding_of_class(hid_t dataset) {
    char *class = ts_h5_text_attribute(dataset, CLASS);
    ts_encoding encoding = ts_encoding_of(*class == 'd' ? TS_F64 : *class == 's' ? TS_F32 : TS_U8);
    const char *integer = strstr(class, "int");
    if (integer) {
        encoding.kind = integer == class ? TS_SIGNED : TS_UNSIGNED;
        encoding.size = (int)strtol(integer + strlen("int"), NULL, 10) / 8;
    }
    free(class);
    return encoding;
}

static ts_status read_nothing(ts_reader *reader, const ts_box *box, void *to) {
    (void)reader, (void)box, (void)to;
    return TS_OK;
}

/* The dataset of an empty array holds its sizes, in MATLAB's order. */
static ts_status adapt_empty(hid_t dataset, const char *name, ts_reader *reader) {
    int64_t axes = ts_shape_elements(&reader->shape);
    ts_shape shape = {.axes = (int)ts_min(axes, TS_MAX_AXES)};
    if (axes > TS_MAX_AXES ||
        H5Dread(dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, shape.size) < 0 ||
        ts_shape_validate(&shape, name) || ts_shape_elements(&shape) != 0)
        return ts_fail(TS_BAD_INPUT,
                       "%s: it is marked empty, but its sizes are not those of an "
                       "empty array of at most %d axes; save it again",
                       name, TS_MAX_AXES);
    reader->shape = shape;
    reader->block = ts_shape_ones(shape.axes);
    reader->encoding = encoding_of_class(dataset);
    reader->read = read_nothing;
    return TS_OK;
}

static bool is_empty(hid_t dataset) {
    double flag = 0;
    return ts_h5_number_attribute(dataset, "MATLAB_empty", &flag, 1) == 1 && flag != 0;
}

ts_status ts_matlab_adapt(hid_t dataset, const char *name, ts_reader **reader) {
    if (is_empty(dataset))
        return adapt_empty(dataset, name, *reader);
    *reader = ts_column_major_reader(*reader);
    return TS_OK;
}
