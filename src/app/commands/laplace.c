#include "app/command.h"

typedef struct {
    ts_laplace_options library;
    const char *source;
} laplace_options;

#define FIELD(name) offsetof(laplace_options, library.name)
#define SIDE(side, what)                                                                           \
    {.name = #side,                                                                                \
     .kind = TS_OPTION_REAL,                                                                       \
     .offset = FIELD(side),                                                                        \
     .argument = "VALUE",                                                                          \
     .reals = TS_REALS_FINITE,                                                                     \
     .help = "With --shape, the boundary value of the " what " (default: 0)"}

static const ts_option options[] = {
    {.name = "shape",
     .kind = TS_OPTION_SHAPE,
     .offset = FIELD(shape),
     .argument = "RxC",
     .help = "In place of GRID, start from R rows and C columns with zeros in the interior. As in "
             "GRID, the first and last rows and columns are the boundary"},
    SIDE(left, "first column"),
    SIDE(right, "last column"),
    SIDE(top, "first row, without its corners"),
    SIDE(bottom, "last row, without its corners"),
    {.name = "source",
     .kind = TS_OPTION_TEXT,
     .offset = offsetof(laplace_options, source),
     .argument = "F",
     .help = "The right-hand side f, an operand of the grid's shape (default: 0)"},
    {.name = "spacing",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(spacing),
     .argument = "H",
     .initial = "1",
     .reals = TS_REALS_POSITIVE,
     .help = "The distance between neighbouring grid points"},
    {.name = "method",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(method),
     .argument = "multigrid|jacobi",
     .initial = "multigrid",
     .help = "Multigrid needs a few cycles at any size, while Jacobi needs about R x C sweeps"},
    {.name = "tol",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(tol),
     .argument = "T",
     .reals = TS_REALS_NOT_NEGATIVE,
     .help = "Stop when the residual has fallen to T times the initial residual; 0 turns this test "
             "off. Without --tol and --atol, the run stops when its error is within 1e-6 max|u|"},
    {.name = "atol",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(atol),
     .argument = "T",
     .reals = TS_REALS_NOT_NEGATIVE,
     .help = "Stop when the residual has fallen to T. The residual is the largest change that one "
             "Jacobi sweep would make"},
    {.name = "max-iter",
     .kind = TS_OPTION_COUNT,
     .offset = FIELD(max_iter),
     .argument = "N",
     .most = (int64_t)1 << 53,
     .help = "Stop after N multigrid cycles or Jacobi sweeps (default: enough to leave only "
             "rounding error)"},
    {.name = "test-every",
     .kind = TS_OPTION_COUNT,
     .offset = FIELD(test_every),
     .argument = "K",
     .least = 1,
     .most = (int64_t)1 << 53,
     .help = "Jacobi tests the residual on sweeps 0, K, 2K, ... (default: 100)"},
    {0},
};

static ts_status run_laplace(const ts_request *request) {
    laplace_options *given = request->options;
    ts_array *source = NULL;
    ts_status status =
        given->source ? ts_array_open(request->context, given->source, &request->reading, &source)
                      : TS_OK;
    given->library.common = request->common;
    given->library.source = source;
    if (!status)
        status = ts_laplace(request->context, request->arrays[0], &given->library, request->result);
    ts_array_free(source);
    return status;
}

const ts_command ts_laplace_command = {
    .name = "laplace",
    .operands = "[GRID]",
    .operand_count = 1,
    .optional_count = 1,
    .checkpoints = true,
    .summary = "Solve -laplacian(u) = f on a 2-D grid with a Dirichlet boundary",
    .example = "mpirun -np 2 tessera laplace --shape 1000x777 --left 1 --check -o u.h5",
    .options = options,
    .options_size = sizeof(laplace_options),
    .run = run_laplace,
};
