/* What the files that call libtiff share. */
#pragma once

#include <tiffio.h>

#include "io/arrays/packing.h"
#include "io/images/tiff_axes.h"
#include "io/images/tiff_setup.h"
#include "io/images/tiff_tags.h"

/* libtiff lists no more. */
enum { TS_TIFF_MOST_PAGES = 1 << 20 };

typedef struct {
    const char *name;
    FILE *stream;
    int64_t bytes;
    void *map; /* of the whole file, or NULL; handles opened while it is set decode from it */
} ts_tiff_file;

/* How one page is stored. A chunk is a strip or a tile, of one of its planes of samples.
 * Uncompressed strips that follow each other count as one. */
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
    int64_t *offsets;      /* of the chunks, by libtiff's numbers; NULL if they are compressed */
    uint8_t (*palette)[3]; /* or NULL */
} ts_tiff_page;

/* The planes that an operand means, each an image with all its samples. One image is a stack of
 * one.
 */
typedef struct {
    ts_tiff_axes axes;
    ts_tiff_page *pages;
    int64_t count;   /* one for each plane; or 1, and the others follow that page's pixels */
    int64_t skipped; /* how many such planes come before the first to be read */
} ts_tiff_stack;

/* Gives a handle at that directory, or with 0 at the first. A handle serves one thread at a time,
 * and TIFFClose frees it. */
ts_status ts_tiff_open(const ts_tiff_file *file, uint64_t directory, TIFF **tiff);

/* The same, ready to decode the page. It first closes `*tiff`, unless that is NULL. */
ts_status ts_tiff_open_page(const ts_tiff_file *file, const ts_tiff_page *page, TIFF **tiff);

/* Starts to record libtiff's complaints on this thread. */
void ts_tiff_listen(void);

/* The same, before libtiff decodes a chunk that covers that many rows and columns of the image.
 * Most warnings then count as errors, because libtiff invents the pixels that they concern. */
void ts_tiff_listen_for_pixels(int64_t rows, int64_t columns);

/* Fails if the calls since then did not succeed, or libtiff complained. */
ts_status ts_tiff_outcome(const ts_tiff_file *file, bool succeeded);

/* The pages that an operand means. The caller frees both lists. */
typedef struct {
    ts_tiff_stacking stacking;
    int64_t count, skipped;  /* as in ts_tiff_stack */
    uint64_t *directories;   /* of the pages, in the order of their planes */
    uint64_t *masks;         /* NULL, or of the pages that mark their missing pixels; 0 for none */
    bool holds_measurements; /* as the first page says; later pages may not */
    bool is_declared;        /* the first page describes the stack, and so speaks for all */
} ts_tiff_choice;

/* Finds the page that the selector names, or else the file's one image or stack. The handle must be
 * at the first page, whose ImageDescription is `notes`, and is left at any. */
ts_status ts_tiff_choose(const ts_tiff_file *file, const char *selector, TIFF *tiff,
                         const char *notes, ts_tiff_choice *choice);

/* Moves a handle, unless it is there. */
ts_status ts_tiff_seek(const ts_tiff_file *file, TIFF *tiff, uint64_t directory);

/* Describes the handle's page into a `page` that has only `is_picture` set. Refuses one that cannot
 * be read whole. Either way the caller frees its offsets and palette. */
ts_status ts_tiff_describe(const ts_tiff_file *file, TIFF *tiff, ts_tiff_page *page);

/* Describes the chosen pages, and leaves the handle at the first. Refuses those that do not make
 * one array. Either way the caller releases the stack. */
ts_status ts_tiff_describe_stack(const ts_tiff_file *file, TIFF *tiff, const ts_tiff_choice *choice,
                                 bool as_stored, ts_tiff_stack *stack);

/* Of an uncompressed page in strips. */
int64_t ts_tiff_page_bytes(const ts_tiff_page *page);

/* Whether a program for microscopy, maps or arrays wrote the page. Its palette, or white stored as
 * 0, then only says how to display the numbers. */
bool ts_tiff_holds_measurements(TIFF *tiff);

/* The planes of a MetaMorph stack, which follow its one page; 0 for any other page. */
int64_t ts_tiff_metamorph_planes(TIFF *tiff);

/* The program that wrote the page, if it keeps the axes of a stack in tags that are not read. */
const char *ts_tiff_private_writer(TIFF *tiff);

/* Of the tags that give the page a no-data value, a scale or a place on Earth; 0 if it has none. */
uint64_t ts_tiff_meaning_digest(TIFF *tiff);

/* The no-data value and the scales of a page that has been described. `notes` is the
 * ImageDescription of the file's first page. */
ts_status ts_tiff_read_packing(const ts_input_file *input, TIFF *tiff, const char *notes,
                               const ts_tiff_page *page, ts_packing *packing);

/* Decoded rows of one plane, in the host's byte order. Each starts on a byte. */
typedef struct {
    const uint8_t *bytes;
    int64_t stride, plane;
    ts_range rows, columns; /* in the image */
} ts_tiff_samples;

/* Copies what they have of a box of three axes into the buffer that holds it. */
void ts_tiff_unpack(const ts_tiff_page *page, const ts_tiff_samples *from, const ts_box *box,
                    void *to);

/* A reader of the chunks that each box touches, which takes over the file and the stack. It caches
 * decoded chunks within `cache_bytes`, or those of one pixel if that is more. */
ts_reader *ts_tiff_reader(const ts_tiff_file *file, const ts_tiff_stack *stack,
                          int64_t cache_bytes);

/* Closes and frees what the two hold. */
void ts_tiff_release(ts_tiff_file *file, ts_tiff_stack *stack);

/* The steps of writing, as ts_format describes them. */
const ts_format *ts_tiff_stack_variant(const ts_output_file *file);
ts_status ts_tiff_admit(const ts_output_file *file);
ts_status ts_tiff_lay_out(const ts_output_file *file, int64_t *offset);
int64_t ts_tiff_arranged_bytes(const ts_output_file *file);
ts_writer *ts_tiff_arrange(const ts_output_file *file, ts_writer *bytes);
