/* Where a table's numbers start, and what separates them. */
#pragma once

#include "io/lines.h"

typedef struct {
    char separator;   /* as ts_cells_of takes it */
    bool is_declared; /* by a line such as "sep=;" */
    int64_t columns;
    int64_t first_line;                 /* of numbers */
    int64_t heading_start, heading_end; /* the first and last line of title and header, or 0 */
    int64_t heading_cells;              /* in the last of them */
    bool first_is_unnamed;              /* its first cell is empty */
} ts_table_layout;

/* Refuses a line above the first row of numbers that may itself be a row, with a flaw. */
ts_status ts_table_layout_find(ts_lines *lines, ts_table_layout *layout);

/* Whether a line is a comment, or has separators alone. */
bool ts_table_ignores(const char *line);
