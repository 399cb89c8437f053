#include "io/images/orientation.h"

#include <string.h>

#include "io/arrays/wrapper.h"

enum { ORIENTATION_TAG = 274, TILE = 32, PARALLEL_PIXELS = 1 << 16 };

/* Rows of a turned image that are read together, so that the file's runs are not single pixels. */
enum { TURNED_ROWS = 256 };

/* Gives 0 past the end. */
static int64_t exif_number(const uint8_t *exif, int64_t length, int64_t at, int bytes) {
    int64_t value = 0;
    for (int b = 0; at + bytes <= length && b < bytes; b++)
        value = value << 8 | exif[at + (exif[0] == 'M' ? b : bytes - 1 - b)];
    return value;
}

/* A directory has a count of 2 bytes and entries of 12: the tag first, and its value at byte 8. */
int ts_exif_orientation(const uint8_t *exif, int64_t bytes) {
    int64_t directory = exif_number(exif, bytes, 4, 4);
    for (int64_t e = 0; e < exif_number(exif, bytes, directory, 2); e++)
        if (exif_number(exif, bytes, directory + 2 + 12 * e, 2) == ORIENTATION_TAG)
            return (int)exif_number(exif, bytes, directory + 10 + 12 * e, 2);
    return 1;
}

typedef struct {
    ts_wrapper wrapper;
    int rows; /* their axis */
    bool transposes;
    bool mirrors[2]; /* the stored rows' order, and the stored columns' */
} upright_reader;

/* Of one image in the box. */
static void turn_pixels(const upright_reader *self, const ts_box *box, const char *first,
                        char *to) {
    int64_t rows = box->range[self->rows].count, columns = box->range[self->rows + 1].count;
    int64_t pixel = ts_box_elements_from(box, self->rows + 2) * self->wrapper.reader.encoding.size;
    int64_t stored[] = {self->transposes ? columns : rows, self->transposes ? rows : columns};
    int64_t steps[] = {stored[1] * pixel, pixel};
    for (int axis = 0; axis < 2; axis++) {
        first += self->mirrors[axis] ? (stored[axis] - 1) * steps[axis] : 0;
        steps[axis] *= self->mirrors[axis] ? -1 : 1;
    }
    int64_t down = steps[self->transposes], across = steps[!self->transposes];
#pragma omp parallel for collapse(2) if (rows * columns > PARALLEL_PIXELS)
    for (int64_t top = 0; top < rows; top += TILE)
        for (int64_t left = 0; left < columns; left += TILE)
            for (int64_t y = top; y < ts_min(top + TILE, rows); y++)
                for (int64_t x = left; x < ts_min(left + TILE, columns); x++)
                    memcpy(to + (y * columns + x) * pixel, first + y * down + x * across, pixel);
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    upright_reader *self = (upright_reader *)reader;
    ts_box stored = *box;
    for (int side = 0; side < 2; side++) {
        int axis = self->rows + side;
        stored.range[axis] = box->range[self->rows + (side ^ self->transposes)];
        if (self->mirrors[side])
            stored.range[axis].start =
                self->wrapper.inner->shape.size[axis] - ts_range_end(stored.range[axis]);
    }
    ts_status status = ts_wrapper_fetch(&self->wrapper, &stored);
    int64_t size = reader->encoding.size, each = ts_box_elements_from(box, self->rows) * size;
    for (int64_t at = 0; !status && at < ts_box_elements(box) * size; at += each)
        turn_pixels(self, box, (char *)self->wrapper.scratch + at, (char *)to + at);
    return status;
}

bool ts_orientation_transposes(int orientation) {
    return orientation >= 5 && orientation <= 8;
}

/* The order of the stored rows, for axis 0, or of the stored columns. */
static bool mirrors(int orientation, int axis) {
    return orientation >= 2 && orientation <= 8 &&
           strchr(axis ? "2378" : "3467", '0' + orientation);
}

void ts_upright_transform(int orientation, int64_t rows, int64_t columns, double transform[6]) {
    bool transposes = ts_orientation_transposes(orientation);
    for (double *line = transform; line < transform + 6; line += 3) {
        double steps[] = {line[2], line[1]};
        for (int axis = 0; axis < 2; axis++) {
            if (mirrors(orientation, axis)) {
                line[0] += steps[axis] * (double)(axis ? columns : rows);
                steps[axis] = 0 - steps[axis];
            }
        }
        line[1] = steps[!transposes];
        line[2] = steps[transposes];
    }
}

ts_reader *ts_upright_reader(ts_reader *stored, int rows, int orientation) {
    if (orientation < 2 || orientation > 8)
        return stored;
    upright_reader *self = ts_calloc(1, sizeof *self);
    *self = (upright_reader){ts_wrapper_make(stored, read_box), rows,
                             .transposes = ts_orientation_transposes(orientation),
                             .mirrors = {mirrors(orientation, 0), mirrors(orientation, 1)}};
    ts_reader *reader = &self->wrapper.reader;
    for (int side = 0; self->transposes && side < 2; side++) {
        reader->shape.size[rows + side] = stored->shape.size[rows + !side];
        reader->block.size[rows + side] = stored->block.size[rows + !side];
    }
    if (self->transposes && reader->block.size[rows] == 1)
        reader->block.size[rows] = ts_min(TURNED_ROWS, reader->shape.size[rows]);
    return reader;
}
