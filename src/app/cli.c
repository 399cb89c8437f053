#include "app/cli.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "app/help.h"
#include "core/text.h"

/* The nearest of several names to a mistyped one. `best` stays NULL unless one is a near miss. */
typedef struct {
    const char *typed, *best;
    int edits;
} guess;

/* Whether swapping two neighbouring letters turns one word into the other. */
static bool differ_by_a_swap(const char *a, const char *b) {
    for (; *a && *a == *b; a++)
        b++;
    return a[0] && a[1] && a[0] == b[1] && a[1] == b[0] && strcmp(a + 2, b + 2) == 0;
}

/* The edits that turn the typed word into the name, or -1 if that is no near miss. Any two short
 * words are a few edits apart, so each edit needs several letters that vouch for it. */
static int near_miss(const char *typed, const char *name) {
    enum { LETTERS_PER_EDIT = 4, MOST_EDITS = 2, SHORTEST_PREFIX = 3 };
    if (strcasecmp(typed, name) == 0)
        return 0;
    int length = (int)strlen(typed);
    if (differ_by_a_swap(typed, name) || (length >= SHORTEST_PREFIX && ts_text_starts(name, typed)))
        return 1;
    int edits = ts_text_distance(typed, name), longer = (int)ts_max(length, (int)strlen(name));
    return edits <= MOST_EDITS && edits * LETTERS_PER_EDIT <= longer ? edits : -1;
}

static void consider(guess *near, const char *name) {
    int edits = near_miss(near->typed, name);
    if (edits >= 0 && (!near->best || edits < near->edits)) {
        near->best = name;
        near->edits = edits;
    }
}

typedef struct {
    ts_request *request;
    ts_option_table table;
    bool *given; /* for each entry of the table */
    int word;    /* the argument that argp is at */
    ts_status status;
} parser;

/* Whether the word is the option in full: "-o", "-oFILE", "--name" or "--name=value". */
static bool spells(const char *word, const ts_option *option) {
    if (word[1] != '-')
        return option->letter && word[1] == option->letter && (option->argument || !word[2]);
    size_t length = strcspn(word + 2, "=");
    return length == strlen(option->name) && strncmp(word + 2, option->name, length) == 0;
}

/* As -op for --op, which argp takes for -o with the value p. */
static bool lacks_a_dash(const parser *self, const char *word) {
    for (int index = 0; index < self->table.count; index++)
        if (strcmp(word + 1, self->table.entries[index].option->name) == 0)
            return true;
    return false;
}

/* For a word that argp refused, or took as an abbreviation; a later option would break those. */
static ts_status refuse_option(const parser *self, const char *word) {
    const char *bare = word + strspn(word, "-"), *command = self->request->command->name;
    char *typed = ts_sprintf("%.*s", (int)strcspn(bare, "="), bare);
    guess near = {.typed = typed};
    const ts_option *misused = NULL;
    for (int index = 0; index < self->table.count; index++) {
        const ts_option *option = self->table.entries[index].option;
        consider(&near, option->name);
        misused = spells(word, option) && !lacks_a_dash(self, word) ? option : misused;
    }
    free(typed);
    if (misused && misused->argument)
        return ts_fail(TS_BAD_INPUT, "%s needs a value: %s", word, misused->argument);
    if (misused)
        return ts_fail(TS_BAD_INPUT, "--%s takes no value", misused->name);
    if (near.best)
        return ts_fail(TS_BAD_INPUT, "%s has no option %s; did you mean --%s?", command, word,
                       near.best);
    return ts_fail(TS_BAD_INPUT, "%s has no option %s; see 'tessera %s --help'", command, word,
                   command);
}

static ts_status take_option(parser *self, int index, const char *word, const char *value) {
    const ts_option_entry *entry = &self->table.entries[index];
    if (!spells(word, entry->option) || lacks_a_dash(self, word))
        return refuse_option(self, word);
    if (self->given[index] && value && entry->option->kind != TS_OPTION_WORDS)
        return ts_fail(TS_BAD_INPUT, "--%s is given twice; keep one", entry->option->name);
    self->given[index] = true;
    char *subject = ts_sprintf("--%s", entry->option->name);
    ts_status status = ts_option_set(entry, self->request, subject, value);
    free(subject);
    return status;
}

static error_t take_key(int key, char *value, struct argp_state *state) {
    parser *self = state->input;
    if (key == ARGP_KEY_ARG) {
        ts_request *request = self->request;
        if (request->operand_count < TS_MOST_OPERANDS)
            request->operands[request->operand_count] = value;
        request->operand_count++;
        self->word = state->next;
        return 0;
    }
    for (int index = 0; index < self->table.count; index++) {
        if (self->table.entries[index].key == key) {
            self->status = take_option(self, index, state->argv[self->word], value);
            self->word = state->next;
            return self->status ? EINVAL : 0;
        }
    }
    return ARGP_ERR_UNKNOWN;
}

static ts_status complete(parser *self) {
    const ts_command *command = self->request->command;
    int given = self->request->operand_count, most = command->operand_count;
    if (given > most || given < most - command->optional_count) {
        int limit = given > most ? most : most - command->optional_count;
        char *example = ts_help_example(self->request);
        ts_set_error("%s takes %s%d operand%s, but got %d; for example: %s", command->name,
                     given > most && command->optional_count ? "up to "
                     : command->optional_count               ? "at least "
                                                             : "",
                     limit, ts_text_plural(limit), given, example);
        free(example);
        return TS_BAD_INPUT;
    }
    ts_status status = TS_OK;
    for (int index = 0; !status && index < self->table.count; index++)
        if (!self->given[index])
            status = ts_option_set_default(&self->table.entries[index], self->request);
    return status;
}

/* As -x*2 is. */
static bool is_negated_expression(const char *word) {
    return word[0] == '-' && word[1] != '-' && strcmp(word, "-o") != 0 && strcmp(word, "-h") != 0;
}

/* argv[0] is the command's name. */
static ts_status parse_command(int argc, char **argv, bool may_print, ts_request *request) {
    if (request->command->takes_expression && argc > 1 && is_negated_expression(argv[1])) {
        request->operands[request->operand_count++] = *++argv;
        argc--;
    }
    parser self = {.request = request, .table = ts_option_table_make(request->command), .word = 1};
    self.given = ts_calloc(self.table.count, sizeof *self.given);
    request->options = ts_calloc(1, request->command->options_size);
    struct argp argp = {.options = self.table.argp, .parser = take_key};
    error_t error = argp_parse(&argp, argc, argv, ARGP_SILENT | ARGP_IN_ORDER, NULL, &self);
    if (error && !self.status)
        self.status = refuse_option(&self, argv[self.word]);
    if (!self.status && request->help) {
        if (may_print)
            ts_help_command(request, &self.table);
        request->command = NULL;
    } else if (!self.status) {
        self.status = complete(&self);
    }
    free(self.given);
    ts_option_table_free(&self.table);
    return self.status;
}

ts_status ts_cli_parse(int argc, char **argv, bool may_print, ts_request *request) {
    *request = (ts_request){
        .argc = argc, .argv = argv, .settings = ts_context_defaults(), .common = ts_defaults()};
    if (argc < 2)
        return ts_fail(TS_BAD_INPUT, "give a command; 'tessera --help' lists them");
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        if (may_print)
            ts_help_overview();
        return TS_OK;
    }
    if (strcmp(word, "--version") == 0) {
        if (may_print)
            puts("tessera " TS_VERSION);
        return TS_OK;
    }
    guess near = {.typed = word};
    for (const ts_command *const *command = ts_commands; *command; command++) {
        if (strcmp(word, (*command)->name) == 0) {
            request->command = *command;
            return parse_command(argc - 1, argv + 1, may_print, request);
        }
        consider(&near, (*command)->name);
    }
    if (near.best)
        return ts_fail(TS_BAD_INPUT, "there is no command '%s'; did you mean %s?", word, near.best);
    return ts_fail(TS_BAD_INPUT, "there is no command '%s'; 'tessera --help' lists them%s", word,
                   *word == '-' ? ", and options follow the command" : "");
}

void ts_cli_free(ts_request *request) {
    free(request->options);
}
