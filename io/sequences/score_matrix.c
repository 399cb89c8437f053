#include "io/sequences/score_matrix.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "core/parse.h"
#include "io/text/lines.h"
#include "runtime/comm.h"

enum { MOST_COLUMNS = 128 };

static const char BLANKS[] = " \t";
static const char LAYOUT[] = "a matrix has a line of letters, and then for each letter a line with "
                             "it and its scores, all separated by blanks";

ts_status ts_score_to_tenths(const char *subject, double value, int32_t *tenths) {
    if (!(fabs(value) <= 1e6) || rint(value * 10) / 10 != value)
        return ts_fail(TS_BAD_INPUT,
                       "%s: %s must have at most one decimal and be at most 1000000 in size; "
                       "scale all scores and costs alike",
                       subject, ts_text_real(value).text);
    *tenths = (int32_t)rint(value * 10);
    return TS_OK;
}

typedef struct {
    ts_lines lines;
    char columns[MOST_COLUMNS], rows[MOST_COLUMNS]; /* their letters, in upper case */
    ts_score_matrix *matrix;
} reading;

/* Any sign may label a row or a column, such as - for gaps. Only residues are kept. */
static ts_status add_label(const reading *self, char *labels, const char *word) {
    char letter = (char)toupper((unsigned char)*word);
    if (word[1] || !isgraph((unsigned char)letter) || isdigit((unsigned char)letter))
        return ts_lines_fail(&self->lines, "a letter is missing; %s", LAYOUT);
    if (strchr(labels, letter))
        return ts_lines_fail(&self->lines, "%c comes twice; keep one", letter);
    labels[strlen(labels)] = letter;
    return TS_OK;
}

static ts_status read_columns(reading *self, char *line) {
    ts_status status = TS_OK;
    for (const char *word; !status && (word = strtok_r(NULL, BLANKS, &line));)
        status = add_label(self, self->columns, word);
    return status;
}

static ts_status read_row(reading *self, char *line) {
    const char *label = strtok_r(NULL, BLANKS, &line), *column = self->columns, *word;
    ts_status status = add_label(self, self->rows, label);
    if (status)
        return status;
    int query = ts_residue_code(*label);
    for (; (word = strtok_r(NULL, BLANKS, &line)) && *column; column++) {
        double value;
        int32_t tenths;
        if (ts_parse_real("score", word, &value) || ts_score_to_tenths("score", value, &tenths))
            return ts_lines_fail(&self->lines, "%s", ts_last_error());
        int target = ts_residue_code(*column);
        if (query >= 0 && target >= 0)
            self->matrix->tenths[query][target] = tenths;
    }
    if (word || *column)
        return ts_lines_fail(&self->lines, "row %s needs %zu scores, one for each column", label,
                             strlen(self->columns));
    return TS_OK;
}

static ts_status require_square(const reading *self) {
    const char *name = self->lines.name;
    const char *no_row = self->columns + strspn(self->columns, self->rows);
    const char *no_column = self->rows + strspn(self->rows, self->columns);
    if (!*self->columns)
        return ts_fail(TS_BAD_INPUT, "%s: it holds no scores; %s", name, LAYOUT);
    if (*no_row || *no_column)
        return ts_fail(TS_BAD_INPUT, "%s: %c has no %s; %s", name, *no_row ? *no_row : *no_column,
                       *no_row ? "row" : "column", LAYOUT);
    return TS_OK;
}

static ts_status read_file(const ts_input_file *input, ts_score_matrix *matrix) {
    struct stat file;
    if (stat(input->path, &file) != 0 || !S_ISREG(file.st_mode))
        return ts_fail(TS_BAD_INPUT, "the matrix %s is not a regular file, nor one of %s",
                       input->path, ts_score_matrix_names().text);
    ts_status status = ts_input_spare(input, input->path);
    if (status)
        return status;
    reading self = {.matrix = matrix};
    status = ts_lines_open(&self.lines, input->path);
    while (!status && ts_lines_next(&self.lines)) {
        char *line = self.lines.text;
        line[strcspn(line, "#")] = '\0';
        if (line[strspn(line, BLANKS)])
            status = *self.columns ? read_row(&self, line) : read_columns(&self, line);
    }
    if (!status)
        status = self.lines.status ? self.lines.status : require_square(&self);
    matrix->letters = ts_residues_of(self.columns);
    ts_lines_close(&self.lines);
    return status;
}

ts_status ts_score_matrix_read(const ts_input_file *input, ts_score_matrix *matrix) {
    *matrix = (ts_score_matrix){0};
    ts_status status = ts_comm_follow(ts_comm_rank() == 0 ? read_file(input, matrix) : TS_OK);
    ts_comm_broadcast(matrix, sizeof *matrix);
    return status;
}
