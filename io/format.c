#include "io/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/files/file.h"
#include "io/files/path.h"
#include "runtime/comm.h"

static bool has_identity(const json_t *set, const char *path) {
    ts_text identity = ts_file_identity(path);
    return *identity.text && json_object_get(set, identity.text);
}

/* Whether a file, which need not exist, lies at any depth in a folder of the set. */
static bool lies_in(const json_t *set, const char *path) {
    char *folder = ts_path_folder(path), *full = realpath(path, NULL);
    full = full ? full : realpath(folder, NULL);
    bool found = false;
    for (char *slash; full && !found && (slash = strrchr(full, '/')); *slash = '\0')
        found = has_identity(set, full);
    free(full);
    free(folder);
    return found;
}

ts_status ts_input_spare(const ts_input_file *input, const char *path) {
    if (input->drawn_on)
        json_object_set_new(input->drawn_on, ts_file_identity(path).text, json_null());
    if (input->output && ts_same_file(path, input->output))
        return ts_fail(TS_BAD_INPUT,
                       "%s is an input, which is never replaced; give -o another name",
                       input->output);
    struct stat about;
    if (!input->output || stat(path, &about) != 0 || !S_ISDIR(about.st_mode))
        return TS_OK;
    json_t *folder = json_pack("{s:n}", ts_file_identity(path).text);
    bool is_inside = lies_in(folder, input->output);
    json_decref(folder);
    return is_inside ? ts_fail(TS_BAD_INPUT,
                               "%s would lie inside the input %s, which is never changed; give -o "
                               "another name",
                               input->output, path)
                     : TS_OK;
}

bool ts_inputs_include(const json_t *drawn_on, const char *path) {
    return lies_in(drawn_on, path);
}

ts_status ts_input_require_alike(const ts_input_file *input, const ts_reader *reader) {
    ts_reader first = *reader;
    ts_comm_broadcast(&first, sizeof first);
    bool is_alike = ts_shape_equal(&first.shape, &reader->shape) &&
                    ts_shape_equal(&first.block, &reader->block) &&
                    ts_encoding_dtype(first.encoding) == ts_encoding_dtype(reader->encoding) &&
                    first.marks_missing == reader->marks_missing;
    return ts_comm_agree(
        is_alike ? TS_OK
                 : ts_fail(TS_BAD_INPUT, "%s is not the file that rank 0 sees", input->path));
}

ts_status ts_input_examine_output(const ts_input_file *input) {
    return input->output_refusal ? ts_fail(TS_BAD_INPUT, "%s", input->output_refusal) : TS_OK;
}

ts_status ts_input_require_whole(const ts_input_file *input) {
    if (input->selector)
        return ts_fail(TS_BAD_INPUT, "%s holds one array; leave out ':%s'", input->path,
                       input->selector);
    return TS_OK;
}
