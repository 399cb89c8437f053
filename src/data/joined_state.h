/* What joined.c and joined_survey.c share. */
#pragma once

#include "core/text.h"
#include "io/format.h"

/* The last files that were read stay open, since the boxes of a pattern often cut across a few. */
enum { TS_RECENT_FILES = 4 };

typedef struct {
    /* What the survey finds. */
    ts_reader outline; /* without its pointers */
    ts_text dataset;
    int64_t first; /* its first index in the whole */

    ts_reader *reader; /* NULL while it is closed */
    int openings;      /* since the survey */
} ts_member;

typedef struct {
    ts_reader reader;
    ts_input_file input;
    json_t *names;
    ts_member *members;
    int64_t count;
    bool is_stack;
    char *output;
    ts_heading *heading;

    ts_member *recent[TS_RECENT_FILES];
    int64_t recent_count, kept_count;
    bool has_warned;
    void *stored; /* of a file whose type is not the whole's */
} ts_joined;

/* Collective; returns the agreed status. Fills the members, the reader's outline and the input's
 * description. */
ts_status ts_joined_survey(ts_joined *self, const ts_input_file *input);

/* Opens a file on this rank alone. Notes are given only for the first one, as it is surveyed. */
ts_status ts_joined_open_member(const ts_joined *self, ts_input_file input, int64_t index,
                                ts_reader **reader);

const char *ts_joined_name(const ts_joined *self, int64_t index);
