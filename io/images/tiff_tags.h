/* Tags that libtiff does not interpret, as they are read and as they are to be written. */
#pragma once

#include <tiffio.h>

#include "core/status.h"

enum {
    TS_GEO_PIXEL_SCALE_TAG = 33550,
    TS_GEO_TIE_POINTS_TAG = 33922,
    TS_GEO_TRANSFORMATION_TAG = 34264,
    TS_GEO_KEYS_TAG = 34735,
    TS_GEO_REALS_TAG = 34736,
    TS_GEO_TEXT_TAG = 34737,
    TS_GDAL_METADATA_TAG = 42112,
    TS_GDAL_NODATA_TAG = 42113,
};

/* Returns how many values the tag has, or 0 if they are not of that type. TIFF_ANY takes any. */
int64_t ts_tiff_values(TIFF *tiff, uint32_t tag, TIFFDataType type, const void **values);

/* "" if the page lacks it. The caller frees it. */
char *ts_tiff_text(TIFF *tiff, uint32_t tag);

/* What follows the first `key` in the text, or NULL. */
const char *ts_text_after(const char *text, const char *key);

enum { TS_MOST_TIFF_TAGS = 8 };

typedef struct {
    int tag;
    TIFFDataType type;
    int64_t count;
    void *values; /* in the host's byte order */
} ts_tiff_tag;

/* Start from zeros. */
typedef struct {
    int count;
    ts_tiff_tag tags[TS_MOST_TIFF_TAGS];
} ts_tiff_tags;

/* Both copy the values. */
void ts_tiff_tags_add(ts_tiff_tags *tags, int tag, TIFFDataType type, int64_t count,
                      const void *values);
void ts_tiff_tags_add_text(ts_tiff_tags *tags, int tag, const char *text);

void ts_tiff_tags_free(ts_tiff_tags *tags);
