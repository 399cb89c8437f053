/* One of several named arrays in a file that is not HDF5. */
#pragma once

#include "io/files/spool.h"

typedef struct {
    char name[1024]; /* as a path: "/x" */
    ts_shape shape;
    ts_encoding encoding;
    bool column_major;
    int64_t offset; /* of its elements if they lie in the file as they are; else 0 */
} ts_member;

/* Both steps run on rank 0 alone, and share `state`. */
typedef struct {
    ts_status (*find)(void *state, const ts_input_file *input, ts_member *member);

    /* For a member without an offset. Puts its elements in the spool, in their stored order. */
    ts_status (*decode)(void *state, const ts_member *member, ts_spool *spool);
} ts_member_finder;

/* Collective. A format's `open`. */
ts_status ts_member_open(const ts_member_finder *finder, void *state, const ts_input_file *input,
                         ts_reader **reader);

/* The input's selector without a leading slash, or NULL. */
const char *ts_member_wanted(const ts_input_file *input);

/* Fails because the selector names no array, or there is none and the file has several. `names` is
 * an array of those to choose from, with the likeliest first. */
ts_status ts_member_refuse_choice(const ts_input_file *input, const json_t *names);

/* Takes over the reader, and gives one whose `dataset` is a copy of the name. */
ts_reader *ts_member_named(ts_reader *reader, const char *name);
