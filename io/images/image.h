/* What the image formats share. An image is H x W, or H x W x C with its channels interleaved. */
#pragma once

#include "io/format.h"

/* A row, or a compressed tile, is decoded in one piece, and a larger one is refused. */
enum { TS_IMAGE_LARGEST_PIECE = 256 << 20 };

typedef struct {
    int64_t rows, columns, channels;
    ts_dtype dtype;
    bool has_alpha, has_no_data;
    int no_data;      /* the sample that stands for a missing value, with `has_no_data` */
    int orientation;  /* see io/images/orientation.h */
    int extra_passes; /* over the rows of an interlaced file, after the first */
} ts_image;

/* One channel makes two axes. */
ts_shape ts_image_shape(const ts_image *image);

/* Of an output with two or three axes. */
ts_image ts_image_of(const ts_output_file *file);

/* The box with an axis of channels, even where the image has one channel. */
ts_box ts_image_box(const ts_box *box);

/* Each fails with the cause, and with what to do about it. */
ts_status ts_image_damaged(const char *path, const char *cause);
ts_status ts_image_truncated(const char *path, const char *cause);
ts_status ts_image_overclaimed(const char *path, const ts_image *image, int64_t file_bytes);

/* Refuses an image with too many elements, or with rows too long to decode. */
ts_status ts_image_validate(const char *path, const ts_image *image);

/* Sets what a reader says of the image's axes and its alpha. */
void ts_image_describe(const ts_image *image, ts_reader *reader);

/* Calls the axes y, x and c in a description, if it is not NULL and they have no names yet. */
void ts_image_name_axes(ts_description *description, int axes);

/* How a sequential image is read. Both steps run on rank 0 alone, and share `state`. */
typedef struct {
    /* Reads the header. A size that the file only claims must be one that it could hold. */
    ts_status (*survey)(void *state, ts_image *image);

    /* Takes the bands of each pass from the top down. `band` holds what earlier passes left. */
    ts_status (*decode)(void *state, int pass, ts_range rows, void *band);
} ts_image_decoder;

/* Collective. Decodes the image into a spool, and gives the reader of it upright. */
ts_status ts_image_decode(const ts_image_decoder *decoder, void *state, const ts_input_file *input,
                          ts_reader **reader);

/* What a format can hold. */
typedef struct {
    const char *name;
    const char *dtypes;   /* "u8 or u16"; NULL for all */
    const char *channels; /* the counts, each one digit: "1 or 3"; NULL for up to 65535 */
    int64_t longest_side;
} ts_image_limits;

/* For a format's `admit`. */
ts_status ts_image_admit(const ts_output_file *file, const ts_image_limits *limits);

/* Gives `put` the rows of a finished array from the top down, or from the bottom up. `put` may
 * change the row. */
ts_status ts_image_encode(const ts_output_file *file, ts_reader *array, bool bottom_up,
                          ts_status (*put)(void *state, void *row), void *state);
