/* A file is a banner, a line of sizes and a line for each entry; lines that start with % are
 * comments. An array lists its values column by column, and if it is symmetric only those of the
 * lower triangle. Coordinates give each entry's row and column, from 1. */
#include "io/arrays/mtx.h"

#include <inttypes.h>
#include <string.h>

#include "core/parse.h"
#include "io/arrays/column_major.h"
#include "io/text/decoder.h"
#include "io/text/encoder.h"

typedef enum { GENERAL, SYMMETRIC, SKEW, HERMITIAN } symmetry;

typedef struct {
    bool has_coordinates, is_pattern;
    ts_dtype dtype;
    symmetry symmetry;
    int64_t rows, columns, entries;
    int64_t size_line;
    int64_t row, column;      /* of the current entry, from 0 */
    int64_t triangle_line[2]; /* the last line with an entry below the diagonal, and above it */
} matrix;

static bool next_line(ts_lines *lines) {
    while (ts_lines_next(lines))
        if (lines->text[strspn(lines->text, " \t")] != '%')
            return true;
    return false;
}

static ts_status refuse_word(const ts_lines *lines, ts_cell word, const char *choices) {
    return ts_lines_fail(lines, "'%s' is not read; the banner must have %s there",
                         ts_cell_text(word).text, choices);
}

static ts_status parse_field(matrix *self, const ts_lines *lines, ts_cell field) {
    self->is_pattern = self->has_coordinates && ts_cell_is(field, "pattern");
    self->dtype = ts_cell_is(field, "integer") || ts_cell_is(field, "unsigned-integer") ? TS_I64
                  : ts_cell_is(field, "complex")                                        ? TS_C128
                                                                                        : TS_F64;
    if (self->is_pattern || self->dtype != TS_F64 || ts_cell_is(field, "real") ||
        ts_cell_is(field, "double"))
        return TS_OK;
    return refuse_word(lines, field,
                       self->has_coordinates ? "real, complex, integer or pattern"
                                             : "real, complex or integer");
}

static ts_status parse_symmetry(matrix *self, const ts_lines *lines, ts_cell word) {
    if (ts_cell_is(word, "symmetric"))
        self->symmetry = SYMMETRIC;
    else if (ts_cell_is(word, "hermitian"))
        self->symmetry = HERMITIAN;
    else if (ts_cell_is(word, "skew-symmetric"))
        self->symmetry = SKEW;
    else if (!ts_cell_is(word, "general"))
        return refuse_word(lines, word, "general, symmetric, skew-symmetric or hermitian");
    return TS_OK;
}

static ts_status parse_banner(matrix *self, ts_lines *lines) {
    ts_cell words[5];
    if (!ts_lines_next(lines) && lines->status)
        return lines->status;
    if (ts_cells_split(lines->text, words, TS_LENGTH(words)) != TS_LENGTH(words) ||
        !(ts_cell_is(words[0], "%%MatrixMarket") || ts_cell_is(words[0], "%MatrixMarket")))
        return ts_lines_fail(lines, "this is not a Matrix Market banner; start the file with a "
                                    "line like '%%%%MatrixMarket matrix coordinate real general'");
    if (!ts_cell_is(words[1], "matrix"))
        return refuse_word(lines, words[1], "matrix");
    self->has_coordinates = ts_cell_is(words[2], "coordinate");
    if (!self->has_coordinates && !ts_cell_is(words[2], "array"))
        return refuse_word(lines, words[2], "coordinate or array");
    ts_status status = parse_field(self, lines, words[3]);
    return status ? status : parse_symmetry(self, lines, words[4]);
}

static ts_status parse_sizes(matrix *self, ts_lines *lines) {
    if (!next_line(lines))
        return lines->status
                   ? lines->status
                   : ts_lines_fail(lines, "the file ends before its sizes; was it cut short?");
    self->size_line = lines->number;
    int64_t *sizes[] = {&self->rows, &self->columns, &self->entries};
    ts_cell cells[TS_LENGTH(sizes)];
    int count = self->has_coordinates ? 3 : 2;
    bool valid = ts_cells_split(lines->text, cells, count) == count;
    for (int s = 0; valid && s < count; s++)
        valid = ts_cell_integer(cells[s], sizes[s]) && *sizes[s] >= 0;
    if (!valid)
        return ts_lines_fail(lines, "expected the numbers of %s, as whole numbers below 2^63",
                             self->has_coordinates ? "rows, columns and entries"
                                                   : "rows and columns");
    if (self->symmetry != GENERAL && self->rows != self->columns)
        return ts_lines_fail(lines, "a matrix with symmetry must be square; correct its sizes, or "
                                    "declare it general");
    return TS_OK;
}

static int cells_per_entry(const matrix *self) {
    return self->is_pattern ? 2 : 2 * self->has_coordinates + ts_dtype_parts(self->dtype);
}

static int64_t array_entries(const matrix *self) {
    if (self->symmetry == GENERAL)
        return self->rows * self->columns;
    return self->rows * (self->rows + (self->symmetry == SKEW ? -1 : 1)) / 2;
}

/* Whether the entries are the elements, in column-major order. */
static bool is_plain_array(const matrix *self) {
    return !self->has_coordinates && self->symmetry == GENERAL;
}

static ts_status survey(void *state, ts_lines *lines, ts_contents *contents) {
    matrix *self = state;
    ts_status status = parse_banner(self, lines);
    if (!status)
        status = parse_sizes(self, lines);
    if (status)
        return status;
    *contents = (ts_contents){
        {2, {self->rows, self->columns}}, self->dtype, .column_major = is_plain_array(self)};
    if (ts_shape_validate(&contents->shape, "the sizes"))
        return ts_lines_fail(lines, "%s", ts_last_error());
    if (!self->has_coordinates)
        self->entries = array_entries(self);
    if (self->entries > lines->most_bytes / (2 * cells_per_entry(self)))
        return ts_lines_fail(lines,
                             "%" PRId64 " entries cannot be in a file of %s; correct the "
                             "sizes, or copy the file again",
                             self->entries, ts_text_bytes(lines->file_bytes).text);
    return TS_OK;
}

static ts_status parse_index(const ts_lines *lines, ts_cell cell, const char *axis, int64_t size,
                             int64_t *index) {
    if (!ts_cell_integer(cell, index) || *index < 1 || *index > size)
        return ts_lines_fail(lines,
                             "the %s '%s' is not from 1 to %" PRId64 "; correct it or the sizes",
                             axis, ts_cell_text(cell).text, size);
    --*index;
    return TS_OK;
}

static ts_status parse_entry(matrix *self, const ts_lines *lines, ts_number value[2]) {
    int parts = ts_dtype_parts(self->dtype);
    ts_cell cells[4];
    int count = ts_cells_split(lines->text, cells, TS_LENGTH(cells));
    if (count != cells_per_entry(self))
        return ts_lines_fail(lines, "it has %d field%s, but by the banner an entry is %s%s", count,
                             ts_text_plural(count),
                             self->is_pattern        ? "a row and a column"
                             : self->has_coordinates ? "a row, a column and a value"
                                                     : "one value",
                             parts == 2 ? ", with its real and its imaginary part" : "");
    ts_status status = TS_OK;
    if (self->has_coordinates)
        status = parse_index(lines, cells[0], "row", self->rows, &self->row);
    if (self->has_coordinates && !status)
        status = parse_index(lines, cells[1], "column", self->columns, &self->column);
    value->real = 1;
    for (int part = 0; !status && !self->is_pattern && part < parts; part++)
        status = ts_decoder_number(lines, cells[count - parts + part], ts_dtype_part(self->dtype),
                                   &value[part]);
    return status;
}

/* Where a part of an element lies among the spool's numbers. */
static int64_t index_of(const matrix *self, int64_t row, int64_t column, int part) {
    return (row * self->columns + column) * ts_dtype_parts(self->dtype) + part;
}

/* Either triangle may be the one listed. With both, mirroring would count entries twice. */
static ts_status add_mirror_image(matrix *self, const ts_lines *lines, ts_number value, int part,
                                  ts_spool *spool) {
    bool is_above = self->row < self->column;
    self->triangle_line[is_above] = lines->number;
    if (self->triangle_line[!is_above])
        return ts_lines_fail(lines,
                             "this entry and that of line %" PRId64 " are on opposite sides of "
                             "the diagonal; list one triangle, or declare the matrix general",
                             self->triangle_line[!is_above]);
    bool negates = self->symmetry == SKEW || (self->symmetry == HERMITIAN && part == 1);
    if (negates && ts_dtype_is_float(self->dtype))
        value.real = 0 - value.real;
    else if (negates && __builtin_sub_overflow(0, value.integer, &value.integer))
        return ts_lines_fail(lines,
                             "i64 cannot hold this entry's negative; declare the values real");
    return ts_spool_add(spool, index_of(self, self->column, self->row, part), value);
}

static ts_status place_entry(matrix *self, const ts_lines *lines, ts_number value, int part,
                             ts_spool *spool) {
    if (is_plain_array(self))
        return ts_spool_append(spool, value);
    bool is_zero = self->dtype == TS_I64 ? value.integer == 0 : value.real == 0;
    if (self->symmetry == SKEW && self->row == self->column && !is_zero)
        return ts_lines_fail(lines, "a skew-symmetric matrix has zeros on its diagonal; remove the "
                                    "entry, or declare the matrix general");
    ts_status status = ts_spool_add(spool, index_of(self, self->row, self->column, part), value);
    if (!status && self->symmetry != GENERAL && self->row != self->column)
        status = add_mirror_image(self, lines, value, part, spool);
    return status;
}

/* Moves to where an array with symmetry has its next entry. */
static void step_down_triangle(matrix *self) {
    if (++self->row == self->rows)
        self->row = ++self->column + (self->symmetry == SKEW);
}

static ts_status decode(void *state, ts_lines *lines, ts_spool *spool) {
    matrix *self = state;
    self->row = self->symmetry == SKEW;
    int64_t found = 0;
    for (; next_line(lines); found++) {
        if (found == self->entries)
            return ts_lines_fail(lines,
                                 "there are more entries than the %" PRId64 " that line %" PRId64
                                 " calls for; correct the sizes or the banner",
                                 self->entries, self->size_line);
        ts_number value[2];
        ts_status status = parse_entry(self, lines, value);
        for (int part = 0; !status && part < ts_dtype_parts(self->dtype); part++)
            status = place_entry(self, lines, value[part], part, spool);
        if (status)
            return status;
        if (!self->has_coordinates)
            step_down_triangle(self);
    }
    if (!lines->status && found < self->entries)
        return ts_lines_fail(lines,
                             "the file ends after %" PRId64 " of the %" PRId64
                             " entries that line %" PRId64 " calls for; was it cut short?",
                             found, self->entries, self->size_line);
    return lines->status;
}

static ts_status open_mtx(const ts_input_file *input, ts_reader **reader) {
    return ts_decoder_open(&(ts_decoder){survey, decode}, &(matrix){0}, input, reader);
}

static ts_status encode(const ts_output_file *file, ts_reader *array, FILE *to) {
    const ts_shape *shape = &file->shape;
    fprintf(to, "%%%%MatrixMarket matrix array %s general\n%" PRId64 " %" PRId64 "\n",
            ts_dtype_is_complex(file->dtype) ? "complex"
            : ts_dtype_is_float(file->dtype) ? "real"
                                             : "integer",
            shape->axes > 0 ? shape->size[0] : 1, shape->axes > 1 ? shape->size[1] : 1);
    return ts_encoder_print(file, ts_column_major_reader(array), ts_dtype_parts(file->dtype), ' ',
                            false, to);
}

const ts_format ts_mtx_format = {
    .extensions = "mtx", .holds_complex = true, .open = open_mtx, .encode = encode};
