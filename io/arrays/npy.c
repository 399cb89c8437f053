/* A file is the magic string, two bytes of version, the header's length (little-endian: 2 bytes in
 * version 1, else 4), the header and the elements. The header is a Python dictionary such as
 *
 *     {'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), } */
#include "io/arrays/npy.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/parse.h"
#include "core/text.h"
#include "io/arrays/column_major.h"
#include "io/files/file.h"
#include "io/files/raw.h"
#include "io/files/signature.h"

static const char MAGIC[] = "\223NUMPY";
static const char KIND_LETTERS[] = "uifc"; /* by ts_number_kind */
static const char HOST_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
enum { MAGIC_BYTES = sizeof MAGIC - 1, LENGTH_AT = MAGIC_BYTES + 2, LONGEST_HEADER = 1 << 20 };

typedef struct {
    const char *name;
    const char *next; /* the header's text that is not parsed yet */
    ts_npy_header *found;
} header;

static ts_status damaged(const header *self) {
    return ts_fail(TS_BAD_INPUT, "%s: its header is damaged; write it again with numpy.save",
                   self->name);
}

/* Passes white space, and then `token` if that comes next. */
static bool take(header *self, const char *token) {
    self->next += strspn(self->next, " \t\r\n");
    bool found = strncmp(self->next, token, strlen(token)) == 0;
    self->next += found ? strlen(token) : 0;
    return found;
}

static bool take_string(header *self, ts_text *string) {
    if (!take(self, "'") && !take(self, "\""))
        return false;
    const char *end = strchr(self->next, self->next[-1]);
    if (!end)
        return false;
    snprintf(string->text, sizeof string->text, "%.*s", (int)(end - self->next), self->next);
    self->next = end + 1;
    return true;
}

static ts_status refuse_type(const header *self, const char *type, char kind) {
    const char *cause = "is not read; save array.astype('f8') instead";
    if (kind == 'c')
        cause = "is not read; save array.astype('c16') instead";
    else if (kind == 'O')
        cause = "holds pickled Python objects; save an array of numbers";
    else if (kind == 'S' || kind == 'U')
        cause = "holds strings; save an array of numbers";
    return ts_fail(TS_BAD_INPUT, "%s: its type '%s' %s", self->name, type, cause);
}

static ts_status parse_type(header *self) {
    if (take(self, "["))
        return ts_fail(TS_BAD_INPUT,
                       "%s: it is a structured array; save one field of it, as in array['x']",
                       self->name);
    ts_text type;
    if (!take_string(self, &type) || !*type.text)
        return damaged(self);
    char order = *type.text;
    const char *code = type.text + (strchr("<>|=", order) != NULL);
    if (ts_choice_position(code, "b1|i1|i2|i4|i8|u1|u2|u4|u8|f2|f4|f8|c8|c16") < 0)
        return refuse_type(self, type.text, *code);
    const char *letter = strchr(KIND_LETTERS, *code);
    self->found->encoding.kind = letter ? (ts_number_kind)(letter - KIND_LETTERS) : TS_UNSIGNED;
    self->found->encoding.size = (int)strtol(code + 1, NULL, 10);
    self->found->encoding.swapped =
        self->found->encoding.size > 1 && (order == '<' || order == '>') && order != HOST_ORDER;
    return TS_OK;
}

static ts_status parse_order(header *self) {
    self->found->fortran_order = take(self, "True");
    return self->found->fortran_order || take(self, "False") ? TS_OK : damaged(self);
}

static ts_status parse_shape(header *self) {
    self->found->shape = (ts_shape){0};
    if (!take(self, "("))
        return damaged(self);
    for (bool more = true; !take(self, ")"); more = take(self, ",")) {
        if (!more || !isdigit((unsigned char)*self->next))
            return damaged(self);
        if (self->found->shape.axes == TS_MAX_AXES)
            return ts_fail(TS_BAD_INPUT, "%s: an array has at most %d axes; reshape it", self->name,
                           TS_MAX_AXES);
        char *end;
        self->found->shape.size[self->found->shape.axes++] = strtoll(self->next, &end, 10);
        self->next = end + (*end == 'L'); /* Python 2 marks long integers so */
    }
    return ts_shape_validate(&self->found->shape, self->name);
}

static ts_status parse_dictionary(header *self) {
    static const struct {
        const char *key;
        ts_status (*parse)(header *self);
    } entries[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    unsigned missing = (1U << TS_LENGTH(entries)) - 1;
    if (!take(self, "{"))
        return damaged(self);
    for (bool more = true; !take(self, "}"); more = take(self, ",")) {
        ts_text key;
        if (!more || !take_string(self, &key) || !take(self, ":"))
            return damaged(self);
        int e = 0;
        while (e < TS_LENGTH(entries) && strcmp(key.text, entries[e].key) != 0)
            e++;
        ts_status status = e < TS_LENGTH(entries) ? entries[e].parse(self) : damaged(self);
        if (status)
            return status;
        missing &= ~(1U << e);
    }
    return missing ? damaged(self) : TS_OK;
}

static ts_status truncated_header(const header *self) {
    return ts_fail(TS_BAD_INPUT, "%s is truncated in its header; copy or write it again",
                   self->name);
}

static ts_status read_header(header *self, bool (*read)(void *, void *, int64_t), void *file) {
    unsigned char start[LENGTH_AT + 4];
    if (!read(file, start, LENGTH_AT) || memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return ts_signature_refuse(self->name, "a .npy file", "write it with numpy.save");
    int version = start[MAGIC_BYTES], text_at = LENGTH_AT + (version == 1 ? 2 : 4);
    if (version < 1 || version > 3)
        return ts_fail(TS_BAD_INPUT,
                       "%s: it has version %d of the format; save it as version 1 to 3", self->name,
                       version);
    if (!read(file, start + LENGTH_AT, text_at - LENGTH_AT))
        return truncated_header(self);
    int64_t length = 0;
    for (int at = text_at - 1; at >= LENGTH_AT; at--)
        length = length << 8 | start[at];
    if (length > LONGEST_HEADER)
        return ts_fail(TS_BAD_INPUT,
                       "%s: its header claims %s, and the limit is %s; write it again", self->name,
                       ts_text_bytes(length).text, ts_text_bytes(LONGEST_HEADER).text);
    self->found->bytes = text_at + length;
    char *text = ts_calloc(length + 1, 1);
    self->next = text;
    ts_status status = read(file, text, length) ? parse_dictionary(self) : truncated_header(self);
    self->next = NULL;
    free(text);
    return status;
}

static ts_status require_elements(const header *self, int64_t size) {
    int64_t needed = ts_shape_elements(&self->found->shape) * self->found->encoding.size;
    int64_t held = size - self->found->bytes;
    if (held < needed)
        return ts_fail(TS_BAD_INPUT,
                       "%s is truncated: the shape %s takes %" PRId64
                       " bytes, and it holds %" PRId64 "; copy or write it again",
                       self->name, ts_text_shape(&self->found->shape).text, needed, held);
    return TS_OK;
}

ts_status ts_npy_read_header(const char *name, int64_t size,
                             bool (*read)(void *file, void *to, int64_t bytes), void *file,
                             ts_npy_header *found) {
    *found = (ts_npy_header){0};
    header self = {.name = name, .found = found};
    ts_status status = read_header(&self, read, file);
    return status ? status : require_elements(&self, size);
}

/* Reads from the array's offset, and moves that on. */
static bool read_next(void *file, void *to, int64_t bytes) {
    ts_raw_array *array = file;
    array->offset += bytes;
    return ts_raw_move(array->descriptor, to, bytes, array->offset - bytes, false) == 0;
}

static ts_status open_npy(const ts_input_file *input, ts_reader **reader) {
    ts_status status = ts_input_require_whole(input);
    if (status)
        return status;
    int descriptor = open(input->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return ts_file_unreadable(input->path);
    ts_npy_header found;
    status = ts_npy_read_header(input->path, lseek(descriptor, 0, SEEK_END), read_next,
                                &(ts_raw_array){.descriptor = descriptor}, &found);
    if (status) {
        close(descriptor);
        return status;
    }
    ts_raw_array array = {input->path, descriptor, found.bytes, found.encoding.size,
                          found.fortran_order ? ts_column_major_reverse(&found.shape)
                                              : found.shape};
    *reader = ts_raw_reader(&array, found.encoding);
    if (found.fortran_order)
        *reader = ts_column_major_reader(*reader);
    return TS_OK;
}

/* The caller frees it. */
static char *dictionary_of(const ts_output_file *output) {
    ts_text sizes = {""};
    size_t used = 0;
    for (int axis = 0; axis < output->shape.axes; axis++)
        used += snprintf(sizes.text + used, sizeof sizes.text - used, "%s%" PRId64,
                         axis ? ", " : "", output->shape.size[axis]);
    ts_encoding encoding = ts_encoding_of(output->dtype);
    return ts_sprintf("{'descr': '%c%c%d', 'fortran_order': False, 'shape': (%s%s), }",
                      encoding.size == 1 ? '|' : HOST_ORDER, KIND_LETTERS[encoding.kind],
                      encoding.size, sizes.text, output->shape.axes == 1 ? "," : "");
}

static ts_status lay_out(const ts_output_file *output, int64_t *offset) {
    FILE *file = fopen(output->path, "r+e");
    if (!file)
        return ts_file_unwritable(output->name);
    /* The format asks for a multiple of 64, which keeps a small file small. */
    bool is_large = ts_shape_elements(&output->shape) >= 1 << 20;
    int alignment = is_large ? TS_PAGE_BYTES : 64, text_at = LENGTH_AT + 2;
    char *dictionary = dictionary_of(output);
    *offset = ts_round_up(text_at + (int64_t)strlen(dictionary) + 1, alignment);
    int length = (int)*offset - text_at;
    fprintf(file, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, length & 255, length >> 8, length - 1,
            dictionary);
    free(dictionary);
    return ts_file_finish(file, output->name, TS_OK);
}

const ts_format ts_npy_format = {
    .extensions = "npy", .holds_complex = true, .open = open_npy, .lay_out = lay_out};
