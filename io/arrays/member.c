#include "io/arrays/member.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "io/arrays/column_major.h"
#include "io/arrays/wrapper.h"
#include "io/files/file.h"
#include "io/files/raw.h"
#include "runtime/clock.h"
#include "runtime/comm.h"
#include "runtime/log.h"

enum { MOST_LISTED = 20 };

typedef struct {
    ts_wrapper wrapper;
    char name[];
} named_reader;

static ts_status read_inner(ts_reader *reader, const ts_box *box, void *to) {
    ts_reader *inner = ((ts_wrapper *)reader)->inner;
    return inner->read(inner, box, to);
}

ts_reader *ts_member_named(ts_reader *reader, const char *name) {
    size_t bytes = strlen(name) + 1;
    named_reader *self = ts_calloc(1, sizeof *self + bytes);
    self->wrapper = ts_wrapper_make(reader, read_inner);
    self->wrapper.reader.dataset = memcpy(self->name, name, bytes);
    return &self->wrapper.reader;
}

const char *ts_member_wanted(const ts_input_file *input) {
    return input->selector ? input->selector + (*input->selector == '/') : NULL;
}

ts_status ts_member_refuse_choice(const ts_input_file *input, const json_t *names) {
    size_t count = json_array_size(names);
    if (count == 0)
        return ts_fail(TS_BAD_INPUT, "%s holds no array of numbers", input->path);
    if (input->selector)
        ts_set_error("%s: there is no array %s", input->path, ts_member_wanted(input));
    else
        ts_set_error("%s holds several arrays", input->path);
    ts_set_error("%s; choose one as in %s:%s, from: ", ts_last_error(), input->path,
                 json_string_value(json_array_get(names, 0)));
    for (size_t n = 0; n < count && n <= MOST_LISTED; n++)
        ts_set_error("%s%s%s", ts_last_error(), n ? ", " : "",
                     n < MOST_LISTED ? json_string_value(json_array_get(names, n)) : "...");
    return TS_BAD_INPUT;
}

static ts_status open_in_place(const ts_input_file *input, const ts_member *member,
                               const ts_shape *stored, ts_reader **reader) {
    int descriptor = open(input->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return ts_file_unreadable(input->path);
    ts_raw_array array = {input->path, descriptor, member->offset, member->encoding.size, *stored};
    *reader = ts_raw_reader(&array, member->encoding);
    return TS_OK;
}

static ts_status open_decoded(const ts_member_finder *finder, void *state,
                              const ts_input_file *input, const ts_member *member,
                              const ts_shape *stored, ts_reader **reader) {
    ts_spool *spool;
    ts_status status = ts_comm_follow(ts_input_examine_output(input));
    if (!status)
        status = ts_spool_create(input, stored, ts_dtype_carrier(member->encoding.size), &spool);
    if (status)
        return status;
    if (ts_comm_rank() == 0)
        status = finder->decode(state, member, spool);
    status = ts_spool_finish(spool, status, reader);
    if (!status)
        (*reader)->encoding = member->encoding;
    return status;
}

ts_status ts_member_open(const ts_member_finder *finder, void *state, const ts_input_file *input,
                         ts_reader **reader) {
    ts_phase before = ts_clock_enter(TS_PHASE_READ);
    ts_member member = {0};
    ts_status status =
        ts_comm_follow(ts_comm_rank() == 0 ? finder->find(state, input, &member) : TS_OK);
    if (!status) {
        ts_comm_broadcast(&member, sizeof member);
        ts_shape stored =
            member.column_major ? ts_column_major_reverse(&member.shape) : member.shape;
        status = member.offset ? open_in_place(input, &member, &stored, reader)
                               : open_decoded(finder, state, input, &member, &stored, reader);
    }
    if (!status)
        *reader = ts_member_named(member.column_major ? ts_column_major_reader(*reader) : *reader,
                                  member.name);
    ts_progress_end();
    ts_clock_enter(before);
    return status;
}
