#include "app/help.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char ts_help_operands[] =
    "Operands:\n"
    "  FILE                    HDF5 (/data, or its only numeric dataset), NetCDF, Zarr,\n"
    "                          .mat, .npy, .npz; .csv, .tsv, .txt, .mtx, .dat (also .gz);\n"
    "                          an image: TIFF, PNG, JPEG or BMP\n"
    "  FILE:/path              The dataset at that path in the file\n"
    "  FILE:N                  Page N of a TIFF, counted from 0\n"
    "  'NAME-*.nc'             The files that match, joined along their first axis\n"
    "  'FILE[10:20,::2,-1]'    A slice of any of these, as in NumPy\n"
    "  gen:KIND,shape=RxC,...  A generated array. KIND is uniform, normal,\n"
    "                          constant, identity, indexsum, sparse or definite\n"
    "  gen:KIND,n=N,...        Generated bodies for nbody. KIND is plummer or cube\n";

const char ts_help_sequence_operands[] =
    "Operands of align:\n"
    "  FILE                    FASTA or FASTQ, plain or compressed with gzip\n"
    "  gen:KIND,n=N,length=L   N random sequences. KIND is dna or protein;\n"
    "                          add seed=S for different sequences\n";

void ts_help_overview(void) {
    puts("Usage: [mpirun -np N | srun] tessera COMMAND [OPERAND...] [-o OUTPUT] [OPTION...]\n"
         "Array computations on many GPUs, with MPI and HDF5.\n\n"
         "Commands:");
    for (const ts_command *const *command = ts_commands; *command; command++)
        printf("  %-8s %s\n", (*command)->name, (*command)->summary);
    printf("\n%s\n%s\n", ts_help_operands, ts_help_sequence_operands);
    puts("'tessera COMMAND --help' gives a command's options and an example, and\n"
         "'tessera --version' prints the version.");
}

/* As one word for a shell. The caller frees it. */
static char *quoted(const char *word) {
    if (!strpbrk(word, " \t\n'\"\\`$&|;<>()[]{}*?!#~"))
        return ts_sprintf("%s", word);
    char *text = ts_calloc(4 * strlen(word) + 3, 1), *end = stpcpy(text, "'");
    for (; *word; word++)
        end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
    *end = '\'';
    return text;
}

char *ts_help_example(const ts_request *request) {
    static const char NAME[] = "tessera";
    const char *example = request->command->example, *name = strstr(example, NAME);
    char *program = quoted(request->argv[0]);
    char *text =
        ts_sprintf("%.*s%s%s", (int)(name - example), example, program, name + strlen(NAME));
    free(program);
    return text;
}

void ts_help_command(const ts_request *request, const ts_option_table *table) {
    const ts_command *command = request->command;
    printf("Usage: tessera %s%s%s [OPTION...]\n%s.\n\n", command->name,
           *command->operands ? " " : "", command->operands, command->summary);
    argp_help(&(struct argp){.options = table->argp}, stdout, ARGP_HELP_LONG, "tessera");
    if (command->operand_count > 0)
        printf("\n%s", command->reads_sequences ? ts_help_sequence_operands : ts_help_operands);
    char *example = ts_help_example(request);
    printf("\nExample:\n  %s\n", example);
    free(example);
}
