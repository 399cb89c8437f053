/* A pattern may match more files than a process can keep open, and a rank reads few of them. So the
 * ranks first survey the files, and later each opens those that it reads, by itself. */
#include "data/joined.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "data/joined_state.h"
#include "data/part.h"
#include "io/files/file.h"
#include "runtime/comm.h"
#include "runtime/log.h"

/* A file that is opened so often is read a little at a time, and then stays open. */
enum { OPENINGS_TO_KEEP = 3, OPENINGS_TO_WARN = 8, MOST_KEPT = 1000 };

static int in_natural_order(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

json_t *ts_joined_match(const char *pattern) {
    glob_t found = {0};
    if (ts_comm_rank() == 0 && glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        qsort((void *)found.gl_pathv, found.gl_pathc, sizeof(char *), in_natural_order);
    int bytes = 0;
    for (size_t n = 0; n < found.gl_pathc; n++)
        bytes += (int)strlen(found.gl_pathv[n]) + 1;
    ts_comm_broadcast(&bytes, sizeof bytes);
    char *all = ts_calloc(bytes, 1), *end = all;
    for (size_t n = 0; n < found.gl_pathc; n++)
        end = stpcpy(end, found.gl_pathv[n]) + 1;
    globfree(&found);
    ts_comm_broadcast(all, bytes);
    json_t *names = json_array();
    for (const char *name = all; name < all + bytes; name += strlen(name) + 1)
        json_array_append_new(names, json_string_nocheck(name));
    free(all);
    return names;
}

static void close_member(ts_member *member) {
    if (member && member->reader) {
        member->reader->close(member->reader);
        member->reader = NULL;
    }
}

static int64_t most_kept(void) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur / 4 < MOST_KEPT ? (int64_t)files.rlim_cur / 4 : MOST_KEPT;
}

static ts_status open_member(ts_joined *self, int64_t index) {
    ts_member *member = &self->members[index];
    const ts_reader *surveyed = &member->outline;
    ts_input_file input = self->input;
    if (surveyed->encoding.kind != TS_FLOATING) /* the survey has found no missing value */
        input.part = (ts_wanted_part){ts_part_open, "[:0]"};
    if (++member->openings >= OPENINGS_TO_KEEP && self->kept_count < most_kept()) {
        self->kept_count++;
        input.memory = TS_LEAST_MEMORY;
        input.is_one_of_many = true;
    } else {
        ts_member **oldest = &self->recent[self->recent_count++ % TS_RECENT_FILES];
        close_member(*oldest);
        *oldest = member;
    }
    if (member->openings == OPENINGS_TO_WARN && !self->has_warned) {
        ts_log_warning(
            "%s: its files are opened many times, as this command reads across them; give "
            "more --memory, or convert them to one file first",
            self->input.path);
        self->has_warned = true;
    }
    ts_status status = ts_joined_open_member(self, input, index, &member->reader);
    const ts_reader *own = member->reader;
    if (!status && (!ts_shape_equal(&own->shape, &surveyed->shape) ||
                    own->encoding.kind != surveyed->encoding.kind ||
                    own->encoding.size != surveyed->encoding.size))
        status = ts_file_changed(ts_joined_name(self, index));
    if (status)
        close_member(member);
    return status;
}

static ts_status read_member(ts_joined *self, int64_t index, ts_box box, void *to) {
    ts_status status = self->members[index].reader ? TS_OK : open_member(self, index);
    if (status)
        return status;
    ts_reader *own = self->members[index].reader, *whole = &self->reader;
    box.range[0].start -= self->members[index].first;
    box = self->is_stack ? ts_box_without_axis(&box, 0) : box;
    bool is_as_stored = own->encoding.kind == whole->encoding.kind &&
                        own->encoding.size == whole->encoding.size &&
                        own->encoding.swapped == whole->encoding.swapped;
    int64_t count = ts_box_elements(&box);
    if (!is_as_stored)
        self->stored = ts_realloc(self->stored, count, own->encoding.size);
    status = own->read(own, &box, is_as_stored ? to : self->stored);
    int lost = status || is_as_stored ? 0
                                      : ts_decode(to, ts_encoding_dtype(whole->encoding),
                                                  self->stored, own->encoding, count);
    whole->has_rounded |= own->has_rounded || (lost & TS_LOST_DIGITS);
    return lost & TS_LOST_RANGE ? ts_fail(TS_BAD_INPUT, "%s has values past the range of i64",
                                          ts_joined_name(self, index))
                                : status;
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    ts_joined *self = (ts_joined *)reader;
    int64_t index = 0, row_bytes = ts_box_elements_from(box, 1) * reader->encoding.size;
    for (int64_t leap = ts_ceil_power_of_two(self->count); leap > 0; leap /= 2)
        if (index + leap < self->count && self->members[index + leap].first <= box->range[0].start)
            index += leap;
    ts_status status = TS_OK;
    for (ts_range rest = box->range[0]; !status && rest.count > 0 && row_bytes > 0; index++) {
        int64_t end =
            index + 1 < self->count ? self->members[index + 1].first : reader->shape.size[0];
        ts_box own = *box;
        own.range[0] = ts_range_between(rest.start, ts_min(end, ts_range_end(rest)));
        if (own.range[0].count > 0)
            status = read_member(self, index, own,
                                 (char *)to + (rest.start - box->range[0].start) * row_bytes);
        rest = ts_range_after(rest, own.range[0]);
    }
    return status;
}

static void close_joined(ts_reader *reader) {
    ts_joined *self = (ts_joined *)reader;
    for (int64_t index = 0; index < self->count; index++)
        close_member(&self->members[index]);
    json_decref(self->names);
    free(self->members);
    free(self->output);
    free(self->heading);
    free(self->stored);
    free(self);
}

ts_status ts_joined_open(const ts_input_file *input, json_t *names, ts_reader **reader) {
    ts_joined *self = ts_calloc(1, sizeof *self);
    *self = (ts_joined){{.read = read_box, .close = close_joined},
                        *input,
                        names,
                        .count = (int64_t)json_array_size(names)};
    self->members = ts_calloc(self->count, sizeof *self->members);
    self->input.output = self->output = input->output ? ts_sprintf("%s", input->output) : NULL;
    self->input.output_refusal = NULL;
    self->input.description = NULL;
    ts_status status = ts_joined_survey(self, input);
    if (status) {
        close_joined(&self->reader);
        return status;
    }
    *reader = &self->reader;
    return TS_OK;
}
