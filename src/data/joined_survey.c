/* Finds the shape, type and description of joined files, and refuses those that do not go together.
 */
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "data/describing.h"
#include "data/joined_description.h"
#include "data/joined_state.h"
#include "io/formats.h"
#include "io/text/cells.h"
#include "runtime/comm.h"
#include "runtime/current.h"
#include "runtime/log.h"

/* A file of up to so many elements is one block, so that it is opened and decoded once. */
enum { MOST_BLOCK_ELEMENTS = 1 << 24 };

const char *ts_joined_name(const ts_joined *self, int64_t index) {
    return json_string_value(json_array_get(self->names, index));
}

ts_status ts_joined_open_member(const ts_joined *self, ts_input_file input, int64_t index,
                                ts_reader **reader) {
    ts_context_options *callbacks = &ts_current()->options, kept = *callbacks;
    if (index > 0 || !input.description) {
        callbacks->note = callbacks->warning = NULL;
        callbacks->progress = NULL;
    }
    input.path = ts_joined_name(self, index);
    ts_comm_go_alone(true);
    ts_status status = ts_input_spare(&input, input.path);
    if (!status)
        status = ts_format_for_input(input.path)->open(&input, reader);
    ts_comm_go_alone(false);
    callbacks->note = kept.note;
    callbacks->warning = kept.warning;
    callbacks->progress = kept.progress;
    return status;
}

/* Of a file as a part of the whole. */
static ts_shape with_first_axis(const ts_joined *self, const ts_shape *shape) {
    ts_box box = ts_box_whole(shape);
    box = self->is_stack && box.axes < TS_MAX_AXES ? ts_box_with_axis(&box, 0, (ts_range){0, 1})
                                                   : box;
    return ts_box_shape(&box);
}

static bool is_stacked(const ts_reader *reader) {
    return reader->shape.axes == 0 || strcmp(reader->axes, "yx") == 0 ||
           strcmp(reader->axes, "yxc") == 0 || strcmp(reader->axes, "cyx") == 0;
}

static ts_status refuse_member(const ts_joined *self, int64_t index, const char *cause) {
    return ts_fail(TS_BAD_INPUT, "%s: %s does not go with %s%s: %s", self->input.path,
                   ts_joined_name(self, index), ts_joined_name(self, 0),
                   index > 1 ? " and those between them" : "", cause);
}

static ts_cells last_line_of(const ts_heading *heading, char **line) {
    const char *text = heading->text, *end = text + ts_max((int64_t)strlen(text) - 1, 0);
    const char *start = memrchr(text, '\n', end - text);
    start = start ? start + 1 : text;
    *line = ts_sprintf("%.*s", (int)(end - start), start);
    return ts_cells_of(*line, heading->separator);
}

/* Whether a name stands in one column of the first header, and in another of the second. */
static bool has_moved_a_name(const ts_heading *a, const ts_heading *b) {
    char *lines[2];
    ts_cells first = last_line_of(a, &lines[0]), second = last_line_of(b, &lines[1]);
    json_t *places = json_object();
    ts_cell cell;
    for (int column = 0; ts_cells_next(&first, &cell); column++)
        if (cell.length > 0 && !ts_cell_spelling(cell).is_number) {
            ts_text name = ts_cell_text(cell);
            bool is_repeated = json_object_get(places, name.text);
            json_object_set_new_nocheck(places, name.text,
                                        is_repeated ? json_null() : json_integer(column));
        }
    bool has_moved = false;
    for (int column = 0; ts_cells_next(&second, &cell); column++) {
        const json_t *place = json_object_get(places, ts_cell_text(cell).text);
        has_moved |= json_is_integer(place) && json_integer_value(place) != column;
    }
    json_decref(places);
    free(lines[0]);
    free(lines[1]);
    return has_moved && !a->is_disowned;
}

static ts_status require_like_the_first(const ts_joined *self, int64_t index) {
    const ts_member *first = self->members, *own = first + index;
    ts_shape shape = own->outline.shape;
    shape.size[0] = self->is_stack ? shape.size[0] : first->outline.shape.size[0];
    char *cause = NULL;
    if (!ts_shape_equal(&shape, &first->outline.shape) ||
        is_stacked(&own->outline) != self->is_stack)
        cause = ts_sprintf("it is %s %s, and the first is %s %s; only their first axes may differ",
                           ts_text_shape(&own->outline.shape).text, own->outline.axes,
                           ts_text_shape(&first->outline.shape).text, first->outline.axes);
    else if (!self->input.selector && strcmp(own->dataset.text, first->dataset.text) != 0)
        cause = ts_sprintf("it holds %s, and the first holds %s", own->dataset.text,
                           first->dataset.text);
    ts_status status = cause ? refuse_member(self, index, cause) : TS_OK;
    free(cause);
    return status;
}

/* Adds the file's description to `whole`, unless that is NULL. */
static ts_status survey_member(ts_joined *self, const ts_input_file *given, int64_t index,
                               ts_description *whole) {
    ts_input_file input = *given;
    input.description = index == 0 ? whole : whole ? ts_description_create() : NULL;
    ts_reader *reader = NULL;
    ts_status status = ts_joined_open_member(self, input, index, &reader);
    ts_member *found = &self->members[index];
    if (!status) {
        found->outline = *reader;
        snprintf(found->dataset.text, sizeof found->dataset.text, "%s",
                 reader->dataset ? reader->dataset : "");
        if (index == 0 && reader->heading)
            self->heading =
                memcpy(ts_calloc(1, sizeof(ts_heading)), reader->heading, sizeof(ts_heading));
        else if (self->heading && reader->heading &&
                 has_moved_a_name(self->heading, reader->heading))
            status = refuse_member(self, index, "its header has the columns in another order");
    }
    if (reader)
        reader->close(reader);
    self->is_stack = is_stacked(&self->members->outline);
    if (!status && whole)
        status = require_like_the_first(self, index);
    if (!status && whole && self->is_stack)
        ts_description_add_first_axis(input.description);
    ts_shape shape = with_first_axis(self, &found->outline.shape);
    if (index > 0 && whole && status)
        ts_description_free(input.description);
    else if (index > 0 && whole &&
             ts_description_append(whole, input.description, &shape, ts_joined_name(self, index)))
        status = refuse_member(self, index, ts_last_error());
    return status;
}

static ts_status survey_all(ts_joined *self, const ts_input_file *input) {
    ts_description *whole = input->description;
    ts_status status =
        ts_comm_follow(ts_comm_rank() == 0 ? survey_member(self, input, 0, whole) : TS_OK);
    if (status)
        return status;
    if (ts_comm_any(self->heading)) {
        self->heading = self->heading ? self->heading : ts_calloc(1, sizeof(ts_heading));
        ts_comm_broadcast(self->heading, sizeof(ts_heading));
    }
    /* Rank 0 must see the files that have coordinates or units. Any others may be slow to open. */
    bool is_described =
        ts_comm_any(whole && (whole->coordinate_count > 0 || ts_description_units(whole)));
    int ranks = is_described ? 1 : ts_comm_size();
    ts_range own =
        ts_range_piece((ts_range){0, self->count}, ts_ceil_div(self->count, ranks), ts_comm_rank());
    for (int64_t index = ts_max(own.start, 1); !status && index < ts_range_end(own); index++) {
        status = survey_member(self, input, index, is_described ? whole : NULL);
        ts_progress("opening", (double)(index - own.start) / (double)own.count);
    }
    ts_progress_end();
    status = ts_comm_agree(status);
    if (!status)
        ts_comm_share(self->members, sizeof(ts_member), own);
    return status;
}

/* The narrowest type that holds the values of both, as far as any does. */
static ts_encoding common_encoding(ts_encoding a, ts_encoding b) {
    if (a.kind == b.kind && a.size == b.size && a.swapped == b.swapped)
        return a;
    ts_dtype x = ts_encoding_dtype(a), y = ts_encoding_dtype(b);
    ts_dtype low = x < y ? x : y, high = x < y ? y : x;
    bool is_exact = low == high || low <= TS_U16 || low == TS_F32 || !ts_real_is_single(high);
    return ts_encoding_of(is_exact ? high : high == TS_F32 ? TS_F64 : TS_C128);
}

static ts_status outline_whole(ts_joined *self) {
    ts_reader *whole = &self->reader;
    const ts_reader *first = &self->members->outline;
    self->is_stack = is_stacked(first);
    whole->shape = with_first_axis(self, &first->shape);
    whole->block = ts_shape_elements(&first->shape) > MOST_BLOCK_ELEMENTS ||
                           ts_shape_elements(&first->shape) == 0
                       ? with_first_axis(self, &first->block)
                       : whole->shape;
    whole->chunk = with_first_axis(self, &first->block);
    whole->shape.size[0] = 0;
    whole->encoding = first->encoding;
    whole->has_alpha = first->has_alpha;
    whole->heading = self->heading;
    whole->dataset = *self->members->dataset.text ? self->members->dataset.text : NULL;
    snprintf(whole->axes, sizeof whole->axes, "%.*s%.*s", self->is_stack && *first->axes, "z",
             TS_MAX_AXES - self->is_stack, first->axes);
    ts_status status = TS_OK;
    for (int64_t index = 0; !status && index < self->count; index++) {
        const ts_reader *own = &self->members[index].outline;
        self->members[index].first = whole->shape.size[0];
        whole->shape.size[0] += self->is_stack ? 1 : own->shape.size[0];
        whole->encoding = common_encoding(whole->encoding, own->encoding);
        whole->marks_missing |= own->marks_missing;
        whole->has_rounded |= own->has_rounded;
        status = require_like_the_first(self, index);
        if (!status)
            status = ts_shape_validate(&whole->shape, self->input.path);
    }
    return status;
}

ts_status ts_joined_survey(ts_joined *self, const ts_input_file *input) {
    ts_status status = survey_all(self, input);
    if (!status)
        status = ts_comm_agree(outline_whole(self));
    ts_description *whole = status || !self->is_stack ? NULL : input->description;
    if (whole)
        ts_description_finish_stack(whole);
    if (whole && *self->reader.axes && whole->coordinate_count == 0) /* images, and no maps */
        whole->axes[0].name = ts_sprintf("z");
    return status;
}
