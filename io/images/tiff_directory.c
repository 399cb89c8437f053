#include "io/images/tiff_directory.h"

#include <unistd.h>

void ts_tiff_directory_add(ts_tiff_directory *self, ts_tiff_field field) {
    int place = self->count++;
    for (; place > 0 && self->fields[place - 1].tag > field.tag; place--)
        self->fields[place] = self->fields[place - 1];
    self->fields[place] = field;
}

void ts_tiff_directory_add_tags(ts_tiff_directory *self, const ts_tiff_tags *tags) {
    for (const ts_tiff_tag *one = tags->tags; one < tags->tags + tags->count; one++)
        ts_tiff_directory_add(self, (ts_tiff_field){one->tag, TIFFDataWidth(one->type), one->count,
                                                    .values = one->values, one->type});
}

static void add_field(ts_tiff_directory *self, int tag, int size, int64_t count, int64_t value) {
    ts_tiff_directory_add(self, (ts_tiff_field){tag, size, count, .first = value});
}

ts_tiff_directory ts_tiff_directory_of(const ts_image *image, bool nan_is_missing, int word) {
    static const int sample_formats[] = {[TS_UNSIGNED] = SAMPLEFORMAT_UINT,
                                         [TS_SIGNED] = SAMPLEFORMAT_INT,
                                         [TS_FLOATING] = SAMPLEFORMAT_IEEEFP};
    ts_encoding encoding = ts_encoding_of(image->dtype);
    bool is_rgb = image->channels == 4 || (image->channels == 3 && !image->has_alpha);
    int64_t extras = image->channels - (is_rgb ? 3 : 1);
    ts_tiff_directory self = {.word = word, .position = 2 * word};
    add_field(&self, TIFFTAG_IMAGEWIDTH, 4, 1, image->columns);
    add_field(&self, TIFFTAG_IMAGELENGTH, 4, 1, image->rows);
    add_field(&self, TIFFTAG_BITSPERSAMPLE, 2, image->channels, 8 * encoding.size);
    add_field(&self, TIFFTAG_COMPRESSION, 2, 1, COMPRESSION_NONE);
    add_field(&self, TIFFTAG_PHOTOMETRIC, 2, 1, is_rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    add_field(&self, TIFFTAG_SAMPLESPERPIXEL, 2, 1, image->channels);
    add_field(&self, TIFFTAG_PLANARCONFIG, 2, 1, PLANARCONFIG_CONTIG);
    if (extras > 0)
        ts_tiff_directory_add(
            &self, (ts_tiff_field){TIFFTAG_EXTRASAMPLES, 2, extras, EXTRASAMPLE_UNSPECIFIED,
                                   .bump = image->has_alpha ? EXTRASAMPLE_UNASSALPHA : 0});
    add_field(&self, TIFFTAG_SAMPLEFORMAT, 2, image->channels, sample_formats[encoding.kind]);
    if (nan_is_missing)
        ts_tiff_directory_add(&self, (ts_tiff_field){TS_GDAL_NODATA_TAG, 1, sizeof "nan",
                                                     .values = "nan", TIFF_ASCII});
    return self;
}

/* Values that fit a word stand in their entry, and the others follow the entries, each from an even
 * byte. */
static int64_t spilled_bytes(const ts_tiff_directory *self, const ts_tiff_field *entry) {
    return entry->count * entry->size > self->word ? ts_round_up(entry->count * entry->size, 2) : 0;
}

static int count_size(const ts_tiff_directory *self) {
    return self->word == 8 ? 8 : 2;
}

static int64_t entries_end(const ts_tiff_directory *self) {
    return self->position + count_size(self) + self->count * (4 + 2 * self->word) + self->word;
}

int64_t ts_tiff_directory_end(const ts_tiff_directory *self) {
    int64_t end = entries_end(self);
    for (int f = 0; f < self->count; f++)
        end += spilled_bytes(self, &self->fields[f]);
    return end;
}

static void put(FILE *to, int size, int64_t value) {
    bool is_little = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    fwrite((char *)&value + (is_little ? 0 : 8 - size), 1, size, to);
}

/* Fills so many bytes. */
static void put_values(FILE *to, const ts_tiff_field *entry, int64_t bytes) {
    if (entry->values)
        fwrite(entry->values, entry->size, entry->count, to);
    for (int64_t v = 0; !entry->values && v < entry->count; v++)
        put(to, entry->size,
            entry->first + v * entry->step + (v == entry->count - 1 ? entry->bump : 0));
    put(to, (int)(bytes - entry->count * entry->size), 0);
}

bool ts_tiff_put_header(FILE *to, const ts_tiff_directory *first, int64_t bytes) {
    int word = first->word;
    fputs(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "II" : "MM", to);
    put(to, 2, word == 8 ? TIFF_VERSION_BIG : TIFF_VERSION_CLASSIC);
    if (word == 8) {
        put(to, 2, word);
        put(to, 2, 0);
    }
    put(to, word, first->position);
    return ftruncate(fileno(to), bytes) == 0 && fseeko(to, first->position, SEEK_SET) == 0;
}

void ts_tiff_put_directory(FILE *to, const ts_tiff_directory *self, bool is_last) {
    int word = self->word;
    put(to, count_size(self), self->count);
    int64_t spill = entries_end(self);
    for (const ts_tiff_field *entry = self->fields; entry < self->fields + self->count; entry++) {
        put(to, 2, entry->tag);
        put(to, 2,
            entry->values      ? entry->type
            : entry->size == 2 ? TIFF_SHORT
            : entry->size == 4 ? TIFF_LONG
                               : TIFF_LONG8);
        put(to, word, entry->count);
        if (spilled_bytes(self, entry)) {
            put(to, word, spill);
            spill += spilled_bytes(self, entry);
        } else {
            put_values(to, entry, word);
        }
    }
    put(to, word, is_last ? 0 : spill);
    for (const ts_tiff_field *entry = self->fields; entry < self->fields + self->count; entry++)
        if (spilled_bytes(self, entry))
            put_values(to, entry, spilled_bytes(self, entry));
}
