#include "io/images/tiff_tags.h"

#include <stdlib.h>
#include <string.h>

#include "core/text.h"

/* How libtiff hands the values over depends on whether its version knows the tag. */
int64_t ts_tiff_values(TIFF *tiff, uint32_t tag, TIFFDataType type, const void **values) {
    const TIFFField *field = TIFFFindField(tiff, tag, TIFF_ANY);
    uint16_t short_count = 0;
    uint32_t count = 0;
    if (!field || (type != TIFF_ANY && TIFFFieldDataType(field) != type))
        return 0;
    if (!TIFFFieldPassCount(field))
        return TIFFFieldDataType(field) == TIFF_ASCII && TIFFGetField(tiff, tag, values)
                   ? (int64_t)strlen(*values)
                   : 0;
    if (TIFFFieldReadCount(field) == TIFF_VARIABLE2)
        return TIFFGetField(tiff, tag, &count, values) ? count : 0;
    return TIFFGetField(tiff, tag, &short_count, values) ? short_count : 0;
}

char *ts_tiff_text(TIFF *tiff, uint32_t tag) {
    const void *text = "";
    int64_t length = ts_min(ts_tiff_values(tiff, tag, TIFF_ANY, &text), INT32_MAX);
    return ts_sprintf("%.*s", (int)length, length ? (const char *)text : "");
}

const char *ts_text_after(const char *text, const char *key) {
    const char *found = strstr(text, key);
    return found ? found + strlen(key) : NULL;
}

void ts_tiff_tags_add(ts_tiff_tags *tags, int tag, TIFFDataType type, int64_t count,
                      const void *values) {
    int64_t bytes = count * TIFFDataWidth(type);
    tags->tags[tags->count++] =
        (ts_tiff_tag){tag, type, count, memcpy(ts_calloc(bytes, 1), values, bytes)};
}

void ts_tiff_tags_add_text(ts_tiff_tags *tags, int tag, const char *text) {
    ts_tiff_tags_add(tags, tag, TIFF_ASCII, (int64_t)strlen(text) + 1, text);
}

void ts_tiff_tags_free(ts_tiff_tags *tags) {
    while (tags->count > 0)
        free(tags->tags[--tags->count].values);
}
