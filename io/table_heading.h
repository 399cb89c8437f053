/* Keeps the lines above a table's numbers, for commands that go by the names of its columns. */
#pragma once

#include "io/format.h"
#include "io/table_layout.h"

/* Rank 0. Sets the separator and the text. */
ts_status ts_table_heading_read(ts_lines *lines, const ts_table_layout *layout,
                                ts_heading *heading);

/* Collective. A reader of the same array, with rank 0's heading. */
ts_reader *ts_table_heading_attach(ts_reader *numbers, const ts_heading *heading);
