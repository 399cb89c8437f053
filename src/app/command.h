/* What a command declares, and the request that the command line makes of it. */
#pragma once

#include <stddef.h>

#include "core/parse.h"

enum { TS_MOST_OPERANDS = 1 + TS_MAX_VARIABLES };

/* The values of an option that may be given several times, in order. */
typedef struct {
    int count;
    const char *items[TS_MAX_KERNELS];
} ts_words;

/* Each kind fills a field of the type in its comment. */
typedef enum {
    TS_OPTION_FLAG,    /* bool */
    TS_OPTION_TEXT,    /* const char * */
    TS_OPTION_WORDS,   /* ts_words */
    TS_OPTION_COUNT,   /* int64_t, from `least` to `most`; else TS_UNSET */
    TS_OPTION_REAL,    /* double, within `reals`; else NaN */
    TS_OPTION_COMPLEX, /* ts_complex */
    TS_OPTION_SHAPE,   /* ts_shape; else of no axes */
    TS_OPTION_SIZE,    /* int64_t bytes, at least `least` */
    TS_OPTION_CHOICE,  /* int, the position in `argument`; -1 if not given and without a default */
} ts_option_kind;

/* All there is to know of an option. Lists end with an empty one. */
typedef struct {
    const char *name;
    char letter;
    bool required;
    ts_option_kind kind;
    size_t offset;        /* of its field */
    const char *argument; /* "FILE", or a choice's "first|second" */
    const char *initial;  /* the default, as a user would write it */
    const char *variable; /* of the environment; overrules `initial` */
    int64_t least, most;
    ts_reals reals;
    const char *help;
} ts_option;

typedef struct ts_request ts_request;

typedef struct {
    const char *name;
    const char *operands; /* "A B" */
    int operand_count;
    int optional_count;    /* so many of them may be left out */
    bool takes_expression; /* as its first operand; it opens the others itself */
    bool reads_bodies;     /* an operand may be a snapshot */
    bool reads_sequences;  /* its operands are, and so are not opened as arrays */
    bool checkpoints;      /* it takes --checkpoint and --checkpoint-every */
    const char *summary;
    const char *example;      /* calls the program "tessera", and needs no file */
    const ts_option *options; /* may be NULL */
    size_t options_size;      /* of the struct that they fill */

    /* Calls the library. */
    ts_status (*run)(const ts_request *request);
} ts_command;

/* In the order of the help; ends with NULL. */
extern const ts_command *const ts_commands[];

/* The same on every rank, but for what comes from the environment. */
struct ts_request {
    const ts_command *command;
    int argc;
    char **argv;
    const char *operands[TS_MOST_OPERANDS];
    int operand_count;
    void *options; /* the command's own */

    const char *output;
    bool force, json, quiet, help;
    ts_context_options settings;
    ts_options common;
    ts_read_options reading;

    /* While the command runs. The arrays are NULL where the user has given none. */
    ts_context *context;
    ts_array *arrays[TS_MOST_OPERANDS], *result;
};
