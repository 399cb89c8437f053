#include "io/hdf5/h5_complex.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "io/cf/variable.h"

static const char *const PART_NAMES[][2] = {{"r", "i"}, {"real", "imag"}, {"re", "im"}};

typedef struct {
    ts_text names[2];
    ts_dtype dtype;
} pair;

/* 0 for a real part, 1 for an imaginary one, and -1 for any other name. */
static int part_named(const char *name) {
    for (int style = 0; style < TS_LENGTH(PART_NAMES); style++)
        for (int part = 0; part < 2; part++)
            if (strcasecmp(name, PART_NAMES[style][part]) == 0)
                return part;
    return -1;
}

/* Integers count if a float holds them exactly; radio telescopes and MATLAB write such pairs. */
static void note_member(hid_t type, int member, pair *found) {
    char *name = H5Tget_member_name(type, member);
    hid_t number = H5Tget_member_type(type, member);
    bool is_real = H5Tget_class(number) == H5T_FLOAT;
    size_t size = H5Tget_size(number);
    int part = name ? part_named(name) : -1;
    if (part >= 0 && (is_real || (H5Tget_class(number) == H5T_INTEGER && size <= sizeof(int32_t))))
        snprintf(found->names[part].text, sizeof found->names[part].text, "%s", name);
    if (size > (is_real ? sizeof(float) : sizeof(int16_t)))
        found->dtype = TS_C128;
    ts_h5_release(number);
    H5free_memory(name);
}

/* Releases the type. A part that it lacks has no name. */
static pair pair_of(hid_t type) {
    pair found = {.dtype = TS_C64};
    if (type >= 0 && H5Tget_class(type) == H5T_COMPOUND && H5Tget_nmembers(type) == 2)
        for (int member = 0; member < 2; member++)
            note_member(type, member, &found);
    ts_h5_release(type);
    return found;
}

static bool is_whole(const pair *found) {
    return *found->names[0].text && *found->names[1].text;
}

static hid_t type_of(const pair *parts) {
    size_t size = ts_dtype_size(parts->dtype);
    hid_t type = H5Tcreate(H5T_COMPOUND, size);
    for (size_t part = 0; part < 2; part++)
        H5Tinsert(type, parts->names[part].text, part * size / 2, ts_h5_native_type(parts->dtype));
    return type;
}

bool ts_h5_is_complex(hid_t dataset) {
    pair found = pair_of(H5Dget_type(dataset));
    return is_whole(&found);
}

hid_t ts_h5_complex_memory_type(hid_t dataset, ts_dtype *dtype) {
    pair found = pair_of(H5Dget_type(dataset));
    *dtype = found.dtype;
    return type_of(&found);
}

hid_t ts_h5_element_type(ts_dtype dtype) {
    return ts_dtype_is_complex(dtype) ? type_of(&(pair){{{"r"}, {"i"}}, dtype})
                                      : H5Tcopy(ts_h5_native_type(dtype));
}

static bool is_nan(hid_t dataset, const char *name) {
    hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT);
    pair found = pair_of(H5Aget_type(attribute));
    ts_h5_release(attribute);
    found.dtype = TS_C128;
    hid_t type = is_whole(&found) ? type_of(&found) : H5Tcopy(H5T_NATIVE_DOUBLE);
    ts_complex value = {0, 0};
    ts_h5_read_attribute(dataset, name, type, &value, 1);
    ts_h5_release(type);
    return isnan(value.real) || isnan(value.imag);
}

static herr_t find_packing(hid_t dataset, const char *name, const H5A_info_t *info, void *found) {
    (void)info;
    /* Without "ScaleFactor", which is found too, "Offset" does not pack. */
    if (!ts_cf_is_packing(name) || strcmp(name, "Offset") == 0 || is_nan(dataset, name))
        return 0;
    snprintf(((ts_text *)found)->text, sizeof(ts_text), "%s", name);
    return 1;
}

ts_status ts_h5_complex_require_plain(hid_t dataset, const char *name) {
    ts_text found = {""};
    H5Aiterate2(dataset, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, find_packing, &found);
    if (*found.text)
        return ts_fail(TS_BAD_INPUT,
                       "%s: its attribute %s has no agreed meaning for complex numbers; remove "
                       "it, " TS_OR_AS_STORED,
                       name, found.text);
    return TS_OK;
}
