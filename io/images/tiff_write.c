/* An image is written as one page of uncompressed tiles, in row-major order and the host's byte
 * order. So every element has a known place, and all ranks write at once.
 *
 * A directory with a description follows the tiles, so that it has no bearing on where they lie: a
 * run may resume in the file that another has begun. */
#include <stdlib.h>
#include <string.h>

#include "io/files/file.h"
#include "io/images/tiff_description.h"
#include "io/images/tiff_directory.h"
#include "io/images/tiff_library.h"

/* TIFF asks for sides that are multiples of 16. Tiles shrink where pixels are large. */
enum { TILE_SIDE = 256, SIDE_UNIT = 16, LARGEST_TILE = 2 << 20 };

enum { STAGING_BYTES = 1 << 20 };

typedef struct {
    ts_image image;
    int64_t rows, columns; /* of a tile */
    int64_t across, count;
    int64_t pixel_bytes, tile_bytes;
    bool nan_is_missing;
} tile_grid;

static tile_grid grid_of(const ts_output_file *file) {
    tile_grid grid = {.image = ts_image_of(file), .nan_is_missing = file->nan_is_missing};
    grid.pixel_bytes = grid.image.channels * ts_dtype_size(file->dtype);
    int64_t side = TILE_SIDE;
    while (side > SIDE_UNIT && side * side * grid.pixel_bytes > LARGEST_TILE)
        side /= 2;
    grid.rows = ts_min(side, ts_round_up(grid.image.rows, SIDE_UNIT));
    grid.columns = ts_min(side, ts_round_up(grid.image.columns, SIDE_UNIT));
    grid.across = ts_ceil_div(grid.image.columns, grid.columns);
    grid.count = ts_ceil_div(grid.image.rows, grid.rows) * grid.across;
    grid.tile_bytes = grid.rows * grid.columns * grid.pixel_bytes;
    return grid;
}

ts_status ts_tiff_admit(const ts_output_file *file) {
    return ts_image_admit(file, &(ts_image_limits){"TIFF", .longest_side = INT32_MAX});
}

int64_t ts_tiff_arranged_bytes(const ts_output_file *file) {
    tile_grid grid = grid_of(file);
    return grid.count * grid.tile_bytes;
}

/* For tiles that start at `offset`. */
static ts_tiff_directory directory_of(const tile_grid *grid, int word, int64_t offset) {
    ts_tiff_directory self = ts_tiff_directory_of(&grid->image, grid->nan_is_missing, word);
    ts_tiff_directory_add(&self, (ts_tiff_field){TIFFTAG_TILEWIDTH, 4, 1, .first = grid->columns});
    ts_tiff_directory_add(&self, (ts_tiff_field){TIFFTAG_TILELENGTH, 4, 1, .first = grid->rows});
    ts_tiff_directory_add(&self, (ts_tiff_field){TIFFTAG_TILEOFFSETS, word, grid->count, offset,
                                                 .step = grid->tile_bytes});
    ts_tiff_directory_add(
        &self, (ts_tiff_field){TIFFTAG_TILEBYTECOUNTS, 4, grid->count, .first = grid->tile_bytes});
    return self;
}

/* Also says where the tiles start. */
static ts_tiff_directory plan_directory(const tile_grid *grid, int word, const ts_tiff_tags *tags,
                                        int64_t *offset) {
    ts_tiff_directory self = directory_of(grid, word, 0);
    *offset = ts_round_up(ts_tiff_directory_end(&self), TS_PAGE_BYTES);
    self = directory_of(grid, word, *offset);
    if (tags->count > 0)
        self.position = *offset + grid->count * grid->tile_bytes;
    ts_tiff_directory_add_tags(&self, tags);
    return self;
}

static ts_status lay_out_with(const ts_output_file *file, const ts_tiff_tags *tags,
                              int64_t *offset) {
    tile_grid grid = grid_of(file);
    int64_t bytes = ts_tiff_arranged_bytes(file);
    ts_tiff_directory self = plan_directory(&grid, 4, tags, offset);
    if (ts_max(*offset + bytes, ts_tiff_directory_end(&self)) > UINT32_MAX)
        self = plan_directory(&grid, 8, tags, offset);
    FILE *to = fopen(file->path, "r+e");
    if (!to)
        return ts_file_unwritable(file->name);
    /* No rank writes the padding below the image, so the file gets its whole size here. */
    bool is_sized = ts_tiff_put_header(to, &self, *offset + bytes);
    if (is_sized)
        ts_tiff_put_directory(to, &self, true);
    return ts_file_finish(to, file->name, is_sized ? TS_OK : ts_file_unwritable(file->name));
}

ts_status ts_tiff_lay_out(const ts_output_file *file, int64_t *offset) {
    ts_tiff_tags tags = {0};
    if (file->description && !ts_geotiff_write(file, &tags))
        ts_pixel_size_write(file, &tags);
    if (file->description)
        ts_gdal_items_write(file, file->shape.axes == 3 ? 2 : -1, &tags);
    ts_status status = lay_out_with(file, &tags, offset);
    ts_tiff_tags_free(&tags);
    return status;
}

/* Bytes that follow each other in the file gather in `staging`, and go out in one write. */
typedef struct {
    ts_writer writer;
    ts_writer *bytes;
    tile_grid grid;
    ts_status status;
    ts_range staged; /* in the file */
    char staging[STAGING_BYTES];
} tiff_writer;

static void flush(tiff_writer *self) {
    if (!self->status && self->staged.count > 0)
        self->status = self->bytes->write(self->bytes, &(ts_box){1, {self->staged}}, self->staging);
    self->staged.count = 0;
}

/* Zeros where `from` is NULL. */
static void stage(tiff_writer *self, int64_t position, const char *from, int64_t count) {
    for (int64_t done = 0, some; done < count; done += some) {
        if (position + done != ts_range_end(self->staged) || self->staged.count == STAGING_BYTES) {
            flush(self);
            self->staged.start = position + done;
        }
        some = ts_min(count - done, STAGING_BYTES - self->staged.count);
        if (from)
            memcpy(self->staging + self->staged.count, from + done, some);
        else
            memset(self->staging + self->staged.count, 0, some);
        self->staged.count += some;
    }
}

/* Whoever writes the end of a row also writes the padding after it, which joins the rows. */
static void stage_tile(tiff_writer *self, int64_t down, int64_t across, const ts_box *box,
                       const char *from) {
    const tile_grid *grid = &self->grid;
    int64_t top = down * grid->rows, left = across * grid->columns;
    ts_box tile = {3, {{top, grid->rows}, {left, grid->columns}, {0, grid->image.channels}}};
    ts_box part = ts_box_intersect(&tile, box);
    ts_range rows = part.range[0], columns = part.range[1], channels = part.range[2];
    int64_t size = ts_dtype_size(grid->image.dtype), given_bytes = channels.count * size;
    bool has_whole_pixels = channels.count == grid->image.channels;
    int64_t run = has_whole_pixels ? columns.count : 1, end = ts_range_end(columns);
    int64_t padding =
        has_whole_pixels && end == grid->image.columns ? left + grid->columns - end : 0;
    for (int64_t y = rows.start; y < ts_range_end(rows); y++) {
        int64_t row = (down * grid->across + across) * grid->tile_bytes +
                      ((y - top) * grid->columns - left) * grid->pixel_bytes;
        int64_t given = (y - box->range[0].start) * box->range[1].count - box->range[1].start;
        for (int64_t x = columns.start; x < end; x += run)
            stage(self, row + x * grid->pixel_bytes + channels.start * size,
                  from + (given + x) * given_bytes, run * given_bytes);
        stage(self, row + end * grid->pixel_bytes, NULL, padding * grid->pixel_bytes);
    }
}

static ts_status write_box(ts_writer *writer, const ts_box *given, const void *from) {
    tiff_writer *self = (tiff_writer *)writer;
    const tile_grid *grid = &self->grid;
    ts_box box = ts_image_box(given);
    ts_range rows = box.range[0], columns = box.range[1];
    if (ts_box_elements(&box) == 0)
        return TS_OK;
    for (int64_t down = rows.start / grid->rows; down * grid->rows < ts_range_end(rows); down++)
        for (int64_t across = columns.start / grid->columns;
             across * grid->columns < ts_range_end(columns); across++)
            stage_tile(self, down, across, &box, from);
    flush(self);
    return self->status;
}

static ts_status close_writer(ts_writer *writer) {
    ts_writer *bytes = ((tiff_writer *)writer)->bytes;
    free(writer);
    return bytes->close(bytes);
}

ts_writer *ts_tiff_arrange(const ts_output_file *file, ts_writer *bytes) {
    tiff_writer *self = ts_calloc(1, sizeof *self);
    self->bytes = bytes;
    self->grid = grid_of(file);
    self->writer =
        (ts_writer){.any_thread = bytes->any_thread,
                    .write = write_box,
                    .close = close_writer,
                    .block = {file->shape.axes,
                              {self->grid.rows, self->grid.columns, self->grid.image.channels}}};
    return &self->writer;
}
