/* stb_image decodes only a whole file, and takes a short one for black. So the header is checked
 * here, and each part that is read goes to stb_image as a small file of its own. */
#include "io/images/bmp.h"

#include <stb_image.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "core/tiling.h"
#include "io/files/file.h"
#include "io/files/raw.h"
#include "io/files/signature.h"
#include "io/images/image.h"

/* Where the fields lie in a file. All are little-endian. */
enum {
    FILE_BYTES_AT = 2,
    OFFSET_AT = 10,
    HEADER_AT = 14, /* its first field is its size, which tells the version */
    WIDTH_AT = 18,
    HEIGHT_AT = 22,
    PLANES_AT = 26,
    BITS_AT = 28,
    COMPRESSION_AT = 30,
    MASKS_AT = 54,
    COLOUR_SPACE_AT = 70
};
enum { OS2_HEADER = 12, INFO_HEADER = 40, V3_HEADER = 56, V4_HEADER = 108, V5_HEADER = 124 };
enum { PLAIN = 0, RLE8 = 1, RLE4 = 2, MASKED = 3 };
enum { PALETTE_BYTES = 256 * 4, LONGEST_PREAMBLE = HEADER_AT + V5_HEADER + PALETTE_BYTES };

/* At any depth, this many pixels fill whole 32-bit words, to which rows are padded. */
enum { WORD_PIXELS = 32, PART_PIXELS = 1 << 18 };

typedef struct {
    int bits;
    bool is_top_down;
    uint32_t masks[4]; /* red, green, blue and alpha, for 16 and 32 bits */
    uint8_t palette[256][4];
} pixel_format;

typedef struct {
    ts_reader reader;
    FILE *file;
    pixel_format format;
    ts_raw_array rows; /* the stored bytes */
} bmp_reader;

static int64_t get(const uint8_t *at, int bytes) {
    int64_t value = 0;
    for (int b = bytes - 1; b >= 0; b--)
        value = value << 8 | at[b];
    return value;
}

static void put(uint8_t *at, int bytes, int64_t value) {
    for (int b = 0; b < bytes; b++)
        at[b] = (uint8_t)((uint64_t)value >> 8 * b);
}

static int64_t padded_bytes(int64_t columns, int bits) {
    return ts_ceil_div(columns * bits, 32) * 4;
}

/* Writes all that comes before the pixels, into zeroed bytes, and gives its size. */
static int64_t put_preamble(uint8_t *to, const pixel_format *format, int64_t rows,
                            int64_t columns) {
    bool is_masked = format->bits == 16 || format->bits == 32;
    int64_t header = is_masked ? V4_HEADER : INFO_HEADER;
    int64_t palette = format->bits <= 8 ? PALETTE_BYTES : 0, offset = HEADER_AT + header + palette;
    put(to, 2, 'B' | 'M' << 8);
    put(to + FILE_BYTES_AT, 4, offset + rows * padded_bytes(columns, format->bits));
    put(to + OFFSET_AT, 4, offset);
    put(to + HEADER_AT, 4, header);
    put(to + WIDTH_AT, 4, columns);
    put(to + HEIGHT_AT, 4, format->is_top_down ? -rows : rows);
    put(to + PLANES_AT, 2, 1);
    put(to + BITS_AT, 2, format->bits);
    if (is_masked) {
        put(to + COMPRESSION_AT, 4, MASKED);
        for (int m = 0; m < 4; m++)
            put(to + MASKS_AT + 4 * m, 4, format->masks[m]);
        put(to + COLOUR_SPACE_AT, 4, get((const uint8_t *)"BGRs", 4));
    }
    memcpy(to + HEADER_AT + header, format->palette, palette);
    return offset;
}

/* Decodes the pixels of `part`, which starts on a word, and copies those that `box` has. */
static ts_status read_part(const bmp_reader *self, const ts_box *part, const ts_box *box,
                           uint8_t *to) {
    const pixel_format *format = &self->format;
    ts_range rows = part->range[0], columns = part->range[1];
    int64_t stride = padded_bytes(columns.count, format->bits);
    int64_t first =
        format->is_top_down ? rows.start : self->rows.shape.size[0] - ts_range_end(rows);
    ts_box stored = ts_box_matrix((ts_range){first, rows.count},
                                  (ts_range){columns.start * format->bits / 8, stride});

    /* stb_image makes an image opaque if all of it is transparent, so an opaque row is added. */
    uint8_t *file = ts_calloc(LONGEST_PREAMBLE + (rows.count + 1) * stride, 1);
    uint8_t *pixels = file + put_preamble(file, format, rows.count + 1, columns.count);
    memset(pixels + (format->is_top_down ? rows.count * stride : 0), 255, stride);
    ts_status status =
        ts_raw_read(&self->rows, &stored, pixels + (format->is_top_down ? 0 : stride));
    int channels = (int)self->reader.shape.size[2], width, height;
    uint8_t *decoded =
        status ? NULL
               : stbi_load_from_memory(file, (int)(pixels - file + (rows.count + 1) * stride),
                                       &width, &height, NULL, channels);
    free(file);
    if (!decoded)
        return status ? status : ts_image_damaged(self->rows.name, stbi_failure_reason());

    ts_box held = ts_box_with_axis(part, 2, (ts_range){0, channels});
    ts_box shared = ts_box_intersect(&held, box);
    for (int64_t y = rows.start; y < ts_range_end(rows); y++) {
        ts_box row = shared;
        row.range[0] = (ts_range){y, 1};
        ts_runs from = ts_box_runs(&row, &held), into = ts_box_runs(&row, box);
        for (int64_t run = 0; run < from.count; run++)
            memcpy(to + ts_runs_offset(&into, 0) + run * from.length,
                   decoded + ts_runs_offset(&from, run), from.length);
    }
    stbi_image_free(decoded);
    return TS_OK;
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    int64_t first = box->range[1].start / WORD_PIXELS * WORD_PIXELS;
    ts_box pixels =
        ts_box_matrix(box->range[0], ts_range_between(first, ts_range_end(box->range[1])));
    ts_tiling parts = ts_tiling_make(&pixels, &(ts_shape){2, {1, WORD_PIXELS}}, PART_PIXELS);
    ts_status status = TS_OK;
    for (int64_t p = 0; !status && p < parts.count && ts_box_elements(box) > 0; p++) {
        ts_box part = ts_tiling_tile(&parts, p);
        status = read_part((bmp_reader *)reader, &part, box, to);
    }
    return status;
}

static void close_reader(ts_reader *reader) {
    bmp_reader *self = (bmp_reader *)reader;
    if (self->file)
        fclose(self->file);
    free(self);
}

static ts_status unsupported(const char *path, const char *what) {
    return ts_fail(TS_BAD_INPUT, "%s: a BMP with %s is not read; save it as PNG", path, what);
}

static ts_status parse_masks(const char *path, const uint8_t *start, pixel_format *format) {
    static const uint32_t usual[2][4] = {{0x7c00, 0x3e0, 0x1f}, {0xff0000, 0xff00, 0xff}};
    int64_t header = get(start + HEADER_AT, 4);
    int64_t compression = header == OS2_HEADER ? PLAIN : get(start + COMPRESSION_AT, 4);
    memcpy(format->masks, usual[format->bits == 32], sizeof format->masks);
    if (compression == PLAIN)
        return TS_OK;
    if (compression != MASKED || (format->bits != 16 && format->bits != 32))
        return unsupported(path, compression == RLE8 || compression == RLE4
                                     ? "run-length compression"
                                     : "this compression");
    for (int m = 0; m < (header >= V3_HEADER ? 4 : 3); m++) {
        uint32_t mask = format->masks[m] = get(start + MASKS_AT + 4 * m, 4);
        uint32_t ones = mask ? mask >> __builtin_ctz(mask) : 0;
        if ((!mask && m < 3) || (ones & (ones + 1)))
            return ts_image_damaged(path, "a colour's mask is not one run of bits");
        if (ones > 255)
            return unsupported(path, "more than 8 bits a channel");
    }
    return TS_OK;
}

static ts_status parse_header(bmp_reader *self, const char *path, int64_t file_bytes) {
    uint8_t start[LONGEST_PREAMBLE] = {0};
    if (fread(start, 1, sizeof start, self->file) < sizeof start && ferror(self->file))
        return ts_file_unreadable(path);
    int64_t header = get(start + HEADER_AT, 4), offset = get(start + OFFSET_AT, 4);
    if (file_bytes < HEADER_AT + OS2_HEADER || file_bytes <= offset)
        return ts_image_truncated(path, "it ends before its pixels");
    bool is_os2 = header == OS2_HEADER;
    if (!is_os2 && (header < INFO_HEADER || header > V5_HEADER))
        return unsupported(path, "this version of the header");

    pixel_format *format = &self->format;
    int64_t columns = is_os2 ? get(start + WIDTH_AT, 2) : (int32_t)get(start + WIDTH_AT, 4);
    int64_t rows = is_os2 ? get(start + WIDTH_AT + 2, 2) : (int32_t)get(start + HEIGHT_AT, 4);
    int bits = format->bits = (int)get(start + (is_os2 ? BITS_AT - 4 : BITS_AT), 2);
    format->is_top_down = rows < 0;
    ts_status status = parse_masks(path, start, format);
    if (status)
        return status;
    if (bits != 1 && bits != 4 && bits != 8 && bits != 16 && bits != 24 && bits != 32)
        return unsupported(path, "other than 1, 4, 8, 16, 24 or 32 bits a pixel");
    int64_t entry = is_os2 ? 3 : 4, colours = (offset - HEADER_AT - header) / entry;
    if (columns <= 0 || rows == 0 || offset < HEADER_AT + header || (bits <= 8 && colours == 0))
        return ts_image_damaged(path, "its header gives no size, no palette or a wrong offset");
    for (int64_t c = 0; c < ts_min(colours, 256); c++)
        memcpy(format->palette[c], start + HEADER_AT + header + c * entry, 3);

    ts_image image = {llabs(rows), columns, format->masks[3] ? 4 : 3, .dtype = TS_U8};
    int64_t stride = padded_bytes(columns, bits);
    if (image.rows > (file_bytes - offset) / stride)
        return ts_image_overclaimed(path, &image, file_bytes);
    self->rows = (ts_raw_array){path, fileno(self->file), offset, 1, {2, {image.rows, stride}}};
    self->reader = (ts_reader){.shape = ts_image_shape(&image),
                               .block = {3, {1, 1, image.channels}},
                               .encoding = ts_encoding_of(TS_U8),
                               .read = read_box,
                               .close = close_reader};
    image.has_alpha = image.channels == 4;
    ts_image_describe(&image, &self->reader);
    return TS_OK;
}

static ts_status open_bmp(const ts_input_file *input, ts_reader **reader) {
    bmp_reader *self = ts_calloc(1, sizeof *self);
    int64_t file_bytes;
    ts_status status = ts_input_require_whole(input);
    if (!status)
        status = ts_signature_open(input->path, TS_BMP_FILE, &self->file, &file_bytes);
    if (!status)
        status = parse_header(self, input->path, file_bytes);
    if (!status)
        ts_image_name_axes(input->description, self->reader.shape.axes);
    if (status)
        close_reader(&self->reader);
    else
        *reader = &self->reader;
    return status;
}

static ts_status admit(const ts_output_file *file) {
    ts_status status =
        ts_image_admit(file, &(ts_image_limits){"BMP", "u8", "1, 3 or 4", INT32_MAX});
    if (status)
        return status;
    ts_image image = ts_image_of(file);
    int64_t bytes = image.rows * padded_bytes(image.columns, 8 * (int)image.channels);
    if (bytes > UINT32_MAX - LONGEST_PREAMBLE)
        return ts_fail(TS_BAD_INPUT,
                       "%s: BMP holds less than 4 GiB, and the result takes %s; write it as .tif",
                       file->name, ts_text_bytes(bytes).text);
    return TS_OK;
}

typedef struct {
    const ts_output_file *file;
    FILE *to;
} destination;

static ts_status write_row(void *state, void *row) {
    const destination *self = state;
    ts_image image = ts_image_of(self->file);
    int64_t bytes = image.columns * image.channels;
    uint8_t *samples = row;
    for (int64_t at = 0; image.channels > 1 && at < bytes; at += image.channels) {
        uint8_t red = samples[at];
        samples[at] = samples[at + 2];
        samples[at + 2] = red;
    }
    fwrite(row, 1, bytes, self->to);
    fwrite("\0\0\0", 1, -bytes & 3, self->to);
    return ferror(self->to) ? ts_file_unwritable(self->file->name) : TS_OK;
}

static ts_status encode(const ts_output_file *file, ts_reader *array, FILE *to) {
    ts_image image = ts_image_of(file);
    pixel_format format = {8 * (int)image.channels, .masks = {0xff0000, 0xff00, 0xff, 0xff000000}};
    for (int grey = 0; grey < 256; grey++)
        memset(format.palette[grey], grey, 3);
    uint8_t preamble[LONGEST_PREAMBLE] = {0};
    fwrite(preamble, 1, put_preamble(preamble, &format, image.rows, image.columns), to);
    ts_status status = ts_image_encode(file, array, true, write_row, &(destination){file, to});
    array->close(array);
    return status;
}

const ts_format ts_bmp_format = {.extensions = "bmp",
                                 .holds_only_integers = true,
                                 .open = open_bmp,
                                 .admit = admit,
                                 .encode = encode};
