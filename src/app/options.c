#include "app/options.h"

#include <math.h>
#include <stdlib.h>

#include "core/parse.h"
#include "core/text.h"

#define FIELD(name) offsetof(ts_request, name)

static const ts_option common_options[] = {
    {.name = "output",
     .letter = 'o',
     .kind = TS_OPTION_TEXT,
     .offset = FIELD(output),
     .argument = "FILE",
     .help = "Write the result to FILE, whose extension chooses the format. Without this option, a "
             "small result is printed and a large one is summarised"},
    {.name = "force",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(force),
     .help = "Replace the output file if it exists"},
    {.name = "device",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(settings.device),
     .argument = "auto|cuda|cpu",
     .initial = "auto",
     .variable = "TESSERA_DEVICE",
     .help = "Compute on GPUs (cuda) or on the CPU; auto uses a GPU if there is one"},
    {.name = "dtype",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(common.dtype),
     .argument = TS_DTYPE_CHOICES,
     .help = "The data type of the computation and of the result"},
    {.name = "memory",
     .kind = TS_OPTION_SIZE,
     .offset = FIELD(settings.memory),
     .argument = "SIZE",
     .least = TS_LEAST_MEMORY,
     .help = "Limit each rank's buffers to SIZE, such as 64M or 40G. The limit applies to the "
             "device and to the host separately (default: the rank's part of the free memory)"},
    {.name = "check",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(common.check),
     .help = "Verify the result with an independent test, and exit with code 3 if the test fails"},
    {.name = "repeat",
     .kind = TS_OPTION_COUNT,
     .offset = FIELD(common.repeat),
     .argument = "N",
     .least = 1,
     .most = 1000000,
     .help = "Run the computation once to warm up, then N more times, and record the time of each"},
    {.name = "json",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(json),
     .help = "Print the run record as one line of JSON, and nothing else on standard output"},
    {.name = "quiet",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(quiet),
     .help = "Print no progress and no summary"},
    {.name = "io",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(settings.io),
     .argument = "auto|posix|mpiio",
     .initial = "auto",
     .variable = "TESSERA_IO",
     .help = "How to read and write files. auto uses posix"},
    {.name = "transport",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(settings.transport),
     .argument = "auto|staged|nccl",
     .initial = "auto",
     .variable = "TESSERA_TRANSPORT",
     .help = "How data moves between GPUs. auto prefers a CUDA-aware MPI, then NCCL if each rank "
             "has its own GPU, then staged, which copies through host memory"},
    {.name = "help",
     .letter = 'h',
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(help),
     .help = "Print this help"},
    {0},
};

/* Of the commands that read arrays. */
static const ts_option reading_options[] = {
    {.name = "as-stored",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(reading.as_stored),
     .help = "Read the numbers as the file stores them, without applying its no-data values, scale "
             "factors, palette or orientation"},
    {.name = "header",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(reading.header),
     .argument = "auto|yes|no",
     .initial = "auto",
     .help = "Whether the first line of a text table is a header, for files in which that is "
             "ambiguous"},
    {.name = "separator",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(reading.separator),
     .argument = "auto|semicolon|tab|comma|space",
     .initial = "auto",
     .help = "The separator between the cells of a text table"},
    {.name = "decimal",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(reading.decimal),
     .argument = "auto|point|comma",
     .initial = "auto",
     .help = "The decimal mark of a text table; the other mark may separate thousands"},
    {0},
};

static const ts_option checkpoint_options[] = {
    {.name = "checkpoint",
     .kind = TS_OPTION_TEXT,
     .offset = FIELD(common.checkpoint),
     .argument = "FILE",
     .help = "Resume from FILE if it exists. Save a checkpoint to FILE periodically, and also on "
             "SIGUSR1, SIGTERM or Ctrl-C, after which the run exits with code 75"},
    {.name = "checkpoint-every",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(common.checkpoint_every),
     .argument = "SECONDS",
     .reals = TS_REALS_NOT_NEGATIVE,
     .help = "The time from one checkpoint to the next (default: 1800)"},
    {0},
};

static int length_of(const ts_option *options) {
    int length = 0;
    while (options && options[length].name)
        length++;
    return length;
}

char *ts_option_help(const ts_option *option) {
    if (option->variable)
        return ts_sprintf("%s (default: $%s, else %s)", option->help, option->variable,
                          option->initial);
    if (option->initial)
        return ts_sprintf("%s (default: %s)", option->help, option->initial);
    return ts_sprintf("%s%s", option->help, option->required ? " (required)" : "");
}

ts_option_table ts_option_table_make(const ts_command *command) {
    enum { FIRST_LONG_KEY = 256, HEADINGS_AND_END = 3 };
    bool reads_arrays = command->operand_count > 0 && !command->reads_sequences;
    const ts_option *const lists[] = {command->options,
                                      command->checkpoints ? checkpoint_options : NULL,
                                      reads_arrays ? reading_options : NULL, common_options};
    int most = 0;
    for (int list = 0; list < TS_LENGTH(lists); list++)
        most += length_of(lists[list]);
    ts_option_table table = {.entries = ts_calloc(most, sizeof *table.entries),
                             .argp = ts_calloc(most + HEADINGS_AND_END, sizeof *table.argp)};
    struct argp_option *row = table.argp;
    for (int list = 0; list < TS_LENGTH(lists); list++) {
        for (const ts_option *option = lists[list]; option && option->name; option++) {
            int key = option->letter ? option->letter : FIRST_LONG_KEY + table.count;
            if (table.count == 0 || option == common_options)
                (row++)->doc = ts_sprintf(
                    "Options of %s:", option == common_options ? "every command" : command->name);
            table.entries[table.count++] = (ts_option_entry){option, list > 0, key};
            *row++ = (struct argp_option){.name = option->name,
                                          .key = key,
                                          .arg = option->argument,
                                          .doc = ts_option_help(option)};
        }
    }
    return table;
}

void ts_option_table_free(ts_option_table *table) {
    for (struct argp_option *row = table->argp; row->doc; row++)
        free((char *)row->doc);
    free(table->argp);
    free(table->entries);
}

static void *field_of(const ts_option_entry *entry, ts_request *request) {
    return (char *)(entry->is_common ? request : request->options) + entry->option->offset;
}

static ts_status set_real(const ts_option *option, const char *subject, const char *text,
                          double *value) {
    ts_status status = ts_parse_real(subject, text, value);
    return status ? status : ts_real_validate(subject, *value, option->reals);
}

static ts_status add_word(const char *subject, const char *text, ts_words *words) {
    if (words->count == TS_MAX_KERNELS)
        return ts_fail(TS_BAD_INPUT, "%s may be given at most %d times", subject, TS_MAX_KERNELS);
    words->items[words->count++] = text;
    return TS_OK;
}

ts_status ts_option_set(const ts_option_entry *entry, ts_request *request, const char *subject,
                        const char *text) {
    const ts_option *option = entry->option;
    void *field = field_of(entry, request);
    switch (option->kind) {
    case TS_OPTION_FLAG: *(bool *)field = true; return TS_OK;
    case TS_OPTION_TEXT: *(const char **)field = text; return TS_OK;
    case TS_OPTION_WORDS: return add_word(subject, text, field);
    case TS_OPTION_COUNT:
        return ts_parse_integer(subject, text, option->least, option->most, field);
    case TS_OPTION_REAL: return set_real(option, subject, text, field);
    case TS_OPTION_COMPLEX: return ts_parse_complex(subject, text, field);
    case TS_OPTION_SHAPE: return ts_parse_shape(subject, text, field);
    case TS_OPTION_CHOICE: return ts_parse_choice(subject, text, option->argument, field);
    case TS_OPTION_SIZE: break;
    }
    ts_status status = ts_parse_size(subject, text, field);
    if (!status && *(int64_t *)field < option->least)
        status = ts_fail(TS_BAD_INPUT, "%s: '%s' is too little; give at least %s, with its unit",
                         subject, text, ts_text_bytes(option->least).text);
    return status;
}

ts_status ts_option_set_default(const ts_option_entry *entry, ts_request *request) {
    const ts_option *option = entry->option;
    const char *inherited = option->variable ? getenv(option->variable) : NULL;
    if (inherited && *inherited)
        return ts_option_set(entry, request, option->variable, inherited);
    if (option->initial)
        return ts_option_set(entry, request, option->name, option->initial);
    if (option->required)
        return ts_fail(TS_BAD_INPUT, "%s needs --%s %s", request->command->name, option->name,
                       option->argument);
    if (option->kind == TS_OPTION_COUNT)
        *(int64_t *)field_of(entry, request) = TS_UNSET;
    if (option->kind == TS_OPTION_REAL)
        *(double *)field_of(entry, request) = NAN;
    if (option->kind == TS_OPTION_CHOICE)
        *(int *)field_of(entry, request) = -1;
    return TS_OK;
}
