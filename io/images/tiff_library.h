/* What the files that call libtiff share. */
#pragma once

#include <tiffio.h>

#include "io/arrays/packing.h"
#include "io/images/image.h"
#include "io/images/tiff_setup.h"
#include "io/images/tiff_tags.h"

typedef struct {
    const char *name;
    FILE *stream;
    int64_t bytes;
    void *map; /* of the whole file, or NULL; handles opened while it is set decode from it */
} ts_tiff_file;

/* How one page is stored. A chunk is a strip or a tile, of one plane. */
typedef struct {
    ts_image image;       /* as it is read, but for `dtype` where `encoding` has to be widened */
    ts_encoding encoding; /* likewise */
    uint64_t directory;   /* its offset */
    bool is_tiled, is_compressed, is_ycbcr;
    bool is_picture; /* else samples are numbers, which no palette or photometric tag changes */
    bool has_inks, is_premultiplied;
    bool swaps_bytes, reverses_bits; /* as libtiff does for a compressed chunk */
    int bits;                        /* of a stored sample */
    int64_t planes, samples;         /* `samples` counts those of one pixel in one plane */
    int64_t inverted_channels;       /* this many leading channels store white as 0 */
    int64_t chunk_rows, chunk_columns, chunks_down, chunks_across;
    int64_t row_bytes;     /* in a chunk */
    int64_t *offsets;      /* of the chunks, by libtiff's numbers */
    uint8_t (*palette)[3]; /* or NULL */
} ts_tiff_page;

/* Gives a handle at that directory, or with 0 at the first. A handle serves one thread at a time,
 * and TIFFClose frees it. */
ts_status ts_tiff_open(const ts_tiff_file *file, uint64_t directory, TIFF **tiff);

/* The same, ready to decode the page. */
ts_status ts_tiff_open_page(const ts_tiff_file *file, const ts_tiff_page *page, TIFF **tiff);

/* Starts to record libtiff's complaints on this thread. */
void ts_tiff_listen(void);

/* The same, before libtiff decodes a chunk that covers that many rows and columns of the image.
 * Most warnings then count as errors, because libtiff invents the pixels that they concern. */
void ts_tiff_listen_for_pixels(int64_t rows, int64_t columns);

/* Fails if the calls since then did not succeed, or libtiff complained. */
ts_status ts_tiff_outcome(const ts_tiff_file *file, bool succeeded);

/* What goes with the page that an operand means. */
typedef struct {
    int64_t plane; /* how many unlisted planes lie between the page's own and the one to read */
    uint64_t mask; /* the directory of the page that marks its missing pixels, or 0 */
    bool holds_measurements; /* as the first page says; later pages may not */
} ts_tiff_choice;

/* Moves the handle to the page that the selector names, or else to the file's one image. */
ts_status ts_tiff_choose_page(const ts_tiff_file *file, const char *selector, TIFF *tiff,
                              ts_tiff_choice *choice);

/* Describes the handle's page, or a plane behind it, into a `page` that has only `is_picture` set.
 * Refuses one that cannot be read whole. Either way the caller frees its offsets and palette. */
ts_status ts_tiff_describe(const ts_tiff_file *file, TIFF *tiff, int64_t plane, ts_tiff_page *page);

/* Whether a program for microscopy, maps or arrays wrote the page. Its palette, or white stored as
 * 0, then only says how to display the numbers. */
bool ts_tiff_holds_measurements(TIFF *tiff);

/* How many planes the page says that there are. Some writers list only the first, and let the
 * others follow its pixels. */
int64_t ts_tiff_count_planes(TIFF *tiff);

/* The no-data value and the scales of a page that has been described. */
ts_status ts_tiff_read_packing(const ts_input_file *input, TIFF *tiff, const ts_tiff_page *page,
                               ts_packing *packing);

/* Decoded rows of one plane, in the host's byte order. Each starts on a byte. */
typedef struct {
    const uint8_t *bytes;
    int64_t stride, plane;
    ts_range rows, columns; /* in the image */
} ts_tiff_samples;

/* Copies what they have of a box of three axes into the buffer that holds it. */
void ts_tiff_unpack(const ts_tiff_page *page, const ts_tiff_samples *from, const ts_box *box,
                    void *to);

/* A reader of the chunks that each box touches, which takes over the file and the page. It caches
 * decoded chunks within `cache_bytes`, or one of each plane if that is more. */
ts_reader *ts_tiff_reader(const ts_tiff_file *file, const ts_tiff_page *page, int64_t cache_bytes);

/* Closes and frees what the two hold. */
void ts_tiff_release(ts_tiff_file *file, ts_tiff_page *page);

/* The steps of writing, as ts_format describes them. */
ts_status ts_tiff_admit(const ts_output_file *file);
ts_status ts_tiff_lay_out(const ts_output_file *file, int64_t *offset);
int64_t ts_tiff_arranged_bytes(const ts_output_file *file);
ts_writer *ts_tiff_arrange(const ts_output_file *file, ts_writer *bytes);
