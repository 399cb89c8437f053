/* From a page's tags to how it is stored, or to why it cannot be read. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/parse.h"
#include "io/images/tiff_library.h"

enum { APERIO_JPEG_2000_YCBCR = 33003, APERIO_JPEG_2000_RGB = 33005 };

static const char RESAVE[] = "save it again as a grey or RGB TIFF, with Deflate or no compression";

static int short_tag(TIFF *tiff, uint32_t tag, uint16_t absent) {
    uint16_t value = absent;
    TIFFGetField(tiff, tag, &value);
    return value;
}

static int64_t long_tag(TIFF *tiff, uint32_t tag, uint32_t absent) {
    uint32_t value = absent;
    TIFFGetField(tiff, tag, &value);
    return value;
}

static ts_status describe_compression(const char *name, TIFF *tiff, ts_tiff_page *page) {
    int scheme = short_tag(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    page->is_compressed = scheme != COMPRESSION_NONE;
    if (scheme != COMPRESSION_OJPEG && TIFFIsCODECConfigured(scheme))
        return TS_OK;
    const TIFFCodec *codec = TIFFFindCODEC(scheme);
    bool is_jpeg_2000 = scheme == COMPRESSION_JP2000 || scheme == APERIO_JPEG_2000_YCBCR ||
                        scheme == APERIO_JPEG_2000_RGB;
    return ts_fail(TS_BAD_INPUT, "%s: its compression, %s (%d), is not read; %s", name,
                   is_jpeg_2000 ? "JPEG 2000"
                   : codec      ? codec->name
                                : "an unknown one",
                   scheme, RESAVE);
}

static ts_status describe_samples(const char *name, TIFF *tiff, ts_tiff_page *page) {
    int bits = page->bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    int format = short_tag(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    if (format > SAMPLEFORMAT_VOID)
        return ts_fail(TS_BAD_INPUT,
                       "%s: its samples are complex; save their two parts as two images", name);
    ts_number_kind kind = format == SAMPLEFORMAT_IEEEFP ? TS_FLOATING
                          : format == SAMPLEFORMAT_INT  ? TS_SIGNED
                                                        : TS_UNSIGNED;
    bool is_read = bits == 16 || bits == 32 || bits == 64 || (bits == 8 && kind == TS_SIGNED) ||
                   (bits >= 1 && bits < 16 && kind == TS_UNSIGNED);
    if (!is_read)
        return ts_fail(TS_BAD_INPUT,
                       "%s: %s samples of %d bits are not read; save it with 16 or 32 bits", name,
                       kind == TS_FLOATING ? "float"
                       : kind == TS_SIGNED ? "signed"
                                           : "unsigned",
                       bits);
    page->encoding = (ts_encoding){.kind = kind, .size = (bits + 7) / 8};
    page->swaps_bytes = bits >= 16 && TIFFIsByteSwapped(tiff);
    page->reverses_bits = short_tag(tiff, TIFFTAG_FILLORDER, 0) == FILLORDER_LSB2MSB;
    page->image.channels = short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    bool is_planar = short_tag(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    page->planes = is_planar ? page->image.channels : 1;
    page->samples = is_planar ? 1 : page->image.channels;
    return TS_OK;
}

/* Entries have 16 bits, but some programs store 8 in them. */
static ts_status describe_palette(const char *name, TIFF *tiff, ts_tiff_page *page) {
    const uint16_t *map[3];
    if (page->image.channels > 1 || page->bits > 16 || page->encoding.kind != TS_UNSIGNED)
        return ts_fail(TS_BAD_INPUT,
                       "%s: a palette is read only with one unsigned sample a pixel; %s", name,
                       RESAVE);
    if (!TIFFGetField(tiff, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]))
        return ts_image_damaged(name, "its palette is missing");
    int colours = 1 << page->bits, any_bits = 0;
    for (int c = 0; c < 3 * colours; c++)
        any_bits |= map[c % 3][c / 3];
    page->palette = ts_calloc(colours, sizeof *page->palette);
    for (int c = 0; c < 3 * colours; c++)
        page->palette[c / 3][c % 3] = (uint8_t)(map[c % 3][c / 3] >> (any_bits > 255 ? 8 : 0));
    page->image.channels = 3;
    page->encoding.size = 1;
    return TS_OK;
}

static ts_status describe_colours(const char *name, TIFF *tiff, ts_tiff_page *page) {
    uint16_t extras = 0;
    const uint16_t *kinds = NULL;
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    int last = extras > 0 && page->image.channels > 1 ? kinds[extras - 1] : EXTRASAMPLE_UNSPECIFIED;
    page->image.has_alpha = last == EXTRASAMPLE_ASSOCALPHA || last == EXTRASAMPLE_UNASSALPHA;
    page->is_premultiplied = last == EXTRASAMPLE_ASSOCALPHA;

    int photometric = short_tag(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    switch (photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_RGB:
    case PHOTOMETRIC_MASK: return TS_OK;
    case PHOTOMETRIC_PALETTE: return page->is_picture ? describe_palette(name, tiff, page) : TS_OK;
    case PHOTOMETRIC_MINISWHITE:
        if (page->is_picture &&
            page->encoding.kind == TS_UNSIGNED) /* no other type has a known white */
            page->inverted_channels = ts_max(page->image.channels - extras, 1);
        return TS_OK;
    case PHOTOMETRIC_SEPARATED:
        page->has_inks = short_tag(tiff, TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK &&
                         page->image.channels - extras == 4;
        return TS_OK;
    case PHOTOMETRIC_YCBCR:
        page->is_ycbcr = true;
        if (short_tag(tiff, TIFFTAG_COMPRESSION, 0) == COMPRESSION_JPEG && page->samples == 3)
            return TS_OK;
        return ts_fail(TS_BAD_INPUT, "%s: YCbCr is read only from interleaved JPEG data; %s", name,
                       RESAVE);
    default:
        return ts_fail(TS_BAD_INPUT, "%s: its colour space (photometric %d) is not read; %s", name,
                       photometric, RESAVE);
    }
}

static ts_status describe_chunks(const ts_tiff_file *file, TIFF *tiff, ts_tiff_page *page) {
    ts_image *image = &page->image;
    image->rows = long_tag(tiff, TIFFTAG_IMAGELENGTH, 0);
    image->columns = long_tag(tiff, TIFFTAG_IMAGEWIDTH, 0);
    image->dtype = ts_encoding_dtype(page->encoding);
    page->is_tiled = TIFFIsTiled(tiff);
    page->chunk_rows = page->is_tiled
                           ? long_tag(tiff, TIFFTAG_TILELENGTH, 0)
                           : ts_min(long_tag(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), image->rows);
    page->chunk_columns = page->is_tiled ? long_tag(tiff, TIFFTAG_TILEWIDTH, 0) : image->columns;
    if (!image->rows || !image->columns || !page->chunk_rows || !page->chunk_columns)
        return ts_image_damaged(file->name, "its size, or that of its tiles, is 0");
    if (long_tag(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1)
        return ts_fail(TS_BAD_INPUT, "%s holds a volume in one page; save it as a stack of pages",
                       file->name);
    page->chunks_down = ts_ceil_div(image->rows, page->chunk_rows);
    page->chunks_across = ts_ceil_div(image->columns, page->chunk_columns);
    page->row_bytes = ts_ceil_div(page->chunk_columns * page->samples * page->bits, 8);

    /* The file lists an offset and a size for each chunk. */
    double chunks = (double)page->chunks_down * (double)page->chunks_across * (double)page->planes;
    double chunk_bytes = (double)page->row_bytes * (double)page->chunk_rows;
    if (4 * chunks > (double)file->bytes ||
        (!page->is_compressed && chunk_bytes > (double)file->bytes))
        return ts_image_overclaimed(file->name, image, file->bytes);
    if (page->is_compressed && page->is_tiled &&
        chunk_bytes * (double)page->planes > TS_IMAGE_LARGEST_PIECE)
        return ts_fail(TS_BAD_INPUT,
                       "%s: its tiles of %" PRId64 "x%" PRId64
                       " exceed the limit of %s; save it with smaller ones",
                       file->name, page->chunk_rows, page->chunk_columns,
                       ts_text_bytes(TS_IMAGE_LARGEST_PIECE).text);
    ts_shape shape = ts_image_shape(image);
    return page->is_tiled ? ts_shape_validate(&shape, file->name)
                          : ts_image_validate(file->name, image);
}

/* So that a truncated file is refused before any work, whichever part of it a rank reads. */
static ts_status locate_chunks(const ts_tiff_file *file, TIFF *tiff, ts_tiff_page *page) {
    int64_t count = page->chunks_down * page->chunks_across * page->planes;
    uint64_t end = file->bytes;
    page->offsets = ts_calloc(count, sizeof *page->offsets);
    ts_tiff_listen();
    for (int64_t chunk = 0; chunk < count; chunk++) {
        uint64_t offset = TIFFGetStrileOffset(tiff, chunk);
        uint64_t bytes = TIFFGetStrileByteCount(tiff, chunk);
        int64_t top = chunk / page->chunks_across % page->chunks_down * page->chunk_rows;
        uint64_t least = page->is_compressed
                             ? 1
                             : ts_min(page->chunk_rows, page->image.rows - top) * page->row_bytes;
        bool is_cut = offset > end || (page->is_compressed ? bytes : least) > end - offset;
        if (is_cut || offset == 0 || bytes < least) {
            ts_text cause;
            snprintf(cause.text, sizeof cause.text, "%s %" PRId64 " of %" PRId64 " %s",
                     page->is_tiled ? "tile" : "strip", chunk + 1, count,
                     is_cut            ? "extends past the end of the file"
                     : offset && bytes ? "is too short"
                                       : "is missing");
            if (ts_tiff_outcome(file, true))
                return TS_BAD_INPUT;
            if (!is_cut && !(offset && bytes))
                return ts_fail(TS_BAD_INPUT,
                               "%s is unfinished or sparse: %s; gdal_translate writes a sparse "
                               "file whole",
                               file->name, cause.text);
            return (is_cut ? ts_image_truncated : ts_image_damaged)(file->name, cause.text);
        }
        page->offsets[chunk] = (int64_t)offset;
    }
    return TS_OK;
}

/* A large stack may have tens of millions of strips, so only the offsets that reads need are kept.
 */
static void shorten_offsets(ts_tiff_page *page) {
    if (page->is_compressed) {
        free(page->offsets);
        page->offsets = NULL;
    }
    if (page->is_compressed || page->is_tiled)
        return;
    for (int64_t strip = 1; strip < page->chunks_down * page->planes; strip++)
        if (strip % page->chunks_down != 0 &&
            page->offsets[strip] - page->offsets[strip - 1] != page->chunk_rows * page->row_bytes)
            return;
    for (int64_t plane = 0; plane < page->planes; plane++)
        page->offsets[plane] = page->offsets[plane * page->chunks_down];
    page->offsets = ts_realloc(page->offsets, page->planes, sizeof *page->offsets);
    page->chunk_rows = page->image.rows;
    page->chunks_down = 1;
}

int64_t ts_tiff_page_bytes(const ts_tiff_page *page) {
    return page->row_bytes * page->image.rows * page->planes;
}

ts_status ts_tiff_describe(const ts_tiff_file *file, TIFF *tiff, ts_tiff_page *page) {
    page->directory = TIFFCurrentDirOffset(tiff);
    page->image.orientation = short_tag(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    ts_status status = describe_compression(file->name, tiff, page);
    if (!status)
        status = describe_samples(file->name, tiff, page);
    if (!status)
        status = describe_colours(file->name, tiff, page);
    if (!status)
        status = describe_chunks(file, tiff, page);
    if (!status)
        status = locate_chunks(file, tiff, page);
    if (!status)
        shorten_offsets(page);
    return status;
}
