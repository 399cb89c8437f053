#include "io/zarr/node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/files/file.h"

enum { LONGEST_DOCUMENT = 256 << 20 };

/* A link that leads nowhere counts, so that reading it fails. */
static bool has_file(const char *folder, const char *name) {
    char *path = ts_sprintf("%s/%s", folder, name);
    bool exists = lstat(path, &(struct stat){0}) == 0;
    free(path);
    return exists;
}

const char *ts_zarr_node_file(const char *folder) {
    static const char *const names[] = {"zarr.json", ".zarray", ".zgroup"};
    for (int n = 0; n < TS_LENGTH(names); n++)
        if (has_file(folder, names[n]))
            return names[n];
    return NULL;
}

const char *ts_zarr_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* Of a string, a word or number, or any other character. */
static size_t token_length(const char *text) {
    size_t length = strcspn(text, "\"{}[],: \t\r\n");
    if (*text != '"')
        return length ? length : 1;
    for (length = 1; text[length] && text[length] != '"';)
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length + (text[length] != '\0');
}

static void put_token(const char *token, size_t length, FILE *to) {
    static const char *const words[][2] = {
        {"NaN", "\"nan\""}, {"Infinity", "\"inf\""}, {"-Infinity", "\"-inf\""}};
    for (int w = 0; w < TS_LENGTH(words); w++) {
        if (strlen(words[w][0]) == length && strncmp(token, words[w][0], length) == 0) {
            fputs(words[w][1], to);
            return;
        }
    }
    char *end = NULL;
    errno = 0;
    if (length >= strlen("9223372036854775808"))
        (void)strtoll(token, &end, 10);
    const char *quote = end == token + length && errno == ERANGE ? "\"" : "";
    fprintf(to, "%s%.*s%s", quote, (int)length, token, quote);
}

static json_t *parse(const char *text, json_error_t *error) {
    char *strict = NULL;
    size_t bytes;
    FILE *to = open_memstream(&strict, &bytes);
    for (size_t length; to && *text; text += length)
        put_token(text, length = token_length(text), to);
    if (!to || fclose(to) != 0)
        ts_abort(TS_FAILED, "out of host memory");
    json_t *json = json_loadb(strict, bytes, JSON_ALLOW_NUL, error);
    free(strict);
    return json;
}

static ts_status read_object(const char *path, json_t **object) {
    struct stat about;
    if (stat(path, &about) == 0 && (!S_ISREG(about.st_mode) || about.st_size > LONGEST_DOCUMENT))
        return ts_fail(TS_BAD_INPUT, "%s is not a regular file of at most %s", path,
                       ts_text_bytes(LONGEST_DOCUMENT).text);
    FILE *file;
    int64_t bytes;
    ts_status status = ts_file_open(path, &file, &bytes);
    if (status)
        return status;
    char *text = ts_calloc(bytes + 1, 1);
    json_error_t error;
    if (fread(text, 1, bytes, file) != (size_t)bytes)
        status = ferror(file) ? ts_file_unreadable(path) : ts_file_changed(path);
    *object = status ? NULL : parse(text, &error);
    if (!status && !json_is_object(*object))
        status = ts_fail(TS_BAD_INPUT, "%s is damaged: %s", path,
                         *object ? "it is not a JSON object" : error.text);
    free(text);
    fclose(file);
    return status;
}

static ts_status load_object(const char *folder, const char *name, json_t **object) {
    char *path = ts_sprintf("%s/%s", folder, name);
    ts_status status = read_object(path, object);
    free(path);
    return status;
}

ts_status ts_zarr_node_load(const char *folder, ts_zarr_node *node) {
    const char *name = ts_zarr_node_file(folder);
    *node = (ts_zarr_node){ts_sprintf("%s", folder), .version = name && *name == '.' ? 2 : 3};
    if (access(folder, X_OK) != 0)
        return ts_file_unreadable(folder);
    if (!name)
        return ts_fail(TS_BAD_INPUT,
                       "%s is not a Zarr store: it has no zarr.json, .zarray or .zgroup", folder);
    ts_status status = load_object(folder, name, &node->document);
    if (status)
        return status;
    if (json_integer_value(json_object_get(node->document, "zarr_format")) != node->version)
        return ts_fail(TS_BAD_INPUT, "%s/%s: its zarr_format is not %d", folder, name,
                       node->version);
    if (node->version == 2) {
        node->is_array = strcmp(name, ".zarray") == 0;
        if (has_file(folder, ".zattrs"))
            return load_object(folder, ".zattrs", &node->attributes);
    } else {
        const char *type = ts_zarr_text(node->document, "node_type");
        node->is_array = strcmp(type, "array") == 0;
        if (!node->is_array && strcmp(type, "group") != 0)
            return ts_fail(TS_BAD_INPUT, "%s/%s: its node_type is neither array nor group", folder,
                           name);
    }
    json_t *attributes = json_object_get(node->document, "attributes");
    node->attributes = json_is_object(attributes) ? json_incref(attributes) : json_object();
    return TS_OK;
}

void ts_zarr_node_free(ts_zarr_node *node) {
    free(node->folder);
    json_decref(node->document);
    json_decref(node->attributes);
    *node = (ts_zarr_node){0};
}

ts_status ts_zarr_node_save(const char *folder, const json_t *document, const char *name) {
    char *path = ts_sprintf("%s/zarr.json", folder);
    FILE *file = fopen(path, "we");
    free(path);
    if (!file)
        return ts_file_unwritable(name);
    bool is_saved = json_dumpf(document, file, JSON_INDENT(2)) == 0 && fflush(file) == 0 &&
                    fsync(fileno(file)) == 0;
    return ts_file_finish(file, name, is_saved ? TS_OK : ts_file_unwritable(name));
}
