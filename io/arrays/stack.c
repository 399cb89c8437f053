#include "io/arrays/stack.h"

#include <inttypes.h>

#include "io/files/file.h"
#include "io/text/decoder.h"

/* Typeset documents have U+2217 for the asterisk, and text copied from them keeps it. */
static const char RULE[] = "***", TYPESET_RULE[] = "\u2217\u2217\u2217";

/* A rule, a digit and their line ends. */
enum { SMALLEST_MATRIX_BYTES = 6 };

typedef struct {
    int64_t count, count_line;
    int64_t rows, columns; /* of the first matrix, or 0 until they are known */
    ts_census census;
    int64_t matrices, rows_so_far; /* the matrices begun, and the rows since the last *** */
    int64_t rule_line;
} stack;

static ts_status parse_count(stack *self, ts_lines *lines) {
    ts_cell cell;
    if (!ts_lines_next(lines) && lines->status)
        return lines->status;
    if (ts_cells_split(lines->text, &cell, 1) != 1 || !ts_cell_integer(cell, &self->count) ||
        self->count < 1)
        return ts_lines_fail(lines, "a .dat file starts with its number of matrices, 1 or more; "
                                    "if this is a plain table, name it .txt");
    if (self->count > lines->most_bytes / SMALLEST_MATRIX_BYTES)
        return ts_lines_fail(lines,
                             "the count is %" PRId64 ", and a file of %s cannot hold so many "
                             "matrices; correct the count",
                             self->count, ts_text_bytes(lines->file_bytes).text);
    self->count_line = lines->number;
    return TS_OK;
}

static bool is_rule(const char *line) {
    ts_cells cells = ts_cells_of(line, ' ');
    ts_cell cell;
    return ts_cells_next(&cells, &cell) && !cells.next &&
           (ts_cell_is(cell, RULE) || ts_cell_is(cell, TYPESET_RULE));
}

static ts_status end_matrix(stack *self, const ts_lines *lines) {
    if (self->rows == 0)
        self->rows = self->rows_so_far;
    if (self->rows_so_far != self->rows)
        return ts_lines_fail(lines,
                             "matrix %" PRId64 " ends after %" PRId64
                             " row%s, and the first has %" PRId64 "; all must have one shape",
                             self->matrices, self->rows_so_far, ts_text_plural(self->rows_so_far),
                             self->rows);
    self->rows_so_far = 0;
    return TS_OK;
}

static ts_status take_rule(stack *self, const ts_lines *lines) {
    if (self->rule_line && self->rows_so_far == 0)
        return ts_lines_fail(
            lines, "there is no matrix between this %s and that of line %" PRId64 "; remove one",
            RULE, self->rule_line);
    self->rule_line = lines->number;
    return self->rows_so_far ? end_matrix(self, lines) : TS_OK;
}

static ts_status begin_row(stack *self, const ts_lines *lines) {
    if (!self->rule_line)
        return ts_lines_fail(lines,
                             "expected %s before the first matrix; if this is a plain table, "
                             "name it .txt",
                             RULE);
    self->matrices += self->rows_so_far++ == 0;
    if (self->matrices > self->count)
        return ts_lines_fail(lines,
                             "matrix %" PRId64 " starts here, but the count on line %" PRId64
                             " is %" PRId64 "; correct the count",
                             self->matrices, self->count_line, self->count);
    if (self->rows && self->rows_so_far > self->rows)
        return ts_lines_fail(lines,
                             "matrix %" PRId64 " has more rows than the first, which has %" PRId64
                             "; is a line %s missing?",
                             self->matrices, self->rows, RULE);
    return TS_OK;
}

static ts_status take_row(stack *self, const ts_lines *lines, ts_spool *spool) {
    ts_status status = begin_row(self, lines);
    ts_cells cells = ts_cells_of(lines->text, ' ');
    int64_t count = 0;
    for (ts_cell cell; !status && ts_cells_next(&cells, &cell); count++) {
        ts_spelling spelling = ts_cell_spelling(cell);
        if (!spelling.is_number || spelling.mark == ',')
            return ts_decoder_refuse(lines, cell);
        ts_census_add(&self->census, cell, spelling);
        if (spool)
            status = ts_decoder_append(lines, cell, spool);
    }
    if (self->columns == 0)
        self->columns = count;
    if (!status && count != self->columns)
        return ts_lines_fail(lines,
                             "it has %" PRId64 " number%s, and the first row has %" PRId64
                             "; all rows must be equally long",
                             count, ts_text_plural(count), self->columns);
    return status;
}

/* Without a spool, only checks the file. */
static ts_status walk(stack *self, ts_lines *lines, ts_spool *spool) {
    ts_status status = parse_count(self, lines);
    while (!status && ts_lines_next(lines))
        status = is_rule(lines->text) ? take_rule(self, lines) : take_row(self, lines, spool);
    if (!status)
        status = lines->status;
    if (!status && self->rows_so_far)
        status = end_matrix(self, lines);
    if (!status && self->matrices < self->count)
        return ts_lines_fail(lines,
                             "the file ends after %" PRId64 " of the %" PRId64
                             " matrices that line %" PRId64
                             " counts; correct the count, or copy the file again",
                             self->matrices, self->count, self->count_line);
    return status;
}

static ts_status survey(void *state, ts_lines *lines, ts_contents *contents) {
    stack *self = state;
    ts_status status = walk(self, lines, NULL);
    contents->shape = (ts_shape){3, {self->count, self->rows, self->columns}};
    contents->dtype = ts_census_dtype(&self->census);
    contents->has_rounded = ts_census_rounds(&self->census);
    return status;
}

static ts_status decode(void *state, ts_lines *lines, ts_spool *spool) {
    const stack *surveyed = state;
    stack again = {.rows = surveyed->rows, .columns = surveyed->columns};
    ts_lines_rewind(lines);
    ts_status status = walk(&again, lines, spool);
    return !status && again.count != surveyed->count ? ts_file_changed(lines->name) : status;
}

static ts_status open_stack(const ts_input_file *input, ts_reader **reader) {
    return ts_decoder_open(&(ts_decoder){survey, decode}, &(stack){0}, input, reader);
}

const ts_format ts_stack_format = {.extensions = "dat", .open = open_stack};
