/* Arrays that a text names: files to read or write, and generators. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/parse.h"
#include "data/array.h"
#include "data/generator_spec.h"
#include "io/bodies/snapshot.h"
#include "io/files/file.h"
#include "io/formats.h"
#include "io/output.h"
#include "io/zarr/zarr.h"
#include "runtime/comm.h"

/* File names may have colons too, so the file is the longest part before one that exists. */
static ts_status locate_file(ts_array *array, const char **selector) {
    struct stat file;
    array->path = ts_sprintf("%s", array->text);
    while (stat(array->path, &file) != 0) {
        char *colon = strrchr(array->path, ':');
        if (!colon)
            return ts_fail(TS_BAD_INPUT,
                           "%s: %s; an operand is FILE, FILE:/dataset or gen:KIND,...", array->text,
                           strerror(errno));
        *colon = '\0';
        *selector = array->text + (colon - array->path) + 1;
    }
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

static ts_status open_reader(ts_array *array, const ts_input_file *input) {
    ts_status status = ts_comm_agree(array->format->open(input, &array->reader));
    if (status)
        return status;
    array->shape = array->reader->shape;
    array->dtype = ts_encoding_dtype(array->reader->encoding);
    return ts_input_require_alike(input, array->reader);
}

static ts_status open_file(ts_array *array, const ts_read_options *options) {
    const ts_array *output =
        options->result && options->result->kind == TS_ARRAY_OUTPUT ? options->result : NULL;
    ts_input_file input = {.io = ts_current()->options.io,
                           .output = output ? output->path : NULL,
                           .memory = ts_current()->options.memory,
                           .options = *options,
                           .drawn_on = array->drawn_on = json_object()};
    if (ts_comm_rank() == 0)
        input.description = array->description = ts_description_create();
    ts_status status = TS_OK;
    if (array->format)
        array->path = ts_sprintf("%s", array->text);
    else
        status = locate_file(array, &input.selector);
    input.path = array->path;
    array->selector = input.selector;
    status = ts_comm_agree(status ? status : ts_input_spare(&input, input.path));
    if (status)
        return status;
    if (options->bodies && !input.selector && ts_comm_any(ts_snapshot_recognise(input.path)))
        array->format = &ts_snapshot_format;
    if (!array->format)
        array->format = ts_format_for_input(input.path);
    char *refusal = refusal_of(output);
    input.output_refusal = refusal;
    status = open_reader(array, &input);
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

ts_status ts_array_open_as(ts_context *context, const char *operand, const ts_read_options *options,
                           const ts_format *format, ts_array **opened) {
    const ts_read_options defaults = {0};
    options = options ? options : &defaults;
    ts_array *array = *opened = ts_calloc(1, sizeof *array);
    *array = (ts_array){context, TS_ARRAY_FILE, .format = format, .reading = *options};
    ts_status status = ts_comm_agree(validate(operand, options));
    if (status)
        return status;
    array->text = ts_sprintf("%s", operand);
    if (!format && ts_generator_is_named(operand))
        return open_generator(array);
    ts_format_enter();
    status = open_file(array, options);
    ts_format_leave();
    return status;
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
