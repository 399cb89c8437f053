#include "app/command.h"

typedef struct {
    ts_matmul_options library;
    const char *plus;
} arguments;

static const ts_option options[] = {
    {.name = "transpose-a",
     .kind = TS_OPTION_FLAG,
     .offset = offsetof(arguments, library.transpose_a),
     .help = "Use the transpose of A"},
    {.name = "transpose-b",
     .kind = TS_OPTION_FLAG,
     .offset = offsetof(arguments, library.transpose_b),
     .help = "Use the transpose of B"},
    {.name = "conjugate-a",
     .kind = TS_OPTION_FLAG,
     .offset = offsetof(arguments, library.conjugate_a),
     .help = "Use the complex conjugate of A"},
    {.name = "conjugate-b",
     .kind = TS_OPTION_FLAG,
     .offset = offsetof(arguments, library.conjugate_b),
     .help = "Use the complex conjugate of B"},
    {.name = "alpha",
     .kind = TS_OPTION_COMPLEX,
     .offset = offsetof(arguments, library.alpha),
     .argument = "S",
     .initial = "1",
     .help = "The number to multiply the product by, such as 2.5 or 1-2j"},
    {.name = "plus",
     .kind = TS_OPTION_TEXT,
     .offset = offsetof(arguments, plus),
     .argument = "C",
     .help = "A matrix to add to the product"},
    {.name = "beta",
     .kind = TS_OPTION_COMPLEX,
     .offset = offsetof(arguments, library.beta),
     .argument = "S",
     .initial = "1",
     .help = "The number to multiply C by; with 0, C is not read"},
    {.name = "method",
     .kind = TS_OPTION_CHOICE,
     .offset = offsetof(arguments, library.method),
     .argument = "auto|blas|modular",
     .initial = "auto",
     .help = "blas uses cuBLAS or OpenBLAS. modular gives a bitwise identical result on any number "
             "of ranks and any device. auto picks the faster method"},
    {0},
};

static ts_status run_matmul(const ts_request *request) {
    arguments *given = request->options;
    ts_array *plus = NULL;
    ts_status status = given->plus
                           ? ts_array_open(request->context, given->plus, &request->reading, &plus)
                           : TS_OK;
    given->library.common = request->common;
    given->library.plus = plus;
    if (!status)
        status = ts_matmul(request->context, request->arrays[0], request->arrays[1],
                           &given->library, request->result);
    ts_array_free(plus);
    return status;
}

const ts_command ts_matmul_command = {
    .name = "matmul",
    .operands = "A B",
    .operand_count = 2,
    .summary = "Multiply two matrices",
    .example = "mpirun -np 2 tessera matmul gen:normal,shape=300x200 "
               "gen:normal,shape=200x100,seed=1 -o c.h5 --check",
    .options = options,
    .options_size = sizeof(arguments),
    .checkpoints = true,
    .run = run_matmul,
};
