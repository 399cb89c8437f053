/* The library reads the header, and the values are read where they lie, on all threads. A variable
 * is one row-major array, unless it has the unlimited dimension: a record of the file then holds
 * one index of each such variable. */
#include "io/arrays/netcdf3.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/parse.h"
#include "io/arrays/member.h"
#include "io/arrays/netcdf3_library.h"
#include "io/arrays/netcdf3_starts.h"
#include "io/cf/axes.h"
#include "io/cf/group.h"
#include "io/files/raw.h"
#include "io/files/signature.h"
#include "runtime/comm.h"

typedef struct {
    ts_cf_group group;
    const char *path;
    FILE *stream;
    int64_t size, records, record_bytes;
    int64_t *starts; /* of each variable */
} classic_file;

typedef struct {
    ts_reader reader;
    ts_raw_array array;
    int64_t record_bytes; /* 0 if it has no records */
} variable_reader;

bool ts_netcdf3_recognise(const char *path) {
    return ts_signature_has(path, TS_NETCDF3_FILE);
}

/* Where the box is one run of each record, the records are the rows of a matrix of bytes. */
static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    const variable_reader *self = (variable_reader *)reader;
    if (!self->record_bytes || ts_box_elements(box) == 0)
        return ts_raw_read(&self->array, box, to);
    ts_raw_array record = self->array;
    record.shape.size[0] = 1;
    ts_box part = *box, whole = ts_box_whole(&record.shape);
    part.range[0] = whole.range[0];
    ts_runs runs = ts_box_runs(&part, &whole);
    int64_t size = record.element_size, bytes = ts_box_elements(&part) * size;
    if (runs.count == 1) {
        ts_box rows =
            ts_box_matrix(box->range[0], (ts_range){ts_runs_offset(&runs, 0) * size, bytes});
        record.element_size = 1;
        record.shape = (ts_shape){2, {self->array.shape.size[0], self->record_bytes}};
        return ts_raw_read(&record, &rows, to);
    }
    ts_status status = TS_OK;
    for (int64_t r = 0; !status && r < box->range[0].count; r++) {
        record.offset = self->array.offset + (box->range[0].start + r) * self->record_bytes;
        status = ts_raw_read(&record, &part, (char *)to + r * bytes);
    }
    return status;
}

static void close_reader(ts_reader *reader) {
    close(((variable_reader *)reader)->array.descriptor);
    free(reader);
}

/* It borrows the file's descriptor. */
static variable_reader reader_of(const classic_file *file, const ts_cf_variable *variable) {
    const ts_netcdf3_storage *storage = variable->handle;
    return (variable_reader){{.shape = variable->shape,
                              .block = ts_shape_ones(variable->shape.axes),
                              .encoding = variable->encoding,
                              .read = read_box,
                              .close = close_reader},
                             {file->path, fileno(file->stream),
                              file->starts[variable - file->group.variables],
                              variable->encoding.size * storage->width, variable->shape},
                             storage->has_records ? file->record_bytes : 0};
}

static bool read_numbers(ts_cf_group *group, const ts_cf_variable *variable, void *to) {
    const ts_netcdf3_storage *storage = variable->handle;
    variable_reader whole = reader_of((classic_file *)group, variable);
    ts_box box = ts_box_whole(&variable->shape);
    return !storage->has_many_axes && read_box(&whole.reader, &box, to) == TS_OK;
}

static json_t *read_labels(ts_cf_group *group, const ts_cf_variable *variable) {
    int64_t count = ts_shape_elements(&variable->shape);
    int64_t width = ((const ts_netcdf3_storage *)variable->handle)->width;
    char *text = ts_calloc(count, width);
    json_t *labels = read_numbers(group, variable, text) ? ts_cf_labels(text, count, width) : NULL;
    free(text);
    return labels;
}

/* Each variable's part of a record is padded to 4 bytes, unless it is the only one. */
static void size_records(classic_file *self) {
    int64_t padded = 0, last = 0, count = 0;
    for (int v = 0; v < self->group.count; v++) {
        const ts_netcdf3_storage *storage = self->group.variables[v].handle;
        if (!storage->has_records)
            continue;
        last = storage->bytes;
        padded = ts_min(padded + ts_round_up(last, 4), INT64_MAX / 2);
        count++;
    }
    self->record_bytes = count == 1 ? last : padded;
}

static ts_status require_whole(const classic_file *self) {
    long double needed = 0;
    for (int v = 0; v < self->group.count; v++) {
        const ts_cf_variable *variable = &self->group.variables[v];
        const ts_netcdf3_storage *storage = variable->handle;
        int64_t records = storage->has_records ? self->records : 1;
        long double end = (long double)(records - 1) * self->record_bytes + self->starts[v] +
                          (long double)storage->bytes;
        needed = records > 0 && end > needed ? end : needed;
        if (ts_shape_validate(&variable->shape, self->path))
            return TS_BAD_INPUT;
    }
    if (needed > self->size)
        return ts_fail(TS_BAD_INPUT,
                       "%s is truncated: its variables take %.0Lf bytes, and it has %" PRId64
                       "; copy or write it again",
                       self->path, needed, self->size);
    return TS_OK;
}

static ts_status read_header(classic_file *self) {
    int count = 0;
    ts_status status = ts_signature_open(self->path, TS_NETCDF3_FILE, &self->stream, &self->size);
    if (!status)
        status =
            ts_netcdf3_find_starts(self->path, self->stream, self->size, &self->starts, &count);
    if (!status)
        status = ts_netcdf3_list(self->path, fileno(self->stream), &self->group, &self->records);
    if (status)
        return status;
    if (count != self->group.count)
        return ts_file_changed(self->path);
    size_records(self);
    return require_whole(self);
}

static ts_status refuse_choice(const ts_cf_group *group, const ts_input_file *input) {
    json_t *names = json_array();
    for (int is_data = 1; is_data >= 0; is_data--)
        for (int v = 0; v < group->count; v++) {
            const ts_cf_variable *one = &group->variables[v];
            if (one->is_text || ts_cf_is_data(group, one) != is_data)
                continue;
            char *text = ts_sprintf("%s%s", one->name, is_data ? "" : " (a coordinate)");
            json_array_append_new(names, ts_json_text(text));
            free(text);
        }
    ts_member_refuse_choice(input, names);
    json_decref(names);
    return TS_BAD_INPUT;
}

/* As in NetCDF-4: the one that is named, or else "data", or else the only data variable. */
static ts_status choose(const ts_cf_group *group, const ts_input_file *input,
                        const ts_cf_variable **chosen) {
    const char *wanted = ts_member_wanted(input);
    *chosen = wanted && strchr(wanted, '/') ? NULL : ts_cf_find(group, wanted ? wanted : "data");
    if (!wanted && (!*chosen || (*chosen)->is_text))
        *chosen = ts_cf_only_data(group);
    if (!*chosen)
        return refuse_choice(group, input);
    if ((*chosen)->is_text)
        return ts_fail(TS_BAD_INPUT, "%s: %s holds text, not numbers", input->path,
                       (*chosen)->name);
    if (((const ts_netcdf3_storage *)(*chosen)->handle)->has_many_axes)
        return ts_fail(TS_BAD_INPUT, "%s: %s has too many axes; an array has at most %d",
                       input->path, (*chosen)->name, TS_MAX_AXES);
    return TS_OK;
}

/* Gives the reader of the stored numbers, and their packing. */
static ts_status open_stored(classic_file *file, const ts_input_file *input, ts_reader **reader,
                             ts_packing *packing) {
    const ts_cf_variable *variable;
    ts_status status = choose(&file->group, input, &variable);
    if (status)
        return status;
    variable_reader found = reader_of(file, variable);
    char *name = ts_sprintf("%s:/%s", input->path, variable->name);
    if (!input->options.as_stored)
        status = ts_cf_read_packing(variable, name, true, &found.reader.encoding, packing);
    if (!status && (found.array.descriptor = fcntl(found.array.descriptor, F_DUPFD_CLOEXEC, 0)) < 0)
        status = ts_file_unreadable(input->path);
    if (!status) {
        ts_cf_letters(variable->dimensions, variable->shape.axes, found.reader.axes);
        ts_cf_describe(&file->group, variable, input);
        ts_reader *own = memcpy(ts_calloc(1, sizeof found), &found, sizeof found);
        *reader = ts_member_named(own, name + strlen(input->path) + 1);
    }
    free(name);
    return status;
}

static void close_file(classic_file *self) {
    for (int v = 0; v < self->group.count; v++)
        free(self->group.variables[v].handle);
    ts_cf_group_free(&self->group);
    if (self->stream)
        fclose(self->stream);
    free(self->starts);
}

ts_status ts_netcdf3_open(const ts_input_file *input, ts_reader **reader) {
    classic_file file = {{.read_numbers = read_numbers, .read_labels = read_labels},
                         .path = input->path};
    ts_reader *opened = NULL;
    ts_packing packing = ts_packing_none();
    ts_status status = read_header(&file);
    if (!status)
        status = open_stored(&file, input, &opened, &packing);
    close_file(&file);
    return ts_unpack(input, ts_comm_agree(status), opened, &packing, reader);
}
