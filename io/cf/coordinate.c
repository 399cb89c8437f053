/* The values of a coordinate. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/cf/group.h"

/* Of numbers in memory, which are only ever read whole. */
typedef struct {
    ts_reader reader;
    const void *stored;
} held_numbers;

static ts_status read_held(ts_reader *reader, const ts_box *box, void *to) {
    int64_t size = reader->encoding.size;
    const char *first = (const char *)((held_numbers *)reader)->stored + box->range->start * size;
    memcpy(to, first, box->range->count * size);
    return TS_OK;
}

static void close_held(ts_reader *reader) {
    (void)reader;
}

/* Takes over the packing. */
static void unpack(const void *stored, ts_encoding encoding, int64_t count, ts_packing *packing,
                   ts_coordinate *coordinate) {
    held_numbers held = {{{1, {count}}, {1, {1}}, encoding, .read = read_held, .close = close_held},
                         stored};
    ts_reader *reader = ts_unpacking_reader(&held.reader, packing);
    ts_box whole = ts_box_whole(&reader->shape);
    coordinate->dtype = ts_encoding_dtype(reader->encoding);
    coordinate->values = ts_calloc(count, ts_dtype_size(coordinate->dtype));
    if (count > 0)
        reader->read(reader, &whole, coordinate->values);
    reader->close(reader);
}

/* Gives integers their own type again, unless one is missing. Long times keep it even then, since
 * f64 would round them, and have the least integer for a missing one, as in xarray. */
static void restore_integers(const void *stored, ts_encoding encoding, int64_t count, bool is_time,
                             ts_coordinate *coordinate) {
    ts_dtype dtype = ts_encoding_dtype(encoding);
    void *integers = ts_calloc(count, ts_dtype_size(dtype));
    bool is_exact = ts_decode(integers, dtype, stored, encoding, count) == 0;
    for (int64_t i = 0; is_exact && i < count; i++) {
        if (!isnan(((double *)coordinate->values)[i]))
            continue;
        is_exact = is_time && dtype == TS_I64;
        if (is_exact)
            ((int64_t *)integers)[i] = INT64_MIN;
    }
    free(is_exact ? coordinate->values : integers);
    if (is_exact) {
        coordinate->values = integers;
        coordinate->dtype = dtype;
    }
}

static bool read_numbers(ts_cf_group *group, const ts_cf_variable *variable, int64_t count,
                         ts_coordinate *coordinate) {
    ts_encoding encoding = variable->encoding;
    ts_packing packing = ts_packing_none();
    void *stored = ts_calloc(count, encoding.size);
    bool is_read = !ts_cf_read_packing(variable, variable->name, false, &encoding, &packing) &&
                   (count == 0 || group->read_numbers(group, variable, stored));
    bool is_integer = encoding.kind != TS_FLOATING && packing.scale_count == 0;

    /* The range of a coordinate is often wrong, as with longitudes from 0 to 360. */
    packing.least = -INFINITY;
    packing.most = INFINITY;
    packing.marks[packing.mark_count++] = NAN;
    if (is_read)
        unpack(stored, encoding, count, &packing, coordinate);
    if (is_read && is_integer)
        restore_integers(stored, encoding, count, ts_cf_epoch(ts_cf_units(variable->attributes)),
                         coordinate);
    ts_packing_free(&packing);
    free(stored);
    return is_read;
}

bool ts_cf_read_coordinate(ts_cf_group *group, const ts_cf_variable *variable,
                           ts_coordinate *coordinate) {
    int64_t count = ts_shape_elements(&variable->shape);
    if (!variable->is_text)
        return variable->encoding.kind != TS_COMPLEX && variable->encoding.size > 0 &&
               read_numbers(group, variable, count, coordinate);
    json_t *labels = group->read_labels ? group->read_labels(group, variable) : NULL;
    if (labels && (int64_t)json_array_size(labels) == count)
        coordinate->labels = labels;
    else
        json_decref(labels);
    return coordinate->labels;
}
