/* Writes a TIFF's header and directories, in the host's byte order. libtiff learns where pixels lie
 * only by writing them, so it cannot lay out a file that all ranks then fill. */
#pragma once

#include "io/images/image.h"
#include "io/images/tiff_tags.h"

/* A tag with the values first, first + step, ..., and `bump` added to the last. */
typedef struct {
    int tag;
    int size; /* of a value, in bytes */
    int64_t count, first, step, bump;
    const void *values; /* in place of those, or NULL */
    TIFFDataType type;  /* of `values` */
} ts_tiff_field;

typedef struct {
    int word;         /* the size of an offset: 4, or 8 in BigTIFF */
    int64_t position; /* in the file */
    int count;
    ts_tiff_field fields[14 + TS_MOST_TIFF_TAGS]; /* in the order of their tags */
} ts_tiff_directory;

/* Of uncompressed, interleaved pixels, right after the header. It does not say where they lie. */
ts_tiff_directory ts_tiff_directory_of(const ts_image *image, bool nan_is_missing, int word);

void ts_tiff_directory_add(ts_tiff_directory *self, ts_tiff_field field);

/* It borrows their values. */
void ts_tiff_directory_add_tags(ts_tiff_directory *self, const ts_tiff_tags *tags);

/* With the values that follow its entries. */
int64_t ts_tiff_directory_end(const ts_tiff_directory *self);

/* Writes the header, makes the file `bytes` long, and moves to the first directory's position.
 * Returns false, with errno set, if that fails. */
bool ts_tiff_put_header(FILE *to, const ts_tiff_directory *first, int64_t bytes);

/* At the stream's position. Unless it is the last, the next directory must follow at its end. */
void ts_tiff_put_directory(FILE *to, const ts_tiff_directory *self, bool is_last);
