/* Rank 0 reads one variable through matio, and puts it in a spool. The rules for choosing it are
 * those of v7.3 files. */
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "io/arrays/loading.h"
#include "io/arrays/mat5.h"
#include "io/arrays/member.h"

#ifndef TS_MATIO_SONAME
#define TS_MATIO_SONAME NULL
#define IS_ABSENT
#endif

static const ts_loadable MATIO = {TS_MATIO_SONAME, "a MATLAB file of version 5 to 7", "matio",
                                  "libmatio-dev with apt, or libmatio with conda"};

#ifdef IS_ABSENT

ts_status ts_mat5_open(const ts_input_file *input, ts_reader **reader) {
    (void)reader;
    return ts_load_library(&MATIO, NULL, 0, input->path);
}

#else

#include <matio.h>

#define FUNCTIONS(each)                                                                            \
    each(Mat_LogInitFunc) each(Mat_Open) each(Mat_Close) each(Mat_VarReadNextInfo)                 \
        each(Mat_VarReadDataAll) each(Mat_VarFree) each(Mat_VarGetNumberOfFields)                  \
            each(Mat_VarGetStructFieldByIndex) each(Mat_VarGetStructFieldnames)

static struct {
    FUNCTIONS(TS_FUNCTION_MEMBER)
} library;

enum { PIECE_ELEMENTS = 1 << 12 };

/* A variable, or a field of a struct. */
typedef struct {
    char *path; /* without a leading slash */
    matvar_t *value;
    int64_t variable; /* its number in the file */
} entry;

typedef struct {
    const char *path;
    mat_t *file;
    int64_t variable_count, entry_count;
    matvar_t **variables;
    entry *entries;
    const entry *chosen;
} workspace;

/* The library reports some failures only to its log. */
static bool has_complained;

static void note_complaint(int level, const char *message) {
    (void)message;
    has_complained |= level <= MATIO_LOG_LEVEL_CRITICAL;
}

static ts_status damaged(const workspace *self) {
    return ts_fail(TS_BAD_INPUT, "%s is damaged; copy or save it again", self->path);
}

static bool is_one_struct(const matvar_t *value) {
    bool is_one = value->class_type == MAT_C_STRUCT && value->data;
    for (int axis = 0; is_one && axis < value->rank; axis++)
        is_one = value->dims[axis] == 1;
    return is_one;
}

/* Takes over the path. */
static void add_entries(workspace *self, char *path, matvar_t *value, int64_t variable) {
    if (self->entry_count == 0 || self->entry_count == ts_floor_power_of_two(self->entry_count))
        self->entries = ts_realloc(self->entries, 2 * self->entry_count + 1, sizeof(entry));
    self->entries[self->entry_count++] = (entry){path, value, variable};
    char *const *names = is_one_struct(value) ? library.Mat_VarGetStructFieldnames(value) : NULL;
    for (unsigned f = 0; names && f < library.Mat_VarGetNumberOfFields(value); f++) {
        matvar_t *field = library.Mat_VarGetStructFieldByIndex(value, f, 0);
        if (field && names[f])
            add_entries(self, ts_sprintf("%s/%s", path, names[f]), field, variable);
    }
}

/* A last variable of bytes without a name holds the contents of objects. For those, such as strings
 * and tables, the library may give no name either. */
static ts_status list_entries(workspace *self, int64_t count) {
    self->variables = ts_calloc(count, sizeof(matvar_t *));
    for (int64_t v = 0; v < count; v++) {
        matvar_t *value = library.Mat_VarReadNextInfo(self->file);
        if (!value)
            return damaged(self);
        self->variables[self->variable_count++] = value;
        if (value->name && *value->name)
            add_entries(self, ts_sprintf("%s", value->name), value, v);
        else if (value->class_type != MAT_C_UINT8 || v < count - 1)
            add_entries(self, ts_sprintf("(unnamed)"), value, v);
    }
    return TS_OK;
}

/* Those that cannot be read count too, so that another is never silently taken in their place. */
static bool may_hold_numbers(const matvar_t *value) {
    return value->class_type != MAT_C_CHAR && value->class_type != MAT_C_FUNCTION &&
           !is_one_struct(value);
}

static ts_status choose(workspace *self, const ts_input_file *input) {
    const char *wanted = ts_member_wanted(input);
    const entry *last = NULL;
    json_t *names = json_array();
    for (int64_t e = 0; e < self->entry_count; e++) {
        const entry *one = &self->entries[e];
        if (may_hold_numbers(one->value))
            json_array_append_new(names, ts_json_text((last = one)->path));
        if (strcmp(one->path, wanted ? wanted : "data") == 0 &&
            (wanted || may_hold_numbers(one->value)))
            self->chosen = one;
    }
    if (!self->chosen && !wanted && json_array_size(names) == 1)
        self->chosen = last;
    ts_status status = self->chosen ? TS_OK : TS_BAD_INPUT;
    if (status)
        ts_member_refuse_choice(input, names);
    json_decref(names);
    return status;
}

/* Of the real parts. Its size is 0 for a class that is not one of numbers. */
static ts_encoding encoding_of_class(enum matio_classes class) {
    if (class == MAT_C_DOUBLE || class == MAT_C_SINGLE)
        return ts_encoding_of(class == MAT_C_DOUBLE ? TS_F64 : TS_F32);
    if (class < MAT_C_INT8 || class > MAT_C_UINT64)
        return (ts_encoding){0};
    int rank = (int)class - MAT_C_INT8; /* in the order int8, uint8, int16 and so on */
    return (ts_encoding){rank % 2 ? TS_UNSIGNED : TS_SIGNED, 1 << rank / 2, false};
}

/* NULL if it can be read. */
static const char *objection_to(const matvar_t *value) {
    ts_encoding encoding = encoding_of_class(value->class_type);
    if (value->class_type == MAT_C_SPARSE)
        return "is sparse; save full() of it, or write it as .mtx";
    if (value->class_type == MAT_C_CHAR)
        return "is a MATLAB char, not an array of numbers";
    if (value->class_type == MAT_C_CELL)
        return "is a MATLAB cell, not an array of numbers";
    if (is_one_struct(value))
        return "is a MATLAB struct; add a slash and the name of a field";
    if (value->class_type == MAT_C_STRUCT)
        return "is an array of MATLAB structs, not of numbers";
    if (encoding.size == 0)
        return "is a MATLAB object, not an array of numbers";
    if (value->isComplex && encoding.kind != TS_FLOATING && encoding.size == 8)
        return "is of complex 64-bit integers; save double() of it";
    return value->rank > TS_MAX_AXES ? "has more than 8 axes; reshape it" : NULL;
}

static ts_status describe(const workspace *self, ts_member *member) {
    const matvar_t *value = self->chosen->value;
    const char *objection = objection_to(value);
    snprintf(member->name, sizeof member->name, "/%s", self->chosen->path);
    if (objection)
        return ts_fail(TS_BAD_INPUT, "%s: %s %s", self->path, self->chosen->path, objection);
    if (value->rank < 1 || !value->dims)
        return damaged(self);
    member->column_major = true;
    member->shape.axes = value->rank;
    for (int axis = 0; axis < value->rank; axis++)
        member->shape.size[axis] = (int64_t)value->dims[axis];
    member->encoding = encoding_of_class(value->class_type);
    if (value->isComplex)
        member->encoding = ts_encoding_of(
            member->encoding.size <= 2 || value->class_type == MAT_C_SINGLE ? TS_C64 : TS_C128);
    return ts_shape_validate(&member->shape, self->path);
}

static ts_status find(void *state, const ts_input_file *input, ts_member *member) {
    static const ts_function functions[] = {FUNCTIONS(TS_FUNCTION_ENTRY)};
    workspace *self = state;
    ts_mat5_survey survey;
    ts_status status = ts_mat5_verify(self->path, -1, &survey);
    if (!status)
        status = ts_load_library(&MATIO, functions, TS_LENGTH(functions), self->path);
    if (status)
        return status;
    library.Mat_LogInitFunc("matio", (void *)note_complaint); /* older versions lack its const */
    self->file = library.Mat_Open(self->path, MAT_ACC_RDONLY);
    status = self->file ? list_entries(self, survey.variables) : damaged(self);
    if (!status)
        status = choose(self, input);
    if (!status)
        status = ts_mat5_verify(self->path, self->chosen->variable, &survey);
    if (!status)
        status = describe(self, member);
    /* A double may be stored in as little as one byte. */
    return status || ts_shape_elements(&member->shape) <= survey.tested_bytes ? status
                                                                              : damaged(self);
}

/* The file has all real parts, and then all imaginary ones. */
static ts_status interleave(const matvar_t *value, const ts_member *member, ts_spool *spool) {
    const mat_complex_split_t *parts = value->data;
    ts_encoding stored = encoding_of_class(value->class_type);
    ts_dtype dtype = ts_encoding_dtype(member->encoding);
    ts_range all = {0, ts_shape_elements(&member->shape)};
    ts_status status = TS_OK;
    for (int64_t index = 0; !status && index * PIECE_ELEMENTS < all.count; index++) {
        double real[PIECE_ELEMENTS], imaginary[PIECE_ELEMENTS], both[2 * PIECE_ELEMENTS];
        ts_range piece = ts_range_piece(all, PIECE_ELEMENTS, index);
        int64_t skipped = piece.start * stored.size;
        ts_decode(real, TS_F64, (char *)parts->Re + skipped, stored, piece.count);
        ts_decode(imaginary, TS_F64, (char *)parts->Im + skipped, stored, piece.count);
        for (int64_t i = 0; i < piece.count; i++)
            ts_element_set_complex(both, dtype, i, real[i], imaginary[i]);
        status = ts_spool_move(spool, piece, both, true);
    }
    return status;
}

static ts_status decode(void *state, const ts_member *member, ts_spool *spool) {
    const workspace *self = state;
    matvar_t *value = self->chosen->value;
    int64_t count = ts_shape_elements(&member->shape);
    if (count == 0)
        return TS_OK;
    has_complained = false;
    if (library.Mat_VarReadDataAll(self->file, value) != 0 || has_complained || !value->data ||
        (int64_t)value->nbytes != count * encoding_of_class(value->class_type).size)
        return ts_fail(TS_BAD_INPUT, "%s: %s is damaged, or too large for the memory", self->path,
                       self->chosen->path);
    return value->isComplex ? interleave(value, member, spool)
                            : ts_spool_move(spool, (ts_range){0, count}, value->data, true);
}

ts_status ts_mat5_open(const ts_input_file *input, ts_reader **reader) {
    workspace self = {.path = input->path};
    ts_status status = ts_member_open(&(ts_member_finder){find, decode}, &self, input, reader);
    for (int64_t e = 0; e < self.entry_count; e++)
        free(self.entries[e].path);
    for (int64_t v = 0; v < self.variable_count; v++)
        library.Mat_VarFree(self.variables[v]);
    if (self.file)
        library.Mat_Close(self.file);
    free(self.entries);
    free(self.variables);
    return status;
}

#endif
