#include "io/tables/table_marks.h"

#include <inttypes.h>
#include <string.h>

enum { POINT, COMMA };

/* Whether the cell could be one group of digits of a number such as 12,345,678.9. */
static bool may_be_group(ts_cell cell, ts_spelling spelling, int64_t column, bool is_last) {
    if (column == 0)
        return spelling.is_integer && cell.length <= 3 + (*cell.text == '-') && *cell.text != '0';
    return strspn(cell.text, "0123456789") == 3 && (spelling.is_integer || is_last);
}

void ts_table_marks_add(ts_table_marks *marks, const ts_lines *lines, ts_cell cell,
                        ts_cell_content content, int64_t column, bool is_last) {
    ts_spelling spelling = content.spelling;
    /* Within one number, nothing but the mark stands between two parts. */
    bool is_padded =
        column > 0 && cell.text - lines->text > 1 && strspn(cell.text - 2, ", \t") == 2;
    bool may_be_part = content.kind == TS_CELL_NUMBER && !cell.is_quoted && !is_padded;
    marks->rules_out_decimals =
        marks->rules_out_decimals || !may_be_part ||
        (column == 0 ? !spelling.is_integer && !spelling.may_group
                     : column > 1 || !spelling.is_integer || strchr("+-", *cell.text));
    marks->rules_out_thousands = marks->rules_out_thousands || !may_be_part ||
                                 !may_be_group(cell, spelling, column, is_last);
    if (content.kind != TS_CELL_NUMBER)
        return;
    marks->has_padded_cell |=
        column > 0 && spelling.is_integer && cell.length > 1 && *cell.text == '0';
    marks->has_groups |= content.is_grouped;
    ts_example *first =
        (spelling.may_group ? marks->doubtful : marks->sure) + (spelling.mark == ',');
    if (spelling.mark && !first->line)
        *first = (ts_example){lines->number, ts_cell_text(cell)};
}

/* One column of numbers like 1,5 or 1,234.5 is also a valid table of several columns. */
static ts_status judge_separator(const ts_table_marks *marks, const ts_lines *lines,
                                 const ts_table_layout *layout, int64_t columns) {
    bool has_one_name = layout->heading_end && layout->heading_cells == 1 && !layout->omits_index;
    if (layout->is_stated || layout->name_count > 1 || layout->omits_index)
        return TS_OK;
    if (layout->separator == ',' && columns == 2 && !marks->rules_out_decimals &&
        marks->decimal == TS_DECIMAL_AUTO &&
        (has_one_name || (!marks->doubtful[POINT].line &&
                          (marks->has_padded_cell || ts_lines_has_extension(lines->name, "tsv")))))
        return ts_lines_fail_at(lines, layout->first_line,
                                "this may be two columns, or one with decimal commas; give "
                                "--separator comma or --decimal comma");
    if (strchr(", ", layout->separator) && columns > 1 && !marks->rules_out_thousands)
        return ts_lines_fail_at(
            lines, layout->first_line,
            "this may be %" PRId64 " columns, or one with marks between thousands; give "
            "--separator %s for the columns, or --separator semicolon --decimal "
            "point for the one",
            columns, layout->separator == ',' ? "comma" : "space");
    const ts_example *comma =
        marks->sure[COMMA].line ? &marks->sure[COMMA] : &marks->doubtful[COMMA];
    bool may_separate = layout->separator == ' ' || (layout->separator == ';' && columns == 1);
    if (may_separate && comma->line && marks->decimal == TS_DECIMAL_AUTO)
        return ts_lines_fail_at(lines, comma->line,
                                "'%s' may be one number or two; give --decimal comma for one, or "
                                "separate all cells by commas alone",
                                comma->text.text);
    return TS_OK;
}

static ts_status refuse_both(const ts_lines *lines, const ts_example *one, const ts_example *other,
                             const char *remedy) {
    const ts_example *later = one->line > other->line ? one : other;
    const ts_example *earlier = later == one ? other : one;
    return ts_lines_fail_at(lines, later->line,
                            "'%s' and line %" PRId64 "'s '%s' have different marks; %s",
                            later->text.text, earlier->line, earlier->text.text, remedy);
}

static ts_status find_mark(const ts_table_marks *marks, const ts_lines *lines, char separator,
                           int *mark) {
    const ts_example *sure = marks->sure, *doubtful = marks->doubtful;
    if (sure[POINT].line && sure[COMMA].line)
        return refuse_both(lines, &sure[POINT], &sure[COMMA],
                           "write all numbers with one decimal mark");
    if (marks->decimal != TS_DECIMAL_AUTO) {
        *mark = marks->decimal == TS_DECIMAL_COMMA;
        if (sure[!*mark].line)
            return ts_lines_fail_at(lines, sure[!*mark].line,
                                    "'%s' has another decimal mark than --decimal gives",
                                    sure[!*mark].text.text);
        return TS_OK;
    }
    *mark = sure[COMMA].line ? COMMA : POINT;
    if (sure[*mark].line && doubtful[!*mark].line && !marks->has_groups)
        return refuse_both(lines, &sure[*mark], &doubtful[!*mark],
                           *mark == COMMA ? "give --decimal comma if the points mark thousands"
                                          : "give --decimal point if the commas mark thousands");
    /* Semicolons go with decimal commas, and so with points between thousands. */
    const ts_example *unclear = &doubtful[doubtful[COMMA].line ? COMMA : POINT];
    if (!sure[*mark].line && unclear->line && (doubtful[COMMA].line || separator == ';'))
        return ts_lines_fail_at(
            lines, unclear->line,
            "'%s' is ambiguous: its mark may be a decimal mark or a thousands separator, and no "
            "other number shows which; give --decimal point or --decimal comma",
            unclear->text.text);
    return TS_OK;
}

ts_status ts_table_marks_judge(const ts_table_marks *marks, const ts_lines *lines,
                               const ts_table_layout *layout, int64_t columns, char *decimal_mark) {
    int mark = POINT;
    ts_status status = judge_separator(marks, lines, layout, columns);
    if (!status)
        status = find_mark(marks, lines, layout->separator, &mark);
    *decimal_mark = mark == COMMA ? ',' : '.';
    return status;
}
