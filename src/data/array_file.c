/* Arrays that a text names: files to read or write, patterns of files, generators, and slices. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/parse.h"
#include "data/array.h"
#include "data/describing.h"
#include "data/generator_spec.h"
#include "data/joined.h"
#include "data/part.h"
#include "io/bodies/snapshot.h"
#include "io/files/file.h"
#include "io/formats.h"
#include "io/output.h"
#include "io/zarr/zarr.h"
#include "runtime/comm.h"

/* Whether the path exists, or else is a pattern that matches some files. */
static bool names_files(const char *path, json_t **matches) {
    int cause = access(path, F_OK) == 0 ? 0 : errno;
    if (ts_comm_any(!cause))
        return true;
    *matches = strpbrk(path, "*?[") ? ts_joined_match(path) : NULL;
    if (json_array_size(*matches) > 0)
        return true;
    json_decref(*matches);
    *matches = NULL;
    errno = cause;
    return false;
}

/* Collective. File names may have colons too, so the path is the longest part before one that
 * names any file. */
static ts_status locate_file(ts_array *array, const char **selector, json_t **matches) {
    array->path = ts_sprintf("%s", array->text);
    while (!names_files(array->path, matches)) {
        char *colon = strrchr(array->path, ':');
        if (!colon)
            return ts_fail(TS_BAD_INPUT,
                           "%s: %s; an operand is FILE, FILE:/dataset or gen:KIND,...", array->text,
                           strpbrk(array->path, "*?") ? "no file matches" : strerror(errno));
        *colon = '\0';
        *selector = array->text + (colon - array->path) + 1;
    }
    return TS_OK;
}

static ts_status require_readable(const ts_array *array) {
    struct stat file;
    if (stat(array->path, &file) != 0)
        return ts_file_unreadable(array->path);
    if (ts_zarr_recognise(array->path))
        return TS_OK;
    if (!S_ISREG(file.st_mode))
        return ts_fail(TS_BAD_INPUT, "%s is not a regular file", array->path);
    if (access(array->path, R_OK) != 0)
        return ts_file_unreadable(array->path);
    if (file.st_size == 0)
        return ts_fail(TS_BAD_INPUT, "%s is empty", array->path);
    return TS_OK;
}

/* NULL if the output can be written, as far as its name tells. The caller frees it. */
static char *refusal_of(const ts_array *output) {
    const ts_format *format;
    if (!output || ts_comm_rank() != 0 ||
        (!ts_format_for_output(output->path, &format) &&
         !ts_output_examine(format, output->path, output->replace)))
        return NULL;
    return ts_sprintf("%s", ts_last_error());
}

static ts_status open_reader(ts_array *array, const ts_input_file *input, json_t *matches) {
    ts_status status = matches ? ts_joined_open(input, matches, &array->reader)
                               : ts_comm_agree(array->format->open(input, &array->reader));
    if (status)
        return status;
    array->shape = array->reader->shape;
    array->dtype = ts_encoding_dtype(array->reader->encoding);
    return ts_input_require_alike(input, array->reader);
}

static ts_status open_file(ts_array *array, const ts_read_options *options,
                           const char *next_slice) {
    const ts_array *output =
        options->result && options->result->kind == TS_ARRAY_OUTPUT ? options->result : NULL;
    ts_input_file input = {.io = ts_current()->options.io,
                           .output = output ? output->path : NULL,
                           .memory = ts_current()->options.memory,
                           .options = *options,
                           .drawn_on = array->drawn_on = json_object()};
    if (ts_comm_rank() == 0)
        input.description = array->description = ts_description_create();
    json_t *matches = NULL;
    ts_status status = TS_OK;
    if (array->format)
        array->path = ts_sprintf("%s", array->text);
    else
        status = locate_file(array, &input.selector, &matches);
    if (!status && !array->format && !matches)
        status = require_readable(array);
    input.path = array->path;
    if (input.selector)
        input.selector = array->selector = ts_sprintf("%s", input.selector);
    if (next_slice && !matches)
        input.part = (ts_wanted_part){ts_part_open, next_slice};
    status = ts_comm_agree(status || matches ? status : ts_input_spare(&input, input.path));
    if (status)
        return status;
    if (options->bodies && !input.selector && !matches &&
        ts_comm_any(ts_snapshot_recognise(input.path)))
        array->format = &ts_snapshot_format;
    if (!array->format && !matches)
        array->format = ts_format_for_input(input.path);
    char *refusal = refusal_of(output);
    input.output_refusal = refusal;
    status = open_reader(array, &input, matches);
    free(refusal);
    return status;
}

static ts_status open_generator(ts_array *array) {
    array->kind = TS_ARRAY_GENERATOR;
    ts_status status = ts_generator_parse(array->text, &array->generator);
    if (!status && ts_generator_makes_sequences(&array->generator))
        return ts_fail(TS_BAD_INPUT,
                       "%s makes sequences, which only align takes; for an array, "
                       "try gen:uniform,shape=RxC",
                       array->text);
    array->shape = array->generator.shape;
    array->dtype = array->generator.dtype;
    return status;
}

static ts_status validate(const char *operand, const ts_read_options *options) {
    if (!operand)
        return ts_fail(TS_BAD_INPUT, "the operand is NULL");
    bool is_wrong = ts_count_validate("--header", options->header, 0, TS_HEADER_NO) ||
                    ts_count_validate("--separator", options->separator, 0, TS_SEPARATOR_SPACE) ||
                    ts_count_validate("--decimal", options->decimal, 0, TS_DECIMAL_COMMA);
    return is_wrong ? TS_BAD_INPUT : TS_OK;
}

static ts_status take_slice(ts_array *array, const char *operand, const char *text) {
    if (array->format == &ts_snapshot_format)
        return ts_fail(TS_BAD_INPUT, "%s: a snapshot is read whole; leave out %s", operand, text);
    ts_slice slice;
    ts_status status = ts_slice_parse(operand, text, &array->shape, &slice);
    if (status)
        return status;
    ts_reader *whole = array->reader ? array->reader : ts_generator_reader(&array->generator);
    array->reader = ts_part_reader(whole, &slice, ts_current()->options.memory);
    array->shape = slice.shape;
    ts_description_slice(array->description, &slice);

    char *slices = ts_sprintf("%s%s", array->slices ? array->slices : "", text);
    free(array->slices);
    free(array->text);
    array->slices = slices;
    array->text = ts_sprintf("%s", operand);
    return TS_OK;
}

/* The bracket that goes with one at the operand's end, or NULL. */
static const char *last_slice(const char *operand) {
    int depth = 0;
    for (int64_t at = (int64_t)strlen(operand) - 1; at > 0; at--) {
        depth += (operand[at] == ']') - (operand[at] == '[');
        if (depth <= 0)
            return depth == 0 && operand[at] == '[' ? operand + at : NULL;
    }
    return NULL;
}

/* The names of files and datasets may end in brackets too, and then come first. `slices` have been
 * cut off the operand, of which `next_slice` is the first. */
static ts_status open_operand(ts_context *context, const char *operand,
                              const ts_read_options *options, const ts_format *format,
                              const char *next_slice, int slices, ts_array **opened) {
    enum { MOST_SLICES = 8 };
    ts_array *array = *opened = ts_calloc(1, sizeof *array);
    *array = (ts_array){context, TS_ARRAY_FILE, .text = ts_sprintf("%s", operand), .format = format,
                        .reading = *options};
    ts_status status;
    if (!format && ts_generator_is_named(operand)) {
        status = open_generator(array);
    } else {
        ts_format_enter();
        status = open_file(array, options, next_slice);
        ts_format_leave();
    }
    const char *bracket = last_slice(operand);
    if (!status || format || slices == MOST_SLICES || !bracket)
        return status;
    ts_array_release(array);
    char *whole = ts_sprintf("%.*s", (int)(bracket - operand), operand);
    status = open_operand(context, whole, options, NULL, bracket, slices + 1, opened);
    free(whole);
    return status ? status : take_slice(*opened, operand, bracket);
}

ts_status ts_array_open_as(ts_context *context, const char *operand, const ts_read_options *options,
                           const ts_format *format, ts_array **opened) {
    const ts_read_options defaults = {0};
    options = options ? options : &defaults;
    *opened = NULL;
    ts_status status = ts_comm_agree(validate(operand, options));
    return status ? status : open_operand(context, operand, options, format, NULL, 0, opened);
}

ts_status ts_array_open(ts_context *context, const char *operand, const ts_read_options *options,
                        ts_array **array) {
    ts_context_enter(context);
    ts_status status = ts_array_open_as(context, operand, options, NULL, array);
    if (status) {
        ts_array_release(*array);
        *array = NULL;
    }
    ts_context_leave(context);
    return status;
}

ts_status ts_array_create_file(ts_context *context, const char *path, bool replace,
                               ts_array **array) {
    *array = NULL;
    if (!path)
        return ts_fail(TS_BAD_INPUT, "the path is NULL");
    *array = ts_calloc(1, sizeof **array);
    **array =
        (ts_array){context, TS_ARRAY_OUTPUT, .path = ts_output_name(path), .replace = replace};
    return TS_OK;
}
