/* The directory of keys is a list of entries of four shorts, after one that counts them. An entry
 * has the key, the tag that holds its values or 0, their count, and their offset or the value. */
#include "io/images/geokeys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "io/cf/variable.h"

enum { KEY, HOLDER, COUNT, VALUE, ENTRY, FIRST_KEY = 1024, LAST_KEY = 6143, MOST_REALS = 16 };

/* Version 1.1 lets a vertical system go with the horizontal one. */
enum { VERTICAL_KEY = 4096 };

static ts_text name_of(int key) {
    ts_text name;
    snprintf(name.text, sizeof name.text, "%d", key);
    return name;
}

json_t *ts_geokey(const json_t *keys, int key) {
    return json_object_get(keys, name_of(key).text);
}

int ts_geokey_code(const json_t *keys, int key) {
    return (int)(json_integer_value(ts_geokey(keys, key)) & UINT16_MAX);
}

double ts_geokey_real(const json_t *keys, int key, double absent) {
    const json_t *first = json_array_get(ts_geokey(keys, key), 0);
    return first ? json_number_value(first) : absent;
}

void ts_geokey_set(json_t *keys, int key, json_t *value) {
    json_object_set_new(keys, name_of(key).text, value);
}

void ts_geokey_set_code(json_t *keys, int key, int code) {
    ts_geokey_set(keys, key, json_integer(code));
}

void ts_geokey_set_real(json_t *keys, int key, double value) {
    if (isfinite(value))
        ts_geokey_set(keys, key, json_pack("[f]", value));
}

static json_t *read_value(TIFF *tiff, const uint16_t *entry) {
    int count = entry[COUNT], first = entry[VALUE];
    const void *values;
    if (entry[HOLDER] == 0)
        return json_integer(first);
    if (entry[HOLDER] == TS_GEO_TEXT_TAG) {
        int64_t left = ts_tiff_values(tiff, TS_GEO_TEXT_TAG, TIFF_ASCII, &values) - first;
        if (left <= 0 || count == 0)
            return NULL;
        const char *text = (const char *)values + first;
        int64_t length = ts_min(count, left);
        return ts_cf_string(text, length - (text[length - 1] == '|'));
    }
    if (entry[HOLDER] != TS_GEO_REALS_TAG || count == 0 || count > MOST_REALS ||
        first + count > ts_tiff_values(tiff, TS_GEO_REALS_TAG, TIFF_DOUBLE, &values))
        return NULL;
    json_t *reals = json_array();
    for (int r = 0; r < count; r++)
        json_array_append_new(reals, json_real(((const double *)values)[first + r]));
    return reals;
}

json_t *ts_geokeys_read(TIFF *tiff) {
    json_t *keys = json_object();
    const void *values;
    int64_t entries = ts_tiff_values(tiff, TS_GEO_KEYS_TAG, TIFF_SHORT, &values) / ENTRY;
    for (int64_t e = 1; e < entries && e <= ((const uint16_t *)values)[VALUE]; e++) {
        const uint16_t *entry = (const uint16_t *)values + e * ENTRY;
        if (entry[KEY] >= FIRST_KEY && entry[KEY] <= LAST_KEY && !ts_geokey(keys, entry[KEY]))
            ts_geokey_set(keys, entry[KEY], read_value(tiff, entry));
    }
    return keys;
}

typedef struct {
    int entries, reals, letters;
    uint16_t directory[LAST_KEY][ENTRY];
    double real[UINT16_MAX];
    char text[UINT16_MAX];
} key_writer;

static void put_key(key_writer *self, int key, const json_t *value) {
    int holder = 0, count = 1, first = (int)(json_integer_value(value) & UINT16_MAX);
    if (json_is_string(value)) {
        if (json_string_length(value) + 2 > (size_t)UINT16_MAX - self->letters)
            return;
        holder = TS_GEO_TEXT_TAG;
        first = self->letters;
        count = snprintf(self->text + first, UINT16_MAX - first, "%s|", json_string_value(value));
        self->letters += count;
    } else if (!json_is_integer(value)) {
        count = (int)ts_min((int64_t)json_array_size(value), MOST_REALS);
        if (count == 0 || self->reals + count > UINT16_MAX)
            return;
        holder = TS_GEO_REALS_TAG;
        first = self->reals;
        for (int r = 0; r < count; r++)
            self->real[self->reals++] = json_number_value(json_array_get(value, r));
    }
    memcpy(self->directory[++self->entries], (uint16_t[]){key, holder, count, first},
           sizeof *self->directory);
}

void ts_geokeys_write(const json_t *keys, ts_tiff_tags *tags) {
    key_writer *self = ts_calloc(1, sizeof *self);
    for (int key = FIRST_KEY; key <= LAST_KEY; key++)
        put_key(self, key, ts_geokey(keys, key));
    memcpy(self->directory,
           (uint16_t[]){1, 1, ts_geokey(keys, VERTICAL_KEY) != NULL, self->entries},
           sizeof *self->directory);
    if (self->entries > 0)
        ts_tiff_tags_add(tags, TS_GEO_KEYS_TAG, TIFF_SHORT, (int64_t)ENTRY * (1 + self->entries),
                         self->directory);
    if (self->reals > 0)
        ts_tiff_tags_add(tags, TS_GEO_REALS_TAG, TIFF_DOUBLE, self->reals, self->real);
    if (self->letters > 0)
        ts_tiff_tags_add_text(tags, TS_GEO_TEXT_TAG, self->text);
    free(self);
}
