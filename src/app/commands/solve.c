#include "app/command.h"

typedef struct {
    ts_solve_options library;
    bool reproducible;
} solve_options;

static const ts_option options[] = {
    {.name = "method",
     .kind = TS_OPTION_CHOICE,
     .offset = offsetof(solve_options, library.method),
     .argument = "auto|lu|cholesky|qr",
     .initial = "auto",
     .help =
         "auto takes QR for a tall A, Cholesky for one that is symmetric and positive definite, "
         "and else LU with partial pivoting"},
    {.name = "block",
     .kind = TS_OPTION_COUNT,
     .offset = offsetof(solve_options, library.block),
     .argument = "N",
     .least = 1,
     .most = 16384,
     .help = "The ranks take N columns of A each, in turn. Fewer need less memory and suit more "
             "ranks, but are slower on each (default: by the size of A and the device)"},
    {.name = "reproducible",
     .kind = TS_OPTION_FLAG,
     .offset = offsetof(solve_options, reproducible),
     .help = "Give the same bits on any number of ranks, as every run does"},
    {0},
};

static ts_status run_solve(const ts_request *request) {
    solve_options *given = request->options;
    given->library.common = request->common;
    return ts_solve(request->context, request->arrays[0], request->arrays[1], &given->library,
                    request->result);
}

const ts_command ts_solve_command = {
    .name = "solve",
    .operands = "A B",
    .operand_count = 2,
    .checkpoints = true,
    .summary = "Solve A X = B, or find its least squares if A is tall",
    .example = "mpirun -np 2 tessera solve gen:normal,shape=900x900 gen:normal,shape=900x3,seed=1 "
               "--check -o x.h5",
    .options = options,
    .options_size = sizeof(solve_options),
    .run = run_solve,
};
